//! Whom a member follows and blocks. These change no other table: the visibility rule looks at
//! them when the member reads, so a Follow costs the same however full the inbox is.

use std::collections::BTreeMap;

use super::{AddressNo, Periods, Seq, periods};
use crate::activity::{Relation, Stance};

#[derive(Default)]
pub struct Relations {
    periods: BTreeMap<(Relation, AddressNo), Periods>,
    /// When any of them changed.
    changes: Vec<Seq>,
    follows: usize,
    blocks: usize,
}

impl Relations {
    pub fn stands(&self, relation: Relation, target: AddressNo, at: Seq) -> bool {
        self.periods.get(&(relation, target)).is_some_and(|periods| periods.contains(at))
    }

    pub fn targets(&self, relation: Relation) -> impl Iterator<Item = AddressNo> {
        let all = self.periods.range((relation, AddressNo::FIRST)..=(relation, AddressNo::LAST));
        all.filter(|(_, periods)| periods.contains(Seq::NOW)).map(|((_, target), _)| *target)
    }

    pub fn count(&self, relation: Relation) -> usize {
        if relation == Relation::Follow { self.follows } else { self.blocks }
    }

    /// The last change at or before `at`.
    pub fn last_change(&self, at: Seq) -> Option<Seq> {
        self.changes[..self.changes.partition_point(|seq| *seq <= at)].last().copied()
    }

    pub(super) fn set(&mut self, relation: Relation, target: AddressNo, stance: Stance, now: Seq) {
        let stands = stance == Stance::Stands;
        if periods::set(&mut self.periods, (relation, target), stands, now) {
            self.changes.push(now);
            let count =
                if relation == Relation::Follow { &mut self.follows } else { &mut self.blocks };
            *count = if stands { *count + 1 } else { *count - 1 };
        }
    }
}
