//! How a reader's claims in `received` differ between two moments.
//!
//! A slot has changed if the visibility rule gives it another claim at the second moment than at
//! the first. The trails only say where to look, so what never reached a reader is no change.

use hashbrown::{HashMap, HashSet};

use super::{Claims, Item, List, View};
use crate::{
    activity::TextHash,
    index::Delivery,
    limits::STEP_ENTRIES,
    reduce::{LogLengths, Moment, Party, Seq, SlotNo, SubscriptionNo},
    visibility::Shown,
};

/// A caller who falls this far behind while paging starts again. It bounds a cursor's size.
const BACKLOG_TICKS: usize = 16_384;

/// How far a caller has got. They have been told every change up to the moment `last`, except those
/// that are still in the backlog.
#[derive(Clone, Debug)]
pub struct ChangesCursor {
    /// The logs, in the order in which their trails are read. The reader's own is first.
    logs: Vec<SubscriptionNo>,
    last: LogLengths,
    /// The newest is told first. So this stays short unless changes come faster than the caller pages.
    backlog: Vec<Stretch>,
}

/// The time between two calls, whose changes have been told only as far as `next`.
#[derive(Clone, Debug)]
struct Stretch {
    from: LogLengths,
    to: LogLengths,
    next: TrailPlace,
}

/// A trail, by its number among the reader's, and a record in it.
#[derive(Clone, Copy, Debug, Default)]
struct TrailPlace {
    trail: usize,
    record: usize,
}

pub struct Change {
    /// Names the slot.
    pub key: TextHash,
    pub claim: Option<Item>,
    /// Where it was found: how many stretches were left, and the place in the last of them.
    found_at: (usize, TrailPlace),
}

/// One call's way through the backlog.
pub struct ChangesPager {
    start: ChangesCursor,
    stretches: usize,
    next: Option<TrailPlace>,
    told: HashSet<SlotNo>,
}

/// The one trail record at which a changed slot is told. A slot may have many in one stretch,
/// and would otherwise be told again on page after page.
type Witness = (Party, Seq);

impl ChangesPager {
    pub fn is_done(&self) -> bool {
        self.stretches == 0
    }

    /// The bookmark of a caller who has been told everything before `untold`, or everything.
    pub fn cursor(&self, untold: Option<&Change>) -> ChangesCursor {
        let (stretches, next) = untold.map_or((0, TrailPlace::default()), |change| change.found_at);
        let mut bookmark = self.start.clone();
        bookmark.backlog.truncate(stretches);
        bookmark.backlog.last_mut().into_iter().for_each(|stretch| stretch.next = next);
        bookmark
    }

    /// An upper bound on how many numbers [`View::encode_cursor`] gives for a bookmark of this scan.
    pub fn longest_cursor(&self) -> usize {
        let logs = self.start.logs.len();
        1 + 5 * logs + self.start.backlog.len() * (2 + 2 * logs)
    }
}

impl ChangesCursor {
    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }
}

impl<'a> View<'a> {
    /// Without a bookmark, the caller starts with nothing.
    pub fn changes_since(self, since: Option<ChangesCursor>) -> ChangesPager {
        let now = self.log_lengths();
        let mut start = since.unwrap_or_else(|| ChangesCursor {
            logs: vec![self.reader.subscription],
            last: LogLengths::new(),
            backlog: Vec::new(),
        });
        let known: HashSet<_> = start.logs.iter().copied().collect();
        start.logs.extend(now.keys().filter(|log| !known.contains(*log)));
        let from = std::mem::replace(&mut start.last, now.clone());
        start.backlog.push(Stretch { from, to: now, next: TrailPlace::default() });
        ChangesPager { stretches: start.backlog.len(), start, next: None, told: HashSet::new() }
    }

    /// One bounded step. It ends once the changes that it has found weigh more than `bytes`.
    pub fn next_changes(
        self,
        scan: &mut ChangesPager,
        entries: usize,
        mut bytes: usize,
    ) -> Vec<Change> {
        let (mut changes, mut verdicts) = (Vec::new(), HashMap::new());
        let Some(stretch) = scan.start.backlog[..scan.stretches].last() else { return changes };
        let [from, to, last] = [&stretch.from, &stretch.to, &scan.start.last]
            .map(|moment| View { reader: self.reader.at(Moment::At(moment)), ..self });
        // A Follow or a Block can change any slot that ever came the reader's way.
        let relations_changed =
            self.relations().and_then(|it| it.last_change(to.tick(self.reader.subscription)));
        let looks_at_all =
            relations_changed.is_some_and(|tick| tick > from.tick(self.reader.subscription));
        let floor = |log| if looks_at_all { Seq::default() } else { from.tick(log) };

        let (mut place, mut looked_at) = (scan.next.unwrap_or(stretch.next), 0);
        while let Some((log, party)) = self.trail_number(place.trail, &scan.start.logs) {
            let trail = self.candidates.changes.of(log, party);
            place.record = place.record.max(trail.partition_point(|it| it.0 <= floor(log)));
            while let Some(&(tick, slot)) =
                trail.get(place.record).filter(|it| it.0 <= to.tick(log))
            {
                if looked_at == STEP_ENTRIES || changes.len() > entries || bytes == 0 {
                    scan.next = Some(place);
                    return changes;
                }
                let verdict =
                    verdicts.entry(slot).or_insert_with(|| from.compare(to, slot, floor(log)));
                if verdict.is_some_and(|witness| witness.is_none_or(|it| it == (party, tick)))
                    && scan.told.insert(slot)
                {
                    let claim =
                        last.received(slot).map(|it| last.item(List::Claims(Claims::All), it));
                    bytes = bytes.saturating_sub(claim.as_ref().map_or(0, Item::weight));
                    changes.push(Change {
                        key: self.key(slot),
                        claim,
                        found_at: (scan.stretches, place),
                    });
                }
                (place.record, looked_at) = (place.record + 1, looked_at + 1);
            }
            place = TrailPlace { trail: place.trail + 1, record: 0 };
        }
        (scan.stretches, scan.next) = (scan.stretches - 1, None);
        changes
    }

    fn log_lengths(self) -> LogLengths {
        self.candidates.changes.lengths(self.facts, self.reader.subscription)
    }

    fn tick(self, log: SubscriptionNo) -> Seq {
        self.reader.moment.in_log(log)
    }

    fn received(self, slot: SlotNo) -> Option<Shown> {
        (!self.reader.owns(slot)).then(|| self.claim(slot))?
    }

    /// The delivery that gives a claim. The choice among several must be the same in every call.
    fn delivery_of(self, claim: Shown) -> Option<Delivery> {
        let slot = self.facts.entry(claim.entry()).slot;
        let gives_it = |it: &Delivery| {
            it.entry == claim.through() && self.sight_by(it.way, slot) == Some(claim.sight())
        };
        let first = self
            .claim_deliveries(slot)
            .filter(gives_it)
            .min_by_key(|it| (it.since, it.way.to, it.until))?;
        Some(Delivery { since: first.since.max(self.facts.entry(claim.entry()).since), ..first })
    }

    fn trail_number(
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

    /// `None` if the slot's claim is the same in both views.
    fn compare(self, later: View, slot: SlotNo, floor: Seq) -> Option<Option<Witness>> {
        let (old, new) = (self.received(slot), later.received(slot));
        // The text differs if an agent comes to learn, or stops knowing, a tombstone's chosen id.
        let told = |view: View, it: Shown| (it.entry(), it.text(), view.is_superseded(it));
        if old.map(|it| told(self, it)) == new.map(|it| told(later, it)) {
            return None;
        }
        let log = self.facts.slot_key(slot).subscription;
        let (old, new) =
            (old.and_then(|it| self.delivery_of(it)), new.and_then(|it| later.delivery_of(it)));
        let records = [
            new.map(|it| (it.way.to, it.since)),
            old.map(|it| (it.way.to, it.until)),
            old.map(|it| (it.way.to, it.since)),
            new.and_then(|it| {
                Some((it.way.to, self.facts.superseded_since(it.entry, later.tick(log))?))
            }),
        ];
        let mut records = records.into_iter().flatten();
        Some(records.find(|&(party, tick)| {
            (floor < tick && tick <= later.tick(log))
                && self.candidates.changes.of(log, party).binary_search(&(tick, slot)).is_ok()
        }))
    }

    fn key(self, slot: SlotNo) -> TextHash {
        let home = self.facts.slot_key(slot);
        let author = self.facts.names().text(home.author).as_bytes();
        TextHash::of([&self.facts.stable_name(home.subscription).0, &home.cell.0, author].concat())
    }
}

/// A bookmark as numbers, which mean the same after a restart. They count other members' lines,
/// so they must be encrypted before a caller gets them.
impl View<'_> {
    fn log_name(self, log: SubscriptionNo) -> [u32; 3] {
        let name = self.facts.stable_name(log).0;
        std::array::from_fn(|at| u32::from_le_bytes(name.as_chunks().0[at]))
    }

    pub fn encode_cursor(self, bookmark: &ChangesCursor) -> Vec<u32> {
        let tick = |moment: &LogLengths, log| moment.get(log).copied().unwrap_or_default();
        let mut numbers = vec![bookmark.logs.len() as u32];
        for log in &bookmark.logs {
            let last = tick(&bookmark.last, log);
            numbers.extend(self.log_name(*log));
            numbers.extend([last.0, self.facts.fingerprint(*log, last).unwrap_or(0)]);
        }
        for Stretch { from, to, next } in &bookmark.backlog {
            numbers.extend([next.trail as u32, next.record as u32]);
            numbers
                .extend(bookmark.logs.iter().flat_map(|log| [tick(from, log).0, tick(to, log).0]));
        }
        numbers
    }

    /// `None` unless each log still begins with the lines that the bookmark has seen.
    pub fn decode_cursor(self, numbers: &[u32]) -> Option<ChangesCursor> {
        let (count, rest) = numbers.split_first()?;
        let (heads, backlog) = rest.split_at_checked(*count as usize * 5)?;
        let by_name: HashMap<_, _> =
            self.log_lengths().into_keys().map(|log| (self.log_name(log), log)).collect();
        let (mut logs, mut last) = (Vec::new(), LogLengths::new());
        for &[a, b, c, tick, fingerprint] in heads.as_chunks().0 {
            // The reader's own log may not have existed, and then had no name.
            let log = if logs.is_empty() {
                self.reader.subscription
            } else {
                *by_name.get(&[a, b, c])?
            };
            self.facts.fingerprint(log, Seq(tick)).filter(|it| *it == fingerprint)?;
            logs.push(log);
            last.insert(log, Seq(tick));
        }
        let stretch = |numbers: &[u32]| {
            let moment = |which: usize| {
                let ticks = numbers[2 + which..].iter().step_by(2);
                logs.iter().zip(ticks).map(|(log, tick)| (*log, Seq(*tick))).collect()
            };
            let next = TrailPlace { trail: numbers[0] as usize, record: numbers[1] as usize };
            Stretch { from: moment(0), to: moment(1), next }
        };
        let stretches: Vec<_> = backlog.chunks_exact(2 + 2 * logs.len()).map(stretch).collect();
        (stretches.len() < 2 || backlog.len() <= BACKLOG_TICKS).then_some(ChangesCursor {
            logs,
            last,
            backlog: stretches,
        })
    }
}
