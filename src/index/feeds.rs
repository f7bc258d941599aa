//! Candidates for each party's lists, sorted by time.
//!
//! A feed is split by source, so that a reader passes over all that comes from a blocked actor at
//! once.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use crate::{
    limits::STEP_ENTRIES,
    reduce::{
        AddressNo, EntryNo, Facts, MemberNo, Position, SlotNo, SubscriptionNo,
        sorted::{Descending, Sorted},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feed {
    /// The newest entry of each slot that the member wrote.
    Own(SubscriptionNo, MemberNo),
    /// The newest version of each way that the member has admitted, or its tombstone.
    Admitted(SubscriptionNo, MemberNo),
    /// The newest version of each way to a subscription, or its tombstone.
    Subscription(SubscriptionNo),
    /// The newest version of each way to the tenant, or its tombstone.
    Tenant,
    /// The newest live version of each way that waits for the member.
    Waiting(SubscriptionNo, MemberNo),
    /// The tombstones of posts that the member never admitted.
    Revoked(SubscriptionNo, MemberNo),
    /// A queue: it has every live version that waits for the member, and not only the newest.
    Held(SubscriptionNo, MemberNo),
    /// The queue of undecided versions.
    Pending(SubscriptionNo),
    /// The queue of flagged versions.
    Flagged(SubscriptionNo),
}

/// The posts that one actor has sent in one subscription: either their own, or all other authors'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Source {
    pub subscription: SubscriptionNo,
    /// The sender for their own posts, and a placeholder for other authors' posts. With a source
    /// for each pair of author and sharer, a reader would have to open too many.
    pub author: AddressNo,
    pub sender: AddressNo,
}

impl Source {
    pub(super) fn new(facts: &Facts, slot: SlotNo, sender: AddressNo) -> Self {
        let home = facts.slot_key(slot);
        let author = if sender == home.author { sender } else { AddressNo::FIRST };
        Self { subscription: home.subscription, author, sender }
    }

    pub fn may_have_posts_by(self, author: AddressNo) -> bool {
        self.author == author || self.author != self.sender
    }
}

#[derive(Default)]
pub struct Feeds {
    lists: HashMap<Feed, BTreeMap<Source, Sorted<EntryNo>>>,
    /// The lists that have been appended to, and wait for [`Self::sort_some`].
    unsorted: Vec<(Feed, Source)>,
}

impl Feeds {
    /// Each wanted source's entries, newest first, starting below `cursor`. An entry may come
    /// twice.
    pub fn open<'a>(
        &'a self,
        facts: &'a Facts,
        feed: Feed,
        cursor: Option<&'a Position>,
        is_wanted: impl Fn(Source) -> bool,
    ) -> impl Iterator<Item = Descending<'a, EntryNo>> {
        let wanted = self
            .lists
            .get(&feed)
            .into_iter()
            .flatten()
            .filter(move |(source, _)| is_wanted(**source));
        wanted.map(move |(_, entries)| entries.descending(|no| facts.is_below(no, cursor)))
    }

    pub(super) fn insert(&mut self, facts: &Facts, feed: Feed, sender: AddressNo, no: EntryNo) {
        let source = Source::new(facts, facts.entry(no).slot, sender);
        let entries = self.lists.entry(feed).or_default().entry(source).or_default();
        entries.insert(no, |other| facts.is_older(other, no));
    }

    /// Adds an entry without sorting, while the index is being opened. Sorting each list once is
    /// quicker than finding each entry's place.
    pub(super) fn append(&mut self, facts: &Facts, feed: Feed, sender: AddressNo, no: EntryNo) {
        let source = Source::new(facts, facts.entry(no).slot, sender);
        let entries = self.lists.entry(feed).or_default().entry(source).or_default();
        self.unsorted.extend(entries.is_empty().then_some((feed, source)));
        entries.insert(no, |_| true);
    }

    /// Takes one step of sorting the appended entries. Returns whether all are sorted.
    pub(super) fn sort_some(&mut self, facts: &Facts) -> bool {
        let mut sorted = 0;
        while let Some((feed, source)) = self.unsorted.pop_if(|_| sorted < 8 * STEP_ENTRIES) {
            let entries = self.lists.entry(feed).or_default().entry(source).or_default();
            sorted += entries.sort_by_key(|no| facts.rank(no));
        }
        self.unsorted.shrink_to_fit();
        self.unsorted.is_empty()
    }

    /// Removes one occurrence, if there is any.
    pub(super) fn remove(&mut self, facts: &Facts, feed: Feed, sender: AddressNo, no: EntryNo) {
        let source = Source::new(facts, facts.entry(no).slot, sender);
        let Some(sources) = self.lists.get_mut(&feed) else { return };
        let Some(entries) = sources.get_mut(&source) else { return };
        entries.remove(|other| facts.is_older(other, no), |other| other == no);
        if entries.is_empty() {
            sources.remove(&source);
        }
    }
}
