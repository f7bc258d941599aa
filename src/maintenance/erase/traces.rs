//! Recognises copies of erased lines in other files, by their ids, checksums or text.

use std::{
    collections::{BTreeSet, HashSet},
    io,
};

use memchr::memmem;

use crate::{
    activity::{Activity, ActivityId, Stamp},
    maintenance::sides::{Line, Log},
    store::{Files, lines::Lines, record::checksum},
};

#[derive(Default)]
pub struct Traces {
    ids: HashSet<ActivityId>,
    checksums: HashSet<u64>,
    /// The erased lines' logs. A sealed copy of a line decrypts only under its log's path.
    logs: BTreeSet<String>,
    /// The time and id of each log's first line. An id alone can recur if a retry key is reused.
    beginnings: BTreeSet<(Stamp, ActivityId)>,
    /// Further text to search for, such as the `actor` field of an erased account's lines.
    text: Option<String>,
}

impl Traces {
    pub fn of_text(text: String) -> Self {
        Self { text: Some(text), ..Self::default() }
    }

    pub fn add(&mut self, log: &str, line: &Line) {
        self.ids.insert(line.id.clone());
        self.checksums.insert(line.checksum);
        self.logs.insert(log.to_owned());
    }

    pub fn add_beginning(&mut self, log: &Log) -> io::Result<()> {
        let first = log.sound_lines().next().map(|line| log.reader().activity(line)).transpose()?;
        self.beginnings.extend(first.map(|it| it.stamp_and_id()));
        Ok(())
    }

    /// Whether a file other than the erased logs, in any format, holds an erased line.
    pub fn are_in(&self, files: &Files, path: &str) -> io::Result<bool> {
        let has_text = |text: &[u8]| {
            self.text.as_ref().is_some_and(|it| memmem::find(text, it.as_bytes()).is_some())
        };
        self.find_line(files, path, |stored, text| {
            let is_known = self.checksums.contains(&checksum(stored));
            (is_known || self.has_an_id_in(text) || has_text(text)).then_some(true)
        })
    }

    /// Whether a file has the same first line as one of the erased logs.
    pub fn has_same_first_line(&self, files: &Files, path: &str) -> io::Result<bool> {
        let is_beginning = |it: Activity| self.beginnings.contains(&it.stamp_and_id());
        self.find_line(files, path, |_, text| {
            (!text.trim_ascii().is_empty()).then(|| Activity::parse(text).is_ok_and(is_beginning))
        })
    }

    /// Calls `look` with each line, as stored and as decrypted, and returns its first `Some`.
    fn find_line(
        &self,
        files: &Files,
        path: &str,
        look: impl Fn(&[u8], &[u8]) -> Option<bool>,
    ) -> io::Result<bool> {
        let own = files.codec(path);
        let others =
            std::cell::LazyCell::new(|| Vec::from_iter(self.logs.iter().map(|it| files.codec(it))));
        let mut lines = Lines::open(&files.folder, path, 0)?;
        while let Some(line) = lines.next()? {
            let stored = line.bytes.unwrap_or_default();
            let text = own.decode(stored).ok();
            let text = text.or_else(|| others.iter().find_map(|it| it.decode(stored).ok()));
            if let Some(answer) = look(stored, text.as_deref().unwrap_or(stored)) {
                return Ok(answer);
            }
        }
        Ok(false)
    }

    fn has_an_id_in(&self, text: &[u8]) -> bool {
        const PREFIX: &[u8] = b"mangrove:act:";
        memmem::find_iter(text, PREFIX).any(|start| {
            let digits =
                text[start + PREFIX.len()..].iter().take_while(|it| it.is_ascii_alphanumeric());
            let id = &text[start..start + PREFIX.len() + digits.count()];
            self.ids.contains(&ActivityId::parse(&String::from_utf8_lossy(id)))
        })
    }
}
