//! Each slot's entries, grouped by the way that they travel.
//!
//! A slot has one sorted list: by way, and within a way by age. A delivery that ends moves to a
//! second list, so that `changes` can find what a reader had earlier.

use std::ops::RangeInclusive;

use crate::{
    reduce::{
        EntryNo, Facts, Party, Position, Seq, SlotNo,
        sorted::Sorted,
        table::{EndedNo, Lookup, Rows, WayNo},
    },
    visibility::{Way, WayKind},
};

/// An entry that travels, or travelled, by one way.
#[derive(Clone, Copy, Debug)]
pub struct Delivery {
    pub way: Way,
    pub entry: EntryNo,
    pub since: Seq,
    /// [`Seq::NOW`] if it has not ended.
    pub until: Seq,
}

/// A stored delivery. There are far fewer ways than deliveries, so it holds only its way's number.
#[derive(Clone, Copy)]
struct Row {
    way: WayNo,
    entry: EntryNo,
    since: Seq,
}

struct Ended {
    row: Row,
    until: Seq,
    /// The delivery that ended before this one in the same slot.
    previous: Option<EndedNo>,
}

#[derive(Default)]
pub struct Deliveries {
    ways: Rows<WayNo, Way>,
    way_numbers: Lookup<WayNo, Way>,
    by_slot: Rows<SlotNo, Sorted<Row>>,
    ended: Rows<EndedNo, Ended>,
    last_ended: Rows<SlotNo, Option<EndedNo>>,
}

/// A predicate to search with. It holds for the rows of earlier ways, and for those of this way
/// whose entry `is_older`.
fn ahead_of(
    ways: &Rows<WayNo, Way>,
    way: Way,
    is_older: impl Fn(EntryNo) -> bool,
) -> impl Fn(Row) -> bool {
    move |row| if ways[row.way] == way { is_older(row.entry) } else { ways[row.way] < way }
}

/// Reading.
impl Deliveries {
    fn standing(&self, Row { way, entry, since }: Row) -> Delivery {
        Delivery { way: self.ways[way], entry, since, until: Seq::NOW }
    }

    /// The deliveries of one way, newest first, starting below `cursor`.
    pub fn by_way(
        &self,
        facts: &Facts,
        slot: SlotNo,
        way: Way,
        cursor: Option<&Position>,
    ) -> impl Iterator<Item = Delivery> + use<'_> {
        let rows = self.by_slot[slot]
            .descending(ahead_of(&self.ways, way, |no| facts.is_below(no, cursor)));
        rows.map(|row| self.standing(row)).take_while(move |it| it.way == way)
    }

    pub fn oldest(&self, slot: SlotNo, way: Way) -> Option<Delivery> {
        let row = self.by_slot[slot].first_from(ahead_of(&self.ways, way, |_| false))?;
        Some(self.standing(row)).filter(|it| it.way == way)
    }

    /// The newest delivery of each way to the parties in a range.
    pub fn newest(
        &self,
        slot: SlotNo,
        parties: RangeInclusive<Party>,
    ) -> impl Iterator<Item = Delivery> {
        let rows = &self.by_slot[slot];
        let (first, last) = parties.into_inner();
        let start = rows.descending(|row| self.ways[row.way].to <= last).next();
        let next =
            |row: &Row| rows.descending(ahead_of(&self.ways, self.ways[row.way], |_| false)).next();
        std::iter::successors(start, next)
            .map(|row| self.standing(row))
            .take_while(move |it| it.way.to >= first)
    }

    /// Deliveries to the parties in a range that stood at `at`. They include every delivery that
    /// could then have given a claim, and few others.
    pub fn possible_claims<'a>(
        &'a self,
        facts: &'a Facts,
        slot: SlotNo,
        parties: RangeInclusive<Party>,
        at: Seq,
    ) -> impl Iterator<Item = Delivery> {
        let stood = move |it: &Delivery| it.since <= at;
        let of_way = move |newest: Delivery| {
            let way = newest.way;
            let newest_below =
                |cursor: Option<&Position>| self.by_way(facts, slot, way, cursor).find(stood);
            let first = match way.kind {
                WayKind::Revoke => self.oldest(slot, way).filter(stood),
                _ => Some(newest).filter(stood).or_else(|| newest_below(None)),
            };
            // While a newer version waits, the tombstone of an older one can be the claim.
            let mut withdrawn = None;
            if way.kind == WayKind::Waiting && !facts.has_one_entry(slot) {
                let tombstone =
                    facts.tombstones(slot, None).find(|no| facts.entry(*no).since <= at);
                withdrawn =
                    tombstone.and_then(|no| newest_below(Some(&facts.entry(no).position())));
            }
            first.into_iter().chain(withdrawn)
        };
        let standing = self.newest(slot, parties.clone()).flat_map(of_way);
        standing.chain(
            self.ended_after(slot, at).filter(move |it| stood(it) && parties.contains(&it.way.to)),
        )
    }

    fn ended_after(&self, slot: SlotNo, at: Seq) -> impl Iterator<Item = Delivery> {
        let row = |no: Option<EndedNo>| no.map(|no| &self.ended[no]);
        let last =
            if at == Seq::NOW || at < Seq::FIRST { None } else { row(self.last_ended[slot]) };
        let ended = std::iter::successors(last, move |it| row(it.previous));
        ended
            .take_while(move |it| it.until > at)
            .map(|it| Delivery { until: it.until, ..self.standing(it.row) })
    }

    pub(super) fn contains(&self, facts: &Facts, way: Way, no: EntryNo) -> bool {
        let ahead = ahead_of(&self.ways, way, |other| other != no && facts.is_older(other, no));
        let row = self.by_slot[facts.entry(no).slot].first_from(ahead);
        row.is_some_and(|row| row.entry == no && self.ways[row.way] == way)
    }
}

/// Changing.
impl Deliveries {
    pub(super) fn add_slot(&mut self) {
        self.by_slot.push(Sorted::default());
        self.last_ended.push(None);
    }

    pub(super) fn insert(&mut self, facts: &Facts, way: Way, entry: EntryNo) {
        let number = self.way_numbers.get(&self.ways, &way).unwrap_or_else(|| {
            let number = self.ways.push(way);
            self.way_numbers.first_or_insert(&self.ways, number)
        });
        let ahead = ahead_of(&self.ways, way, |other| facts.is_older(other, entry));
        self.by_slot[facts.entry(entry).slot]
            .insert(Row { way: number, entry, since: facts.now() }, ahead);
    }

    /// Ends a delivery, which must exist.
    pub(super) fn end(&mut self, facts: &Facts, way: Way, entry: EntryNo) {
        let slot = facts.entry(entry).slot;
        let ahead = ahead_of(&self.ways, way, |other| facts.is_older(other, entry));
        if let Some(row) = self.by_slot[slot].remove(ahead, |_| true) {
            let previous = self.last_ended[slot].replace(self.ended.next_no());
            self.ended.push(Ended { row, until: facts.now(), previous });
        }
    }
}
