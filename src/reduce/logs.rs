//! The length of each log, and fingerprints that show whether its past has changed.

use super::{Facts, Party, Seq, SubscriptionNo, facts::Logs};
use crate::activity::{ActivityId, Event, EventKind, TextHash};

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

impl Logs {
    pub fn count_line(&mut self, log: SubscriptionNo, event: &Event) {
        let running = &mut self.fingerprints.entry(log).or_default().running;
        let mut hash = mix_id(running.last().copied().unwrap_or(0x811c_9dc5), &event.id);
        // An erasure keeps a line's id, and may keep its cell.
        if let EventKind::Wrote { object, .. } = &event.kind {
            hash = mix(hash, &object.cell.exact.0) ^ u32::from(event.is_erased);
        }
        running.push(hash);
        self.now = Seq(running.len() as u32);
    }

    /// Resets the cursors that were made without this line, which changes the log's past.
    pub fn amend(&mut self, log: SubscriptionNo, line: &ActivityId) {
        let amendments = &mut self.fingerprints.entry(log).or_default().amendments;
        *amendments = amendments.wrapping_add(mix_id(1, line));
    }
}

impl Facts {
    /// The sequence number at which the last change took effect.
    pub fn now(&self) -> Seq {
        self.logs.now
    }

    pub fn log_length(&self, log: SubscriptionNo) -> Seq {
        Seq(self.logs.fingerprints.get(&log).map_or(0, |it| it.running.len() as u32))
    }

    /// `None` if the log is not that long.
    pub fn fingerprint(&self, log: SubscriptionNo, at: Seq) -> Option<u32> {
        let Some(last) = at.0.checked_sub(1) else { return Some(0) };
        let prints = self.logs.fingerprints.get(&log)?;
        Some(prints.running.get(last as usize)? ^ prints.amendments)
    }

    /// A name for a subscription that is the same after a restart, which its number is not.
    pub fn stable_name(&self, log: SubscriptionNo) -> TextHash {
        TextHash::of(&**self.names.text(self.names.addresses_of(Party::Subscription, log)[0]))
    }
}
