//! Whom a member follows and blocks. These change no other table: the visibility rule looks at
//! them when the member reads, so a Follow costs the same however full the inbox is.

use std::collections::BTreeMap;

use super::{AddressNo, Index, MemberNo, SubscriptionNo, Tick};
use crate::activity::{Relation, Stance};

#[derive(Default)]
pub struct Relations {
    /// When each was made, undone, made again and so on.
    switches: BTreeMap<(Relation, AddressNo), Vec<Tick>>,
    /// When any of them changed.
    changes: Vec<Tick>,
    follows: usize,
    blocks: usize,
}

impl Relations {
    pub fn stands(&self, relation: Relation, target: AddressNo, at: Tick) -> bool {
        let switches = self.switches.get(&(relation, target));
        switches.is_some_and(|ticks| ticks.partition_point(|tick| *tick <= at) % 2 == 1)
    }

    pub fn targets(&self, relation: Relation) -> impl Iterator<Item = AddressNo> {
        let all = self.switches.range((relation, AddressNo::FIRST)..=(relation, AddressNo::LAST));
        all.filter(|(_, ticks)| ticks.len() % 2 == 1).map(|((_, target), _)| *target)
    }

    pub fn count(&self, relation: Relation) -> usize {
        if relation == Relation::Follow { self.follows } else { self.blocks }
    }

    /// The last change at or before `at`.
    pub fn last_change(&self, at: Tick) -> Option<Tick> {
        self.changes[..self.changes.partition_point(|tick| *tick <= at)].last().copied()
    }

    pub(super) fn set(&mut self, relation: Relation, target: AddressNo, stance: Stance, now: Tick) {
        if self.stands(relation, target, now) == (stance == Stance::Stands) {
            return;
        }
        self.switches.entry((relation, target)).or_default().push(now);
        self.changes.push(now);
        let count = if relation == Relation::Follow { &mut self.follows } else { &mut self.blocks };
        *count = if stance == Stance::Stands { *count + 1 } else { *count - 1 };
    }
}

impl Index {
    pub fn relations(&self, subscription: SubscriptionNo, member: MemberNo) -> Option<&Relations> {
        self.relations.get(&(subscription, member))
    }
}
