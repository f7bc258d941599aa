//! What a reader can search: their live claims, own and received.

use std::cmp::Reverse;

use super::{Item, List, View};
use crate::{
    activity::{ObjectKind, Stamp},
    limits::SMALL_BYTES,
    reduce::{AddressNo, EntryNo, MemberNo, Party, Seq, Span, SubscriptionNo},
    visibility::{Purpose, decide, held, ways},
};

/// How many of a slot's newest versions [`View::may_drop_from_segments`] checks for a replacement.
const LATER_VERSIONS: usize = 16;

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
    pub fn audiences(self) -> [Audience; 4] {
        let here = self.reader.subscription;
        let member = self.reader.member;
        let own = Audience::Member(here, member);
        [Audience::Tenant, Audience::Subscription(here), own, Audience::Held(here, member)]
    }

    /// The widest audience that a version reaches. The version must be one of the reader's claims.
    pub fn audience_of(self, version: EntryNo) -> Audience {
        let reaches = |group| ways(self.facts, version, group, Seq::NOW).next().is_some();
        let [tenant, subscription, member, held_for_member] = self.audiences();
        if reaches(Party::Tenant) {
            tenant
        } else if reaches(Party::Subscription) {
            subscription
        } else if held(self.reader, version).is_some() {
            held_for_member
        } else {
            member
        }
    }

    /// Whether an audience's segments can drop a version: it was withdrawn, moved to another
    /// audience, or was replaced for the whole audience. Blocks do not count.
    pub fn may_drop_from_segments(self, audience: Audience, version: EntryNo) -> bool {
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
        decide(self.reader, Purpose::Reading, version)?.whole_line()
    }

    pub fn is_older(self, a: EntryNo, b: EntryNo) -> bool {
        self.facts.is_older(a, b)
    }

    pub fn search_matcher(self, filter: &SearchFilter) -> impl Fn(EntryNo) -> bool {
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
    pub fn search_hit(self, found: EntryNo) -> Option<(Item, usize)> {
        let facts = self.facts;
        let slot = facts.entry(found).slot;
        let claim = self.claim(slot).filter(|it| it.entry() == found)?;
        let on_cell = facts.slots_on(facts.normal_cell(slot)).filter(|other| *other != slot);
        let others = on_cell
            .filter_map(|it| self.claim(it))
            .filter(|it| !facts.entry(it.entry()).is_tombstone());
        Some((self.item(List::OwnAndReceived, claim), others.count()))
    }
}
