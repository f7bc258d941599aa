//! The integrity check. It only reads, so it is safe beside a running service.

use std::io;

use super::{
    Progress, Report,
    manifest::Against,
    sides::{Pair, Side, Sides, inventory::Inventory, log::State, no_backup},
};
use crate::store::Files;

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Every signature, and every byte of each file.
    Full,
    /// It trusts the records and the files, which have just been checked.
    Quick,
}

pub fn verify(files: &Files, against: Option<&Against>, progress: &Progress) -> io::Result<Report> {
    let report = Report::default();
    let unchecked = against.map(|it| it.check(files, progress, &report)).transpose()?;
    let mut summary = check(files, Depth::Full, progress, &report)?;
    if let Some(count @ 1..) = unchecked {
        summary += &format!("; {count} logs could not be checked against the manifest");
    }
    if report.faults() > 0 {
        summary += "; `restore` mends a store, and `backup` mends its copy";
    }
    Ok(report.saying(summary))
}

/// Adds what it finds to the report, and answers with a summary.
pub fn check(
    files: &Files,
    depth: Depth,
    progress: &Progress,
    report: &Report,
) -> io::Result<String> {
    let nothing = no_backup(files);
    let sides = Sides::new(files, &nothing, progress)?;
    let ids = sides.tenant_ids()?;
    let (mut all, tenants) = Inventory::take(sides, &ids, true, report)?;
    if depth == Depth::Full {
        all.check_files()?;
    }
    all.report_store(&tenants);
    let (mut activities, mut logs) = (0, 0);
    for snapshots in tenants.iter().flat_map(|it| &it.snapshots) {
        let log = all.read(snapshots, Pair([depth == Depth::Quick; 2]))?;
        all.report_log(&log)?;
        activities += log.lines.iter().filter(|line| line.state == State::Sound).count();
        logs += 1;
    }
    let (faults, actors, blobs) =
        (report.faults(), all.actors.count(), all.listings[Side::Store].blobs.len());
    Ok(format!(
        "{faults} faults in {activities} activities, {logs} logs, {actors} actors and {blobs} blobs"
    ))
}
