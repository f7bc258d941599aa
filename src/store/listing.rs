//! The one listing of a store. The service and every command learn here what a store holds, so
//! they cannot disagree about a link, a stray file or a folder that cannot be read.
//!
//! A store is one folder on one file system. Files get their place by a rename from `tmp`, which
//! cannot cross file systems and would replace a link, leaving its target behind. So every
//! command refuses a link or a mount point among the store's own files.

use std::{collections::HashSet, io};

use super::{
    Folder,
    disk::{FileKind, Stat},
    layout::{BlobPath, CHECKED, CONTROL, DATA, LOG, OTHER_PARTS, Part, is_litter, recorded_log},
};
use crate::identity::Id;

#[derive(Clone, Debug)]
pub struct Found {
    pub path: String,
    pub stat: Stat,
}

pub struct FoundBlob {
    pub(super) place: BlobPath,
    pub stat: Stat,
}

impl FoundBlob {
    pub fn path(&self) -> &str {
        self.place.path()
    }
}

/// A store's files, classified by their paths. Each list is sorted.
#[derive(Default)]
pub struct Listing {
    pub actors: Vec<Found>,
    pub blobs: Vec<FoundBlob>,
    pub keys: Vec<Found>,
    pub ledger: Vec<Found>,
    /// The logs, including any copies of logs. `Files::logs` tells them apart.
    pub logs: Vec<Found>,
    /// The files in `checked/`, which hold the checksums of each log's lines.
    pub records: Vec<Found>,
    pub torn: Vec<Found>,
    /// Files that others put there, such as an editor's backup. They may hold members' text.
    pub strays: Vec<Found>,
    /// Files that an operating system leaves in any folder. They are never opened.
    pub litter: Vec<String>,
}

impl Listing {
    pub fn of(folder: &Folder) -> io::Result<Self> {
        // Check the mount table, since a bind mount from the same disk has the same device number.
        for path in folder.mount_points()? {
            if is_stores_own(&path) && !path.split('/').any(is_litter) {
                return Err(misplaced(folder, &path, "is a mount point"));
            }
        }
        Self::below(folder, "")
    }

    /// Only the logs and their records, of one tenant or of all.
    pub fn of_logs(folder: &Folder, tenant: Option<&str>) -> io::Result<Self> {
        let below = |top: &str| match tenant {
            Some(tenant) => Self::below(folder, &format!("{top}/{tenant}")),
            None => Self::below(folder, top),
        };
        // List records first: a log is made before its record, so a new log never looks missing.
        let records = below(CHECKED)?.records;
        Ok(Self { records, ..below(LOG)? })
    }

    /// Lists one folder of the store, recursively. An absent folder is empty.
    pub fn below(folder: &Folder, dir: &str) -> io::Result<Self> {
        let mut listing = Self::default();
        let Some(Stat { device, .. }) = folder.stat("")? else { return Ok(listing) };
        for (end, _) in dir.match_indices('/').chain([(dir.len(), "")]) {
            let Some(stat) = folder.stat(&dir[..end])? else { return Ok(listing) };
            require_in_place(folder, &dir[..end], &stat, device)?;
        }
        listing.add_all(folder, dir, device).map(|()| listing)
    }

    fn add_all(&mut self, folder: &Folder, dir: &str, device: u64) -> io::Result<()> {
        for path in folder.list(dir)? {
            // A tenant may be called `desktop.ini`, and then has a folder of that name.
            let is_id = || path.rsplit('/').next().and_then(Id::parse).is_some();
            if is_litter(&path)
                && !(is_id() && folder.stat(&path)?.is_some_and(|it| it.kind == FileKind::Folder))
            {
                self.litter.push(path);
                continue;
            }
            // Since the folder was read, a draft may have been moved or an upload removed by `gc`.
            let Some(stat) = folder.stat(&path)? else { continue };
            let top = path.split('/').next().unwrap_or_default();
            if is_stores_own(&path) {
                require_in_place(folder, &path, &stat, device)?;
            }
            let may_be_stray = DATA.contains(&top) || !OTHER_PARTS.contains(&top);
            match (Part::of(&path), stat.kind) {
                (Some(Part::Actor), _) => self.actors.push(Found { path, stat }),
                (Some(Part::Blob(place)), _) => self.blobs.push(FoundBlob { place, stat }),
                (Some(Part::Key), _) => self.keys.push(Found { path, stat }),
                (Some(Part::Ledger), _) => self.ledger.push(Found { path, stat }),
                (Some(Part::Log), _) => self.logs.push(Found { path, stat }),
                (Some(Part::Torn), _) => self.torn.push(Found { path, stat }),
                (None, FileKind::Folder) if stat.device == device => {
                    self.add_all(folder, &path, device)?;
                }
                (None, FileKind::File) if top == CHECKED => self.records.push(Found { path, stat }),
                (None, FileKind::File) if may_be_stray => self.strays.push(Found { path, stat }),
                (None, _) => {}
            }
        }
        Ok(())
    }

    pub fn blob(&self, path: &str) -> Option<&FoundBlob> {
        self.blobs.get(self.blobs.binary_search_by(|blob| blob.path().cmp(path)).ok()?)
    }

    pub fn has_blob(&self, path: &str) -> bool {
        self.blob(path).is_some()
    }

    /// The logs that have a record and are gone.
    pub fn gone_logs(&self) -> Vec<String> {
        let logs: HashSet<_> = self.logs.iter().map(|log| &log.path).collect();
        let records = self.records.iter().filter(|record| record.stat.len >= 8);
        records.filter_map(|it| recorded_log(&it.path)).filter(|it| !logs.contains(it)).collect()
    }

    /// The path and size of each file that the service wrote.
    pub fn data(&self) -> impl Iterator<Item = (&str, u64)> {
        let Self { actors, keys, ledger, logs, torn, .. } = self;
        let files = [actors, keys, ledger, logs, torn].into_iter().flatten();
        let blobs = self.blobs.iter().map(|blob| (blob.path(), blob.stat.len));
        files.map(|file| (file.path.as_str(), file.stat.len)).chain(blobs)
    }

    pub fn bytes(&self) -> u64 {
        self.data().map(|(_, len)| len).sum()
    }
}

fn require_in_place(folder: &Folder, path: &str, stat: &Stat, device: u64) -> io::Result<()> {
    let flaw = match stat.kind {
        FileKind::Link => "is a link",
        FileKind::Folder if stat.device != device => "is on another file system",
        FileKind::Special => "is neither a file nor a folder",
        FileKind::File | FileKind::Folder => return Ok(()),
    };
    Err(misplaced(folder, path, flaw))
}

/// Whether the path is among the store's own files. `control/` is not, so it may be a link.
fn is_stores_own(path: &str) -> bool {
    let top = path.split('/').next().unwrap_or_default();
    DATA.contains(&top) || OTHER_PARTS.contains(&top) && top != CONTROL
}

fn misplaced(folder: &Folder, path: &str, flaw: &str) -> io::Error {
    io::Error::other(format!(
        "{} {flaw}, and a store must be one folder on one file system; move the real thing \
         there, or move the whole store and point MANGROVE_STORE_DIR at it",
        folder.path(path).display()
    ))
}
