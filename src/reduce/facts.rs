//! What the log says about one version or slot. The visibility rule is made of these.

use super::{Admission, EntryNo, Index, Lane, Name, SlotNo};
use crate::activity::{Stamp, Verb};

/// The last Add or Remove of an object for one address.
#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    /// Who made the standing Add, if one stands.
    pub added_by: Option<Name>,
    /// The author sent it, and nobody has removed it since.
    pub(super) from_author: bool,
    /// The last word of any person was Remove. For a member, this is kept at their person.
    pub vetoed: bool,
}

/// The state of a version that names a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Held,
    Admitted,
}

impl Index {
    pub fn is_addressed(&self, no: EntryNo, address: Name) -> bool {
        self.names.list(self.entries[no].addressed).binary_search(&address).is_ok()
    }

    pub fn is_addressed_to_group(&self, no: EntryNo) -> bool {
        self.groups_of(no).into_iter().any(|group| self.is_addressed(no, group))
    }

    /// The two groups that a version can reach: its subscription and its tenant.
    pub fn groups_of(&self, no: EntryNo) -> [Name; 2] {
        [self.home(no).subscription, Name::TENANT]
    }

    pub fn share(&self, no: EntryNo, address: Name) -> Option<&Share> {
        self.shares.get(&(self.entries[no].object, address))
    }

    pub fn standing_shares(&self, no: EntryNo) -> impl Iterator<Item = Name> {
        let object = self.entries[no].object;
        let shares = self.shares.range((object, Name::FIRST)..=(object, Name::LAST));
        shares.filter(|(_, share)| share.added_by.is_some()).map(|((_, address), _)| *address)
    }

    /// How a version stands with a member of its own subscription, if it names them.
    pub fn delivery(&self, no: EntryNo, member: Name) -> Option<Delivery> {
        let addressed = member.actors().iter().any(|actor| self.is_addressed(no, *actor));
        let shares = || {
            let shares = member.actors().into_iter().filter_map(|actor| self.share(no, actor));
            shares.filter(|share| share.added_by.is_some())
        };
        if !addressed && shares().next().is_none() {
            return None;
        }
        let home = self.home(no);
        let admitted = self.admission == Admission::Off
            || self.admitted.contains(&(no, member))
            || self.is_related(home.subscription, member, Verb::Follow, home.author)
                && (addressed || shares().any(|share| share.from_author));
        Some(if admitted { Delivery::Admitted } else { Delivery::Held })
    }

    pub fn reaches_group(&self, no: EntryNo, group: Name) -> bool {
        self.entries[no].accepted == Some(true) && self.is_addressed(no, group)
            || self.share(no, group).is_some_and(|share| share.added_by.is_some())
    }

    pub fn is_withdrawn(&self, no: EntryNo) -> bool {
        let tombstone = self.slots[self.entries[no].slot].newest_tombstone;
        !self.entries[no].is_tombstone && tombstone.is_some_and(|it| self.is_older(no, it))
    }

    /// Addressed to a group, and neither decided nor withdrawn.
    pub fn is_pending(&self, no: EntryNo) -> bool {
        self.entries[no].accepted.is_none()
            && self.is_addressed_to_group(no)
            && !self.is_withdrawn(no)
    }

    /// Live, before a group, and with a standing Flag.
    pub fn is_flagged(&self, no: EntryNo) -> bool {
        self.marked_by(no, Verb::Flag).next().is_some()
            && self.groups_of(no).into_iter().any(|group| self.reaches_group(no, group))
            && !self.is_withdrawn(no)
    }

    /// The actors with a standing Read, Like or Flag.
    pub fn marked_by(&self, no: EntryNo, verb: Verb) -> impl Iterator<Item = Name> {
        let object = self.entries[no].object;
        let marks = self.marks.range((object, verb, Name::FIRST)..=(object, verb, Name::LAST));
        marks.filter(|(_, (_, standing))| *standing).map(|((.., actor), _)| *actor)
    }

    /// When the actor last made or undid this mark, and whether it stands.
    pub fn last_mark(&self, no: EntryNo, verb: Verb, actor: Name) -> Option<(Stamp, bool)> {
        self.marks.get(&(self.entries[no].object, verb, actor)).copied()
    }

    pub fn is_related(&self, subscription: Name, member: Name, verb: Verb, target: Name) -> bool {
        self.relations.contains(&(subscription, member, verb, target))
    }

    /// Whom a member follows, or blocks.
    pub fn related(
        &self,
        subscription: Name,
        member: Name,
        verb: Verb,
    ) -> impl Iterator<Item = Name> {
        let bound = |target| (subscription, member, verb, target);
        self.relations.range(bound(Name::FIRST)..=bound(Name::LAST)).map(|relation| relation.3)
    }

    pub fn newest(&self, slot: SlotNo) -> Option<EntryNo> {
        self.lane(slot, Lane::Entries, None).next()
    }

    pub fn newest_version(&self, slot: SlotNo) -> Option<EntryNo> {
        self.lane(slot, Lane::Entries, None).find(|no| !self.entries[*no].is_tombstone)
    }

    /// Every address that a version of the slot was ever sent or shared to.
    pub fn reached(&self, slot: SlotNo) -> impl Iterator<Item = Name> {
        let first = Some(&self.entries[self.slots[slot].first]).filter(|it| !it.is_tombstone);
        let later = self.reached.range((slot, Name::FIRST)..=(slot, Name::LAST));
        let first = first.into_iter().flat_map(|entry| self.names.list(entry.addressed));
        first.copied().chain(later.map(|(_, name)| *name))
    }
}
