//! A backup's record of each log's length and hash. Signatures cannot reveal a removed line,
//! such as a revoke, and this can.

use std::{io, path::Path};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Progress, Report, snapshot::read_blocks};
use crate::{
    error::{about, bail},
    store::{
        Folder,
        disk::{Mode, if_present},
        files::{Format, is_litter, shard_of},
        lines::without_mark,
    },
};

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    #[serde(flatten)]
    pub format: Format,
    pub created: String,
    pub shards: Vec<Extent>,
}

#[derive(Serialize, Deserialize)]
pub struct Extent {
    pub path: String,
    pub length: u64,
    pub sha256: String,
}

impl Manifest {
    pub fn read(path: &Path) -> io::Result<Self> {
        let bytes = std::fs::read(path).map_err(|error| about(path.display(), error))?;
        let not_one = |error: serde_json::Error| {
            about(format!("{} is not a manifest", path.display()), error.into())
        };
        let mut manifest: Self = serde_json::from_slice(without_mark(&bytes)).map_err(not_one)?;
        // Release 1.0 took a Mac's `._s1.jsonl` for a log.
        manifest.shards.retain(|shard| !is_litter(&shard.path));
        let is_log = |it: &Extent| shard_of(&it.path).is_some();
        if !manifest.shards.iter().all(is_log) {
            bail!("{} names a file that is not a log", path.display());
        }
        Ok(manifest)
    }

    /// Reports each log that has done anything but grow.
    pub fn check(&self, folder: &Folder, progress: &Progress, report: &Report) -> io::Result<()> {
        if self.format != Format::read(folder)? {
            bail!("the manifest is from before a `seal`, `unseal` or `rekey`; make a new backup");
        }
        for Extent { path, length, sha256 } in &self.shards {
            let Some(file) = if_present(folder.open(path, Mode::Read))? else {
                report.fault(path, 0, "is in the manifest, and is gone");
                continue;
            };
            if file.len()? < *length {
                report.fault(path, 0, format!("is shorter than the manifest's {length} bytes"));
                continue;
            }
            let mut hasher = Sha256::new();
            read_blocks((path, &*file), 0..*length, progress, |_, block| {
                hasher.update(block);
                Ok(())
            })?;
            if base16ct::lower::encode_string(&hasher.finalize()) != *sha256 {
                report.fault(path, 0, format!("has changed within the manifest's {length} bytes"));
            }
        }
        Ok(())
    }
}
