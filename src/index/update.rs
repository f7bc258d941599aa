//! Keeps the candidates in step with the facts. It asks [`crate::visibility`] for the ways, so it
//! has no copy of the rule.

use itertools::Itertools;

use super::{Candidates, Feed};
use crate::{
    activity::Action,
    identity::Kind,
    limits::STEP_ENTRIES,
    reduce::{AddressNo, Change, EntryNo, Facts, Party, Position, Seq, SlotNo, table::RowNo},
    visibility::{Way, WayKind, is_flagged, is_pending, senders, way_from},
};

/// The entries that one way has in the feeds of claims.
type InFeeds = [Option<(Feed, EntryNo)>; 2];

/// Every party that a version is sent to now, with each sender.
fn sendings(facts: &Facts, version: EntryNo) -> impl Iterator<Item = (Party, AddressNo)> {
    let addressed = facts.addressees(version).map(move |party| (party, facts.home(version).author));
    addressed.chain(facts.shares(version).map(|share| (share.to, share.by)))
}

/// Following each change.
impl Candidates {
    pub(super) fn update(&mut self, facts: &Facts, change: Option<Change>) {
        match change {
            None => {}
            Some(Change::Entry { entry, previous_newest }) => {
                self.add_entry(facts, entry, previous_newest)
            }
            Some(Change::Shares { post, changed }) => {
                for version in facts.versions_of_object(post) {
                    changed
                        .iter()
                        .for_each(|share| self.redeliver(facts, version, share.to, share.by));
                }
                self.update_flagged(facts, post);
            }
            Some(Change::Answer { versions, member }) => {
                for version in versions.into_iter().dedup() {
                    self.redeliver_all(facts, version, Party::Member(member));
                }
                // A dismissal can also take a tombstone away.
                let slot = facts.entry(versions[0]).slot;
                if facts.tombstones(slot, None).next().is_some() {
                    self.changes.record(facts, Party::Member(member), slot);
                }
            }
            Some(Change::Decision { post }) => {
                Party::GROUPS.into_iter().for_each(|group| self.redeliver_all(facts, post, group));
                self.update_queues(facts, post);
                if facts.last_decided(post).is_some() {
                    self.update_flagged(facts, post);
                }
            }
            Some(Change::Flags { post }) => self.update_flagged(facts, post),
        }
    }

    fn add_entry(&mut self, facts: &Facts, no: EntryNo, previous_newest: Option<EntryNo>) {
        let slot = facts.entry(no).slot;
        let author = facts.home(no).author;
        if previous_newest.is_none() {
            self.deliveries.add_slot();
        }
        if let Some(feed) =
            own_feed(facts, slot).filter(|_| self.has_feeds() && facts.newest(slot) == no)
        {
            self.feeds.insert(facts, feed, author, no);
            previous_newest.into_iter().for_each(|it| self.feeds.remove(facts, feed, author, it));
            self.changes.record_own(feed, slot);
        }
        self.record_correction_by_human(facts, no);
        if facts.entry(no).is_tombstone() {
            return self.add_tombstone(facts, no);
        }
        for way in
            sendings(facts, no).filter_map(|(to, sender)| way_from(facts, no, to, sender, Seq::NOW))
        {
            self.set_delivered(facts, way, no, true);
        }
        self.update_queues(facts, no);
        // Whoever has the version before this one as their claim now sees it marked as superseded.
        if previous_newest.is_some()
            && let Some(previous) = facts.versions(slot, Some(&facts.entry(no).position())).next()
        {
            sendings(facts, previous).for_each(|(to, _)| self.changes.record(facts, to, slot));
        }
    }

    /// A human's entry can turn `superseded` on or off for their agent's newest version on the
    /// cell. The subscription's log stands for all direct recipients, so the cost does not grow
    /// with them.
    fn record_correction_by_human(&mut self, facts: &Facts, no: EntryNo) {
        let now = facts.now();
        let before = Seq(now.0.saturating_sub(1));
        for slot in facts.partner_slots(facts.entry(no).slot, Kind::Agent) {
            let Some(version) = facts.versions(slot, None).next() else { continue };
            let has_turned = facts.is_corrected_by_human(version, before)
                != facts.is_corrected_by_human(version, now);
            // A Create follows a revoke, which an opening index may not have resolved yet.
            if has_turned || facts.entry(no).action == Action::Published {
                self.changes.record(facts, Party::Subscription, slot);
                if senders(facts, version, Party::Tenant, now).next().is_some() {
                    self.changes.record(facts, Party::Tenant, slot);
                }
            }
        }
    }

    fn add_tombstone(&mut self, facts: &Facts, no: EntryNo) {
        let slot = facts.entry(no).slot;
        let position = facts.entry(no).position();
        let previous = facts.tombstones(slot, Some(&position)).next();
        // A slot's later tombstones look only at the ways that have had a live version since the
        // previous tombstone. Otherwise each of many revokes would walk all the ways.
        let ways = if previous.is_some() && facts.newest(slot) == no {
            self.upkeep
                .live_again
                .remove(&slot)
                .into_iter()
                .flatten()
                .sorted_unstable()
                .dedup()
                .collect()
        } else {
            self.deliveries.newest(slot, Party::FIRST..=Party::LAST).map(|it| it.way).collect_vec()
        };
        for way in ways {
            if self.newest_below(facts, slot, way, None).is_some_and(|it| facts.is_older(no, it)) {
                self.note_live_again(slot, way);
            }
            if self.newest_below(facts, slot, way, Some(&position)).is_some() {
                let before = self.in_feeds(facts, slot, way, Some(no));
                self.way_changed(facts, slot, way, before);
            }
        }
        if self.has_feeds() && facts.next_tombstone(no).is_none() {
            let was_live =
                |version: &EntryNo| previous.is_none_or(|it| facts.is_older(it, *version));
            self.upkeep.untidy.extend(facts.versions(slot, Some(&position)).take_while(was_live));
        }
        let sender = facts.home(no).author;
        for to in facts.addressees(no) {
            if matches!(to, Party::Member(member) if facts.names().member(sender) != Some(member)) {
                self.set_delivered(facts, Way { to, sender, kind: WayKind::Revoke }, no, true);
            }
        }
    }

    fn redeliver_all(&mut self, facts: &Facts, version: EntryNo, to: Party) {
        senders(facts, version, to, Seq::NOW)
            .for_each(|sender| self.redeliver(facts, version, to, sender));
    }

    /// Moves a version to the way by which it now travels from one sender to one party, if any.
    fn redeliver(&mut self, facts: &Facts, version: EntryNo, to: Party, sender: AddressNo) {
        let current = way_from(facts, version, to, sender, Seq::NOW);
        let kinds: &[WayKind] = match to {
            Party::Member(_) => &[WayKind::Waiting, WayKind::Admitted, WayKind::Dismissed],
            _ => &[WayKind::Group { named: facts.entry(version).addressed }],
        };
        for way in kinds.iter().map(|kind| Way { to, sender, kind: *kind }) {
            self.set_delivered(facts, way, version, current == Some(way));
        }
    }

    fn set_delivered(&mut self, facts: &Facts, way: Way, no: EntryNo, is_delivered: bool) {
        if self.deliveries.contains(facts, way, no) == is_delivered {
            return;
        }
        let slot = facts.entry(no).slot;
        let before = self.in_feeds(facts, slot, way, None);
        let queue = held_feed(facts, slot, way);
        let queue = queue.filter(|_| self.has_feeds());
        if !is_delivered {
            self.deliveries.end(facts, way, no);
            queue.into_iter().for_each(|feed| self.feeds.remove(facts, feed, way.sender, no));
        } else {
            self.deliveries.insert(facts, way, no);
            if facts.is_live(no, Seq::NOW) {
                queue.into_iter().for_each(|feed| self.feeds.insert(facts, feed, way.sender, no));
                if facts.tombstones(slot, None).next().is_some() {
                    self.note_live_again(slot, way);
                }
            }
        }
        self.way_changed(facts, slot, way, before);
    }

    fn note_live_again(&mut self, slot: SlotNo, way: Way) {
        let ways = self.upkeep.live_again.entry(slot).or_default();
        ways.extend((ways.last() != Some(&way)).then_some(way));
    }

    /// Brings the feeds and the change log up to date with a way that had `before` in the feeds.
    fn way_changed(&mut self, facts: &Facts, slot: SlotNo, way: Way, before: InFeeds) {
        let after = self.in_feeds(facts, slot, way, None);
        for (old, new) in before.into_iter().zip(after).filter(|(old, new)| old != new) {
            new.into_iter().for_each(|(feed, no)| self.feeds.insert(facts, feed, way.sender, no));
            old.into_iter().for_each(|(feed, no)| self.feeds.remove(facts, feed, way.sender, no));
        }
        self.changes.record(facts, way.to, slot);
    }
}

/// What belongs in the feeds.
impl Candidates {
    pub(super) fn has_feeds(&self) -> bool {
        self.upkeep.has_feeds
    }

    fn newest_below(
        &self,
        facts: &Facts,
        slot: SlotNo,
        way: Way,
        cursor: Option<&Position>,
    ) -> Option<EntryNo> {
        self.deliveries.by_way(facts, slot, way, cursor).next().map(|it| it.entry)
    }

    /// The entries that a way has in the feeds, or had before the tombstone `ignored` was added.
    fn in_feeds(&self, facts: &Facts, slot: SlotNo, way: Way, ignored: Option<EntryNo>) -> InFeeds {
        if self.has_feeds() { self.wanted_in_feeds(facts, slot, way, ignored) } else { [None; 2] }
    }

    fn wanted_in_feeds(
        &self,
        facts: &Facts,
        slot: SlotNo,
        way: Way,
        ignored: Option<EntryNo>,
    ) -> InFeeds {
        let home = facts.slot_key(slot).subscription;
        let tombstone_after = |no| match facts.next_tombstone(no)? {
            tombstone if Some(tombstone) == ignored => facts.next_tombstone(tombstone),
            tombstone => Some(tombstone),
        };
        let newest = self.newest_below(facts, slot, way, None);
        let claim = |feed| [newest.map(|no| (feed, tombstone_after(no).unwrap_or(no))), None];
        match (way.to, way.kind) {
            (Party::Tenant, _) => claim(Feed::Tenant),
            (Party::Subscription, _) => claim(Feed::Subscription(home)),
            (Party::Member(member), WayKind::Admitted) => claim(Feed::Admitted(home, member)),
            (Party::Member(member), WayKind::Waiting) => {
                let live = newest.filter(|no| tombstone_after(*no).is_none());
                let last_revoke = facts.tombstones(slot, None).find(|no| Some(*no) != ignored);
                let withdrawn = last_revoke.and_then(|no| {
                    self.newest_below(facts, slot, way, Some(&facts.entry(no).position()))
                });
                [
                    live.map(|no| (Feed::Waiting(home, member), no)),
                    withdrawn.and_then(tombstone_after).map(|no| (Feed::Revoked(home, member), no)),
                ]
            }
            (Party::Member(member), WayKind::Revoke) => [
                self.deliveries.oldest(slot, way).map(|it| (Feed::Revoked(home, member), it.entry)),
                None,
            ],
            (Party::Member(_), WayKind::Dismissed | WayKind::Group { .. }) => [None; 2],
        }
    }

    /// Takes one step of making the feeds. Returns whether they are done.
    pub(super) fn make_feeds(&mut self, facts: &Facts) -> bool {
        let start = self.upkeep.slots_in_feeds;
        if !self.has_feeds() {
            self.upkeep.slots_in_feeds = facts.slot_count().min(start + 4 * STEP_ENTRIES);
            (start..self.upkeep.slots_in_feeds)
                .for_each(|at| self.add_to_feeds(facts, SlotNo::at(at)));
            self.upkeep.has_feeds = start == facts.slot_count() && self.feeds.sort_some(facts);
        }
        self.has_feeds()
    }

    fn add_to_feeds(&mut self, facts: &Facts, slot: SlotNo) {
        let author = facts.slot_key(slot).author;
        if let Some(feed) = own_feed(facts, slot) {
            self.feeds.append(facts, feed, author, facts.newest(slot));
        }
        let is_live = |no: &EntryNo| facts.is_live(*no, Seq::NOW);
        for way in self.deliveries.newest(slot, Party::FIRST..=Party::LAST).map(|it| it.way) {
            for (feed, no) in self.wanted_in_feeds(facts, slot, way, None).into_iter().flatten() {
                self.feeds.append(facts, feed, way.sender, no);
            }
            if let Some(feed) = held_feed(facts, slot, way) {
                let live = self
                    .deliveries
                    .by_way(facts, slot, way, None)
                    .map(|it| it.entry)
                    .take_while(is_live);
                live.for_each(|no| self.feeds.append(facts, feed, way.sender, no));
            }
        }
        for version in facts.versions(slot, None).take_while(is_live) {
            for (feed, _) in queues(facts, version).into_iter().filter(|(_, is_queued)| *is_queued)
            {
                self.feeds.append(facts, feed, author, version);
            }
        }
    }

    /// Flags are about an object, so they concern each version that has its id.
    fn update_flagged(&mut self, facts: &Facts, post: EntryNo) {
        if self.has_feeds() {
            facts.versions_of_object(post).for_each(|version| self.update_queues(facts, version));
        }
    }

    fn update_queues(&mut self, facts: &Facts, version: EntryNo) {
        if !self.has_feeds() {
            return;
        }
        let author = facts.home(version).author;
        for (feed, is_queued) in queues(facts, version) {
            self.feeds.remove(facts, feed, author, version);
            if is_queued && facts.is_live(version, Seq::NOW) {
                self.feeds.insert(facts, feed, author, version);
            }
        }
    }

    pub(super) fn tidy(&mut self, facts: &Facts) -> bool {
        let mut work = 0;
        while work < STEP_ENTRIES
            && let Some(version) = self.upkeep.untidy.pop()
        {
            for (to, sender) in sendings(facts, version) {
                let way = Way { to, sender, kind: WayKind::Waiting };
                if let Some(feed) = held_feed(facts, facts.entry(version).slot, way) {
                    self.feeds.remove(facts, feed, sender, version);
                }
                work += 1;
            }
            self.update_queues(facts, version);
            work += 1;
        }
        !self.upkeep.untidy.is_empty()
    }
}

fn own_feed(facts: &Facts, slot: SlotNo) -> Option<Feed> {
    let home = facts.slot_key(slot);
    Some(Feed::Own(home.subscription, facts.names().member(home.author)?))
}

fn held_feed(facts: &Facts, slot: SlotNo, way: Way) -> Option<Feed> {
    match (way.to, way.kind) {
        (Party::Member(member), WayKind::Waiting) => {
            Some(Feed::Held(facts.slot_key(slot).subscription, member))
        }
        _ => None,
    }
}

/// The governors' queues, each with whether a live version belongs in it.
fn queues(facts: &Facts, version: EntryNo) -> [(Feed, bool); 2] {
    let home = facts.home(version).subscription;
    [
        (Feed::Pending(home), is_pending(facts, version, Seq::NOW)),
        (Feed::Flagged(home), is_flagged(facts, version)),
    ]
}
