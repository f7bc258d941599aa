//! What gives an erased line away outside its own log.

use std::{
    collections::{BTreeSet, HashSet},
    io, iter,
    ops::ControlFlow,
};

use memchr::memmem;

use super::plan::Eraser;
use crate::{
    activity::{Activity, TextHash},
    maintenance::{fold::TenantLogs, snapshot::Snapshot},
    store::{Files, lines::Line},
};

#[derive(Default)]
pub struct Traces {
    hashes: HashSet<TextHash>,
    /// The logs that the lines are in. A sealed copy of a line opens only under its log's path.
    logs: BTreeSet<String>,
}

/// Identifies a line by its time and id. The id alone would not do, since a member can quote it.
fn identity(activity: &Activity) -> TextHash {
    let (stamp, id) = activity.stamp_and_id();
    TextHash::of(format!("{stamp} {id}"))
}

fn stored(line: &Line) -> TextHash {
    TextHash::of(line.bytes.unwrap_or_default().trim_ascii())
}

impl Traces {
    pub fn add_activity(&mut self, log: &str, activity: &Activity) {
        self.hashes
            .extend([TextHash::of(activity.stamp_and_id().1.to_string()), identity(activity)]);
        self.logs.insert(log.to_owned());
    }

    pub fn add_stored(&mut self, line: &Line) {
        self.hashes.insert(stored(line));
    }

    /// For a file that is not one of the store's, and may have any form.
    pub fn are_in(&self, files: &Files, path: &str) -> io::Result<bool> {
        let paths = iter::once(path).chain(self.logs.iter().map(String::as_str));
        let (codecs, mut is_found) = (Vec::from_iter(paths.map(|it| files.codec(it))), false);
        files.each_line(path, |line| {
            let bytes = line.bytes.unwrap_or_default();
            let text = codecs.iter().find_map(|codec| codec.decode(bytes).ok());
            is_found = self.hashes.contains(&stored(line))
                || self.has_an_id_in(text.as_deref().unwrap_or(bytes));
            Ok(if is_found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(is_found)
    }

    fn has_an_id_in(&self, text: &[u8]) -> bool {
        const PREFIX: &[u8] = b"mangrove:act:";
        memmem::find_iter(text, PREFIX).any(|start| {
            let rest = text[start + PREFIX.len()..].iter();
            let len = PREFIX.len() + rest.take_while(|byte| byte.is_ascii_alphanumeric()).count();
            self.hashes.contains(&TextHash::of(&text[start..start + len]))
        })
    }
}

impl Eraser<'_> {
    /// The other tenants that have a log which begins like one of the `originals`' logs.
    pub(super) fn copies_of<'t>(
        &self,
        originals: &[TenantLogs],
        tenants: &[TenantLogs<'t>],
    ) -> io::Result<Vec<TenantLogs<'t>>> {
        let logs = || originals.iter().flat_map(|it| it.logs);
        let beginning = |log: &Snapshot| {
            let mut first = None;
            self.files.each_line(&log.path, |line| {
                let mut codecs = iter::once(&*log.path)
                    .chain(logs().map(|it| &*it.path))
                    .map(|it| self.files.codec(it));
                first = codecs
                    .find_map(|codec| line.parse(&codec).ok())
                    .map_or(Some(stored(line)), |it| it.as_ref().map(identity));
                Ok(if first.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })?;
            io::Result::Ok(first)
        };
        let beginnings = logs().map(beginning).collect::<io::Result<HashSet<_>>>()?;
        let (originals, mut copies): (HashSet<_>, _) =
            (originals.iter().map(|it| it.id).collect(), Vec::new());
        for tenant in tenants.iter().filter(|it| !originals.contains(it.id)) {
            let own = tenant.logs.iter().map(beginning).collect::<io::Result<Vec<_>>>()?;
            copies.extend(
                own.iter().any(|it| it.is_some() && beginnings.contains(it)).then_some(*tenant),
            );
        }
        Ok(copies)
    }

    /// A copy of a tenant's folder looks like another tenant, whose lines are not ours to change.
    pub(super) fn report_copies_in_other_tenants(&self, tenants: &[TenantLogs]) -> io::Result<()> {
        if self.traces.hashes.is_empty() {
            return Ok(());
        }
        let touched: Vec<_> =
            tenants.iter().copied().filter(|it| self.touched.contains(it.id)).collect();
        for log in self.copies_of(&touched, tenants)?.iter().flat_map(|it| it.logs) {
            let (codec, mut first) = (self.files.codec(&log.path), None);
            self.progress.expect(log.len());
            log.each_line(&self.files.folder, self.progress, |line| {
                let trace = match line.parse(&codec) {
                    Ok(Some(it)) if self.erased.is_stub(&log.path, line.number, &it) => None,
                    Ok(activity) => activity.as_ref().map(identity),
                    Err(_) => Some(stored(line)),
                };
                if trace.is_some_and(|it| self.traces.hashes.contains(&it)) {
                    first.get_or_insert(line.number);
                }
                Ok(())
            })?;
            if let Some(number) = first {
                let what = "is a copy of a line that is to be erased; move it out of the store";
                self.report.fault(&log.path, number, what);
            }
        }
        Ok(())
    }
}
