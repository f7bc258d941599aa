//! When something that can be undone, such as a share or a block, was in force.

use std::collections::{BTreeMap, btree_map::Entry};

use super::Seq;

#[derive(Debug)]
pub struct Periods {
    first_start: Seq,
    /// When it ended, began again, ended again and so on.
    #[expect(clippy::box_collection, reason = "most have none, and this halves their size")]
    later: Option<Box<Vec<Seq>>>,
}

impl Periods {
    pub fn starting(first_start: Seq) -> Self {
        Self { first_start, later: None }
    }

    fn later(&self) -> &[Seq] {
        self.later.as_deref().map_or(&[], Vec::as_slice)
    }

    pub fn contains(&self, at: Seq) -> bool {
        self.first_start <= at && self.later().partition_point(|seq| *seq <= at) % 2 == 0
    }

    /// The end of each period that had begun by `at`. A period that had not ended counts as ending
    /// at `at`.
    pub fn ends(&self, at: Seq) -> impl Iterator<Item = Seq> {
        let ended = self.later().iter().step_by(2).copied().take_while(move |end| *end <= at);
        ended.chain(self.contains(at).then_some(at))
    }

    /// Starts or ends a period. Returns whether that changed anything.
    pub fn set(&mut self, is_in_force: bool, now: Seq) -> bool {
        let changes = self.contains(Seq::NOW) != is_in_force;
        if changes {
            self.later.get_or_insert_default().push(now);
        }
        changes
    }
}

/// Starts or ends a period under a key. Returns whether that changed anything.
pub(super) fn set<K: Ord>(
    map: &mut BTreeMap<K, Periods>,
    key: K,
    is_in_force: bool,
    now: Seq,
) -> bool {
    match map.entry(key) {
        Entry::Occupied(mut periods) => periods.get_mut().set(is_in_force, now),
        Entry::Vacant(_) if !is_in_force => false,
        Entry::Vacant(place) => {
            place.insert(Periods::starting(now));
            true
        }
    }
}
