//! Where things are in a store, and which format it has.

use std::{fs::File, io, os::unix::fs::MetadataExt, path::Path};

use rustix::fs::Access;
use serde::{Deserialize, Serialize};

use super::{
    cipher::{LineCodec, StoreKey},
    durable::{Folder, TMP},
};
use crate::{
    error::{about, bail},
    identity::Id,
};

pub const ACTORS: &str = "actors";
pub const KEYS: &str = "keys";
pub const LOG: &str = "log";
pub const BLOBS: &str = "blobs";
/// Unfinished last lines that were set aside.
pub const TORN: &str = "torn";
pub const DATA: [&str; 5] = [ACTORS, KEYS, LOG, BLOBS, TORN];
pub const FORMAT: &str = "format.json";
/// Exists while `seal`, `unseal` or `rekey` is moving its result into place.
pub const CONVERTING: &str = "converting";

/// A plain one has 88.
const SEALED_KEY_FILE_BYTES: u64 = 156;

/// A plain store has no `format.json`, which is how the Go service leaves it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Format {
    format: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    key_id: Option<String>,
}

impl Format {
    pub fn of(key: Option<&StoreKey>) -> Self {
        Self { format: if key.is_some() { 2 } else { 1 }, key_id: key.map(StoreKey::id) }
    }

    pub fn is_sealed(&self) -> bool {
        self.key_id.is_some()
    }

    pub fn read(folder: &Folder) -> io::Result<Self> {
        let root = folder.root().display();
        if folder.stat(CONVERTING)?.is_some() {
            bail!("a `seal`, `unseal` or `rekey` of {root} has not finished; run it again");
        }
        let Some(bytes) = folder.read(FORMAT)? else {
            // Serving it as plain would mix plaintext in, and `seal` would seal it twice.
            let key = folder.list(KEYS)?.first().map(|path| folder.stat(path)).transpose()?;
            if key.flatten().is_some_and(|stat| stat.len == SEALED_KEY_FILE_BYTES) {
                bail!("{root} is sealed but has lost its {FORMAT}; copy that from a backup");
            }
            return Ok(Self::of(None));
        };
        match serde_json::from_slice::<Self>(&bytes) {
            Ok(it) if matches!((it.format, &it.key_id), (1, None) | (2, Some(_))) => Ok(it),
            _ => bail!("{root}/{FORMAT} is damaged, or names a format newer than this program"),
        }
    }

    pub fn record(&self, folder: &Folder) -> io::Result<()> {
        if self.is_sealed() {
            folder.put(FORMAT, &serde_json::to_vec(self)?)
        } else {
            folder.remove(FORMAT)
        }
    }
}

/// A store's folder, with the key that its contents need.
pub struct Files {
    pub folder: Folder,
    pub key: Option<StoreKey>,
}

impl Files {
    /// Checks the key against the store, and writes nothing.
    pub fn open(folder: Folder, key: Option<StoreKey>) -> io::Result<Self> {
        let (root, format) = (folder.root().display(), Format::read(&folder)?);
        match (&format.key_id, &key) {
            (Some(_), None) => bail!("{root} is sealed; set MANGROVE_STORE_KEY_FILE to its key"),
            (Some(needed), Some(key)) if *needed != key.id() => bail!(
                "MANGROVE_STORE_KEY_FILE holds key {}, but {root} is sealed with key {needed}",
                key.id()
            ),
            (None, Some(_)) if has_data(&folder)? => bail!(
                "MANGROVE_STORE_KEY_FILE is set, but {root} is a plain store with data; \
                 run `crab-mangrove-network seal` first, or unset it"
            ),
            _ => Ok(Self { folder, key }),
        }
    }

    /// Readies the store for serving. The caller holds the lease.
    pub fn prepare(&self) -> io::Result<()> {
        if self.key.is_some() && !Format::read(&self.folder)?.is_sealed() {
            Format::of(self.key.as_ref()).record(&self.folder)?;
        } else if self.key.is_some() {
            self.folder.sync_name(FORMAT)?;
        }
        self.folder.discard_drafts()?;
        match [ACTORS, KEYS, LOG, BLOBS].iter().try_for_each(|dir| self.folder.make_dir(dir)) {
            // A full disk must not stop reads. The first write makes what is missing.
            Err(error) if error.kind() == io::ErrorKind::StorageFull => Ok(()),
            result => result,
        }
    }

    pub fn codec(&self, path: &str) -> LineCodec {
        LineCodec::new(self.key.as_ref(), path)
    }
}

pub fn has_data(folder: &Folder) -> io::Result<bool> {
    for dir in DATA {
        if !folder.walk(dir)?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The tenant and the subscription, if `path` is that of a log.
pub fn shard_of(path: &str) -> Option<(&str, &str)> {
    let (tenant, subscription) =
        path.strip_prefix("log/")?.strip_suffix(".jsonl")?.split_once('/')?;
    (!subscription.contains('/')).then_some((tenant, subscription))
}

pub fn shard_path(tenant: &Id, subscription: &Id) -> String {
    format!("{LOG}/{tenant}/{subscription}.jsonl")
}

/// The sole right to write a store. It is a lock on the folder itself, so it needs no free
/// space, and it ends with the process.
pub struct Lease {
    _locked: File,
}

impl Lease {
    pub fn take(folder: &Folder) -> io::Result<Self> {
        let root = folder.root();
        folder.create().map_err(|error| unwritable(root, root, error))?;
        let dirs = DATA.iter().chain(&[TMP]).map(|dir| root.join(dir));
        for dir in [root.to_owned()].into_iter().chain(dirs).filter(|dir| dir.exists()) {
            rustix::fs::access(&dir, Access::READ_OK | Access::WRITE_OK | Access::EXEC_OK)
                .map_err(|errno| unwritable(root, &dir, errno.into()))?;
        }
        let locked = File::open(root).map_err(|error| about(root.display(), error))?;
        match locked.try_lock() {
            Ok(()) => Ok(Self { _locked: locked }),
            Err(std::fs::TryLockError::WouldBlock) => {
                bail!("another process holds the store {}; stop it first", root.display())
            }
            Err(std::fs::TryLockError::Error(error)) => Err(about(root.display(), error)),
        }
    }
}

fn unwritable(root: &Path, dir: &Path, error: io::Error) -> io::Error {
    let (uid, gid) = (rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw());
    let owner =
        dir.metadata().map(|it| format!(", owned by uid {},", it.uid())).unwrap_or_default();
    io::Error::other(format!(
        "the store folder {}{owner} cannot be written by uid {uid} ({error}); \
         as root, run `chown -R {uid}:{gid} {}` (for a bind, on the host's folder)",
        dir.display(),
        root.display()
    ))
}
