//! `restore`: gives the store the union of itself and its backup, in one transaction.

use std::io;

use super::{
    OnLoss, Site, Task,
    backup::Scope,
    backup_dir::require_same_format,
    manifest::Manifest,
    require_store,
    sides::{
        Backup, Inventory, Line, Log, Pair, Plan, Presence, Sides, State, Store, TenantLogs,
        Transfer, Writer,
    },
    verify::Depth,
};
use crate::{
    activity::Damage,
    error::bail,
    store::{
        Files, Folder,
        actors::key_path,
        disk::if_present,
        files::{Format, has_data},
        layout::{KEYS, LOG, MANIFEST, RESTORING, ledger_path},
    },
};

impl Site {
    /// Picks the folder to restore from. `--drop-damaged` works without a backup, but fails if the
    /// backup has disappeared, because its disk may only be unmounted.
    pub fn backup_to_restore(
        &self,
        named: Option<Folder>,
        on_loss: OnLoss,
    ) -> io::Result<Option<Folder>> {
        let dir = match (named, &self.backup) {
            (Some(dir), _) => Some(dir),
            _ if on_loss == OnLoss::GiveUp => self.present_backup()?,
            (None, Some(dir)) => match self.present_backup()? {
                None => bail!("there is no backup in {dir}; is its disk mounted?"),
                present => present,
            },
            (None, None) => bail!(
                "name the backup's folder, or set MANGROVE_BACKUP_DIR; with no backup, add --drop-damaged"
            ),
        };
        require_store(dir.as_ref().unwrap_or(&self.store)).map(|()| dir)
    }
}

impl Task<'_> {
    pub fn restore(&self, dir: Option<Folder>, on_loss: OnLoss) -> io::Result<String> {
        let was_empty = !has_data(&self.files.folder)?;
        if let Some(dir) = dir.as_ref().filter(|_| !was_empty) {
            require_same_format(dir, &Format::of(self.files.key.as_ref()))?;
        }
        let copy = dir.map(|it| Files::open_for_repair(it, self.files.key.clone())).transpose()?;
        let sides = self.sides(copy.as_ref())?;
        let mut summary = mend(sides, on_loss, was_empty)?;
        if let Some(copy @ Files { folder: dir, .. }) = &copy {
            summary += &format!(" from {dir}");
            summary += &if was_empty { Manifest::warning_of_age(dir) } else { String::new() };
            self.site.note_backup(dir, false)?;
            if on_loss == OnLoss::GiveUp {
                self.give_up_in_backup(copy);
            }
            // Only the manifest reveals a log that was truncated together with its record.
            match if_present(Manifest::read(dir, MANIFEST)) {
                Ok(Some(manifest)) => self.check_lengths(&manifest, dir)?,
                Ok(None) => {}
                Err(error) => {
                    let note = format!("the logs' lengths were not checked: {error}");
                    self.report.note(MANIFEST, 0, note);
                }
            }
        }
        summary += &format!("; {}", self.check(Depth::Quick)?);
        if self.report.faults() > 0 {
            summary += "; neither side has these whole, and `restore --drop-damaged` gives them up";
        }
        Ok(summary)
    }

    /// Gives up the same losses in the backup, or else every later backup would report them again.
    fn give_up_in_backup(&self, copy: &Files) {
        let check = self.subtask(copy);
        let manifest = copy.folder.path(MANIFEST);
        let outcome = check
            .verify(Some(&*manifest).filter(|_| Manifest::read(&copy.folder, MANIFEST).is_ok()));
        if outcome.is_err() || check.report.faults() > 0 {
            let scope = Scope { on_loss: OnLoss::GiveUp, ..Scope::default() };
            let outcome = self.subtask(&self.files).write_backup(&copy.folder, &scope);
            self.report.note(MANIFEST, 0, outcome.map_or_else(|it| it.to_string(), |it| it.0));
        }
    }
}

fn mend(sides: Sides, on_loss: OnLoss, was_empty: bool) -> io::Result<String> {
    let Pair([store, copy]) = sides.files;
    let ids = sides.tenant_ids()?;
    let (mut inventory, tenants) = Inventory::take(sides, &ids)?;
    let require_same_store =
        |inventory: &Inventory, is_decided: bool| match inventory.actors.difference() {
            Some(why) if is_decided => {
                bail!("{} is the backup of another store: {why}; nothing was changed", copy.folder)
            }
            _ => Ok(()),
        };
    if tenants.len() < ids.len() {
        bail!("nothing was changed: {}", inventory.sides.report.first_faults());
    }
    require_same_store(&inventory, inventory.actors.conflict.is_some())?;
    inventory.check_files()?;

    store.folder.discard_drafts()?;
    let mut writer = Writer::new(&inventory.sides, Store)?;
    let transfer = Transfer::to(Store, on_loss);
    let mut planner =
        Planner { inventory, transfer, lost: Vec::new(), lines: 0, files: 0, shares_a_line: false };
    writer.apply(&planner.start(was_empty))?;
    for tenant in &tenants {
        planner.tenant(tenant)?.iter().try_for_each(|plan| writer.apply(plan))?;
    }
    let have_logs = planner.inventory.listings.0.iter().all(|it| !it.logs.is_empty());
    require_same_store(&planner.inventory, have_logs && !planner.shares_a_line)?;
    writer.apply(&planner.leftovers())?;
    writer.apply(&planner.ledger())?;
    Format::of(store.key.as_ref()).write_if_changed(&store.folder)?;
    writer.commit(RESTORING)?;
    store.folder.make_durable_dir(LOG)?;
    Ok(format!("restored {} lines and {} files", planner.lines, planner.files))
}

struct Planner<'a> {
    inventory: Inventory<'a>,
    transfer: Transfer,
    /// For the ledger: the paths of given-up keys, and the ids of posts whose files are given up.
    lost: Vec<String>,
    /// How many lines the store gains.
    lines: usize,
    files: usize,
    /// Whether the two sides have a line in common.
    shares_a_line: bool,
}

impl<'a> Planner<'a> {
    fn give_up(&mut self, name: String) {
        if self.transfer.on_loss == OnLoss::GiveUp
            && self.inventory.sides.ledgers.erased.give_up(&name)
        {
            self.lost.push(name);
        }
    }

    /// Plans the first copies. Only an empty store gets unused files: `gc` may have removed them.
    fn start(&mut self, was_empty: bool) -> Plan<'a> {
        let plan = self.transfer.start(&self.inventory, was_empty);
        let faults = self.inventory.actors.faults.clone().into_iter();
        faults.filter(|it| it.0.starts_with(KEYS)).for_each(|it| self.give_up(it.0));
        self.files += plan.copies.len();
        plan
    }

    fn tenant(&mut self, tenant: &TenantLogs) -> io::Result<Vec<Plan<'a>>> {
        let logs = tenant.snapshots.iter().map(|it| self.inventory.read(it, Pair::default()));
        let mut logs = logs.collect::<io::Result<Vec<_>>>()?;
        if self.transfer.on_loss == OnLoss::GiveUp {
            self.inventory.sides.give_up(&mut logs)?;
        }
        Ok(logs.into_iter().map(|log| self.log(log)).collect())
    }

    fn log(&mut self, mut log: Log<'a>) -> Plan<'a> {
        let found = &log.found[Store];
        let report = self.inventory.sides.report;
        // Leave a UTF-16 log untouched: its lines are intact, and an editor can convert it back.
        if found.faults.iter().any(|it| it.1 == Damage::Utf16.to_string()) && log.has_lost_lines() {
            return Plan::default();
        }
        self.note_mending(&log);
        // The store has every sound line, so a damaged record in the backup must not fail it.
        if !found.snapshot.is_gone && log.sound_lines().all(|it| it.is_known_to(Store)) {
            let is_only_in_copy =
                |it: &mut Line| it.state == State::Missing && !it.is_known_to(Store);
            for line in log.lines.extract_if(.., is_only_in_copy) {
                let fault = "is missing in the backup, and unknown to the store";
                report.fault(&log.path, line.number, fault);
            }
        }
        for line in log.lines.iter().filter(|it| it.state == State::Damaged && it.is_trusted) {
            report.fault(&log.path, line.number, "the signature does not verify");
        }
        self.give_up_keys_and_files(&log);
        self.shares_a_line |=
            log.lines.iter().any(|it| it.presence == Pair([Presence::Present; 2]));
        self.lines += log.lacking_in(Store).count();
        log.clean();
        let plan = self.transfer.log(&self.inventory, log);
        self.files += plan.copies.len();
        plan
    }

    fn note_mending(&self, log: &Log) {
        let report = self.inventory.sides.report;
        for hole in log.lines.iter().filter(|line| line.state == State::Hole) {
            report.note(&log.path, hole.number, "was a hole, and has been moved to torn/");
        }
        let restored = log.lacking_in(Store).count();
        let faults = &log.found[Store].faults;
        let is_unchanged = log.is_unchanged_in(Store);
        if let Some((line, _)) = faults.first()
            && is_unchanged
            && !log.has_lost_lines()
        {
            let doubt =
                "if a line was lost there instead, a revoke or a block may have been undone";
            let note = format!("its record was taken for damaged, and mended; {doubt}");
            report.note(&log.path, *line, note);
        } else if !self.inventory.listings[Store].actors.is_empty()
            && (restored > 0 || !faults.is_empty() && !is_unchanged)
        {
            report.note(&log.path, 0, format!("was mended, and gained {restored} lines"));
        }
    }

    /// Gives up the keys and files that a log needs and that neither side has.
    fn give_up_keys_and_files(&mut self, log: &Log) {
        for actor in log.found.0.iter().flat_map(|it| &it.unknown_actors) {
            self.give_up(key_path(actor));
        }
        for (line, path) in log.named_files() {
            if !self.inventory.has_file(Store, &path) && !self.inventory.has_file(Backup, &path) {
                self.give_up(line.id.to_string());
            }
        }
    }

    fn leftovers(&self) -> Plan<'a> {
        let mut plan =
            self.transfer.leftovers(&self.inventory, |path| self.transfer.erased.contains(path));
        for (path, fault) in &self.inventory.damaged_files[Store] {
            if !self.inventory.has_file(Backup, path) {
                let is_given_up = plan.removals.contains(path);
                self.inventory.sides.report.fault_unless(is_given_up, path, 0, fault);
            }
        }
        plan.removals.push(MANIFEST.into());
        plan
    }

    fn ledger(&self) -> Plan<'a> {
        let Inventory { sides: Sides { ledgers, report, .. }, .. } = &self.inventory;
        ledgers.lacking(Store).for_each(|it| report.note("ledger", 0, format!("gains {it}")));
        if self.transfer.on_loss == OnLoss::Keep {
            return self.transfer.ledger(&self.inventory, Vec::new());
        }
        for number in ledgers.lost(Store) {
            let note = "was given up, so an older backup may bring back what it erased";
            report.note(&ledger_path(number), 0, note);
        }
        self.transfer.ledger(&self.inventory, ledgers.giving_up(Store, self.lost.clone()))
    }
}
