//! Which of a slot's entries is a reader's claim, and which are in their `history`.

use super::{Purpose, Reader, Shown, Sight, Text, decide, seen};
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

/// Whether the member's agent has the same claim. `claim_of` gives a reader's claim in that slot.
pub fn is_let_in<'a>(
    reader: Reader<'a>,
    claim: Shown,
    claim_of: impl FnOnce(Reader<'a>) -> Option<Shown>,
) -> bool {
    // The agent may see the same tombstone through an older version than the human does.
    claim.sight != Sight::Held
        || reader.facts.entry(claim.entry).is_tombstone()
            && claim_of(reader.as_agent()).is_some_and(|it| it.entry == claim.entry)
}

/// What `history` shows of an entry. It has another member's tombstone if that withdrew a version
/// which the reader sees, or is their claim. `earlier` proposes the versions before the entry,
/// newest first, and `as_claim` gives the entry if it is the reader's claim.
pub fn in_history<I: Iterator<Item = EntryNo>>(
    reader: Reader,
    no: EntryNo,
    earlier: impl FnOnce() -> I,
    as_claim: impl FnOnce() -> Option<Shown>,
) -> Option<Shown> {
    let entry = reader.facts.entry(no);
    if reader.owns(entry.slot) || !entry.is_tombstone() {
        return seen(reader, no);
    }
    let last_seen = earlier().find_map(|version| seen(reader, version));
    last_seen.map(|it| it.or_its_tombstone(reader)).filter(|it| it.entry == no).or_else(as_claim)
}

/// A held version counts only for the human: under `receipt`, or once it is withdrawn.
fn counts(reader: Reader, version: Shown) -> bool {
    match (version.sight, version.text) {
        (Sight::Visible | Sight::Own, _) | (Sight::Held, Text::Label { .. }) => true,
        (Sight::Held, Text::Whole(_)) => reader.facts.admission() == Admission::Receipt,
        (Sight::Held, Text::Withheld) => false,
    }
}
