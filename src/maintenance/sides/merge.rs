//! Merges two copies of a log, either of which may be damaged, behind, or have diverged.

use std::{collections::VecDeque, io};

use hashbrown::{HashMap, HashSet};

use super::{Backup, Line, Pair, Presence, Side, State, Store};
use crate::activity::ActivityId;

/// Restores each side's lost lines from the other side, in their old positions. A line stays
/// damaged or missing only if neither side has it intact.
pub fn mend(lines: &mut Pair<Vec<Line>>, is_erased: impl Fn(&ActivityId) -> bool) {
    let mended = Pair::of(|side| {
        let own = &lines[side];
        let other = &lines[side.other()];
        let whole = || other.iter().enumerate().filter(|(_, line)| !line.is_lost());
        let mender = || Mender {
            side,
            own,
            other,
            is_erased: &is_erased,
            own_ids: own.iter().filter(|it| it.is_sound()).map(|it| &it.id).collect(),
            others_by_checksum: whole().map(|(_, line)| (line.checksum, line)).collect(),
            places_in_other: whole().map(|(place, line)| (&line.id, place)).collect(),
            record_has_no_line: !own.iter().any(is_in_place),
        };
        own.iter().any(Line::is_lost).then(|| mender().mended())
    });
    for (side, mended) in Side::BOTH.into_iter().zip(mended.0) {
        lines[side] = mended.unwrap_or_else(|| std::mem::take(&mut lines[side]));
    }
}

struct Mender<'a> {
    side: Side,
    own: &'a [Line],
    other: &'a [Line],
    is_erased: &'a dyn Fn(&ActivityId) -> bool,
    own_ids: HashSet<&'a ActivityId>,
    others_by_checksum: HashMap<u64, &'a Line>,
    places_in_other: HashMap<&'a ActivityId, usize>,
    record_has_no_line: bool,
}

/// Whether a line is sound, and is where the side's record expects it.
fn is_in_place(line: &Line) -> bool {
    line.is_sound() && line.is_trusted
}

impl<'a> Mender<'a> {
    fn mended(&self) -> Vec<Line> {
        let mut mended = Vec::new();
        let mut start = 0usize;
        for run in self.own.chunk_by(|a, b| !is_in_place(a) && !is_in_place(b)) {
            if run.iter().any(Line::is_lost) {
                let before = start.checked_sub(1).map(|place| &self.own[place]);
                let after = self.own.get(start + run.len());
                mended.extend(self.mend_run(run, self.between(before, after), after.is_none()));
            } else {
                mended.extend_from_slice(run);
            }
            start += run.len();
        }
        mended
    }

    /// The other side's lines between these two lines, or `None` if it does not reach that far.
    fn between(&self, before: Option<&Line>, after: Option<&Line>) -> Option<&'a [Line]> {
        let place = |line: &Line| self.places_in_other.get(&line.id).copied();
        let start = match before {
            Some(line) => place(line)? + 1,
            None => (!self.places_in_other.is_empty()).then_some(0)?,
        };
        self.other.get(start..after.and_then(place).unwrap_or(self.other.len()))
    }

    /// Whether the missing checksums are just damaged entries for the run's sound lines: each line
    /// is on the other side too, or its checksum differs from the entry in at most 4 of 8 bytes.
    fn are_entries_damaged(&self, run: &[Line]) -> bool {
        let with_state = |state| run.iter().filter(move |it| it.state == state);
        with_state(State::Missing).zip(with_state(State::Sound)).all(|(missing, line)| {
            let changes = (missing.checksum ^ line.checksum).to_le_bytes();
            self.places_in_other.contains_key(&line.id)
                || changes.iter().filter(|it| **it != 0).count() <= 4
        })
    }

    fn mend_run(&self, run: &[Line], between: Option<&[Line]>, is_last: bool) -> Vec<Line> {
        let in_other = |line: &Line| {
            let found = self.others_by_checksum.get(&line.checksum).copied();
            found.filter(|_| line.state == State::Missing)
        };
        // A line is not missing if the log has its id with other bytes, such as its stub.
        let is_respelled =
            |line: &Line| in_other(line).is_some_and(|it| self.own_ids.contains(&it.id));
        let supply = |line: &Line| {
            let mut supplied = in_other(line).unwrap_or(line).clone();
            if in_other(line).is_some() {
                supplied.presence[self.side] = Presence::Lost;
            }
            supplied
        };
        let mut lines: Vec<_> = run.iter().filter(|it| !is_respelled(it)).map(supply).collect();
        let is_supplied = |line: &&Line| line.presence[self.side] == Presence::Lost;
        let supplied: HashSet<_> =
            lines.iter().filter(is_supplied).map(|it| it.id.clone()).collect();
        let is_lacking = |it: &&Line| {
            it.is_sound() && !self.own_ids.contains(&it.id) && !supplied.contains(&it.id)
        };
        let lacking = || between.unwrap_or_default().iter().filter(is_lacking);

        let count = |lines: &[Line], state| lines.iter().filter(|it| it.state == state).count();
        let missing = count(&lines, State::Missing);
        let unrecorded = count(run, State::Sound).saturating_sub(run.len() - lines.len());
        let is_explained = if count(run, State::Missing) == 0 {
            // The record never had these damaged lines, so only their size hints at what they were.
            // Damage in a backup is no loss if the store covers it: backups get only sound lines.
            let damaged_bytes: u64 = run.iter().filter(|it| it.is_lost()).map(|it| it.len).sum();
            between.is_some()
                && (self.side == Backup
                    || lacking().map(|it| it.len + 1).sum::<u64>() > damaged_bytes)
        } else {
            // A stub and its original have different checksums, so match erased lines by count.
            let erased = lacking().filter(|it| (self.is_erased)(&it.id)).count();
            // Sound lines in place of the missing lines show that the record itself is damaged. At
            // the end of a log, they may instead be lines that a crash kept out of the record.
            let stand_in = missing <= unrecorded && (!is_last || self.are_entries_damaged(&lines));
            let is_records_fault = count(run, State::Damaged) == 0
                && (stand_in || unrecorded > 0 && self.record_has_no_line);
            missing <= erased || is_records_fault
        };
        lines.retain(|line| !(line.is_lost() && (is_explained || supplied.contains(&line.id))));
        lines
    }
}

/// Merges both sides, keeping each line once. Between two shared lines, backup-only lines come
/// before store-only lines. `choose` picks between sound lines with one id but different bytes.
pub fn union(
    Pair([store, mut backup]): Pair<Vec<Line>>,
    mut choose: impl FnMut(Pair<&Line>) -> io::Result<Option<Side>>,
) -> io::Result<Vec<Line>> {
    // Ignore the backup's blank lines and holes: it has them only to mirror the store's bytes.
    backup.retain(|line| line.is_sound() || line.is_lost());
    let common_start = store.iter().zip(&backup).take_while(|(a, b)| is_same(a, b)).count();
    let mut places = HashMap::<_, VecDeque<_>>::new();
    for (place, line) in backup.iter().enumerate().skip(common_start) {
        places.entry(line.id.clone()).or_default().push_back(place);
    }

    // The store-only lines, each with the index of the backup's line that it must precede.
    let mut own = Vec::new();
    let mut waiting = Vec::new();
    let mut next = 0;
    for (place, line) in store.into_iter().enumerate() {
        let twin = match places.get_mut(&line.id) {
            _ if place < common_start => Some((place, Store)),
            Some(candidates) => take_twin(&line, candidates, &backup, &mut choose)?,
            None => None,
        };
        let Some((place, winner)) = twin else {
            waiting.push(line);
            continue;
        };
        let presence = Pair::of(|side| line.presence[side].max(backup[place].presence[side]));
        if winner == Store {
            backup[place] = line;
        }
        backup[place].presence = presence;
        if place >= next {
            own.extend(waiting.drain(..).map(|line| (place, line)));
            next = place + 1;
        }
    }

    let mut lines = Vec::with_capacity(backup.len());
    let mut own = own.into_iter().peekable();
    for (place, line) in backup.into_iter().enumerate() {
        lines.extend(std::iter::from_fn(|| Some(own.next_if(|it| it.0 == place)?.1)));
        lines.push(line);
    }
    lines.append(&mut waiting);
    Ok(lines)
}

fn is_same(a: &Line, b: &Line) -> bool {
    a.state == b.state && a.checksum == b.checksum
}

/// Finds the backup's copy of a store's line among `candidates`, which are indexes into `backup`,
/// and removes it from them. Returns its index, and the side whose bytes are kept.
fn take_twin(
    line: &Line,
    candidates: &mut VecDeque<usize>,
    backup: &[Line],
    choose: &mut impl FnMut(Pair<&Line>) -> io::Result<Option<Side>>,
) -> io::Result<Option<(usize, Side)>> {
    for (at, &place) in candidates.iter().enumerate() {
        let winner = match &backup[place] {
            copy if is_same(line, copy) => Some(Store),
            copy if line.is_sound() && copy.is_sound() => choose(Pair([line, copy]))?,
            _ => None,
        };
        if let Some(side) = winner {
            candidates.remove(at);
            return Ok(Some((place, side)));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    /// `a` is a sound line, `+a` one that the record lacks, and `-a` one that only the record has.
    /// A number is a damaged line of that many hundred bytes. `E` is an erased line, `e` its stub.
    fn log(side: Side, words: &str) -> Vec<Line> {
        let line = |word: &str| {
            let letter = word.as_bytes()[word.len() - 1];
            let bytes = word.parse::<u64>();
            let state = match word {
                _ if bytes.is_ok() => State::Damaged,
                _ if word.starts_with('-') => State::Missing,
                _ => State::Sound,
            };
            let mut line = Line::stored(side, state, letter.into());
            if state == State::Sound {
                line.id = ActivityId::parse(&char::from(letter).to_lowercase().to_string());
            }
            Line { len: bytes.unwrap_or(1) * 100, is_trusted: word.len() == 1, ..line }
        };
        words.split_whitespace().map(line).collect()
    }

    #[test]
    fn the_union_has_each_sound_line_once_and_keeps_what_is_lost() {
        for (store, backup, expected) in [
            ("a b c", "a b", "a b c"),
            ("a", "a b", "a b"),
            ("a x", "a y", "a y x"),
            ("a x c z", "a y c", "a y x c z"),
            ("a c b x", "a b c y", "a b c y x"),
            ("a -b c", "a b", "a b c"),
            ("a -b -c 2 d", "a b c", "a b c d"),
            ("a b", "a -b 1 c", "a b c"),
            ("-a 1 b -c", "a -b c", "a b c"),
            ("a -b -c", "a b", "a b -c"),
            ("a -b 1", "a -b 1", "a -b 1"),
            ("a -x 1", "a y", "a y -x 1"),
            ("", "a -b 1 c", "a -b 1 c"),
            // A stub and its line.
            ("a e", "a E", "a e"),
            ("a -e 1 c", "a E", "a E c"),
            ("a e", "a -E 1", "a e"),
            ("a -e +E c", "a e c", "a E c"),
            ("a -e -x +E", "a e", "a -x E"),
            // The record is damaged.
            ("a -x +b c", "a", "a b c"),
            ("-x -y -z +a +b", "", "a b"),
            ("a -x -y +b", "", "a -x -y b"),
            ("a -x 1 +b", "", "a -x 1 b"),
            // The record never had the damaged lines.
            ("a 2 d", "a b c d", "a b c d"),
            ("a 3", "a b c", "a b c 3"),
            ("a 1 b", "a b", "a 1 b"),
            ("a b", "a 1 b 2", "a b"),
            ("", "a 1", "a 1"),
        ] {
            let mut lines = Pair([log(Store, store), log(Backup, backup)]);
            mend(&mut lines, |id| id.to_string() == "e");
            let word = |line: Line| {
                let sign = if line.state == State::Missing { "-" } else { "" };
                format!("{sign}{}", line.checksum as u8 as char)
            };
            let got = union(lines, |_| Ok(Some(Store))).unwrap().into_iter().map(word).join(" ");
            assert_eq!(got, expected, "`{store}` beside `{backup}`");
        }
    }
}
