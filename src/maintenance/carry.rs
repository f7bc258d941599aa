//! Carries erasures into a backup. It is the one case in which a backup gives anything up, so
//! each log is replaced only if the proofs show that erasures are all that happened to it.
//!
//! The copy gets the ledger's new entries last, so after a kill the next backup does this again.

use std::{collections::HashSet, io};

use super::{
    Progress, Report,
    extent::Extent,
    gc::{OnDamage, unnamed_blobs},
    ledger::last_erasure,
    proof::Carried,
    snapshot::{Snapshot, read_blocks},
};
use crate::{
    error::bail,
    store::{
        Files, Folder,
        disk::Mode,
        files::{Format, has_data},
        layout::LEDGER,
        listing::Listing,
    },
};

/// What the erasures that are new to a copy do to it.
#[derive(Default)]
pub struct Carry {
    pub erasures: u64,
    replaced_logs: HashSet<String>,
    pub removed: Vec<String>,
}

impl Carry {
    /// It writes nothing.
    pub fn plan(
        store: &Files,
        copy: &Folder,
        progress: &Progress,
        report: &Report,
    ) -> io::Result<Self> {
        let (known, last) = (last_erasure(copy)?, last_erasure(&store.folder)?);
        let mut is_ahead = known > last;
        for entry in Listing::below(copy, LEDGER)?.ledger {
            is_ahead |= store.folder.stat(&entry.path)?.is_some()
                && store.folder.read(&entry.path)? != copy.read(&entry.path)?;
        }
        if is_ahead {
            bail!(
                "the copy in {} has an erasure that the store lacks, and was left as it is; \
                 repeat that erasure, and back up to an empty folder",
                copy.root().display()
            );
        } else if known == last || !has_data(copy)? {
            return Ok(Self::default());
        }
        let mut old = Listing::of(copy)?;
        let extents = old.logs.iter().map(|log| {
            let length = Snapshot::of(copy, log.path.clone())?.whole_lines;
            progress.expect(length);
            Extent::of(copy, &log.path, length, progress)
        });
        let extents = extents.collect::<io::Result<Vec<_>>>()?;
        let carried = Carried::through_erasures(store, &extents, known)?;
        // A proof says nothing of a log that the copy got later, as after a conversion.
        let expected =
            extents.iter().flat_map(|extent| match carried.erased.contains(&extent.path) {
                true => carried.expected.get(&extent.path).map_or(&[][..], Vec::as_slice),
                false => std::slice::from_ref(extent),
            });
        for extent in expected {
            if let Some(flaw) = extent.flaw_in(&store.folder, progress)? {
                bail!(
                    "the store's {} {flaw}, which no erasure explains, so the copy in {} was left \
                     as it is; find out which is right, or back up to an empty folder and delete \
                     this copy, which keeps what was erased",
                    extent.path,
                    copy.root().display()
                );
            }
        }

        // The ledger cannot name the erased files, so they are found as what the store no longer has.
        let listing = Listing::of(&store.folder)?;
        let in_store: HashSet<_> = listing.data().map(|(path, _)| path).collect();
        old.blobs.retain(|blob| !in_store.contains(blob.path()));
        let mut gone: Vec<_> = if Format::read(&store.folder)? == Format::of(store.key.as_ref()) {
            let unnamed = unnamed_blobs(store, &old, OnDamage::Remove, progress, report)?;
            for lost in old.blobs.iter().filter(|blob| !unnamed.contains_key(blob.path())) {
                report.fault(
                    lost.path(),
                    0,
                    "is named by a post and only the copy has it; put it back",
                );
            }
            unnamed.into_keys().collect()
        } else if old.blobs.iter().all(|blob| carried.removed_blob(blob.path())) {
            old.blobs.iter().map(|blob| blob.path()).collect()
        } else {
            bail!(
                "the copy has files that the store lacks and no erasure names, and only the logs \
                 can tell which may go; set MANGROVE_STORE_KEY_FILE for this one backup"
            );
        };
        gone.extend(old.torn.iter().map(|it| &*it.path).filter(|path| !in_store.contains(path)));

        let is_removed = |path: &&str| carried.erased.contains(*path) && !in_store.contains(path);
        gone.extend(old.logs.iter().map(|log| &*log.path).filter(is_removed));
        let removed = gone.into_iter().map(str::to_owned).collect();
        Ok(Self { erasures: last - known, replaced_logs: carried.erased, removed })
    }

    pub fn apply(
        &self,
        (store, logs): (&Folder, &[Snapshot]),
        copy: &Folder,
        progress: &Progress,
    ) -> io::Result<()> {
        for log in logs.iter().filter(|log| self.replaced_logs.contains(&log.path)) {
            let (file, mut draft) = (store.open(&log.path, Mode::Read)?, copy.draft()?);
            progress.expect(log.whole_lines);
            read_blocks((&log.path, &*file), 0..log.whole_lines, progress, |_, block| {
                draft.write(block)
            })?;
            copy.place(draft.finish()?, &log.path)?;
        }
        copy.remove_all(self.removed.iter().map(String::as_str))
    }
}
