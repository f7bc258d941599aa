//! Whom a correction left behind. Its author is told, so blocks and dismissals must not count.

use std::{collections::BTreeMap, sync::Arc};

use super::View;
use crate::reduce::{EntryNo, Filing, Lane, Party, Tick};

impl View<'_> {
    /// The addresses that an earlier, unwithdrawn version reaches and a slot's newest does not.
    pub(super) fn stale(self, newest: EntryNo) -> Vec<Arc<str>> {
        let index = self.index;
        self.left_behind(newest, Tick::NOW, |party| match party {
            Party::Member(_) => index.senders(newest, party).next().is_some(),
            _ => index.lanes_to(newest, party).next().is_some(),
        })
    }

    /// The same when the version was written, so that a retry gets the first reply.
    pub(super) fn stale_when_written(self, version: EntryNo) -> Vec<Arc<str>> {
        let at = self.index.entry(version).since;
        self.left_behind(version, at, |party| self.index.is_addressed(version, party))
    }

    fn left_behind(
        self,
        newest: EntryNo,
        at: Tick,
        reaches: impl Fn(Party) -> bool,
    ) -> Vec<Arc<str>> {
        let (index, entry) = (self.index, self.index.entry(newest));
        if entry.is_tombstone() || index.has_one_entry(entry.slot) || reaches(Party::Tenant) {
            return Vec::new();
        }
        let mut last_versions = BTreeMap::new();
        let mut note = |Filing { lane, entry: version, .. }| {
            if let Some(party) = lane.party().filter(|_| !matches!(lane, Lane::Told(_)))
                && index.is_older(version, newest)
                && index.tombstone_after(version, at).is_none()
            {
                let last = last_versions.entry(party).or_insert(version);
                *last = std::cmp::max_by_key(*last, version, |no| index.rank(*no));
            }
        };
        if reaches(Party::Subscription) {
            index.candidates(entry.slot, Party::Tenant, at, |filing, _| note(filing));
        } else {
            index.newest_filings(entry.slot, at).for_each(note);
        }
        let left = last_versions.into_iter().filter(|(party, _)| !reaches(*party));
        let mut stale: Vec<_> = left
            .map(|(party, version)| index.names().text(index.address_used(version, party)).clone())
            .collect();
        stale.sort_unstable();
        stale
    }
}
