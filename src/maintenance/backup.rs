//! A consistent copy of a store that is being written. It copies bytes as they are, so it needs
//! no key, and the copy of a sealed store is sealed.

use std::io;

use sha2::{Digest, Sha256};

use super::{
    Progress, Report,
    carry::Carry,
    extent::Extent,
    ledger::last_erasure,
    manifest::Manifest,
    require_store,
    snapshot::{Snapshot, read_blocks},
};
use crate::{
    clock,
    error::bail,
    store::{
        Files, Folder, Lease,
        copies::LogCopy,
        disk::{Mode, if_present},
        durable,
        files::{Format, has_data},
        layout::{ACTORS, BLOBS, KEYS, LOG, MANIFEST},
        listing::Listing,
    },
};

struct Backup<'a> {
    store: &'a Folder,
    copy: &'a Folder,
    progress: &'a Progress,
    report: Report,
    copied_bytes: u64,
}

/// `source` may lack the store's key.
pub fn backup(source: &Files, copy: &Folder, progress: &Progress) -> io::Result<Report> {
    let store = &source.folder;
    require_store(store)?;
    let (format, erasures) = (Format::read(store)?, last_erasure(store)?);
    let _lease = prepare(store, copy, &format)?;

    let (logs, found) = Snapshot::of_every_log(source)?;
    let Listing { actors, blobs, keys, ledger, proofs, torn, .. } = Listing::of(store)?;
    // The copy gets them in the order in which the store did, so it is whole after any crash.
    let small = [&torn, &keys, &actors].into_iter().flatten().map(|it| (&*it.path, it.stat.len));
    let files: Vec<_> = blobs.iter().map(|it| (it.path(), it.stat.len)).chain(small).collect();
    progress.expect(logs.iter().map(Snapshot::len).chain(files.iter().map(|it| it.1)).sum());

    let mut backup = Backup { store, copy, progress, report: Report::default(), copied_bytes: 0 };
    for LogCopy { path, original } in &found.copies {
        backup.report.note(path, 0, format!("is a copy of {original}, and was left out"));
    }
    let carry = Carry::plan(source, copy, progress, &backup.report)?;
    for log in Listing::below(copy, LOG)?.logs {
        if store.stat(&log.path)?.is_none() && !carry.removed.contains(&log.path) {
            return Err(backup.diverged(&log.path));
        }
    }
    files.iter().try_for_each(|(path, len)| backup.copy_file(path, *len))?;
    carry.apply((store, &logs), copy, progress)?;
    let shards = logs.iter().map(|log| backup.copy_log(log)).collect::<io::Result<_>>()?;
    if Format::read(store)? != format {
        bail!("the store was converted during the backup; back it up again, to an empty folder");
    } else if last_erasure(store)? != erasures {
        bail!("something was erased during the backup; back up again");
    }
    proofs.iter().chain(&ledger).try_for_each(|it| backup.copy_file(&it.path, it.stat.len))?;
    let manifest = Manifest { format, created: clock::now().coarse(), shards, erasures };
    copy.put(MANIFEST, &serde_json::to_vec_pretty(&manifest)?)?;
    let carried = match carry.erasures {
        0 => String::new(),
        count => format!(", and {count} erasures"),
    };
    Ok(backup.report.saying(format!(
        "backed up {} logs and {} other files to {}; {} bytes were new{carried}",
        logs.len(),
        files.len(),
        copy.root().display(),
        backup.copied_bytes
    )))
}

fn prepare(store: &Folder, copy: &Folder, format: &Format) -> io::Result<Lease> {
    let target = copy.root();
    if store.contains(target) {
        bail!("{} is inside the store; back up to a folder outside it", target.display());
    }
    let lease = Lease::take(copy)?;
    if Format::read(copy)? != *format {
        if has_data(copy)? {
            bail!(
                "{} holds a copy under another key, or none; use an empty folder",
                target.display()
            );
        }
        format.record(copy)?;
    }
    copy.discard_drafts()?;
    [ACTORS, KEYS, LOG, BLOBS].iter().try_for_each(|dir| copy.make_durable_dir(dir))?;
    Ok(lease)
}

impl Backup<'_> {
    /// The copy may be the only good one left, so nothing but an erasure overwrites it.
    fn diverged(&self, path: &str) -> io::Error {
        io::Error::other(format!(
            "the copy in {} has a {path} that the store has lost or changed, and was left as it is; \
             find out which is right, or back up to an empty folder and delete this copy",
            self.copy.root().display()
        ))
    }

    fn copy_file(&mut self, path: &str, len: u64) -> io::Result<()> {
        if let Some(copied) = self.copy.stat(path)? {
            let is_small = path.starts_with(KEYS) || path.starts_with(ACTORS);
            if copied.len != len || is_small && self.copy.read(path)? != self.store.read(path)? {
                self.report.fault(path, 0, "differs from its copy, which was left as it is");
            }
            return self.progress.advance(len);
        }
        // `gc` may have taken an upload that no post names.
        let Some(file) = if_present(self.store.open(path, Mode::Read))? else { return Ok(()) };
        let mut draft = self.copy.draft()?;
        read_blocks((path, &*file), 0..len, self.progress, |_, block| draft.write(block))?;
        self.copied_bytes += len;
        self.copy.place(draft.finish()?, path)
    }

    fn copy_log(&mut self, log: &Snapshot) -> io::Result<Extent> {
        let (path, mut hasher) = (&*log.path, Sha256::new());
        let (file, mut target) =
            (self.store.open(path, Mode::Read)?, self.copy.open_durably(path)?);
        let copied = Snapshot::of(self.copy, log.path.clone())?;
        if copied.whole_lines > log.whole_lines {
            return Err(self.diverged(path));
        }
        read_blocks((path, &*file), 0..copied.whole_lines, self.progress, |offset, block| {
            hasher.update(block);
            let is_same = target.read_exactly(offset, block.len())? == block;
            if is_same { Ok(()) } else { Err(self.diverged(path)) }
        })?;
        if (copied.whole_lines, &copied.tail) == (log.whole_lines, &log.tail) {
            durable::sync_existing(&*target)?;
        } else {
            durable::cut(&mut *target, copied.whole_lines)?;
            let new = copied.whole_lines..log.whole_lines;
            let appended = read_blocks((path, &*file), new, self.progress, |_, block| {
                hasher.update(block);
                target.append(block)
            });
            if let Err(error) = appended.and_then(|()| durable::append(&mut *target, &log.tail)) {
                return durable::cut(&mut *target, copied.whole_lines).and(Err(error));
            }
            self.copied_bytes += log.len() - copied.whole_lines;
        }
        let sha256 = base16ct::lower::encode_string(&hasher.finalize());
        Ok(Extent { path: log.path.clone(), length: log.whole_lines, sha256 })
    }
}
