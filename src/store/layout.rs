//! Where things are in a store.

use super::{disk::is_utf8, durable::TMP};
use crate::identity::{Digest, Id};

pub const ACTORS: &str = "actors";
pub const KEYS: &str = "keys";
pub const LOG: &str = "log";
pub const BLOBS: &str = "blobs";
/// Unfinished last lines, and damaged lines that were given up.
pub const TORN: &str = "torn";
/// One file for each erasure.
pub const LEDGER: &str = "ledger";
/// Version 1.1's proofs of erased logs. They allow guessing an erased text, so they are removed.
pub const PROOFS: &str = "proofs";
/// For each log, checksums of the lines that were found sound.
pub const CHECKED: &str = "checked";
pub const DATA: [&str; 6] = [ACTORS, KEYS, LOG, BLOBS, TORN, LEDGER];
/// The folders that a conversion replaces. Actor documents are public, so they stay plain.
pub const SEALED: [&str; 6] = [KEYS, LOG, TORN, LEDGER, BLOBS, CHECKED];
pub const FORMAT: &str = "format.json";
/// Exists while `seal`, `unseal` or `rekey` is moving its result into place.
pub const CONVERTING: &str = "converting";
/// Exists while `erase` is moving its result into place.
pub const ERASING: &str = "erasing";
/// Exists while `restore` is moving its result into place.
pub const RESTORING: &str = "restoring";
/// An empty file that the one writer of the store keeps locked.
pub const LEASE: &str = "lease";
/// An empty file, locked exclusively to replace logs and shared to read them.
pub const LOGS_LOCK: &str = "logs.lock";
/// An empty file for each folder that the store has been backed up to.
pub const BACKUPS: &str = "backups";
/// Files that reserve disk space, so that an erasure can begin on a full disk.
pub const SPARE: &str = "spare";
/// Caches which actors have signed a line. It may be deleted.
pub const SIGNERS: &str = "signers.json";
/// Describes a backup. A store that was restored from a backup may have it too.
pub const MANIFEST: &str = "manifest.json";
pub const CONTROL: &str = "control";
/// The top-level names that this program uses besides [`DATA`].
pub const OTHER_PARTS: [&str; 14] = [
    FORMAT, CHECKED, PROOFS, CONVERTING, ERASING, RESTORING, LEASE, LOGS_LOCK, BACKUPS, SPARE,
    SIGNERS, MANIFEST, CONTROL, TMP,
];

/// The kind of data that a file holds, judged by its path.
pub enum Part {
    Actor,
    Blob(BlobPath),
    Key,
    Ledger,
    Log,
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
            (BLOBS, name) => Digest::parse(name).map(BlobPath::named).map(Self::Blob),
            (KEYS, name) => is_actors(name, ".ed25519").then_some(Self::Key),
            (LEDGER, _) => erasure_number(path).map(|_| Self::Ledger),
            (LOG, _) => shard_of(path).map(|_| Self::Log),
            (TORN, name) => is_torn(name),
            _ => None,
        }
    }
}

/// Whether macOS, Windows, NFS, `fsck`, a NAS or Emacs made this path for its own use. Such a path
/// may be unreadable or a dangling link by design, so nothing opens it. A snapshot or trash folder
/// can still hold old lines, which `erase` does not reach.
pub fn is_litter(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let names = [".DS_Store", "lost+found", "Thumbs.db", "desktop.ini", "__MACOSX", "@eaDir"];
    let prefixes =
        ["._", ".#", ".nfs", ".Trash", ".Spotlight", ".fseventsd", ".Temporary", ".snap", ".zfs"];
    names.contains(&name) || prefixes.iter().any(|prefix| name.starts_with(prefix))
}

/// The path of a blob. It is built only from a digest or from a blob found in the store, so no
/// other file can be opened as a blob.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BlobPath {
    path: String,
    /// The digest of its bytes or, in a sealed store, a keyed hash of that.
    pub(super) name: Digest,
}

impl BlobPath {
    pub(super) fn named(name: Digest) -> Self {
        Self { path: format!("{BLOBS}/{name}"), name }
    }

    pub fn path(&self) -> &str {
        &self.path
    }
}

/// The tenant and the subscription, if `path` is that of a log.
pub fn shard_of(path: &str) -> Option<(&str, &str)> {
    let (tenant, subscription) =
        path.strip_prefix("log/")?.strip_suffix(".jsonl")?.split_once('/')?;
    let is_hidden = tenant.starts_with('.') || subscription.starts_with('.');
    (!is_hidden && is_utf8(path) && !subscription.contains('/')).then_some((tenant, subscription))
}

pub fn shard_path(tenant: &Id, subscription: &Id) -> String {
    format!("{LOG}/{tenant}/{subscription}.jsonl")
}

pub fn ledger_path(erasure: u64) -> String {
    format!("{LEDGER}/{erasure:06}.json")
}

pub fn record_path(log: &str) -> String {
    format!("{CHECKED}{}.sums", log.strip_prefix(LOG).unwrap_or(log))
}

/// The log that a record belongs to, if `path` is that of a record.
pub fn recorded_log(path: &str) -> Option<String> {
    let log = [LOG, path.strip_prefix(CHECKED)?.strip_suffix(".sums")?].concat();
    shard_of(&log).is_some().then_some(log)
}

pub fn torn_path(log: &str, offset: u64, random: &str) -> String {
    format!("{}.{offset}.{random}", log.replacen(LOG, TORN, 1))
}

/// The tenant that a log, a record or a set-aside line belongs to.
pub fn tenant_of(path: &str) -> &str {
    path.split('/').nth(1).unwrap_or_default()
}

/// The erasure's number, if `path` is that of a ledger entry.
pub fn erasure_number(path: &str) -> Option<u64> {
    let number: u32 = path.split(['/', '.']).nth(1)?.parse().ok()?;
    Some(number.into()).filter(|it| path == ledger_path(*it))
}
