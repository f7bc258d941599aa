//! Lines up two copies of one log, either of which may be damaged or shorter.
//!
//! Sound lines are matched by their activity's id. Damage can join or split lines, so between two
//! matches the sides are walked by their bytes: a sound line takes the place of as many damaged bytes.

use std::{collections::HashMap, ops::Range};

use super::{Pair, Side};
use crate::maintenance::scan::{ScannedLine, State};

/// No signed line is this short, so fewer damaged bytes than this cannot hide one.
const SHORTEST_LINE: u64 = 150;

#[derive(Clone, Debug, PartialEq)]
pub enum Aligned {
    /// The same line on both sides, by its place. One may be erased.
    Both(Pair<usize>),
    /// The other side lacks this line, or has damage in its place.
    Only(Side, usize),
    /// Damaged bytes of one line that the other side does not have whole either.
    Lost(Side, usize, Range<u64>),
}

/// What erasures that only one side knows may have done to the log.
#[derive(Clone, Copy, Default)]
pub struct Allowance {
    /// That side may have appended tombstones.
    pub has_own_erasures: Pair<bool>,
    /// Without the key a stub cannot be matched with its line, so only its place tells.
    pub matches_by_place: bool,
}

/// The error is the place of the store's line at which the two have gone different ways.
pub fn align(lines: Pair<&[ScannedLine]>, allowance: Allowance) -> Result<Vec<Aligned>, usize> {
    let mut walk =
        Walk { lines, allowance, at: Pair::default(), used: Pair::default(), aligned: Vec::new() };
    let mut places_in_backup = None;
    while Side::BOTH.iter().any(|side| walk.at[*side] < lines[*side].len()) {
        let next = Pair::of(|side| {
            lines[side].get(walk.at[side]).filter(|it| it.state == State::Sound).map(|it| it.id)
        });
        if next[Side::Store].is_some() && next[Side::Store] == next[Side::Backup] {
            walk.take_both();
            continue;
        }
        let places = places_in_backup.get_or_insert_with(|| sound_places(lines[Side::Backup]));
        let mut sound = lines[Side::Store]
            .iter()
            .enumerate()
            .skip(walk.at[Side::Store])
            .filter(|(_, it)| it.state == State::Sound);
        let next_match = sound.find_map(|(place, line)| {
            let in_backup =
                places.get(&line.id)?.iter().find(|it| **it >= walk.at[Side::Backup])?;
            Some(Pair([place, *in_backup]))
        });
        walk.up_to(next_match.unwrap_or(Pair::of(|side| lines[side].len())), next_match.is_none())?;
    }
    Ok(walk.aligned)
}

fn sound_places(lines: &[ScannedLine]) -> HashMap<u64, Vec<usize>> {
    let mut places = HashMap::<_, Vec<_>>::new();
    for (place, line) in lines.iter().enumerate().filter(|(_, it)| it.state == State::Sound) {
        places.entry(line.id).or_default().push(place);
    }
    places
}

struct Walk<'a> {
    lines: Pair<&'a [ScannedLine]>,
    allowance: Allowance,
    at: Pair<usize>,
    /// How many bytes of each side's next line, if that is damaged, have been accounted for.
    used: Pair<u64>,
    aligned: Vec<Aligned>,
}

fn is_broken(state: State) -> bool {
    matches!(state, State::Damaged | State::Unfinished | State::Hole)
}

impl Walk<'_> {
    /// Aligns the lines before `end`, none of which has a match by its id.
    fn up_to(&mut self, end: Pair<usize>, is_tail: bool) -> Result<(), usize> {
        use {Side::*, State::*};
        let has = |wanted: fn(State) -> bool| {
            Pair::of(|side| {
                self.lines[side][self.at[side]..end[side]].iter().any(|it| wanted(it.state))
            })
        };
        let (has_damage, has_sound) = (has(is_broken), has(|state| state == Sound));
        // Damage that the other side has nothing for is junk if that side is known to be whole there.
        let store_may_lack_more =
            has_sound[Backup] || has_damage[Store] || self.lines[Store].is_empty();
        let may_be_lost = Pair([is_tail, is_tail && store_may_lack_more]);
        let mut follows_damage = Pair::<bool>::default();
        loop {
            let next = Pair::of(|side| self.lines[side][..end[side]].get(self.at[side]).copied());
            let states = Pair::of(|side| next[side].map(|it| it.state));
            let is_added = |side| {
                self.allowance.has_own_erasures[side]
                    && next[side].is_some_and(|it| it.has_stand_in_cell)
            };
            match states.0 {
                [None, None] => return Ok(()),
                [Some(Sound), Some(Sound)] if self.allowance.matches_by_place => self.take_both(),
                [Some(Sound), Some(Sound)] => {
                    let goes_second =
                        Side::BOTH.into_iter().find(|it| is_added(*it) || follows_damage[*it]);
                    self.take(goes_second.ok_or(self.at[Store])?.other());
                }
                [Some(Blank), Some(_)] | [Some(Sound), Some(Blank)] => self.take_both(),
                [Some(Hole | Unfinished), Some(Hole | Unfinished | Blank)] => self.take_both(),
                [Some(Sound), Some(_)] | [Some(Hole), Some(Damaged)] => {
                    self.take_over_damage(Store, end)
                }
                [Some(_), Some(Sound | Blank | Hole)] => self.take_over_damage(Backup, end),
                [Some(_), Some(_)] => {
                    let bytes = self.remaining(Store).min(self.remaining(Backup));
                    self.lose(Store, bytes, end);
                    self.skip_damage(Backup, bytes, end);
                }
                [Some(state), None] | [None, Some(state)] => {
                    let side = if states[Store].is_some() { Store } else { Backup };
                    match state {
                        Damaged if may_be_lost[side] => self.lose(side, self.remaining(side), end),
                        Sound => self.take(side),
                        Blank | Hole if side == Store || store_may_lack_more => self.take(side),
                        _ => (self.at[side], self.used[side]) = (self.at[side] + 1, 0),
                    }
                }
            }
            for side in Side::BOTH {
                follows_damage[side] = states[side].is_some_and(is_broken)
                    || follows_damage[side]
                        && next[side].map(|it| it.offset)
                            == self.lines[side].get(self.at[side]).map(|it| it.offset);
            }
        }
    }

    fn take_both(&mut self) {
        self.aligned.push(Aligned::Both(self.at));
        (self.at, self.used) = (Pair::of(|side| self.at[side] + 1), Pair::default());
    }

    fn take(&mut self, side: Side) {
        self.aligned.push(Aligned::Only(side, self.at[side]));
        (self.at[side], self.used[side]) = (self.at[side] + 1, 0);
    }

    fn take_over_damage(&mut self, side: Side, end: Pair<usize>) {
        let line = self.lines[side][self.at[side]];
        // A stub is shorter than the line that it was made of.
        let may_be_stub = self.allowance.has_own_erasures[side] && !line.has_content;
        let bytes =
            if may_be_stub { self.remaining(side.other()).max(line.len + 1) } else { line.len + 1 };
        self.take(side);
        self.skip_damage(side.other(), bytes, end);
    }

    fn remaining(&self, side: Side) -> u64 {
        self.lines[side][self.at[side]].len + 1 - self.used[side]
    }

    fn lose(&mut self, side: Side, bytes: u64, end: Pair<usize>) {
        let line = self.lines[side][self.at[side]];
        let start = line.offset + self.used[side];
        let is_rest = self.remaining(side) < bytes + SHORTEST_LINE;
        let stop = if is_rest { line.offset + line.len } else { start + bytes };
        self.aligned.push(Aligned::Lost(side, self.at[side], start..stop));
        self.skip_damage(side, bytes, end);
    }

    fn skip_damage(&mut self, side: Side, mut bytes: u64, end: Pair<usize>) {
        while bytes > 0
            && self.at[side] < end[side]
            && is_broken(self.lines[side][self.at[side]].state)
        {
            let remaining = self.remaining(side);
            if remaining >= bytes + SHORTEST_LINE {
                return self.used[side] += bytes;
            }
            (self.at[side], self.used[side]) = (self.at[side] + 1, 0);
            bytes = bytes.saturating_sub(remaining);
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    /// A letter is a sound line of 300 bytes, `-` a blank one, and a number that many damaged bytes.
    fn log(words: &str) -> Vec<ScannedLine> {
        let line = |word: &str| {
            let (state, bytes) = match word.parse() {
                Ok(bytes) => (State::Damaged, bytes),
                Err(_) if word == "-" => (State::Blank, 1),
                Err(_) => (State::Sound, 300),
            };
            let id = word.as_bytes()[0].into();
            ScannedLine {
                offset: 0,
                len: bytes - 1,
                checksum: id,
                id,
                state,
                parses: true,
                has_content: true,
                has_stand_in_cell: false,
                is_trusted: true,
            }
        };
        let mut offset = 0;
        let placed = |it: ScannedLine| ScannedLine {
            offset: {
                offset += it.len + 1;
                offset - it.len - 1
            },
            ..it
        };
        words.split_whitespace().map(line).map(placed).collect()
    }

    #[test]
    fn the_result_has_each_sound_line_once_and_names_what_is_lost() {
        for (store, backup, expected) in [
            ("a b c", "a b", "a b c"),
            ("", "a 300 c", "a ? c"),
            ("a c d", "a b c", "a b c d"),
            ("a 900 e", "a b c d", "a b c d e"),
            ("a 100 200 c", "a b", "a b c"),
            ("a 600 d", "a b", "a b ? d"),
            ("300 b 300 d", "a 300 c 300", "a b c d"),
            ("600 c", "a 300 c", "a ? c"),
            ("a 20 b", "a b", "a b"),
            ("a b", "a b 4096", "a b"),
            ("a 10 z", "a b c", "a b c z"),
            ("a - 300", "a - b", "a - b"),
            ("a x", "a y", "diverged"),
            ("a x c", "a y c", "diverged"),
        ] {
            let logs = Pair([log(store), log(backup)]);
            let letter = |side, place: usize| (logs[side][place].id as u8 as char).to_string();
            let word = |it| match it {
                Aligned::Both(places) => letter(Side::Store, places[Side::Store]),
                Aligned::Only(side, place) => letter(side, place),
                Aligned::Lost(..) => "?".to_owned(),
            };
            let aligned = align(Pair::of(|side| &logs[side][..]), Allowance::default());
            let got = aligned.map_or("diverged".into(), |all| all.into_iter().map(word).join(" "));
            assert_eq!(got, expected, "`{store}` beside `{backup}`");
        }
    }
}
