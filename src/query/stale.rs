//! Who missed a correction. The author sees this, so recipients' blocks and dismissals are ignored.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;

use super::View;
use crate::{
    identity::Kind,
    reduce::{AddressNo, EntryNo, Party, Seq, SlotNo},
    visibility::reaches,
};

impl View<'_> {
    /// The addresses that have an earlier, unwithdrawn version, but not the slot's newest version.
    /// If a human wrote the newest version, their agent's earlier versions count too.
    pub(super) fn stale(self, newest: EntryNo) -> Vec<Arc<str>> {
        self.left_behind(newest, Seq::NOW, |party| reaches(self.facts, newest, party, Seq::NOW))
    }

    /// [`Self::stale`] as of when the version was written, so that a retry gets the first reply.
    pub(super) fn stale_when_written(self, version: EntryNo) -> Vec<Arc<str>> {
        let at = self.facts.entry(version).since;
        self.left_behind(version, at, |party| self.facts.is_addressed(version, party))
    }

    fn left_behind(
        self,
        correction: EntryNo,
        at: Seq,
        is_reached: impl Fn(Party) -> bool,
    ) -> Vec<Arc<str>> {
        let facts = self.facts;
        let entry = facts.entry(correction);
        if entry.is_tombstone() {
            return Vec::new();
        }
        let own_slot = (!facts.has_one_entry(entry.slot)).then_some(entry.slot);
        let slots =
            own_slot.into_iter().chain(facts.partner_slots(entry.slot, Kind::Agent)).collect_vec();
        if slots.is_empty() {
            return Vec::new();
        }
        // If the correction reaches a group, skip the members, since a group includes them all.
        let is_group_reached = Party::GROUPS.into_iter().any(&is_reached);
        let first = if is_group_reached { Party::Tenant } else { Party::FIRST };
        let mut left = Vec::new();
        for slot in slots {
            let versions = self.newest_reaching(slot, first, at);
            let is_up_to_date = |party| {
                is_reached(party)
                    || versions.get(&party).is_some_and(|it| !facts.is_older(*it, correction))
            };
            let behind = versions.iter().filter(|(party, _)| !covering(**party).any(is_up_to_date));
            left.extend(behind.map(|(party, version)| (*party, *version)));
        }
        // A party that has both actors' versions is named once, as the later version named it.
        left.sort_unstable_by_key(|(_, version)| facts.rank(*version));
        BTreeMap::from_iter(left)
            .into_iter()
            .filter_map(|(party, version)| self.address_used(version, party, at))
            .map(|address| facts.names().text(address).clone())
            .sorted_unstable()
            .collect()
    }

    /// For each party from `first` on, the newest of a slot's versions that reaches it.
    fn newest_reaching(self, slot: SlotNo, first: Party, at: Seq) -> BTreeMap<Party, EntryNo> {
        let mut versions = BTreeMap::new();
        for (party, version) in self.possibly_reaching(slot, first..=Party::LAST, at) {
            if reaches(self.facts, version, party, at) {
                let newest = versions.entry(party).or_insert(version);
                *newest = std::cmp::max_by_key(*newest, version, |no| self.facts.rank(*no));
            }
        }
        versions
    }

    /// The address used to send or share a version to a party. Prefers a member's human address.
    fn address_used(self, version: EntryNo, party: Party, at: Seq) -> Option<AddressNo> {
        let facts = self.facts;
        let to = facts.names().list(facts.entry(version).addressed);
        let is_used = |address: &AddressNo| {
            to.binary_search(address).is_ok()
                || facts
                    .shares_to(version, party)
                    .any(|(it, periods)| it.address == *address && periods.contains(at))
        };
        facts
            .names()
            .addresses_of(party, facts.home(version).subscription)
            .into_iter()
            .find(is_used)
    }
}

/// A party, and the groups that include it.
fn covering(party: Party) -> impl Iterator<Item = Party> {
    Party::GROUPS.into_iter().filter(move |group| *group > party).chain([party])
}
