//! A backup's record of each log's length and hash. Signatures cannot reveal a removed line,
//! such as a revoke, and this can.

use std::{io, path::Path};

use serde::{Deserialize, Serialize};

use super::{
    Progress, Report,
    extent::Extent,
    ledger::{Erasure, last_erasure},
    proof::Carried,
};
use crate::{
    activity::is_default,
    error::{about, bail},
    store::{
        Files,
        files::Format,
        layout::{is_litter, ledger_path, proof_path, shard_of},
        lines::without_bom,
    },
};

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    #[serde(flatten)]
    pub format: Format,
    pub created: String,
    pub shards: Vec<Extent>,
    /// The number of the last erasure before it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub erasures: u64,
}

impl Manifest {
    pub fn read(path: &Path) -> io::Result<Self> {
        let bytes = std::fs::read(path).map_err(|error| about(path.display(), error))?;
        let not_one = |error: serde_json::Error| {
            about(format!("{} is not a manifest", path.display()), error.into())
        };
        let mut manifest: Self = serde_json::from_slice(without_bom(&bytes)).map_err(not_one)?;
        // Release 1.0 took a Mac's `._s1.jsonl` for a log.
        manifest.shards.retain(|shard| !is_litter(&shard.path));
        let is_log = |it: &Extent| shard_of(&it.path).is_some();
        if !manifest.shards.iter().all(is_log) {
            bail!("{} names a file that is not a log", path.display());
        }
        Ok(manifest)
    }

    /// Reports each log that has done anything but grow or be erased, and notes each erasure.
    pub fn check(&self, files: &Files, progress: &Progress, report: &Report) -> io::Result<()> {
        if self.format != Format::read(&files.folder)? {
            bail!("the manifest is from before a `seal`, `unseal` or `rekey`; make a new backup");
        }
        let last = last_erasure(&files.folder)?;
        if last < self.erasures {
            report.fault(&ledger_path(self.erasures), 0, "is in the manifest, and is gone");
        }
        for number in (self.erasures..last).map(|before| before + 1) {
            report.note(&ledger_path(number), 0, Erasure::read(files, number)?);
        }
        let carried = Carried::through_erasures(files, &self.shards, self.erasures)?;
        for number in carried.unproven {
            report.note(&proof_path(number), 0, "is gone, so that erasure explains no change");
        }
        for (path, extents) in carried.expected {
            if files.folder.stat(&path)?.is_none() {
                let advice = "if it was a copy of a log and you moved it out, back up to an empty \
                              folder and delete the old backup";
                report.note(&path, 0, advice);
            }
            for extent in extents {
                if let Some(flaw) = extent.flaw_in(&files.folder, progress)? {
                    report.fault(&path, 0, flaw);
                    break;
                }
            }
        }
        Ok(())
    }
}
