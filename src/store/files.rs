//! A store's folder and key, and the detection of its format.

use std::io;

use serde::{Deserialize, Serialize};

use super::{
    cipher::{LineCodec, StoreKey, sealed_len},
    durable::Folder,
    layout::{
        ACTORS, BACKUPS, BLOBS, CONVERTING, ERASING, FORMAT, KEYS, LOG, PROOFS, Part, RESTORING,
    },
    lines::without_bom,
    listing::{Found, Listing},
};
use crate::error::bail;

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
        Self::if_intact(folder)?.map_err(|flaw| io::Error::other(format!("{folder} {flaw}")))
    }

    /// Reads the format, or returns `instead` if `format.json` is lost or damaged.
    pub fn read_or(folder: &Folder, instead: &Self) -> io::Result<Self> {
        Ok(Self::if_intact(folder)?.unwrap_or_else(|_| instead.clone()))
    }

    /// The inner error says what is wrong with the store's `format.json`.
    fn if_intact(folder: &Folder) -> io::Result<Result<Self, &'static str>> {
        require_no_transaction(folder)?;
        let Some(bytes) = folder.read(FORMAT)? else {
            // Detect a sealed store by the size of a key file. If it passed for plain, the service
            // would mix plaintext in, and `seal` would encrypt it twice.
            let key = folder.list(KEYS)?.into_iter().find(|path| Part::of(path).is_some());
            let key = key.map(|path| folder.stat(&path)).transpose()?;
            if key.flatten().is_some_and(|stat| stat.len == SEALED_KEY_FILE_BYTES) {
                return Ok(Err("is sealed but has lost its format.json; run `restore`"));
            }
            return Ok(Ok(Self::of(None)));
        };
        Ok(match serde_json::from_slice::<Self>(without_bom(&bytes)) {
            Ok(it) if matches!((it.format, &it.key_id), (1, None) | (2, Some(_))) => Ok(it),
            Ok(it) if it.format > 2 => {
                bail!("{folder} has a format newer than this program")
            }
            _ => Err("has a format.json that is damaged, or newer than this program"),
        })
    }

    pub fn write_if_changed(&self, folder: &Folder) -> io::Result<()> {
        let wanted = self.is_sealed().then(|| serde_json::to_vec(self)).transpose()?;
        if folder.read(FORMAT)? == wanted { Ok(()) } else { self.write(folder) }
    }

    pub fn write(&self, folder: &Folder) -> io::Result<()> {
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
    /// Skips the key check, for a folder whose format is unknown or whose bytes are only copied.
    pub fn unchecked(folder: Folder, key: Option<StoreKey>) -> Self {
        Self { folder, key }
    }

    /// Another folder under the same key, unchecked.
    pub fn at(&self, folder: &Folder) -> Self {
        Self::unchecked(folder.at(""), self.key.clone())
    }

    /// Checks the key against the store, and writes nothing.
    pub fn open(folder: Folder, key: Option<StoreKey>) -> io::Result<Self> {
        let root = folder.root().display();
        let format = Format::read(&folder)?;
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

    /// As [`Self::open`], but tolerates a damaged `format.json`. The store key is accepted if it
    /// decrypts any signing key.
    pub fn open_for_repair(folder: Folder, key: Option<StoreKey>) -> io::Result<Self> {
        let listing = Listing::of(&folder)?;
        let format = Format::of(key.as_ref());
        let is_as_stated = Format::read_or(&folder, &format)? == format;
        let files = Self::unchecked(folder, key);
        let opens = |key: &Found| matches!(files.read_key(&key.path), Ok(Some(_)));
        let is_empty = listing.data().next().is_none();
        if is_empty || listing.keys.iter().any(opens) || listing.keys.is_empty() && is_as_stated {
            return Ok(files);
        }
        Self::open(files.folder, files.key)
    }

    /// Readies a backup's folder for a store of this format. The caller holds its lease.
    pub fn prepare_backup(&self, format: &Format) -> io::Result<()> {
        format.write_if_changed(&self.folder)?;
        self.folder.discard_drafts()?;
        [ACTORS, KEYS, LOG, BLOBS].iter().try_for_each(|dir| self.folder.make_durable_dir(dir))
    }

    /// Readies the store for serving. The caller holds the lease.
    pub fn prepare(&self) -> io::Result<()> {
        if self.key.is_some() && !Format::read(&self.folder)?.is_sealed() {
            Format::of(self.key.as_ref()).write(&self.folder)?;
        } else if self.key.is_some() {
            self.folder.sync_name(FORMAT)?;
        }
        self.folder.discard_drafts()?;
        self.folder.discard(PROOFS)?;
        match [ACTORS, KEYS, LOG, BLOBS, BACKUPS]
            .iter()
            .try_for_each(|dir| self.folder.make_dir(dir))
        {
            // A full disk must not stop reads. The first write makes what is missing.
            Err(error) if error.kind() == io::ErrorKind::StorageFull => Ok(()),
            result => result,
        }
    }

    pub fn codec(&self, path: &str) -> LineCodec {
        LineCodec::new(self.key.as_ref(), path)
    }

    /// How many bytes a line of this length takes in a log, without its newline.
    pub fn stored_len(&self, len: usize) -> u64 {
        (if self.key.is_some() { sealed_len(len) } else { len }) as u64
    }
}

fn require_no_transaction(folder: &Folder) -> io::Result<()> {
    for (marker, command) in [
        (CONVERTING, "a `seal`, `unseal` or `rekey`"),
        (ERASING, "an `erase`"),
        (RESTORING, "a `restore`"),
    ] {
        if folder.stat(marker)?.is_some() {
            bail!("{command} of {folder} has not finished; run it again");
        }
    }
    Ok(())
}

pub fn has_data(folder: &Folder) -> io::Result<bool> {
    Ok(Listing::of(folder)?.data().next().is_some())
}
