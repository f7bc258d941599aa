//! Removes temporary files, and uploads that no post ever named. It writes nothing.
//!
//! A publish makes its blob young before it appends. So a blob that is still old at the moment of
//! removal is named by no line that the scan could have missed.

use std::{
    collections::HashSet,
    io,
    time::{Duration, SystemTime},
};

use parking_lot::RwLock;

use super::{Progress, Report, require_store, snapshot::Snapshot};
use crate::{
    identity::Digest,
    store::{Files, blobs::is_blob, disk::Mode, files::BLOBS, lines::Lines},
};

const OLD: Duration = Duration::from_secs(3600);

pub enum Sweep<'a> {
    /// In the service, with [`crate::store::Store::blob_ages`].
    Live(&'a RwLock<()>),
    /// Under the lease, where no temporary file is in use.
    Stopped { ignore_damage: bool },
}

pub fn gc(files: &Files, sweep: Sweep, progress: &Progress) -> io::Result<Report> {
    let folder = &files.folder;
    require_store(folder)?;
    let (cutoff, report) = (SystemTime::now() - OLD, Report::default());
    let (mut removed_bytes, unshared) = (0, RwLock::new(()));
    let ages = if let Sweep::Live(ages) = sweep { ages } else { &unshared };
    let mut remove = |path: &str, only_if_old: bool| {
        progress.advance(0)?;
        let _alone = ages.write();
        let stat = folder.stat(path)?.filter(|stat| !only_if_old || stat.modified < cutoff);
        let Some(stat) = stat else { return Ok(0) };
        removed_bytes += stat.len;
        folder.discard(path).map(|()| 1)
    };

    let (mut unnamed, others): (HashSet<_>, HashSet<_>) =
        folder.list(BLOBS)?.into_iter().partition(|path| is_blob(path));
    let mut temporary = 0;
    for draft in folder.drafts()? {
        temporary += remove(&draft, matches!(sweep, Sweep::Live(_)))?;
    }
    // Another implementation may have left its unfinished uploads beside the blobs.
    for path in others.iter().filter(|path| path.contains("/.") || path.contains("tmp")) {
        temporary += remove(path, true)?;
    }

    let ignore_damage = matches!(sweep, Sweep::Stopped { ignore_damage: true });
    let logs = Snapshot::of_every_log(folder)?;
    progress.expect(logs.iter().map(Snapshot::len).sum());
    for log in &logs {
        let (file, codec) = (folder.open(&log.path, Mode::Read)?, files.codec(&log.path));
        let mut lines = Lines::of(&*file, log.len());
        while let Some(line) = lines.next()? {
            match line.parse(&codec).map(|activity| Digest::parse(&activity?.object?.blob)) {
                Ok(Some(digest)) => drop(unnamed.remove(files.blob(digest).path())),
                Err(damage) if !line.is_unfinished() && !ignore_damage => {
                    report.fault(&log.path, line.number, damage);
                }
                _ => {}
            }
            progress.advance(line.bytes.map_or(0, |bytes| bytes.len() as u64 + 1))?;
        }
    }

    let (mut uploads, mut caveat) = (0, "");
    if report.faults() == 0 {
        uploads = unnamed.iter().map(|path| remove(path, true)).sum::<io::Result<u64>>()?;
    } else {
        caveat = "; a damaged line may name an upload, so mend it or stop the service and run \
                  `gc --ignore-damage`";
    }
    Ok(report.saying(format!(
        "removed {temporary} temporary files and {uploads} uploads, {removed_bytes} bytes in all{caveat}"
    )))
}
