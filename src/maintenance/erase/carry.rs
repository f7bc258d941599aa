//! Applies an erasure to `MANGROVE_BACKUP_DIR`. It succeeds only if neither side keeps the text.

use std::{collections::BTreeSet, io};

use itertools::Itertools;

use super::{ErasurePlan, OnLoss, Order, Target, Task, empty_tmp, leftovers};
use crate::{
    error::bail,
    maintenance::{
        Report,
        backup::Scope,
        backup_dir::require_same_format,
        sides::{Actors, Backup, Pair},
    },
    store::{Files, files::Format, layout::tenant_of, ledger::ledger},
};

impl Task<'_> {
    fn open_backup(&self) -> io::Result<Option<Files>> {
        let Some(dir) = self.site.present_backup()? else { return Ok(None) };
        require_same_format(&dir, &Format::of(self.files.key.as_ref()))?;
        let copy = self.files.at(&dir);
        // Another store's ledger must never be applied to this one.
        if let Some(difference) = Actors::compare(Pair([&self.files, &copy]), true)?.difference() {
            bail!("it is the backup of another store: {difference}");
        }
        Ok(Some(copy))
    }

    /// Returns the backup if planning needs it: it may have extra versions, or lines that the store
    /// would give up. An unreadable backup must not block the erasure; [`Self::carry`] reports it.
    pub(super) fn backup_to_read(&self, order: &Order) -> Option<Files> {
        let copy = self.open_backup().ok()??;
        let lead = self.sides(Some(&copy)).ok()?.first_only_in_backup().ok()?;
        let passes_damage =
            order.on_loss == OnLoss::GiveUp || matches!(order.target, Target::Tenant(_));
        (lead.is_some() || passes_damage).then_some(copy)
    }

    /// Fails if some of the target is only in a backup that the service is not configured with. The
    /// service could not erase it there, because no request may name a path.
    pub fn check_backup(&self, order: &Order) -> io::Result<String> {
        if let Some(copy) = self.backup_to_read(order)
            && self.plan_erasure(Some(&copy), order)?.takes_from_backup_only
        {
            bail!(
                "nothing was erased: only the backup has some of it, and the running service does \
                 not know that backup; stop the service and run this again"
            );
        }
        Ok(String::new())
    }

    /// Erases from the backup after the service has erased. The stubs show what to look for.
    pub fn carry_after_service(&self, order: Order) -> io::Result<String> {
        let planning = self.subtask(&self.files);
        let order = Order { on_loss: OnLoss::Keep, ..order };
        let mut plan = planning.plan_erasure(None, &order)?;
        plan.erasure = ledger(&self.files)?.pop().flatten().unwrap_or_default();
        Ok(format!("the service has finished{}", self.carry(&order, &plan)))
    }

    /// Applies the store's erasures to its backup, or reports a fault. Returns the summary's end.
    pub(super) fn carry(&self, order: &Order, plan: &ErasurePlan) -> String {
        let name = self.site.backup.as_ref().map(ToString::to_string).unwrap_or_default();
        let carry = |copy: Files| self.subtask(&self.files).carry_to(&copy, order, plan);
        let (end, error) = match self.open_backup().map(|copy| copy.map(carry)) {
            Ok(None) => return if plan.has_work() { ". Now back up" } else { "" }.into(),
            Ok(Some(Ok(()))) => return format!("; the backup in {name} has every erasure"),
            Ok(Some(Err(error))) => ("; the backup is not known to be clear of it", error),
            Err(error) => ("; the backup was not reached", error),
        };
        let fault = format!("may still have what was erased: {error}; mend that, and erase again");
        self.report.fault(&name, 0, fault);
        end.into()
    }

    fn carry_to(&self, copy: &Files, order: &Order, plan: &ErasurePlan) -> io::Result<()> {
        let mut sides = self.sides(Some(copy))?;
        let lacking = sides.ledgers.lacking(Backup).cloned().collect_vec();
        let logs = lacking.iter().flat_map(|it| &it.logs);
        let mut tenants: BTreeSet<_> = logs.map(|it| tenant_of(&it.path).to_owned()).collect();
        tenants.extend(plan.tenants.iter().cloned());
        if tenants.is_empty() && lacking.is_empty() {
            return Ok(());
        }
        let lead = sides.first_only_in_backup()?;
        let is_only_this = matches!(&lacking[..], [it] if plan.erasure.is_same_as(it));
        // Only a full backup finds a file that no line names any more.
        let knows_files =
            lacking.iter().all(|it| it.files == 0) || is_only_this && !plan.files.is_empty();
        let is_partial = lead.is_none() && !lacking.is_empty() && knows_files;
        // Stubs have no cell, so backup-only versions cannot be matched to an earlier erasure.
        let is_late =
            !is_only_this && (!lacking.is_empty() || matches!(order.target, Target::Post(_)));
        let scope = Scope {
            tenants: is_partial.then_some(tenants),
            erased_files: plan.file_paths(copy).collect(),
            on_loss: order.on_loss,
        };
        let (_, is_complete) = self.write_backup(&copy.folder, &scope)?;
        empty_tmp(&copy.folder, &copy.folder.drafts()?)?;
        let strays = Report::default();
        copy.folder.remove_all(leftovers::find(copy, plan, &strays)?.iter().map(|it| &*it.path))?;
        match lead {
            _ if !is_complete => bail!("{}", self.report.first_faults()),
            _ if strays.faults() > 0 => bail!("{}", strays.first_faults()),
            Some(lead) if is_late => bail!(
                "it has more than the store ({lead}), and that may be a version of what was erased \
                 before; run `restore`, and erase any that comes back"
            ),
            _ => Ok(()),
        }
    }
}
