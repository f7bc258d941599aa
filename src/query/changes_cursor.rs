//! The cursor of `changes`, and its encoding as numbers that stay valid across a restart.

use hashbrown::HashMap;

use super::View;
use crate::reduce::{LogLengths, Seq, SubscriptionNo};

#[derive(Clone, Debug)]
pub struct ChangesCursor {
    /// The logs, in the order in which their changes are read. The reader's own is first.
    pub(super) logs: Vec<SubscriptionNo>,
    /// The moment of the last call.
    pub(super) last: LogLengths,
    /// The round in progress. If `None`, the caller has exactly the claims of the moment `last`.
    pub(super) unfinished: Option<Round>,
}

/// One pass over the changes between two moments. It may take many calls.
#[derive(Clone, Debug)]
pub(super) struct Round {
    pub from: LogLengths,
    pub to: LogLengths,
    /// When the previous round's last page was served. It matters only if it is after `from`.
    pub paged_until: LogLengths,
    pub next: RecordNo,
}

/// One of the reader's change logs, and a record in it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RecordNo {
    pub change_log: usize,
    pub record: usize,
}

impl ChangesCursor {
    pub fn is_paging(&self) -> bool {
        self.unfinished.is_some()
    }

    /// The length of the cursor's encoding when it includes an unfinished round.
    pub(super) fn longest_encoding(&self) -> usize {
        3 + 8 * self.logs.len()
    }
}

/// An encoded cursor reveals how many lines other members wrote, so encrypt it before sending it.
impl View<'_> {
    fn log_name(self, log: SubscriptionNo) -> [u32; 3] {
        let name = self.facts.stable_name(log).0;
        std::array::from_fn(|at| u32::from_le_bytes(name.as_chunks().0[at]))
    }

    pub fn encode_cursor(self, cursor: &ChangesCursor) -> Vec<u32> {
        let length = |lengths: &LogLengths, log| lengths.get(log).copied().unwrap_or_default();
        let mut numbers = vec![cursor.logs.len() as u32];
        for log in &cursor.logs {
            let last = length(&cursor.last, log);
            numbers.extend(self.log_name(*log));
            numbers.extend([last.0, self.facts.fingerprint(*log, last).unwrap_or(0)]);
        }
        if let Some(Round { from, to, paged_until, next }) = &cursor.unfinished {
            numbers.extend([next.change_log as u32, next.record as u32]);
            for log in &cursor.logs {
                numbers.extend([from, to, paged_until].map(|lengths| length(lengths, log).0));
            }
        }
        numbers
    }

    /// `None` unless each log still begins with the lines that the cursor has seen.
    pub fn decode_cursor(self, numbers: &[u32]) -> Option<ChangesCursor> {
        let (count, rest) = numbers.split_first()?;
        let (heads, round) = rest.split_at_checked(*count as usize * 5)?;
        let by_name: HashMap<_, _> =
            self.log_lengths().into_keys().map(|log| (self.log_name(log), log)).collect();
        let mut logs = Vec::new();
        let mut last = LogLengths::new();
        for &[a, b, c, length, fingerprint] in heads.as_chunks().0 {
            // The reader's own log may not have existed, and then had no name.
            let log = if logs.is_empty() {
                self.reader.subscription
            } else {
                *by_name.get(&[a, b, c])?
            };
            self.facts.fingerprint(log, Seq(length)).filter(|it| *it == fingerprint)?;
            logs.push(log);
            last.insert(log, Seq(length));
        }
        let unfinished = round.split_first_chunk().map(|([change_log, record], lengths)| {
            let [from, to, paged_until] = [0, 1, 2].map(|which| {
                logs.iter()
                    .zip(lengths.as_chunks::<3>().0)
                    .map(|(log, it)| (*log, Seq(it[which])))
                    .collect()
            });
            let next = RecordNo { change_log: *change_log as usize, record: *record as usize };
            Round { from, to, paged_until, next }
        });
        Some(ChangesCursor { logs, last, unfinished })
    }
}
