//! `restore`: gives the store the union of itself and its backup, in one transaction.

use std::io;

use super::{
    OnLoss, Progress, Report, Site,
    backup::{Scope, back_up},
    manifest::{Against, Manifest},
    require_store,
    sides::{
        Pair,
        Side::{Backup, Store},
        Sides, TenantLogs,
        inventory::Inventory,
        log::{Log, Presence, State},
        no_backup,
        transfer::Transfer,
        write::{Plan, Writer},
    },
    verify::{self, Depth},
};
use crate::{
    error::bail,
    store::{
        Files, Folder,
        actors::key_path,
        files::{Format, has_data},
        layout::{KEYS, LOG, MANIFEST, RESTORING, ledger_path},
    },
};

impl Site {
    /// The folder to restore from. Giving up what is lost needs none, but must not pass over one that is away.
    pub fn backup_to_restore(
        &self,
        named: Option<Folder>,
        on_loss: OnLoss,
    ) -> io::Result<Option<Folder>> {
        let dir = match (named, &self.backup) {
            (Some(dir), _) => Some(dir),
            _ if on_loss == OnLoss::GiveUp => self.present_backup()?,
            (None, Some(dir)) => Some(dir.at("")),
            (None, None) => bail!(
                "name the backup's folder, or set MANGROVE_BACKUP_DIR; with no backup, add --drop-damaged"
            ),
        };
        require_store(dir.as_ref().unwrap_or(&self.store)).map(|()| dir)
    }
}

pub fn restore(
    site: &Site,
    dir: Option<Folder>,
    on_loss: OnLoss,
    progress: &Progress,
) -> io::Result<Report> {
    let (store, report) = (Files::to_mend(site.store.at(""), site.key.clone())?, Report::default());
    let copy = dir.as_ref().map(|it| Files::to_mend(it.at(""), site.key.clone())).transpose()?;
    let (copy, was_empty) = (copy.unwrap_or_else(|| no_backup(&store)), !has_data(&store.folder)?);
    let mut summary = mend(Sides::new(&store, &copy, progress)?, on_loss, was_empty, &report)?;

    if let Some(dir) = &dir {
        summary += &format!(" from {}", dir.root().display());
        summary += &if was_empty { Manifest::warning_of_age(dir) } else { String::new() };
        site.note_backup(dir, false)?;
        let manifest = || Against::read(dir, &dir.path(MANIFEST)).ok();
        // The backup gives up the same, or else each later backup would report that loss again.
        if on_loss == OnLoss::GiveUp
            && !verify::verify(&copy, manifest().as_ref(), progress)
                .is_ok_and(|it| it.faults() == 0)
        {
            let outcome = back_up(&store, dir, &Scope { on_loss, ..Scope::default() }, progress);
            report.note(MANIFEST, 0, outcome.map_or_else(|it| it.to_string(), |it| it.0.summary));
        }
        // Where a log has lost its record with its end, only the manifest tells of that.
        manifest().map(|it| it.check_lengths(&store, &copy, &report)).transpose()?;
    }
    summary += &format!("; {}", verify::check(&store, Depth::Quick, progress, &report)?);
    if report.faults() > 0 {
        summary += "; neither side has these whole, and `restore --drop-damaged` gives them up";
    }
    Ok(report.saying(summary))
}

/// Answers with a summary.
fn mend(sides: Sides, on_loss: OnLoss, was_empty: bool, report: &Report) -> io::Result<String> {
    let (Pair([store, copy]), ids) = (sides.files, sides.tenant_ids()?);
    let (mut all, tenants) = Inventory::take(sides, &ids, true, report)?;
    let refuse = |why| {
        bail!(
            "{} is the backup of another store: {why}; nothing was changed",
            copy.folder.root().display()
        )
    };
    if tenants.len() < ids.len() {
        bail!("nothing was changed: {}", report.first_faults());
    } else if let Some(difference) =
        all.actors.difference().filter(|_| all.actors.conflict.is_some())
    {
        return refuse(difference);
    }
    all.check_files()?;

    store.folder.discard_drafts()?;
    let mut writer = Writer::new(&all.sides, Store)?;
    let (lost, lines, files, has_common_line) = Default::default();
    let mut planner = Planner {
        all,
        transfer: Transfer::to(Store, on_loss),
        on_loss,
        lost,
        lines,
        files,
        has_common_line,
    };
    writer.apply(&planner.start(was_empty))?;
    for tenant in &tenants {
        planner.tenant(tenant)?.iter().try_for_each(|plan| writer.apply(plan))?;
    }
    let have_logs = planner.all.listings.0.iter().all(|it| !it.logs.is_empty());
    if let Some(difference) =
        planner.all.actors.difference().filter(|_| have_logs && !planner.has_common_line)
    {
        return refuse(difference);
    }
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
    on_loss: OnLoss,
    /// The keys, and the posts whose files are given up.
    lost: Vec<String>,
    /// How many the store gains.
    lines: usize,
    files: usize,
    has_common_line: bool,
}

impl<'a> Planner<'a> {
    fn give_up(&mut self, name: String) {
        if self.on_loss == OnLoss::GiveUp && self.all.sides.ledgers.erased.give_up(&name) {
            self.lost.push(name);
        }
    }

    /// A file that no line names comes back only into an empty store, since `gc` or `erase` may have taken it.
    fn start(&mut self, was_empty: bool) -> Plan<'a> {
        let plan = self.transfer.start(&self.all, was_empty);
        let faults = self.all.actors.faults.clone().into_iter();
        faults.filter(|it| it.0.starts_with(KEYS)).for_each(|it| self.give_up(it.0));
        self.files += plan.copies.len();
        plan
    }

    fn tenant(&mut self, tenant: &TenantLogs) -> io::Result<Vec<Plan<'a>>> {
        let logs = tenant.snapshots.iter().map(|it| self.all.read(it, Pair::default()));
        let (mut logs, report) = (logs.collect::<io::Result<Vec<_>>>()?, self.all.report);
        if self.on_loss == OnLoss::GiveUp {
            self.all.sides.give_up(&mut logs, report)?;
        }
        let plan = |log: Log<'a>| {
            let (found, restored) = (&log.found[Store], log.lacking_in(Store).count());
            if !self.all.listings[Store].actors.is_empty()
                && (restored > 0 || !found.faults.is_empty() && !log.is_unchanged_in(Store))
            {
                report.note(
                    &log.path,
                    0,
                    format!("was mended, with {restored} lines from the backup"),
                );
            }
            for line in log.lines.iter().filter(|it| it.state == State::Damaged && it.is_trusted) {
                report.fault(&log.path, line.number, "the signature does not verify");
            }
            log.found
                .0
                .iter()
                .flat_map(|it| &it.unknown_actors)
                .for_each(|it| self.give_up(key_path(it)));
            for (line, path) in log.named_files() {
                if !self.all.has_file(Store, &path) && !self.all.has_file(Backup, &path) {
                    self.give_up(line.id.to_string());
                }
            }
            self.has_common_line |=
                log.lines.iter().any(|it| it.presence == Pair([Presence::Present; 2]));
            let plan = self.transfer.log(&self.all, log);
            (self.lines, self.files) = (self.lines + restored, self.files + plan.copies.len());
            plan
        };
        Ok(logs.into_iter().map(plan).collect())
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
        if self.on_loss == OnLoss::Keep {
            return self.transfer.ledger(&self.all, Vec::new());
        }
        for number in ledgers.damaged(Store).skip(ledgers.lacking(Store).count()) {
            let note = "was given up, so an older backup may bring back what it erased";
            report.note(&ledger_path(number), 0, note);
        }
        self.transfer.ledger(&self.all, ledgers.giving_up(Store, self.lost.clone()))
    }
}
