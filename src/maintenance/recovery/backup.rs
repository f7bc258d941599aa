//! `backup`: a checked copy of a store that may be being written. The copy of a sealed store is sealed.

use std::{
    collections::{BTreeMap, HashSet},
    io, thread,
    time::Duration,
};

use super::{
    Pair,
    Side::{self, Backup, Store},
    actors::Actors,
    copy_file,
    erasures::Erasures,
    manifest::{Extent, Manifest},
    merge::{Merged, Merger, real_logs},
};
use crate::{
    clock,
    error::bail,
    maintenance::{
        Progress, Report, require_store,
        scan::{Scanner, State},
        snapshot::Snapshot,
    },
    store::{
        Files, Folder, Lease, durable,
        files::{Format, has_data},
        layout::{
            ACTORS, BLOBS, CONTROL, FORMAT, KEYS, LEASE, LOG, MANIFEST, PROOFS, SIGNERS,
            ledger_path, record_path,
        },
        ledger::{Erasure, last_erasure},
        listing::Listing,
    },
};

struct Run<'a> {
    files: Pair<&'a Files>,
    merger: Merger<'a>,
    progress: &'a Progress,
    report: &'a Report,
    copied_bytes: u64,
    /// The files that the copy's lines name, and those that they did until they were erased.
    named: HashSet<String>,
    erased: HashSet<String>,
    /// Whether every line of the copy could be read and is in the store, so that `named` is complete.
    is_whole: bool,
    /// Whether each erasure has reached every log of the copy.
    has_carried: bool,
}

/// `source` may lack the store's key.
pub fn backup(source: &Files, target: &Folder, progress: &Progress) -> io::Result<Report> {
    let _lease = lock(&source.folder, target, progress)?;
    back_up(source, target, None, progress)
}

/// Fails unless the backup has every erasure afterwards. `newest` is the last one, and the files that
/// it removed. If the backup lacks only that, nothing is read but the logs that it changed.
pub fn carry_erasures(
    source: &Files,
    target: &Folder,
    newest: Option<(&Erasure, &[String])>,
    progress: &Progress,
) -> io::Result<()> {
    let _lease = lock(&source.folder, target, progress)?;
    let (last, manifest) = (last_erasure(&source.folder)?, Manifest::read(target, MANIFEST).ok());
    if last == 0
        || manifest.as_ref().is_some_and(|it| it.erasures == last) && last_erasure(target)? == last
    {
        return Ok(());
    }
    let part = newest
        .zip(manifest)
        .filter(|((erasure, _), manifest)| erasure.number == last && manifest.erasures + 1 == last);
    let part = part.map(|((erasure, removed_files), manifest)| Part {
        logs: erasure.logs.iter().map(|it| &*it.path).collect(),
        removed_files,
        manifest,
    });
    let report = back_up(source, target, part, progress)?;
    if last_erasure(target)? < last {
        bail!("{}", report.to_string().lines().take(3).collect::<Vec<_>>().join("; "));
    }
    Ok(())
}

/// What one erasure changed, and the manifest that stands for the rest.
struct Part<'a> {
    logs: HashSet<&'a str>,
    removed_files: &'a [String],
    manifest: Manifest,
}

fn back_up(
    source: &Files,
    target: &Folder,
    part: Option<Part>,
    progress: &Progress,
) -> io::Result<Report> {
    let (store, report) = (&source.folder, Report::default());
    let is_included = |log: &str| part.as_ref().is_none_or(|it| it.logs.contains(log));
    let (format, last) = (Format::read(store)?, last_erasure(store)?);
    prepare(store, target, &format)?;
    let copy = Files::unchecked(target.at(""), source.key.clone());
    let (files, has_key) = (Pair([source, &copy]), !format.is_sealed() || source.key.is_some());

    // A key or a file is on disk before the line that needs it, so the logs are looked at first.
    let mut logs = BTreeMap::<_, Pair<Option<Snapshot>>>::new();
    let (mut unreadable, mut left_out) = (Vec::new(), HashSet::new());
    for side in [Store, Backup] {
        for path in real_logs(files[side], &report)? {
            if !is_included(&path) {
                left_out.insert(path);
                continue;
            }
            match Snapshot::of(&files[side].folder, path.clone()) {
                Ok(snapshot) => logs.entry(path).or_default()[side] = Some(snapshot),
                Err(error) => report.fault(unreadable.push_mut(path), 0, error),
            }
        }
    }
    logs.retain(|path, _| !unreadable.contains(path));
    let listings = Pair::try_of(|side| Listing::of(&files[side].folder))?;
    progress.expect(listings.0.iter().map(Listing::bytes).sum());
    let (actors, erasures) = (Actors::compare(files, has_key)?, Erasures::compare(files, has_key)?);
    let name = target.root().display();
    if actors.conflict.is_some()
        || !actors.have_one_in_common && listings.0.iter().all(|it| !it.actors.is_empty())
    {
        bail!("{name} is the backup of another store, and was left as it is; use an empty folder");
    } else if !erasures.own[Backup].is_empty() || last_erasure(target)? > last {
        bail!(
            "the copy in {name} has an erasure that the store lacks, and was left as it is; run `restore`"
        );
    }

    let public_keys = has_key.then_some(&actors.public_keys);
    let scanners = Pair::of(|side| Scanner { files: files[side], public_keys, progress });
    let merger = Merger { scanners, erasures: &erasures, trusts_backup: true };
    let (named, erased, is_whole) =
        (HashSet::new(), HashSet::new(), has_key && unreadable.is_empty() && part.is_none());
    let mut run = Run {
        files,
        merger,
        progress,
        report: &report,
        copied_bytes: 0,
        named,
        erased,
        is_whole,
        has_carried: unreadable.is_empty(),
    };
    // The copy gets everything in the order in which the store did, so it is whole after any crash.
    run.copy_actors(&actors)?;
    let damaged = run.copy_blobs(&listings, part.is_some())?;
    let mut shards: Vec<_> = part
        .iter()
        .flat_map(|it| &it.manifest.shards)
        .filter(|it| !is_included(&it.path))
        .cloned()
        .collect();
    for (path, snapshots) in &logs {
        shards.extend(run.copy_log(path, Pair::of(|side| snapshots[side].as_ref()), &damaged)?);
    }
    if Format::read(store)? != format {
        bail!("the store was converted during the backup; back it up again, to an empty folder");
    } else if last_erasure(store)? != last {
        bail!("something was erased during the backup; back up again");
    }
    if let Some(part) = &part {
        run.erased = part.removed_files.iter().cloned().collect();
    }
    run.remove_leftovers(&listings, |path| {
        logs.contains_key(path) || left_out.contains(path) || unreadable.iter().any(|it| it == path)
    })?;
    run.copy_ledger(last)?;
    let manifest = Manifest {
        format,
        created: part.map_or_else(|| clock::now().coarse(), |it| it.manifest.created),
        shards,
        erasures: last_erasure(target)?,
    };
    target.put(MANIFEST, &serde_json::to_vec_pretty(&manifest)?)?;
    // A backup may see the store read-only. The service then removes them when it starts.
    let _ = store.discard(PROOFS);

    let (faults, new) = (report.faults(), run.copied_bytes);
    let carried = match erasures.count_own(Store) {
        count if count > 0 && run.has_carried => format!(", and {count} erasures"),
        _ => String::new(),
    };
    let others = listings[Store].data().count() - listings[Store].logs.len();
    let mut summary = format!(
        "backed up {} logs and {others} other files to {name}; {new} bytes were new{carried}",
        manifest.shards.len()
    );
    if faults > 0 {
        summary += &format!("; {faults} faults");
    }
    if !has_key {
        summary += "; without MANGROVE_STORE_KEY_FILE it could not check signatures, keys, files or the ledger";
    }
    Ok(report.saying(summary))
}

/// Takes the right to write a backup. It waits for another backup that is under way.
fn lock(store: &Folder, target: &Folder, progress: &Progress) -> io::Result<Lease> {
    require_store(store)?;
    let name = target.root().display();
    if store.contains(target.root()) || target.contains(store.root()) {
        bail!("{name} is inside the store, or holds it; back up to a folder apart from it");
    }
    let path = std::path::absolute(target.root())?;
    let (existing, real) =
        path.ancestors().find_map(|it| Some((it, it.canonicalize().ok()?))).unzip();
    for dir in real.iter().flat_map(|it| it.ancestors()).skip(usize::from(existing == Some(&path)))
    {
        if dir.join(LOG).is_dir() && [MANIFEST, LEASE].iter().any(|it| dir.join(it).is_file()) {
            bail!(
                "{name} is inside the backup or store {}, where no erasure would reach it",
                dir.display()
            );
        }
    }
    loop {
        match Lease::take(target) {
            // A service never lets go, and it alone has a control folder.
            Err(error)
                if error.kind() == io::ErrorKind::WouldBlock && target.stat(CONTROL)?.is_none() =>
            {
                progress.advance(0)?;
                thread::sleep(Duration::from_millis(100));
            }
            outcome => return outcome,
        }
    }
}

fn prepare(store: &Folder, target: &Folder, format: &Format) -> io::Result<()> {
    if Format::read_or(target, format)? != *format && has_data(target)? {
        bail!(
            "{} holds a copy under another key, or none; use an empty folder",
            target.root().display()
        );
    }
    if store.read(FORMAT)? != target.read(FORMAT)? {
        format.record(target)?;
    }
    target.discard_drafts()?;
    [ACTORS, KEYS, LOG, BLOBS].iter().try_for_each(|dir| target.make_durable_dir(dir))
}

impl Run<'_> {
    fn copy(&mut self, path: &str) -> io::Result<()> {
        let (store, copy) = (&self.files[Store].folder, &self.files[Backup].folder);
        if copy.stat(path)?.is_some() {
            self.report.note(path, 0, "was damaged in the copy, and is mended");
        }
        self.copied_bytes += copy_file(store, copy, path, self.progress)?;
        Ok(())
    }

    fn copy_actors(&mut self, actors: &Actors) -> io::Result<()> {
        actors.report_faults(self.report);
        actors.to_mend[Store]
            .iter()
            .for_each(|path| self.report.fault(path, 0, ONLY_THE_COPY_HAS_IT));
        actors.to_mend[Backup].iter().try_for_each(|path| self.copy(path))
    }

    /// Answers with the files that the copy has, and only damaged.
    fn copy_blobs(
        &mut self,
        listings: &Pair<Listing>,
        checks_only_new: bool,
    ) -> io::Result<HashSet<String>> {
        let in_copy: BTreeMap<_, _> = listings[Backup].data().collect();
        let to_check = |side: Side| {
            listings[side]
                .blobs
                .iter()
                .filter(|it| !checks_only_new || !in_copy.contains_key(it.path()))
        };
        let mut damaged = Pair::try_of(|side| self.merger.scanners[side].blobs(to_check(side)))?;
        let torn = listings[Store].torn.iter().map(|it| (&*it.path, it.stat.len));
        for (path, len) in
            listings[Store].blobs.iter().map(|it| (it.path(), it.stat.len)).chain(torn)
        {
            if let Some(fault) = damaged[Store].get(path) {
                self.report.fault(path, 0, format!("{fault}, and was not copied"));
            } else if damaged[Backup].remove(path).is_some() || !in_copy.contains_key(path) {
                self.copy(path)?;
            } else if in_copy[path] != len {
                self.report.fault(path, 0, "differs from its copy, which was left as it is");
            }
        }
        Ok(std::mem::take(&mut damaged[Backup]).into_keys().collect())
    }

    /// Answers with the copy's extent, unless it has no such log any more.
    fn copy_log(
        &mut self,
        path: &str,
        snapshots: Pair<Option<&Snapshot>>,
        damaged_blobs: &HashSet<String>,
    ) -> io::Result<Option<Extent>> {
        let (merged, copy) = (self.merger.merge(path, snapshots)?, &self.files[Backup].folder);
        if let Some(number) = merged.diverges_at {
            self.report.fault(path, number, "is lost or changed, which no erasure explains, so this log's copy was left as it is; find out which is right, or back up to an empty folder and delete this copy");
            self.is_whole = false;
            self.has_carried &= !self.merger.erasures.has_own_in(Store, path);
        } else {
            self.note_findings(&merged, damaged_blobs)?;
            if snapshots[Store].is_none() && merged.pieces.is_empty() {
                let dir = durable::parent(path);
                return copy
                    .remove_all([
                        if copy.list(dir)? == [path] { dir } else { path },
                        &record_path(path),
                    ])
                    .map(|()| None);
            }
            self.copied_bytes += self.write_log(&merged)?;
            merged.write_record(copy, |_, _| false)?;
        }
        Extent::of(copy, path, Snapshot::of(copy, path.to_owned())?.whole_lines, self.progress)
            .map(Some)
    }

    fn note_findings(
        &mut self,
        merged: &Merged,
        damaged_blobs: &HashSet<String>,
    ) -> io::Result<()> {
        let (path, report) = (&*merged.path, self.report);
        merged.logs[Store]
            .faults
            .iter()
            .for_each(|(place, fault)| report.fault(path, *place as u64 + 1, fault));
        if let [first, ..] = merged.lacking[Store][..] {
            let count = merged.lacking[Store].len();
            report.fault(path, first, format!("{count} lines from here on are lost or changed in the store, and the copy keeps them; run `restore`"));
        }
        let is_lost = |piece: &_| merged.state(piece) == State::Damaged;
        for (number, piece) in (1..).zip(&merged.pieces).filter(|(_, it)| is_lost(it)) {
            if merged.source(piece).is_some_and(|(side, _)| side == Backup) {
                report.fault(path, number, "is damaged in the copy, and the store lacks it");
            }
        }
        if !merged.logs[Backup].faults.is_empty() && !merged.pieces.iter().any(is_lost) {
            report.note(path, 0, "was damaged in the copy, and is mended");
        }
        self.is_whole &= merged.lacking[Store].is_empty() && !merged.pieces.iter().any(is_lost);
        let blob = |digest| self.files[Store].blob(digest).path().to_owned();
        self.erased.extend(merged.erased_files.iter().copied().map(blob));
        for (number, digest) in merged.named_files() {
            let (blob, has) = (blob(digest), |side, blob: &str| {
                self.files[side].folder.stat(blob).map(|it| it.is_some())
            });
            if !has(Store, &blob)? {
                let is_in_copy = has(Backup, &blob)? && !damaged_blobs.contains(&blob);
                let what = if is_in_copy {
                    "only the copy has it; run `restore`"
                } else {
                    "it is missing"
                };
                report.fault(path, number, format!("names {blob}, and {what}"));
            }
            self.named.insert(blob);
        }
        Ok(())
    }

    /// It appends where it can, and otherwise replaces the file.
    fn write_log(&self, merged: &Merged) -> io::Result<u64> {
        let copy = &self.files[Backup].folder;
        let Some(kept) = merged.lines_kept_on(Backup) else {
            return merged.write_to(copy, self.progress);
        };
        let end =
            merged.logs[Backup].lines[..kept].last().map_or(0, |line| line.offset + line.len + 1);
        let mut file = copy.open_durably(&merged.path)?;
        let mut append = || {
            // A whole last line may lack its newline.
            if file.len()? < end {
                file.append(b"\n")?
            } else {
                file.truncate(end)?
            }
            let bytes = merged.write_from(kept, self.progress, |block| file.append(block))?;
            durable::append(&mut *file, b"").map(|()| bytes)
        };
        append().or_else(|error| {
            durable::cut(
                &mut *file,
                end.min(merged.logs[Backup].lines.last().map_or(0, |it| it.offset + it.len + 1)),
            )
            .and(Err(error))
        })
    }

    /// Takes out of the copy what `erase` and `gc` took out of the store.
    fn remove_leftovers(
        &mut self,
        listings: &Pair<Listing>,
        is_real_log: impl Fn(&str) -> bool,
    ) -> io::Result<()> {
        let in_store: HashSet<_> = listings[Store].data().map(|(path, _)| path).collect();
        let is_erasing = self.merger.erasures.count_own(Store) > 0;
        let blobs = listings[Backup].blobs.iter().map(|it| it.path());
        let (mut gone, kept): (Vec<_>, Vec<_>) = blobs
            .filter(|it| !in_store.contains(it) && !self.named.contains(*it))
            .partition(|it| {
                self.is_whole && !listings[Store].actors.is_empty()
                    || self.has_carried && self.erased.contains(*it)
            });
        if let (Some(path), true) = (kept.first(), is_erasing && !self.merger.has_key()) {
            self.report.fault(path, 0, "may be an erased file, and only the logs can tell; set MANGROVE_STORE_KEY_FILE and back up again");
            self.has_carried = false;
        }
        if is_erasing {
            let others =
                listings[Backup].torn.iter().chain(&listings[Backup].logs).map(|it| &*it.path);
            gone.extend(others.filter(|path| !in_store.contains(path) && !is_real_log(path)));
            gone.push(SIGNERS);
        }
        self.files[Backup].folder.remove_all(gone.into_iter().chain([PROOFS]))
    }

    /// The ledger comes last, so that after a kill or a fault the next backup carries its erasures again.
    fn copy_ledger(&mut self, last: u64) -> io::Result<()> {
        let (erasures, has_key) = (self.merger.erasures, self.merger.has_key());
        let damaged = erasures.unreadable[Store].iter().filter(|_| has_key);
        damaged.for_each(|it| self.report.fault(&ledger_path(*it), 0, "is missing or damaged"));
        erasures.to_mend[Store]
            .iter()
            .for_each(|it| self.report.fault(&ledger_path(*it), 0, ONLY_THE_COPY_HAS_IT));
        if !self.has_carried {
            return Ok(());
        }
        for path in (1..=last).filter(|it| !erasures.to_mend[Store].contains(it)).map(ledger_path) {
            let len = |side| self.files[side].folder.stat(&path).map(|it| it.map(|stat| stat.len));
            let is_damaged = erasures.to_mend[Backup].iter().any(|it| ledger_path(*it) == path);
            // After a restore, an entry may have another number in the store.
            if len(Backup)?.is_none() || has_key && (is_damaged || !erasures.own[Store].is_empty())
            {
                self.copied_bytes += copy_file(
                    &self.files[Store].folder,
                    &self.files[Backup].folder,
                    &path,
                    self.progress,
                )?;
            }
        }
        Ok(())
    }
}

const ONLY_THE_COPY_HAS_IT: &str =
    "is missing or damaged in the store, and the copy has it; run `restore`";
