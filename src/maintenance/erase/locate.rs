//! Finds the tenants that an erasure concerns, and reads as little of the others as it can.

use std::{collections::BTreeSet, io};

use itertools::Itertools;

use super::{Order, Target, selection::Selection, traces::Traces};
use crate::{
    activity::{Activity, ActivityId},
    identity::Id,
    maintenance::{
        sides::{Log, Side, Sides, TenantLogs},
        survey::Survey,
    },
    store::{
        Listing,
        layout::{TORN, tenant_of},
    },
};

#[derive(Default)]
pub struct Located {
    pub ids: Vec<String>,
    /// For `--post`, the post's activity id, if the given id can mean no other post.
    pub proven: Option<ActivityId>,
    /// Whether no sound line has the post. `ids` then has the tenants whose damaged lines name it.
    pub is_damaged: bool,
}

/// Finds the tenants to erase from. Planning blocks a tenant's writes, so if `is_serving`, an
/// erasure by date first folds each tenant, and leaves out any with nothing to erase.
pub fn tenants(sides: &mut Sides, order: &Order, is_serving: bool) -> io::Result<Located> {
    let mut located = Located::default();
    let mut damaged = BTreeSet::new();
    for tenant in sides.tenants()?.into_iter().sorted_by_key(|it| it.bytes(Side::Store)) {
        let is_concerned = match &order.target {
            Target::Tenant(id) => tenant.id == id.as_str(),
            Target::RevokedBefore(_) | Target::ReplacedBefore(_) => {
                !is_serving || has_old_versions(sides, &tenant, order)?
            }
            Target::Account(id) => has_lines_by(sides, &tenant, id)?,
            Target::Post(id) => {
                let found = find_post(sides, &tenant, id)?;
                damaged.extend(found.is_in_damaged_line.then(|| tenant.id.clone()));
                located.proven = found.proven;
                found.has_object_id
            }
        };
        if located.proven.is_some() {
            return Ok(Located { ids: vec![tenant.id], ..located });
        }
        located.ids.extend(is_concerned.then_some(tenant.id));
    }
    if let Target::Post(id) = &order.target
        && located.ids.is_empty()
    {
        let traces = Traces::of_text(format!("{id:?}"));
        for files in sides.files.0 {
            for torn in Listing::below(&files.folder, TORN)?.torn {
                if traces.are_in(files, &torn.path)? {
                    damaged.insert(tenant_of(&torn.path).into());
                }
            }
        }
        return Ok(Located { ids: Vec::from_iter(damaged), proven: None, is_damaged: true });
    }
    located.ids.sort_unstable();
    Ok(located)
}

fn has_old_versions(sides: &mut Sides, tenant: &TenantLogs, order: &Order) -> io::Result<bool> {
    let logs = sides.read_all(tenant)?;
    let folded = sides.fold(&logs, order.admission, |_, _, _| ())?;
    let selection = Selection::of(&folded.facts, &order.target, None);
    Ok(!selection.lines.is_empty() || logs.iter().any(Log::has_lost_lines))
}

fn has_lines_by(sides: &Sides, tenant: &TenantLogs, account: &Id) -> io::Result<bool> {
    let actor = format!("mangrove:actor:{account}:");
    let mut is_theirs = false;
    let has_lost_lines = search(sides, tenant, &actor, |line| {
        is_theirs |= line.is_none_or(|it| it.actor().starts_with(&actor))
    })?;
    // A damaged or missing line may be theirs, and `restore` would bring it back.
    Ok(is_theirs || has_lost_lines)
}

#[derive(Default)]
struct FoundPost {
    has_object_id: bool,
    is_in_damaged_line: bool,
    proven: Option<ActivityId>,
}

fn find_post(sides: &Sides, tenant: &TenantLogs, id: &str) -> io::Result<FoundPost> {
    // Other characters may be escaped in the log, so then every post is parsed.
    let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || ":._-".contains(c));
    let text = format!("{:?}", if is_plain { id } else { "object" });
    let mut found = FoundPost::default();
    search(sides, tenant, &text, |line| {
        found.is_in_damaged_line |= line.is_none() && is_plain;
        let Some(post) = line.filter(|it| it.is_version()) else { return };
        let own = ActivityId::parse(post.id());
        found.has_object_id |= post.subject() == id;
        // Only a derived object id is proof: a member may choose another tenant's id.
        if post.id() == id || post.subject() == id && own.minted_object_id() == id {
            found.proven = Some(own);
        }
    })?;
    Ok(found)
}

/// Searches a tenant's logs on both sides. Returns whether any line is damaged or missing.
fn search(
    sides: &Sides,
    tenant: &TenantLogs,
    text: &str,
    mut found: impl FnMut(Option<&Activity>),
) -> io::Result<bool> {
    let mut survey = Survey::new(sides.progress);
    for (snapshots, side) in tenant.snapshots.iter().cartesian_product(Side::BOTH) {
        survey.search(sides.files[side], &snapshots[side], Some(text), |line| {
            found(line.map(|(activity, _)| activity));
            Ok(())
        })?;
    }
    Ok(!survey.losses.is_empty() || !survey.damage.is_empty())
}
