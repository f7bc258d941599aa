//! Reads a store together with its backup. Each of the two is called a side.
//!
//! A log is a set of signed lines, keyed by id. Each command reads the union of both sides, less
//! what either ledger has erased. `backup` writes the union to the backup, and `restore` to the
//! store, so neither loses a line that only one side has. With no backup, that side is empty.
//!
//! Nothing here writes or signs, except [`mod@write`].

mod actors;
mod fold;
mod give_up;
mod inventory;
mod ledgers;
mod log;
mod merge;
mod pair;
mod scan;
mod transfer;
mod write;

use std::{
    collections::{BTreeSet, HashSet},
    io,
};

use super::{Progress, Report, Task};
use crate::store::{Files, Listing, Snapshot, copies::Logs, layout::tenant_of};
pub use actors::Actors;
pub use fold::Folded;
pub use inventory::Inventory;
use ledgers::Ledgers;
pub use log::{Line, Log, Presence, State};
use log::{LineReader, Source};
pub use pair::{
    Pair, Side,
    Side::{Backup, Store},
};
use scan::Scanner;
pub use scan::Signatures;
pub use transfer::Transfer;
pub use write::{Plan, Writer};

/// One tenant's logs at one moment.
pub struct TenantLogs {
    pub id: String,
    pub snapshots: Vec<Pair<Snapshot>>,
    /// The store's log files, sorted into real logs and stray copies.
    pub in_store: Logs,
}

impl TenantLogs {
    pub fn bytes(&self, side: Side) -> u64 {
        self.snapshots.iter().map(|it| it[side].len()).sum()
    }
}

pub struct Sides<'a> {
    pub files: Pair<&'a Files>,
    pub ledgers: Ledgers,
    pub progress: &'a Progress,
    pub report: &'a Report,
}

impl Task<'_> {
    /// Pairs the store with `backup`, or else with an empty side.
    pub fn sides<'a>(&'a self, backup: Option<&'a Files>) -> io::Result<Sides<'a>> {
        let files = Pair([&self.files, backup.unwrap_or(&self.no_backup)]);
        let Self { progress, report, .. } = self;
        Ok(Sides { files, ledgers: Ledgers::read(files)?, progress, report })
    }
}

impl<'a> Sides<'a> {
    /// The tenants that have or had a log on either side.
    pub fn tenant_ids(&self) -> io::Result<BTreeSet<String>> {
        let mut ids = BTreeSet::new();
        for files in self.files.0 {
            let listing = Listing::of_logs(&files.folder, None)?;
            ids.extend(listing.logs.iter().map(|log| tenant_of(&log.path).to_owned()));
            ids.extend(listing.gone_logs().iter().map(|log| tenant_of(log).to_owned()));
        }
        Ok(ids)
    }

    /// Snapshots a tenant's logs. List keys and files afterwards: they reach the disk before the
    /// lines that need them, so a later listing has all that these lines need.
    pub fn tenant(&self, id: &str) -> io::Result<TenantLogs> {
        let logs = Pair::try_of(|side| {
            self.files[side].logs(&Listing::of_logs(&self.files[side].folder, Some(id))?)
        })?;
        let paths: BTreeSet<_> = logs.0.iter().flat_map(|it| &it.real).collect();
        let snapshots = paths.into_iter().map(|path| self.snapshots(path));
        let snapshots = snapshots.collect::<io::Result<_>>()?;
        let [in_store, _] = logs.0;
        Ok(TenantLogs { id: id.to_owned(), snapshots, in_store })
    }

    pub fn tenants(&self) -> io::Result<Vec<TenantLogs>> {
        self.tenant_ids()?.iter().map(|id| self.tenant(id)).collect()
    }

    pub fn snapshots(&self, path: &str) -> io::Result<Pair<Snapshot>> {
        Pair::try_of(|side| Snapshot::of(&self.files[side].folder, path.to_owned()))
    }

    pub fn read_all(&mut self, tenant: &TenantLogs) -> io::Result<Vec<Log<'a>>> {
        self.progress.expect(tenant.bytes(Store) + tenant.bytes(Backup));
        tenant.snapshots.iter().map(|it| self.read(it, Signatures::AsTheService)).collect()
    }

    /// Reads both sides' copies of a log, and merges them.
    pub fn read(&mut self, snapshots: &Pair<Snapshot>, check: Signatures) -> io::Result<Log<'a>> {
        let files = self.files;
        let path = &snapshots[Store].path;
        let erased = &self.ledgers.erased;
        let progress = self.progress;
        let scanner = |side| Scanner { side, files: files[side], check, erased, progress };
        let (in_backup, found_in_backup) =
            scanner(Backup).log(&snapshots[Backup], &HashSet::new())?;
        let verified = in_backup.iter().filter(|it| it.is_sound()).map(|it| it.checksum);
        let (in_store, found) = scanner(Store).log(&snapshots[Store], &verified.collect())?;

        let mut log = Log::new(path, files, Pair([found, found_in_backup]));
        let mut lines = Pair([in_store, in_backup]);
        let mut reader = log.reader();
        for side in Side::BOTH {
            if let Some(count) = self.ledgers.removed_lines(side, &lines[side], &log)? {
                log.remove(lines[side].drain(..count));
                if side == Store && count > 0 {
                    log.found[Store].faults.push((1, "is of a tenant that was erased".into()));
                }
            }
        }
        merge::mend(&mut lines, |id| erased.of(path, id).is_some());
        self.ledgers.name_lines_by_id(path, &lines, &mut reader)?;
        log.lines = merge::union(lines, |versions| log.choose(versions, &mut reader))?;
        Ok(log)
    }
}
