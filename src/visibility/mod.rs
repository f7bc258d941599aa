//! Who sees what. [`View::sight`] is the rule, and every read and every check on a post goes
//! through it. Like the index, it is pure.

mod readings;

pub use readings::{Filter, Form, Reading, Shown};

use crate::{
    activity::Verb,
    identity::{Address, Caller, Digest, Kind},
    reduce::{Delivery, EntryNo, Index, Key, Lane, Name, SlotNo, Span},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    Own,
    Held,
    Visible,
    Unseen,
}

/// The index as one caller may see it.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub index: &'a Index,
    pub subscription: Name,
    pub member: Name,
    /// The caller: the member's person or their agent.
    pub actor: Name,
    is_human: bool,
}

/// Proof that the reader is shown a post with these bytes. Opening a blob demands one.
pub struct FileGrant {
    digest: Digest,
    post: Span,
}

impl FileGrant {
    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn post(&self) -> Span {
        self.post
    }
}

impl<'a> View<'a> {
    pub fn new(index: &'a Index, caller: &Caller) -> Self {
        let group = Address::Subscription(caller.member.subscription.as_str()).text();
        let member = index.names.find(&caller.member.actor(Kind::Person));
        let [person, agent] = member.actors();
        Self {
            index,
            subscription: index.names.find(&group),
            member,
            actor: if caller.is_human() { person } else { agent },
            is_human: caller.is_human(),
        }
    }

    /// The first of these that applies to a version.
    pub fn sight(self, version: EntryNo) -> Sight {
        let (index, slot) = (self.index, self.index.entry(version).slot);
        let is_local = self.is_local(slot);
        if self.owns(slot) {
            return Sight::Own;
        } else if self.blocks(slot) {
            return Sight::Unseen;
        }
        match is_local.then(|| index.delivery(version, self.member)).flatten() {
            Some(Delivery::Held) => Sight::Held,
            Some(Delivery::Admitted) => Sight::Visible,
            None if is_local && index.reaches_group(version, self.subscription) => Sight::Visible,
            None if index.reaches_group(version, Name::TENANT) => Sight::Visible,
            None => Sight::Unseen,
        }
    }

    /// Whether a version reaches the caller. What is held reaches only the human.
    pub fn sees(self, version: EntryNo) -> bool {
        match self.sight(version) {
            Sight::Own | Sight::Visible => true,
            Sight::Held => self.is_human,
            Sight::Unseen => false,
        }
    }

    pub fn is_local(self, slot: SlotNo) -> bool {
        self.index.slot_key(slot).subscription == self.subscription
    }

    /// One of the member's actors wrote it, in whichever subscription.
    pub fn wrote(self, slot: SlotNo) -> bool {
        self.index.names.party(self.index.slot_key(slot).author) == self.member
    }

    pub fn owns(self, slot: SlotNo) -> bool {
        self.is_local(slot) && self.wrote(slot)
    }

    /// Blocking a person blocks their agent too.
    fn blocks(self, slot: SlotNo) -> bool {
        let author = self.index.slot_key(slot).author;
        [author, self.index.names.party(author)]
            .into_iter()
            .any(|actor| self.index.is_related(self.subscription, self.member, Verb::Block, actor))
    }

    /// The one entry that stands for a slot: in `published` if it is the member's own, and
    /// otherwise in `received`.
    pub fn claim(self, slot: SlotNo) -> Option<EntryNo> {
        let index = self.index;
        if self.owns(slot) {
            return index.newest(slot);
        }
        let counts = |version: &EntryNo| match self.sight(*version) {
            // A tombstone is never held.
            Sight::Held => self.is_human && index.is_withdrawn(*version),
            sight => sight == Sight::Visible,
        };
        let newest = self
            .settled_lanes(slot)
            .filter_map(|lane| index.lane(slot, lane, None).next())
            .filter(counts)
            .reduce(|a, b| if index.is_older(a, b) { b } else { a });
        match newest {
            Some(version) => Some(index.or_its_tombstone(version)),
            None if self.is_human && self.is_local(slot) && !self.blocks(slot) => {
                index.oldest_in(slot, Lane::Told(self.member))
            }
            None => None,
        }
    }

    /// The lanes by which another's version may have reached the member, other than the queue.
    fn settled_lanes(self, slot: SlotNo) -> impl Iterator<Item = Lane> {
        let direct = [Lane::Admitted(self.member), Lane::Lapsed(self.member)];
        direct.into_iter().chain(self.index.group_lanes(slot))
    }

    /// Whether `received` lists a version under `held`.
    fn awaits(self, version: EntryNo) -> bool {
        self.sight(version) == Sight::Held && !self.index.is_withdrawn(version)
    }

    pub fn shows_tombstone_of(self, post: EntryNo) -> bool {
        let post = self.index.entry(post);
        let claim = self.claim(post.slot).map(|claim| self.index.entry(claim));
        claim.is_some_and(|claim| claim.is_tombstone && claim.object_id == post.object_id)
    }

    /// Grants exactly the digests that `published` and `received` would show.
    pub fn file(self, digest: Digest) -> Option<FileGrant> {
        let (index, key) = (self.index, Key::of(&digest.to_string()));
        let post = index.slots_naming(key).find_map(|slot| {
            self.claim(slot).filter(|claim| index.names_digest(*claim, key)).or_else(|| {
                index.oldest_in(slot, Lane::Held(self.member)).filter(|_| self.is_human)?;
                index.versions_naming(key, slot).find(|version| self.awaits(*version))
            })
        })?;
        Some(FileGrant { digest, post: index.entry(post).span })
    }
}
