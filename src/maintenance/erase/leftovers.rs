//! The whole files that an erasure removes: posted files, set-aside lines, and stray copies.

use std::{collections::HashSet, io};

use itertools::Itertools;

use super::{ErasurePlan, OnLoss, Order, Sides, Store, plan::Leftover};
use crate::{
    maintenance::{Report, gc::is_unfinished_upload, sides::Side, survey::Survey},
    store::{
        Files,
        layout::{MANIFEST, PROOFS, SIGNERS, tenant_of},
        lines::Lines,
        listing::{Found, Listing},
    },
};

impl ErasurePlan<'_> {
    pub fn add_leftovers(&mut self, sides: &Sides, order: &Order) -> io::Result<()> {
        let files = sides.files[Store];
        self.keep_files_of_other_tenants(sides, order)?;
        for (digest, size) in &mut self.files {
            let stat = files.folder.stat(files.blob(*digest).path())?;
            self.erasure.files += u64::from(stat.is_some());
            *size = stat.map_or(0, |it| it.len);
        }
        self.leftovers = find(files, self, sides.report)?;
        // These go stale: signers.json has the old logs' offsets, and the other two their hashes.
        let outdated = [SIGNERS, MANIFEST, PROOFS].map(String::from);
        let leftovers = self.leftovers.iter().map(|it| it.path.clone());
        self.changes.removals = self.file_paths(files).chain(leftovers).chain(outdated).collect();
        self.changes.erasures = [sides.ledgers.updated(Store), vec![self.erasure.clone()]].concat();
        Ok(())
    }

    /// Keeps the files that other tenants name. Reads their logs only if a file is to be removed.
    fn keep_files_of_other_tenants(&mut self, sides: &Sides, order: &Order) -> io::Result<()> {
        let mut survey = Survey::new(sides.progress);
        for id in sides.tenant_ids()?.difference(&self.tenants) {
            if self.files.is_empty() {
                break;
            }
            for (log, side) in sides.tenant(id)?.snapshots.iter().cartesian_product(Side::BOTH) {
                survey.add(sides.files[side], &log[side])?;
            }
            survey.files.drain().for_each(|digest| _ = self.files.remove(&digest));
        }
        if order.on_loss == OnLoss::Keep && !self.files.is_empty() {
            for (path, line, _) in survey.damage.iter().chain(&survey.losses) {
                let fault = "is damaged or missing, and may name a file that would go";
                sides.report.fault(path, *line, fault);
            }
        }
        Ok(())
    }
}

/// Finds the torn files, stray files and copies of logs that may hold the erased text.
pub fn find(files: &Files, plan: &ErasurePlan, report: &Report) -> io::Result<Vec<Leftover>> {
    let listing = Listing::of(&files.folder)?;
    let mut leftovers = Vec::new();
    let mut remove = |Found { path, stat }: &Found, why| {
        leftovers.push(Leftover { path: path.clone(), len: stat.len, why })
    };
    for torn in &listing.torn {
        if plan.tenants.contains(tenant_of(&torn.path)) || plan.traces.are_in(files, &torn.path)? {
            remove(torn, "a line that was set aside may hold the text");
        }
    }
    // In a sealed store, a copy from before `seal` is still named by its plain digest.
    let names: HashSet<_> =
        plan.file_paths(files).chain(plan.files.keys().map(|it| format!("blobs/{it}"))).collect();
    for stray in &listing.strays {
        // Look for a blob's 64-character name anywhere in the stray file's path.
        let mut windows =
            stray.path.as_bytes().windows(64).filter_map(|it| str::from_utf8(it).ok());
        let may_be_file = !names.is_empty()
            && (is_unfinished_upload(&stray.path)
                || windows.any(|it| names.contains(&format!("blobs/{it}"))));
        if may_be_file || plan.traces.are_in(files, &stray.path)? {
            remove(stray, "it holds a copy of what is erased");
        } else {
            report.note(&stray.path, 0, "is no part of the store, and shows no erased line");
        }
    }

    for log in copies_of_logs(files, &listing, plan, report)? {
        remove(log, "it holds a copy of what is erased");
    }
    Ok(leftovers)
}

/// The copies of logs that hold erased lines. One that is not safe to remove is a fault instead.
fn copies_of_logs<'a>(
    files: &Files,
    listing: &'a Listing,
    plan: &ErasurePlan,
    report: &Report,
) -> io::Result<Vec<&'a Found>> {
    let mut removable = Vec::new();
    let copies = files.logs(listing)?.copies;
    for log in &listing.logs {
        let original = copies.get(&log.path);
        let is_copy = original.is_some()
            || !plan.tenants.contains(tenant_of(&log.path))
                && plan.traces.has_same_first_line(files, &log.path)?;
        if !is_copy || !plan.traces.are_in(files, &log.path)? {
            continue;
        }
        let fault = match original {
            Some(original) if !has_own_lines(files, &log.path, original)? => {
                removable.push(log);
                continue;
            }
            // The supposed copy may be a subscription's real log.
            Some(original) => format!(
                "looks like a copy of {original}, but has lines of its own; move whichever is the \
                 copy out of the store"
            ),
            // A copied tenant folder looks like another tenant, which this erasure must not change.
            None => format!(
                "has the same lines as a log of {}; move whichever tenant's folder is the copy out \
                 of log/ and checked/, in the store and in its backup",
                plan.tenants.iter().join(" or ")
            ),
        };
        report.fault(&log.path, 0, fault);
    }
    Ok(removable)
}

fn has_own_lines(files: &Files, copy: &str, original: &str) -> io::Result<bool> {
    let ids_in = |log| {
        let codec = files.codec(log);
        let mut ids = HashSet::new();
        let mut lines = Lines::open(&files.folder, log, 0)?;
        while let Some(line) = lines.next()? {
            ids.extend(line.parse(&codec).map(|it| it.stamp_and_id().1));
        }
        io::Result::Ok(ids)
    };
    Ok(!ids_in(copy)?.is_subset(&ids_in(original)?))
}
