//! The facts that a tenant's logs state. This module is pure: it has no disk, clock or runtime.
//!
//! The same [`Facts::apply`] takes in a line when the tenant is opened and when the line has just
//! become durable. A fact that can end records when it began and ended, so it can also be asked
//! about an earlier moment. Only [`crate::visibility`] knows who may see what.
//!
//! Facts hold numbers and hashes, and each line's place in its log. All text stays on disk.

mod answers;
mod apply;
mod corrections;
mod damage;
mod logs;
mod names;
mod periods;
mod posts;
mod reactions;
mod relations;
mod rows;
mod shares;
mod slots;
pub mod sorted;
pub mod table;
#[cfg(test)]
mod tests;
mod usage;

use std::collections::VecDeque;

use hashbrown::HashMap;

pub use apply::Change;
pub use damage::Inference;
pub use logs::{LogLengths, Moment, Seq};
pub use names::{Names, Party};
pub use periods::Periods;
pub use relations::Relations;
pub use rows::{Entry, Position, SlotKey, Span};
pub use shares::Share;
pub use table::{AddressNo, EntryNo, ListNo, MemberNo, ShardNo, SlotNo, SubscriptionNo};
pub use usage::size_on_disk;

use crate::identity::Address;
use table::Rows;

/// When a post that is sent directly to a member reaches their agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    /// Once the human has admitted it.
    Hold,
    /// Once the human has read or admitted it.
    Receipt,
    /// At once.
    Off,
}

pub struct Facts {
    admission: Admission,
    names: Names,
    logs: logs::Logs,
    entries: Rows<EntryNo, Entry>,
    slots: slots::Slots,
    ids: posts::Ids,
    shares: shares::Shares,
    answers: answers::Answers,
    reactions: reactions::Reactions,
    relations: HashMap<(SubscriptionNo, MemberNo), Relations>,
    usage: usage::Usage,
    doubts: damage::Doubts,
    /// Reactions and tombstones whose post was not in their own log. It may be in a log that has
    /// not been read yet, so they wait for [`Facts::resolve_next`].
    unresolved: VecDeque<apply::Unresolved>,
}

impl Facts {
    pub fn new(tenant: &str, admission: Admission) -> Self {
        Self {
            admission,
            names: Names::new(tenant),
            logs: Default::default(),
            entries: Default::default(),
            slots: Default::default(),
            ids: Default::default(),
            shares: Default::default(),
            answers: Default::default(),
            reactions: Default::default(),
            relations: Default::default(),
            usage: Default::default(),
            doubts: Default::default(),
            unresolved: Default::default(),
        }
    }

    /// The number under which a subscription's lines are applied. Add each subscription once.
    pub fn add_shard(&mut self, subscription: &str) -> ShardNo {
        self.names.intern(&Address::Subscription(subscription).text());
        self.logs.shards.push(self.names.find_subscription(subscription))
    }

    pub fn admission(&self) -> Admission {
        self.admission
    }

    pub fn names(&self) -> &Names {
        &self.names
    }
}
