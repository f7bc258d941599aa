//! One log as the store and its backup have it between them.

use std::{
    collections::{BTreeSet, HashSet},
    io,
    ops::Range,
};

use super::{
    Pair, Side,
    align::{Aligned, Allowance, align},
    erasures::Erasures,
    stubs,
};
use crate::{
    activity::Activity,
    identity::Digest,
    limits::MIB,
    maintenance::{
        Progress, Report,
        scan::{ScannedLine, ScannedLog, Scanner, State},
        snapshot::Snapshot,
    },
    store::{
        Files, Folder,
        checked::{NewRecord, Record, checksum},
        disk::{DiskFile, Mode},
        layout::LOG,
        lines::without_bom,
        listing::Listing,
    },
};

/// A line of the result.
pub enum Piece {
    /// Its place on each side that has exactly these bytes.
    Line(Pair<Option<usize>>),
    /// Some damaged bytes of the line at this place.
    Lost(Side, usize, Range<u64>),
    /// A line that was made here, as it is stored. It may be empty.
    New(Vec<u8>),
}

pub struct Merged<'a> {
    pub path: String,
    pub files: Pair<&'a Files>,
    pub logs: Pair<ScannedLog>,
    readers: Pair<Option<Box<dyn DiskFile>>>,
    pub pieces: Vec<Piece>,
    /// The numbers of the sound lines that a side lacks, or has damaged.
    pub lacking: Pair<Vec<u64>>,
    /// The files that lines named before they were erased.
    pub erased_files: HashSet<Digest>,
    /// The number of the store's line from which the sides have gone different ways, if they have.
    pub diverges_at: Option<u64>,
    pub has_common_line: bool,
}

/// What merging needs to know of the two sides.
pub struct Merger<'a> {
    pub scanners: Pair<Scanner<'a>>,
    pub erasures: &'a Erasures,
    /// Whether the backup's record may stand in for signature checks, as between two backups.
    pub trusts_backup: bool,
}

/// The paths of the real logs. Where a tenant's copies cannot be told apart, all of its logs count.
pub fn real_logs(files: &Files, report: &Report) -> io::Result<BTreeSet<String>> {
    let mut paths = BTreeSet::new();
    for tenant in Listing::below(&files.folder, LOG)?
        .logs
        .chunk_by(|a, b| a.path.split('/').nth(1) == b.path.split('/').nth(1))
    {
        let listing = Listing { logs: tenant.to_vec(), ..Listing::default() };
        let Ok(logs) = files.logs(&listing) else {
            paths.extend(listing.logs.into_iter().map(|it| it.path));
            continue;
        };
        logs.copies.iter().for_each(|it| {
            report.note(&it.path, 0, format!("is a copy of {}, and was left out", it.original))
        });
        paths.extend(logs.real.into_iter().map(|it| it.path));
    }
    Ok(paths)
}

impl<'a> Merger<'a> {
    /// A snapshot is `None` for a side that lacks the log.
    pub fn merge(&self, path: &str, snapshots: Pair<Option<&Snapshot>>) -> io::Result<Merged<'a>> {
        let files = Pair::of(|side| self.scanners[side].files);
        let scan = |side: Side, verified: &[u64]| match snapshots[side] {
            Some(log) => self.scanners[side].log(log, verified),
            None => Ok(ScannedLog::default()),
        };
        let recorded = if self.trusts_backup {
            Record::all(&files[Side::Backup].folder, path)?
        } else {
            Vec::new()
        };
        let in_backup = scan(Side::Backup, &recorded)?;
        let unchecked: HashSet<_> = in_backup.faults.iter().map(|(place, _)| *place).collect();
        let sound = in_backup
            .lines
            .iter()
            .enumerate()
            .filter(|(place, it)| it.state == State::Sound && !unchecked.contains(place));
        let mut verified: Vec<_> = sound.map(|(_, it)| it.checksum).collect();
        verified.sort_unstable();
        let mut merged = Merged {
            path: path.to_owned(),
            files,
            logs: Pair([scan(Side::Store, &verified)?, in_backup]),
            readers: Pair::try_of(|side| {
                snapshots[side].map(|_| files[side].folder.open(path, Mode::Read)).transpose()
            })?,
            pieces: Vec::new(),
            lacking: Pair::default(),
            erased_files: HashSet::new(),
            diverges_at: None,
            has_common_line: false,
        };
        // A log that an erasure removed counts for nothing on the side that still has it.
        let mut counts = Pair::of(|side| merged.logs[side].lines.len());
        for side in Side::BOTH
            .into_iter()
            .filter(|it| self.erasures.erased_by_own[it.other()].has_removed(path))
        {
            let first_ids = Pair::of(|side| merged.logs[side].lines.first().map(|it| it.id));
            if first_ids[side] != first_ids[side.other()] {
                merged.erased_files.extend(merged.logs[side].files.values());
                counts[side] = 0;
            }
        }
        let has_own_erasures = Pair::of(|side| self.erasures.has_own_in(side, path));
        let matches_by_place = has_own_erasures[Side::Store] && !self.has_key();
        match align(
            Pair::of(|side| &merged.logs[side].lines[..counts[side]]),
            Allowance { has_own_erasures, matches_by_place },
        ) {
            Ok(aligned) => self.choose(&mut merged, aligned)?,
            Err(place) => merged.diverges_at = Some(place as u64 + 1),
        }
        Ok(merged)
    }

    pub fn has_key(&self) -> bool {
        self.scanners[Side::Store].public_keys.is_some()
    }

    fn choose(&self, merged: &mut Merged, aligned: Vec<Aligned>) -> io::Result<()> {
        let mut to_erase = Vec::new();
        for (number, aligned) in (1..).zip(aligned) {
            let only = |side, place| Piece::Line(Pair::of(|it| (it == side).then_some(place)));
            let is_erased_by =
                |side| self.erasures.erased_by_own[side].has_line(&merged.path, number);
            let piece = match aligned {
                Aligned::Lost(side, _, _) if is_erased_by(side.other()) => Piece::New(Vec::new()),
                Aligned::Lost(side, place, bytes) => merged.lost(side, place, bytes),
                Aligned::Only(side, place) => {
                    if merged.logs[side].lines[place].state == State::Sound {
                        to_erase.extend(is_erased_by(side.other()).then_some(number as usize - 1));
                        merged.lacking[side.other()].push(number);
                    }
                    only(side, place)
                }
                Aligned::Both(places) => {
                    let lines = Pair::of(|side| merged.logs[side].lines[places[side]]);
                    let [a, b] = lines.0;
                    merged.has_common_line |=
                        a.state == State::Sound && (a.state, a.id) == (b.state, b.id);
                    if a.state == State::Unfinished {
                        continue;
                    } else if (a.checksum, a.len) == (b.checksum, b.len) {
                        // Somebody has put the old log back over the erased one.
                        let is_at_its_number = places.0 == [number as usize - 1; 2];
                        if a.has_content
                            && is_at_its_number
                            && Side::BOTH.into_iter().any(is_erased_by)
                        {
                            to_erase.push(number as usize - 1);
                            merged.lacking[Side::Store].push(number);
                        }
                        Piece::Line(Pair::of(|side| Some(places[side])))
                    } else if let Some(side) = self.winner(merged, places, number)? {
                        merged
                            .erased_files
                            .extend(merged.logs[side.other()].files.get(&places[side.other()]));
                        if lines[side].state == State::Sound
                            && lines[side.other()].state != State::Sound
                        {
                            merged.lacking[side.other()].push(number);
                        }
                        only(side, places[side])
                    } else {
                        merged.diverges_at = Some(places[Side::Store] as u64 + 1);
                        return Ok(());
                    }
                }
            };
            merged.pieces.push(piece);
        }
        if !self.has_key() {
            // Without the key nothing shows whether a line that only the backup has was erased.
            let may_be_erased = self.erasures.has_own_in(Side::Store, &merged.path);
            merged.diverges_at =
                merged.lacking[Side::Store].first().copied().filter(|_| may_be_erased);
        } else if !to_erase.is_empty() {
            stubs::erase_again(merged, &to_erase, self.erasures)?;
        }
        Ok(())
    }

    /// Which side's line stands, where the two differ. `None` if no erasure explains that.
    fn winner(
        &self,
        merged: &Merged,
        places: Pair<usize>,
        number: u64,
    ) -> io::Result<Option<Side>> {
        let lines = Pair::of(|side| merged.logs[side].lines[places[side]]);
        let is_explained = |side: Side| {
            [number, places[side] as u64 + 1]
                .iter()
                .any(|it| self.erasures.erased_by_any.has_line(&merged.path, *it))
                || !self.erasures.unreadable[side].is_empty()
        };
        let is_sound = Pair::of(|side| lines[side].state == State::Sound);
        Ok(match is_sound.0 {
            _ if lines[Side::Store].checksum == lines[Side::Backup].checksum => Some(Side::Store),
            [false, false] => Some(Side::Store),
            [true, false] | [false, true] => {
                let blank = if is_sound[Side::Store] { Side::Backup } else { Side::Store };
                Some(if is_explained(blank) { blank } else { blank.other() })
            }
            [true, true] if !self.has_key() => lines[Side::Store].is_trusted.then_some(Side::Store),
            [true, true] => {
                let activities = Pair::try_of(|side| merged.activity_at(side, places[side]))?;
                let is_stub = |side: &Side| {
                    activities[*side].is_stub_of(&activities[side.other()]) && is_explained(*side)
                };
                // Where both are stubs, the one that has lost its cell as well is the later.
                let lateness = |side: &Side| {
                    (
                        lines[*side].has_stand_in_cell,
                        self.erasures.has_own_in(*side, &merged.path),
                        *side == Side::Store,
                    )
                };
                let is_same = activities[Side::Store] == activities[Side::Backup];
                Side::BOTH
                    .into_iter()
                    .filter(is_stub)
                    .max_by_key(lateness)
                    .or(is_same.then_some(Side::Store))
            }
        })
    }
}

impl Merged<'_> {
    /// A whole damaged line keeps its place, so that a side which has it need not be written again.
    fn lost(&self, side: Side, place: usize, bytes: Range<u64>) -> Piece {
        let line = self.logs[side].lines[place];
        if bytes != (line.offset..line.offset + line.len) {
            return Piece::Lost(side, place, bytes);
        }
        let is_same = |it: &ScannedLine| (it.checksum, it.len) == (line.checksum, line.len);
        Piece::Line(Pair::of(|it| {
            self.logs[it].lines.get(place).filter(|it| is_same(it)).map(|_| place)
        }))
    }

    /// The side and the place of the line that a piece is taken from.
    pub fn source(&self, piece: &Piece) -> Option<(Side, usize)> {
        match piece {
            Piece::Line(places) => {
                Side::BOTH.into_iter().find_map(|side| Some((side, places[side]?)))
            }
            Piece::Lost(side, place, _) => Some((*side, *place)),
            Piece::New(_) => None,
        }
    }

    pub fn state(&self, piece: &Piece) -> State {
        match (self.source(piece), piece) {
            (Some((side, place)), _) => self.logs[side].lines[place].state,
            (None, Piece::New(bytes)) if !bytes.is_empty() => State::Sound,
            (None, _) => State::Blank,
        }
    }

    /// The files that the result's lines name, each with its line's number.
    pub fn named_files(&self) -> impl Iterator<Item = (u64, Digest)> {
        let file = |piece| {
            self.source(piece).and_then(|(side, place)| self.logs[side].files.get(&place).copied())
        };
        (1..).zip(&self.pieces).filter_map(move |(number, piece)| Some((number, file(piece)?)))
    }

    /// Whether a side's file begins with the result's first lines, and how many those are.
    pub fn lines_kept_on(&self, side: Side) -> Option<usize> {
        let is_in_place = |(at, piece): &(usize, &Piece)| matches!(piece, Piece::Line(places) if places[side] == Some(*at));
        let kept = self.pieces.iter().enumerate().take_while(is_in_place).count();
        self.logs[side].lines[kept..].iter().all(|it| it.state == State::Unfinished).then_some(kept)
    }

    /// The stored bytes of a piece, without a newline.
    pub fn bytes(&self, piece: &Piece) -> io::Result<Vec<u8>> {
        match (piece, self.range(piece)) {
            (Piece::New(bytes), _) => Ok(bytes.clone()),
            (_, Some((side, range))) => self.read(side, range),
            (_, None) => Ok(Vec::new()),
        }
    }

    pub fn activity_at(&self, side: Side, place: usize) -> io::Result<Activity> {
        let line = self.logs[side].lines[place];
        self.parse(&self.read(side, line.offset..line.offset + line.len)?)
    }

    /// For a sound line.
    pub fn parse(&self, stored: &[u8]) -> io::Result<Activity> {
        let text = self.files[Side::Store].codec(&self.path).decode(without_bom(stored));
        text.and_then(|it| Activity::parse(&it))
            .map_err(|_| io::Error::other(format!("{} changed while it was read", self.path)))
    }

    fn range(&self, piece: &Piece) -> Option<(Side, Range<u64>)> {
        let (side, place) = self.source(piece)?;
        let line = self.logs[side].lines[place];
        Some((
            side,
            if let Piece::Lost(.., bytes) = piece {
                bytes.clone()
            } else {
                line.offset..line.offset + line.len
            },
        ))
    }

    fn read(&self, side: Side, range: Range<u64>) -> io::Result<Vec<u8>> {
        let file = self.readers[side].as_ref().ok_or(io::ErrorKind::NotFound)?;
        file.read_exactly(range.start, (range.end - range.start) as usize)
    }

    /// Hands `write` the result from a line on, in large blocks. Answers with how many bytes that was.
    pub fn write_from(
        &self,
        first: usize,
        progress: &Progress,
        mut write: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<u64> {
        let (mut pieces, mut buffer, mut written) =
            (self.pieces[first..].iter().peekable(), Vec::new(), 0);
        while let Some(piece) = pieces.next() {
            match self.range(piece) {
                // Lines that follow each other in one file are read together.
                Some((side, mut run)) => {
                    while let Some((_, next)) =
                        pieces.peek().and_then(|it| self.range(it)).filter(|it| {
                            (it.0, it.1.start) == (side, run.end + 1)
                                && run.end - run.start < MIB as u64
                        })
                    {
                        run.end = next.end;
                        pieces.next();
                    }
                    buffer.extend(self.read(side, run)?);
                }
                None => buffer.extend(self.bytes(piece)?),
            }
            buffer.push(b'\n');
            if buffer.len() >= MIB || pieces.peek().is_none() {
                progress.advance(0)?;
                written += buffer.len() as u64;
                write(&std::mem::take(&mut buffer))?;
            }
        }
        Ok(written)
    }

    /// Writes the whole result to the log's path in a folder. Answers with its size.
    pub fn write_to(&self, folder: &Folder, progress: &Progress) -> io::Result<u64> {
        let mut draft = folder.draft()?;
        let bytes = self.write_from(0, progress, |block| draft.write(block))?;
        folder.place(draft.finish()?, &self.path).map(|()| bytes)
    }

    /// Writes the result's record. `is_served` says of a line that fails its check whether it counts all the same.
    pub fn write_record(
        &self,
        folder: &Folder,
        is_served: impl Fn(Side, &ScannedLine) -> bool,
    ) -> io::Result<()> {
        let (mut record, faulty) = (
            NewRecord::default(),
            Pair::of(|side| self.logs[side].faults.iter().map(|it| it.0).collect::<HashSet<_>>()),
        );
        for piece in &self.pieces {
            match (piece, self.source(piece)) {
                (Piece::New(bytes), _) if !bytes.is_empty() => {
                    record.add(folder, checksum(bytes))?
                }
                (Piece::Line(_), Some((side, place))) => {
                    let line = &self.logs[side].lines[place];
                    let is_sound = matches!(line.state, State::Sound | State::Hole)
                        && !faulty[side].contains(&place);
                    if is_sound
                        || faulty[side].contains(&place) && line.parses && is_served(side, line)
                    {
                        record.add(folder, line.checksum)?;
                    }
                }
                _ => {}
            }
        }
        record.place(folder, &self.path)
    }
}
