//! `restore`: gives the store the union of itself and its backup, in one transaction.

use std::io;

use super::{
    OnLoss, Site, Task,
    backup::Scope,
    backup_dir::require_same_format,
    manifest::{Against, Manifest},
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
        let copy = dir.map(|it| Files::to_mend(it, self.files.key.clone())).transpose()?;
        let sides = self.beside(copy.as_ref().unwrap_or(&self.no_backup))?;
        let mut summary = mend(sides, on_loss, was_empty)?;
        if let Some(copy @ Files { folder: dir, .. }) = &copy {
            summary += &format!(" from {dir}");
            summary += &if was_empty { Manifest::warning_of_age(dir) } else { String::new() };
            self.site.note_backup(dir, false)?;
            if on_loss == OnLoss::GiveUp {
                self.give_up_in_backup(copy);
            }
            // Only the manifest reveals a log that was truncated together with its record.
            if let Ok(manifest) = Against::read(dir, &dir.path(MANIFEST)) {
                manifest.check_lengths(self)?;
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
        let check = self.on(copy);
        let manifest = copy.folder.path(MANIFEST);
        let outcome = check
            .verify(Some(&*manifest).filter(|_| Manifest::read(&copy.folder, MANIFEST).is_ok()));
        if outcome.is_err() || check.report.faults() > 0 {
            let scope = Scope { on_loss: OnLoss::GiveUp, ..Scope::default() };
            let outcome = self.on(&self.files).back_up(&copy.folder, &scope);
            self.report.note(MANIFEST, 0, outcome.map_or_else(|it| it.to_string(), |it| it.0));
        }
    }
}

fn mend(sides: Sides, on_loss: OnLoss, was_empty: bool) -> io::Result<String> {
    let Pair([store, copy]) = sides.files;
    let ids = sides.tenant_ids()?;
    let (mut all, tenants) = Inventory::take(sides, &ids)?;
    let require_same_store = |all: &Inventory, is_decided: bool| match all.actors.difference() {
        Some(why) if is_decided => {
            bail!("{} is the backup of another store: {why}; nothing was changed", copy.folder)
        }
        _ => Ok(()),
    };
    if tenants.len() < ids.len() {
        bail!("nothing was changed: {}", all.report.first_faults());
    }
    require_same_store(&all, all.actors.conflict.is_some())?;
    all.check_files()?;

    store.folder.discard_drafts()?;
    let mut writer = Writer::new(&all.sides, Store)?;
    let transfer = Transfer::to(Store, on_loss);
    let mut planner =
        Planner { all, transfer, lost: Vec::new(), lines: 0, files: 0, is_akin: false };
    writer.apply(&planner.start(was_empty))?;
    for tenant in &tenants {
        planner.tenant(tenant)?.iter().try_for_each(|plan| writer.apply(plan))?;
    }
    let have_logs = planner.all.listings.0.iter().all(|it| !it.logs.is_empty());
    require_same_store(&planner.all, have_logs && !planner.is_akin)?;
    writer.apply(&planner.leftovers())?;
    writer.apply(&planner.ledger())?;
    Format::of(store.key.as_ref()).record_if_changed(&store.folder)?;
    writer.commit(RESTORING)?;
    store.folder.make_durable_dir(LOG)?;
    Ok(format!("restored {} lines and {} files", planner.lines, planner.files))
}

struct Planner<'a> {
    all: Inventory<'a>,
    transfer: Transfer,
    /// For the ledger: the paths of given-up keys, and the ids of posts whose files are given up.
    lost: Vec<String>,
    /// How many lines the store gains.
    lines: usize,
    files: usize,
    /// Whether the two sides have a line in common.
    is_akin: bool,
}

impl<'a> Planner<'a> {
    fn give_up(&mut self, name: String) {
        if self.transfer.on_loss == OnLoss::GiveUp && self.all.sides.ledgers.erased.give_up(&name) {
            self.lost.push(name);
        }
    }

    /// Plans the first copies. Only an empty store gets unused files: `gc` may have removed them.
    fn start(&mut self, was_empty: bool) -> Plan<'a> {
        let plan = self.transfer.start(&self.all, was_empty);
        let faults = self.all.actors.faults.clone().into_iter();
        faults.filter(|it| it.0.starts_with(KEYS)).for_each(|it| self.give_up(it.0));
        self.files += plan.copies.len();
        plan
    }

    fn tenant(&mut self, tenant: &TenantLogs) -> io::Result<Vec<Plan<'a>>> {
        let logs = tenant.snapshots.iter().map(|it| self.all.read(it, Pair::default()));
        let mut logs = logs.collect::<io::Result<Vec<_>>>()?;
        if self.transfer.on_loss == OnLoss::GiveUp {
            self.all.sides.give_up(&mut logs)?;
        }
        Ok(logs.into_iter().map(|log| self.log(log)).collect())
    }

    fn log(&mut self, mut log: Log<'a>) -> Plan<'a> {
        let found = &log.found[Store];
        let restored = log.lacking_in(Store).count();
        let report = self.all.report;
        let is_damaged = !found.faults.is_empty();
        // Leave a UTF-16 log untouched: its lines are intact, and an editor can convert it back.
        if found.faults.iter().any(|it| it.1 == Damage::Utf16.to_string()) && log.has_lost_lines() {
            return Plan::default();
        } else if log.is_unchanged_in(Store) && is_damaged && !log.has_lost_lines() {
            let doubt =
                "if a line was lost there instead, a revoke or a block may have been undone";
            report.note(
                &log.path,
                found.faults[0].0,
                format!("its record was taken for damaged, and mended; {doubt}"),
            );
        } else if !self.all.listings[Store].actors.is_empty()
            && (restored > 0 || is_damaged && !log.is_unchanged_in(Store))
        {
            report.note(&log.path, 0, format!("was mended, and gained {restored} lines"));
        }
        // The store has every sound line, so a damaged record in the backup must not fail it.
        if !found.snapshot.is_gone && log.sound_lines().all(|it| it.is_known_to(Store)) {
            let is_only_in_copy =
                |it: &mut Line| it.state == State::Missing && !it.is_known_to(Store);
            for line in log.lines.extract_if(.., is_only_in_copy) {
                report.fault(
                    &log.path,
                    line.number,
                    "is missing in the backup, and unknown to the store",
                );
            }
        }
        for line in log.lines.iter().filter(|it| it.state == State::Damaged && it.is_trusted) {
            report.fault(&log.path, line.number, "the signature does not verify");
        }
        for actor in log.found.0.iter().flat_map(|it| &it.unknown_actors) {
            self.give_up(key_path(actor));
        }
        for (line, path) in log.named_files() {
            if !self.all.has_file(Store, &path) && !self.all.has_file(Backup, &path) {
                self.give_up(line.id.to_string());
            }
        }
        self.is_akin |= log.lines.iter().any(|it| it.presence == Pair([Presence::Present; 2]));
        let plan = self.transfer.log(&self.all, log);
        self.lines += restored;
        self.files += plan.copies.len();
        plan
    }

    fn leftovers(&self) -> Plan<'a> {
        let mut plan =
            self.transfer.leftovers(&self.all, |path| self.transfer.erased.contains(path));
        for (path, fault) in &self.all.damaged_files[Store] {
            if !self.all.has_file(Backup, path) {
                self.all.report.fault_unless(plan.removals.contains(path), path, 0, fault);
            }
        }
        plan.removals.push(MANIFEST.into());
        plan
    }

    fn ledger(&self) -> Plan<'a> {
        let Inventory { sides: Sides { ledgers, .. }, report, .. } = &self.all;
        ledgers.lacking(Store).for_each(|it| report.note("ledger", 0, format!("gains {it}")));
        if self.transfer.on_loss == OnLoss::Keep {
            return self.transfer.ledger(&self.all, Vec::new());
        }
        for number in ledgers.damaged(Store).skip(ledgers.lacking(Store).count()) {
            let note = "was given up, so an older backup may bring back what it erased";
            report.note(&ledger_path(number), 0, note);
        }
        self.transfer.ledger(&self.all, ledgers.giving_up(Store, self.lost.clone()))
    }
}
