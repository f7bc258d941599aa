//! A log's record in `checked/`: the checksum of each line found sound, in the log's order.
//!
//! The record has two uses. A recorded line needs no signature check, which would make opening a
//! log ten times slower. And a checksum that matches no line shows that a line is damaged or gone.
//!
//! A line is synced before it is recorded, so a crash never leaves the record ahead of its log. The
//! record's own appends are not synced. Losing them costs only signature checks. Junk at a record's
//! end looks like lost lines; `restore --drop-damaged` mends that, and costs no line.

use std::{io, ops::Range};

use hashbrown::{HashMap, HashSet};

use super::{Folder, disk::Mode, durable::parent, layout::record_path, lines::without_bom};

/// Returns a line's XXH3, ignoring the byte order mark and whitespace that an editor may add. It is
/// never 0, because a power cut can leave zeros in the record.
pub fn checksum(stored: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(without_bom(stored).trim_ascii()).max(1)
}

/// Whether a line's checksum is in its log's record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Recorded {
    /// The log has no record, because it has never been checked.
    NoRecord,
    Yes,
    /// The line comes after the last recorded line.
    NotYet,
    No,
}

/// Lines that follow each other in the record, and that the log lacks.
#[derive(Debug, PartialEq)]
pub struct Gap {
    pub checksums: Vec<u64>,
    /// The numbers of the lines that the log has in their place, if any.
    pub lines: Range<u64>,
}

impl Gap {
    /// Describes the loss for the operator, unless damaged lines account for all the missing lines.
    /// `damaged` has the numbers of the log's damaged lines, in order.
    pub fn loss(&self, damaged: &[u64]) -> Option<String> {
        let before = |end| damaged.partition_point(|number| *number < end);
        let count = self.checksums.len();
        (before(self.lines.end) - before(self.lines.start) < count)
            .then(|| format!("{count} lines that it had here are lost or changed; run `restore`"))
    }
}

/// A record that is being matched with its log.
pub struct Record {
    checksums: Vec<u64>,
    /// For each checksum, the number of the line that has it, or 0.
    matches: Vec<u32>,
    unmatched: usize,
    /// The index of the checksum that the next line is expected to have.
    next: usize,
    /// The index of each checksum. It is built once the log departs from the record's order.
    places: HashMap<u64, usize>,
}

impl Record {
    pub fn new(checksums: Vec<u64>) -> Self {
        let matches = vec![0; checksums.len()];
        let unmatched = checksums.len();
        Self { checksums, matches, unmatched, next: 0, places: HashMap::new() }
    }

    /// Matches a line with the record. Call it for each line that is not blank, in order.
    pub fn look_up(&mut self, number: u64, checksum: u64) -> Recorded {
        let Some(place) = self.place_of(checksum) else {
            return if self.next == self.checksums.len() { Recorded::NotYet } else { Recorded::No };
        };
        if self.matches[place] == 0 {
            self.matches[place] = number.try_into().unwrap_or(u32::MAX);
            self.unmatched -= 1;
            self.next = place;
        }
        while self.matches.get(self.next).is_some_and(|line| *line != 0) {
            self.next += 1;
        }
        Recorded::Yes
    }

    fn place_of(&mut self, checksum: u64) -> Option<usize> {
        if self.checksums.get(self.next) == Some(&checksum) {
            return Some(self.next);
        } else if self.unmatched == 0 {
            return None;
        } else if self.places.is_empty() {
            self.places =
                self.checksums.iter().copied().zip(0..self.checksums.len()).rev().collect();
        }
        self.places.get(&checksum).copied()
    }

    /// Returns the recorded lines that the log lacks. Call it after every line has been looked up.
    pub fn gaps(self) -> Vec<Gap> {
        let entries = || self.checksums.iter().copied().zip(self.matches.iter().copied());
        // A line that was recorded twice is not missing while the log has it once.
        let mut missing: HashSet<_> = entries().filter(|it| it.1 == 0).map(|it| it.0).collect();
        if missing.is_empty() {
            return Vec::new();
        }
        entries().filter(|it| it.1 != 0).for_each(|it| _ = missing.remove(&it.0));

        let mut gaps = Vec::new();
        let mut checksums = Vec::new();
        let mut previous = 0;
        for (checksum, line) in entries().chain([(0, u32::MAX)]) {
            if line == 0 {
                checksums.extend(missing.take(&checksum));
                continue;
            } else if !checksums.is_empty() {
                let lines = previous + 1..u64::from(line).max(previous + 1);
                gaps.push(Gap { checksums: std::mem::take(&mut checksums), lines });
            }
            previous = line.into();
        }
        gaps
    }
}

/// The size of a log's record, if it has one.
pub fn record_len(folder: &Folder, log: &str) -> io::Result<Option<u64>> {
    Ok(folder.stat(&record_path(log))?.map(|stat| stat.len - stat.len % 8))
}

/// The checksums in the first `len` bytes of a log's record.
pub fn read_record(folder: &Folder, log: &str, len: u64) -> io::Result<Vec<u64>> {
    let file = folder.open(&record_path(log), Mode::Read)?;
    let mut checksums = Vec::new();
    for block in file.blocks(len) {
        let bytes = block?;
        let all = bytes.as_chunks().0.iter().map(|it| u64::from_le_bytes(*it));
        checksums.extend(all.filter(|it| *it != 0));
    }
    Ok(checksums)
}

/// Writes the whole record atomically, since an unsigned line that it lacks counts as damaged.
pub fn put_record(folder: &Folder, log: &str, checksums: &[u64]) -> io::Result<()> {
    folder.put(&record_path(log), &encode(checksums))
}

pub fn append_to_record(folder: &Folder, log: &str, checksums: &[u64]) -> io::Result<()> {
    let path = record_path(log);
    let mut file = folder.open(&path, Mode::Append).or_else(|_| {
        folder.make_dir(parent(&path))?;
        folder.open(&path, Mode::Append)
    })?;
    let len = file.len()?;
    if len % 8 != 0 {
        file.truncate(len - len % 8)?;
    }
    file.append(&encode(checksums))
}

fn encode(checksums: &[u64]) -> Vec<u8> {
    checksums.iter().flat_map(|it| it.to_le_bytes()).collect()
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn each_recorded_line_that_the_log_lacks_is_in_a_gap() {
        // A letter is a line. A gap is its lost lines, and then the lines in their place.
        for (record, log, expected) in [
            ("abc", "abc", ""),
            ("ab", "abcd", ""),
            ("acb", "abc", ""),
            ("abca", "abc", ""),
            ("abc", "abac", ""),
            ("abc", "ab", "c:"),
            ("abc", "", "abc:"),
            ("abc", "axc", "b:x"),
            ("abcd", "xyd", "abc:xy"),
            ("abcde", "bxdy", "a: c:x e:y"),
        ] {
            let mut record = Record::new(record.bytes().map(u64::from).collect());
            (1..).zip(log.bytes()).for_each(|(number, it)| _ = record.look_up(number, it.into()));
            let spelled = |gap: Gap| {
                let lost = gap.checksums.iter().map(|it| *it as u8 as char);
                let in_place = (1..).zip(log.chars()).filter(|(it, _)| gap.lines.contains(it));
                lost.chain([':']).chain(in_place.map(|it| it.1)).collect::<String>()
            };
            assert_eq!(record.gaps().into_iter().map(spelled).join(" "), expected, "{log}");
        }
    }
}
