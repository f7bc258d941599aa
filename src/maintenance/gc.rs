//! Removes temporary files, and uploads that no post ever named. It needs no free space.
//!
//! A publish renews its blob's modification time before it appends its line. So if a blob is
//! still old at the moment of its removal, no line that the search missed can name it.

use std::{
    collections::{HashMap, HashSet},
    io,
    time::{Duration, SystemTime},
};

use parking_lot::RwLock;

use super::{Progress, Report, require_store, snapshot::Snapshot, survey::Survey};
use crate::{
    error::bail,
    store::{
        Files, Store,
        disk::Stat,
        layout::{BLOBS, LOG, PROOFS, record_path},
        ledger::Erased,
        listing::Listing,
    },
};

/// No upload waits this long for its publish.
const OLD: Duration = Duration::from_secs(3600);

pub enum Sweep<'a> {
    /// In the service, at the operator's word.
    Live(&'a Store, OnDamage),
    /// In the service, by itself. It removes nothing while a log may be lost.
    Scheduled(&'a Store),
    /// Under the lease, where no temporary file is in use.
    Stopped(OnDamage),
}

/// What to do about uploads while a damaged line may name one.
#[derive(Clone, Copy, PartialEq)]
pub enum OnDamage {
    Keep,
    Remove,
}

pub fn is_old(stat: &Stat) -> bool {
    stat.modified < SystemTime::now() - OLD
}

/// Another implementation may have left its unfinished uploads beside the blobs.
pub fn is_unfinished_upload(path: &str) -> bool {
    let name = path.strip_prefix(BLOBS).and_then(|rest| rest.strip_prefix('/')).unwrap_or_default();
    (name.starts_with('.') && !name.contains(".sw") || name.contains("tmp")) && !name.contains('/')
}

pub fn gc(files: &Files, sweep: Sweep, progress: &Progress) -> io::Result<Report> {
    let folder = &files.folder;
    require_store(folder)?;
    let (listing, report) = (Listing::of(folder)?, Report::default());
    let (mut removed_bytes, unshared) = (0, RwLock::new(()));
    let (serving, on_damage) = match sweep {
        Sweep::Live(store, on_damage) => (Some(store), on_damage),
        Sweep::Scheduled(store) => (Some(store), OnDamage::Keep),
        Sweep::Stopped(on_damage) => (None, on_damage),
    };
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
    for draft in folder.drafts()? {
        temporary += remove_if(&draft, if serving.is_some() { is_old } else { |_| true })?;
    }
    for stray in listing.strays.iter().filter(|it| is_unfinished_upload(&it.path)) {
        temporary += remove_if(&stray.path, is_old)?;
    }

    let records: HashSet<_> = listing.logs.iter().map(|log| record_path(&log.path)).collect();
    for record in listing.records.iter().filter(|it| !records.contains(&it.path)) {
        match sweep {
            Sweep::Scheduled(_) => report.fault(
                &record.path,
                0,
                "belongs to a log that is gone; run `restore`, or `gc` if that was meant",
            ),
            _ => _ = remove_if(&record.path, is_old)?,
        }
    }
    if listing.blobs.is_empty() && matches!(sweep, Sweep::Scheduled(_)) {
        return Ok(Report::default());
    }
    let unnamed = unnamed_blobs(files, &listing, on_damage, progress, &report)?;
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
        caveat = "; a damaged line may name an upload, so run `restore` or `gc --ignore-damage`";
    }
    Ok(report.saying(format!(
        "removed {temporary} temporary files and {uploads} uploads, {removed_bytes} bytes in all{caveat}"
    )))
}

/// What a `gc` of the stopped store would remove.
pub fn collectable_bytes(files: &Files, listing: &Listing, progress: &Progress) -> io::Result<u64> {
    let report = Report::default();
    let mut unnamed = unnamed_blobs(files, listing, OnDamage::Keep, progress, &report)?;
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
    on_damage: OnDamage,
    progress: &Progress,
    report: &Report,
) -> io::Result<HashMap<&'a str, Stat>> {
    let mut unnamed: HashMap<_, _> = listing.blobs.iter().map(|it| (it.path(), it.stat)).collect();
    let (mut logs, found) = Snapshot::of_every_log(files)?;
    // What only a copy names is kept too, in case the operator means to put the copy back.
    let real_logs = logs.len();
    for copy in found.copies {
        logs.push(Snapshot::of(&files.folder, copy.path)?);
    }
    // An unmounted `log/` looks like this, and then every posted file would count as unnamed.
    let has_lost_logs = logs.is_empty() && !listing.actors.is_empty() && !unnamed.is_empty();
    if has_lost_logs
        && on_damage == OnDamage::Keep
        && Erased::read(files)?.removed_logs().next().is_none()
    {
        bail!(
            "{} is empty although there are actors; is its disk mounted? If there really are no \
             logs, run `gc --ignore-damage`",
            files.folder.path(LOG).display()
        );
    }
    progress.expect(logs.iter().map(Snapshot::len).sum());
    for (number, log) in logs.iter().enumerate() {
        let mut survey = Survey::default();
        survey.add(files, log, progress)?;
        survey.files.iter().for_each(|digest| _ = unnamed.remove(files.blob(*digest).path()));
        if on_damage == OnDamage::Keep && number < real_logs {
            survey.damage.iter().for_each(|(path, line, damage)| report.fault(path, *line, damage));
        }
    }
    Ok(unnamed)
}
