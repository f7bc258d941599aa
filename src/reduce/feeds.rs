//! Feeds: what the lanes propose to a party, sorted by time. A page merges the tops of a few.
//!
//! These are only proposals, and [`crate::visibility`] decides. A feed is split by source, so that
//! a reader passes over all that comes from a blocked actor in one step.

use std::{collections::BTreeMap, mem};

use hashbrown::HashMap;
use itertools::Itertools;

use super::{
    AddressNo, EntryNo, Index, Lane, MemberNo, Position, SlotNo, SubscriptionNo, Tick,
    sorted::{Descending, Sorted},
    table::RowNo,
};

/// How many recipients one call to [`Index::tidy`] deals with. It takes about a millisecond.
const TIDY_STEP: usize = 2048;
/// How many proposals one call to [`Index::make_feeds`] deals with.
const MAKE_STEP: usize = 16_384;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feed {
    /// The newest entry of each slot that the member wrote.
    Own(SubscriptionNo, MemberNo),
    /// The newest version of each lane that the member has admitted, or its tombstone.
    Admitted(SubscriptionNo, MemberNo),
    /// The same, of the lanes to a subscription.
    Subscription(SubscriptionNo),
    /// The same, of the lanes to the tenant.
    Tenant,
    /// The newest live version of each lane that waits for the member.
    Waiting(SubscriptionNo, MemberNo),
    /// Tombstones of what the member never admitted.
    Lapsed(SubscriptionNo, MemberNo),
    /// A queue: it has every live version that waits for the member, and not only the newest.
    Held(SubscriptionNo, MemberNo),
    /// The queue of undecided versions.
    Pending(SubscriptionNo),
    /// The queue of flagged versions.
    Flagged(SubscriptionNo),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Source {
    pub subscription: SubscriptionNo,
    pub author: AddressNo,
    pub sender: AddressNo,
}

impl Source {
    /// A feed has all that one actor has shared under one source, with a placeholder for the author.
    /// Otherwise a reader would have to open a source for each pair of author and sharer.
    fn grouped(self) -> Self {
        Self {
            author: if self.sender == self.author { self.author } else { AddressNo::FIRST },
            ..self
        }
    }

    pub fn may_have_posts_by(self, author: AddressNo) -> bool {
        self.author == author || self.author != self.sender
    }
}

type Proposals = [Option<(Feed, EntryNo)>; 2];

#[derive(Default)]
pub struct Feeds {
    /// Most of what a long log ever proposes is retracted again. So a fold keeps no feeds, and
    /// [`Index::make_feeds`] makes them from the lanes as they end up.
    pub is_live: bool,
    /// How many slots `make_feeds` has gone through.
    finished_slots: usize,
    /// What those propose, in no order yet.
    gathered: HashMap<(Feed, Source), Vec<EntryNo>>,
    runs: HashMap<Feed, BTreeMap<Source, Sorted<EntryNo>>>,
    /// The lanes that have had a live version since their slot's last tombstone.
    revived: HashMap<SlotNo, Vec<Lane>>,
    /// Withdrawn versions that may still be in queues.
    untidy: Vec<EntryNo>,
    own_changes: HashMap<Feed, u32>,
}

impl Feeds {
    fn revive(&mut self, slot: SlotNo, lane: Lane) {
        let lanes = self.revived.entry(slot).or_default();
        lanes.extend((lanes.last() != Some(&lane)).then_some(lane));
    }
}

impl Index {
    /// Each source's entries, newest first, starting below `cursor`. One may come twice.
    pub fn feed<'a>(
        &'a self,
        feed: Feed,
        cursor: Option<&'a Position>,
        is_wanted: impl Fn(Source) -> bool,
    ) -> impl Iterator<Item = Descending<'a, EntryNo>> {
        let runs = self.feeds.runs.get(&feed).into_iter().flatten();
        let wanted = runs.filter(move |(source, _)| is_wanted(**source));
        wanted.map(move |(_, run)| run.descending(|no| self.is_below(no, cursor)))
    }

    /// One step of making the feeds. It answers with whether they are done.
    pub(super) fn make_feeds(&mut self) -> bool {
        match self.feeds.is_live {
            false if self.has_slots_to_gather() => self.gather_proposals(),
            false => self.sort_proposals(),
            true => {}
        }
        self.feeds.is_live
    }

    fn has_slots_to_gather(&self) -> bool {
        SlotNo::at(self.feeds.finished_slots) != self.slots.next_no()
    }

    fn gather_proposals(&mut self) {
        let (mut gathered, mut work) = (mem::take(&mut self.feeds.gathered), 0);
        while work < MAKE_STEP && self.has_slots_to_gather() {
            self.each_proposal(SlotNo::at(self.feeds.finished_slots), |feed, source, no| {
                gathered.entry((feed, source.grouped())).or_default().push(no);
                work += 1;
            });
            self.feeds.finished_slots += 1;
        }
        self.feeds.gathered = gathered;
    }

    fn sort_proposals(&mut self) {
        let (mut gathered, mut work) = (mem::take(&mut self.feeds.gathered), 0);
        for ((feed, source), mut run) in gathered.extract_if(|_, _| true) {
            // Row numbers are nearly in the order of time, and are far quicker to compare.
            run.sort_unstable();
            run.sort_by_key(|no| self.rank(*no));
            self.feeds.runs.entry(feed).or_default().insert(source, Sorted::of(&run));
            work += run.len();
            if work >= MAKE_STEP {
                break;
            }
        }
        match gathered.is_empty() {
            true => self.feeds.is_live = true,
            false => self.feeds.gathered = gathered,
        }
    }

    fn each_proposal(&self, slot: SlotNo, mut each: impl FnMut(Feed, Source, EntryNo)) {
        if let Some((feed, source)) = self.own_feed(slot) {
            each(feed, source, self.newest(slot));
        }
        for lane in self.lanes(slot) {
            for (feed, no) in self.proposals(slot, lane).into_iter().flatten() {
                each(feed, self.source(slot, lane), no);
            }
            if let Some((feed, source)) = self.queue(slot, lane) {
                let live =
                    self.lane(slot, lane, None).take_while(|it| !self.is_withdrawn(it.entry));
                live.for_each(|filing| each(feed, source, filing.entry));
            }
        }
    }

    /// Takes some withdrawn versions out of the queues, and answers with whether more remain.
    /// One revoke can withdraw millions of deliveries, and readers pass over them meanwhile.
    pub fn tidy(&mut self) -> bool {
        let mut work = 0;
        while work < TIDY_STEP
            && let Some(version) = self.feeds.untidy.pop()
        {
            let sendings = self.sendings(version);
            work += 1 + sendings.len();
            for (party, sender) in sendings {
                self.dequeue(self.possible_lanes(version, party, sender)[0], version);
            }
            self.dequeue(Lane::Pending, version);
            self.dequeue(Lane::Flagged, version);
        }
        !self.feeds.untidy.is_empty()
    }

    pub fn source(&self, slot: SlotNo, lane: Lane) -> Source {
        let home = self.slot_key(slot);
        let sender = match lane {
            Lane::Waiting { sender, .. }
            | Lane::Admitted { sender, .. }
            | Lane::Subscription { sender, .. }
            | Lane::Tenant { sender, .. } => sender,
            _ => home.author,
        };
        Source { subscription: home.subscription, author: home.author, sender }
    }

    /// What a lane has in the feeds now.
    pub(super) fn in_feeds(&self, slot: SlotNo, lane: Lane) -> Proposals {
        if self.feeds.is_live { self.proposals(slot, lane) } else { [None; 2] }
    }

    fn proposals(&self, slot: SlotNo, lane: Lane) -> Proposals {
        let home = self.slot_key(slot).subscription;
        let newest_below =
            |cursor: Option<&Position>| self.lane(slot, lane, cursor).next().map(|it| it.entry);
        let or_tombstone = |no| self.tombstone_after(no, Tick::NOW).map_or(no, |it| it.entry);
        let claim = |feed| [newest_below(None).map(|no| (feed, or_tombstone(no))), None];
        match lane {
            Lane::Admitted { member, .. } => claim(Feed::Admitted(home, member)),
            Lane::Subscription { .. } => claim(Feed::Subscription(home)),
            Lane::Tenant { .. } => claim(Feed::Tenant),
            Lane::Waiting { member, .. } => {
                let live = newest_below(None).filter(|no| !self.is_withdrawn(*no));
                let tombstone = self.slots[slot].newest_tombstone;
                let lapsed =
                    tombstone.and_then(|no| newest_below(Some(&self.entries[no].position())));
                [
                    live.map(|no| (Feed::Waiting(home, member), no)),
                    lapsed.map(|no| (Feed::Lapsed(home, member), or_tombstone(no))),
                ]
            }
            Lane::Told(member) => {
                let first = self.oldest(slot, lane);
                [first.map(|it| (Feed::Lapsed(home, member), it.entry)), None]
            }
            Lane::Dismissed { .. }
            | Lane::Pending
            | Lane::Flagged
            | Lane::Tombstones
            | Lane::Earlier => [None; 2],
        }
    }

    /// Brings the feeds and the trail up to date with a lane that proposed `old` before.
    pub(super) fn note_change(&mut self, slot: SlotNo, lane: Lane, old: Proposals) {
        let Some(party) = lane.party() else { return };
        let (new, source) = (self.in_feeds(slot, lane), self.source(slot, lane));
        for (old, new) in old.into_iter().zip(new).filter(|(old, new)| old != new) {
            if let Some((feed, no)) = new {
                self.propose(feed, source, no);
            }
            if let Some((feed, no)) = old {
                self.retract(feed, source, no);
            }
        }
        self.past.touch(source.subscription, party, slot);
    }

    /// A tombstone changes what the lanes of its slot propose. After the first, it looks only at
    /// those that have had a live version since, so that many revokes do not each walk them all.
    pub(super) fn file_tombstone(&mut self, no: EntryNo) {
        let slot = self.entries[no].slot;
        let previous = self.slots[slot].newest_tombstone;
        let is_newest = previous.is_none_or(|it| self.is_older(it, no));
        let position = self.entries[no].position();
        let mut lanes = if previous.is_some() && self.newest(slot) == no {
            self.feeds
                .revived
                .remove(&slot)
                .into_iter()
                .flatten()
                .sorted_unstable()
                .dedup()
                .collect()
        } else {
            self.lanes(slot).collect_vec()
        };
        // The next tombstone must look at each lane that has a version newer than this one.
        for lane in &lanes {
            if self.lane(slot, *lane, None).next().is_some_and(|it| self.is_older(no, it.entry)) {
                self.feeds.revive(slot, *lane);
            }
        }
        lanes.retain(|lane| self.lane(slot, *lane, Some(&position)).next().is_some());
        let proposed = lanes.iter().map(|lane| self.in_feeds(slot, *lane)).collect_vec();
        self.insert_filing(Lane::Tombstones, no);
        if is_newest {
            self.slots[slot].newest_tombstone = Some(no);
        }
        if is_newest && self.feeds.is_live {
            let was_live =
                |version: &EntryNo| previous.is_none_or(|it| self.is_older(it, *version));
            let withdrawn = self.versions(slot, Some(&position)).take_while(was_live).collect_vec();
            self.feeds.untidy.extend(withdrawn);
        }
        for (lane, old) in lanes.into_iter().zip(proposed) {
            self.note_change(slot, lane, old);
        }
    }

    fn own_feed(&self, slot: SlotNo) -> Option<(Feed, Source)> {
        let source = self.source(slot, Lane::Earlier);
        Some((Feed::Own(source.subscription, self.names.member(source.author)?), source))
    }

    pub(super) fn propose_to_author(&mut self, slot: SlotNo, previous: EntryNo, newest: EntryNo) {
        let Some((feed, source)) = self.own_feed(slot).filter(|_| self.feeds.is_live) else {
            return;
        };
        self.propose(feed, source, newest);
        if previous != newest {
            self.retract(feed, source, previous);
        }
        *self.feeds.own_changes.entry(feed).or_default() += 1;
    }

    /// It grows whenever the member's own claims change.
    pub fn own_changes(&self, subscription: SubscriptionNo, member: MemberNo) -> u32 {
        self.feeds.own_changes.get(&Feed::Own(subscription, member)).copied().unwrap_or(0)
    }

    fn queue(&self, slot: SlotNo, lane: Lane) -> Option<(Feed, Source)> {
        let source = self.source(slot, lane);
        match lane {
            Lane::Waiting { member, .. } => Some((Feed::Held(source.subscription, member), source)),
            Lane::Pending => Some((Feed::Pending(source.subscription), source)),
            Lane::Flagged => Some((Feed::Flagged(source.subscription), source)),
            _ => None,
        }
    }

    /// For an entry that has just been filed in a lane.
    pub(super) fn enqueue(&mut self, lane: Lane, no: EntryNo) {
        let slot = self.entries[no].slot;
        if self.is_withdrawn(no) || self.entries[no].is_tombstone() {
            return;
        } else if self.slots[slot].newest_tombstone.is_some() && lane.party().is_some() {
            self.feeds.revive(slot, lane);
        }
        if let Some((feed, source)) = self.queue(slot, lane).filter(|_| self.feeds.is_live) {
            self.propose(feed, source, no);
        }
    }

    pub(super) fn dequeue(&mut self, lane: Lane, no: EntryNo) {
        if let Some((feed, source)) = self.queue(self.entries[no].slot, lane) {
            self.retract(feed, source, no);
        }
    }

    fn propose(&mut self, feed: Feed, source: Source, no: EntryNo) {
        let rank = |no| self.entries[no].rank(no);
        let run = self.feeds.runs.entry(feed).or_default().entry(source.grouped()).or_default();
        run.insert(no, |other| rank(other) < rank(no));
    }

    fn retract(&mut self, feed: Feed, source: Source, no: EntryNo) {
        let rank = |no| self.entries[no].rank(no);
        let Some(runs) = self.feeds.runs.get_mut(&feed) else { return };
        let Some(run) = runs.get_mut(&source.grouped()) else { return };
        run.remove(|other| rank(other) < rank(no), |other| other == no);
        if run.is_empty() {
            runs.remove(&source.grouped());
        }
    }
}
