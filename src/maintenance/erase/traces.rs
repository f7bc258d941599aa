//! What gives an erased line away outside its own log.

use std::{
    collections::{BTreeSet, HashSet},
    io, iter,
    ops::ControlFlow,
};

use memchr::memmem;

use super::Eraser;
use crate::{
    activity::{Activity, TextHash},
    maintenance::snapshot::Snapshot,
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
    /// A copy of a tenant's folder looks like another tenant, whose lines are not ours to change.
    pub(super) fn report_copies_in_other_tenants(&self, logs: &[Snapshot]) -> io::Result<()> {
        if self.traces.hashes.is_empty() {
            return Ok(());
        }
        for log in logs.iter().filter(|log| !self.touched.contains(log.tenant())) {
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
