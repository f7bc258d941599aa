//! Whom a correction left behind. Its author is told, so blocks and dismissals must not count.

use std::{collections::BTreeMap, sync::Arc};

use super::View;
use crate::{
    reduce::{AddressNo, EntryNo, Party, Seq},
    visibility::ways,
};

impl View<'_> {
    /// The addresses that an earlier, unwithdrawn version reaches and a slot's newest does not.
    pub(super) fn stale(self, newest: EntryNo) -> Vec<Arc<str>> {
        self.left_behind(newest, Seq::NOW, |party| {
            ways(self.facts, newest, party, Seq::NOW).next().is_some()
        })
    }

    /// The same when the version was written, so that a retry gets the first reply.
    pub(super) fn stale_when_written(self, version: EntryNo) -> Vec<Arc<str>> {
        let at = self.facts.entry(version).since;
        self.left_behind(version, at, |party| self.facts.is_addressed(version, party))
    }

    fn left_behind(
        self,
        newest: EntryNo,
        at: Seq,
        reaches: impl Fn(Party) -> bool,
    ) -> Vec<Arc<str>> {
        let (facts, entry) = (self.facts, self.facts.entry(newest));
        if entry.is_tombstone() || facts.has_one_entry(entry.slot) || reaches(Party::Tenant) {
            return Vec::new();
        }
        // A group covers its members, so beyond the subscription only the tenant is left.
        let first = if reaches(Party::Subscription) { Party::Tenant } else { Party::FIRST };
        let mut last_versions = BTreeMap::new();
        for it in
            self.candidates.deliveries.possible_claims(facts, entry.slot, first..=Party::LAST, at)
        {
            if facts.is_older(it.entry, newest) && facts.is_live(it.entry, at) {
                let last = last_versions.entry(it.way.to).or_insert(it.entry);
                *last = std::cmp::max_by_key(*last, it.entry, |no| facts.rank(*no));
            }
        }
        let left = last_versions.into_iter().filter(|(party, _)| !reaches(*party));
        let addresses = left.filter_map(|(party, version)| self.address_used(version, party, at));
        let mut stale: Vec<_> = addresses.map(|it| facts.names().text(it).clone()).collect();
        stale.sort_unstable();
        stale
    }

    /// The address by which a version was sent or shared to a party. Of a member's two, the person's.
    fn address_used(self, version: EntryNo, party: Party, at: Seq) -> Option<AddressNo> {
        let (facts, to) =
            (self.facts, self.facts.names().list(self.facts.entry(version).addressed));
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
