//! A folder whose changes survive a power cut. Every sync and rename is in this module.

use std::{
    collections::{BTreeMap, HashSet},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;

use super::disk::{
    Disk, DiskFile, Mode, RealDisk, Space, Stat, if_present, name_to_text, text_to_name,
};
use crate::{
    activity::is_hex_id,
    error::{about, bail},
    limits::MIB,
    random,
};

/// Holds drafts: unfinished files, which no caller has been told are stored.
pub const TMP: &str = "tmp";

/// Paths are relative to the root, with `/` between their parts. The root itself is `""`.
pub struct Folder {
    disk: Arc<dyn Disk>,
    root: PathBuf,
    /// The folders whose directory entries this process has synced. A folder that merely exists may
    /// still be lost in a power cut, if the process that made it died before its sync.
    durable_dirs: Mutex<HashSet<String>>,
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

impl Folder {
    pub fn new(disk: Arc<dyn Disk>, root: &Path) -> Self {
        Self { disk, root: root.to_owned(), durable_dirs: Mutex::default() }
    }

    /// Another folder on the same disk. An absolute path replaces the root.
    pub fn at(&self, path: impl AsRef<Path>) -> Self {
        Self::new(self.disk.clone(), &self.root.join(path))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(text_to_name(path))
    }

    pub fn open(&self, path: &str, mode: Mode) -> io::Result<Box<dyn DiskFile>> {
        self.disk.open(&self.path(path), mode)
    }

    pub fn stat(&self, path: &str) -> io::Result<Option<Stat>> {
        if_present(self.disk.stat(&self.path(path)))
    }

    /// Returns the file system's free and total space, at the cost of one system call.
    pub fn space(&self) -> io::Result<Space> {
        self.disk.space(&self.root)
    }

    /// The paths below the root on which something is mounted.
    pub fn mount_points(&self) -> io::Result<Vec<String>> {
        let Some(root) = if_present(self.root.canonicalize())? else { return Ok(Vec::new()) };
        let all = self.disk.mount_points()?;
        Ok(all
            .iter()
            .filter_map(|it| Some(name_to_text(it.strip_prefix(&root).ok()?.as_os_str())))
            .collect())
    }

    /// Whether a path, which need not exist yet, leads into this folder.
    pub fn contains(&self, path: &Path) -> bool {
        let path = std::path::absolute(path).unwrap_or_default();
        let existing = path.ancestors().find_map(|dir| dir.canonicalize().ok());
        existing.zip(self.root.canonicalize().ok()).is_some_and(|(dir, root)| dir.starts_with(root))
    }

    /// Reads a whole file of up to 1 MiB. Returns `None` if it is absent.
    pub fn read(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        let Some(file) = if_present(self.open(path, Mode::Read))? else { return Ok(None) };
        let len = file.len()?;
        if len > MIB as u64 {
            bail!("{} is too large to be what its name says", self.path(path).display());
        }
        file.read_exactly(0, len as usize).map(Some)
    }

    /// The paths of what is directly in `dir`, sorted. An absent folder is empty.
    pub fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        let mut names = if_present(self.disk.list(&self.path(dir)))?.unwrap_or_default();
        names.sort_unstable();
        let prefix = if dir.is_empty() { String::new() } else { format!("{dir}/") };
        Ok(names.iter().map(|name| format!("{prefix}{name}")).collect())
    }

    /// Lists the files and folders in `tmp` that have names of the form this program generates.
    pub fn drafts(&self) -> io::Result<Vec<String>> {
        let is_ours = |path: &String| is_hex_id(&path[TMP.len() + 1..]);
        Ok(self.list(TMP)?.into_iter().filter(is_ours).collect())
    }
}

impl Folder {
    /// Makes the root and any missing ancestors, and syncs the parent of each new folder.
    pub fn create(&self) -> io::Result<()> {
        let root = std::path::absolute(&self.root)?;
        let is_absent = |dir: &&Path| matches!(if_present(self.disk.stat(dir)), Ok(None));
        let absent = root.ancestors().take_while(is_absent).count();
        self.disk.make_dir(&root)?;
        root.ancestors().skip(1).take(absent).try_for_each(|dir| self.disk.sync_dir(dir))
    }

    /// Makes a folder without syncing it.
    pub fn make_dir(&self, dir: &str) -> io::Result<()> {
        self.disk.make_dir(&self.path(dir))
    }

    /// Makes a folder, and those above it, so that they survive a power cut.
    pub fn make_durable_dir(&self, dir: &str) -> io::Result<()> {
        if !dir.is_empty() && !self.durable_dirs.lock().contains(dir) {
            self.make_dir(dir)?;
            self.sync_name(dir)?;
            self.durable_dirs.lock().insert(dir.to_owned());
        }
        Ok(())
    }

    /// Forgets which folders are synced. Call it after another [`Folder`] has removed folders.
    pub fn forget_dirs(&self) {
        self.durable_dirs.lock().clear();
    }

    /// Syncs the parent folder, so that a power cut cannot undo the creation or removal of `path`.
    /// After a failure, a second call may succeed without writing. Only a new file is made again.
    pub fn sync_name(&self, path: &str) -> io::Result<()> {
        self.make_durable_dir(parent(path))?;
        self.disk.sync_dir(&self.path(parent(path)))
    }

    /// Opens a file for [`append`], and syncs its directory entry before any byte is written.
    pub fn open_durably(&self, path: &str) -> io::Result<Box<dyn DiskFile>> {
        self.make_durable_dir(parent(path))?;
        let file = self.open(path, Mode::Append)?;
        if let Err(error) = self.sync_name(path) {
            // After a failed fsync, a retry can succeed without writing anything. So remove the
            // empty file, and let the next attempt create its directory entry again.
            if matches!(file.len(), Ok(0)) {
                self.discard(path)?;
            }
            return Err(error);
        }
        Ok(file)
    }

    pub fn draft(&self) -> io::Result<Draft> {
        self.make_dir(TMP)?;
        let path = self.path(TMP).join(random::name()?);
        let name = DraftName { disk: self.disk.clone(), path };
        Ok(Draft { file: self.disk.open(&name.path, Mode::Append)?, name, unsynced: 0 })
    }

    /// Moves a draft to `path` by an atomic rename. A crash leaves `path` with either its old bytes
    /// or all of the new bytes, and at most a leftover file in `tmp`.
    pub fn place(&self, Finished(name): Finished, path: &str) -> io::Result<()> {
        self.make_durable_dir(parent(path))?;
        self.disk.rename(&name.path, &self.path(path))?;
        self.sync_name(path)
    }

    pub fn put(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let mut draft = self.draft()?;
        draft.write(bytes)?;
        self.place(draft.finish()?, path)
    }

    /// As [`Self::put`], but removes the file if any step fails, even the last sync.
    pub fn put_new(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        self.put(path, bytes).or_else(|error| self.discard(path).and(Err(error)))
    }

    /// Replaces a file with a copy of itself. After a failed fsync, that is the only sure way to
    /// get its bytes onto the disk.
    pub fn rewrite(&self, path: &str) -> io::Result<()> {
        let file = self.open(path, Mode::Read)?;
        let mut draft = self.draft()?;
        file.blocks(file.len()?).try_for_each(|block| draft.write(&block?))?;
        self.place(draft.finish()?, path)
    }

    /// Renames a synced file or folder, and syncs both parents. A crash leaves it at either path.
    pub fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.disk.rename(&self.path(from), &self.path(to))?;
        self.sync_name(to)?;
        self.sync_name(from)
    }

    /// Removes a file or folder, if it is there, with no sync. A power cut may bring it back.
    pub fn discard(&self, path: &str) -> io::Result<()> {
        self.durable_dirs.lock().retain(|dir| !Path::new(dir).starts_with(path));
        if_present(self.disk.remove(&self.path(path))).map(drop)
    }

    /// Removes all drafts. The caller must ensure that no draft is being written.
    pub fn discard_drafts(&self) -> io::Result<()> {
        self.drafts()?.iter().try_for_each(|draft| self.discard(draft))
    }

    pub fn remove(&self, path: &str) -> io::Result<()> {
        self.discard(path)?;
        self.sync_name(path)
    }

    /// As [`Self::remove`], with one sync for each folder. It also removes emptied tenant folders.
    pub fn remove_all<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> io::Result<()> {
        let mut one_in_each = BTreeMap::new();
        for path in paths {
            self.discard(path)?;
            one_in_each.insert(parent(path), path);
        }
        for (dir, path) in one_in_each {
            let is_emptied = dir.contains('/') && self.list(dir)?.is_empty();
            if is_emptied { self.remove(dir)? } else { self.sync_name(path)? }
        }
        Ok(())
    }

    pub fn touch(&self, path: &str) -> io::Result<()> {
        self.disk.touch(&self.path(path))
    }
}

/// Appends and syncs. A failure may leave any part of `bytes` in the file. Then call [`truncate`],
/// and never just sync again: Linux may have marked the lost pages clean, and would report success.
pub fn append(file: &mut dyn DiskFile, bytes: &[u8]) -> io::Result<()> {
    file.append(bytes)?;
    file.sync()
}

pub fn truncate(file: &mut dyn DiskFile, len: u64) -> io::Result<()> {
    file.truncate(len)?;
    file.sync()
}

/// A draft is synced each time it grows by this much, since one huge fsync would stall all others.
const UNSYNCED_BYTES: usize = 12 << 20;

impl std::fmt::Display for Folder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.root().display().fmt(f)
    }
}

/// A file being written. Dropping it removes it.
pub struct Draft {
    file: Box<dyn DiskFile>,
    name: DraftName,
    unsynced: usize,
}

/// A draft whose bytes are on disk.
pub struct Finished(DraftName);

struct DraftName {
    disk: Arc<dyn Disk>,
    path: PathBuf,
}

impl Draft {
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.append(bytes)?;
        self.unsynced += bytes.len();
        if self.unsynced > UNSYNCED_BYTES {
            self.unsynced = 0;
            self.file.sync()?;
        }
        Ok(())
    }

    pub fn finish(self) -> io::Result<Finished> {
        self.file.sync()?;
        Ok(Finished(self.name))
    }
}

impl io::Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Draft::write(self, bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for DraftName {
    fn drop(&mut self) {
        // If the draft was placed, there is nothing to remove. If this fails, the next boot or `gc`
        // removes it.
        let _ = self.disk.remove(&self.path);
    }
}

/// Writes a file that only its owner can read, outside any store. It never overwrites, and a
/// crash leaves the whole file or none.
pub fn create_secret(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let create = || {
        let path = std::path::absolute(path)?;
        let dir = path.parent().unwrap_or(&path);
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        append(file.as_file_mut(), bytes)?;
        file.persist_noclobber(&path)?;
        RealDisk.sync_dir(dir)
    };
    create().map_err(|error| about(path.display(), error))
}
