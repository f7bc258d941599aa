//! A quick pass over logs, which parses only the lines that matter.

use std::{collections::HashSet, io};

use memchr::memmem::Finder;

use super::{Progress, snapshot::Snapshot};
use crate::{
    activity::{Activity, Damage, FILE},
    identity::Digest,
    store::{
        Files,
        checked::{Content, LineChecker},
    },
};

#[derive(Default)]
pub struct Survey {
    /// The files that lines name.
    pub files: HashSet<Digest>,
    /// Each damaged line, by its log and number.
    pub damage: Vec<(String, u64, Damage)>,
}

impl Survey {
    pub fn add(&mut self, files: &Files, log: &Snapshot, progress: &Progress) -> io::Result<()> {
        self.add_and_find(files, log, progress, None, |_| ())
    }

    /// `found` gets each line that has the text: its activity, or `None` if it does not parse.
    pub fn add_and_find(
        &mut self,
        files: &Files,
        log: &Snapshot,
        progress: &Progress,
        text: Option<&str>,
        mut found: impl FnMut(Option<&Activity>),
    ) -> io::Result<()> {
        let (mut checker, codec) = (LineChecker::new(files, &log.path)?, files.codec(&log.path));
        let (of_files, wanted) = ([r#""blob""#, FILE].map(Finder::new), text.map(Finder::new));
        let has_text = |line: &[u8]| wanted.as_ref().is_some_and(|it| it.find(line).is_some());
        let is_wanted =
            |line: &[u8]| has_text(line) || of_files.iter().any(|it| it.find(line).is_some());
        log.each_line(&files.folder, progress, |line| {
            match checker.skim(files, line, is_wanted)?.map(|it| it.content) {
                None | Some(Content::Blank) => {}
                Some(Content::Sound(activity, plain)) => {
                    self.files.extend(activity.object().and_then(|it| Digest::parse(&it.blob)));
                    if has_text(&plain) {
                        found(Some(&activity));
                    }
                }
                Some(other) => {
                    if let Content::Damaged(damage) = other {
                        self.damage.push((log.path.clone(), line.number, damage));
                    }
                    if has_text(&codec.salvage(line.bytes.unwrap_or_default())) {
                        found(None);
                    }
                }
            }
            Ok(())
        })
    }
}
