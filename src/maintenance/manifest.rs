//! A backup's manifest lists each log's length and SHA-256. It reveals a removed line, such as a
//! revoke, even if the log's record was changed to match. Signatures cannot reveal that.

use std::{collections::HashSet, io, path::Path};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{
    Progress, Task,
    sides::{Backup, Signatures, Store, TenantLogs},
};
use crate::{
    activity::{Stamp, is_default},
    clock,
    error::{about, bail},
    store::{
        Folder, Snapshot,
        disk::{Mode, if_intact, name_to_text},
        files::Format,
        layout::{MANIFEST, is_litter, ledger_path, shard_of, tenant_of},
        ledger::{Erased, last_erasure, ledger},
        lines::without_bom,
    },
};

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    #[serde(flatten)]
    pub format: Format,
    pub created: String,
    pub shards: Vec<Extent>,
    /// The number of the last ledger entry when the manifest was written.
    #[serde(default, skip_serializing_if = "is_default")]
    pub erasures: u64,
}

/// The length and hash of a log's prefix, which ends at a newline.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    pub path: String,
    pub length: u64,
    pub sha256: String,
}

impl Manifest {
    pub fn read(folder: &Folder, name: &str) -> io::Result<Self> {
        let file = folder.open(name, Mode::Read)?;
        let path = folder.path(name);
        let bytes = file.read_exactly(0, file.len()? as usize);
        let bytes = bytes.map_err(|error| about(path.display(), error))?;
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

    /// Warns how old the backup in `folder` is. It ends the summary of a restore to an empty store.
    pub fn warning_of_age(folder: &Folder) -> String {
        let manifest = Self::read(folder, MANIFEST).ok();
        let age = match manifest.and_then(|it| Stamp::parse(&it.created)) {
            Some(created) => {
                let age = match clock::now().seconds_since(created).max(0) / 60 {
                    minutes @ ..120 => format!("{minutes} minutes"),
                    minutes @ ..2880 => format!("{} hours", minutes / 60),
                    minutes => format!("{} days", minutes / 1440),
                };
                format!("was made at {} and is {age} old", created.coarse())
            }
            None => "is unfinished, so its age is unknown".to_owned(),
        };
        format!(
            ", which {age}. Later revokes, take-backs, blocks and erasures are unknown to it, and must be repeated"
        )
    }
}

impl Task<'_> {
    /// Writes the manifest, and returns how many logs it hashed. Unless the backup was full and had
    /// no fault, `created` stays, and so do the entries of all other tenants than `tenants`.
    pub(super) fn write_manifest(
        &self,
        dir: &Folder,
        is_full: bool,
        tenants: &[TenantLogs],
    ) -> io::Result<usize> {
        let mut shards = Vec::new();
        for log in tenants.iter().flat_map(|it| &it.snapshots) {
            let log = Snapshot::of(dir, log[Backup].path.clone())?;
            if !log.is_gone {
                shards.push(Extent::of(dir, &log.path, log.whole_lines, self.progress)?);
            }
        }
        let count = shards.len();
        let erasures = last_erasure(dir)?;
        let hashed: HashSet<_> = tenants.iter().map(|it| &*it.id).collect();
        let is_left_out = |it: &Extent| !hashed.contains(tenant_of(&it.path));
        let created = match if_intact(Manifest::read(dir, MANIFEST)) {
            _ if is_full && self.report.faults() == 0 => clock::now().coarse(),
            Ok(Some(old)) => {
                shards.extend(old.shards.into_iter().filter(is_left_out));
                old.created
            }
            Ok(None) => return dir.remove(MANIFEST).map(|()| count),
            Err(error) => {
                self.report.fault(MANIFEST, 0, format!("was left as it is: {error}"));
                return Ok(count);
            }
        };
        let manifest =
            Manifest { format: Format::read(&self.files.folder)?, created, shards, erasures };
        dir.put(MANIFEST, &serde_json::to_vec_pretty(&manifest)?).map(|()| count)
    }
}

impl Extent {
    pub fn of(folder: &Folder, path: &str, length: u64, progress: &Progress) -> io::Result<Self> {
        let file = folder.open(path, Mode::Read)?;
        let mut hasher = Sha256::new();
        progress.expect(length);
        for block in file.blocks(length) {
            let bytes = block.map_err(|error| about(path, error))?;
            hasher.update(&bytes);
            progress.advance(bytes.len() as u64)?;
        }
        let sha256 = base16ct::lower::encode_string(&hasher.finalize());
        Ok(Self { path: path.to_owned(), length, sha256 })
    }

    /// Says how the log in `folder` fails to match this prefix, or `None` if it matches.
    fn mismatch_in(&self, folder: &Folder, progress: &Progress) -> io::Result<Option<String>> {
        let Self { path, length, .. } = self;
        Ok(match folder.stat(path)? {
            None => Some("is in the manifest, and is gone".into()),
            Some(stat) if stat.len < *length => Some(format!("is shorter than {length} bytes")),
            Some(_) if Self::of(folder, path, *length, progress)? == *self => None,
            Some(_) => Some(format!("has changed within its first {length} bytes")),
        })
    }
}

impl Task<'_> {
    /// Reports each log that is too short on both sides, unless a later erasure may explain that.
    pub(super) fn check_lengths(&self, manifest: &Manifest, backup: &Folder) -> io::Result<()> {
        let Self { files, report, .. } = self;
        let erased =
            Erased::from_erasures(ledger(files)?.iter().skip(manifest.erasures as usize).flatten());
        for Extent { path, length, .. } in
            manifest.shards.iter().filter(|it| !erased.has_log(&it.path))
        {
            let stats = [files.folder.stat(path)?, backup.stat(path)?];
            if stats.iter().flatten().all(|it| it.len < *length) {
                report.fault(path, 0, "is shorter than the manifest says, or gone, on both sides");
            }
        }
        Ok(())
    }

    /// Reports each log that has changed other than by appends and erasures, and notes each later
    /// erasure. Returns how many logs it could not check.
    pub(super) fn check_against(&self, manifest: &Path) -> io::Result<usize> {
        let Self { files, progress, report, .. } = self;
        let path = std::path::absolute(manifest)?;
        let copy = files.at(&files.folder.at(path.parent().unwrap_or(&path)));
        let name = name_to_text(path.file_name().unwrap_or_default());
        let manifest = Manifest::read(&copy.folder, &name)?;
        if manifest.format != Format::read(&files.folder)? {
            bail!("the manifest is from before a `seal`, `unseal` or `rekey`; make a new backup");
        }
        let mut sides = self.sides(Some(&copy))?;
        let ledger = &sides.ledgers.stored[Store];
        if (ledger.len() as u64) < manifest.erasures {
            report.fault(&ledger_path(manifest.erasures), 0, "is in the manifest, and is gone");
        }
        let later = ledger.iter().skip(manifest.erasures as usize).flatten();
        later.clone().for_each(|erasure| report.note(&ledger_path(erasure.number), 0, erasure));
        let erased_later = Erased::from_erasures(later);
        let mut unchecked = 0;
        for extent in manifest.shards.iter().filter(|it| !erased_later.has_removed(&it.path)) {
            let Some(flaw) = extent.mismatch_in(&files.folder, progress)? else { continue };
            let path = &*extent.path;
            // The backup's copy shows whether the change was only an erasure or a merge.
            if extent.mismatch_in(&copy.folder, progress)?.is_none() {
                let log = sides.read(&sides.snapshots(path)?, Signatures::AsTheService)?;
                let is_in_ledger = |id| sides.ledgers.erased.of(path, id).is_some();
                if !log.is_unchanged_in(Store) || !log.stubbed.iter().all(is_in_ledger) {
                    report.fault(path, 0, format!("{flaw}, and no erasure explains that"));
                }
            } else if erased_later.has_log(path) && files.folder.stat(path)?.is_some() {
                report.note(path, 0, "was erased from, and cannot be checked without its old copy beside the manifest");
                unchecked += 1;
            } else {
                report.fault(path, 0, flaw);
            }
        }
        Ok(unchecked)
    }
}
