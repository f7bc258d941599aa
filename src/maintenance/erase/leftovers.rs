//! The whole files that an erasure removes: posted files, set-aside lines, and stray copies.

use std::{
    collections::{HashMap, HashSet},
    io,
    ops::ControlFlow,
};

use super::plan::Eraser;
use crate::{
    activity::ActivityId,
    maintenance::gc::is_unfinished_upload,
    store::{
        copies::LogCopy,
        layout::{CONTROL, MANIFEST, PROOFS, SIGNERS},
        listing::{Found, Listing},
    },
};

impl Eraser<'_> {
    pub(super) fn remove_leftovers(
        &mut self,
        listing: &Listing,
        copies: &[LogCopy],
    ) -> io::Result<()> {
        let files = self.files;
        let unnamed = self.erased_files.difference(&self.kept_files);
        let by_path: HashMap<_, _> = unnamed
            .clone()
            .map(|digest| (files.blob(*digest).path().to_owned(), *digest))
            .collect();
        // In a sealed store, a copy from before `seal` still has the digest for its name.
        let plain_blobs: HashSet<_> = unnamed.map(|digest| format!("blobs/{digest}")).collect();
        for blob in &listing.blobs {
            let Some(digest) = by_path.get(blob.path()) else { continue };
            self.plan.files.insert(*digest, blob.stat.len);
            if self.staging.is_none() {
                self.report.note(blob.path(), 0, "would be removed: no other post names it");
            }
        }
        let shared = self.erased_files.len() - by_path.len();
        if shared > 0 {
            self.report.note(
                "blobs",
                0,
                format!("{shared} files stay, since other posts name them"),
            );
        }

        for Found { path, stat } in &listing.torn {
            let tenant = path.split('/').nth(1).unwrap_or_default();
            if self.has_line(path, |text| self.may_be_targets(tenant, text))? {
                self.remove(path, stat.len, "an unfinished line may hold the text");
            }
        }
        let logs = listing.logs.iter().filter_map(|log| {
            Some((log, Some(&*copies.iter().find(|it| it.path == log.path)?.original)))
        });
        for (Found { path, stat }, original) in
            logs.chain(listing.strays.iter().map(|it| (it, None)))
        {
            // A blob's name has 64 characters, wherever in a stray's path it is.
            let has_blobs_name = || {
                let names = path.as_bytes().windows(64).filter_map(|it| str::from_utf8(it).ok());
                names
                    .map(|name| format!("blobs/{name}"))
                    .any(|it| by_path.contains_key(&it) || plain_blobs.contains(&it))
            };
            let may_be_the_file =
                !by_path.is_empty() && (is_unfinished_upload(path) || has_blobs_name());
            if may_be_the_file || self.traces.are_in(files, path)? {
                // What was taken for a copy may be a subscription's own log.
                if let Some(original) = original
                    && !self.ids_in(path)?.is_subset(&self.ids_in(original)?)
                {
                    let what = format!(
                        "looks like a copy of {original}, but has lines of its own; move \
                         whichever is the copy out of the store"
                    );
                    self.report.fault(path, 0, what);
                    continue;
                }
                self.remove(path, stat.len, "it holds a copy of what is erased");
            } else {
                self.report.note(
                    path,
                    0,
                    "is no part of the store, and has no erased line that can be read",
                );
            }
        }

        // signers.json caches offsets that the rewrite invalidated. A report may name a file by its
        // digest, and a manifest or a proof of version 1.1 has hashes of the old logs.
        if !self.plan.logs.is_empty() {
            for path in [SIGNERS, MANIFEST, PROOFS, &format!("{CONTROL}/reports")].map(String::from)
            {
                self.plan.removals.extend(files.folder.stat(&path)?.map(|_| path));
            }
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, path: &str, len: u64, why: &str) {
        let verb = if self.staging.is_some() { "is removed" } else { "would be removed" };
        self.report.note(path, 0, format!("{verb}: {why}"));
        self.plan.freed_bytes += len as i64;
        self.plan.removals.push(path.to_owned());
    }

    /// `matches` gets each line as it opens, or else as it is stored.
    fn has_line(&self, path: &str, matches: impl Fn(&[u8]) -> bool) -> io::Result<bool> {
        let (codec, mut is_found) = (self.files.codec(path), false);
        self.files.each_line(path, |line| {
            let stored = line.bytes.unwrap_or_default();
            is_found = matches(&codec.decode(stored).unwrap_or(stored.into()));
            Ok(if is_found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(is_found)
    }

    fn ids_in(&self, log: &str) -> io::Result<HashSet<ActivityId>> {
        let (codec, mut ids) = (self.files.codec(log), HashSet::new());
        self.files.each_line(log, |line| {
            ids.extend(line.parse(&codec).ok().flatten().map(|it| it.stamp_and_id().1));
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(ids)
    }
}
