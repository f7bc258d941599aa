//! Reads one side's copy of a log on all cores, and verifies the signatures that a command needs.

use std::{collections::HashSet, io};

use base64_simd::STANDARD as BASE64;
use ed25519_dalek::verify_batch;
use itertools::Itertools;

use super::{Actors, Line, Pair, Side, Source, State, log::Found};
use crate::{
    activity::{
        Activity, ActivityId, Damage, file_of_damaged, id_of_damaged, is_signed_by, take_apart,
    },
    identity::Digest,
    limits::KIB,
    maintenance::{Progress, parallel::in_parallel},
    store::{
        Content, Files, LineChecker, Snapshot, actors::key_path, checked::CheckedLine,
        ledger::Erased, lines, record::Recorded,
    },
};

/// The bytes of log in one worker's batch. At this size, batch verification halves the cost.
const BATCH_BYTES: usize = 128 * KIB;

#[derive(Clone, Copy)]
pub enum Signatures<'a> {
    AsTheService,
    /// Verifies every signature, except of the recorded lines of a side with `trusts_record`.
    All {
        actors: &'a Actors,
        trusts_record: Pair<bool>,
    },
    /// Verifies nothing: the store is sealed and its key is unavailable. Lines match by checksum.
    WithoutKey,
}

pub struct Scanner<'a> {
    pub side: Side,
    pub files: &'a Files,
    pub check: Signatures<'a>,
    pub erased: &'a Erased,
    pub progress: &'a Progress,
}

/// A line that is queued for a worker thread.
struct Unchecked {
    line: CheckedLine<'static>,
    bytes: Option<Vec<u8>>,
    /// The line's offset. It includes any byte order mark, so that a copy keeps the mark.
    start: u64,
}

#[derive(Default)]
struct Scanned {
    lines: Vec<Line>,
    faults: Vec<(u64, String)>,
    unknown_actors: HashSet<String>,
    is_unfinished: bool,
}

impl Scanner<'_> {
    /// Scans a log. `known` has the checksums of lines whose signatures are already verified.
    pub fn log(&self, log: &Snapshot, known: &HashSet<u64>) -> io::Result<(Vec<Line>, Found)> {
        let mut reader = log.read(&self.files.folder)?;
        let read = |send: &mut dyn FnMut(Vec<Unchecked>) -> io::Result<()>| {
            let mut batch = Vec::new();
            let mut batch_start = 0;
            let mut start = 0;
            while let Some(CheckedLine { line, checksum, recorded }) = reader.next()? {
                let bytes = line.bytes.map(<[u8]>::to_vec);
                let end = line.end;
                let line =
                    CheckedLine { line: lines::Line { bytes: None, ..line }, checksum, recorded };
                batch.push(Unchecked { line, bytes, start });
                start = end;
                let size = (end - batch_start) as usize + batch.len() * size_of::<Unchecked>();
                if size >= BATCH_BYTES {
                    self.progress.advance(end - std::mem::replace(&mut batch_start, end))?;
                    send(std::mem::take(&mut batch))?;
                }
            }
            self.progress.advance(start - batch_start)?;
            send(batch)
        };
        let mut all = Scanned::default();
        for part in in_parallel(read, |batch| self.check(&log.path, &batch, known))? {
            let part = part?;
            all.lines.extend(part.lines);
            all.faults.extend(part.faults);
            all.unknown_actors.extend(part.unknown_actors);
            all.is_unfinished |= part.is_unfinished;
        }

        let Scanned { lines, mut faults, unknown_actors, is_unfinished } = all;
        let gaps = reader.gaps();
        let stored = lines.iter().map(|it| (it.checksum, it.len)).collect();
        let damaged = lines.iter().filter(|it| it.is_lost()).map(|it| it.number).collect_vec();
        faults.extend(gaps.iter().filter_map(|gap| Some((gap.lines.start, gap.loss(&damaged)?))));
        let missing = gaps.iter().sorted_by_key(|gap| gap.lines.start).flat_map(|gap| {
            let missing = |checksum: &u64| Line::stored(self.side, State::Missing, *checksum);
            gap.checksums.iter().map(move |it| Line { number: gap.lines.start, ..missing(it) })
        });
        let lines = missing.merge_by(lines, |a, b| a.number <= b.number).collect();
        let snapshot = log.clone();
        Ok((lines, Found { snapshot, lines: stored, is_unfinished, faults, unknown_actors }))
    }

    fn check(&self, path: &str, batch: &[Unchecked], known: &HashSet<u64>) -> io::Result<Scanned> {
        let mut part = Scanned::default();
        let mut to_verify = Vec::new();
        let mut checker = LineChecker::new(self.files, path);
        for Unchecked { line: checked, bytes, start } in batch {
            let stored = lines::Line { bytes: bytes.as_deref(), ..checked.line };
            let checked = CheckedLine { line: stored, ..*checked };
            let mut line = self.unparsed_line(&checked, *start);
            let content = match self.check {
                Signatures::AsTheService => checker.content(&checked)?,
                Signatures::WithoutKey if looks_sealed(&checked) => {
                    part.lines.push(Line { is_trusted: checked.is_trusted(), ..line });
                    continue;
                }
                _ => checked.parse(&checker.codec),
            };
            match content {
                Content::Unfinished => {
                    part.is_unfinished = true;
                    continue;
                }
                Content::Blank => line.state = State::Blank,
                Content::Hole => line.state = State::Hole,
                Content::Damaged(damage) => {
                    let text = checker.codec.salvage(bytes.as_deref().unwrap_or_default());
                    line.state = State::Damaged;
                    line.id = id_of_damaged(&text).unwrap_or(line.id);
                    line.file = file_of_damaged(&text).map(Box::new);
                    part.faults.push((line.number, damage.to_string()));
                }
                Content::Sound(activity, text) => {
                    line.is_trusted = checked.is_trusted();
                    self.describe(path, &mut line, &activity)?;
                    if self.must_verify(&checked, activity.actor(), known) {
                        to_verify.push((part.lines.len(), activity, text));
                    }
                }
            }
            part.lines.push(line);
        }
        if let Signatures::All { actors, .. } = self.check
            && !all_verify(actors, to_verify.iter().map(|(_, activity, text)| (activity, &**text)))
        {
            to_verify.iter().for_each(|(at, it, text)| part.verify(*at, it, text, actors));
        }
        Ok(part)
    }

    fn unparsed_line(&self, CheckedLine { line, checksum, .. }: &CheckedLine, start: u64) -> Line {
        Line {
            source: Source::Stored { side: self.side, offset: start },
            number: line.number,
            len: line.end - u64::from(line.has_newline) - start,
            has_bom: line.offset > start,
            ..Line::stored(self.side, State::Sound, *checksum)
        }
    }

    fn must_verify(&self, line: &CheckedLine, actor: &str, known: &HashSet<u64>) -> bool {
        let Signatures::All { actors, trusts_record } = self.check else { return false };
        let is_given_up = line.is_trusted() && self.erased.is_given_up(&key_path(actor));
        let is_vouched_for = known.contains(&line.checksum)
            || trusts_record[self.side] && line.recorded == Recorded::Yes;
        !is_given_up && (!is_vouched_for || actors.public_keys(actor).is_empty())
    }

    fn describe(&self, path: &str, line: &mut Line, activity: &Activity) -> io::Result<()> {
        line.id = ActivityId::parse(activity.id());
        // A malformed digest becomes all zeros, so that the file is reported as missing.
        let blob = activity.object().map(|it| &it.blob).filter(|it| !it.is_empty());
        line.file = blob.map(|it| Box::new(Digest::parse(it).unwrap_or(Digest([0; 32]))));
        if let Some(erasing) = self.erased.of(path, &line.id) {
            line.erase(activity, erasing, self.files)?;
        }
        Ok(())
    }
}

impl Scanned {
    fn verify(&mut self, at: usize, activity: &Activity, text: &[u8], actors: &Actors) {
        let line = &mut self.lines[at];
        let keys = actors.public_keys(activity.actor());
        if keys.iter().any(|key| is_signed_by(activity, text, key)) {
            return;
        } else if keys.is_empty() {
            let fault = "its actor has no usable document, so the signature cannot be checked";
            self.faults.push((line.number, fault.into()));
            if line.is_trusted {
                self.unknown_actors.insert(activity.actor().to_owned());
                return;
            }
        } else {
            self.faults.push((line.number, Damage::Altered.to_string()));
        }
        // A forged line stays trusted only if the store already serves it, never from the backup.
        line.is_trusted &= line.is_known_to(Side::Store);
        line.state = State::Damaged;
        line.stub = None;
    }
}

fn all_verify<'a>(actors: &Actors, lines: impl Iterator<Item = (&'a Activity, &'a [u8])>) -> bool {
    let parts = lines.map(|(activity, text)| {
        let (signature, message) = take_apart(text.trim_ascii())?;
        Some((message, signature, *actors.public_keys(activity.actor()).first()?))
    });
    let parts: Option<(Vec<_>, Vec<_>, Vec<_>)> = parts.collect();
    parts.is_some_and(|(messages, signatures, keys)| {
        let messages = messages.iter().map(|it| &it[..]).collect_vec();
        keys.is_empty() || verify_batch(&messages, &signatures, &keys).is_ok()
    })
}

fn looks_sealed(checked: &CheckedLine) -> bool {
    let is_base64 = |stored: &[u8]| BASE64.check(stored.trim_ascii()).is_ok();
    let is_whole = checked.line.has_newline || checked.recorded == Recorded::Yes;
    is_whole
        && checked.recorded != Recorded::No
        && !checked.line.is_blank()
        && checked.line.bytes.is_some_and(is_base64)
}
