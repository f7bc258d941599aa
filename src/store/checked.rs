//! The one reader of a log. The service and every command learn here which lines are sound, which
//! are damaged and which are missing.
//!
//! A line is sound if it parses, and either its checksum is in the log's [record](super::record) or
//! its signature verifies. A log with no record has never been checked, and is trusted as it is.

use std::{
    borrow::Cow,
    io::{self, Chain, Cursor, Read, Take},
};

use ed25519_dalek::VerifyingKey;
use hashbrown::HashMap;

use super::{
    Files, Folder,
    cipher::LineCodec,
    disk::{Mode, if_present},
    lines::{Line, Lines},
    record::{Gap, Record, Recorded, checksum, read_record, record_len},
};
use crate::{
    activity::{Activity, Damage, Suspicion, is_signed_by},
    limits::{KIB, STORED_LINE_BYTES},
};

/// A consistent view of a log and its record, even while the service is appending. A missing log
/// reads as empty.
#[derive(Clone)]
pub struct Snapshot {
    pub path: String,
    pub is_gone: bool,
    /// The log's length up to its last newline. The service never changes those bytes.
    pub whole_lines: u64,
    /// A copy of the bytes after the last newline, which the service may move to `torn/`.
    tail: Vec<u8>,
    record_len: Option<u64>,
}

impl Snapshot {
    pub fn of(folder: &Folder, path: String) -> io::Result<Self> {
        // Measure the record first, so that it covers no line appended after the snapshot.
        let record_len = record_len(folder, &path)?;
        let Some(file) = if_present(folder.open(&path, Mode::Read))? else {
            return Ok(Self { path, is_gone: true, whole_lines: 0, tail: Vec::new(), record_len });
        };
        // The writer locks the file from its append to its sync, so no batch is seen half-way.
        file.lock_shared()?;
        let len = file.len()?;
        let mut whole_lines = len;
        while whole_lines > 0 {
            let start = whole_lines.saturating_sub(4 * KIB as u64);
            let block = file.read_exactly(start, (whole_lines - start) as usize)?;
            let newline = memchr::memrchr(b'\n', &block);
            whole_lines = start + newline.map_or(0, |at| at as u64 + 1);
            if newline.is_some() {
                break;
            } else if len - whole_lines >= STORED_LINE_BYTES as u64 {
                // A line this long counts as damaged, so it is never moved to `torn/`.
                whole_lines = len;
                break;
            }
        }
        let tail = file.read_exactly(whole_lines, (len - whole_lines) as usize)?;
        Ok(Self { path, is_gone: false, whole_lines, tail, record_len })
    }

    pub fn len(&self) -> u64 {
        self.whole_lines + self.tail.len() as u64
    }

    pub fn lacks_newline(&self) -> bool {
        !self.tail.is_empty()
    }

    pub fn has_record(&self) -> bool {
        self.record_len.is_some()
    }

    /// Reads the record's checksums. Returns `None` if the log has no record.
    pub fn record(&self, folder: &Folder) -> io::Result<Option<Vec<u64>>> {
        self.record_len.map(|len| read_record(folder, &self.path, len)).transpose()
    }

    pub fn read(&self, folder: &Folder) -> io::Result<CheckedLines> {
        let file = ReopeningReader { folder: folder.at(""), path: self.path.clone(), offset: 0 };
        let bytes = file.take(self.whole_lines).chain(Cursor::new(self.tail.clone()));
        let record = self.record(folder)?.map(Record::new);
        Ok(CheckedLines { lines: Lines::new(&self.path, bytes, self.len()), record })
    }
}

/// Reopens the file for each read, so that many tenants can open without using up descriptors.
struct ReopeningReader {
    folder: Folder,
    path: String,
    offset: u64,
}

impl Read for ReopeningReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.folder.open(&self.path, Mode::Read)?.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}

/// A log's lines, each matched with the record.
pub struct CheckedLines {
    lines: Lines<Chain<Take<ReopeningReader>, Cursor<Vec<u8>>>>,
    record: Option<Record>,
}

pub struct CheckedLine<'a> {
    pub line: Line<'a>,
    pub checksum: u64,
    pub recorded: Recorded,
}

impl CheckedLines {
    pub fn next(&mut self) -> io::Result<Option<CheckedLine<'_>>> {
        let Some(line) = self.lines.next()? else {
            return Ok(None);
        };
        let checksum = checksum(line.bytes.unwrap_or_default());
        let recorded = match &mut self.record {
            None => Recorded::NoRecord,
            Some(_) if line.is_blank() => Recorded::No,
            Some(record) => record.look_up(line.number, checksum),
        };
        Ok(Some(CheckedLine { line, checksum, recorded }))
    }

    /// The lines that the record has and the log lacks. Call it after the last line.
    pub fn gaps(self) -> Vec<Gap> {
        self.record.map(Record::gaps).unwrap_or_default()
    }
}

#[expect(clippy::large_enum_variant, reason = "nearly every line is sound")]
pub enum Content<'a> {
    Blank,
    /// The activity, and the line's plaintext.
    Sound(Activity, Cow<'a, [u8]>),
    /// A last line that a crash cut short. Its write was never acknowledged.
    Unfinished,
    /// Zeros that a power cut left in lines whose writes were never acknowledged.
    Hole,
    Damaged(Damage),
}

impl<'a> CheckedLine<'a> {
    /// Whether the line needs no signature check: it is in the record, or the log has no record.
    pub fn is_trusted(&self) -> bool {
        matches!(self.recorded, Recorded::Yes | Recorded::NoRecord)
    }

    /// Classifies the line without checking its signature, which [`LineChecker::content`] does.
    pub fn parse(&self, codec: &LineCodec) -> Content<'a> {
        let parse = |stored| {
            let text = codec.decode(stored)?;
            Activity::parse(&text).map(|activity| Content::Sound(activity, text))
        };
        let Some(stored) = self.line.bytes else { return Content::Damaged(Damage::TooLong) };
        let damage = match parse(stored) {
            Ok(sound) => return sound,
            Err(damage) => damage,
        };
        // A crash cannot leave a whole activity with a nonzero byte in place of its newline.
        let is_whole = || {
            stored.split_last().is_some_and(|(last, record)| *last != 0 && parse(record).is_ok())
        };
        if codec.decode(stored).is_ok_and(|text| text.trim_ascii().is_empty()) {
            Content::Blank
        } else if self.line.is_utf16() {
            Content::Damaged(Damage::Utf16)
        } else if self.recorded == Recorded::No {
            Content::Damaged(damage)
        } else if !self.line.has_newline && !is_whole() {
            Content::Unfinished
        } else if stored.contains(&0) && self.recorded != Recorded::NoRecord {
            Content::Hole
        } else {
            Content::Damaged(damage)
        }
    }
}

/// Classifies the lines of one log, and checks their signatures where needed.
pub struct LineChecker {
    files: Files,
    pub codec: LineCodec,
    keys: HashMap<String, Option<VerifyingKey>>,
}

impl LineChecker {
    pub fn new(files: &Files, log: &str) -> Self {
        Self { files: files.at(&files.folder), codec: files.codec(log), keys: HashMap::new() }
    }

    pub fn content<'a>(&mut self, line: &CheckedLine<'a>) -> io::Result<Content<'a>> {
        let content = line.parse(&self.codec);
        // A sealed line needs no signature check, since decryption has authenticated it.
        if let Content::Sound(activity, text) = &content
            && !line.is_trusted()
            && self.files.key.is_none()
            && !self.key_of(activity.actor())?.is_some_and(|key| is_signed_by(activity, text, &key))
        {
            return Ok(Content::Damaged(Damage::Altered));
        }
        Ok(content)
    }

    /// Guesses what access each activity in a damaged line may have taken away.
    pub fn suspicions(&mut self, stored: &[u8]) -> io::Result<Vec<Suspicion>> {
        let mut suspicions = Suspicion::of(&self.codec.salvage(stored));
        for suspicion in &mut suspicions {
            if let Suspicion::Relation(relation) = suspicion {
                relation.is_actor_known = self.key_of(&relation.actor)?.is_some();
                relation.is_target_known = self.key_of(&relation.target)?.is_some();
            }
        }
        Ok(suspicions)
    }

    fn key_of(&mut self, actor: &str) -> io::Result<Option<VerifyingKey>> {
        if !self.keys.contains_key(actor) {
            self.keys.insert(actor.to_owned(), self.files.public_key(actor)?);
        }
        Ok(self.keys[actor])
    }
}
