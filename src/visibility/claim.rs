//! Which of a slot's entries is a reader's claim.

use super::{Purpose, Reader, Shown, Sight, Text, decide};
use crate::reduce::{Admission, EntryNo, Party, SlotNo};

/// In an own slot it is the newest entry. In another it is the newest version that counts, or the
/// tombstone that withdrew that. Failing both, it is the first Delete that names the reader.
///
/// Only `candidates` are considered, to avoid a scan of every version. They may come in any order.
pub fn claim(
    reader: Reader,
    slot: SlotNo,
    candidates: impl Iterator<Item = EntryNo>,
) -> Option<Shown> {
    let facts = reader.facts;
    if reader.owns(slot) {
        return decide(reader, Purpose::Reading, facts.newest(slot));
    }
    let mut newest = None::<Shown>;
    let mut first_delete = None;
    for no in candidates
        .filter(|no| facts.entry(*no).slot == slot && facts.entry(*no).since <= reader.seq_for(*no))
    {
        if !facts.entry(no).is_tombstone() {
            if newest.is_none_or(|it| facts.is_older(it.entry, no)) {
                newest = decide(reader, Purpose::Reading, no)
                    .filter(|it| counts(reader, *it))
                    .or(newest);
            }
        } else if facts.is_addressed(no, Party::Member(reader.member))
            && first_delete.is_none_or(|it| facts.is_older(no, it))
        {
            first_delete = Some(no);
        }
    }
    match newest {
        Some(version) => Some(version.or_its_tombstone(reader)),
        None => decide(reader, Purpose::Reading, first_delete?),
    }
}

/// A held version counts only for the human: under `receipt`, or once it is withdrawn.
fn counts(reader: Reader, version: Shown) -> bool {
    match (version.sight, version.text) {
        (Sight::Visible | Sight::Own, _) | (Sight::Held, Text::Label { .. }) => true,
        (Sight::Held, Text::Whole(_)) => reader.facts.admission() == Admission::Receipt,
        (Sight::Held, Text::Withheld) => false,
    }
}
