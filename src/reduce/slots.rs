//! Slots: finding them by their cell, and the order of their entries.

use itertools::Itertools;

use super::{
    AddressNo, EntryNo, Facts, Party, Position, Seq, SlotKey, SlotNo, SubscriptionNo,
    facts::{History, Slot, Slots},
    sorted::Sorted,
    table::RowNo,
};
use crate::activity::TextHash;

/// Finding slots.
impl Facts {
    pub fn slot_count(&self) -> usize {
        self.slots.rows.next_no().ordinal()
    }

    pub fn all_slots(&self) -> impl Iterator<Item = SlotNo> + use<> {
        (0..self.slot_count()).map(SlotNo::at)
    }

    pub fn slot_key(&self, slot: SlotNo) -> &SlotKey {
        &self.slots.rows[slot].key
    }

    pub fn slot(&self, key: &SlotKey) -> Option<SlotNo> {
        let Slots { rows, by_cell, by_key, .. } = &self.slots;
        let first = by_cell.get(rows, &key.cell).filter(|it| rows[*it].key == *key);
        first.or_else(|| by_key.get(rows, key))
    }

    /// The hash that all spellings of a slot's cell share.
    pub fn normal_cell(&self, slot: SlotNo) -> TextHash {
        self.slots.normal_cells.get(&slot).copied().unwrap_or(self.slot_key(slot).cell)
    }

    /// The slots on a cell in any spelling.
    pub fn slots_on(&self, normal_cell: TextHash) -> impl Iterator<Item = SlotNo> {
        let first = self.slots.by_cell.get(&self.slots.rows, &normal_cell);
        let next = move |no: &SlotNo| self.slots.rows[*no].sibling.filter(|it| Some(*it) != first);
        std::iter::successors(first, next).chain(self.respelled_slots_on(normal_cell))
    }

    /// Whether a slot is the only one on its cell, in any spelling. Most are, and this tells so
    /// without a look into the large tables.
    pub(super) fn is_alone_on_cell(&self, slot: SlotNo) -> bool {
        let Slot { key, sibling, .. } = &self.slots.rows[slot];
        let normal_cell = self.normal_cell(slot);
        if key.cell != normal_cell {
            return self.slots_on(normal_cell).all(|other| other == slot);
        }
        sibling.is_none() && self.respelled_slots_on(normal_cell).next().is_none()
    }

    /// One author's slots on a cell in any spelling, NFC first.
    pub fn slots_by(
        &self,
        author: AddressNo,
        subscription: SubscriptionNo,
        normal_cell: TextHash,
    ) -> impl Iterator<Item = SlotNo> {
        let key = SlotKey { subscription, cell: normal_cell, author };
        let is_theirs =
            move |slot: &SlotNo| SlotKey { cell: normal_cell, ..*self.slot_key(*slot) } == key;
        self.slot(&key).into_iter().chain(self.respelled_slots_on(normal_cell).filter(is_theirs))
    }

    /// The slots on a cell that do not spell it in NFC.
    fn respelled_slots_on(&self, normal_cell: TextHash) -> impl Iterator<Item = SlotNo> {
        let range = (normal_cell, SlotNo::FIRST)..=(normal_cell, SlotNo::LAST);
        self.slots.by_normal_cell.range(range).map(|(_, slot)| *slot)
    }
}

/// A slot's entries.
impl Facts {
    fn history(&self, slot: SlotNo) -> Option<&History> {
        self.slots.rows[slot].history.map(|no| &self.slots.histories[no])
    }

    pub fn newest(&self, slot: SlotNo) -> EntryNo {
        self.slots.rows[slot].newest
    }

    pub fn has_one_entry(&self, slot: SlotNo) -> bool {
        self.slots.rows[slot].history.is_none()
    }

    /// Newest first, starting below `cursor`.
    pub fn versions(
        &self,
        slot: SlotNo,
        cursor: Option<&Position>,
    ) -> impl Iterator<Item = EntryNo> + use<'_> {
        let newest = Some(self.newest(slot)).filter(|no| !self.entries[*no].is_tombstone());
        self.descending(newest, self.history(slot).map(|it| &it.versions), cursor)
    }

    /// Newest first, starting below `cursor`.
    pub fn tombstones(
        &self,
        slot: SlotNo,
        cursor: Option<&Position>,
    ) -> impl Iterator<Item = EntryNo> + use<'_> {
        let newest = Some(self.newest(slot)).filter(|no| self.entries[*no].is_tombstone());
        self.descending(newest, self.history(slot).map(|it| &it.tombstones), cursor)
    }

    /// Versions and tombstones, newest first, starting below `cursor`.
    pub fn entries(
        &self,
        slot: SlotNo,
        cursor: Option<&Position>,
    ) -> impl Iterator<Item = EntryNo> + use<'_> {
        self.versions(slot, cursor)
            .merge_by(self.tombstones(slot, cursor), |a, b| self.is_older(*b, *a))
    }

    fn descending<'a>(
        &'a self,
        newest: Option<EntryNo>,
        earlier: Option<&'a Sorted<EntryNo>>,
        cursor: Option<&Position>,
    ) -> impl Iterator<Item = EntryNo> + use<'a> {
        let earlier = earlier.map(|list| list.descending(|no| self.is_below(no, cursor)));
        newest
            .filter(|no| self.is_below(*no, cursor))
            .into_iter()
            .chain(earlier.into_iter().flatten())
    }

    /// The first tombstone of its slot after an entry.
    pub fn next_tombstone(&self, no: EntryNo) -> Option<EntryNo> {
        let slot = self.entries[no].slot;
        let earlier = self.history(slot)?.tombstones.first_from(|it| !self.is_older(no, it));
        let newest = self.newest(slot);
        earlier.or(Some(newest).filter(|it| *it != no && self.entries[*it].is_tombstone()))
    }

    /// The tombstone that withdrew a version, if it had by `at`.
    pub fn withdrawn_by(&self, version: EntryNo, at: Seq) -> Option<EntryNo> {
        let tombstone = self.next_tombstone(version).filter(|it| self.entries[*it].since <= at);
        tombstone.filter(|_| !self.entries[version].is_tombstone())
    }

    pub fn is_withdrawn(&self, no: EntryNo) -> bool {
        self.withdrawn_by(no, Seq::NOW).is_some()
    }

    /// Whether an entry is a version that nothing had withdrawn by `at`.
    pub fn is_live(&self, no: EntryNo, at: Seq) -> bool {
        !self.entries[no].is_tombstone() && self.withdrawn_by(no, at).is_none()
    }

    pub(super) fn has_entry_at(&self, slot: SlotNo, position: &Position) -> bool {
        let newest = self.newest(slot);
        let nearest =
            |list: &Sorted<EntryNo>| list.first_from(|no| self.entries[no].is_below(position));
        let lists = self.history(slot).into_iter().flat_map(|it| [&it.versions, &it.tombstones]);
        !self.entries[newest].is_below(position)
            && lists
                .filter_map(nearest)
                .chain([newest])
                .any(|no| self.entries[no].position() == *position)
    }

    /// Every address that a version of the slot was ever sent or shared to. Some come twice.
    pub fn reached(&self, slot: SlotNo) -> impl Iterator<Item = AddressNo> {
        let newest = self.versions(slot, None).next().map(|no| self.entries[no].addressed);
        let newest = newest.into_iter().flat_map(|list| self.names.list(list)).copied();
        let range = (slot, AddressNo::FIRST)..=(slot, AddressNo::LAST);
        let earlier = self.slots.earlier_addresses.range(range).map(|(_, address)| *address);
        newest.chain(earlier).chain(self.addresses_shared_to(slot))
    }

    pub(super) fn has_reached_tenant(&self, slot: SlotNo) -> bool {
        let [tenant, _] = self.names.addresses_of(Party::Tenant, self.slot_key(slot).subscription);
        self.versions(slot, None).next().is_some_and(|it| self.is_addressed(it, Party::Tenant))
            || self.slots.earlier_addresses.contains(&(slot, tenant))
            || self.posts_shared_to(slot, tenant).next().is_some()
    }
}

/// Adding.
impl Facts {
    pub(super) fn add_slot(
        &mut self,
        key: SlotKey,
        normal_cell: TextHash,
        first: EntryNo,
    ) -> SlotNo {
        let Slots { rows, by_cell, by_key, by_normal_cell, normal_cells, .. } = &mut self.slots;
        let no = rows.push(Slot { key, newest: first, sibling: None, history: None });
        if normal_cell == key.cell {
            match by_cell.first_or_insert(rows, no) {
                first if first == no => return no,
                first => rows[no].sibling = rows[first].sibling.replace(no).or(Some(first)),
            }
        } else {
            by_normal_cell.insert((normal_cell, no));
            normal_cells.insert(no, normal_cell);
        }
        by_key.first_or_insert(rows, no)
    }

    /// Gives a further entry its place in its slot.
    pub(super) fn insert_into_slot(&mut self, no: EntryNo) {
        let slot = self.entries[no].slot;
        let rank = |no| self.entries[no].rank(no);
        let row = &mut self.slots.rows[slot];
        let earlier =
            if rank(no) < rank(row.newest) { no } else { std::mem::replace(&mut row.newest, no) };
        let history =
            *row.history.get_or_insert_with(|| self.slots.histories.push(History::default()));
        let History { versions, tombstones } = &mut self.slots.histories[history];
        let list = if self.entries[earlier].is_tombstone() { tombstones } else { versions };
        list.insert(earlier, |other| rank(other) < rank(earlier));

        // Record the addresses of whichever version has just stopped being the newest, or never
        // was.
        let Some((newest, second)) = self.versions(slot, None).next_tuple() else { return };
        let behind = self.entries[if newest == no { second } else { no }].addressed;
        if behind != self.entries[newest].addressed && !self.entries[no].is_tombstone() {
            self.slots
                .earlier_addresses
                .extend(self.names.list(behind).iter().map(|it| (slot, *it)));
        }
    }
}
