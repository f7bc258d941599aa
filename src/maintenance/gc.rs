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

use super::{Progress, Report, require_store, snapshot::Snapshot};
use crate::{
    error::bail,
    identity::Digest,
    store::{
        Files,
        checked::Content,
        disk::Stat,
        layout::{BLOBS, LOG, PROOFS},
        listing::Listing,
    },
};

/// No upload waits this long for its publish.
const OLD: Duration = Duration::from_secs(3600);

pub enum Sweep<'a> {
    /// In the service, with the lock that a publish shares while it renews a blob.
    Live(&'a RwLock<()>),
    /// Under the lease, where no temporary file is in use.
    Stopped(OnDamage),
}

/// What to do about uploads while a damaged line may name one.
#[derive(Clone, Copy, PartialEq)]
pub enum OnDamage {
    Keep,
    Remove,
}

fn is_old(stat: &Stat) -> bool {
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
    let (ages, on_damage) = match sweep {
        Sweep::Live(ages) => (ages, OnDamage::Keep),
        Sweep::Stopped(on_damage) => (&unshared, on_damage),
    };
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
        temporary += remove_if(&draft, if let Sweep::Live(_) = sweep { is_old } else { |_| true })?;
    }
    for stray in listing.strays.iter().filter(|it| is_unfinished_upload(&it.path)) {
        temporary += remove_if(&stray.path, is_old)?;
    }

    let unnamed = unnamed_blobs(files, &listing, on_damage, progress, &report)?;
    let (mut uploads, mut caveat) = (0, "");
    if report.faults() == 0 {
        uploads = unnamed.keys().map(|path| remove_if(path, is_old)).sum::<io::Result<u64>>()?;
    } else {
        caveat = "; a damaged line may name an upload, so mend it or stop the service and run \
                  `gc --ignore-damage`";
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
    if has_lost_logs && on_damage == OnDamage::Keep {
        bail!(
            "{} is empty although there are actors; is its disk mounted? If there really are no \
             logs, run `gc --ignore-damage`",
            files.folder.path(LOG).display()
        );
    }
    progress.expect(logs.iter().map(Snapshot::len).sum());
    for (number, log) in logs.iter().enumerate() {
        let minds_damage = on_damage == OnDamage::Keep && number < real_logs;
        log.each_checked(files, progress, |line, checked| {
            match checked.content {
                Content::Sound(activity, _) => {
                    let digest = activity.object().and_then(|object| Digest::parse(&object.blob));
                    digest
                        .into_iter()
                        .for_each(|digest| _ = unnamed.remove(files.blob(digest).path()));
                }
                Content::Damaged(damage) if minds_damage => {
                    report.fault(&log.path, line.number, damage)
                }
                _ => {}
            }
            Ok(())
        })?;
    }
    Ok(unnamed)
}
