//! `backup` makes a verified copy of a store, even while the service writes. A sealed store's copy
//! is sealed. The copy never gains damaged data, and loses only what `erase` or `gc` removed.

use std::{collections::BTreeSet, fmt::Display, io};

use super::{
    OnLoss, Task,
    backup_dir::require_same_format,
    sides::{Backup, Inventory, Log, Pair, Plan, Sides, Store, TenantLogs, Transfer, Writer},
};
use crate::{
    error::bail,
    store::{Folder, Snapshot, files::Format, layout},
};

const NEEDS_THE_KEY: &str =
    "needs more than appending; set MANGROVE_STORE_KEY_FILE and back up again";

#[derive(Default)]
pub struct Scope {
    /// The tenants to back up, or `None` for all. An erasure needs only the tenants it changed.
    pub tenants: Option<BTreeSet<String>>,
    /// The paths of the files that an erasure has just removed.
    pub erased_files: Vec<String>,
    pub on_loss: OnLoss,
}

impl Task<'_> {
    /// Backs up to `dir`, or else to `MANGROVE_BACKUP_DIR`. It can run without the store's key.
    pub fn backup(&self, dir: Option<Folder>, is_new: bool) -> io::Result<String> {
        let named = dir.filter(|it| !self.site.is_configured(it));
        let Some(dir) = named.as_ref().or(self.site.backup.as_ref()) else {
            bail!("name the backup's folder, or set MANGROVE_BACKUP_DIR")
        };
        if named.is_none() && !is_new {
            self.site.present_backup()?;
        }
        let (summary, _) = self.write_backup(dir, &Scope::default())?;
        // The store may be mounted read-only. The service's next boot then does both of these.
        let _ = self.files.folder.discard(layout::PROOFS);
        if let Err(error) = self.site.note_backup(dir, self.report.faults() == 0) {
            self.report.note("backups", 0, format!("the metrics will not show this one: {error}"));
        }
        Ok(summary)
    }

    /// Returns the summary, and whether the copy is sure to hold nothing that the store erased.
    pub(super) fn write_backup(&self, dir: &Folder, scope: &Scope) -> io::Result<(String, bool)> {
        let _lease = self.take_lease(dir)?;
        let format = Format::read(&self.files.folder)?;
        let copy = self.files.at(dir);
        require_same_format(dir, &format)?;
        let sides = self.sides(Some(&copy))?;
        let ids = scope.tenants.clone().map_or_else(|| sides.tenant_ids(), Ok)?;
        let (mut inventory, tenants) = Inventory::take(sides, &ids)?;
        if let Some(difference) = inventory.actors.difference() {
            bail!("{dir} is the backup of another store: {difference}; use an empty folder");
        } else if scope.tenants.is_none() && inventory.has_key {
            inventory.check_files()?;
        }
        inventory.report_store(&tenants);

        copy.prepare_backup(&format)?;
        let mut writer = Writer::new(&inventory.sides, Backup)?;
        writer.is_erasing = scope.tenants.is_some();
        let transfer = Transfer::to(Backup, scope.on_loss);
        let mut planner =
            Planner { inventory, transfer, scope, is_complete: tenants.len() == ids.len() };
        writer.apply(&planner.transfer.start(&planner.inventory, scope.tenants.is_none()))?;
        for tenant in &tenants {
            tenant.snapshots.iter().try_for_each(|log| writer.apply(&planner.log(tenant, log)?))?;
        }
        writer.apply(&planner.leftovers())?;
        // The ledger comes last, so that after a kill the next backup carries its erasures again.
        let (ledger, erasures) = planner.ledger();
        writer.apply(&ledger)?;
        let logs = self.write_manifest(dir, scope.tenants.is_none(), &tenants)?;
        let listing = &planner.inventory.listings[Store];
        let others = listing.data().count() - listing.logs.len();
        let summary = format!("backed up {logs} logs and {others} other files to {dir}");
        Ok((summary + &planner.remarks(writer.new_bytes, erasures), planner.is_complete))
    }
}

struct Planner<'a> {
    inventory: Inventory<'a>,
    transfer: Transfer,
    scope: &'a Scope,
    /// Whether every log of the copy could be read, and has had every erasure applied.
    is_complete: bool,
}

impl<'a> Planner<'a> {
    /// The end of the summary.
    fn remarks(&self, new_bytes: u64, erasures: usize) -> String {
        let mut remarks = format!("; {new_bytes} bytes were new");
        if erasures > 0 {
            remarks += &format!(", and {erasures} erasures");
        }
        if let faults @ 1.. = self.inventory.sides.report.faults() {
            remarks += &format!("; {faults} faults");
        }
        if !self.inventory.has_key {
            remarks += "; without MANGROVE_STORE_KEY_FILE it could not check signatures, keys, \
                        files or the ledger";
        }
        remarks
    }

    fn leave_undone(&mut self, path: &str, line: u64, why: impl Display) -> Plan<'a> {
        self.inventory.sides.report.fault(path, line, why);
        self.is_complete = false;
        Plan::default()
    }

    fn log(&mut self, tenant: &TenantLogs, snapshots: &Pair<Snapshot>) -> io::Result<Plan<'a>> {
        let Pair([own, copied]) = snapshots;
        // If two logs have the same lines, skip any that was never opened: it may be a stray copy.
        let is_undecided = tenant.in_store.undecided.iter().any(|it| it.contains(&own.path));
        if is_undecided && !own.has_record() && copied.is_gone {
            return Ok(Plan::default());
        }
        match self.inventory.read(snapshots, Pair::of(|side| side == Backup)) {
            Ok(log) => self.inventory.report_log(&log).map(|()| self.merged_log(log)),
            Err(error) => {
                self.inventory.sides.progress.advance(0)?;
                Ok(self.leave_undone(&own.path, 0, error))
            }
        }
    }

    fn merged_log(&mut self, mut log: Log<'a>) -> Plan<'a> {
        let path = log.path.clone();
        let report = self.inventory.sides.report;
        let only_in_copy = log.lacking_in(Store).count();
        if let Some(first) = log.lacking_in(Store).next() {
            let what = "are lost or changed in the store, and the copy keeps them; run `restore`";
            report.fault(&path, first.number, format!("{only_in_copy} lines from here on {what}"));
        }
        let keeps_loss = self.scope.on_loss == OnLoss::Keep;
        log.lines.retain(|it| !it.is_lost() || it.is_known_to(Backup) && keeps_loss);
        if !self.inventory.has_key && (only_in_copy > 0 || log.prefix_len(Backup).is_none()) {
            return self.leave_undone(&path, 0, NEEDS_THE_KEY);
        } else if let Some(line) = log.lines.iter().find(|it| it.is_lost()) {
            self.leave_undone(&path, line.number, "is lost on both sides; run `restore`");
        } else if !log.found[Backup].faults.is_empty() {
            report.note(&path, 0, "was damaged in the copy, and is mended");
        }
        self.transfer.log(&self.inventory, log)
    }

    /// Plans to remove from the copy the files that `erase` and `gc` removed from the store.
    fn leftovers(&mut self) -> Plan<'a> {
        let Pair([store, copy]) = &self.inventory.listings;
        let knows_all = self.is_complete && self.inventory.has_key && self.scope.tenants.is_none();
        // After any fault, a file that the store lacks may be lost, so the copy must keep it.
        let is_whole =
            knows_all && self.inventory.sides.report.faults() == 0 && !store.actors.is_empty();
        self.transfer.erased.extend(self.scope.erased_files.iter().cloned());
        let plan = self.transfer.leftovers(&self.inventory, |path| match store.has_blob(path) {
            true => self.transfer.erased.contains(path) && knows_all,
            false => self.transfer.erased.contains(path) || is_whole,
        });
        let may_be_erased = !self.inventory.has_key && store.ledger.len() > copy.ledger.len();
        match copy.blobs.iter().find(|it| may_be_erased && !store.has_blob(it.path())) {
            Some(file) => self.leave_undone(&String::from(file.path()), 0, NEEDS_THE_KEY),
            None => plan,
        }
    }

    /// Plans the copy's new ledger entries. Also returns how many erasures the copy gains.
    fn ledger(&self) -> (Plan<'a>, usize) {
        let Inventory { sides: Sides { ledgers, report, .. }, has_key, .. } = &self.inventory;
        let [own, copied] = ledgers.stored.0.each_ref().map(|it| it.len() as u64);
        let fault = |what| report.fault("ledger", 0, what);
        if ledgers.lacking(Store).next().is_some() || !has_key && copied > own {
            fault("the copy has an erasure that the store lacks; run `restore`");
        }
        let mut lost = ledgers.giving_up(Backup, Vec::new());
        if *has_key && self.scope.on_loss == OnLoss::Keep && !std::mem::take(&mut lost).is_empty() {
            fault("the copy has a damaged entry; run `restore --drop-damaged`");
        }
        match (self.is_complete, has_key) {
            (false, _) => (Plan::default(), 0),
            (true, true) => {
                (self.transfer.ledger(&self.inventory, lost), ledgers.lacking(Backup).count())
            }
            (true, false) => {
                let copies = (copied + 1..=own).map(layout::ledger_path).collect();
                (Plan { copies, ..Plan::default() }, own.saturating_sub(copied) as usize)
            }
        }
    }
}
