//! Finds the tenants that an erasure concerns, and reads as little of the others as it can.

use std::io;

use super::{OnObstacle, Target, plan::Eraser};
use crate::{
    activity::{Activity, ActivityId},
    maintenance::{fold::TenantLogs, survey::Survey},
};

impl Eraser<'_> {
    /// Answers with the tenants to fold. For a post it also answers with its activity id, if the id
    /// that was given can mean no other.
    pub(super) fn locate<'t>(
        &mut self,
        mut tenants: Vec<TenantLogs<'t>>,
    ) -> io::Result<(Vec<TenantLogs<'t>>, Option<ActivityId>)> {
        let (mut located, mut proven) = (Vec::new(), None);
        // Most of the work comes later, and the percentage must not reach 100 before it.
        let ahead = 2 * tenants.iter().map(|it| it.bytes()).sum::<u64>();
        self.progress.expect(ahead);
        match &self.order.target {
            Target::RevokedBefore(_) | Target::ReplacedBefore(_) => located = tenants,
            Target::Tenant(id) => {
                located.extend(tenants.into_iter().filter(|it| it.id == id.as_str()))
            }
            Target::Account(id) => {
                let (actor, mut is_theirs) = (format!("mangrove:actor:{id}:"), false);
                for tenant in tenants {
                    self.search(tenant, &actor, |line| {
                        is_theirs |= line.is_none_or(|it| it.actor().starts_with(&actor))
                    })?;
                    located.extend(std::mem::take(&mut is_theirs).then_some(tenant));
                }
            }
            Target::Post(id) => {
                // Other characters may be escaped in the log.
                let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || ":._-".contains(c));
                let text = if is_plain { id } else { r#""object""# };
                tenants.sort_by_key(|it| it.bytes());
                for tenant in tenants.iter().copied() {
                    let mut has_id = false;
                    self.search(tenant, text, |line| {
                        let Some(post) = line.filter(|it| it.is_version()) else { return };
                        let own = post.stamp_and_id().1;
                        has_id |= post.subject() == id;
                        // A member may choose any text as an object id, even another tenant's id.
                        if post.id() == id || post.subject() == id && own.minted_object_id() == *id
                        {
                            proven = Some(own);
                        }
                    })?;
                    if proven.is_some() {
                        located = [vec![tenant], self.copies_of(&[tenant], &tenants)?].concat();
                        break;
                    }
                    located.extend(has_id.then_some(tenant));
                }
            }
        }
        self.progress.advance(ahead - 2 * located.iter().map(|it| it.bytes()).sum::<u64>())?;
        Ok((located, proven))
    }

    /// The survey is kept, so that the tenant need not be read again for its files.
    fn search(
        &mut self,
        tenant: TenantLogs,
        text: &str,
        found: impl FnMut(Option<&Activity>),
    ) -> io::Result<()> {
        let survey = self.survey(tenant, Some(text), found)?;
        self.surveys.insert(tenant.id.to_owned(), survey);
        Ok(())
    }

    fn survey(
        &self,
        tenant: TenantLogs,
        text: Option<&str>,
        mut found: impl FnMut(Option<&Activity>),
    ) -> io::Result<Survey> {
        let mut survey = Survey::default();
        self.progress.expect(tenant.bytes());
        for log in tenant.logs {
            survey.add_and_find(self.files, log, self.progress, text, &mut found)?;
        }
        Ok(survey)
    }

    /// Another tenant may name a file that would go. None is read unless one would.
    pub(super) fn keep_files_of_other_tenants(&mut self, tenants: &[TenantLogs]) -> io::Result<()> {
        let mut damage = Vec::new();
        for tenant in tenants.iter().filter(|it| !self.touched.contains(it.id)) {
            if self.erased_files.is_subset(&self.kept_files) {
                return Ok(());
            }
            let survey = match self.surveys.remove(tenant.id) {
                Some(survey) => survey,
                None => self.survey(*tenant, None, |_| ())?,
            };
            self.kept_files.extend(survey.files.intersection(&self.erased_files));
            damage.extend(survey.damage.into_iter().take(1));
        }
        if self.order.on_obstacle == OnObstacle::Refuse
            && !self.erased_files.is_subset(&self.kept_files)
        {
            for (path, line, _) in damage {
                self.report.fault(&path, line, "is damaged, and may name a file that would go");
            }
        }
        Ok(())
    }
}
