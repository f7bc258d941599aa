//! Checks every line of a log, signatures too, and every byte of some files. It uses every core.

use std::{collections::HashMap, io};

use base64_simd::STANDARD as BASE64;
use ed25519_dalek::{VerifyingKey, verify_batch};
use itertools::Itertools;

use super::{Progress, parallel::in_parallel, snapshot::Snapshot};
use crate::{
    activity::{Activity, Damage, is_signed_by, take_apart},
    error::about,
    identity::Digest,
    limits::KIB,
    store::{
        Files,
        checked::{Content, Record, Recorded, checksum},
        cipher::LineCodec,
        disk::if_present,
        lines::{Line, UTF16, without_bom},
        listing::FoundBlob,
    },
};

/// How much of a log goes to a core at once. Signatures cost half as much in batches of this size.
const BATCH_BYTES: usize = 128 * KIB;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Sound,
    Blank,
    Hole,
    Unfinished,
    Damaged,
}

#[derive(Clone, Copy, Debug)]
pub struct ScannedLine {
    pub offset: u64,
    /// Without its newline.
    pub len: u64,
    pub checksum: u64,
    /// For a sound line, a hash of its activity's id.
    pub id: u64,
    pub state: State,
    /// A damaged line may, if it was altered.
    pub parses: bool,
    pub has_content: bool,
    pub has_stand_in_cell: bool,
    /// The log's record vouches for it, or it has none.
    pub is_trusted: bool,
}

#[derive(Default)]
pub struct ScannedLog {
    pub lines: Vec<ScannedLine>,
    /// The file that each line names, by its place in `lines`.
    pub files: HashMap<usize, Digest>,
    /// What is wrong with a line, by its place.
    pub faults: Vec<(usize, String)>,
}

#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    pub files: &'a Files,
    /// `None` for a sealed store without its key, whose lines can be checked only against its record.
    pub public_keys: Option<&'a HashMap<String, VerifyingKey>>,
    pub progress: &'a Progress,
}

/// A line on its way to a core.
struct Unchecked {
    line: ScannedLine,
    place: usize,
    bytes: Option<Vec<u8>>,
    has_newline: bool,
    recorded: Recorded,
}

impl Scanner<'_> {
    /// `verified` has the sorted checksums of lines whose signatures need no second check.
    pub fn log(&self, log: &Snapshot, verified: &[u64]) -> io::Result<ScannedLog> {
        let (folder, codec, mut all) =
            (&self.files.folder, self.files.codec(&log.path), ScannedLog::default());
        let read = |send: &mut dyn FnMut(Vec<Unchecked>) -> io::Result<()>| {
            let (mut record, mut batch, mut bytes) =
                (Record::of(folder, &log.path)?, Vec::new(), 0);
            let mut lines = log.lines(folder)?;
            while let Some(line) = lines.next_verbatim().map_err(|error| about(&log.path, error))? {
                all.faults.extend(line.is_utf16().then(|| (0, UTF16.to_owned())));
                let (offset, place, has_newline) =
                    (line.offset, line.number as usize - 1, line.has_newline);
                let (stored, checksum) = (
                    line.bytes.map(|it| without_bom(it).to_vec()),
                    checksum(line.bytes.unwrap_or_default()),
                );
                let recorded = if line.is_blank() {
                    Recorded::No
                } else {
                    record.look_up(folder, checksum)?
                };
                let len = lines.position() - offset - u64::from(has_newline);
                let is_trusted = matches!(recorded, Recorded::Yes | Recorded::NoRecord);
                let line = ScannedLine {
                    offset,
                    len,
                    checksum,
                    id: checksum,
                    state: State::Damaged,
                    parses: false,
                    has_content: false,
                    has_stand_in_cell: false,
                    is_trusted,
                };
                batch.push(Unchecked { line, place, bytes: stored, has_newline, recorded });
                self.progress.advance(len + 1)?;
                bytes += len as usize + size_of::<Unchecked>();
                if bytes >= BATCH_BYTES {
                    bytes = 0;
                    send(std::mem::take(&mut batch))?;
                }
            }
            send(batch)
        };
        for part in in_parallel(read, |batch| self.check(&codec, batch, verified))? {
            all.lines.extend(part.lines);
            all.files.extend(part.files);
            all.faults.extend(part.faults);
        }
        Ok(all)
    }

    fn check(&self, codec: &LineCodec, batch: Vec<Unchecked>, verified: &[u64]) -> ScannedLog {
        let (mut part, mut to_verify) = (ScannedLog::default(), Vec::new());
        for (at, Unchecked { line, place, bytes, has_newline, recorded }) in
            batch.iter().enumerate()
        {
            let (scanned, place) = (part.lines.push_mut(*line), *place);
            let line = Line {
                number: place as u64 + 1,
                offset: line.offset,
                bytes: bytes.as_deref(),
                has_newline: *has_newline,
            };
            if self.public_keys.is_none() && looks_sealed(&line) && *recorded != Recorded::No {
                scanned.state = State::Sound;
                continue;
            }
            scanned.state = match Content::of(&line, codec, *recorded) {
                Content::Blank => State::Blank,
                Content::Hole(_) => State::Hole,
                Content::Unfinished(_) => State::Unfinished,
                Content::Damaged(damage) => {
                    part.faults.push((
                        place,
                        self.public_keys.map_or(Damage::Unauthentic, |_| damage).to_string(),
                    ));
                    State::Damaged
                }
                Content::Sound(activity, text) => {
                    (scanned.id, scanned.parses) = (checksum(activity.id().as_bytes()), true);
                    (scanned.has_content, scanned.has_stand_in_cell) =
                        (activity.has_content(), activity.has_stand_in_cell());
                    if let Some(object) = activity.object().filter(|it| !it.blob.is_empty()) {
                        match Digest::parse(&object.blob) {
                            Some(digest) => _ = part.files.insert(place, digest),
                            None => part.faults.push((
                                place,
                                "names a blob by something that is not a digest".into(),
                            )),
                        }
                    }
                    if verified.binary_search(&scanned.checksum).is_err() {
                        to_verify.push((at, activity, text));
                    }
                    State::Sound
                }
            };
        }
        let key_of = |activity: &Activity| self.public_keys?.get(activity.actor()).copied();
        let parts = to_verify
            .iter()
            .map(|(_, activity, text)| Some((take_apart(text.trim_ascii())?, key_of(activity)?)));
        let all_verify = parts.collect::<Option<Vec<_>>>().is_some_and(|parts| {
            let (signatures, messages, keys): (Vec<_>, Vec<_>, Vec<_>) = parts
                .iter()
                .map(|((signature, message), key)| (*signature, &message[..], *key))
                .multiunzip();
            verify_batch(&messages, &signatures, &keys).is_ok()
        });
        for (at, activity, text) in to_verify.iter().filter(|_| !all_verify) {
            let (fault, is_damage) = match key_of(activity) {
                Some(key) if is_signed_by(activity, text, &key) => continue,
                Some(_) => ("the signature does not verify", true),
                None => (
                    "its actor has no usable document, so the signature cannot be checked",
                    !batch[*at].line.is_trusted,
                ),
            };
            part.faults.push((batch[*at].place, fault.to_owned()));
            if is_damage {
                part.lines[*at].state = State::Damaged;
            }
        }
        part
    }

    /// What is wrong with each damaged file, by its path. One that `gc` has just taken is not damaged.
    pub fn blobs<'a>(
        &self,
        blobs: impl IntoIterator<Item = &'a FoundBlob>,
    ) -> io::Result<HashMap<String, String>> {
        let read = |blob: &FoundBlob| {
            let mut reader = self.files.open_found(blob)?;
            while !reader.is_done() {
                self.progress.advance(reader.next_chunk()?.len() as u64)?;
            }
            Ok(())
        };
        let check = |blob: &FoundBlob| {
            let error = if_present(read(blob)).err()?.to_string();
            Some((
                blob.path().to_owned(),
                error.trim_start_matches(&format!("{}: ", blob.path())).to_owned(),
            ))
        };
        let blobs = blobs.into_iter().filter(|_| self.public_keys.is_some());
        let faults = in_parallel(
            |send| {
                blobs
                    .into_iter()
                    .try_for_each(|it| self.progress.advance(0).and_then(|()| send(it)))
            },
            check,
        )?;
        self.progress.advance(0)?;
        Ok(faults.into_iter().flatten().collect())
    }
}

fn looks_sealed(line: &Line) -> bool {
    !line.is_blank() && line.bytes.is_some_and(|stored| BASE64.check(stored.trim_ascii()).is_ok())
}
