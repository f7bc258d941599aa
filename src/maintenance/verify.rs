//! The integrity check. It only reads, so it is safe beside a running service.

use std::{collections::HashMap, io};

use ed25519_dalek::VerifyingKey;

use super::{
    Progress, Report,
    recovery::Against,
    require_store,
    scan::{ScannedLog, Scanner, State},
    snapshot::Snapshot,
};
use crate::store::{
    Files,
    actors::{document_path, key_path},
    copies::{LogCopy, Logs},
    disk::Mode,
    layout::{LOG, ledger_path},
    ledger::{Erased, last_erasure, ledger},
    lines::without_bom,
    listing::{Found, Listing},
};

pub fn verify(files: &Files, against: Option<&Against>, progress: &Progress) -> io::Result<Report> {
    let report = Report::default();
    let summary = check(files, against, progress, &report)?;
    Ok(report.saying(summary))
}

/// Adds what it finds to the report, and answers with a summary.
pub(super) fn check(
    files: &Files,
    against: Option<&Against>,
    progress: &Progress,
    report: &Report,
) -> io::Result<String> {
    require_store(&files.folder)?;
    let last = last_erasure(&files.folder)?;
    let (logs, found) = Snapshot::of_every_log(files)?;
    let listing = Listing::of(&files.folder)?;
    progress.expect(
        logs.iter().map(Snapshot::len).chain(listing.blobs.iter().map(|it| it.stat.len)).sum(),
    );

    strays(report, &listing, &found);
    let (public_keys, erasures) = (actors(files, &listing, report), ledger(files)?);
    for (number, _) in erasures.iter().filter(|(_, erasure)| erasure.is_none()) {
        report.fault(&ledger_path(*number), 0, "is missing or damaged");
    }
    let erased = Erased::by(erasures.iter().filter_map(|(_, erasure)| erasure.as_ref()));
    let (scanner, mut activities) =
        (Scanner { files, public_keys: Some(&public_keys), progress }, 0);
    for log in &logs {
        let scanned = scanner.log(log, &[])?;
        activities += scanned.lines.iter().filter(|line| line.state == State::Sound).count();
        lines(files, log, &scanned, &erased, report)?;
    }
    scanner
        .blobs(&listing.blobs)?
        .into_iter()
        .for_each(|(path, fault)| report.fault(&path, 0, fault));
    let unchecked = match against.map(|it| it.check(&scanner, report)).transpose()? {
        None | Some(0) => String::new(),
        Some(count) => format!("; {count} logs could not be checked against the manifest"),
    };
    if last_erasure(&files.folder)? != last {
        return Err(io::Error::other("something was erased during the check; run it again"));
    }
    let (faults, logs, actors, blobs) =
        (report.faults(), logs.len(), public_keys.len(), listing.blobs.len());
    Ok(format!(
        "{faults} faults in {activities} activities, {logs} logs, {actors} actors and {blobs} blobs{unchecked}"
    ))
}

fn lines(
    files: &Files,
    log: &Snapshot,
    scanned: &ScannedLog,
    erased: &Erased,
    report: &Report,
) -> io::Result<()> {
    let (path, number) = (&*log.path, |place: usize| place as u64 + 1);
    if log.whole_lines >= 3
        && without_bom(&files.folder.open(path, Mode::Read)?.read_exactly(0, 3)?).is_empty()
    {
        report.note(path, 1, "begins with a byte order mark, which the Go service cannot read");
    }
    scanned.faults.iter().for_each(|(place, fault)| report.fault(path, number(*place), fault));
    for (place, line) in scanned.lines.iter().enumerate() {
        match line.state {
            State::Unfinished => {
                report.note(path, number(place), "unfinished; the service sets it aside")
            }
            State::Hole => report.note(
                path,
                number(place),
                "is what a power cut left of a write that got no answer",
            ),
            State::Sound if line.has_content && erased.has_line(path, number(place)) => {
                report.fault(
                    path,
                    number(place),
                    "has text although the ledger says that it was erased",
                );
            }
            _ => {}
        }
    }
    for (place, digest) in &scanned.files {
        let blob = files.blob(*digest);
        if files.folder.stat(blob.path())?.is_none() {
            report.fault(path, number(*place), format!("names {}, which is missing", blob.path()));
        }
    }
    Ok(())
}

fn strays(report: &Report, listing: &Listing, logs: &Logs) {
    for Found { path, .. } in &listing.strays {
        report.note(path, 0, "is no part of the store, and is ignored");
    }
    for LogCopy { path, original } in &logs.copies {
        let what = format!("is a copy of {original}, and is ignored; move it out of the store");
        report.note(path, 0, what);
    }
    for path in logs.undecided.iter().flatten() {
        let what = "holds the same lines as a log beside it, and nothing shows which is the \
                        subscription's own; move the copy out of the store";
        report.fault(path, 0, what);
    }
    if listing.logs.is_empty() && !listing.actors.is_empty() {
        report.note(LOG, 0, "is empty although there are actors; is its disk mounted?");
    }
}

/// Answers with the public key of each actor that has a usable document.
fn actors(files: &Files, listing: &Listing, report: &Report) -> HashMap<String, VerifyingKey> {
    let (mut keys, mut public_keys) = (HashMap::new(), HashMap::new());
    for Found { path, .. } in &listing.keys {
        let key = files.read_key(path).inspect_err(|error| report.fault(path, 0, error));
        keys.insert(path, key.ok().flatten().map(|key| key.verifying_key()));
    }
    for Found { path, .. } in &listing.actors {
        let document = files.read_document(path).inspect_err(|error| report.fault(path, 0, error));
        let Ok(Some(document)) = document else { continue };
        let Some(public) = document.public_key().filter(|_| document_path(&document.id) == *path)
        else {
            report.fault(path, 0, "has no valid public key, or is another actor's document");
            continue;
        };
        let key_path = key_path(&document.id);
        match keys.remove(&key_path) {
            None => report.fault(&key_path, 0, "is missing"),
            Some(Some(key)) if key != public => {
                report.fault(&key_path, 0, "is not its actor's key")
            }
            Some(_) => {}
        }
        public_keys.insert(document.id, public);
    }
    for path in keys.keys() {
        report.note(path, 0, "has no actor document; the account's next write makes one");
    }
    public_keys
}
