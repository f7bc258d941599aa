//! `erase`. Each erased line becomes a stub that its author's key signs again, and each erased
//! claim ends in a tombstone. The ordinary fold, and the Go service's, do the rest.
//!
//! The new logs are built beside the old, which may go on growing. They then catch up, and one
//! transaction puts them in place.

mod catch_up;
mod leftovers;
mod locate;
mod plan;
mod rewrite;
mod selection;
mod traces;

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use tokio::runtime::Handle;

use super::{Progress, Report, recovery};
use crate::{
    activity::Stamp,
    clock,
    error::bail,
    identity::Id,
    reduce::Admission,
    store::{
        Files, Folder, Store,
        cipher::StoreKey,
        durable::TMP,
        layout::{ERASING, ledger_path, record_path},
        ledger::{Erasure, last_erasure},
        transaction::{self, Step, Transaction},
    },
};
use plan::{Eraser, Plan};

#[derive(Clone)]
pub enum Target {
    /// By an object or activity id.
    Post(String),
    Account(Id),
    Tenant(Id),
    RevokedBefore(Stamp),
    ReplacedBefore(Stamp),
}

/// What to do about a damaged line, which may hold the text, or a signing key that is lost.
#[derive(Clone, Copy, PartialEq)]
pub enum OnObstacle {
    Refuse,
    /// Empty the line, and leave the stub unsigned.
    Force,
}

/// What the operator has asked for.
pub struct Order {
    pub target: Target,
    pub reason: String,
    pub on_obstacle: OnObstacle,
    /// It decides which versions are claims.
    pub admission: Admission,
}

/// What an erasure did.
pub struct Outcome {
    pub report: Report,
    /// Its ledger entry and the files that it removed, unless it changed nothing.
    done: Option<(Erasure, Vec<String>)>,
}

/// An erasure whose new logs are staged.
struct Prepared {
    transaction: Transaction,
    plan: Plan,
    report: Report,
}

const REFUSED: &str = "nothing was erased, because of what follows; mend it, or add --force to \
                       empty the damaged lines and leave unsigned the stubs whose key is lost";

/// For a stopped store. The caller holds the lease.
pub fn erase(
    store: &Folder,
    key: Option<StoreKey>,
    order: &Order,
    progress: &Progress,
) -> io::Result<Outcome> {
    transaction::finish(store, ERASING)?;
    let files = Files::open(store.at(""), key)?;
    // A draft may hold anything, and so may what somebody else left among them.
    store.remove(TMP)?;
    Prepared::new(&files, order, None, progress)?.commit(&files, order, |commit| commit())
}

/// It holds the writes of the tenants that it changes, and only from catching up to the swap. If
/// what they wrote meanwhile bears on the erasure, it is prepared again while they are held.
pub fn erase_while_serving(
    store: &Store,
    runtime: &Handle,
    order: &Order,
    progress: &Progress,
) -> io::Result<Outcome> {
    store.finish_erasure()?;
    let (files, folder) = (&*store.files, &store.files.folder);
    let (in_tmp, drafts) = (folder.list(TMP)?, folder.drafts()?);
    folder.remove_all(in_tmp.iter().filter(|it| !drafts.contains(it)).map(String::as_str))?;

    let mut prepared = Prepared::new(files, order, None, progress)?;
    let tenants = if prepared.has_work() { prepared.plan.tenants() } else { BTreeSet::new() };
    let ids = tenants.iter().filter_map(|it| Id::parse(it));
    let holds: BTreeMap<_, _> =
        ids.map(|id| (id.to_string(), runtime.block_on(store.hold(&id)))).collect();
    for is_last_try in [false, true] {
        let _files: Vec<_> = prepared
            .plan
            .files
            .keys()
            .map(|it| runtime.block_on(store.blob_locks.lock(*it)))
            .collect();
        if !prepared.has_work() || prepared.catch_up(files, order, &tenants)? {
            return prepared
                .commit(files, order, |commit| store.replace_logs(holds.values(), commit));
        } else if !is_last_try {
            drop((_files, prepared));
            prepared = Prepared::new(files, order, Some(&tenants), progress)?;
        }
    }
    bail!("something else than the service is changing its logs, so nothing was erased")
}

/// Answers with how many bytes it would free. It only reads, so it is safe beside a running service.
pub fn dry_run_erase(
    files: &Files,
    order: &Order,
    progress: &Progress,
) -> io::Result<(u64, Report)> {
    let report = Report::default();
    let plan = Eraser::new(files, order, None, progress, &report)?.plan(None)?;
    let summary = match report.faults() {
        0 => format!("would erase {plan}, and needs {} bytes of room to do so", plan.room_needed()),
        _ => REFUSED.into(),
    };
    Ok((plan.freed_bytes(), report.saying(summary)))
}

/// Takes the store's erasures to its backup. The report has a fault unless the backup then has them all.
pub fn carry(
    files: &Files,
    outcome: Outcome,
    backup: Option<&Folder>,
    progress: &Progress,
) -> Report {
    let Outcome { mut report, done } = outcome;
    let Some(backup) = backup.filter(|_| report.faults() == 0) else {
        report.summary += if done.is_some() { ". Now back up" } else { "" };
        return report;
    };
    let name = backup.root().display().to_string();
    match recovery::carry_erasures(
        files,
        backup,
        done.as_ref().map(|(it, gone)| (it, &gone[..])),
        progress,
    ) {
        Ok(()) => report.summary += &format!("; the backup in {name} has every erasure"),
        Err(error) => report.fault(
            &name,
            0,
            format!("still has what was erased: {error}; mend that, and run `backup`"),
        ),
    }
    report
}

impl Outcome {
    /// For an erasure that another process made.
    pub fn elsewhere(report: Report) -> Self {
        Self { report, done: None }
    }

    pub fn has_erased(&self) -> bool {
        self.done.is_some()
    }
}

impl Prepared {
    /// `only` limits it to some tenants.
    fn new(
        files: &Files,
        order: &Order,
        only: Option<&BTreeSet<String>>,
        progress: &Progress,
    ) -> io::Result<Self> {
        let (transaction, report) = (Transaction::begin(&files.folder)?, Report::default());
        let plan =
            Eraser::new(files, order, Some(&transaction.staged), progress, &report)?.plan(only)?;
        Ok(Self { transaction, plan, report })
    }

    fn has_work(&self) -> bool {
        self.report.faults() == 0 && !(self.plan.logs.is_empty() && self.plan.removals.is_empty())
    }

    /// `swap` runs the commit itself.
    fn commit(
        self,
        files: &Files,
        order: &Order,
        swap: impl FnOnce(Box<dyn FnOnce() -> io::Result<()>>) -> io::Result<()>,
    ) -> io::Result<Outcome> {
        let has_work = self.has_work();
        let Self { transaction, plan, report } = self;
        if !has_work {
            let summary = if report.faults() > 0 { REFUSED } else { "nothing was left to erase" };
            return Ok(Outcome { report: report.saying(summary.into()), done: None });
        }
        let number = last_erasure(&files.folder)? + 1;
        let summary = format!("erased {plan}; it is erasure {number} in the ledger");
        let what = match &order.target {
            Target::Post(_) => format!("--post {}", plan.posts.first().map_or("", |id| id)),
            Target::Account(id) => format!("--account {id}"),
            Target::Tenant(id) => format!("--tenant {id}"),
            Target::RevokedBefore(stamp) => format!("--revoked-before {}", stamp.coarse()),
            Target::ReplacedBefore(stamp) => format!("--replaced-before {}", stamp.coarse()),
        };
        let gone: Vec<_> = plan.files.keys().map(|it| files.blob(*it).path().to_owned()).collect();
        gone.iter().for_each(|path| report.note(path, 0, "is removed: no other post names it"));
        let (at, reason) = (clock::now().coarse(), order.reason.clone());
        let erasure =
            Erasure { number, at, what, reason, logs: plan.logs, files: gone.len() as u64 };
        transaction.staged.put(&ledger_path(number), &erasure.encode(files)?)?;

        let logs = erasure
            .logs
            .iter()
            .filter(|log| !log.removed)
            .flat_map(|log| [record_path(&log.path), log.path.clone()]);
        let removals = plan.removals.into_iter().chain(gone.clone()).map(Step::Remove);
        let steps: Vec<_> =
            logs.chain([ledger_path(number)]).map(Step::Place).chain(removals).collect();
        swap(Box::new(|| transaction.commit(ERASING, steps)))?;
        Ok(Outcome { report: report.saying(summary), done: Some((erasure, gone)) })
    }
}
