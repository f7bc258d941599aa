//! Lists both sides and reports the store's faults, for `verify`, `backup` and `restore`.

use std::{
    collections::{BTreeSet, HashMap},
    io,
};

use super::{Actors, Backup, Log, Pair, Side, Sides, Signatures, State, Store, TenantLogs};
use crate::{
    maintenance::{Progress, parallel::in_parallel},
    store::{
        Files, Listing, Snapshot, disk::if_present, files::Format, layout, listing::FoundBlob,
    },
};

pub struct Inventory<'a> {
    pub sides: Sides<'a>,
    /// False if the store is sealed and its key is unavailable. It can still be backed up.
    pub has_key: bool,
    pub actors: Actors,
    pub listings: Pair<Listing>,
    /// What is wrong with each damaged file, by its path.
    pub damaged_files: Pair<HashMap<String, String>>,
}

impl<'a> Inventory<'a> {
    /// Lists both sides, without checking blobs. Also returns the tenants that could be listed.
    pub fn take(sides: Sides<'a>, ids: &BTreeSet<String>) -> io::Result<(Self, Vec<TenantLogs>)> {
        let store = sides.files[Store];
        let report = sides.report;
        let has_key =
            store.key.is_some() || !Format::read_or(&store.folder, &Format::of(None))?.is_sealed();
        let listed = |id: &String| sides.tenant(id).inspect_err(|it| report.fault(id, 0, it)).ok();
        let tenants: Vec<_> = ids.iter().filter_map(listed).collect();
        sides.progress.expect(tenants.iter().map(|it| it.bytes(Store) + it.bytes(Backup)).sum());
        let actors = Actors::compare(sides.files, has_key)?;
        let listings = Pair::try_of(|side| Listing::of(&sides.files[side].folder))?;
        let damaged_files = Pair::default();
        Ok((Self { sides, has_key, actors, listings, damaged_files }, tenants))
    }

    pub fn check_files(&mut self) -> io::Result<()> {
        let Self { sides: Sides { files, progress, .. }, listings, .. } = &*self;
        let check = |side| damaged_files(files[side], &listings[side].blobs, progress);
        self.damaged_files = Pair::try_of(check)?;
        Ok(())
    }

    /// Whether a side has a posted file, and it is not known to be damaged.
    pub fn has_file(&self, side: Side, path: &str) -> bool {
        self.listings[side].has_blob(path) && !self.damaged_files[side].contains_key(path)
    }

    /// Reads and merges a log. Verifies signatures, except of recorded lines where `trusts_record`.
    pub fn read(&mut self, log: &Pair<Snapshot>, trusts_record: Pair<bool>) -> io::Result<Log<'a>> {
        let all = Signatures::All { actors: &self.actors, trusts_record };
        self.sides.read(log, if self.has_key { all } else { Signatures::WithoutKey })
    }

    /// Reports the store's faults, except those in log lines, which [`Self::report_log`] covers.
    pub fn report_store(&self, tenants: &[TenantLogs]) {
        let Self { sides: Sides { ledgers, report, .. }, actors, .. } = self;
        let listing = &self.listings[Store];
        for stray in &listing.strays {
            report.note(&stray.path, 0, "is no part of the store, and is ignored");
        }
        if listing.logs.is_empty() && !listing.actors.is_empty() {
            report.note(layout::LOG, 0, "is empty although there are actors; is its disk mounted?");
        }
        for (path, original) in tenants.iter().flat_map(|it| &it.in_store.copies) {
            report.note(path, 0, format!("is a copy of {original}, and is ignored; move it away"));
        }
        for path in tenants.iter().flat_map(|it| &it.in_store.undecided).flatten() {
            let what = "holds the same lines as a log beside it, and nothing shows which is the \
                        subscription's own; move the copy out of the store";
            report.fault(path, 0, what);
        }
        for (path, fault) in &actors.faults {
            report.fault_unless(ledgers.erased.is_given_up(path), path, 0, fault);
        }
        let entries = ledgers.damaged(Store).filter(|_| self.has_key).map(layout::ledger_path);
        for path in entries.chain(actors.to_mend[Store].iter().cloned()) {
            report.fault(&path, 0, "is missing or damaged; run `restore`");
        }
        self.damaged_files[Store].iter().for_each(|(path, fault)| report.fault(path, 0, fault));
    }

    /// Reports what is wrong with the store's copy of a log.
    pub fn report_log(&self, log: &Log) -> io::Result<()> {
        let path = &*log.path;
        let found = &log.found[Store];
        let report = self.sides.report;
        found.faults.iter().for_each(|(number, fault)| report.fault(path, *number, fault));
        let note_for_go = |number, what| {
            let advice =
                "the Go service cannot read that, so run `restore` before you go back to it";
            report.note(path, number, format!("{what}; {advice}"));
        };
        let last = found.lines.len() as u64;
        if found.is_unfinished {
            note_for_go(last + 1, "unfinished; the service sets it aside");
        } else if found.snapshot.lacks_newline() {
            note_for_go(last, "lacks its newline, so the next line would be joined to it");
        }
        for line in log.lines.iter().filter(|it| it.is_known_to(Store)) {
            if line.stub.is_some() {
                report.fault(path, line.number, "has text that a ledger says was erased");
            } else if line.state == State::Hole {
                note_for_go(
                    line.number,
                    "is a hole: what a power cut left of a write that got no answer",
                );
            } else if line.has_bom {
                note_for_go(line.number, "begins with a byte order mark");
            }
        }
        for (line, file) in log.named_files().filter(|it| !self.listings[Store].has_blob(&it.1)) {
            let is_given_up = self.sides.ledgers.erased.is_given_up(&line.id.to_string());
            let what = match self.has_file(Backup, &file) {
                true => format!("names {file}, and only the copy has it; run `restore`"),
                false => format!("names {file}, and it is missing"),
            };
            report.fault_unless(is_given_up, path, line.number, what);
        }
        Ok(())
    }
}

/// Reads each blob, and returns the errors by path. A blob that `gc` just removed is no error.
fn damaged_files(
    files: &Files,
    blobs: &[FoundBlob],
    progress: &Progress,
) -> io::Result<HashMap<String, String>> {
    progress.expect(blobs.iter().map(|it| it.stat.len).sum());
    let read = |blob: &FoundBlob| {
        let mut reader = files.open_found(blob)?;
        while !reader.is_done() {
            progress.advance(reader.next_chunk()?.len() as u64)?;
        }
        Ok(())
    };
    let check = |blob: &FoundBlob| {
        let path = blob.path();
        let error = if_present(read(blob)).err()?.to_string();
        Some((path.to_owned(), error.trim_start_matches(&format!("{path}: ")).to_owned()))
    };
    let wanted = blobs.iter().take_while(|_| !progress.is_cancelled());
    let faults = in_parallel(|send| wanted.into_iter().try_for_each(send), check)?;
    progress.advance(0).map(|()| faults.into_iter().flatten().collect())
}
