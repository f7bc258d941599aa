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
    visibility::{Shown, is_superseded},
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
    /// This round's verdicts on slots with several entries. Such a slot may have a record for each
    /// version, and a verdict walks them all, so the work would otherwise be quadratic.
    verdicts: HashMap<SlotNo, Verdict>,
}

/// A round's views, and what follows from them.
#[derive(Clone, Copy)]
struct Comparison<'a> {
    from: View<'a>,
    to: View<'a>,
    paged: View<'a>,
    /// A Follow or a Block can change any slot that ever came the reader's way.
    looks_at_all: bool,
    /// If one came while the caller was paging, even an unchanged claim is reported.
    repeats_all: bool,
}

/// Whether a round reports a slot, and at which change log record. Choosing a single record keeps a
/// slot with many records from being reported on page after page.
#[derive(Clone, Copy)]
enum Verdict {
    /// It has no claim at either moment, or has been reported.
    Skip,
    SameClaim,
    ReportAt(Party, Seq),
    ReportAnywhere,
}

impl ChangesPager {
    pub fn is_done(&self) -> bool {
        self.finished_rounds == self.rounds.len()
    }

    /// The cursor that resumes at the change `first_unreported`, or after all changes if that is
    /// `None`.
    pub fn cursor(&self, first_unreported: Option<&Change>) -> ChangesCursor {
        let round = |(number, next): (usize, _)| Round { next, ..self.rounds[number].clone() };
        ChangesCursor {
            unfinished: first_unreported.map(|change| round(change.found_at)),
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
            verdicts: HashMap::new(),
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
        let Some(Round { from, to, paged_until, next }) =
            pager.rounds.get_mut(pager.finished_rounds)
        else {
            return changes;
        };
        let round = Comparison::new(self.at(from), self.at(to), self.at(paged_until));
        let now = self.at(&pager.end.last);
        let mut step_verdicts = HashMap::new();
        let mut looked_at = 0;
        while let Some((party, seq, slot)) = round.seek(next, &pager.end.logs) {
            if looked_at == STEP_ENTRIES || changes.len() > entries || bytes == 0 {
                return changes;
            }
            let is_short = self.facts.has_one_entry(slot);
            let verdicts = if is_short { &mut step_verdicts } else { &mut pager.verdicts };
            let verdict = verdicts.entry(slot).or_insert_with(|| round.verdict(slot));
            if round.reports_at(*verdict, party, seq, slot) {
                *verdict = Verdict::Skip;
                // A claim that came back after the round's end is left to the next round, which
                // expects the caller to have none.
                let claim = round.to.received(slot).and_then(|_| now.received(slot));
                let entry = claim.map(|it| it.entry());
                if pager.reported.insert(slot, entry) != Some(entry) {
                    let claim = claim.map(|it| now.item(List::Claims(Claims::All), it));
                    bytes = bytes.saturating_sub(claim.as_ref().map_or(0, Item::weight));
                    let found_at = (pager.finished_rounds, *next);
                    changes.push(Change { key: self.key(slot), claim, found_at });
                }
            }
            next.record += 1;
            looked_at += 1;
        }
        pager.finished_rounds += 1;
        pager.verdicts.clear();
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

    fn received(self, slot: SlotNo) -> Option<Shown> {
        (!self.reader.owns(slot)).then(|| self.claim(slot))?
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

impl<'a> Comparison<'a> {
    fn new(from: View<'a>, to: View<'a>, paged: View<'a>) -> Self {
        let looks_at_all = from.relations_differ(to);
        let repeats_all = from.relations_differ(paged);
        Self { from, to, paged, looks_at_all, repeats_all }
    }

    /// The round looks only at the records after this.
    fn floor(&self, log: SubscriptionNo) -> Seq {
        if self.looks_at_all { Seq::default() } else { self.from.length(log) }
    }

    /// Moves `next` on to a record that is in the round, and returns that record with its party.
    fn seek(&self, next: &mut RecordNo, logs: &[SubscriptionNo]) -> Option<(Party, Seq, SlotNo)> {
        let reader = self.to.reader;
        loop {
            let (log, party) = match next.change_log {
                0 => (reader.subscription, reader.party()),
                1 => (reader.subscription, Party::Subscription),
                number => (*logs.get(number - 2)?, Party::Tenant),
            };
            let records = self.to.candidates.changes.of(log, party);
            let is_too_early = |(seq, _): &(Seq, SlotNo)| *seq <= self.floor(log);
            if records.get(next.record).is_some_and(is_too_early) {
                next.record = records.partition_point(is_too_early);
            }
            match records.get(next.record) {
                Some(&(seq, slot)) if seq <= self.to.length(log) => {
                    return Some((party, seq, slot));
                }
                _ => *next = RecordNo { change_log: next.change_log + 1, record: 0 },
            }
        }
    }

    fn reports_at(&self, verdict: Verdict, party: Party, seq: Seq, slot: SlotNo) -> bool {
        let log = self.to.facts.slot_key(slot).subscription;
        match verdict {
            Verdict::Skip => false,
            Verdict::SameClaim => self.from.length(log) < seq && seq <= self.paged.length(log),
            Verdict::ReportAt(its_party, its_seq) => (its_party, its_seq) == (party, seq),
            Verdict::ReportAnywhere => true,
        }
    }

    /// Compares a slot's claims at the round's two ends.
    fn verdict(&self, slot: SlotNo) -> Verdict {
        // The text differs if an agent comes to learn, or stops knowing, a tombstone's chosen id.
        let told = |view: View, it: Shown| (it.entry(), it.text(), is_superseded(view.reader, it));
        match (self.from.received(slot), self.to.received(slot)) {
            (None, None) => Verdict::Skip,
            (Some(old), Some(new))
                if !self.repeats_all && told(self.from, old) == told(self.to, new) =>
            {
                Verdict::SameClaim
            }
            (old, new) => match self.record_of_change(slot, old, new) {
                Some((party, seq)) => Verdict::ReportAt(party, seq),
                None => Verdict::ReportAnywhere,
            },
        }
    }

    /// Picks the record of this round at which to report that a claim went from `old` to `new`.
    fn record_of_change(
        &self,
        slot: SlotNo,
        old: Option<Shown>,
        new: Option<Shown>,
    ) -> Option<(Party, Seq)> {
        let View { facts, candidates, .. } = self.to;
        let log = facts.slot_key(slot).subscription;
        let floor = self.floor(log);
        let end = self.to.length(log);
        let old = old.and_then(|it| self.from.delivery_of(it));
        let new = new.and_then(|it| self.to.delivery_of(it));
        let records = [
            new.map(|it| (it.way.to, it.since)),
            old.map(|it| (it.way.to, it.until)),
            old.map(|it| (it.way.to, it.since)),
            new.and_then(|it| Some((it.way.to, facts.superseded_since(it.entry, end)?))),
        ];
        // A correction by the agent's human is recorded for a group, whoever has the claim.
        let by_human = new.into_iter().flat_map(|it| {
            let group = it.way.to.max(Party::Subscription);
            facts.human_entries_after(slot, floor).map(move |seq| (group, seq))
        });
        records.into_iter().flatten().chain(by_human).find(|&(party, seq)| {
            floor < seq
                && seq <= end
                && candidates.changes.of(log, party).binary_search(&(seq, slot)).is_ok()
        })
    }
}
