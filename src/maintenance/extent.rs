//! The length and hash of the beginning of a log.

use std::io;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Progress, snapshot::read_blocks};
use crate::store::{Folder, disk::Mode};

/// The beginning of a log, up to the end of a line.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    pub path: String,
    pub length: u64,
    pub sha256: String,
}

impl Extent {
    pub fn of(folder: &Folder, path: &str, length: u64, progress: &Progress) -> io::Result<Self> {
        let (file, mut hasher) = (folder.open(path, Mode::Read)?, Sha256::new());
        read_blocks((path, &*file), 0..length, progress, |_, block| {
            hasher.update(block);
            Ok(())
        })?;
        let sha256 = base16ct::lower::encode_string(&hasher.finalize());
        Ok(Self { path: path.to_owned(), length, sha256 })
    }

    /// Why the log in `folder` does not begin with these bytes, if it does not.
    pub fn flaw_in(&self, folder: &Folder, progress: &Progress) -> io::Result<Option<String>> {
        let Self { path, length, .. } = self;
        Ok(match folder.stat(path)? {
            None => Some("is in the manifest, and is gone".into()),
            Some(stat) if stat.len < *length => Some(format!("is shorter than {length} bytes")),
            Some(_) if Self::of(folder, path, *length, progress)? == *self => None,
            Some(_) => Some(format!("has changed within its first {length} bytes")),
        })
    }
}
