//! A tenant in memory: the facts of its logs, and candidates for each reader's lists.
//!
//! The candidates exist only for speed. They let a read look at what it will show, and not at the
//! whole log. [`crate::visibility`] decides on each. This module is pure.
//!
//! - [`Deliveries`] groups each slot's versions by the way that they travel. All versions of one way
//!   reach a reader alike, so only its newest can be a claim.
//! - [`Feeds`] has those newest versions for each party, sorted by time. A page merges a few feeds.
//! - [`ChangeLog`] has, for each party, the slots in which something changed, in the order of the log.

mod change_log;
mod deliveries;
mod feeds;
#[cfg(test)]
mod tests;
mod update;

pub use change_log::ChangeLog;
pub use deliveries::{Deliveries, Delivery};
pub use feeds::{Feed, Feeds, Source};

use hashbrown::HashMap;

use crate::{
    activity::{Event, Suspicion},
    limits::STEP_ENTRIES,
    reduce::{Admission, EntryNo, Facts, ShardNo, SlotNo, Span},
    visibility::Way,
};

pub struct Index {
    pub facts: Facts,
    pub candidates: Candidates,
}

#[derive(Default)]
pub struct Candidates {
    pub deliveries: Deliveries,
    pub feeds: Feeds,
    pub changes: ChangeLog,
    upkeep: Upkeep,
    /// Makes every entry a candidate for every list.
    #[cfg(test)]
    pub proposes_everything: bool,
}

#[derive(Default)]
struct Upkeep {
    /// Most entries that a long log puts in a feed are later removed. So an index that is being
    /// opened has no feeds, and adds each slot to them once all lines are applied.
    has_feeds: bool,
    slots_in_feeds: usize,
    /// The ways that have had a live version since their slot's last tombstone.
    live_again: HashMap<SlotNo, Vec<Way>>,
    /// Withdrawn versions that may still be in queues.
    untidy: Vec<EntryNo>,
}

impl Index {
    pub fn new(tenant: &str, admission: Admission) -> Self {
        Self { facts: Facts::new(tenant, admission), candidates: Candidates::default() }
    }

    /// Takes in one durable line. Each shard's lines must come in the order of its file.
    pub fn apply(&mut self, event: &Event, span: Span) {
        let change = self.facts.apply(event, span);
        self.candidates.update(&self.facts, change);
        if self.candidates.has_feeds() && self.facts.has_unresolved() {
            self.resolve_next();
        }
    }

    /// Takes in a damaged line, while the tenant is being opened.
    pub fn apply_damage(&mut self, shard: ShardNo, line: u64, suspicions: &[Suspicion]) {
        for change in self.facts.apply_damage(shard, line, suspicions) {
            self.candidates.update(&self.facts, Some(change));
        }
    }

    /// Takes one step of the work that follows the last stored line. Call it until it returns
    /// `true`. From then on the index can be read, and each line keeps it current.
    pub fn finish_opening(&mut self) -> bool {
        for _ in 0..STEP_ENTRIES {
            if !self.facts.has_unresolved() {
                return self.candidates.make_feeds(&self.facts);
            }
            self.resolve_next();
        }
        false
    }

    /// Takes one step of removing withdrawn versions from the queues. Returns `true` while more
    /// remain. One revoke can withdraw millions of deliveries, and readers skip them meanwhile.
    pub fn tidy(&mut self) -> bool {
        self.candidates.tidy(&self.facts)
    }

    fn resolve_next(&mut self) {
        let change = self.facts.resolve_next();
        self.candidates.update(&self.facts, change);
    }
}
