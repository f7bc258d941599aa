//! Time, counted in lines. Each subscription's log has its own count.

use std::collections::BTreeMap;

use super::SubscriptionNo;

/// A sequence number: how many activities a log had once some line was applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seq(pub u32);

impl Seq {
    pub const FIRST: Self = Self(1);
    /// Later than any line.
    pub const NOW: Self = Self(u32::MAX);
}

/// How long some logs were. A log that is not listed was empty.
pub type LogLengths = BTreeMap<SubscriptionNo, Seq>;

#[derive(Clone, Copy)]
pub enum Moment<'a> {
    Now,
    At(&'a LogLengths),
}

impl Moment<'_> {
    pub fn in_log(self, log: SubscriptionNo) -> Seq {
        match self {
            Self::Now => Seq::NOW,
            Self::At(lengths) => lengths.get(&log).copied().unwrap_or_default(),
        }
    }
}
