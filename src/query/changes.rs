//! How a reader's claims in `received` differ between two moments.
//!
//! A slot has changed if the visibility rule gives it different claims at the two moments. The
//! change logs only say where to look, so a post that never reached the reader is no change.
//!
//! A round is one pass over the changes, and may take many pages. It reports each slot once and
//! ends before the next begins, so every change is reported within two rounds, however busy other
//! slots are. Each page shows claims as they are now, since an earlier text may have been revoked.
//! So the next round also reports each claim that may have differed while the caller was paging.

use hashbrown::{HashMap, HashSet};

use super::{
    ChangesCursor, Claims, Item, List, View,
    changes_cursor::{RecordNo, Round},
};
use crate::{
    activity::TextHash,
    index::Delivery,
    limits::STEP_ENTRIES,
    reduce::{EntryNo, LogLengths, Moment, Party, Seq, SlotNo, SubscriptionNo},
    visibility::Shown,
};

pub struct Change {
    /// Names the slot.
    pub key: TextHash,
    pub claim: Option<Item>,
    /// The index in `ChangesPager::rounds` and the record at which the change was found.
    found_at: (usize, RecordNo),
}

/// The progress of one `changes` call through the change logs.
pub struct ChangesPager {
    /// The cursor of a caller who has been told everything.
    end: ChangesCursor,
    /// The caller's unfinished round, if any, and then a new round up to the present.
    rounds: Vec<Round>,
    finished_rounds: usize,
    reported: HashMap<SlotNo, Option<EntryNo>>,
}

/// Whether a round reports a slot, and at which change log record. Choosing a single record keeps a
/// slot with many records from being reported on page after page.
#[derive(Clone, Copy)]
enum Verdict {
    NoClaim,
    SameClaim,
    ReportAt(Party, Seq),
    ReportAnywhere,
}

impl ChangesPager {
    pub fn is_done(&self) -> bool {
        self.finished_rounds == self.rounds.len()
    }

    /// The cursor that resumes at the change `untold`, or after all changes if that is `None`.
    pub fn cursor(&self, untold: Option<&Change>) -> ChangesCursor {
        let round = |(number, next): (usize, _)| Round { next, ..self.rounds[number].clone() };
        ChangesCursor {
            unfinished: untold.map(|change| round(change.found_at)),
            ..self.end.clone()
        }
    }

    /// An upper bound on the length of [`View::encode_cursor`] for any cursor of this pager.
    pub fn longest_cursor(&self) -> usize {
        self.end.longest_encoding()
    }
}

impl<'a> View<'a> {
    /// Starts paging from a cursor. Without a cursor, the caller is taken to have no claims yet.
    pub fn changes_since(self, since: Option<ChangesCursor>) -> ChangesPager {
        let start = || ChangesCursor {
            logs: vec![self.reader.subscription],
            last: LogLengths::new(),
            unfinished: None,
        };
        let ChangesCursor { mut logs, last, unfinished } = since.unwrap_or_else(start);
        let now = self.log_lengths();
        let known: HashSet<_> = logs.iter().copied().collect();
        logs.extend(now.keys().filter(|log| !known.contains(*log)));
        let from = unfinished.as_ref().map_or(&last, |round| &round.to).clone();
        let latest = Round { from, to: now.clone(), paged_until: last, next: RecordNo::default() };
        ChangesPager {
            end: ChangesCursor { logs, last: now, unfinished: None },
            rounds: unfinished.into_iter().chain([latest]).collect(),
            finished_rounds: 0,
            reported: HashMap::new(),
        }
    }

    /// Reads one bounded step of changes. Stops after more than `entries` changes, or at `bytes`.
    pub fn next_changes(
        self,
        pager: &mut ChangesPager,
        entries: usize,
        mut bytes: usize,
    ) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut verdicts = HashMap::new();
        let Some(Round { from, to, paged_until, next }) =
            pager.rounds.get_mut(pager.finished_rounds)
        else {
            return changes;
        };
        let [from, to, paged, now] =
            [&*from, &*to, &*paged_until, &pager.end.last].map(|it| self.at(it));
        // A Follow or a Block can change any slot that ever came the reader's way.
        let looks_at_all = from.relations_differ(to);
        let repeats_all = from.relations_differ(paged);
        let floor = |log| if looks_at_all { Seq::default() } else { from.length(log) };

        let mut looked_at = 0;
        while let Some((log, party)) = self.change_log_number(next.change_log, &pager.end.logs) {
            let records = self.candidates.changes.of(log, party);
            next.record = next.record.max(records.partition_point(|it| it.0 <= floor(log)));
            while let Some(&(seq, slot)) =
                records.get(next.record).filter(|it| it.0 <= to.length(log))
            {
                if looked_at == STEP_ENTRIES || changes.len() > entries || bytes == 0 {
                    return changes;
                }
                let compare = || from.compare(to, slot, floor(log), repeats_all);
                let is_reported = match *verdicts.entry(slot).or_insert_with(compare) {
                    Verdict::NoClaim => false,
                    Verdict::SameClaim => from.length(log) < seq && seq <= paged.length(log),
                    Verdict::ReportAt(its_party, its_seq) => (its_party, its_seq) == (party, seq),
                    Verdict::ReportAnywhere => true,
                };
                if is_reported {
                    // A claim that came back after the round's end is left to the next round, which
                    // expects the caller to have none.
                    let claim = to.received(slot).and_then(|_| now.received(slot));
                    let entry = claim.map(|it| it.entry());
                    if pager.reported.insert(slot, entry) != Some(entry) {
                        let claim = claim.map(|it| now.item(List::Claims(Claims::All), it));
                        bytes = bytes.saturating_sub(claim.as_ref().map_or(0, Item::weight));
                        changes.push(Change {
                            key: self.key(slot),
                            claim,
                            found_at: (pager.finished_rounds, *next),
                        });
                    }
                }
                (next.record, looked_at) = (next.record + 1, looked_at + 1);
            }
            *next = RecordNo { change_log: next.change_log + 1, record: 0 };
        }
        pager.finished_rounds += 1;
        changes
    }

    pub(super) fn log_lengths(self) -> LogLengths {
        self.candidates.changes.lengths(self.facts, self.reader.subscription)
    }

    fn at(self, lengths: &'a LogLengths) -> Self {
        Self { reader: self.reader.at(Moment::At(lengths)), ..self }
    }

    fn length(self, log: SubscriptionNo) -> Seq {
        self.reader.moment.in_log(log)
    }

    fn relations_differ(self, later: View) -> bool {
        let own = self.reader.subscription;
        let last_change = self.relations().and_then(|it| it.last_change(later.length(own)));
        last_change.is_some_and(|seq| seq > self.length(own))
    }

    fn change_log_number(
        self,
        number: usize,
        logs: &[SubscriptionNo],
    ) -> Option<(SubscriptionNo, Party)> {
        match number {
            0 => Some((self.reader.subscription, self.reader.party())),
            1 => Some((self.reader.subscription, Party::Subscription)),
            _ => Some((*logs.get(number - 2)?, Party::Tenant)),
        }
    }

    fn received(self, slot: SlotNo) -> Option<Shown> {
        (!self.reader.owns(slot)).then(|| self.claim(slot))?
    }

    /// Compares a slot's claim in this view and in `later`, and picks a record after `floor` at
    /// which to report it. With `repeats_all`, an unchanged claim is reported too.
    fn compare(self, later: View, slot: SlotNo, floor: Seq, repeats_all: bool) -> Verdict {
        let old = self.received(slot);
        let new = later.received(slot);
        // The text differs if an agent comes to learn, or stops knowing, a tombstone's chosen id.
        let told = |view: View, it: Shown| (it.entry(), it.text(), view.is_superseded(it));
        match (old, new) {
            (None, None) => return Verdict::NoClaim,
            (Some(old), Some(new)) if !repeats_all && told(self, old) == told(later, new) => {
                return Verdict::SameClaim;
            }
            _ => {}
        }
        let log = self.facts.slot_key(slot).subscription;
        let old = old.and_then(|it| self.delivery_of(it));
        let new = new.and_then(|it| later.delivery_of(it));
        let records = [
            new.map(|it| (it.way.to, it.since)),
            old.map(|it| (it.way.to, it.until)),
            old.map(|it| (it.way.to, it.since)),
            new.and_then(|it| {
                Some((it.way.to, self.facts.superseded_since(it.entry, later.length(log))?))
            }),
        ];
        // A correction by the agent's human is recorded for a group, whoever has the claim.
        let by_human = new.into_iter().flat_map(|it| {
            let group = it.way.to.max(Party::Subscription);
            self.facts.human_entries_after(slot, floor).map(move |seq| (group, seq))
        });
        let record = records.into_iter().flatten().chain(by_human).find(|&(party, seq)| {
            (floor < seq && seq <= later.length(log))
                && self.candidates.changes.of(log, party).binary_search(&(seq, slot)).is_ok()
        });
        record.map_or(Verdict::ReportAnywhere, |(party, seq)| Verdict::ReportAt(party, seq))
    }

    /// The delivery that carries a claim. Takes the earliest, so that every call picks the same.
    fn delivery_of(self, claim: Shown) -> Option<Delivery> {
        let entry = self.facts.entry(claim.entry());
        let gives_it = |it: &Delivery| {
            it.entry == claim.through() && self.sight_by(it.way, entry.slot) == Some(claim.sight())
        };
        let first = self
            .claim_deliveries(entry.slot)
            .filter(gives_it)
            .min_by_key(|it| (it.since, it.way.to, it.until))?;
        Some(Delivery { since: first.since.max(entry.since), ..first })
    }

    fn key(self, slot: SlotNo) -> TextHash {
        let home = self.facts.slot_key(slot);
        let author = self.facts.names().text(home.author).as_bytes();
        TextHash::of([&self.facts.stable_name(home.subscription).0, &home.cell.0, author].concat())
    }
}
