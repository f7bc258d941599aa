//! The lists that a reader can ask for, and the filters on them.

use hashbrown::HashMap;

use super::{Item, View};
use crate::{
    activity::TextHash,
    limits::STEP_ENTRIES,
    reach::Licensed,
    reduce::{EntryNo, Position, SlotNo},
    visibility::{Purpose, Queue, Shown, Sight, Text, decide},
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
        let entry = self.facts.entry(no);
        let is_own = self.reader.owns(self.facts.entry(no).slot);
        let mut claim = || claims.of(self, entry.slot).filter(|claim| claim.entry() == no);
        match list {
            List::OwnAndReceived => claim(),
            List::Published => claim().filter(|_| is_own),
            List::Claims(_) if is_own => None,
            List::Claims(Claims::All) => claim(),
            List::Claims(Claims::LetIn) => claim().filter(|it| self.is_let_in(*it)),
            List::Claims(Claims::NotLetIn) => claim().filter(|it| !self.is_let_in(*it)),
            List::Held => self.held(no),
            List::Pending => decide(self.reader, Purpose::Governing(Queue::Pending), no),
            List::Flagged(licence) => {
                decide(self.reader, Purpose::Governing(Queue::Flagged(licence)), no)
            }
            List::History if is_own || !entry.is_tombstone() => self.seen(no),
            List::History => {
                let version = self
                    .possibly_seen(entry.slot, Some(&entry.position()))
                    .find_map(|it| self.seen(it));
                version
                    .map(|it| it.or_its_tombstone(self.reader))
                    .filter(|it| it.entry() == no)
                    .or_else(claim)
            }
        }
    }

    /// Whether the member's agent has the same claim.
    fn is_let_in(self, claim: Shown) -> bool {
        let entry = self.facts.entry(claim.entry());
        // The agent may see the same tombstone through an older version than the human does.
        let agents = || View { reader: self.reader.as_agent(), ..self }.claim(entry.slot);
        claim.sight() != Sight::Held
            || entry.is_tombstone() && agents().is_some_and(|it| it.entry() == claim.entry())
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
                && self.seen(post).is_some()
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
