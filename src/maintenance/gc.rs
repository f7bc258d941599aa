//! Removes temporary files, and uploads that no post ever named. It needs no free space.
//!
//! A publish renews its blob's modification time before it appends its line. So if a blob is
//! still old at the moment of its removal, no line that the search missed can name it.

use std::{
    collections::HashMap,
    io,
    time::{Duration, SystemTime},
};

use parking_lot::RwLock;

use super::{Progress, Report, Serving, survey::Survey};
use crate::{
    error::bail,
    store::{
        Files,
        checked::Snapshot,
        disk::Stat,
        layout::{BLOBS, LOG, PROOFS},
        ledger::Erased,
        listing::Listing,
    },
};

/// No upload waits this long for its publish.
const OLD: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, PartialEq)]
pub enum Sweep {
    /// The service's own. It reads no log of a store that has no files.
    Scheduled,
    Ordered,
    /// It goes on although a damaged line may name an upload. A missing line stops it all the same.
    IgnoringDamage,
}

impl Sweep {
    pub fn ordered(ignores_damage: bool) -> Self {
        if ignores_damage { Self::IgnoringDamage } else { Self::Ordered }
    }
}

pub fn is_old(stat: &Stat) -> bool {
    stat.modified < SystemTime::now() - OLD
}

/// Another implementation may have left its unfinished uploads beside the blobs.
pub fn is_unfinished_upload(path: &str) -> bool {
    let name = path.strip_prefix(BLOBS).and_then(|rest| rest.strip_prefix('/')).unwrap_or_default();
    (name.starts_with('.') && !name.contains(".sw") || name.contains("tmp")) && !name.contains('/')
}

pub fn gc(
    files: &Files,
    serving: Option<&Serving>,
    sweep: Sweep,
    progress: &Progress,
) -> io::Result<Report> {
    let (folder, serving) = (&files.folder, serving.map(|it| &it.store));
    let (listing, report) = (Listing::of(folder)?, Report::default());
    let (mut removed_bytes, unshared) = (0, RwLock::new(()));
    let ages = serving.map_or(&unshared, |store| &store.blob_ages);
    let mut remove_if = |path: &str, is_due: fn(&Stat) -> bool| {
        progress.advance(0)?;
        let _alone = ages.write();
        let Some(stat) = folder.stat(path)?.filter(is_due) else { return Ok(0) };
        removed_bytes += stat.len;
        folder.discard(path).map(|()| 1)
    };

    folder.discard(PROOFS)?;
    let mut temporary = 0;
    // Under the lease, no temporary file is in use.
    for draft in folder.drafts()? {
        temporary += remove_if(&draft, if serving.is_some() { is_old } else { |_| true })?;
    }
    for stray in listing.strays.iter().filter(|it| is_unfinished_upload(&it.path)) {
        temporary += remove_if(&stray.path, is_old)?;
    }
    if listing.blobs.is_empty() && sweep == Sweep::Scheduled {
        return Ok(report);
    }

    let unnamed = unnamed_blobs(files, &listing, sweep, progress, &report)?;
    let (mut uploads, mut caveat) = (0, "");
    if report.faults() == 0 {
        uploads = unnamed.keys().map(|path| remove_if(path, is_old)).sum::<io::Result<u64>>()?;
        for (blob, store) in listing.blobs.iter().filter_map(|it| Some((it, serving?))) {
            match unnamed.contains_key(blob.path()) && folder.stat(blob.path())?.is_some() {
                true => store.unnamed_uploads.add(blob.path(), blob.stat.len),
                false => store.unnamed_uploads.remove(blob.path()),
            }
        }
    } else {
        caveat = "; a damaged or missing line may name an upload, so run `restore`. If none is \
                  missing, `gc --ignore-damage` goes on";
    }
    Ok(report.saying(format!(
        "removed {temporary} temporary files and {uploads} uploads, {removed_bytes} bytes in all{caveat}"
    )))
}

/// What a `gc` of the stopped store would remove.
pub fn collectable_bytes(files: &Files, listing: &Listing, progress: &Progress) -> io::Result<u64> {
    let report = Report::default();
    let mut unnamed = unnamed_blobs(files, listing, Sweep::Ordered, progress, &report)?;
    unnamed.retain(|_, _| report.faults() == 0);
    let unfinished = listing.strays.iter().filter(|it| is_unfinished_upload(&it.path));
    let old = unnamed.into_values().chain(unfinished.map(|it| it.stat)).filter(is_old);
    let drafts = files.folder.drafts()?.into_iter().map(|path| files.folder.stat(&path));
    let drafts = drafts.collect::<io::Result<Vec<_>>>()?;
    Ok(old.chain(drafts.into_iter().flatten()).map(|stat| stat.len).sum())
}

/// The blobs that no line names, by path.
fn unnamed_blobs<'a>(
    files: &Files,
    listing: &'a Listing,
    sweep: Sweep,
    progress: &Progress,
    report: &Report,
) -> io::Result<HashMap<&'a str, Stat>> {
    let mut unnamed: HashMap<_, _> = listing.blobs.iter().map(|it| (it.path(), it.stat)).collect();
    let (logs, minds_damage) =
        (files.logs(&Listing::of_logs(&files.folder, None)?)?, sweep != Sweep::IgnoringDamage);
    // An unmounted `log/` that was never seen looks like this, and then every posted file would go.
    let may_be_unmounted =
        logs.real.is_empty() && !listing.actors.is_empty() && !unnamed.is_empty();
    if may_be_unmounted && minds_damage && Erased::read(files)?.removed_logs().next().is_none() {
        bail!(
            "{} is empty although there are actors; is its disk mounted? If there really are no \
             logs, run `gc --ignore-damage`",
            files.folder.path(LOG).display()
        );
    }
    let survey = |paths: Vec<String>| {
        let mut survey = Survey::default();
        for path in paths {
            survey.add(files, &Snapshot::of(&files.folder, path)?, progress)?;
        }
        io::Result::Ok(survey)
    };
    // What only a copy names is kept too, in case the operator means to put the copy back.
    let (real, copies) =
        (survey(logs.real)?, survey(logs.copies.into_iter().map(|it| it.path).collect())?);
    real.files
        .union(&copies.files)
        .for_each(|digest| _ = unnamed.remove(files.blob(*digest).path()));
    for (path, line, fault) in real.damage.iter().filter(|_| minds_damage).chain(&real.losses) {
        report.fault(path, *line, fault);
    }
    Ok(unnamed)
}
