//! The sole right to write a store, and the check that this user is able to.

use std::{
    collections::BTreeSet,
    fs::{File, OpenOptions, TryLockError},
    io,
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::Path,
};

use rustix::fs::Access;

use super::{
    Folder,
    disk::{DiskFile, Mode, if_present},
    durable::{TMP, parent},
    layout::{DATA, LEASE, LOGS_LOCK},
    listing::Listing,
};
use crate::error::about;

/// It is made of locks, so it ends with the process.
pub struct Lease {
    _locked: [File; 2],
}

impl Lease {
    pub fn take(folder: &Folder) -> io::Result<Self> {
        let root = folder.root();
        let advised = |error| Self::explain(folder, error);
        folder.create().and_then(|()| require_access(folder)).map_err(advised)?;

        // Release 1.0 locks the folder itself, exclusively. This lock keeps the two apart.
        let dir = File::open(root).map_err(|error| about(root.display(), error))?;
        held(root, dir.try_lock_shared())?;
        // NFS grants an exclusive lock only on a file that is open for writing.
        let path = folder.path(LEASE);
        let mut options = OpenOptions::new();
        let file = options.append(true).create(true).mode(0o600).open(&path);
        let file = file.map_err(|error| advised(about(path.display(), error)))?;
        held(root, file.try_lock())?;
        // Readers may see the store read-only, so they cannot make it. A full disk must not stop a boot.
        let _ = folder.open(LOGS_LOCK, Mode::Append);
        Ok(Self { _locked: [dir, file] })
    }

    /// Adds the command that mends it to an error of permission.
    pub fn explain(folder: &Folder, error: io::Error) -> io::Error {
        if error.kind() != io::ErrorKind::PermissionDenied {
            return error;
        }
        let uid = rustix::process::getuid().as_raw();
        let gid = rustix::process::getgid().as_raw();
        let root = shell_word(&folder.root().display().to_string());
        io::Error::other(format!(
            "{error}; this process is uid {uid}, so as root run `chown -R {uid}:{gid} {root} && \
             chmod -R u+rwX {root}` (for a bind, on the host's folder)"
        ))
    }
}

/// Keeps the commands that replace logs apart from those that read them, in any process. It waits.
pub struct LogsLock {
    _locked: Option<Box<dyn DiskFile>>,
}

impl LogsLock {
    pub fn to_read(store: &Folder) -> io::Result<Self> {
        let file = if_present(store.open(LOGS_LOCK, Mode::Read))?;
        file.iter().try_for_each(|file| file.lock_shared())?;
        Ok(Self { _locked: file })
    }

    /// The caller holds the lease.
    pub fn to_replace(store: &Folder) -> io::Result<Self> {
        let file = store.open(LOGS_LOCK, Mode::Append)?;
        file.lock()?;
        Ok(Self { _locked: Some(file) })
    }
}

fn held(root: &Path, attempt: Result<(), TryLockError>) -> io::Result<()> {
    match attempt {
        Ok(()) => Ok(()),
        Err(TryLockError::WouldBlock) => {
            let sentence =
                format!("another process holds the store {}; stop it first", root.display());
            Err(io::Error::new(io::ErrorKind::WouldBlock, sentence))
        }
        Err(TryLockError::Error(error)) => Err(about(root.display(), error)),
    }
}

/// A restore by root leaves files that would otherwise fail only when somebody needs them.
/// It asks the kernel about each, and opens none.
fn require_access(folder: &Folder) -> io::Result<()> {
    let require = |path: &str, access| {
        let path = folder.path(path);
        if_present(rustix::fs::access(&path, access).map_err(io::Error::from)).map_err(|error| {
            let owner = path.metadata().map(|it| format!(", owned by uid {},", it.uid()));
            let verb = if access.contains(Access::WRITE_OK) { "written" } else { "read" };
            about(
                format!("{}{} cannot be {verb}", path.display(), owner.unwrap_or_default()),
                error,
            )
        })
    };
    let read = Access::READ_OK;
    let write = Access::READ_OK | Access::WRITE_OK;
    require("", write | Access::EXEC_OK)?;
    let listing = Listing::of(folder)?;
    let records = listing.records.iter().map(|it| &*it.path);
    let dirs =
        listing.data().map(|(path, _)| path).chain(records).map(parent).chain(DATA).chain([TMP]);
    for dir in dirs.collect::<BTreeSet<_>>() {
        require(dir, write | Access::EXEC_OK)?;
    }
    for log in listing.logs.iter().chain(&listing.records) {
        require(&log.path, write)?;
    }
    // A publish renews its file's time, which takes the owner or the right to write.
    let is_ours = |path| {
        folder.path(path).metadata().is_ok_and(|it| it.uid() == rustix::process::getuid().as_raw())
    };
    for blob in &listing.blobs {
        require(blob.path(), write)
            .or_else(|error| if is_ours(blob.path()) { Ok(None) } else { Err(error) })?;
    }
    listing.data().try_for_each(|(path, _)| require(path, read).map(drop))
}

/// The advice is pasted into root's shell, where a space would make two paths of one.
fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
