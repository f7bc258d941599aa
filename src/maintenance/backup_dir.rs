//! Tracks whether and when a store was backed up, and detects a backup that is ahead of its store.

use std::{
    collections::HashSet,
    io,
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use super::{
    Progress, Site, Task,
    sides::{Backup, Sides, Signatures, Store},
};
use crate::{
    activity::TextHash,
    error::bail,
    store::{
        Files, Folder, Lease, Listing,
        disk::Mode,
        files::{Format, has_data},
        layout::{BACKUPS, CONTROL, LEASE, LOG, MANIFEST, tenant_of},
    },
};

/// An empty file in the control folder. Its mtime is the time of the last backup with no fault.
pub const LAST_BACKUP: &str = "last-backup";

/// The path of an empty file in the store. Its mtime dates the last backup to `dir` with no fault.
fn marker_of(dir: &Folder) -> String {
    let path = PathBuf::from_iter(dir.root().components());
    let name = TextHash::of(path.as_os_str().as_bytes()).0;
    format!("{BACKUPS}/{}", base16ct::lower::encode_string(&name))
}

impl Site {
    pub(super) fn is_configured(&self, dir: &Folder) -> bool {
        let is_linked = |it: &Folder| it.contains(dir.root()) && dir.contains(it.root());
        self.backup.as_ref().is_some_and(|it| it.root() == dir.root() || is_linked(it))
    }

    /// Returns `MANGROVE_BACKUP_DIR` if it holds a backup. Fails if its backup has disappeared.
    pub fn present_backup(&self) -> io::Result<Option<Folder>> {
        let Some(dir) = &self.backup else { return Ok(None) };
        if dir.stat(MANIFEST)?.is_some() || has_data(dir)? {
            return Ok(Some(dir.at("")));
        } else if self.store.stat(&marker_of(dir))?.is_some() {
            let advice = "is its disk mounted? To start a new one, run `backup --new`";
            bail!("the backup in {dir} is gone; {advice}");
        }
        Ok(None)
    }

    /// When the store was last backed up with no fault, to `MANGROVE_BACKUP_DIR` if that is set.
    pub fn last_backup(&self) -> io::Result<Option<SystemTime>> {
        let mut markers = vec![self.control.stat(LAST_BACKUP)?];
        markers.extend(self.backup.as_ref().map(|it| self.store.stat(&marker_of(it))).transpose()?);
        Ok(markers.into_iter().map(|stat| Some(stat?.modified)).min().flatten())
    }

    /// Records that `dir` holds this store's backup. The time is updated only if `is_good`.
    pub(super) fn note_backup(&self, dir: &Folder, is_good: bool) -> io::Result<()> {
        // The markers are recreated and not touched, because another user may own the old files.
        if is_good {
            self.store.discard(&marker_of(dir))?;
        }
        if self.store.stat(&marker_of(dir))?.is_none() {
            self.store.at("").open_durably(&marker_of(dir))?;
        }
        let counts = is_good && (self.backup.is_none() || self.is_configured(dir));
        if counts && self.control.stat("")?.is_some() {
            self.control.discard(LAST_BACKUP)?;
            self.control.open(LAST_BACKUP, Mode::Append)?;
        }
        Ok(())
    }

    /// Refuses the boot if the backup is ahead of the store. An unreadable backup is only logged.
    pub fn require_store_not_behind(&self, files: &Files) -> io::Result<()> {
        let check = |dir: Folder| {
            let copy = files.at(&dir);
            if require_same_format(&copy.folder, &Format::of(files.key.as_ref())).is_err() {
                // Different formats cannot be compared, so only an empty store counts as behind.
                let log = Listing::of_logs(&copy.folder, None)?.logs.pop().map(|it| it.path);
                return Ok(if has_data(&files.folder)? { None } else { log });
            }
            let progress = Progress::default();
            let lead = Task::new(self, files.at(&files.folder), &progress)
                .sides(Some(&copy))?
                .first_only_in_backup()?;
            // A full disk must not stop the boot.
            let _ = lead.is_none().then(|| self.note_backup(&copy.folder, false));
            io::Result::Ok(lead)
        };
        match (self.present_backup().and_then(|dir| dir.map_or(Ok(None), check)), &self.backup) {
            (Ok(Some(lead)), Some(dir)) => bail!(
                "the backup in {dir} has more than the store ({lead}), so the store is empty or was \
                 rolled back; is its disk mounted? Run `restore` to merge the two. To roll back on \
                 purpose, move the backup away and run `backup --new`"
            ),
            (Err(error), _) => {
                tracing::warn!(%error, "could not compare the store with its backup")
            }
            _ => {}
        }
        Ok(())
    }
}

impl Sides<'_> {
    /// Names an erasure or an unerased line that the backup has and the store never had, if any.
    pub(super) fn first_only_in_backup(&mut self) -> io::Result<Option<String>> {
        let damaged = self.ledgers.damaged(Store).count();
        if let Some(erasure) = self.ledgers.lacking(Store).nth(damaged) {
            return Ok(Some(format!("the erasure at {}", erasure.at)));
        }
        let store = &self.files[Store].folder;
        let copy = &self.files[Backup].folder;
        for found in Listing::of_logs(copy, None)?.logs {
            // Usually the store's record has every checksum in the backup's, so no log is read.
            let snapshots = self.snapshots(&found.path)?;
            let [own, copied] = &snapshots.0;
            if let (Some(own_record), Some(record)) = (own.record(store)?, copied.record(copy)?)
                && copied.len() <= own.len()
                && !record.is_empty()
                && (own_record.starts_with(&record)
                    || HashSet::<_>::from_iter(own_record).is_superset(&HashSet::from_iter(record)))
            {
                continue;
            }
            let real = self.tenant(tenant_of(&found.path))?.snapshots;
            if !real.iter().any(|it| it[Store].path == found.path) {
                continue;
            }
            let log = self.read(&snapshots, Signatures::AsTheService)?;
            let mut own = log.sound_lines().filter(|it| !it.is_known_to(Store));
            if let Some(line) = own.find(|it| self.ledgers.erased.of(&log.path, &it.id).is_none()) {
                return Ok(Some(format!("{}:{}", log.path, line.number)));
            }
        }
        Ok(None)
    }
}

pub fn require_same_format(dir: &Folder, format: &Format) -> io::Result<()> {
    if Format::read_or(dir, format)? != *format && has_data(dir)? {
        bail!(
            "{dir} holds a copy under another key, or none; move it away, and back up to an empty folder"
        );
    }
    Ok(())
}

/// Fails if `dir` overlaps the store, or lies inside any other store or backup.
fn require_apart(dir: &Folder, store: &Folder) -> io::Result<()> {
    let path = dir.root();
    if store.contains(path) || dir.contains(store.root()) {
        bail!("{dir} is inside the store, or holds it; back up to a folder apart from it");
    }
    let (existing, real) =
        path.ancestors().find_map(|it| Some((it, it.canonicalize().ok()?))).unzip();
    for outer in real.iter().flat_map(|it| it.ancestors()).skip(usize::from(existing == Some(path)))
    {
        if outer.join(LOG).is_dir() && [MANIFEST, LEASE].iter().any(|it| outer.join(it).is_file()) {
            let outer = outer.display();
            bail!("{dir} is inside the backup or store {outer}, where no erasure would reach it");
        }
    }
    Ok(())
}

impl Task<'_> {
    /// Locks `dir` for writing a backup, and waits if another backup holds the lock.
    pub(super) fn take_lease(&self, dir: &Folder) -> io::Result<Lease> {
        require_apart(dir, &self.files.folder)?;
        loop {
            let lease = Lease::take(dir);
            let is_held = lease.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::WouldBlock);
            // A control folder means that a service holds the lock, and it will never release it.
            if !is_held || dir.stat(CONTROL)?.is_some() {
                return lease;
            }
            self.progress.advance(0)?;
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}
