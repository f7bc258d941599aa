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
    own_changes: HashMap<Feed, u32>,
}

impl ChangeLog {
    /// In the order of the log.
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

    /// It grows whenever the claims in a member's own feed change.
    pub fn own_changes(&self, feed: Feed) -> u32 {
        self.own_changes.get(&feed).copied().unwrap_or(0)
    }

    pub(super) fn count_own(&mut self, feed: Feed) {
        *self.own_changes.entry(feed).or_default() += 1;
    }

    pub(super) fn record(&mut self, facts: &Facts, party: Party, slot: SlotNo) {
        let (log, record) = (facts.slot_key(slot).subscription, (facts.now(), slot));
        let records = self.records.entry((log, party)).or_default();
        if records.is_empty() && party == Party::Tenant {
            self.tenant_wide.insert(log);
        }
        // Only a tombstone whose post was not in its own log comes out of order.
        if records.last().is_none_or(|last| *last < record) {
            records.push(record);
        } else if let Err(at) = records.binary_search(&record) {
            records.insert(at, record);
        }
    }
}
