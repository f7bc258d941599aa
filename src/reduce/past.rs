//! What the index was like earlier, so that a reader can be told what has changed since.
//!
//! Time here is counted in lines, and each subscription's log has its own.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;

use super::{
    EntryNo, Filing, Index, Lane, Party, Position, SlotNo, SubscriptionNo,
    filings::Filed,
    table::{ClosedNo, Rows},
};
use crate::activity::{ActivityId, Deed, Event, TextHash};

/// How many activities of a log have been applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tick(pub u32);

impl Tick {
    pub const FIRST: Self = Self(1);
    /// Later than any line.
    pub const NOW: Self = Self(u32::MAX);
}

/// A tick of each log that can concern one reader. A log that is not in it was empty.
pub type Moment = BTreeMap<SubscriptionNo, Tick>;

#[derive(Default)]
pub struct Past {
    /// The tick of the line that is being applied.
    now: Tick,
    logs: HashMap<SubscriptionNo, Fingerprints>,
    /// For each party, the slots whose lanes to them changed, in the order of the log.
    trails: HashMap<(SubscriptionNo, Party), Vec<(Tick, SlotNo)>>,
    /// The subscriptions from which something has reached the tenant.
    tenant_wide: BTreeSet<SubscriptionNo>,
    /// Filings to a party that have ended, and the last of them in each slot.
    closed: Rows<ClosedNo, Closed>,
    last_closed: Rows<SlotNo, Option<ClosedNo>>,
}

struct Closed {
    filed: Filed,
    until: Tick,
    /// The one that ended before it in the same slot.
    previous: Option<ClosedNo>,
}

/// Hashes that tell whether a log still begins with the lines that a cursor has seen.
#[derive(Default)]
struct Fingerprints {
    /// For each tick, the hash of all lines up to it.
    running: Vec<u32>,
    /// Of the tombstones that were resolved after the fold.
    amendments: u32,
}

/// FNV-1a. Cursors store the result, so it must never change.
fn mix(hash: u32, bytes: &[u8]) -> u32 {
    bytes.iter().fold(hash, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193))
}

fn mix_id(hash: u32, id: &ActivityId) -> u32 {
    match id {
        ActivityId::Hex { bytes, .. } => mix(hash, bytes),
        ActivityId::Other(text) => mix(hash, text.as_bytes()),
    }
}

impl Past {
    pub fn now(&self) -> Tick {
        self.now
    }

    pub fn set_now(&mut self, now: Tick) {
        self.now = now;
    }

    pub fn count_line(&mut self, log: SubscriptionNo, event: &Event) {
        let running = &mut self.logs.entry(log).or_default().running;
        let mut hash = mix_id(running.last().copied().unwrap_or(0x811c_9dc5), &event.id);
        // An erasure keeps a line's id and changes its cell.
        if let Deed::Wrote { object, .. } = &event.deed {
            hash = mix(hash, &object.cell.spelled.0);
        }
        running.push(hash);
        self.now = Tick(running.len() as u32);
    }

    pub fn amend(&mut self, log: SubscriptionNo, tombstone: &ActivityId) {
        let amendments = &mut self.logs.entry(log).or_default().amendments;
        *amendments = amendments.wrapping_add(mix_id(1, tombstone));
    }

    pub fn touch(&mut self, log: SubscriptionNo, party: Party, slot: SlotNo) {
        let (trail, record) = (self.trails.entry((log, party)).or_default(), (self.now, slot));
        if trail.is_empty() && party == Party::Tenant {
            self.tenant_wide.insert(log);
        }
        // Only a tombstone that is resolved after the fold comes out of order.
        if trail.last().is_none_or(|last| *last < record) {
            trail.push(record);
        } else if let Err(at) = trail.binary_search(&record) {
            trail.insert(at, record);
        }
    }

    pub fn add_slot(&mut self) {
        self.last_closed.push(None);
    }

    pub fn close(&mut self, slot: SlotNo, filed: Filed) {
        let previous = self.last_closed[slot].replace(self.closed.next_no());
        self.closed.push(Closed { filed, until: self.now, previous });
    }
}

impl Index {
    /// The present, for a reader in `own`.
    pub fn moment(&self, own: SubscriptionNo) -> Moment {
        let length = |log| self.past.logs.get(&log).map_or(0, |it| it.running.len() as u32);
        self.past
            .tenant_wide
            .iter()
            .copied()
            .chain([own])
            .map(|log| (log, Tick(length(log))))
            .collect()
    }

    /// `None` if the log is not that long.
    pub fn fingerprint(&self, log: SubscriptionNo, at: Tick) -> Option<u32> {
        let Some(last) = at.0.checked_sub(1) else { return Some(0) };
        let prints = self.past.logs.get(&log)?;
        Some(prints.running.get(last as usize)? ^ prints.amendments)
    }

    /// A name for a subscription that outlives the process, as its number does not.
    pub fn lasting_name(&self, log: SubscriptionNo) -> TextHash {
        TextHash::of(&**self.names.text(self.names.addresses_of(Party::Subscription, log)[0]))
    }

    pub fn trail(&self, log: SubscriptionNo, party: Party) -> &[(Tick, SlotNo)] {
        self.past.trails.get(&(log, party)).map_or(&[], Vec::as_slice)
    }

    /// The first tombstone after a version, of those that there were at a tick.
    pub fn tombstone_after(&self, version: EntryNo, at: Tick) -> Option<Filing> {
        if !self.is_withdrawn(version) {
            return None;
        }
        let entry = &self.entries[version];
        let first = self.oldest_from(entry.slot, Lane::Tombstones, &entry.position());
        first.filter(|tombstone| tombstone.since <= at)
    }

    /// When the first version after this one was written, if one had been by a tick.
    pub fn superseded_since(&self, version: EntryNo, at: Tick) -> Option<Tick> {
        let later = self.versions(self.entries[version].slot, None);
        let later = later.take_while(|it| self.is_older(version, *it));
        later.map(|it| self.entries[it].since).find(|since| *since <= at)
    }

    /// For each lane, the newest filing that stood at a tick, and perhaps some older ones.
    pub fn newest_filings(&self, slot: SlotNo, at: Tick) -> impl Iterator<Item = Filing> {
        let stood = move |filing: &Filing| filing.since <= at;
        let open = self.lanes(slot).filter_map(move |it| self.lane(slot, it, None).find(stood));
        open.chain(self.closed_after(slot, at).map(|(filing, _)| filing).filter(stood))
    }

    /// The slot's filings that ended after a tick, each with the tick at which it did.
    fn closed_after(&self, slot: SlotNo, at: Tick) -> impl Iterator<Item = (Filing, Tick)> {
        let row = |no: Option<ClosedNo>| no.map(|no| &self.past.closed[no]);
        let last = row(self.past.last_closed[slot]).filter(|_| at != Tick::NOW);
        let closed = std::iter::successors(last, move |it| row(it.previous));
        closed.take_while(move |it| it.until > at).map(|it| (self.lanes.filing(it.filed), it.until))
    }

    /// Filings to a party that stood at a tick, each with the tick at which it ended. Every filing
    /// that could then have given a claim is among them, and most of the older ones are left out.
    pub fn candidates(
        &self,
        slot: SlotNo,
        party: Party,
        at: Tick,
        mut each: impl FnMut(Filing, Tick),
    ) {
        let stood = |filing: &Filing| filing.since <= at;
        for head in self.heads(slot, party) {
            let newest_below =
                |cursor: Option<&Position>| self.lane(slot, head.lane, cursor).find(stood);
            let first = match head.lane {
                Lane::Told(_) => self.oldest(slot, head.lane).filter(stood),
                _ => Some(head).filter(stood).or_else(|| newest_below(None)),
            };
            // While a newer version waits, the tombstone of an older one can be the claim.
            let lapsed = match head.lane {
                Lane::Waiting { .. } if self.slots[slot].newest_tombstone.is_some() => self
                    .lane(slot, Lane::Tombstones, None)
                    .find(stood)
                    .and_then(|it| newest_below(Some(&self.entries[it.entry].position()))),
                _ => None,
            };
            first.into_iter().chain(lapsed).for_each(|filing| each(filing, Tick::NOW));
        }
        if at == Tick::NOW || at < Tick::FIRST {
            return;
        }
        for (filing, until) in self.closed_after(slot, at) {
            if filing.lane.party() == Some(party) && stood(&filing) {
                each(filing, until);
            }
        }
    }
}
