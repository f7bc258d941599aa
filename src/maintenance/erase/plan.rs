//! Works out what an erasure does, and stages the new logs on the way.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    fmt, io,
};

use ed25519_dalek::SigningKey;

use super::{Order, Target, catch_up::Watched, selection::Selection, traces::Traces};
use crate::{
    error::bail,
    identity::Digest,
    limits::{KIB, MIB},
    maintenance::{
        Progress, Report,
        fold::{TenantLogs, by_tenant},
        require_store,
        snapshot::Snapshot,
        survey::Survey,
    },
    store::{
        Files, Folder,
        layout::shard_of,
        ledger::{Erased, ErasedLines},
        listing::Listing,
    },
};

/// What an erasure does, or would do.
#[derive(Default)]
pub struct Plan {
    pub logs: Vec<ErasedLines>,
    /// For each new log, how many bytes the tombstones at its end have.
    pub tombstone_bytes: HashMap<String, u64>,
    pub versions: u64,
    /// The posted files that go, with their sizes.
    pub files: BTreeMap<Digest, u64>,
    /// The other files and folders that go.
    pub removals: Vec<String>,
    /// Without the posted files. A stub can be longer than a short note.
    pub freed_bytes: i64,
    /// The size of the new logs and their records.
    pub staged_bytes: u64,
    /// The activity ids of the posts that have the id that was asked for.
    pub posts: BTreeSet<String>,
    /// Every log of the store, as it was read.
    pub snapshots: Vec<Snapshot>,
    pub watched: Watched,
}

pub struct Eraser<'a> {
    pub files: &'a Files,
    pub order: &'a Order,
    /// `None` if nothing is to be written.
    pub staging: Option<&'a Folder>,
    pub progress: &'a Progress,
    pub report: &'a Report,
    pub plan: Plan,
    pub keys: HashMap<String, Option<SigningKey>>,
    pub erased_files: HashSet<Digest>,
    pub kept_files: HashSet<Digest>,
    pub traces: Traces,
    pub erased: Erased,
    /// Of the tenants that have been searched.
    pub surveys: HashMap<String, Survey>,
    /// The tenants that hold something of the target.
    pub touched: HashSet<String>,
    has_checked_room: bool,
}

impl<'a> Eraser<'a> {
    pub fn new(
        files: &'a Files,
        order: &'a Order,
        staging: Option<&'a Folder>,
        progress: &'a Progress,
        report: &'a Report,
    ) -> io::Result<Self> {
        require_store(&files.folder)?;
        let (plan, keys, erased_files, kept_files, traces, surveys, touched) = Default::default();
        let (erased, has_checked_room) = (Erased::read(files)?, staging.is_none());
        Ok(Self {
            files,
            order,
            staging,
            progress,
            report,
            plan,
            keys,
            erased_files,
            kept_files,
            traces,
            erased,
            surveys,
            touched,
            has_checked_room,
        })
    }

    pub fn plan(mut self, only: Option<&BTreeSet<String>>) -> io::Result<Plan> {
        let (files, target) = (self.files, &self.order.target);
        let (logs, found) = Snapshot::of_every_log(files)?;
        found.require_decided()?;
        let listing = Listing::of(&files.folder)?;
        let tenants: Vec<_> = by_tenant(&logs).collect();
        let candidates =
            tenants.iter().copied().filter(|it| only.is_none_or(|only| only.contains(it.id)));
        let (located, proven) = self.locate(candidates.collect())?;
        for tenant in located {
            if let Target::Tenant(_) = target {
                self.touched.insert(tenant.id.to_owned());
                self.remove_tenant(tenant)?;
                continue;
            }
            let folded = tenant.fold(
                (files, self.progress),
                (self.order.admission, &self.erased),
                |_, _, _| (),
            )?;
            let selection = Selection::of(&folded.facts, target, proven.as_ref());
            // A line that does not parse may be the account's.
            if !selection.touches_tenant && !matches!(target, Target::Account(_)) {
                self.progress.advance(tenant.bytes())?;
                continue;
            }
            self.touched.insert(tenant.id.to_owned());
            self.plan.posts.extend(selection.posts.iter().cloned());
            self.require_room(tenant, only)?;
            for (log, shard) in tenant.logs.iter().zip(folded.shards) {
                self.rewrite(log, shard, &selection)?;
            }
        }
        self.require_one_match()?;
        self.report_copies_in_other_tenants(&tenants)?;
        self.keep_files_of_other_tenants(&tenants)?;
        self.remove_leftovers(&listing, &found.copies)?;
        Ok(Plan { snapshots: logs, ..self.plan })
    }

    /// Where room is short, a dry run tells exactly how much is needed, before anything more is written.
    fn require_room(
        &mut self,
        next: TenantLogs,
        only: Option<&BTreeSet<String>>,
    ) -> io::Result<()> {
        let space = self.files.folder.space()?;
        if self.has_checked_room || space.total == 0 || space.free > 3 * next.bytes() + MIB as u64 {
            return Ok(());
        }
        self.has_checked_room = true;
        let plan = Eraser::new(self.files, self.order, None, self.progress, &Report::default())?
            .plan(only)?;
        let (needed, free) = (plan.room_needed(), space.free + self.plan.staged_bytes);
        if needed > free {
            bail!(
                "nothing was erased: it needs {needed} bytes of room for the new logs, and the disk has {free} free; `gc` and `erase --tenant` need next to none"
            );
        }
        Ok(())
    }

    /// A mistyped id must not pass for an erasure.
    fn require_one_match(&self) -> io::Result<()> {
        let is_unknown = self.touched.is_empty();
        let was_removed = |tenant| {
            self.erased.removed_logs().any(|it| shard_of(it).is_some_and(|it| it.0 == tenant))
        };
        match &self.order.target {
            Target::Post(_) if self.plan.posts.len() > 1 => bail!(
                "several posts have that id; `inspect` tells them apart, and --post takes one of \
                 their activity ids: {}",
                Vec::from_iter(self.plan.posts.iter().take(10).cloned()).join(", ")
            ),
            Target::Post(_) if is_unknown => bail!("no post has that object or activity id"),
            Target::Account(id) if is_unknown => bail!("the account {id} has written nothing"),
            Target::Tenant(id) if is_unknown && !was_removed(id.as_str()) => {
                bail!("there is no tenant {id}")
            }
            _ => Ok(()),
        }
    }

    /// Whether text that cannot be parsed, in one of a tenant's files, may be the target's.
    pub fn may_be_targets(&self, tenant: &str, text: &[u8]) -> bool {
        let has =
            |id| memchr::memmem::find(text, format!(r#""actor":"mangrove:actor:{id}:"#).as_bytes());
        self.touched.contains(tenant)
            || matches!(&self.order.target, Target::Account(id) if has(id).is_some())
    }
}

impl Plan {
    pub fn freed_bytes(&self) -> u64 {
        self.freed_bytes.saturating_add_unsigned(self.files.values().sum()).try_into().unwrap_or(0)
    }

    /// Beside the logs there are the ledger's entry and some folders, and each file fills whole blocks.
    pub fn room_needed(&self) -> u64 {
        let lines: usize = self.logs.iter().map(|log| log.lines.len()).sum();
        self.staged_bytes + (12 * lines + 8 * KIB * self.logs.len() + 32 * KIB) as u64
    }

    /// The tenants whose logs change.
    pub fn tenants(&self) -> BTreeSet<String> {
        self.logs.iter().filter_map(|log| Some(shard_of(&log.path)?.0.to_owned())).collect()
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: usize = self.logs.iter().map(|log| log.lines.len()).sum();
        let (versions, files, logs, freed) =
            (self.versions, self.files.len(), self.logs.len(), self.freed_bytes());
        write!(f, "{versions} versions and {files} files (")?;
        if self.logs.iter().any(|log| log.removed) {
            write!(f, "all of")?
        } else {
            write!(f, "{lines} lines in")?
        }
        write!(f, " {logs} logs, {freed} bytes freed)")
    }
}
