//! The lists that a reader can ask for, and the filters on them.

use hashbrown::HashMap;

use super::{Item, View};
use crate::{
    activity::TextHash,
    limits::STEP_ENTRIES,
    reach::Licensed,
    reduce::{EntryNo, Position, SlotNo},
    visibility::{
        About, Claim, Purpose, Queue, Shown, Text, decide, held, in_history, is_let_in, seen,
    },
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum List {
    Published,
    /// Claims in `received`.
    Claims(Claims),
    /// The claims in `published` and `received` together.
    OwnAndReceived,
    Held,
    Pending,
    Flagged(Licensed),
    /// Every version and tombstone on the filter's cell.
    History,
}

/// Which received claims to list. A human's page separates admitted claims from the others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Claims {
    All,
    /// Claims that the member's agent has too.
    LetIn,
    /// Unread posts, and their tombstones.
    NotLetIn,
}

#[derive(Debug, Default)]
pub struct Filter {
    /// The hash that all spellings of the cell share.
    pub cell: Option<TextHash>,
    pub author: Option<String>,
    pub object_id: Option<String>,
    /// The caller will match words against each entry's text.
    pub has_words: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Amount {
    pub entries: usize,
    pub bytes: usize,
}

pub struct Batch<T> {
    pub entries: Vec<T>,
    /// The cursor for the next step, or `None` if the list has ended.
    pub resume: Option<Position>,
}

impl<'a> View<'a> {
    /// Reads one bounded step of a list, newest first, starting below `cursor`. The batch ends with
    /// the first entry that makes it exceed `most`.
    pub fn next_batch(
        self,
        list: List,
        filter: &'a Filter,
        cursor: Option<&'a Position>,
        most: Amount,
    ) -> Batch<Item> {
        let mut entries = Vec::new();
        let mut bytes = 0;
        let mut passed_over = 0;
        let mut claims = ClaimCache::default();
        let passes = self.matcher(filter);
        for no in self.candidates_for(list, filter, cursor) {
            match self.listed(list, no, &mut claims).filter(&passes) {
                Some(shown) => bytes += entries.push_mut(self.item(list, shown)).weight(),
                None => passed_over += 1,
            }
            if entries.len() > most.entries || bytes > most.bytes || passed_over == STEP_ENTRIES {
                return Batch { entries, resume: Some(self.facts.entry(no).position()) };
            }
        }
        Batch { entries, resume: None }
    }

    /// The claim, own or received, that has an object id. Failing that, the claim that has replaced
    /// a version with that id, if the reader sees that version.
    pub fn claim_by_id(self, id: TextHash, filter: &Filter) -> Option<Item> {
        let mut cache = ClaimCache::default();
        let claims: Vec<_> = self
            .with_object_id(id)
            .filter_map(|no| self.listed(List::OwnAndReceived, no, &mut cache))
            .filter(self.matcher(filter))
            .collect();
        let with_id = claims.iter().find(|claim| self.has_object_id(**claim, id));
        let claim = with_id.or_else(|| claims.iter().find(|claim| self.replaces(**claim, id)))?;
        Some(self.item(List::OwnAndReceived, *claim))
    }

    /// The visibility rule's decision on an entry, or `None` if the entry is not in the list.
    pub(super) fn listed(self, list: List, no: EntryNo, claims: &mut ClaimCache) -> Option<Shown> {
        let reader = self.reader;
        let slot = self.facts.entry(no).slot;
        let mut claim = || claims.of(self, slot).filter(|claim| claim.entry() == no);
        let is_let_in =
            |it: &Shown| is_let_in(reader, *it, |reader| View { reader, ..self }.claim(slot));
        match list {
            List::OwnAndReceived => claim(),
            List::Published => claim().filter(|_| reader.owns(slot)),
            List::Claims(_) if reader.owns(slot) => None,
            List::Claims(Claims::All) => claim(),
            List::Claims(Claims::LetIn) => claim().filter(is_let_in),
            List::Claims(Claims::NotLetIn) => claim().filter(|it| !is_let_in(it)),
            List::Held => held(reader, no),
            List::Pending => decide(reader, Purpose::Governing(Queue::Pending), no),
            List::Flagged(licence) => {
                decide(reader, Purpose::Governing(Queue::Flagged(licence)), no)
            }
            List::History => in_history(reader, no, || self.possibly_seen_before(no), claim),
        }
    }

    pub(super) fn item(self, list: List, shown: Shown) -> Item {
        let reader = self.reader;
        let claim = || Claim::new(reader, shown, || self.possibly_seen_before(shown.entry()));
        let about = match list {
            List::Published | List::Claims(_) | List::OwnAndReceived => {
                About::Claim(claim().with_corrections(reader, shown, || self.stale(shown.entry())))
            }
            List::History => About::Claim(claim()),
            List::Held => About::held(reader, shown),
            List::Pending => About::pending(reader, shown),
            List::Flagged(licence) => About::flagged(reader, shown, licence),
        };
        Item::new(self.facts, shown, about)
    }

    fn possibly_seen_before(self, no: EntryNo) -> impl Iterator<Item = EntryNo> {
        let entry = self.facts.entry(no);
        self.possibly_seen(entry.slot, Some(&entry.position()))
    }

    /// Whether an entry passes a filter. Filters look only at what the reader is shown.
    fn matcher(self, filter: &Filter) -> impl Fn(&Shown) -> bool {
        let facts = self.facts;
        let author = filter.author.as_ref().map(|author| facts.names().find(author));
        let object_id = filter.object_id.as_ref().map(TextHash::of);
        // Skip withheld text outright: even the time taken to match words would leak its content.
        let needs_text = filter.cell.is_some() || object_id.is_some() || filter.has_words;
        move |shown| {
            author.is_none_or(|it| facts.home(shown.entry()).author == it)
                && (shown.is_seen() || !needs_text)
                && filter
                    .cell
                    .is_none_or(|it| facts.normal_cell(facts.entry(shown.entry()).slot) == it)
                && object_id.is_none_or(|it| self.has_object_id(*shown, it))
        }
    }

    /// Whether an entry shows this object id, or is the tombstone of a seen post with that id.
    fn has_object_id(self, shown: Shown, id: TextHash) -> bool {
        let entry = self.facts.entry(shown.entry());
        entry.object_id == id && !matches!(shown.text(), Text::Label { has_id: false, .. })
            || entry.is_tombstone() && self.replaces(shown, id)
    }

    /// Whether the reader sees an earlier version with this object id in the entry's slot.
    fn replaces(self, shown: Shown, id: TextHash) -> bool {
        let facts = self.facts;
        let no = shown.entry();
        facts.posts_with_object_id(id).any(|post| {
            facts.entry(post).slot == facts.entry(no).slot
                && facts.is_older(post, no)
                && seen(self.reader, post).is_some()
        })
    }
}

/// Caches the claim of each slot with several entries. Such a slot yields a candidate for each way,
/// and finding its claim walks all the ways, so the work would otherwise be quadratic.
#[derive(Default)]
pub(super) struct ClaimCache(HashMap<SlotNo, Option<Shown>>);

impl ClaimCache {
    fn of(&mut self, view: View, slot: SlotNo) -> Option<Shown> {
        if view.facts.has_one_entry(slot) {
            return view.claim(slot);
        }
        *self.0.entry(slot).or_insert_with(|| view.claim(slot))
    }
}
