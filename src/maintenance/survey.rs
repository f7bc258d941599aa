//! Scans logs quickly: it parses only lines that are suspect, name a file or match a search.

use std::{collections::HashSet, io};

use memchr::memmem::Finder;

use super::Progress;
use crate::{
    activity::{Activity, FILE},
    identity::Digest,
    store::{Content, Files, LineChecker, Snapshot},
};

pub struct Survey<'a> {
    progress: &'a Progress,
    /// The files that lines name.
    pub files: HashSet<Digest>,
    /// Each damaged line: its log, its number and what is wrong.
    pub damage: Vec<(String, u64, String)>,
    /// Each run of missing lines that no damaged line accounts for, in the same form.
    pub losses: Vec<(String, u64, String)>,
}

impl<'a> Survey<'a> {
    pub fn new(progress: &'a Progress) -> Self {
        Self { progress, files: HashSet::new(), damage: Vec::new(), losses: Vec::new() }
    }

    pub fn add(&mut self, files: &Files, log: &Snapshot) -> io::Result<()> {
        self.search(files, log, None, |_| Ok(()))
    }

    /// Calls `found` for each line with `text`: its activity and plaintext, or `None` if not sound.
    pub fn search(
        &mut self,
        files: &Files,
        log: &Snapshot,
        text: Option<&str>,
        mut found: impl FnMut(Option<(&Activity, &[u8])>) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut lines = log.read(&files.folder)?;
        let mut checker = LineChecker::new(files, &log.path);
        let of_files = [r#""blob""#, FILE].map(Finder::new);
        let wanted = text.map(Finder::new);
        let has_text = |line: &[u8]| wanted.as_ref().is_some_and(|it| it.find(line).is_some());
        let may_pass = |line: &[u8]| {
            matches!(line.trim_ascii(), [b'{', .., b'}'])
                && !has_text(line)
                && of_files.iter().all(|it| it.find(line).is_none())
        };
        let mut damaged = Vec::new();
        self.progress.expect(log.len());
        while let Some(checked) = lines.next()? {
            let number = checked.line.number;
            let stored = checked.line.bytes.unwrap_or_default();
            self.progress.advance(stored.len() as u64 + 1)?;
            if checked.is_trusted() && checker.codec.decode(stored).is_ok_and(|it| may_pass(&it)) {
                continue;
            }
            let content = checker.content(&checked)?;
            if let Content::Sound(activity, plain) = &content {
                self.files.extend(activity.object().and_then(|it| Digest::parse(&it.blob)));
                if has_text(plain) {
                    found(Some((activity, plain)))?;
                }
            } else if has_text(&checker.codec.salvage(stored)) {
                found(None)?;
            }
            if let Content::Damaged(damage) = content {
                damaged.push(number);
                self.damage.push((log.path.clone(), number, damage.to_string()));
            }
        }
        for gap in lines.gaps() {
            let loss = gap.loss(&damaged);
            self.losses.extend(loss.map(|it| (log.path.clone(), gap.lines.start, it)));
        }
        Ok(())
    }
}
