//! Finding posts and slots, and what the log says about them.

use itertools::Itertools;

use super::{
    AddressNo, Entry, EntryNo, Index, Lane, MemberNo, Party, Position, SlotKey, SlotNo,
    SubscriptionNo,
};
use crate::{
    activity::{ActivityId, Stamp, TextHash},
    identity::Kind,
};

/// Finding.
impl Index {
    pub fn entry(&self, no: EntryNo) -> &Entry {
        &self.entries[no]
    }

    /// The key of an entry's slot.
    pub fn home(&self, no: EntryNo) -> &SlotKey {
        self.slot_key(self.entries[no].slot)
    }

    pub fn slot_key(&self, slot: SlotNo) -> &SlotKey {
        &self.slots[slot].key
    }

    pub fn slot(&self, key: &SlotKey) -> Option<SlotNo> {
        let eldest = self.by_cell.get(&self.slots, &key.cell);
        eldest
            .filter(|it| self.slots[*it].key == *key)
            .or_else(|| self.by_slot_key.get(&self.slots, key))
    }

    /// The hash that all spellings of a slot's cell share.
    pub fn normal_cell(&self, slot: SlotNo) -> TextHash {
        self.normal_cells.get(&slot).copied().unwrap_or(self.slots[slot].key.cell)
    }

    /// The slots on a cell in any spelling.
    pub fn slots_on(&self, normal_cell: TextHash) -> impl Iterator<Item = SlotNo> {
        let eldest = self.by_cell.get(&self.slots, &normal_cell);
        std::iter::successors(eldest, |no| self.slots[*no].sibling)
            .chain(self.respelled_slots_on(normal_cell))
    }

    /// The slots on a cell that do not spell it in NFC.
    pub fn respelled_slots_on(&self, normal_cell: TextHash) -> impl Iterator<Item = SlotNo> {
        let range = (normal_cell, SlotNo::FIRST)..=(normal_cell, SlotNo::LAST);
        self.by_normal_cell.range(range).map(|(_, slot)| *slot)
    }

    pub fn post_by_activity(&self, id: &ActivityId, near: SubscriptionNo) -> Option<EntryNo> {
        let copy = self.copied_posts.get(&(near, id.clone())).copied();
        copy.or_else(|| self.by_activity_id.get(&self.entries, id))
    }

    /// Where posts share the object id, the first of them, by preference in `near`.
    pub fn post_by_object(&self, id: TextHash, near: SubscriptionNo) -> Option<EntryNo> {
        let mut posts = self.posts_with_object_id(id).peekable();
        let first = posts.peek().copied();
        posts.find(|post| self.home(*post).subscription == near).or(first)
    }

    pub fn posts_with_object_id(&self, id: TextHash) -> impl DoubleEndedIterator<Item = EntryNo> {
        let later = self.reused_ids.range((id, EntryNo::FIRST)..=(id, EntryNo::LAST));
        self.by_object_id.get(&self.entries, &id).into_iter().chain(later.map(|(_, no)| *no))
    }

    /// The versions that a share or a reaction is about: one, unless the Go service reused its id.
    pub fn versions_of_object(&self, post: EntryNo) -> impl DoubleEndedIterator<Item = EntryNo> {
        let Entry { object_id, object, .. } = self.entries[post];
        self.posts_with_object_id(object_id).filter(move |no| self.entries[*no].object == object)
    }

    pub fn slots_with_stray_tombstone(&self, id: TextHash) -> impl Iterator<Item = SlotNo> {
        let range = (id, SlotNo::FIRST)..=(id, SlotNo::LAST);
        self.stray_tombstones.range(range).map(|(_, slot)| *slot)
    }

    /// When a revoke or a reaction last named an id that no post had.
    pub fn last_named_in_vain(&self, id: TextHash) -> Option<Stamp> {
        self.unknown_ids.get(&id).copied()
    }

    /// Each slot once, however many of its versions name the digest.
    pub fn slots_naming(&self, digest: TextHash) -> impl Iterator<Item = SlotNo> {
        let first = (digest, SlotNo::FIRST, EntryNo::FIRST);
        let last_before = move |end| self.by_digest.range(first..end).next_back().map(|row| row.1);
        std::iter::successors(last_before((digest, SlotNo::LAST, EntryNo::LAST)), move |slot| {
            last_before((digest, *slot, EntryNo::FIRST))
        })
    }

    /// The last written first.
    pub fn versions_naming(&self, digest: TextHash, slot: SlotNo) -> impl Iterator<Item = EntryNo> {
        let range = (digest, slot, EntryNo::FIRST)..=(digest, slot, EntryNo::LAST);
        self.by_digest.range(range).rev().map(|row| row.2)
    }

    pub fn names_digest(&self, no: EntryNo, digest: TextHash) -> bool {
        self.by_digest.contains(&(digest, self.entries[no].slot, no))
    }
}

/// Order.
impl Index {
    pub fn rank(&self, no: EntryNo) -> impl Ord {
        self.entries[no].rank(no)
    }

    pub fn is_older(&self, a: EntryNo, b: EntryNo) -> bool {
        self.rank(a) < self.rank(b)
    }

    pub fn is_below(&self, no: EntryNo, cursor: Option<&Position>) -> bool {
        cursor.is_none_or(|cursor| self.entries[no].is_below(cursor))
    }

    pub fn newest(&self, slot: SlotNo) -> EntryNo {
        self.slots[slot].newest
    }

    pub fn has_one_entry(&self, slot: SlotNo) -> bool {
        self.slots[slot].newest_tombstone.is_none() && self.versions(slot, None).nth(1).is_none()
    }

    /// A slot's versions, newest first, starting below `cursor`.
    pub fn versions(
        &self,
        slot: SlotNo,
        cursor: Option<&Position>,
    ) -> impl Iterator<Item = EntryNo> {
        let is_wanted =
            |no: &EntryNo| !self.entries[*no].is_tombstone() && self.is_below(*no, cursor);
        // Most callers want only the newest, so the lane is not searched before it is needed.
        let earlier =
            Some(Lane::Earlier).into_iter().flat_map(move |it| self.lane(slot, it, cursor));
        Some(self.newest(slot)).filter(is_wanted).into_iter().chain(earlier.map(|it| it.entry))
    }

    /// The same, with its tombstones.
    pub fn entries(
        &self,
        slot: SlotNo,
        cursor: Option<&Position>,
    ) -> impl Iterator<Item = EntryNo> {
        let tombstones = self.lane(slot, Lane::Tombstones, cursor).map(|filing| filing.entry);
        self.versions(slot, cursor).merge_by(tombstones, |a, b| self.is_older(*b, *a))
    }

    pub fn is_withdrawn(&self, no: EntryNo) -> bool {
        let tombstone = self.slots[self.entries[no].slot].newest_tombstone;
        !self.entries[no].is_tombstone() && tombstone.is_some_and(|it| self.is_older(no, it))
    }
}

/// Addresses, and bytes stored.
impl Index {
    /// Whether the entry's own `to` or `cc` names the party.
    pub fn is_addressed(&self, no: EntryNo, party: Party) -> bool {
        self.names.list_names(self.entries[no].addressed, party, self.home(no).subscription)
    }

    /// The first group in the entry's own `to` and `cc`.
    pub fn first_group(&self, no: EntryNo) -> Option<Party> {
        if self.entries[no].leads_with_tenant {
            return Some(Party::Tenant);
        }
        Some(Party::Subscription).filter(|group| self.is_addressed(no, *group))
    }

    /// Every address that a version of the slot was ever sent or shared to. Some come twice.
    pub fn reached(&self, slot: SlotNo) -> impl Iterator<Item = AddressNo> {
        let newest = self.versions(slot, None).next().map(|no| self.entries[no].addressed);
        let others = self.reached.range((slot, AddressNo::FIRST)..=(slot, AddressNo::LAST));
        let newest = newest.into_iter().flat_map(|list| self.names.list(list));
        newest.copied().chain(others.map(|(_, address)| *address))
    }

    pub(super) fn has_reached_tenant(&self, slot: SlotNo) -> bool {
        let home = self.slots[slot].key.subscription;
        let [tenant, _] = self.names.addresses_of(Party::Tenant, home);
        self.versions(slot, None).next().is_some_and(|it| self.is_addressed(it, Party::Tenant))
            || self.reached.contains(&(slot, tenant))
    }

    pub fn bytes_stored_by(&self, member: MemberNo) -> u64 {
        self.stored_bytes.get(&self.names.actor(member, Kind::Person)).copied().unwrap_or(0)
    }

    pub fn has_stored_file(&self, member: MemberNo, digest: TextHash) -> bool {
        self.stored_files.contains(&(self.names.actor(member, Kind::Person), digest))
    }
}
