//! The whole files that an erasure removes: posted files, set-aside lines, and stray copies.

use std::{collections::HashSet, io, ops::ControlFlow};

use memchr::memmem;

use super::Search;
use crate::{
    activity::Key,
    maintenance::gc::is_unfinished_upload,
    store::{
        copies::LogCopy,
        files::{CONTROL, SIGNERS},
        listing::{Found, Listing},
    },
};

impl Search<'_> {
    pub(super) fn remove_leftovers(
        &mut self,
        listing: &Listing,
        copies: &[LogCopy],
    ) -> io::Result<()> {
        let files = self.files;
        let unnamed = self.erased_files.difference(&self.kept_files);
        let blobs: HashSet<_> =
            unnamed.map(|digest| files.blob(*digest).path().to_owned()).collect();
        for blob in listing.blobs.iter().filter(|blob| blobs.contains(blob.path())) {
            self.plan.files += 1;
            self.remove(blob.path(), blob.stat.len, "no other post names it");
        }
        let shared = self.erased_files.len() - blobs.len();
        if shared > 0 {
            self.report.note(
                "blobs",
                0,
                format!("{shared} files stay, since other posts name them"),
            );
        }

        for Found { path, stat } in &listing.torn {
            let tenant = path.split('/').nth(1).unwrap_or_default();
            if self.has_line(path, |_, text| self.may_be_targets(tenant, text))? {
                self.remove(path, stat.len, "an unfinished line may hold the text");
            }
        }
        let copies = listing.logs.iter().filter(|log| copies.iter().any(|it| it.path == log.path));
        for (Found { path, stat }, is_log) in
            copies.map(|it| (it, true)).chain(listing.strays.iter().map(|it| (it, false)))
        {
            // A blob's name has 64 characters, wherever in a stray's path it is.
            let has_blobs_name = || {
                let mut names =
                    path.as_bytes().windows(64).filter_map(|it| str::from_utf8(it).ok());
                names.any(|name| blobs.contains(&format!("blobs/{name}")))
            };
            let may_be_the_file =
                !blobs.is_empty() && (is_unfinished_upload(path) || has_blobs_name());
            if may_be_the_file
                || self.has_line(path, |stored, text| self.is_erased(stored, text))?
            {
                self.remove(path, stat.len, "it holds a copy of what is erased");
                if is_log && let Some(staging) = &mut self.staging {
                    staging.proof.removed_log(path)?;
                }
            } else {
                self.report.note(
                    path,
                    0,
                    "is no part of the store, and has no erased line that can be read",
                );
            }
        }

        // The first has offsets into the old logs, and a report may name a file by its digest.
        if !self.plan.logs.is_empty() {
            for path in [SIGNERS.to_owned(), format!("{CONTROL}/reports")] {
                self.plan.removals.extend(files.folder.stat(&path)?.map(|_| path));
            }
        }
        Ok(())
    }

    fn remove(&mut self, path: &str, len: u64, why: &str) {
        let verb = if self.staging.is_some() { "is removed" } else { "would be removed" };
        self.report.note(path, 0, format!("{verb}: {why}"));
        self.plan.freed_bytes += len as i64;
        self.plan.removals.push(path.to_owned());
    }

    /// `matches` gets each line as it is stored, and as it opens if it does.
    fn has_line(&self, path: &str, matches: impl Fn(&[u8], &[u8]) -> bool) -> io::Result<bool> {
        let (codec, mut is_found) = (self.files.codec(path), false);
        self.files.each_line(path, |line| {
            let stored = line.bytes.unwrap_or_default();
            is_found = matches(stored, &codec.decode(stored).unwrap_or(stored.into()));
            Ok(if is_found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(is_found)
    }

    /// An editor's swap file has lines anywhere in it, so each id in the text is looked up.
    fn is_erased(&self, stored: &[u8], text: &[u8]) -> bool {
        const ID: &[u8] = br#""id":""#;
        let ids = memmem::find_iter(text, ID);
        let ids = ids.filter_map(|at| text[at + ID.len()..].split(|byte| *byte == b'"').next());
        let mut traces = ids.chain([stored.trim_ascii()]).map(Key::of);
        self.traces.as_ref().is_some_and(|erased| traces.any(|it| erased.contains(&it)))
    }
}
