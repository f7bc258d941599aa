//! For each party, the slots in which something that concerns them changed.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::Feed;
use crate::reduce::{Facts, LogLengths, Party, Seq, SlotNo, SubscriptionNo};

#[derive(Default)]
pub struct ChangeLog {
    records: HashMap<(SubscriptionNo, Party), Vec<(Seq, SlotNo)>>,
    /// The subscriptions from which something has reached the tenant.
    tenant_wide: BTreeSet<SubscriptionNo>,
    own_changes: HashMap<Feed, Vec<SlotNo>>,
    reorderings: u32,
}

impl ChangeLog {
    /// The changes in one log that concern a party, oldest first.
    pub fn of(&self, log: SubscriptionNo, party: Party) -> &[(Seq, SlotNo)] {
        self.records.get(&(log, party)).map_or(&[], Vec::as_slice)
    }

    /// The present length of each log that can concern a reader in `own`.
    pub fn lengths(&self, facts: &Facts, own: SubscriptionNo) -> LogLengths {
        self.tenant_wide
            .iter()
            .copied()
            .chain([own])
            .map(|log| (log, facts.log_length(log)))
            .collect()
    }

    /// The slots of a member's own feed that have changed since the tenant was opened.
    pub fn own_changes(&self, feed: Feed) -> &[SlotNo] {
        self.own_changes.get(&feed).map_or(&[], Vec::as_slice)
    }

    /// How many records were inserted out of order.
    pub fn reorderings(&self) -> u32 {
        self.reorderings
    }

    pub(super) fn record_own(&mut self, feed: Feed, slot: SlotNo) {
        self.own_changes.entry(feed).or_default().push(slot);
    }

    pub(super) fn record(&mut self, facts: &Facts, party: Party, slot: SlotNo) {
        let log = facts.slot_key(slot).subscription;
        let record = (facts.now(), slot);
        let records = self.records.entry((log, party)).or_default();
        if records.is_empty() && party == Party::Tenant {
            self.tenant_wide.insert(log);
        }
        // Only a tombstone whose post was not in its own log comes out of order.
        if records.last().is_none_or(|last| *last < record) {
            records.push(record);
        } else if let Err(at) = records.binary_search(&record) {
            records.insert(at, record);
            self.reorderings += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl ChangeLog {
        /// A change log in which every line of a log changes each of its slots. It records them for
        /// the tenant, whose records every reader looks at.
        pub fn of_everything(facts: &Facts) -> Self {
            let mut changes = Self::default();
            for slot in facts.all_slots() {
                let log = facts.slot_key(slot).subscription;
                let records = changes.records.entry((log, Party::Tenant)).or_default();
                records.extend((1..=facts.log_length(log).0).map(|seq| (Seq(seq), slot)));
                records.sort_unstable();
                changes.tenant_wide.insert(log);
            }
            changes
        }
    }
}
