//! `erase`. Each erased line becomes a stub that its author's key signs again, and each erased
//! claim ends in a tombstone. The ordinary fold, and the Go service's, do the rest.

mod leftovers;
mod rewrite;
mod selection;
mod traces;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    fmt, io,
};

use ed25519_dalek::SigningKey;

use super::{Progress, Report, fold::by_tenant, require_store, snapshot::Snapshot};
use crate::{
    activity::Stamp,
    clock,
    error::bail,
    identity::{Digest, Id},
    reduce::Admission,
    store::{
        Files, Folder,
        cipher::StoreKey,
        durable::TMP,
        layout::{ERASING, ledger_path, record_path},
        ledger::{Erased, ErasedLines, Erasure, last_erasure},
        listing::Listing,
        transaction::{self, Step, Transaction},
    },
};
use selection::Selection;
use traces::Traces;

#[derive(Clone)]
pub enum Target {
    /// By an object or activity id.
    Post(String),
    Account(Id),
    Tenant(Id),
    RevokedBefore(Stamp),
}

/// What to do about a damaged line, which may hold the text, or a signing key that is lost.
#[derive(Clone, Copy, PartialEq)]
pub enum OnObstacle {
    Refuse,
    /// Empty the line, and leave the stub unsigned.
    Force,
}

/// What an erasure does, or would do.
#[derive(Default)]
pub struct Plan {
    logs: Vec<ErasedLines>,
    versions: u64,
    files: u64,
    /// Whole files, the posted ones among them.
    removals: Vec<String>,
    /// A stub can be longer than a short note.
    freed_bytes: i64,
    /// The activity ids of the posts that have the id that was asked for.
    posts: BTreeSet<String>,
}

/// One pass over the whole store.
struct Eraser<'a> {
    files: &'a Files,
    target: &'a Target,
    on_obstacle: OnObstacle,
    /// `None` if nothing is to be written.
    staging: Option<&'a Folder>,
    progress: &'a Progress,
    report: &'a Report,
    plan: Plan,
    keys: HashMap<String, Option<SigningKey>>,
    erased_files: HashSet<Digest>,
    kept_files: HashSet<Digest>,
    traces: Traces,
    erased: Erased,
    /// The first damaged line of each log in the other tenants.
    damage_elsewhere: BTreeMap<String, u64>,
    /// The tenants that hold something of the target.
    touched: HashSet<String>,
}

/// The caller holds the lease.
pub fn erase(
    (store, key): (&Folder, Option<StoreKey>),
    (target, reason): (&Target, &str),
    on_obstacle: OnObstacle,
    progress: &Progress,
) -> io::Result<Report> {
    transaction::finish(store, ERASING)?;
    let (files, report) = (Files::open(store.at(""), key)?, Report::default());
    // A draft may hold anything, and so may what somebody else left among them.
    store.remove(TMP)?;
    let transaction = Transaction::begin(store)?;
    let plan = search(&files, (target, on_obstacle), Some(&transaction.staged), progress, &report)?;
    if report.faults() > 0 {
        return Ok(report.saying(REFUSED.into()));
    } else if plan.logs.is_empty() && plan.removals.is_empty() {
        return Ok(report.saying("nothing was left to erase".into()));
    }
    let number = last_erasure(store)? + 1;
    let summary = format!("erased {plan}; it is erasure {number} in the ledger. Now back up");
    let what = match target {
        Target::Post(_) => format!("--post {}", plan.posts.first().map_or("", |id| id)),
        Target::Account(id) => format!("--account {id}"),
        Target::Tenant(id) => format!("--tenant {id}"),
        Target::RevokedBefore(stamp) => format!("--revoked-before {}", stamp.coarse()),
    };
    let erasure = Erasure {
        number,
        at: clock::now().coarse(),
        what,
        reason: reason.to_owned(),
        logs: plan.logs,
        files: plan.files,
    };
    transaction.staged.put(&ledger_path(number), &erasure.encode(&files)?)?;
    let logs = erasure.logs.into_iter().flat_map(|log| [record_path(&log.path), log.path]);
    let placed = logs.chain([ledger_path(number)]).map(Step::Place);
    transaction.commit(ERASING, placed.chain(plan.removals.into_iter().map(Step::Remove)))?;
    Ok(report.saying(summary))
}

const REFUSED: &str = "nothing was erased, because of what follows; mend it, or add --force to \
                       empty the damaged lines and leave unsigned the stubs whose key is lost";

/// It only reads, so it is safe beside a running service.
pub fn dry_run_erase(
    files: &Files,
    target: &Target,
    on_obstacle: OnObstacle,
    progress: &Progress,
) -> io::Result<(Plan, Report)> {
    let report = Report::default();
    let plan = search(files, (target, on_obstacle), None, progress, &report)?;
    let summary = if report.faults() > 0 { REFUSED.into() } else { format!("would erase {plan}") };
    Ok((plan, report.saying(summary)))
}

fn search(
    files: &Files,
    (target, on_obstacle): (&Target, OnObstacle),
    staging: Option<&Folder>,
    progress: &Progress,
    report: &Report,
) -> io::Result<Plan> {
    require_store(&files.folder)?;
    let (logs, found) = Snapshot::of_every_log(files)?;
    found.require_decided()?;
    let listing = Listing::of(&files.folder)?;
    progress.expect(2 * logs.iter().map(Snapshot::len).sum::<u64>());
    let (plan, keys, erased_files, kept_files, touched) = Default::default();
    let (traces, damage_elsewhere) = Default::default();
    let mut eraser = Eraser {
        files,
        target,
        on_obstacle,
        staging,
        progress,
        report,
        plan,
        keys,
        erased_files,
        kept_files,
        traces,
        erased: Erased::read(files)?,
        damage_elsewhere,
        touched,
    };

    // A member may choose any text as an object id, even another tenant's activity id.
    let mut is_activity_id = false;
    if let Target::Post(id) = target {
        for log in &logs {
            let codec = files.codec(&log.path);
            log.each_line(&files.folder, progress, |line| {
                is_activity_id |= line
                    .parse(&codec)
                    .ok()
                    .flatten()
                    .is_some_and(|it| it.is_version() && it.id() == id);
                Ok(())
            })?;
        }
    }
    // Every tenant is read, since any of them may name a file that must therefore stay.
    for tenant in by_tenant(&logs) {
        let folded =
            tenant.fold((files, progress), (Admission::Hold, &eraser.erased), |_, _, _| ())?;
        let selection = Selection::of(&folded.facts, tenant.id, target, is_activity_id);
        if selection.touches_tenant {
            eraser.touched.insert(tenant.id.to_owned());
        }
        eraser.plan.posts.extend(selection.posts.iter().cloned());
        for (log, shard) in tenant.logs.iter().zip(folded.shards) {
            eraser.rewrite(log, shard, &selection)?;
        }
    }
    eraser.require_one_match()?;
    eraser.report_copies_in_other_tenants(&logs)?;
    eraser.remove_leftovers(&listing, &found.copies)?;
    Ok(eraser.plan)
}

impl Eraser<'_> {
    /// A mistyped id must not pass for an erasure.
    fn require_one_match(&self) -> io::Result<()> {
        let is_unknown = self.touched.is_empty();
        match self.target {
            Target::Post(_) if self.plan.posts.len() > 1 => bail!(
                "several posts have that id; `inspect` tells them apart, and --post takes one of \
                 their activity ids: {}",
                Vec::from_iter(self.plan.posts.iter().take(10).cloned()).join(", ")
            ),
            Target::Post(_) if is_unknown => bail!("no post has that object or activity id"),
            Target::Account(id) if is_unknown => bail!("the account {id} has written nothing"),
            Target::Tenant(id) if is_unknown => bail!("there is no tenant {id}"),
            _ => Ok(()),
        }
    }

    /// Whether text that cannot be parsed, in one of a tenant's files, may be the target's.
    fn may_be_targets(&self, tenant: &str, text: &[u8]) -> bool {
        let has =
            |id| memchr::memmem::find(text, format!(r#""actor":"mangrove:actor:{id}:"#).as_bytes());
        self.touched.contains(tenant)
            || matches!(self.target, Target::Account(id) if has(id).is_some())
    }
}

impl Plan {
    pub fn freed_bytes(&self) -> u64 {
        self.freed_bytes.try_into().unwrap_or(0)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: usize = self.logs.iter().map(|log| log.lines.len()).sum();
        let Self { versions, files, logs, .. } = self;
        let (logs, freed) = (logs.len(), self.freed_bytes());
        write!(
            f,
            "{versions} versions and {files} files ({lines} lines in {logs} logs, {freed} bytes freed)"
        )
    }
}
