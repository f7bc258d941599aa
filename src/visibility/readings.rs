//! The lists that a reader can ask for. The index proposes entries, and the view decides.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;

use super::{Sight, View};
use crate::{
    activity::Verb,
    reduce::{EntryNo, Feed, Key, Lane, Position, SlotNo, Span},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Published,
    Received,
    Pending,
    Flagged,
    /// Every version and tombstone on the filter's cell.
    History,
}

/// An empty field matches everything.
#[derive(Debug, Default)]
pub struct Filter {
    pub cell: String,
    pub author: String,
    pub object_id: String,
}

/// Which list of the reply an entry goes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Claim,
    Held,
    Pending,
    Flagged,
}

/// An entry that the reader is shown, with all that its line does not say.
#[derive(Debug)]
pub struct Shown {
    pub form: Form,
    pub position: Position,
    pub span: Span,
    pub author: Arc<str>,
    /// Nothing that the sender typed may reach this reader.
    pub is_cut: bool,
    /// A tombstone's object id may be text from a post that this agent was never let see.
    pub id_is_unseen: bool,
    /// The line to take the cell from, where a tombstone spells another.
    pub cell_from: Option<Span>,
    pub is_own: bool,
    pub is_withdrawn: bool,
    pub evidence: usize,
    pub is_read: bool,
    pub shares: Vec<Arc<str>>,
    /// Who read an own claim, or who flagged a flagged post.
    pub marked_by: Vec<Arc<str>>,
}

type Entries<'a> = Box<dyn Iterator<Item = EntryNo> + 'a>;

impl<'a> View<'a> {
    /// Newest first, starting below `cursor`. It is lazy, so a page costs only its own entries.
    pub fn list(
        self,
        reading: Reading,
        filter: &'a Filter,
        cursor: Option<&'a Position>,
    ) -> impl Iterator<Item = Shown> {
        let index = self.index;
        let author = (!filter.author.is_empty()).then(|| index.names.find(&filter.author));
        let by_author = move |slot| author.is_none_or(|it| index.slot_key(slot).author == it);
        let object_id = (!filter.object_id.is_empty()).then(|| Key::of(&filter.object_id));
        let on_cell = || index.slots_on(Key::of(&filter.cell)).filter(|slot| by_author(*slot));

        let proposed: Vec<Entries<'a>> = match object_id {
            _ if reading == Reading::History => {
                on_cell().flat_map(|slot| self.history(slot, cursor)).collect()
            }
            Some(id) => vec![self.with_object_id(id)],
            None if filter.cell.is_empty() => self.feeds(reading, cursor),
            None => on_cell().flat_map(|slot| self.in_slot(reading, slot, cursor)).collect(),
        };
        let mut claims = HashMap::new();
        self.merge(proposed)
            .filter(move |no| index.is_before(*no, cursor) && by_author(index.entry(*no).slot))
            .filter(move |no| object_id.is_none_or(|id| index.entry(*no).object_id == id))
            .filter_map(move |no| Some(self.describe(no, self.form(reading, no, &mut claims)?)))
    }

    fn merge(self, lists: Vec<Entries<'a>>) -> impl Iterator<Item = EntryNo> {
        lists
            .into_iter()
            .kmerge_by(move |a: &EntryNo, b: &EntryNo| self.index.is_older(*b, *a))
            .dedup()
    }

    fn feeds(self, reading: Reading, cursor: Option<&'a Position>) -> Vec<Entries<'a>> {
        let Self { subscription, member, .. } = self;
        let feeds = match reading {
            Reading::Published => vec![Feed::Own(subscription, member)],
            Reading::Pending => vec![Feed::Pending(subscription)],
            Reading::Flagged => vec![Feed::Flagged(subscription)],
            Reading::Received | Reading::History => {
                vec![
                    Feed::Inbox(subscription, member),
                    Feed::Subscription(subscription),
                    Feed::Tenant,
                ]
            }
        };
        feeds.into_iter().map(|feed| Box::new(self.index.feed(feed, cursor)) as Entries).collect()
    }

    fn in_slot(
        self,
        reading: Reading,
        slot: SlotNo,
        cursor: Option<&'a Position>,
    ) -> [Entries<'a>; 2] {
        let queue = match reading {
            Reading::Pending => Lane::Pending,
            Reading::Flagged => Lane::Flagged,
            _ => Lane::Held(self.member),
        };
        [Box::new(self.claim(slot).into_iter()), Box::new(self.index.lane(slot, queue, cursor))]
    }

    /// The posts with the id, and the claims that may be their tombstones.
    fn with_object_id(self, id: Key) -> Entries<'a> {
        let index = self.index;
        let slots = index.posts_with_object_id(id).map(|post| index.entry(post).slot);
        let claims = slots.chain(index.slots_with_stray_id(id)).filter_map(|slot| self.claim(slot));
        let entries = index.posts_with_object_id(id).chain(claims);
        Box::new(entries.sorted_by_key(|no| (&index.entry(*no).position, *no)).rev())
    }

    /// The versions that reach the reader, each after the tombstone that withdrew it.
    fn history(self, slot: SlotNo, cursor: Option<&'a Position>) -> Vec<Entries<'a>> {
        let index = self.index;
        let lane = |lane| Box::new(index.lane(slot, lane, cursor)) as Entries;
        if self.owns(slot) {
            return vec![lane(Lane::Entries)];
        }
        // The versions in a lane are seen alike, so the newest speaks for all.
        let lanes = self.settled_lanes(slot).chain([Lane::Held(self.member)]);
        let seen =
            lanes.filter(|it| index.lane(slot, *it, None).next().is_some_and(|no| self.sees(no)));
        let mut previous = None;
        let entries = self
            .merge(seen.map(lane).collect())
            .filter(move |version| self.sees(*version))
            .flat_map(|version| [index.or_its_tombstone(version), version])
            .filter(move |no| {
                let is_new = previous.is_none_or(|previous| index.is_older(*no, previous));
                previous = if is_new { Some(*no) } else { previous };
                is_new
            });
        vec![Box::new(entries), Box::new(self.claim(slot).into_iter())]
    }

    /// Where a reading lists an entry, if it does. `claims` remembers those of slots with many
    /// lanes, each of which proposes an entry.
    fn form(
        self,
        reading: Reading,
        no: EntryNo,
        claims: &mut HashMap<SlotNo, Option<EntryNo>>,
    ) -> Option<Form> {
        let (index, entry) = (self.index, self.index.entry(no));
        let is_local_version = !entry.is_tombstone && self.is_local(entry.slot);
        let mut claim = || {
            let claim = match index.group_lanes(entry.slot).nth(1) {
                Some(_) => *claims.entry(entry.slot).or_insert_with(|| self.claim(entry.slot)),
                None => self.claim(entry.slot),
            };
            (claim == Some(no)).then_some(Form::Claim)
        };
        match reading {
            Reading::Published if self.owns(entry.slot) => claim(),
            Reading::Received if self.owns(entry.slot) => None,
            Reading::Received if is_local_version && self.awaits(no) => Some(Form::Held),
            Reading::Received => claim(),
            Reading::Pending if is_local_version && index.is_pending(no) => {
                (!self.blocks(entry.slot)).then_some(Form::Pending)
            }
            Reading::Flagged if is_local_version && index.is_flagged(no) => {
                self.sees(no).then_some(Form::Flagged)
            }
            Reading::History => Some(Form::Claim),
            _ => None,
        }
    }

    fn describe(self, no: EntryNo, form: Form) -> Shown {
        let (index, entry) = (self.index, self.index.entry(no));
        let is_own = self.owns(entry.slot);
        let is_claim = form == Form::Claim;
        let marked_by = |verb| index.names.sorted_texts(index.marked_by(no, verb));
        let names_seen_post = || {
            !index.entry(entry.object).is_tombstone && self.sight(entry.object) == Sight::Visible
        };
        Shown {
            form,
            position: entry.position.clone(),
            span: entry.span,
            author: index.names.text(index.home(no).author).clone(),
            is_cut: !self.is_human && matches!(form, Form::Held | Form::Pending),
            id_is_unseen: entry.is_tombstone && !self.is_human && !is_own && !names_seen_post(),
            cell_from: (!entry.names_its_cell).then(|| index.entry(entry.object).span),
            is_own,
            is_withdrawn: index.is_withdrawn(no),
            evidence: if is_claim { index.marked_by(no, Verb::Like).count() } else { 0 },
            is_read: !is_own
                && index.last_mark(no, Verb::Read, self.member).is_some_and(|(_, stands)| stands),
            shares: index.names.sorted_texts(index.standing_shares(no).filter(|_| is_claim)),
            marked_by: match form {
                Form::Claim if is_own => marked_by(Verb::Read),
                Form::Flagged => marked_by(Verb::Flag),
                _ => Vec::new(),
            },
        }
    }
}
