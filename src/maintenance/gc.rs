//! Removes temporary files, and uploads that no post ever named. It needs no free space.
//!
//! A publish updates its blob's mtime before it appends its line. So if a blob is still old when it
//! is removed, no line that was appended since the scan of the logs can name it.

use std::{
    collections::HashMap,
    io,
    time::{Duration, SystemTime},
};

use parking_lot::RwLock;

use super::{Task, survey::Survey};
use crate::{
    error::bail,
    store::{Listing, Snapshot, disk::Stat, layout::PROOFS, ledger::Erased},
};

/// The age at which an unused upload is removed. No publish comes this long after its upload.
const UPLOAD_EXPIRY: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, PartialEq)]
pub enum Sweep {
    /// The service's periodic run. It skips reading the logs if the store has no blobs.
    Scheduled,
    Ordered,
    /// `--ignore-damage`: runs even if a damaged line may name an upload. Missing lines stop it.
    IgnoringDamage,
}

impl Sweep {
    pub fn ordered(ignores_damage: bool) -> Self {
        if ignores_damage { Self::IgnoringDamage } else { Self::Ordered }
    }
}

pub fn is_old(stat: &Stat) -> bool {
    stat.modified < SystemTime::now() - UPLOAD_EXPIRY
}

/// Whether `path` looks like a partial upload that another implementation left among the blobs.
pub fn is_unfinished_upload(path: &str) -> bool {
    let name = path.strip_prefix("blobs/").unwrap_or_default();
    (name.starts_with('.') && !name.contains(".sw") || name.contains("tmp")) && !name.contains('/')
}

impl Task<'_> {
    pub fn gc(&self, sweep: Sweep) -> io::Result<String> {
        let folder = &self.files.folder;
        let serving = self.site.serving.as_ref().map(|it| &it.store);
        let listing = Listing::of(folder)?;
        let mut bytes = 0;
        let unshared = RwLock::new(());
        let ages = serving.map_or(&unshared, |store| &store.blob_ages);
        let mut remove_if = |path: &str, is_due: fn(&Stat) -> bool| {
            self.progress.advance(0)?;
            let _alone = ages.write();
            let Some(stat) = folder.stat(path)?.filter(is_due) else { return Ok(0) };
            bytes += stat.len;
            folder.discard(path).map(|()| 1)
        };

        folder.discard(PROOFS)?;
        let mut temporary = 0;
        // With the service stopped, this command holds the lease, so no temporary file is in use.
        for draft in folder.drafts()? {
            temporary += remove_if(&draft, if serving.is_some() { is_old } else { |_| true })?;
        }
        for stray in listing.strays.iter().filter(|it| is_unfinished_upload(&it.path)) {
            temporary += remove_if(&stray.path, is_old)?;
        }
        if listing.blobs.is_empty() && sweep == Sweep::Scheduled {
            return Ok(String::new());
        }

        let Some(unnamed) = self.unnamed_blobs(&listing, sweep)? else {
            return Ok(format!(
                "removed {temporary} temporary files and 0 uploads; a damaged or missing line may \
                 name an upload, so run `restore`. If none is missing, `gc --ignore-damage` goes on"
            ));
        };
        let uploads =
            unnamed.keys().map(|path| remove_if(path, is_old)).sum::<io::Result<u64>>()?;
        for (blob, store) in listing.blobs.iter().filter_map(|it| Some((it, serving?))) {
            match unnamed.contains_key(blob.path()) && folder.stat(blob.path())?.is_some() {
                true => store.unnamed_uploads.add(blob.path(), blob.stat.len),
                false => store.unnamed_uploads.remove(blob.path()),
            }
        }
        Ok(format!(
            "removed {temporary} temporary files and {uploads} uploads, {bytes} bytes in all"
        ))
    }

    /// How many bytes a `gc` of the stopped store would remove.
    pub(super) fn collectable_bytes(&self, listing: &Listing) -> io::Result<u64> {
        let unnamed = self.unnamed_blobs(listing, Sweep::Ordered)?.unwrap_or_default();
        let unfinished = listing.strays.iter().filter(|it| is_unfinished_upload(&it.path));
        let old = unnamed.into_values().chain(unfinished.map(|it| it.stat)).filter(is_old);
        let drafts = self.files.folder.drafts()?.into_iter().map(|it| self.files.folder.stat(&it));
        let drafts = drafts.collect::<io::Result<Vec<_>>>()?;
        Ok(old.chain(drafts.into_iter().flatten()).map(|stat| stat.len).sum())
    }

    /// The blobs that no line names, by path. `None` if a damaged or missing line might name any.
    fn unnamed_blobs<'a>(&self, all: &'a Listing, sweep: Sweep) -> io::Result<Option<Unnamed<'a>>> {
        let files = &self.files;
        let minds_damage = sweep != Sweep::IgnoringDamage;
        let mut unnamed: Unnamed = all.blobs.iter().map(|it| (it.path(), it.stat)).collect();
        let logs = files.logs(&Listing::of_logs(&files.folder, None)?)?;
        // This may be an unmounted `log/` with no records, and then every posted file would go.
        let is_suspect = logs.real.is_empty() && !all.actors.is_empty() && !unnamed.is_empty();
        if is_suspect && minds_damage && Erased::read(files)?.removed_logs().next().is_none() {
            bail!(
                "{}/log is empty although there are actors; is its disk mounted? If there really \
                 are no logs, run `gc --ignore-damage`",
                files.folder
            );
        }
        let mut real = Survey::new(self.progress);
        let mut copies = Survey::new(self.progress);
        for path in logs.real {
            real.add(files, &Snapshot::of(&files.folder, path)?)?;
        }
        // Keep the blobs that a stray copy of a log names, in case the operator puts it back.
        for path in logs.copies.into_keys() {
            copies.add(files, &Snapshot::of(&files.folder, path)?)?;
        }
        real.files.union(&copies.files).for_each(|it| _ = unnamed.remove(files.blob(*it).path()));
        for (path, line, fault) in real.damage.iter().filter(|_| minds_damage).chain(&real.losses) {
            self.report.fault(path, *line, fault);
        }
        Ok((self.report.faults() == 0).then_some(unnamed))
    }
}

type Unnamed<'a> = HashMap<&'a str, Stat>;
