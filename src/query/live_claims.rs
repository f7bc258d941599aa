//! The set of claims that a reader can search. It is scanned once, and then kept up to date from
//! the change logs.

use hashbrown::HashMap;

use super::{Filter, List, View, lists::ClaimCache};
use crate::{
    activity::TextHash,
    index::Feed,
    limits::STEP_ENTRIES,
    reduce::{EntryNo, MemberNo, Party, Position, Seq, SlotNo, SubscriptionNo, table::RowNo},
    visibility::{Shown, Sight},
};

/// A bit for each entry of a tenant.
#[derive(Clone, Default, Debug)]
pub struct EntrySet(Vec<u64>);

impl EntrySet {
    fn insert(&mut self, no: EntryNo) {
        self.0.resize(self.0.len().max(no.ordinal() / 64 + 1), 0);
        self.0[no.ordinal() / 64] |= 1 << (no.ordinal() % 64);
    }

    /// Removes an entry, and returns whether it was in the set.
    #[inline]
    pub fn take(&mut self, no: EntryNo) -> bool {
        let Some(word) = self.0.get_mut(no.ordinal() / 64) else { return false };
        let bit = 1 << (no.ordinal() % 64);
        std::mem::replace(word, *word & !bit) & bit != 0
    }

    #[inline]
    pub fn contains(&self, no: EntryNo) -> bool {
        self.0.get(no.ordinal() / 64).is_some_and(|word| word >> (no.ordinal() % 64) & 1 == 1)
    }

    pub fn iter(&self) -> impl Iterator<Item = EntryNo> {
        let words = self.0.iter().enumerate().filter(|(_, word)| **word != 0);
        words.flat_map(|(at, word)| {
            (0..64)
                .filter(move |bit| word >> bit & 1 == 1)
                .map(move |bit| EntryNo::at(64 * at + bit))
        })
    }
}

/// A reader's live claims, and how much of each change log has been applied to them.
#[derive(Clone, Default)]
pub struct LiveClaims {
    pub entries: EntrySet,
    /// The subset of `entries` that is still held.
    pub held: EntrySet,
    basis: Option<Basis>,
    is_scanned: bool,
    scan_cursor: Option<Position>,
    applied: HashMap<(SubscriptionNo, Party), usize>,
    applied_own: usize,
}

/// While this stays the same, the change logs name every slot whose claim changes.
#[derive(Clone, Copy, PartialEq)]
struct Basis {
    /// A member who has yet to appear in the logs has a placeholder number.
    reader: (SubscriptionNo, MemberNo),
    last_follow_or_block: Option<Seq>,
    reorderings: u32,
}

impl LiveClaims {
    pub fn bytes(&self) -> usize {
        8 * (self.entries.0.capacity() + self.held.0.capacity()) + 32 * self.applied.len()
    }

    /// Adds a claim, unless it has no text to search, as with a tombstone.
    fn insert(&mut self, claim: Option<Shown>) {
        if let Some(claim) = claim.filter(|claim| claim.whole_line().is_some()) {
            self.entries.insert(claim.entry());
            if claim.sight() == Sight::Held {
                self.held.insert(claim.entry());
            }
        }
    }
}

impl View<'_> {
    /// Takes one bounded step to bring the claims up to date. Call it until it returns `true`.
    pub fn update_live_claims(self, claims: &mut LiveClaims) -> bool {
        let changes = &self.candidates.changes;
        let basis = Some(Basis {
            reader: (self.reader.subscription, self.reader.member),
            last_follow_or_block: self.relations().and_then(|it| it.last_change(Seq::NOW)),
            reorderings: changes.reorderings(),
        });
        if claims.basis != basis {
            let applied = self.change_logs().map(|it| (it, changes.of(it.0, it.1).len())).collect();
            let applied_own = self.own_changes().len();
            *claims = LiveClaims { basis, applied, applied_own, ..LiveClaims::default() };
        }
        if claims.is_scanned {
            return self.apply_changes(claims);
        }
        self.scan(claims);
        false
    }

    fn change_logs(self) -> impl Iterator<Item = (SubscriptionNo, Party)> {
        let here = self.reader.subscription;
        let tenant_wide = self.log_lengths().into_keys().map(|log| (log, Party::Tenant));
        tenant_wide.chain([(here, self.reader.party()), (here, Party::Subscription)])
    }

    fn own_changes(&self) -> &[SlotNo] {
        let Self { candidates, reader, .. } = self;
        candidates.changes.own_changes(Feed::Own(reader.subscription, reader.member))
    }

    /// Takes one step of the initial scan.
    fn scan(self, claims: &mut LiveClaims) {
        let everything = Filter::default();
        let cursor = claims.scan_cursor.take();
        let mut cache = ClaimCache::default();
        let candidates = self.candidates_for(List::OwnAndReceived, &everything, cursor.as_ref());
        for (count, entry) in candidates.enumerate() {
            claims.insert(self.listed(List::OwnAndReceived, entry, &mut cache));
            if count == 4 * STEP_ENTRIES {
                claims.scan_cursor = Some(self.facts.entry(entry).position());
                return;
            }
        }
        claims.is_scanned = true;
    }

    /// Decides again on the next slots that the change logs name. Returns whether those were all.
    fn apply_changes(self, claims: &mut LiveClaims) -> bool {
        let own = &self.own_changes()[claims.applied_own..];
        let mut slots: Vec<_> = own.iter().copied().take(STEP_ENTRIES).collect();
        claims.applied_own += slots.len();
        for (log, party) in self.change_logs() {
            let applied = claims.applied.entry((log, party)).or_default();
            let records = &self.candidates.changes.of(log, party)[*applied..];
            let count = records.len().min(STEP_ENTRIES - slots.len());
            slots.extend(records[..count].iter().map(|(_, slot)| *slot));
            *applied += count;
        }
        let is_done = slots.len() < STEP_ENTRIES;
        slots.sort_unstable();
        slots.dedup();
        for slot in slots {
            // If the slot changed during the initial scan, two of its versions may be in the set.
            for version in self.facts.versions(slot, None) {
                claims.entries.take(version);
                claims.held.take(version);
            }
            claims.insert(self.claim(slot));
        }
        is_done
    }

    /// A set with only the claim that [`Self::claim_by_id`] finds, if any.
    pub fn only_claim(self, id: TextHash) -> LiveClaims {
        let mut claims = LiveClaims::default();
        claims.insert(self.claim_by_id(id, &Filter::default()).map(|item| item.shown));
        claims
    }
}
