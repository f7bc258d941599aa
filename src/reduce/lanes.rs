//! Lanes and feeds, which make a read cost what it shows and not what the log holds.
//!
//! Within a slot, entries are filed in *lanes* by how they arrive. The versions in one lane reach
//! their readers alike, so only the newest can be anybody's claim. Each lane proposes that one
//! to its readers' *feed*, which is sorted by time. A page is then the top of a few feeds.
//! These are only proposals: [`crate::visibility`] decides.

use itertools::Itertools;

use super::{Delivery, EntryNo, Index, List, Name, Position, SlotNo};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// Everything in the slot.
    Entries,
    Tombstones,
    /// Tombstones that name the member.
    Told(Name),
    /// Live versions that wait for the member.
    Held(Name),
    /// Versions that were withdrawn while they waited.
    Lapsed(Name),
    Admitted(Name),
    Pending,
    Flagged,
    /// Versions that reach a group, split by the members whom they also name. For those members
    /// such a version may be held, and must not hide an older one that is not.
    Subscription(List),
    Tenant(List),
}

impl Lane {
    /// A queue proposes all its versions, and holds only live ones.
    fn is_queue(self) -> bool {
        matches!(self, Self::Held(_) | Self::Pending | Self::Flagged)
    }
}

/// Names are a subscription and then a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feed {
    Own(Name, Name),
    Inbox(Name, Name),
    Subscription(Name),
    Tenant,
    Pending(Name),
    Flagged(Name),
}

/// Reading.
impl Index {
    /// Row numbers only break a tie between copies of one line in different slots.
    pub fn is_older(&self, a: EntryNo, b: EntryNo) -> bool {
        (&self.entries[a].position, a) < (&self.entries[b].position, b)
    }

    pub fn is_before(&self, no: EntryNo, cursor: Option<&Position>) -> bool {
        cursor.is_none_or(|cursor| self.entries[no].position < *cursor)
    }

    /// Newest first, starting below `cursor`. An entry may come more than once.
    pub fn feed(&self, feed: Feed, cursor: Option<&Position>) -> impl Iterator<Item = EntryNo> {
        let feed = self.feeds.get(&feed).into_iter();
        feed.flat_map(move |feed| feed.descending(move |no| self.is_before(no, cursor)))
    }

    /// Newest first, starting below `cursor`.
    pub fn lane(
        &self,
        slot: SlotNo,
        lane: Lane,
        cursor: Option<&Position>,
    ) -> impl Iterator<Item = EntryNo> {
        let before = move |(it, no)| it < lane || it == lane && self.is_before(no, cursor);
        let filed = self.slots[slot].filed.descending(before);
        filed.take_while(move |(it, _)| *it == lane).map(|(_, no)| no)
    }

    pub fn oldest_in(&self, slot: SlotNo, lane: Lane) -> Option<EntryNo> {
        let first = self.slots[slot].filed.first_from(|(it, _)| it < lane);
        first.filter(|(it, _)| *it == lane).map(|(_, no)| no)
    }

    /// The lanes in use after `lane`, in order.
    fn lanes_after(&self, slot: SlotNo, lane: Lane) -> impl Iterator<Item = Lane> {
        let filed = &self.slots[slot].filed;
        let next = move |lane: &Lane| filed.first_from(|(it, _)| it <= *lane).map(|(it, _)| it);
        std::iter::successors(next(&lane), next)
    }

    pub fn group_lanes(&self, slot: SlotNo) -> impl Iterator<Item = Lane> {
        self.lanes_after(slot, Lane::Flagged)
    }

    /// A version or, if it is withdrawn, the first tombstone after it.
    pub fn or_its_tombstone(&self, no: EntryNo) -> EntryNo {
        if !self.is_withdrawn(no) {
            return no;
        }
        let before = |(lane, it)| (lane, !self.is_older(it, no)) < (Lane::Tombstones, true);
        self.slots[self.entries[no].slot].filed.first_from(before).map_or(no, |(_, it)| it)
    }

    pub(super) fn has_entry_at(&self, slot: SlotNo, position: &Position) -> bool {
        let before = |(lane, no)| lane == Lane::Entries && self.is_before(no, Some(position));
        let found = self.slots[slot].filed.first_from(before);
        found.is_some_and(|(_, no)| self.entries[no].position == *position)
    }

    /// The versions by `author` that name `member`.
    pub(super) fn sent_directly(&self, shard: Name, member: Name, author: Name) -> Vec<EntryNo> {
        let inbox = self.feed(Feed::Inbox(shard, member), None);
        let slots = inbox.filter(|no| self.home(*no).author == author);
        let lanes = [Lane::Held(member), Lane::Lapsed(member), Lane::Admitted(member)];
        let slots = slots.map(|no| self.entries[no].slot).unique();
        slots
            .cartesian_product(lanes)
            .flat_map(|(slot, lane)| self.lane(slot, lane, None))
            .collect()
    }
}

/// Filing.
impl Index {
    /// The members, other than its author, among some addresses of an entry.
    fn recipients(&self, no: EntryNo, shares: impl Iterator<Item = Name>) -> Vec<Name> {
        let author = self.names.party(self.home(no).author);
        let addresses = self.names.list(self.entries[no].addressed).iter().copied().chain(shares);
        let members = addresses.filter_map(|address| self.names.member(address));
        members.filter(|member| *member != author).sorted_unstable().dedup().collect()
    }

    fn direct_lane(&self, no: EntryNo, member: Name) -> Option<Lane> {
        if self.names.party(self.home(no).author) == member {
            return None;
        }
        Some(match self.delivery(no, member)? {
            Delivery::Admitted => Lane::Admitted(member),
            Delivery::Held if self.is_withdrawn(no) => Lane::Lapsed(member),
            Delivery::Held => Lane::Held(member),
        })
    }

    /// The lanes that a version belongs in now, besides [`Lane::Entries`]. Sorted.
    pub(super) fn lanes_of(&mut self, no: EntryNo) -> Vec<Lane> {
        let recipients = self.recipients(no, self.standing_shares(no));
        let mut lanes: Vec<_> =
            recipients.iter().filter_map(|it| self.direct_lane(no, *it)).collect();
        lanes.extend(self.is_pending(no).then_some(Lane::Pending));
        let [subscription, tenant] = self.groups_of(no).map(|group| self.reaches_group(no, group));
        if subscription || tenant {
            let named = self.names.intern_list(recipients);
            lanes.extend(subscription.then_some(Lane::Subscription(named)));
            lanes.extend(tenant.then_some(Lane::Tenant(named)));
            lanes.extend(self.is_flagged(no).then_some(Lane::Flagged));
        }
        lanes.sort_unstable();
        lanes
    }

    /// Makes a change that concerns `versions`, and moves them to the lanes where they now belong.
    pub(super) fn refile(&mut self, versions: &[EntryNo], change: impl FnOnce(&mut Self)) {
        let before: Vec<_> = versions.iter().map(|no| self.lanes_of(*no)).collect();
        change(self);
        for (&no, old) in versions.iter().zip(before) {
            let new = self.lanes_of(no);
            for lane in old.iter().filter(|lane| new.binary_search(lane).is_err()) {
                self.unfile(*lane, no);
            }
            for lane in new.iter().filter(|lane| old.binary_search(lane).is_err()) {
                self.file(*lane, no);
            }
        }
    }

    /// As [`Self::refile`], for a change that concerns one member of a possibly large audience.
    pub(super) fn refile_for(
        &mut self,
        member: Name,
        versions: &[EntryNo],
        change: impl FnOnce(&mut Self),
    ) {
        let before: Vec<_> = versions.iter().map(|no| self.direct_lane(*no, member)).collect();
        change(self);
        for (&no, old) in versions.iter().zip(before) {
            if let Some((old, new)) = old.zip(self.direct_lane(no, member))
                && old != new
            {
                self.unfile(old, no);
                self.file(new, no);
            }
        }
    }

    /// A tombstone changes what every lane of its slot proposes, and empties its queues.
    pub(super) fn file_tombstone(&mut self, no: EntryNo) {
        let slot = self.entries[no].slot;
        let lanes: Vec<_> = self.lanes_after(slot, Lane::Tombstones).collect();
        let proposals: Vec<_> = lanes.iter().map(|lane| self.proposal(slot, *lane)).collect();
        self.file(Lane::Entries, no);
        self.file(Lane::Tombstones, no);
        let newest = self.lane(slot, Lane::Tombstones, None).next();
        self.slots[slot].newest_tombstone = newest;
        for (&lane, old) in lanes.iter().zip(proposals) {
            self.propose(slot, lane, old, self.proposal(slot, lane));
        }
        for lane in lanes.into_iter().filter(|lane| lane.is_queue()) {
            for version in self.lane(slot, lane, Some(&self.entries[no].position)).collect_vec() {
                self.unfile(lane, version);
                if let Lane::Held(member) = lane {
                    self.file(Lane::Lapsed(member), version);
                }
            }
        }
        for member in self.recipients(no, std::iter::empty()) {
            self.file(Lane::Told(member), no);
        }
    }

    pub(super) fn file(&mut self, lane: Lane, no: EntryNo) {
        self.edit_lane(lane, no, true);
    }

    fn unfile(&mut self, lane: Lane, no: EntryNo) {
        self.edit_lane(lane, no, false);
    }

    fn edit_lane(&mut self, lane: Lane, no: EntryNo, filed: bool) {
        let slot = self.entries[no].slot;
        let old = self.proposal(slot, lane);
        let entries = &self.entries;
        let place = |lane, no| (lane, &entries[no].position, no);
        let before = |(other_lane, other)| place(other_lane, other) < place(lane, no);
        if filed {
            self.slots[slot].filed.insert((lane, no), before);
        } else {
            self.slots[slot].filed.remove((lane, no), before);
        }
        if lane.is_queue() {
            self.propose(slot, lane, (!filed).then_some(no), filed.then_some(no));
        } else {
            self.propose(slot, lane, old, self.proposal(slot, lane));
        }
    }

    /// The one entry that a lane other than a queue puts in its feed.
    fn proposal(&self, slot: SlotNo, lane: Lane) -> Option<EntryNo> {
        match lane {
            Lane::Tombstones | Lane::Held(_) | Lane::Pending | Lane::Flagged => None,
            Lane::Entries => self.newest(slot),
            Lane::Told(_) => self.oldest_in(slot, lane),
            _ => self.lane(slot, lane, None).next().map(|no| self.or_its_tombstone(no)),
        }
    }

    fn propose(&mut self, slot: SlotNo, lane: Lane, old: Option<EntryNo>, new: Option<EntryNo>) {
        if old == new {
            return;
        }
        let home = self.slots[slot].key;
        let feed = match lane {
            Lane::Entries | Lane::Tombstones => {
                Feed::Own(home.subscription, self.names.party(home.author))
            }
            Lane::Told(member)
            | Lane::Held(member)
            | Lane::Lapsed(member)
            | Lane::Admitted(member) => Feed::Inbox(home.subscription, member),
            Lane::Pending => Feed::Pending(home.subscription),
            Lane::Flagged => Feed::Flagged(home.subscription),
            Lane::Subscription(_) => Feed::Subscription(home.subscription),
            Lane::Tenant(_) => Feed::Tenant,
        };
        let (feed, entries) = (self.feeds.entry(feed).or_default(), &self.entries);
        let place = |no| (&entries[no].position, no);
        if let Some(old) = old {
            feed.remove(old, |other| place(other) < place(old));
        }
        if let Some(new) = new {
            feed.insert(new, |other| place(other) < place(new));
        }
    }
}
