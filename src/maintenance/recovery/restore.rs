//! `restore`: mends a store from its backup, and undoes nothing. The caller holds the store's lease.

use std::{
    collections::{BTreeSet, HashSet},
    io,
};

use super::{
    Pair,
    Side::{self, Backup, Store},
    actors::Actors,
    copy_file,
    erasures::Erasures,
    manifest::Manifest,
    merge::{Merged, Merger, real_logs},
    stubs::drop_damaged,
};
use crate::{
    activity::Stamp,
    clock,
    error::bail,
    maintenance::{Progress, Report, scan::Scanner, snapshot::Snapshot, verify},
    store::{
        Files, Folder,
        cipher::StoreKey,
        files::{Format, has_data},
        layout::{
            ERASING, FORMAT, LOG, MANIFEST, PROOFS, RESTORING, SIGNERS, ledger_path, record_path,
        },
        ledger::{Erasure, last_erasure},
        listing::Listing,
        transaction::{self, Step, Transaction},
    },
};

/// What to do about a line that neither side has whole.
#[derive(Clone, Copy, PartialEq)]
pub enum OnLoss {
    Keep,
    Drop,
}

/// What a restore has staged so far.
struct Run<'a> {
    files: Pair<&'a Files>,
    staged: &'a Folder,
    progress: &'a Progress,
    report: &'a Report,
    /// Into an empty store everything is copied, and is not worth listing.
    was_empty: bool,
    steps: Vec<Step>,
    lines: usize,
    other_files: usize,
    /// The files that the result's lines name, and those that they did until they were erased.
    named: HashSet<String>,
    erased: HashSet<String>,
}

pub fn restore(
    store: &Folder,
    backup: &Folder,
    key: Option<StoreKey>,
    on_loss: OnLoss,
    progress: &Progress,
) -> io::Result<Report> {
    [ERASING, RESTORING].iter().try_for_each(|name| transaction::finish(store, name))?;
    let (name, was_empty, format) =
        (backup.root().display(), !has_data(store)?, Format::of(key.as_ref()));
    let (source, target) =
        (Files::unchecked(backup.at(""), key.clone()), Files::unchecked(store.at(""), key));
    let files = Pair([&target, &source]);
    let listings = Pair::try_of(|side| Listing::of(&files[side].folder))?;
    for side in Side::BOTH.into_iter().filter(|side| *side == Backup || !was_empty) {
        require_format(files[side], &listings[side], &format)?;
    }
    progress.expect(listings.0.iter().map(Listing::bytes).sum());
    let (actors, erasures) = (Actors::compare(files, true)?, Erasures::compare(files, true)?);
    if let Some(path) = &actors.conflict {
        bail!(
            "{name} is the backup of another store: its {path} is another key; nothing was changed"
        );
    }

    store.discard_drafts()?;
    let (transaction, report) = (Transaction::begin(store)?, Report::default());
    let (steps, named, erased) = Default::default();
    let mut run = Run {
        files,
        staged: &transaction.staged,
        progress,
        report: &report,
        was_empty,
        steps,
        lines: 0,
        other_files: 0,
        named,
        erased,
    };
    let scanners = Pair::of(|side| Scanner {
        files: files[side],
        public_keys: Some(&actors.public_keys),
        progress,
    });
    let merger = Merger { scanners, erasures: &erasures, trusts_backup: false };
    let (paths, mut is_same_store) =
        (Pair::try_of(|side| real_logs(files[side], &report))?, actors.have_one_in_common);
    for path in paths.0.iter().flatten().collect::<BTreeSet<_>>() {
        let snapshots = Pair::try_of(|side| {
            paths[side]
                .get(path)
                .map(|it| Snapshot::of(&files[side].folder, it.clone()))
                .transpose()
        })?;
        let mut merged = merger.merge(path, Pair::of(|side| snapshots[side].as_ref()))?;
        if let Some(number) = merged.diverges_at {
            bail!(
                "{name} has diverged from the store at {path}:{number}, and nothing was changed; to roll back to it, restore into an empty store"
            );
        }
        is_same_store |= merged.has_common_line;
        if on_loss == OnLoss::Drop {
            drop_damaged(&mut merged, &report)?;
        }
        run.stage_log(
            &merged,
            snapshots[Backup].is_some() && snapshots[Store].is_none(),
            &erasures,
        )?;
    }
    if !is_same_store && listings.0.iter().all(|it| !it.actors.is_empty() && !it.logs.is_empty()) {
        bail!(
            "{name} is the backup of another store: the two have no actor and no line in common; nothing was changed"
        );
    }
    actors.to_mend[Store].iter().try_for_each(|path| run.stage_file(path))?;
    run.stage_blobs(scanners, &listings, on_loss)?;
    run.stage_ledger(&erasures, &listings[Store])?;

    let Run { steps, lines, other_files, .. } = run;
    if store.read(FORMAT)? != format.is_sealed().then(|| serde_json::to_vec(&format)).transpose()? {
        format.record(store)?;
    }
    // These describe the logs as they were.
    let outdated = [SIGNERS, MANIFEST, PROOFS].map(|path| Step::Remove(path.to_owned()));
    transaction.commit(RESTORING, steps.into_iter().chain(outdated))?;
    store.make_durable_dir(LOG)?;

    let age = check_manifest(files, &erasures, was_empty, &report)?;
    let checked = verify::check(&target, None, progress, &report)?;
    let advice = if report.faults() > 0 {
        "; neither side has these whole, and `restore --drop-damaged` gives such lines up"
    } else {
        ""
    };
    Ok(report.saying(format!(
        "restored {lines} lines and {other_files} files from {name}{age}; {checked}{advice}"
    )))
}

/// A `format.json` may be what is damaged, so a key that opens a signing key is the right one.
fn require_format(files: &Files, listing: &Listing, format: &Format) -> io::Result<()> {
    let opens_a_key =
        || listing.keys.iter().any(|it| matches!(files.read_key(&it.path), Ok(Some(_))));
    let is_as_stated = Format::read_or(&files.folder, format)? == *format;
    if opens_a_key() || listing.keys.is_empty() && is_as_stated {
        return Ok(());
    }
    Files::open(files.folder.at(""), files.key.clone()).map(drop)
}

impl Run<'_> {
    fn stage_log(&mut self, merged: &Merged, is_new: bool, erasures: &Erasures) -> io::Result<()> {
        let (path, blob) =
            (&merged.path, |digest| self.files[Store].blob(digest).path().to_owned());
        self.named.extend(merged.named_files().map(|(_, digest)| blob(digest)));
        self.erased.extend(merged.erased_files.iter().copied().map(blob));
        if merged.pieces.is_empty() && erasures.erased_by_any.has_removed(path) {
            self.steps.extend([path.clone(), record_path(path)].map(Step::Remove));
        } else if is_new || merged.lines_kept_on(Store) != Some(merged.pieces.len()) {
            merged.write_to(self.staged, self.progress)?;
            // A line whose signature fails stays as the service found it: served, or damaged.
            merged.write_record(self.staged, |side, line| side == Store && line.is_trusted)?;
            self.steps.extend([record_path(path), path.clone()].map(Step::Place));
            self.lines += merged.lacking[Store].len();
            if !self.was_empty {
                self.report.note(
                    path,
                    0,
                    format!(
                        "was mended, with {} lines from the backup",
                        merged.lacking[Store].len()
                    ),
                );
            }
        }
        Ok(())
    }

    fn stage_file(&mut self, path: &str) -> io::Result<()> {
        copy_file(&self.files[Backup].folder, self.staged, path, self.progress)?;
        self.steps.push(Step::Place(path.to_owned()));
        self.other_files += 1;
        if !self.was_empty {
            self.report.note(path, 0, "was missing or damaged, and was taken from the backup");
        }
        Ok(())
    }

    /// A file that no line names comes back only into an empty store, since `gc` or `erase` may have
    /// taken it.
    fn stage_blobs(
        &mut self,
        scanners: Pair<Scanner>,
        listings: &Pair<Listing>,
        on_loss: OnLoss,
    ) -> io::Result<()> {
        let mut damaged = scanners[Store].blobs(&listings[Store].blobs)?;
        let in_store: HashSet<_> = listings[Store].blobs.iter().map(|it| it.path()).collect();
        let is_wanted = |path: &str| {
            damaged.contains_key(path)
                || !in_store.contains(path) && (self.was_empty || self.named.contains(path))
        };
        let wanted: Vec<_> =
            listings[Backup].blobs.iter().filter(|it| is_wanted(it.path())).collect();
        let damaged_in_backup = scanners[Backup].blobs(wanted.iter().copied())?;
        for path in
            wanted.iter().map(|it| it.path()).filter(|path| !damaged_in_backup.contains_key(*path))
        {
            self.stage_file(path)?;
            damaged.remove(path);
        }
        if self.was_empty {
            listings[Backup].torn.iter().try_for_each(|it| self.stage_file(&it.path))?;
        }
        let given_up = damaged.into_keys().filter(|_| on_loss == OnLoss::Drop);
        let unnamed =
            self.erased.iter().cloned().chain(given_up).filter(|path| !self.named.contains(path));
        self.steps.extend(unnamed.map(Step::Remove));
        Ok(())
    }

    /// The erasures that only the backup has had follow the store's own.
    fn stage_ledger(&mut self, erasures: &Erasures, listing: &Listing) -> io::Result<()> {
        erasures.to_mend[Store]
            .iter()
            .try_for_each(|number| self.stage_file(&ledger_path(*number)))?;
        let last = last_erasure(&self.files[Store].folder)?;
        for (number, erasure) in (last + 1..).zip(&erasures.own[Backup]) {
            let erasure = Erasure { number, ..erasure.clone() };
            self.staged.put(&ledger_path(number), &erasure.encode(self.files[Store])?)?;
            self.steps.push(Step::Place(ledger_path(number)));
            self.report.note(&ledger_path(number), 0, &erasure);
            // An unfinished line that was set aside may hold the text.
            let tenants: HashSet<_> =
                erasure.logs.iter().map(|log| log.path.split('/').nth(1)).collect();
            let torn =
                listing.torn.iter().filter(|it| tenants.contains(&it.path.split('/').nth(1)));
            self.steps.extend(torn.map(|it| Step::Remove(it.path.clone())));
        }
        Ok(())
    }
}

/// Names the logs that both sides have lost the end of. For an empty store it answers with a warning.
fn check_manifest(
    files: Pair<&Files>,
    erasures: &Erasures,
    was_empty: bool,
    report: &Report,
) -> io::Result<String> {
    let backup = &files[Backup].folder;
    let manifest =
        Manifest::read(backup, MANIFEST).inspect_err(|error| report.note(MANIFEST, 0, error)).ok();
    let last = last_erasure(backup)?;
    for extent in manifest.iter().flat_map(|it| &it.shards) {
        let is_short = |side: Side| {
            files[side]
                .folder
                .stat(&extent.path)
                .map(|it| it.is_none_or(|stat| stat.len < extent.length))
        };
        let may_have_shrunk = erasures.erased_by_any.has_log(&extent.path)
            && (erasures.count_own(Store) > 0
                || manifest.as_ref().is_some_and(|it| it.erasures < last));
        if !may_have_shrunk && is_short(Backup)? && is_short(Store)? {
            report.fault(
                &extent.path,
                0,
                "is shorter than the backup's manifest says, or gone, on both sides",
            );
        }
    }
    let age = match manifest.and_then(|it| Stamp::parse(&it.created)) {
        _ if !was_empty => return Ok(String::new()),
        Some(created) => format!(
            "was made at {} and is {} old",
            created.coarse(),
            age_in_words(clock::now().seconds_since(created))
        ),
        None => "is unfinished, so its age is unknown".to_owned(),
    };
    Ok(format!(
        ", which {age}. Later revokes, take-backs, blocks and erasures are unknown to it, and must be repeated"
    ))
}

fn age_in_words(seconds: i64) -> String {
    match seconds.max(0) / 60 {
        minutes @ ..120 => format!("{minutes} minutes"),
        minutes @ ..2880 => format!("{} hours", minutes / 60),
        minutes => format!("{} days", minutes / 1440),
    }
}
