//! Where things are in a store, and which format it has.

use std::{io, ops::ControlFlow};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{
    blobs::BlobPath,
    cipher::{LineCodec, StoreKey, sealed_len},
    disk::Mode,
    durable::{Folder, TMP},
    lines::{Line, Lines, without_bom},
    listing::Listing,
    signers::Signers,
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
/// One file for each erasure.
pub const LEDGER: &str = "ledger";
/// What lets an older manifest or backup accept each erasure.
pub const PROOFS: &str = "proofs";
pub const DATA: [&str; 7] = [ACTORS, KEYS, LOG, BLOBS, TORN, LEDGER, PROOFS];
pub const FORMAT: &str = "format.json";
/// Exists while `seal`, `unseal` or `rekey` is moving its result into place.
pub const CONVERTING: &str = "converting";
/// Exists while `erase` is moving its result into place.
pub const ERASING: &str = "erasing";
/// An empty file that the one writer of the store keeps locked.
pub const LEASE: &str = "lease";
/// Saves a search of the logs, and may be deleted.
pub const SIGNERS: &str = "signers.json";
/// In a backup, or in a store that was restored from one.
pub const MANIFEST: &str = "manifest.json";
pub const CONTROL: &str = "control";
/// What else this program keeps at the top of a store.
pub const OTHER_PARTS: [&str; 8] =
    [FORMAT, CONVERTING, ERASING, LEASE, SIGNERS, MANIFEST, CONTROL, TMP];

/// What a file is, by its path.
pub enum Part {
    Actor,
    Blob(BlobPath),
    Key,
    Ledger,
    Log,
    Proof,
    Torn,
}

impl Part {
    /// `None` for a path that the service would never write its data to.
    pub fn of(path: &str) -> Option<Self> {
        let is_actors = |name: &str, extension| {
            let actor = name.strip_suffix(extension).unwrap_or_default();
            actor.starts_with("mangrove-actor-")
                && !actor.contains('/')
                && (actor.ends_with("-person") || actor.ends_with("-service"))
        };
        let is_torn = |name: &str| {
            let (offset, random) = name.rsplit_once(".jsonl.")?.1.split_once('.')?;
            let is_hex = random.chars().all(|c| c.is_ascii_hexdigit());
            (is_hex && offset.parse::<u64>().is_ok()).then_some(Self::Torn)
        };
        match path.split_once('/')? {
            (ACTORS, name) => is_actors(name, ".json").then_some(Self::Actor),
            (BLOBS, _) => BlobPath::found(path).map(Self::Blob),
            (KEYS, name) => is_actors(name, ".ed25519").then_some(Self::Key),
            (LEDGER, _) => erasure_number(path).map(|_| Self::Ledger),
            (PROOFS, _) => erasure_number(path).map(|_| Self::Proof),
            (LOG, _) => shard_of(path).map(|_| Self::Log),
            (TORN, name) => is_torn(name),
            _ => None,
        }
    }
}

/// What macOS, Windows, NFS, `fsck`, a NAS or Emacs makes for itself. It may be unreadable or
/// a dangling link by design, so nothing opens it. A snapshot or a bin can hold old lines all the
/// same, which `erase` does not reach.
pub fn is_litter(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let names = [".DS_Store", "lost+found", "Thumbs.db", "desktop.ini", "__MACOSX", "@eaDir"];
    let prefixes =
        ["._", ".#", ".nfs", ".Trash", ".Spotlight", ".fseventsd", ".Temporary", ".snap", ".zfs"];
    names.contains(&name) || prefixes.iter().any(|prefix| name.starts_with(prefix))
}

/// The length of a sealed key file. A plain one has 88 bytes.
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
        if folder.stat(ERASING)?.is_some() {
            bail!("an `erase` of {root} has not finished; run it again");
        }
        let Some(bytes) = folder.read(FORMAT)? else {
            // Serving it as plain would mix plaintext in, and `seal` would seal it twice.
            let key = folder.list(KEYS)?.into_iter().find(|path| Part::of(path).is_some());
            let key = key.map(|path| folder.stat(&path)).transpose()?;
            if key.flatten().is_some_and(|stat| stat.len == SEALED_KEY_FILE_BYTES) {
                bail!("{root} is sealed but has lost its {FORMAT}; copy that from a backup");
            }
            return Ok(Self::of(None));
        };
        match serde_json::from_slice::<Self>(without_bom(&bytes)) {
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
    pub(super) signers: Mutex<Option<Signers>>,
}

impl Files {
    /// For a folder whose format is not known yet, or whose bytes are only to be copied.
    pub fn unchecked(folder: Folder, key: Option<StoreKey>) -> Self {
        Self { folder, key, signers: Mutex::default() }
    }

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
            _ => Ok(Self::unchecked(folder, key)),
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

    /// How many bytes a line takes in a log, with its newline.
    pub fn stored_len(&self, line: &[u8]) -> u64 {
        1 + if self.key.is_some() { sealed_len(line.len()) } else { line.len() } as u64
    }

    /// Hands `visit` each line of a file, until it breaks.
    pub fn each_line(
        &self,
        path: &str,
        mut visit: impl FnMut(&Line) -> io::Result<ControlFlow<()>>,
    ) -> io::Result<()> {
        let file = self.folder.open(path, Mode::Read)?;
        let mut lines = Lines::of(&*file, file.len()?);
        while let Some(line) = lines.next().map_err(|error| about(path, error))?
            && visit(&line)?.is_continue()
        {}
        Ok(())
    }
}

pub fn has_data(folder: &Folder) -> io::Result<bool> {
    Ok(Listing::of(folder)?.data().next().is_some())
}

/// The tenant and the subscription, if `path` is that of a log.
pub fn shard_of(path: &str) -> Option<(&str, &str)> {
    let (tenant, subscription) =
        path.strip_prefix("log/")?.strip_suffix(".jsonl")?.split_once('/')?;
    let is_hidden = tenant.starts_with('.') || subscription.starts_with('.');
    (!is_hidden && !subscription.contains('/')).then_some((tenant, subscription))
}

pub fn shard_path(tenant: &Id, subscription: &Id) -> String {
    format!("{LOG}/{tenant}/{subscription}.jsonl")
}

pub fn ledger_path(erasure: u64) -> String {
    format!("{LEDGER}/{erasure:06}.json")
}

pub fn proof_path(erasure: u64) -> String {
    format!("{PROOFS}/{erasure:06}.jsonl")
}

/// If `path` is that of a ledger entry or a proof.
pub fn erasure_number(path: &str) -> Option<u64> {
    let number: u32 = path.split(['/', '.']).nth(1)?.parse().ok()?;
    Some(number.into()).filter(|it| path == ledger_path(*it) || path == proof_path(*it))
}
