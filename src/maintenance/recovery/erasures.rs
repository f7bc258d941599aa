//! The two sides' ledgers: which erasures only one of them has had.

use std::io;

use super::{Pair, Side};
use crate::store::{
    Files,
    layout::ledger_path,
    ledger::{Erased, Erasure, ledger},
};

#[derive(Default)]
pub struct Erasures {
    /// Those that only that side has had, oldest first.
    pub own: Pair<Vec<Erasure>>,
    pub erased_by_own: Pair<Erased>,
    pub erased_by_any: Erased,
    /// The numbers of entries that a side has and cannot read, and that the other side lacks.
    pub unreadable: Pair<Vec<u64>>,
    /// The numbers of entries that are lost or damaged on that side, and sound on the other.
    pub to_mend: Pair<Vec<u64>>,
}

impl Erasures {
    /// Without the key of a sealed store, entries are compared as they are stored.
    pub fn compare(files: Pair<&Files>, has_key: bool) -> io::Result<Self> {
        let (ledgers, mut erasures) = (Pair::try_of(|side| ledger(files[side]))?, Self::default());
        for side in Side::BOTH {
            let others = &ledgers[side.other()];
            for (number, erasure) in &ledgers[side] {
                let stored = |side: Side| files[side].folder.read(&ledger_path(*number));
                match (erasure, others.get(*number as usize - 1)) {
                    (None, Some((_, Some(_)))) => erasures.to_mend[side].push(*number),
                    (None, Some(_)) if !has_key && stored(side)? == stored(side.other())? => {}
                    (None, _) => erasures.unreadable[side].push(*number),
                    (Some(_), Some((_, None))) => {}
                    (Some(erasure), _)
                        if others.iter().flat_map(|it| &it.1).any(|it| it.is_same_as(erasure)) => {}
                    (Some(erasure), _) => erasures.own[side].push(erasure.clone()),
                }
            }
            erasures.erased_by_own[side] = Erased::by(&erasures.own[side]);
        }
        let all =
            ledgers[Side::Backup].iter().flat_map(|it| &it.1).chain(&erasures.own[Side::Store]);
        erasures.erased_by_any = Erased::by(all);
        Ok(erasures)
    }

    /// Whether a side may have erased from a log what the other still has.
    pub fn has_own_in(&self, side: Side, log: &str) -> bool {
        self.erased_by_own[side].has_log(log) || !self.unreadable[side].is_empty()
    }

    pub fn count_own(&self, side: Side) -> usize {
        self.own[side].len() + self.unreadable[side].len()
    }
}
