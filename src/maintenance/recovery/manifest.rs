//! A backup's record of each log's length and hash. Signatures cannot reveal a removed line, such as
//! a revoke, and this can.

use std::{io, path::Path};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Pair, Side, erasures::Erasures, merge::Merger};
use crate::{
    activity::is_default,
    error::{about, bail},
    maintenance::{
        Progress, Report,
        scan::Scanner,
        snapshot::{Snapshot, read_blocks},
    },
    store::{
        Files, Folder,
        disk::{Mode, name_to_text},
        files::Format,
        layout::{is_litter, ledger_path, shard_of},
        ledger::{Erased, ledger},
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

/// The beginning of a log, up to the end of a line.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    pub path: String,
    pub length: u64,
    pub sha256: String,
}

impl Manifest {
    pub fn read(folder: &Folder, name: &str) -> io::Result<Self> {
        let (file, path) = (folder.open(name, Mode::Read)?, folder.path(name));
        let bytes = file.read_exactly(0, file.len()? as usize)?;
        let not_one = |error: serde_json::Error| {
            about(format!("{} is not a manifest", path.display()), error.into())
        };
        let mut manifest: Self = serde_json::from_slice(without_bom(&bytes)).map_err(not_one)?;
        // Version 1.0 took a Mac's `._s1.jsonl` for a log.
        manifest.shards.retain(|shard| !is_litter(&shard.path));
        if !manifest.shards.iter().all(|it| shard_of(&it.path).is_some()) {
            bail!("{} names a file that is not a log", path.display());
        }
        Ok(manifest)
    }
}

impl Extent {
    pub fn of(folder: &Folder, path: &str, length: u64, progress: &Progress) -> io::Result<Self> {
        let (file, mut hasher) = (folder.open(path, Mode::Read)?, Sha256::new());
        progress.expect(length);
        read_blocks((path, &*file), 0..length, progress, |_, block| {
            hasher.update(block);
            Ok(())
        })?;
        let sha256 = base16ct::lower::encode_string(&hasher.finalize());
        Ok(Self { path: path.to_owned(), length, sha256 })
    }

    /// Why the log in `folder` does not begin with these bytes, if it does not.
    fn flaw_in(&self, folder: &Folder, progress: &Progress) -> io::Result<Option<String>> {
        let Self { path, length, .. } = self;
        Ok(match folder.stat(path)? {
            None => Some("is in the manifest, and is gone".into()),
            Some(stat) if stat.len < *length => Some(format!("is shorter than {length} bytes")),
            Some(_) if Self::of(folder, path, *length, progress)? == *self => None,
            Some(_) => Some(format!("has changed within its first {length} bytes")),
        })
    }
}

/// A manifest to check a store against, and the folder that it is in.
pub struct Against {
    manifest: Manifest,
    folder: Folder,
}

impl Against {
    pub fn read(store: &Folder, path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let (folder, name) =
            (store.at(path.parent().unwrap_or(&path)), path.file_name().unwrap_or_default());
        Ok(Self { manifest: Manifest::read(&folder, &name_to_text(name))?, folder })
    }

    /// Reports each log that has done anything but grow or be erased, and notes each erasure. Answers
    /// with how many logs it could not check.
    pub fn check(&self, scanner: &Scanner, report: &Report) -> io::Result<usize> {
        let (Scanner { files, progress, .. }, manifest) = (*scanner, &self.manifest);
        if manifest.format != Format::read(&files.folder)? {
            bail!("the manifest is from before a `seal`, `unseal` or `rekey`; make a new backup");
        }
        let all = ledger(files)?;
        if (all.len() as u64) < manifest.erasures {
            report.fault(&ledger_path(manifest.erasures), 0, "is in the manifest, and is gone");
        }
        let later: Vec<_> =
            all.iter().skip(manifest.erasures as usize).flat_map(|it| &it.1).collect();
        later.iter().for_each(|erasure| report.note(&ledger_path(erasure.number), 0, erasure));
        let (erased, mut unchecked) = (Erased::by(later), 0);
        let copy = Files::unchecked(self.folder.at(""), files.key.clone());
        let mut erasures = None;
        for extent in manifest.shards.iter().filter(|it| !erased.has_removed(&it.path)) {
            let (path, Some(flaw)) = (&*extent.path, extent.flaw_in(&files.folder, progress)?)
            else {
                continue;
            };
            if !erased.has_log(path) || files.folder.stat(path)?.is_none() {
                report.fault(path, 0, flaw);
            } else if extent.flaw_in(&copy.folder, progress)?.is_some() {
                report.note(path, 0, "was erased from, and cannot be checked without its old copy beside the manifest");
                unchecked += 1;
            } else {
                let sides = Pair([files, &copy]);
                let erasures = match &erasures {
                    Some(erasures) => erasures,
                    None => erasures.insert(Erasures::compare(sides, true)?),
                };
                let snapshots =
                    Pair::try_of(|side| Snapshot::of(&sides[side].folder, path.to_owned()))?;
                let merger = Merger {
                    scanners: Pair::of(|side| Scanner { files: sides[side], ..*scanner }),
                    erasures,
                    trusts_backup: true,
                };
                let merged = merger.merge(path, Pair::of(|side| Some(&snapshots[side])))?;
                if let Some(number) =
                    merged.diverges_at.or(merged.lacking[Side::Store].first().copied())
                {
                    report.fault(path, number, "is lost or changed, and no erasure explains that");
                }
            }
        }
        Ok(unchecked)
    }
}
