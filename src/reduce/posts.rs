//! Finding entries by their ids and files, and what their own lines say.
//!
//! The Go service let an object id be used again. That is settled here, when a version is added:
//! its [`Entry::object`] is the first version of its slot with that id, and all other code goes by
//! that.

use itertools::Itertools;

use super::{
    Entry, EntryNo, Facts, MemberNo, Party, Position, SlotKey, SlotNo, Span, SubscriptionNo,
};
use crate::activity::{ActivityId, Event, RetryTag, Stamp, TextHash};

/// Finding.
impl Facts {
    pub fn post_by_activity(&self, id: &ActivityId, near: SubscriptionNo) -> Option<EntryNo> {
        let copy = self.ids.copied_posts.get(&(near, id.clone())).copied();
        copy.or_else(|| self.ids.by_activity_id.get(&self.entries, id))
    }

    /// The first post with an object id. If there are several, a post in `near` is preferred.
    pub fn post_by_object(&self, id: TextHash, near: SubscriptionNo) -> Option<EntryNo> {
        let mut posts = self.posts_with_object_id(id).peekable();
        let first = posts.peek().copied();
        posts.find(|post| self.home(*post).subscription == near).or(first)
    }

    pub fn posts_with_object_id(&self, id: TextHash) -> impl DoubleEndedIterator<Item = EntryNo> {
        let later = self.ids.reused_ids.range((id, EntryNo::FIRST)..=(id, EntryNo::LAST));
        self.ids.by_object_id.get(&self.entries, &id).into_iter().chain(later.map(|(_, no)| *no))
    }

    /// The first version in each slot that has this object or activity id, in any subscription.
    pub fn posts_known_as(&self, id: &str) -> Vec<EntryNo> {
        let activity = ActivityId::parse(id);
        let copies = self.ids.copied_posts.iter().filter(|((_, it), _)| *it == activity);
        let posts = self.ids.by_activity_id.get(&self.entries, &activity).into_iter();
        let posts = posts
            .chain(copies.map(|(_, post)| *post))
            .chain(self.posts_with_object_id(TextHash::of(id)));
        posts.unique_by(|post| self.entries[*post].slot).collect()
    }

    /// The versions that a share or a reaction is about: one, unless the Go service reused its id.
    pub fn versions_of_object(&self, post: EntryNo) -> impl DoubleEndedIterator<Item = EntryNo> {
        let Entry { object_id, object, .. } = self.entries[post];
        self.posts_with_object_id(object_id).filter(move |no| self.entries[*no].object == object)
    }

    pub fn slots_with_stray_tombstone(&self, id: TextHash) -> impl Iterator<Item = SlotNo> {
        let range = (id, SlotNo::FIRST)..=(id, SlotNo::LAST);
        self.ids.stray_tombstones.range(range).map(|(_, slot)| *slot)
    }

    /// When a revoke or a reaction last named an id that no post had.
    pub fn last_unresolved_reference(&self, id: TextHash) -> Option<Stamp> {
        self.ids.unknown_ids.get(&id).copied()
    }

    /// The line that an account wrote under a retry tag.
    pub fn retried(&self, account: &str, tag: RetryTag) -> Option<Span> {
        self.ids.by_retry_tag.get(&(self.names.find_member(account), tag)).copied()
    }

    pub fn is_erased(&self, version: EntryNo) -> bool {
        self.ids.erased_versions.contains(&version)
    }

    pub fn is_retried_line_erased(&self, account: &str, tag: RetryTag) -> bool {
        self.ids.erased_retries.contains(&(self.names.find_member(account), tag))
    }

    /// The slots that name a digest, each once.
    pub fn slots_naming(&self, digest: TextHash) -> impl Iterator<Item = SlotNo> {
        let first = (digest, SlotNo::FIRST, EntryNo::FIRST);
        let last_before =
            move |end| self.ids.by_digest.range(first..end).next_back().map(|row| row.1);
        std::iter::successors(last_before((digest, SlotNo::LAST, EntryNo::LAST)), move |slot| {
            last_before((digest, *slot, EntryNo::FIRST))
        })
    }

    /// The versions of a slot that name a digest, the last written first.
    pub fn versions_naming(&self, digest: TextHash, slot: SlotNo) -> impl Iterator<Item = EntryNo> {
        let range = (digest, slot, EntryNo::FIRST)..=(digest, slot, EntryNo::LAST);
        self.ids.by_digest.range(range).rev().map(|row| row.2)
    }

    pub fn names_digest(&self, no: EntryNo, digest: TextHash) -> bool {
        self.ids.by_digest.contains(&(digest, self.entries[no].slot, no))
    }

    /// Makes a line findable by the `Idempotency-Key` that wrote it, if one did.
    pub(super) fn register_retry(&mut self, event: &Event, member: Option<MemberNo>, line: Span) {
        if let Some(key) = member.zip(event.id.retry_tag()) {
            self.ids.by_retry_tag.entry(key).or_insert(line);
            self.ids.erased_retries.extend(event.is_erased.then_some(key));
        }
    }

    /// Makes a new version findable.
    pub(super) fn register(&mut self, no: EntryNo, digest: Option<TextHash>) {
        let Entry { slot, object_id, .. } = self.entries[no];
        if self.ids.by_activity_id.first_or_insert(&self.entries, no) != no {
            self.ids
                .copied_posts
                .insert((self.home(no).subscription, self.entries[no].id.clone()), no);
        }
        let first_with_id = self.ids.by_object_id.first_or_insert(&self.entries, no);
        if first_with_id != no {
            self.ids.reused_ids.insert((object_id, no));
            if self.entries[first_with_id].slot == slot {
                self.entries[no].object = first_with_id;
            }
        }
        self.ids.by_digest.extend(digest.map(|digest| (digest, slot, no)));
    }
}

/// What an entry's own line says.
impl Facts {
    pub fn entry(&self, no: EntryNo) -> &Entry {
        &self.entries[no]
    }

    /// The key of an entry's slot.
    pub fn home(&self, no: EntryNo) -> &SlotKey {
        self.slot_key(self.entries[no].slot)
    }

    pub fn rank(&self, no: EntryNo) -> impl Ord {
        self.entries[no].rank(no)
    }

    pub fn is_older(&self, a: EntryNo, b: EntryNo) -> bool {
        self.rank(a) < self.rank(b)
    }

    pub fn is_below(&self, no: EntryNo, cursor: Option<&Position>) -> bool {
        cursor.is_none_or(|cursor| self.entries[no].is_below(cursor))
    }

    /// Whether the entry's own `to` or `cc` names the party.
    pub fn is_addressed(&self, no: EntryNo, party: Party) -> bool {
        self.names.list_names(self.entries[no].addressed, party, self.home(no).subscription)
    }

    /// The parties in an entry's own `to` and `cc`, each once.
    pub fn addressees(&self, no: EntryNo) -> impl Iterator<Item = Party> {
        let addresses = self.names.list(self.entries[no].addressed).iter();
        addresses.filter_map(move |it| self.names.party(*it, self.home(no).subscription)).dedup()
    }

    /// The first group in the entry's own `to` and `cc`.
    pub fn first_group(&self, no: EntryNo) -> Option<Party> {
        if self.ids.tenant_before_subscription.contains(&no) {
            return Some(Party::Tenant);
        }
        Party::GROUPS.into_iter().find(|group| self.is_addressed(no, *group))
    }
}
