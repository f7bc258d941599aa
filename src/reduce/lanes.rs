//! Lanes: the ways in which a slot's versions travel.
//!
//! A version is *filed* in one lane for each party and each sender that brought it to them. All
//! versions in a lane reach a reader alike, so only a lane's newest can be anybody's claim. That
//! is why a read costs the same however many versions a slot has.

use itertools::Itertools;

use super::{AddressNo, Answer, EntryNo, Index, ListNo, MemberNo, Party};
use crate::activity::Decision;

/// A `sender` is the author, or an actor who shared the version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lane {
    /// Sent to a member who has neither admitted nor dismissed it.
    Waiting {
        member: MemberNo,
        sender: AddressNo,
    },
    Admitted {
        member: MemberNo,
        sender: AddressNo,
    },
    Dismissed {
        member: MemberNo,
        sender: AddressNo,
    },
    /// `to` is the version's addressees. A member among them gets it through their own lane
    /// instead, where it can be held.
    Subscription {
        sender: AddressNo,
        to: ListNo,
    },
    Tenant {
        sender: AddressNo,
        to: ListNo,
    },
    /// Tombstones whose `to` names the member.
    Told(MemberNo),
    /// Addressed to a group, and undecided.
    Pending,
    /// Visible to a group, with a Flag that no decision has settled.
    Flagged,
    Tombstones,
    /// Every version that is not the slot's newest entry.
    Earlier,
}

impl Lane {
    /// Whom the lane leads to.
    pub fn party(self) -> Option<Party> {
        match self {
            Self::Waiting { member, .. }
            | Self::Admitted { member, .. }
            | Self::Dismissed { member, .. }
            | Self::Told(member) => Some(Party::Member(member)),
            Self::Subscription { .. } => Some(Party::Subscription),
            Self::Tenant { .. } => Some(Party::Tenant),
            Self::Pending | Self::Flagged | Self::Tombstones | Self::Earlier => None,
        }
    }
}

/// Where a version belongs.
impl Index {
    /// Who has sent a version to a party: its author, if its `to` names them, and its sharers.
    pub fn senders(&self, version: EntryNo, party: Party) -> impl Iterator<Item = AddressNo> {
        let author = self.is_addressed(version, party).then(|| self.home(version).author);
        author.into_iter().chain(self.sharers(version, party))
    }

    /// Every party that a version was sent to, with each sender.
    pub(super) fn sendings(&self, version: EntryNo) -> Vec<(Party, AddressNo)> {
        let addressed =
            self.addressees(version).into_iter().map(|it| (it, self.home(version).author));
        addressed.chain(self.shares(version).map(|(party, sharer, _)| (party, sharer))).collect()
    }

    /// The lanes in which a version now travels to a party.
    pub fn lanes_to(&self, version: EntryNo, party: Party) -> impl Iterator<Item = Lane> {
        let is_stopped = match party {
            Party::Member(it) => self.answers.get(&(version, it)) == Some(&Answer::Dismissed),
            _ => self.entries[version].decision == Some(Decision::Reject),
        };
        let senders = (!is_stopped).then(|| self.senders(version, party)).into_iter().flatten();
        senders.filter_map(move |sender| self.lane_for(version, party, sender))
    }

    fn lane_for(&self, version: EntryNo, party: Party, sender: AddressNo) -> Option<Lane> {
        let (entry, author) = (&self.entries[version], self.home(version).author);
        let is_shared = self.has_shared(version, party, sender);
        let is_addressed = sender == author && self.is_addressed(version, party);
        let Party::Member(member) = party else {
            let travels = match entry.decision {
                Some(Decision::Accept) => is_shared || is_addressed,
                Some(Decision::Reject) => false,
                None => is_shared,
            };
            return travels.then(|| self.possible_lanes(version, party, sender)[0]);
        };
        if !(is_shared || is_addressed) || self.names.member(author) == Some(member) {
            return None;
        }
        match self.answers.get(&(version, member)) {
            Some(Answer::Dismissed) => Some(Lane::Dismissed { member, sender }),
            None if !self.has_receipt(version, member) => Some(Lane::Waiting { member, sender }),
            _ => Some(Lane::Admitted { member, sender }),
        }
    }

    /// The lanes that could carry it: three for a member, or a group's one lane, repeated.
    pub(super) fn possible_lanes(
        &self,
        version: EntryNo,
        party: Party,
        sender: AddressNo,
    ) -> [Lane; 3] {
        let to = self.entries[version].addressed;
        match party {
            Party::Member(member) => [
                Lane::Waiting { member, sender },
                Lane::Admitted { member, sender },
                Lane::Dismissed { member, sender },
            ],
            Party::Subscription => [Lane::Subscription { sender, to }; 3],
            Party::Tenant => [Lane::Tenant { sender, to }; 3],
        }
    }

    pub fn reaches_a_group(&self, version: EntryNo) -> bool {
        Party::GROUPS.into_iter().any(|group| self.lanes_to(version, group).next().is_some())
    }
}

/// Filing. Each of these can be repeated.
impl Index {
    /// Moves a version to where it now belongs, for one party and one sender.
    pub(super) fn refile(&mut self, version: EntryNo, party: Party, sender: AddressNo) {
        let wanted = self.lane_for(version, party, sender);
        for lane in self.possible_lanes(version, party, sender).into_iter().dedup() {
            if wanted == Some(lane) { self.file(lane, version) } else { self.unfile(lane, version) }
        }
    }

    pub(super) fn refile_all(&mut self, version: EntryNo, party: Party) {
        for sender in self.senders(version, party).collect_vec() {
            self.refile(version, party, sender);
        }
    }

    pub(super) fn refile_for_governors(&mut self, version: EntryNo) {
        if self.entries[version].decision.is_none() && self.first_group(version).is_some() {
            self.file(Lane::Pending, version);
        }
        let has_responses = self.entries[self.entries[version].object].has_responses;
        if has_responses
            && self.open_flags(version).next().is_some()
            && self.reaches_a_group(version)
        {
            self.file(Lane::Flagged, version);
        } else if has_responses {
            self.unfile(Lane::Flagged, version);
        }
    }

    /// Gives a new entry its place among those of its slot.
    pub(super) fn file_entry(&mut self, no: EntryNo) {
        let slot = self.entries[no].slot;
        let previous = self.newest(slot);
        let earlier = if self.is_older(no, previous) { no } else { previous };
        if previous != no && !self.entries[earlier].is_tombstone() {
            self.insert_filing(Lane::Earlier, earlier);
        }
        if earlier == previous {
            self.slots[slot].newest = no;
            self.propose_to_author(slot, previous, no);
        }
    }

    pub(super) fn file(&mut self, lane: Lane, no: EntryNo) {
        if !self.is_filed(lane, no) {
            let proposed = self.in_feeds(self.entries[no].slot, lane);
            self.insert_filing(lane, no);
            self.enqueue(lane, no);
            self.note_change(self.entries[no].slot, lane, proposed);
        }
    }

    pub(super) fn unfile(&mut self, lane: Lane, no: EntryNo) {
        if !self.is_filed(lane, no) {
            return;
        }
        let slot = self.entries[no].slot;
        let proposed = self.in_feeds(slot, lane);
        self.remove_filing(lane, no);
        self.dequeue(lane, no);
        self.note_change(slot, lane, proposed);
    }
}
