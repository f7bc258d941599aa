//! What a reader can search: their live claims, own and received.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::{Filter, Item, List, View, lists::ClaimCache};
use crate::{
    activity::{ObjectKind, Stamp, TextHash},
    index::Feed,
    limits::{SMALL_BYTES, STEP_ENTRIES},
    reduce::{
        AddressNo, EntryNo, MemberNo, Party, Position, Seq, SlotNo, Span, SubscriptionNo,
        table::RowNo,
    },
    visibility::{Shown, Sight, Text, ways},
};

/// How many of a slot's newest versions [`View::has_left`] checks for a replacement.
const LATER_VERSIONS: usize = 16;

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
    /// The reader, their last follow or block, and the count of change log reorderings. While all
    /// three stay the same, the change logs name every slot whose claim changes.
    basis: Option<(Audience, Option<Seq>, u32)>,
    /// The cursor of the initial scan: `Some(None)` at its start, and `None` once it has ended.
    unwalked: Option<Option<Position>>,
    followed: HashMap<(SubscriptionNo, Party), usize>,
    followed_own: usize,
}

impl LiveClaims {
    pub fn bytes(&self) -> usize {
        8 * (self.entries.0.capacity() + self.held.0.capacity()) + 32 * self.followed.len()
    }

    /// Adds a claim, unless it has no text to search, as with a tombstone.
    fn insert(&mut self, claim: Option<Shown>) {
        if let Some(claim) = claim.filter(|claim| matches!(claim.text(), Text::Whole(_))) {
            self.entries.insert(claim.entry());
            if claim.sight() == Sight::Held {
                self.held.insert(claim.entry());
            }
        }
    }
}

/// The readers who share a claim's segment, widest first. All can read it, unless they block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Audience {
    Tenant,
    Subscription(SubscriptionNo),
    Member(SubscriptionNo, MemberNo),
    /// A member's held posts. Anybody can send them, so they are kept apart from admitted posts.
    Held(SubscriptionNo, MemberNo),
}

#[derive(Default)]
pub struct SearchFilter {
    pub author: Option<String>,
    pub after: Option<Stamp>,
    pub before: Option<Stamp>,
}

impl View<'_> {
    /// Takes one bounded step to bring the claims up to date. Call it until it returns `true`.
    pub fn follow(self, claims: &mut LiveClaims) -> bool {
        let changes = &self.candidates.changes;
        let reader = self.reader;
        let own = changes.own_changes(Feed::Own(reader.subscription, reader.member));
        let local = [reader.party(), Party::Subscription].map(|party| (reader.subscription, party));
        let logs = changes
            .lengths(self.facts, reader.subscription)
            .into_keys()
            .map(|log| (log, Party::Tenant))
            .chain(local);
        // Members unknown to the tenant share one member number, and all see the same claims.
        let basis = Some((
            self.audiences()[2],
            self.relations().and_then(|it| it.last_change(Seq::NOW)),
            changes.reorderings(),
        ));
        if claims.basis != basis {
            let followed = logs.map(|it| (it, changes.of(it.0, it.1).len())).collect();
            *claims = LiveClaims {
                entries: EntrySet::default(),
                held: EntrySet::default(),
                basis,
                unwalked: Some(None),
                followed,
                followed_own: own.len(),
            };
            return self.follow(claims);
        } else if let Some(cursor) = claims.unwalked.take() {
            claims.unwalked = self.walk(claims, cursor.as_ref()).map(Some);
            return false;
        }
        let mut slots: Vec<_> =
            own[claims.followed_own..].iter().copied().take(STEP_ENTRIES).collect();
        claims.followed_own += slots.len();
        for (log, party) in logs {
            let followed = claims.followed.entry((log, party)).or_default();
            let before = slots.len();
            slots.extend(
                changes.of(log, party)[*followed..]
                    .iter()
                    .map(|it| it.1)
                    .take(STEP_ENTRIES - before),
            );
            *followed += slots.len() - before;
        }
        let is_done = slots.len() < STEP_ENTRIES;
        slots.sort_unstable();
        slots.dedup();
        slots.into_iter().for_each(|slot| self.update(claims, slot));
        is_done
    }

    /// Takes one step of the initial scan. Returns the next cursor, or `None` at the end.
    fn walk(self, claims: &mut LiveClaims, cursor: Option<&Position>) -> Option<Position> {
        let everything = Filter::default();
        let mut cache = ClaimCache::default();
        for (count, entry) in
            self.candidates_for(List::OwnAndReceived, &everything, cursor).enumerate()
        {
            claims.insert(self.listed(List::OwnAndReceived, entry, &mut cache));
            if count == 4 * STEP_ENTRIES {
                return Some(self.facts.entry(entry).position());
            }
        }
        None
    }

    fn update(self, claims: &mut LiveClaims, slot: SlotNo) {
        // If the slot changed during the initial scan, two of its versions may be in the set.
        for version in self.facts.versions(slot, None) {
            claims.entries.take(version);
            claims.held.take(version);
        }
        claims.insert(self.claim(slot));
    }

    /// A set with only the claim that [`Self::claim_by_id`] finds, if any.
    pub fn only_claim(self, id: TextHash) -> LiveClaims {
        let mut claims = LiveClaims::default();
        claims.insert(self.claim_by_id(id, &Filter::default()).map(|item| item.shown));
        claims
    }

    pub fn audiences(self) -> [Audience; 4] {
        let here = self.reader.subscription;
        let member = self.reader.member;
        let own = Audience::Member(here, member);
        [Audience::Tenant, Audience::Subscription(here), own, Audience::Held(here, member)]
    }

    /// The widest audience that a version reaches. The version must be one of the reader's claims.
    pub fn audience_of(self, version: EntryNo) -> Audience {
        let reaches = |group| ways(self.facts, version, group, Seq::NOW).next().is_some();
        let [tenant, subscription, member, held] = self.audiences();
        if reaches(Party::Tenant) {
            tenant
        } else if reaches(Party::Subscription) {
            subscription
        } else if self.held(version).is_some() {
            held
        } else {
            member
        }
    }

    /// Whether an audience's segments can drop a version: it was withdrawn, moved to another
    /// audience, or was replaced for the whole audience. Blocks do not count.
    pub fn has_left(self, audience: Audience, version: EntryNo) -> bool {
        let versions = self.facts.versions(self.facts.entry(version).slot, None);
        let mut later = versions.take_while(|other| *other != version).take(LATER_VERSIONS);
        !self.facts.is_live(version, Seq::NOW)
            || self.audience_of(version) != audience
            || later.any(|other| self.audience_of(other) <= audience)
    }

    /// Roughly how many bytes must be read to put a version in a segment. A file counts as
    /// `SMALL_BYTES`, since a larger file gets an index of its own.
    pub fn bytes_to_index(self, version: EntryNo) -> usize {
        let entry = self.facts.entry(version);
        entry.span.len as usize + if entry.kind == ObjectKind::File { SMALL_BYTES } else { 0 }
    }

    /// Sorts claims newest first, and adds to each the address of the human behind its author.
    pub fn newest_first<T>(self, mut claims: Vec<(EntryNo, T)>) -> Vec<(EntryNo, AddressNo, T)> {
        claims.sort_by_cached_key(|(claim, _)| Reverse(self.facts.rank(*claim)));
        let member = |claim| self.facts.names().person_behind(self.facts.home(claim).author);
        claims.into_iter().map(|(claim, it)| (claim, member(claim), it)).collect()
    }

    /// The version's log line, if the reader may see all of it.
    pub fn whole_line(self, version: EntryNo) -> Option<Span> {
        match self.read(version)?.text() {
            Text::Whole(span) => Some(span),
            Text::Label { .. } | Text::Withheld => None,
        }
    }

    pub fn is_older(self, a: EntryNo, b: EntryNo) -> bool {
        self.facts.is_older(a, b)
    }

    pub fn passes(self, filter: &SearchFilter) -> impl Fn(EntryNo) -> bool {
        let author = filter.author.as_ref().map(|it| self.facts.names().find(it));
        move |no| {
            let stamp = || self.facts.entry(no).stamp;
            author.is_none_or(|it| self.facts.home(no).author == it)
                && filter.after.is_none_or(|it| stamp() > it)
                && filter.before.is_none_or(|it| stamp() < it)
        }
    }

    /// The item for a search hit, and how many other live claims the reader has on its cell.
    /// Returns `None` if the hit has stopped being the reader's claim since it was found.
    pub fn recall(self, found: EntryNo) -> Option<(Item, usize)> {
        let facts = self.facts;
        let slot = self.facts.entry(found).slot;
        let claim = self.claim(slot).filter(|it| it.entry() == found)?;
        let on_cell = facts.slots_on(facts.normal_cell(slot)).filter(|other| *other != slot);
        let others = on_cell
            .filter_map(|it| self.claim(it))
            .filter(|it| !facts.entry(it.entry()).is_tombstone());
        Some((self.item(List::OwnAndReceived, claim), others.count()))
    }
}
