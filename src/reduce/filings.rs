//! A slot's filings, in one sorted list: by lane, and within a lane by age.

use super::{
    EntryNo, Index, Lane, Party, Position, SlotNo, Tick,
    table::{LaneNo, Lookup, Rows},
};

/// A version or a tombstone, in one lane.
#[derive(Clone, Copy, Debug)]
pub struct Filing {
    pub lane: Lane,
    pub entry: EntryNo,
    pub since: Tick,
}

/// A filing as it is kept. There are far fewer lanes than filings, so it has its lane's number.
#[derive(Clone, Copy, Debug)]
pub struct Filed {
    lane: LaneNo,
    entry: EntryNo,
    since: Tick,
}

/// Every lane that any slot has used.
pub struct Lanes {
    rows: Rows<LaneNo, Lane>,
    numbers: Lookup<LaneNo, Lane, Lane>,
}

impl Default for Lanes {
    fn default() -> Self {
        Self { rows: Rows::default(), numbers: Lookup::by(|lane| lane) }
    }
}

impl Lanes {
    fn intern(&mut self, lane: Lane) -> LaneNo {
        self.numbers.get(&self.rows, &lane).unwrap_or_else(|| {
            let no = self.rows.push(lane);
            self.numbers.first_or_insert(&self.rows, no)
        })
    }

    pub(super) fn filing(&self, filed: Filed) -> Filing {
        Filing { lane: self.rows[filed.lane], entry: filed.entry, since: filed.since }
    }
}

/// This keeps each party's lanes together. Nothing depends on the order of [`Lane`]'s variants.
fn order(lane: Lane) -> (Option<Party>, Lane) {
    (lane.party(), lane)
}

/// A predicate to search with. It is true of the filings in earlier lanes, and of those in this
/// lane whose entry `is_older`.
fn ahead_of(lane: Lane, is_older: impl Fn(EntryNo) -> bool) -> impl Fn(Filing) -> bool {
    move |it| if it.lane == lane { is_older(it.entry) } else { order(it.lane) < order(lane) }
}

/// Reading.
impl Index {
    /// The last filing that is `ahead`.
    fn last_before(&self, slot: SlotNo, ahead: impl Fn(Filing) -> bool) -> Option<Filing> {
        let filed = self.slots[slot].filings.descending(|it| ahead(self.lanes.filing(it))).next();
        filed.map(|it| self.lanes.filing(it))
    }

    /// The first filing that is not `ahead`.
    fn first_from(&self, slot: SlotNo, ahead: impl Fn(Filing) -> bool) -> Option<Filing> {
        let filed = self.slots[slot].filings.first_from(|it| ahead(self.lanes.filing(it)));
        filed.map(|it| self.lanes.filing(it))
    }

    /// Newest first, starting below `cursor`.
    pub fn lane(
        &self,
        slot: SlotNo,
        lane: Lane,
        cursor: Option<&Position>,
    ) -> impl Iterator<Item = Filing> + use<'_> {
        let ahead = ahead_of(lane, |no| self.is_below(no, cursor));
        let filed = self.slots[slot].filings.descending(|it| ahead(self.lanes.filing(it)));
        filed.map(|it| self.lanes.filing(it)).take_while(move |it| it.lane == lane)
    }

    pub fn oldest(&self, slot: SlotNo, lane: Lane) -> Option<Filing> {
        self.first_from(slot, ahead_of(lane, |_| false)).filter(|it| it.lane == lane)
    }

    /// The lane's oldest filing that is not below `floor`.
    pub(super) fn oldest_from(&self, slot: SlotNo, lane: Lane, floor: &Position) -> Option<Filing> {
        let ahead = ahead_of(lane, |no| self.entries[no].is_below(floor));
        self.first_from(slot, ahead).filter(|it| it.lane == lane)
    }

    /// The newest filing of each lane that leads to the party.
    pub fn heads(&self, slot: SlotNo, party: Party) -> impl Iterator<Item = Filing> {
        let is_theirs = move |head: &Filing| head.lane.party() == Some(party);
        let last = self.last_before(slot, |it| it.lane.party() <= Some(party));
        std::iter::successors(last.filter(is_theirs), move |head| {
            self.last_before(slot, ahead_of(head.lane, |_| false)).filter(is_theirs)
        })
    }

    /// Every lane in use in a slot.
    pub(super) fn lanes(&self, slot: SlotNo) -> impl Iterator<Item = Lane> {
        let next = move |last: &Filing| self.first_from(slot, ahead_of(last.lane, |_| true));
        std::iter::successors(self.first_from(slot, |_| false), next).map(|it| it.lane)
    }

    pub fn filing(&self, lane: Lane, no: EntryNo) -> Option<Filing> {
        let ahead = ahead_of(lane, |other| other != no && self.is_older(other, no));
        self.first_from(self.entries[no].slot, ahead).filter(|it| it.lane == lane && it.entry == no)
    }

    pub fn is_filed(&self, lane: Lane, no: EntryNo) -> bool {
        self.filing(lane, no).is_some()
    }

    pub(super) fn has_entry_at(&self, slot: SlotNo, position: &Position) -> bool {
        let newest = self.newest(slot);
        let nearest = |lane| Some(self.oldest_from(slot, lane, position)?.entry);
        let others = [Lane::Earlier, Lane::Tombstones].into_iter().filter_map(nearest);
        !self.entries[newest].is_below(position)
            && others.chain([newest]).any(|no| self.entries[no].position() == *position)
    }
}

/// Changing.
impl Index {
    pub(super) fn insert_filing(&mut self, lane: Lane, no: EntryNo) {
        let filed = Filed { lane: self.lanes.intern(lane), entry: no, since: self.past.now() };
        let rank = |no| self.entries[no].rank(no);
        let ahead = ahead_of(lane, |other| rank(other) < rank(no));
        self.slots[self.entries[no].slot].filings.insert(filed, |it| ahead(self.lanes.filing(it)));
    }

    /// The entry must be filed there.
    pub(super) fn remove_filing(&mut self, lane: Lane, no: EntryNo) {
        let (slot, rank) = (self.entries[no].slot, |no| self.entries[no].rank(no));
        let ahead = ahead_of(lane, |other| rank(other) < rank(no));
        let removed = self.slots[slot].filings.remove(|it| ahead(self.lanes.filing(it)), |_| true);
        if let Some(filed) = removed.filter(|_| lane.party().is_some()) {
            self.past.close(slot, filed);
        }
    }
}
