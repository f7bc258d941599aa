//! Tells whether a stored line is still what the service wrote or first read.
//!
//! Checking every signature would make opening a log ten times slower. So `checked/` has a record for
//! each log, with an 8-byte checksum of each line that was found sound. Only the other lines have
//! their signature checked. A log with no record has never been seen, and is taken as it is.
//!
//! A record is derived, and its appends are not synced. Losing some of it only costs signature checks.

use std::{borrow::Cow, collections::VecDeque, io};

use ed25519_dalek::VerifyingKey;
use hashbrown::HashMap;

use super::{
    Files, Folder,
    cipher::LineCodec,
    disk::Mode,
    durable::Draft,
    layout::record_path,
    lines::{Line, without_bom},
};
use crate::{
    activity::{Activity, Damage, is_signed_by},
    limits::KIB,
};

const BUFFER_BYTES: usize = 256 * KIB;

/// It ignores what an editor may add around a line. It is never 0, which a power cut can leave.
pub fn checksum(stored: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(without_bom(stored).trim_ascii()).max(1)
}

/// What a log's record says of a line.
#[derive(Clone, Copy, PartialEq)]
pub enum Recorded {
    NoRecord,
    Yes,
    /// It comes after all that the record has.
    NotYet,
    No,
}

/// Reads a record in step with its log. It holds no descriptor, since many tenants may be opening.
pub struct Record {
    path: String,
    len: Option<u64>,
    read: u64,
    upcoming: VecDeque<u64>,
    /// All of it, once the log has departed from its order.
    sorted: Option<Vec<u64>>,
}

impl Record {
    pub fn of(folder: &Folder, log: &str) -> io::Result<Self> {
        let path = record_path(log);
        let len = folder.stat(&path)?.map(|stat| stat.len - stat.len % 8);
        Ok(Self { path, len, read: 0, upcoming: VecDeque::new(), sorted: None })
    }

    /// Ask about each line that is not blank, in order.
    pub fn look_up(&mut self, folder: &Folder, checksum: u64) -> io::Result<Recorded> {
        let Some(len) = self.len else { return Ok(Recorded::NoRecord) };
        let read = |offset, bytes| read_checksums(folder, &self.path, offset, bytes);
        while self.upcoming.is_empty() && self.read < len {
            let bytes = (len - self.read).min(BUFFER_BYTES as u64);
            (self.upcoming, self.read) = (read(self.read, bytes)?.into(), self.read + bytes);
        }
        if self.upcoming.pop_front_if(|next| *next == checksum).is_some() {
            return Ok(Recorded::Yes);
        } else if self.upcoming.is_empty() {
            return Ok(Recorded::NotYet);
        }
        let sorted = match &mut self.sorted {
            Some(sorted) => sorted,
            None => {
                let mut all = read(0, len)?;
                all.sort_unstable();
                self.sorted.insert(all)
            }
        };
        Ok(if sorted.binary_search(&checksum).is_ok() { Recorded::Yes } else { Recorded::No })
    }

    /// Every checksum of a log's record, sorted.
    pub fn all(folder: &Folder, log: &str) -> io::Result<Vec<u64>> {
        let Self { path, len: Some(len), .. } = Self::of(folder, log)? else {
            return Ok(Vec::new());
        };
        let mut all = read_checksums(folder, &path, 0, len)?;
        all.sort_unstable();
        Ok(all)
    }

    pub fn exists(&self) -> bool {
        self.len.is_some()
    }

    pub fn append(folder: &Folder, log: &str, checksums: &[u64]) -> io::Result<()> {
        let path = record_path(log);
        let mut file = folder.open(&path, Mode::Append).or_else(|_| {
            folder.make_dir(super::durable::parent(&path))?;
            folder.open(&path, Mode::Append)
        })?;
        let len = file.len()?;
        if len % 8 != 0 {
            file.truncate(len - len % 8)?;
        }
        file.append(&checksums.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>())
    }
}

fn read_checksums(folder: &Folder, path: &str, offset: u64, bytes: u64) -> io::Result<Vec<u64>> {
    let bytes = folder.open(path, Mode::Read)?.read_exactly(offset, bytes as usize)?;
    Ok(bytes.as_chunks().0.iter().map(|it| u64::from_le_bytes(*it)).filter(|it| *it != 0).collect())
}

/// A record that appears whole or not at all. Half of a first one would cost a log its unsigned lines.
#[derive(Default)]
pub struct NewRecord {
    buffer: Vec<u8>,
    draft: Option<Draft>,
}

impl NewRecord {
    pub fn add(&mut self, folder: &Folder, checksum: u64) -> io::Result<()> {
        self.buffer.extend(checksum.to_le_bytes());
        if self.buffer.len() >= BUFFER_BYTES {
            self.draft = Some(self.flush(folder)?);
        }
        Ok(())
    }

    pub fn place(mut self, folder: &Folder, log: &str) -> io::Result<()> {
        folder.place(self.flush(folder)?.finish()?, &record_path(log))
    }

    fn flush(&mut self, folder: &Folder) -> io::Result<Draft> {
        let mut draft = self.draft.take().map_or_else(|| folder.draft(), Ok)?;
        draft.write(&std::mem::take(&mut self.buffer))?;
        Ok(draft)
    }
}

/// What a stored line is.
#[expect(clippy::large_enum_variant, reason = "nearly every line is sound")]
pub enum Content<'a> {
    Blank,
    /// With the line as a plain store would have it.
    Sound(Activity, Cow<'a, [u8]>),
    /// A last line that a crash cut short.
    Unfinished(Damage),
    /// Zeros that a power cut left, in lines that nobody was promised.
    Hole(Damage),
    Damaged(Damage),
}

impl<'a> Content<'a> {
    /// It checks no signature.
    pub fn of(line: &Line<'a>, codec: &LineCodec, recorded: Recorded) -> Self {
        let parse = |stored| {
            let text = codec.decode(stored)?;
            Activity::parse(&text).map(|activity| Self::Sound(activity, text))
        };
        let Some(stored) = line.bytes else { return Self::Damaged(Damage::TooLong) };
        match parse(stored) {
            Ok(sound) => sound,
            Err(_) if codec.decode(stored).is_ok_and(|text| text.trim_ascii().is_empty()) => {
                Self::Blank
            }
            // A whole record with something else in place of its newline is no crash's work.
            Err(damage) if !line.has_newline => match stored.split_last() {
                Some((last, record))
                    if (*last != 0 || recorded == Recorded::No) && parse(record).is_ok() =>
                {
                    Self::Damaged(damage)
                }
                _ => Self::Unfinished(damage),
            },
            Err(damage)
                if stored.contains(&0) && matches!(recorded, Recorded::Yes | Recorded::NotYet) =>
            {
                Self::Hole(damage)
            }
            Err(damage) => Self::Damaged(damage),
        }
    }
}

/// Checks the lines of one log, in order.
pub struct LineChecker {
    pub codec: LineCodec,
    pub record: Record,
    keys: HashMap<String, Option<VerifyingKey>>,
}

pub struct Checked<'a> {
    pub content: Content<'a>,
    pub checksum: u64,
    pub recorded: Recorded,
}

impl LineChecker {
    pub fn new(files: &Files, log: &str) -> io::Result<Self> {
        Ok(Self {
            codec: files.codec(log),
            record: Record::of(&files.folder, log)?,
            keys: HashMap::new(),
        })
    }

    pub fn check<'a>(&mut self, files: &Files, line: &Line<'a>) -> io::Result<Checked<'a>> {
        let (checksum, recorded) = self.look_up(files, line)?;
        self.judge(files, line, checksum, recorded)
    }

    /// Like `check`, but it passes over a line that seems sound and whose text is not wanted, unparsed.
    pub fn skim<'a>(
        &mut self,
        files: &Files,
        line: &Line<'a>,
        is_wanted: impl Fn(&[u8]) -> bool,
    ) -> io::Result<Option<Checked<'a>>> {
        let (checksum, recorded) = self.look_up(files, line)?;
        let may_pass =
            |text: Cow<[u8]>| matches!(text.trim_ascii(), [b'{', .., b'}']) && !is_wanted(&text);
        if matches!(recorded, Recorded::Yes | Recorded::NoRecord)
            && line.bytes.is_some_and(|it| self.codec.decode(it).is_ok_and(may_pass))
        {
            return Ok(None);
        }
        self.judge(files, line, checksum, recorded).map(Some)
    }

    fn look_up(&mut self, files: &Files, line: &Line) -> io::Result<(u64, Recorded)> {
        let checksum = checksum(line.bytes.unwrap_or_default());
        let recorded = if line.is_blank() {
            Recorded::No
        } else {
            self.record.look_up(&files.folder, checksum)?
        };
        Ok((checksum, recorded))
    }

    fn judge<'a>(
        &mut self,
        files: &Files,
        line: &Line<'a>,
        checksum: u64,
        recorded: Recorded,
    ) -> io::Result<Checked<'a>> {
        let mut content = Content::of(line, &self.codec, recorded);
        // A sealed line that opens has not been altered.
        if let (Content::Sound(activity, text), Recorded::No | Recorded::NotYet, None) =
            (&content, recorded, &files.key)
        {
            let actor = activity.actor();
            if !self.keys.contains_key(actor) {
                self.keys.insert(actor.to_owned(), files.public_key(actor)?);
            }
            if !self.keys[actor].is_some_and(|key| is_signed_by(activity, text, &key)) {
                content = Content::Damaged(Damage::Altered);
            }
        }
        Ok(Checked { content, checksum, recorded })
    }
}

impl Checked<'_> {
    /// Whether the line belongs in a record.
    pub fn is_to_record(&self) -> bool {
        matches!(self.content, Content::Sound(..) | Content::Hole(_))
    }
}
