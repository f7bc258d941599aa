//! The exclusive lock for writing a store, and the check of this user's file permissions.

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

/// The sole right to write a store. It consists of file locks, so it ends with the process.
pub struct Lease {
    _locked: [File; 2],
}

impl Lease {
    pub fn take(folder: &Folder) -> io::Result<Self> {
        let root = folder.root();
        let advised = |error| Self::explain(folder, error);
        folder.create().and_then(|()| require_access(folder)).map_err(advised)?;

        // Release 1.0 locks the folder itself, exclusively. A shared lock keeps that release out.
        let dir = File::open(root).map_err(|error| about(root.display(), error))?;
        require_locked(root, dir.try_lock_shared())?;
        // NFS grants an exclusive lock only on a file that is open for writing.
        let path = folder.path(LEASE);
        let mut options = OpenOptions::new();
        let file = options.append(true).create(true).mode(0o600).open(&path);
        let file = file.map_err(|error| advised(about(path.display(), error)))?;
        require_locked(root, file.try_lock())?;
        // Create the lock file for readers, who may have the store read-only. Ignore a failure,
        // since a full disk must not stop a boot.
        let _ = folder.open(LOGS_LOCK, Mode::Append);
        Ok(Self { _locked: [dir, file] })
    }

    /// If `error` is "permission denied", adds the shell command that fixes it.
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

/// A blocking lock across processes, which keeps commands that replace logs apart from readers.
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

fn require_locked(root: &Path, attempt: Result<(), TryLockError>) -> io::Result<()> {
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

/// Checks the permissions of the store's files with `access(2)`, and opens none. A restore by root
/// leaves files that would otherwise fail only when somebody needs them.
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
    // A publish updates its blob's mtime, which needs ownership or write permission.
    let is_ours = |path| {
        folder.path(path).metadata().is_ok_and(|it| it.uid() == rustix::process::getuid().as_raw())
    };
    for blob in &listing.blobs {
        require(blob.path(), write)
            .or_else(|error| if is_ours(blob.path()) { Ok(None) } else { Err(error) })?;
    }
    listing.data().try_for_each(|(path, _)| require(path, read).map(drop))
}

/// Quotes a path for the shell. Root will paste the advice, and a space would split the path.
fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
