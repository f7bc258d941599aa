//! A log as a command plans to write it. The lines' bytes stay on disk until they are needed.

use std::{collections::HashSet, io};

use super::{Pair, Side};
use crate::{
    activity::{Activity, ActivityId, Erasing, signed_len},
    error::bail,
    identity::Digest,
    limits::{KIB, STORED_LINE_BYTES},
    store::{
        Files, Snapshot,
        cipher::LineCodec,
        disk,
        layout::shard_of,
        lines::{BOM, without_bom},
        record::checksum,
    },
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Sound,
    Blank,
    Hole,
    Damaged,
    /// The line is gone, and only its checksum is left, in the log's record.
    Missing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    #[default]
    Never,
    /// The side's record has the line, and its log lacks it.
    Lost,
    Present,
}

/// Where a line's bytes come from. A new line is signed when it is written.
#[derive(Clone)]
pub enum Source {
    Stored { side: Side, offset: u64 },
    New(Box<Activity>),
}

#[derive(Clone)]
pub struct Line {
    pub state: State,
    /// The activity's id. If it cannot be read, a placeholder is derived from the checksum.
    pub id: ActivityId,
    pub checksum: u64,
    pub source: Source,
    /// The line number in the file that the line was read from.
    pub number: u64,
    /// The stored length in bytes, without the newline.
    pub len: u64,
    /// Whether the stored bytes begin with a byte order mark.
    pub has_bom: bool,
    pub presence: Pair<Presence>,
    /// Whether the service accepts the line without verifying its signature.
    pub is_trusted: bool,
    pub file: Option<Box<Digest>>,
    /// Set if an erasure names the line, and has yet to be carried out on it.
    pub stub: Option<Box<Stub>>,
}

#[derive(Clone)]
pub struct Stub {
    pub erasing: Erasing,
    len: u64,
}

impl Line {
    /// Makes a line that `side` has. The caller fills in its id, position and length.
    pub fn stored(side: Side, state: State, checksum: u64) -> Self {
        let id = std::array::from_fn(|at| checksum.to_le_bytes()[at % 8]);
        Self {
            state,
            id: ActivityId::new(id),
            checksum,
            source: Source::Stored { side, offset: 0 },
            number: 0,
            len: 0,
            has_bom: false,
            presence: Pair::of(|it| if it == side { Presence::Present } else { Presence::Never }),
            is_trusted: false,
            file: None,
            stub: None,
        }
    }

    /// A line that the store is to gain.
    pub fn new(activity: Activity, files: &Files) -> io::Result<Self> {
        let id = ActivityId::parse(activity.id());
        let len = files.stored_len(signed_len(&activity)?);
        let source = Source::New(Box::new(activity));
        Ok(Self { id, len, source, ..Self::stored(Side::Store, State::Sound, 0) })
    }

    /// Marks the line to be rewritten as a stub. Returns `false` if it is that stub already.
    pub fn erase(&mut self, was: &Activity, erasing: Erasing, files: &Files) -> io::Result<bool> {
        let stub = was.stub(erasing);
        if stub != *was {
            self.stub = Some(Box::new(Stub { erasing, len: files.stored_len(signed_len(&stub)?) }));
        }
        Ok(stub != *was)
    }

    pub fn is_sound(&self) -> bool {
        self.state == State::Sound
    }

    pub fn is_lost(&self) -> bool {
        matches!(self.state, State::Damaged | State::Missing)
    }

    pub fn is_known_to(&self, side: Side) -> bool {
        self.presence[side] != Presence::Never
    }

    pub fn needs_signing(&self) -> bool {
        self.stub.is_some() || matches!(self.source, Source::New(_))
    }

    pub fn bytes_to_write(&self) -> u64 {
        let len = self.stub.as_ref().map_or(self.len, |stub| stub.len);
        if self.state == State::Missing { 0 } else { len + 1 }
    }
}

/// The result of scanning one side's copy of a log.
pub struct Found {
    pub snapshot: Snapshot,
    /// The checksum and length of each line, except an unfinished last line.
    pub lines: Vec<(u64, u64)>,
    pub is_unfinished: bool,
    /// Each fault's line number and description.
    pub faults: Vec<(u64, String)>,
    /// The actors who wrote sound lines, but whose public key neither side has.
    pub unknown_actors: HashSet<String>,
}

pub struct Log<'a> {
    pub path: String,
    pub files: Pair<&'a Files>,
    pub found: Pair<Found>,
    pub lines: Vec<Line>,
    /// The lines that are a stub on one side and not on the other.
    pub stubbed: Vec<ActivityId>,
    /// The damaged lines that were given up, and whose bytes are to be kept.
    pub given_up: Vec<Line>,
    /// The files named by erased lines that are no longer in `lines`.
    erased_files: Vec<Digest>,
    was_removed: bool,
}

impl<'a> Log<'a> {
    pub fn new(path: &str, files: Pair<&'a Files>, found: Pair<Found>) -> Self {
        Self {
            path: path.to_owned(),
            files,
            found,
            lines: Vec::new(),
            stubbed: Vec::new(),
            given_up: Vec::new(),
            erased_files: Vec::new(),
            was_removed: false,
        }
    }

    pub fn subscription(&self) -> &str {
        shard_of(&self.path).unwrap_or_default().1
    }

    pub fn reader(&self) -> LineReader<'a> {
        let path = self.path.clone();
        let codec = self.files[Side::Store].codec(&self.path);
        LineReader { files: self.files, path, codec, windows: Pair::default() }
    }

    /// The size that the log will have once it is written.
    pub fn bytes(&self) -> u64 {
        self.lines.iter().map(Line::bytes_to_write).sum()
    }

    pub fn has_lost_lines(&self) -> bool {
        self.lines.iter().any(Line::is_lost)
    }

    pub fn sound_lines(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| line.is_sound())
    }

    /// The sound lines that only the other side has.
    pub fn lacking_in(&self, side: Side) -> impl Iterator<Item = &Line> {
        self.sound_lines().filter(move |it| it.presence[side] != Presence::Present)
    }

    pub fn path_of(&self, file: Digest) -> String {
        self.files[Side::Store].blob(file).path().to_owned()
    }

    /// The lines that will still name a file after pending erasures, each with the file's path.
    pub fn named_files(&self) -> impl Iterator<Item = (&Line, String)> {
        let kept =
            self.lines.iter().filter(|it| it.stub.is_none() && (it.is_sound() || it.is_trusted));
        kept.filter_map(|line| Some((line, self.path_of(**line.file.as_ref()?))))
    }

    /// The files that lines named until they were erased. Other lines may name them too.
    pub fn erased_files(&self) -> impl Iterator<Item = Digest> {
        let erased = self.lines.iter().filter(|line| line.stub.is_some());
        erased.filter_map(|line| line.file.as_deref()).chain(&self.erased_files).copied()
    }

    /// Whether the log's tenant was erased, and nothing has been written to the log since.
    pub fn is_removed(&self) -> bool {
        self.was_removed && self.lines.is_empty()
    }

    /// Marks the log's tenant as erased, and remembers the files that the dropped `lines` named.
    pub fn remove(&mut self, lines: impl IntoIterator<Item = Line>) {
        self.erased_files.extend(lines.into_iter().filter_map(|line| line.file).map(|it| *it));
        self.was_removed = true;
    }

    /// Sets the holes aside and drops the byte order marks, since the Go service reads neither.
    pub fn clean(&mut self) {
        self.given_up.extend(self.lines.extract_if(.., |line| line.state == State::Hole));
        for line in self.lines.iter_mut().filter(|line| line.has_bom && !line.is_lost()) {
            if let Source::Stored { offset, .. } = &mut line.source {
                *offset += BOM.len() as u64;
                line.len -= BOM.len() as u64;
            }
        }
    }

    /// If a side's file is a prefix of `lines`, returns how many lines that prefix covers.
    pub fn prefix_len(&self, side: Side) -> Option<usize> {
        let mut stored = self.lines.iter().enumerate().filter(|it| it.1.state != State::Missing);
        let is_kept = |&(checksum, len): &(u64, u64)| {
            stored.next().is_some_and(|(_, line)| {
                !line.needs_signing() && (line.checksum, line.len) == (checksum, len)
            })
        };
        let is_beginning = self.found[side].lines.iter().all(is_kept);
        is_beginning.then(|| stored.next().map_or(self.lines.len(), |(place, _)| place))
    }

    pub fn is_unchanged_in(&self, side: Side) -> bool {
        !self.found[side].snapshot.is_gone && self.prefix_len(side) == Some(self.lines.len())
    }

    /// Picks between two sound lines with the same id: the more erased wins, or else the store's.
    /// `None` if they are different activities, as when a retry key was reused after a rollback.
    pub fn choose(
        &mut self,
        lines: Pair<&Line>,
        reader: &mut LineReader,
    ) -> io::Result<Option<Side>> {
        let [a, b] = &Pair::try_of(|side| reader.stored_activity(lines[side]))?.0;
        if !a.is_same_line_as(b) {
            return Ok(None);
        }
        let erasedness = |it: &Activity| {
            (!it.has_content(), it.stand_in_cell().is_some(), !it.has_typed_subject())
        };
        let side = if erasedness(b) > erasedness(a) { Side::Backup } else { Side::Store };
        if a != b {
            self.stubbed.push(lines[side].id.clone());
            self.erased_files.extend(lines[side.other()].file.as_deref());
        }
        Ok(Some(side))
    }
}

/// Reads lines' bytes from disk. It reads ahead, so it is fastest in file order.
pub struct LineReader<'a> {
    files: Pair<&'a Files>,
    path: String,
    codec: LineCodec,
    windows: Pair<Option<Window>>,
}

struct Window {
    file: Box<dyn disk::DiskFile>,
    offset: u64,
    bytes: Vec<u8>,
}

impl LineReader<'_> {
    /// Returns a line's stored bytes, or nothing for a new line. Fails if the checksum has changed.
    pub fn stored(&mut self, line: &Line) -> io::Result<&[u8]> {
        const READ_AHEAD: u64 = 64 * KIB as u64;
        let Source::Stored { side, offset } = line.source else { return Ok(&[]) };
        let window = match &mut self.windows[side] {
            Some(window) => window,
            none => {
                let file = self.files[side].folder.open(&self.path, disk::Mode::Read)?;
                none.insert(Window { file, offset: 0, bytes: Vec::new() })
            }
        };
        if offset < window.offset || offset + line.len > window.offset + window.bytes.len() as u64 {
            let len = window.file.len()?.saturating_sub(offset).min(READ_AHEAD).max(line.len);
            window.bytes = window.file.read_exactly(offset, len as usize)?;
            window.offset = offset;
        }
        let stored = &window.bytes[(offset - window.offset) as usize..][..line.len as usize];
        if stored.len() < STORED_LINE_BYTES && checksum(stored) != line.checksum {
            bail!("{} changed while it was read", self.path);
        }
        Ok(stored)
    }

    /// Parses a sound line. If the line is marked for erasure, returns its stub instead.
    pub fn activity(&mut self, line: &Line) -> io::Result<Activity> {
        let activity = self.stored_activity(line)?;
        Ok(line.stub.as_ref().map(|stub| activity.stub(stub.erasing)).unwrap_or(activity))
    }

    pub fn stored_activity(&mut self, line: &Line) -> io::Result<Activity> {
        if let Source::New(activity) = &line.source {
            return Ok((**activity).clone());
        }
        let stored = without_bom(self.stored(line)?).to_vec();
        self.codec.decode(&stored).and_then(|text| Activity::parse(&text)).map_err(io::Error::other)
    }
}
