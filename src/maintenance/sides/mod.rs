//! A store beside its backup, and what the two have between them.
//!
//! A log is a set of signed lines, each known by its id. Each command reads the union of both sides,
//! less what either ledger has erased. `backup` writes that to the backup, and `restore` to the store,
//! so neither can lose what only one side has. A command with no backup has an empty second side.
//!
//! Nothing here writes or signs, except [`write`].

pub mod actors;
pub mod fold;
pub mod give_up;
pub mod inventory;
pub mod ledgers;
pub mod log;
mod merge;
pub mod scan;
pub mod transfer;
pub mod write;

use std::{
    collections::{BTreeSet, HashSet},
    io,
    ops::{Index, IndexMut},
};

use super::Progress;
use crate::store::{
    Files, checked::Snapshot, copies::Logs, durable::TMP, layout::tenant_of, listing::Listing,
};
use Side::{Backup, Store};
use ledgers::Ledgers;
use log::{LineReader, Log, State};
use scan::{Scanner, Signatures};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Store,
    Backup,
}

impl Side {
    pub const BOTH: [Self; 2] = [Store, Backup];

    pub fn other(self) -> Self {
        if self == Store { Backup } else { Store }
    }
}

/// One value for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pair<T>(pub [T; 2]);

impl<T> Pair<T> {
    pub fn of(value: impl FnMut(Side) -> T) -> Self {
        Self(Side::BOTH.map(value))
    }

    pub fn try_of(mut value: impl FnMut(Side) -> io::Result<T>) -> io::Result<Self> {
        Ok(Self([value(Store)?, value(Backup)?]))
    }
}

impl<T> Index<Side> for Pair<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        &self.0[side as usize]
    }
}

impl<T> IndexMut<Side> for Pair<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self.0[side as usize]
    }
}

/// An empty second side for a store. Its folder never exists.
pub fn no_backup(store: &Files) -> Files {
    Files::unchecked(store.folder.at(format!("{TMP}/no-backup")), store.key.clone())
}

/// One tenant's logs at one moment.
pub struct TenantLogs {
    pub id: String,
    pub snapshots: Vec<Pair<Snapshot>>,
    /// It also tells which of the store's files are copies of logs.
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
}

impl<'a> Sides<'a> {
    pub fn new(store: &'a Files, backup: &'a Files, progress: &'a Progress) -> io::Result<Self> {
        let files = Pair([store, backup]);
        Ok(Self { files, ledgers: Ledgers::read(files)?, progress })
    }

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

    /// A key or a file is on disk before the line that needs it. So whatever these lines need is in
    /// a listing that is made afterwards.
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

    pub fn read_all(&mut self, tenant: &TenantLogs, check: Signatures) -> io::Result<Vec<Log<'a>>> {
        tenant.snapshots.iter().map(|snapshots| self.read(snapshots, check)).collect()
    }

    /// The union of one log's two copies.
    pub fn read(&mut self, snapshots: &Pair<Snapshot>, check: Signatures) -> io::Result<Log<'a>> {
        let (files, path) = (self.files, &snapshots[Store].path);
        let (erased, progress) = (&self.ledgers.erased, self.progress);
        let scanner = |side| Scanner { side, files: files[side], check, erased, progress };
        let (in_backup, found_in_backup) =
            scanner(Backup).log(&snapshots[Backup], &HashSet::new())?;
        let verified = in_backup.iter().filter(|it| it.state == State::Sound).map(|it| it.checksum);
        let (in_store, found) = scanner(Store).log(&snapshots[Store], &verified.collect())?;

        let mut log = Log::new(path, files, Pair([found, found_in_backup]));
        let (mut lines, mut reader) = (Pair([in_store, in_backup]), LineReader::new(files, path));
        for side in Side::BOTH {
            if let Some(until) = self.ledgers.removed_until(side, path) {
                log.remove_erased_start(&mut lines[side], until, &mut reader)?;
            }
        }
        merge::mend(&mut lines, |id| erased.of(path, id).is_some());
        self.ledgers.name_lines_by_id(path, &lines, &mut reader)?;
        log.lines = merge::union(lines, |versions| log.choose(versions, &mut reader))?;
        Ok(log)
    }
}
