//! The lists that a reader can ask for. The index proposes entries, and the view decides.

use hashbrown::HashMap;
use itertools::Itertools;

use super::{Arrival, ObjectId, Shown, Sight, Text, View};
use crate::{
    activity::TextHash,
    reach::Licensed,
    reduce::{EntryNo, Feed, Lane, Position, SlotNo, Source},
};

/// How many entries one step passes over without showing them. It takes about a millisecond.
const PASSED_OVER: usize = 4096;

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

/// A human's page keeps the claims that they have let in apart from the others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Claims {
    All,
    /// Those that the member's agent has too.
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

pub struct Picked<T> {
    pub entries: Vec<T>,
    /// Where the next step starts below. `None` if the list has ended.
    pub resume: Option<Position>,
}

type NewestFirst<'a> = Box<dyn Iterator<Item = EntryNo> + 'a>;

impl<'a> View<'a> {
    /// One bounded step through a list, newest first, starting below `cursor`. It ends with the
    /// first entry that takes it past `most`.
    pub fn pick(
        self,
        list: List,
        filter: &'a Filter,
        cursor: Option<&'a Position>,
        most: Amount,
    ) -> Picked<Shown> {
        let view = if let List::Flagged(_) = list { self.without_blocks() } else { self };
        // Even the time that it takes to match an entry would tell of text that is withheld.
        let looks_at_text = filter.cell.is_some() || filter.object_id.is_some() || filter.has_words;
        let (mut entries, mut bytes, mut passed_over) = (Vec::new(), 0, 0);
        let author = filter.author.as_ref().map(|author| self.index.names().find(author));
        let mut claims = ClaimCache::default();
        for no in view.proposed(list, filter, cursor) {
            let is_by_author = author.is_none_or(|it| self.index.home(no).author == it);
            let shown = is_by_author.then(|| view.listed(list, no, &mut claims)).flatten();
            match shown.filter(|it| !(looks_at_text && matches!(it.text, Text::Withheld { .. }))) {
                Some(shown) => {
                    bytes += shown.weight();
                    entries.push(shown);
                }
                None => passed_over += 1,
            }
            if entries.len() > most.entries || bytes > most.bytes || passed_over == PASSED_OVER {
                return Picked { entries, resume: Some(self.index.entry(no).position()) };
            }
        }
        Picked { entries, resume: None }
    }

    /// The entry as a list has it, if it does.
    fn listed(self, list: List, no: EntryNo, claims: &mut ClaimCache) -> Option<Shown> {
        let (index, slot) = (self.index, self.index.entry(no).slot);
        let is_queued =
            |lane| self.is_local(slot) && index.is_filed(lane, no) && !index.is_withdrawn(no);
        match list {
            List::Published | List::OwnAndReceived if self.owns(slot) => {
                (index.newest(slot) == no).then(|| self.show_current(no))
            }
            List::Published => None,
            List::Claims(_) | List::OwnAndReceived => {
                let arrival = claims.arrival(self, slot).filter(|it| it.claim == no)?;
                let is_listed = match list {
                    List::Claims(Claims::LetIn) => self.is_let_in(arrival),
                    List::Claims(Claims::NotLetIn) => !self.is_let_in(arrival),
                    _ => true,
                };
                is_listed.then(|| self.show_current(no))
            }
            List::Held => self.awaits(no).then(|| self.show_held(no)),
            List::Pending
                if is_queued(Lane::Pending) && !self.has_blocked(index.home(no).author) =>
            {
                self.show_pending(no)
            }
            List::Flagged(_) if is_queued(Lane::Flagged) && self.sees(no) => {
                Some(self.show_flagged(no))
            }
            List::History => Some(self.show_claim(no)),
            List::Pending | List::Flagged(_) => None,
        }
    }

    /// All that may be in a list and may pass the filter, newest first and each once.
    pub(super) fn proposed(
        self,
        list: List,
        filter: &'a Filter,
        cursor: Option<&'a Position>,
    ) -> impl Iterator<Item = EntryNo> {
        let index = self.index;
        let author = filter.author.as_ref().map(|author| index.names().find(author));
        let is_by_author = move |it| author.is_none_or(|author| it == author);
        let passes = move |slot: &SlotNo| {
            is_by_author(index.slot_key(*slot).author)
                && filter.cell.is_none_or(|cell| index.normal_cell(*slot) == cell)
        };
        let runs = match (&filter.object_id, filter.cell) {
            (Some(id), _) => {
                let found = self.with_object_id(id).filter(|no| passes(&index.entry(*no).slot));
                vec![Box::new(found.sorted_by_key(|no| index.rank(*no)).rev()) as NewestFirst]
            }
            (None, Some(cell)) => {
                let slots = index.slots_on(cell).filter(passes);
                slots.flat_map(|slot| self.in_slot(list, slot, cursor)).collect()
            }
            (None, None) => self.feed_runs(list, cursor, |source| {
                author.is_none_or(|it| source.may_have_posts_by(it))
            }),
        };
        self.merge(runs).filter(move |no| index.is_below(*no, cursor))
    }

    fn merge(self, runs: Vec<NewestFirst<'a>>) -> impl Iterator<Item = EntryNo> {
        runs.into_iter()
            .kmerge_by(move |a: &EntryNo, b: &EntryNo| self.index.is_older(*b, *a))
            .dedup()
    }

    /// A source that can show this reader nothing is left out whole, however much it has sent.
    fn feed_runs(
        self,
        list: List,
        cursor: Option<&'a Position>,
        is_wanted: impl Fn(Source) -> bool,
    ) -> Vec<NewestFirst<'a>> {
        let Self { subscription: here, member, .. } = self;
        let waiting = |view: Self, source: Source| {
            view.through(Lane::Waiting { member, sender: source.sender }, source)
        };
        let agent = self.as_gatekeeper();
        let mut runs = Vec::new();
        let mut open = |feed, is_open: &dyn Fn(Source) -> bool| {
            let opened = self.index.feed(feed, cursor, |it| is_wanted(it) && is_open(it));
            runs.extend(opened.map(|run| Box::new(run) as NewestFirst));
        };
        if let List::Published | List::OwnAndReceived = list {
            open(Feed::Own(here, member), &|_| true);
        }
        match list {
            List::Claims(_) | List::OwnAndReceived => {
                if list != List::Claims(Claims::NotLetIn) {
                    for feed in
                        [Feed::Admitted(here, member), Feed::Subscription(here), Feed::Tenant]
                    {
                        open(feed, &|source| self.accepts(source));
                    }
                }
                let view = if list == List::Claims(Claims::LetIn) { agent } else { self };
                let is_elsewhere = |source| {
                    list == List::Claims(Claims::NotLetIn)
                        && waiting(agent, source) == Sight::Visible
                };
                open(Feed::Waiting(here, member), &|source| {
                    waiting(view, source) == Sight::Visible && !is_elsewhere(source)
                });
                open(Feed::Lapsed(here, member), &|source| view.reaches(waiting(view, source)));
            }
            List::Held => {
                open(Feed::Held(here, member), &|source| waiting(agent, source) == Sight::Held)
            }
            List::Pending => open(Feed::Pending(here), &|source| !self.has_blocked(source.author)),
            List::Flagged(_) => open(Feed::Flagged(here), &|_| true),
            List::Published | List::History => {}
        }
        runs
    }

    fn in_slot(
        self,
        list: List,
        slot: SlotNo,
        cursor: Option<&'a Position>,
    ) -> Vec<NewestFirst<'a>> {
        let index = self.index;
        let live = |lane| {
            let versions = index.lane(slot, lane, cursor).map(|filing| filing.entry);
            Box::new(versions.take_while(move |no| !index.is_withdrawn(*no))) as NewestFirst
        };
        let claim = || Box::new(self.claim(slot).into_iter()) as NewestFirst;
        match list {
            List::Published | List::Claims(_) | List::OwnAndReceived => vec![claim()],
            List::Held => self
                .as_gatekeeper()
                .lanes_in(slot, |sight| sight == Sight::Held)
                .map(live)
                .collect(),
            List::Pending => vec![live(Lane::Pending)],
            List::Flagged(_) => vec![live(Lane::Flagged)],
            List::History if self.owns(slot) => vec![Box::new(index.entries(slot, cursor))],
            List::History => {
                // Each version comes after the tombstone that withdrew it.
                let with_tombstone = move |version| {
                    let tombstone =
                        index.tombstone_after(version, self.tick(index.home(version).subscription));
                    tombstone.map(|it| it.entry).into_iter().chain([version])
                };
                let entries = self.seen_versions(slot, cursor).flat_map(with_tombstone);
                vec![Box::new(entries.unique()), claim()]
            }
        }
    }

    /// The lanes by which a slot's versions come to the reader with a certain sight.
    fn lanes_in(
        self,
        slot: SlotNo,
        is_wanted: impl Fn(Sight) -> bool,
    ) -> impl Iterator<Item = Lane> {
        let lanes = self.parties(slot).flat_map(move |party| self.index.heads(slot, party));
        lanes.map(|head| head.lane).filter(move |lane| {
            !matches!(lane, Lane::Told(_))
                && is_wanted(self.through(*lane, self.index.source(slot, *lane)))
        })
    }

    /// The versions of another member's slot that the reader sees, newest first.
    pub(super) fn seen_versions(
        self,
        slot: SlotNo,
        cursor: Option<&Position>,
    ) -> impl Iterator<Item = EntryNo> + use<'a> {
        let versions =
            |lane| Box::new(self.index.lane(slot, lane, cursor).map(|it| it.entry)) as NewestFirst;
        self.merge(self.lanes_in(slot, |sight| self.reaches(sight)).map(versions).collect())
    }

    /// The posts with this id, and tombstones that show it or withdrew such a post that the reader saw.
    fn with_object_id(self, text: &str) -> impl Iterator<Item = EntryNo> {
        let (index, id) = (self.index, TextHash::of(text));
        let tombstone_in =
            move |slot| self.claim(slot).filter(|no| index.entry(*no).is_tombstone());
        let shows_id = move |no: &EntryNo| {
            index.entry(*no).object_id == id && self.object_id(*no) == ObjectId::Shown
        };
        let of_posts = index.posts_with_object_id(id).filter_map(move |post| {
            tombstone_in(index.entry(post).slot).filter(|it| shows_id(it) || self.sees(post))
        });
        let strays = index.slots_with_stray_tombstone(id).filter_map(tombstone_in).filter(shows_id);
        index.posts_with_object_id(id).chain(of_posts).chain(strays)
    }
}

/// Remembers the claims of slots with several entries. Each of a slot's lanes proposes an entry,
/// and finding the claim walks them all.
#[derive(Default)]
pub(super) struct ClaimCache(HashMap<SlotNo, Option<Arrival>>);

impl ClaimCache {
    fn arrival(&mut self, view: View, slot: SlotNo) -> Option<Arrival> {
        if view.index.has_one_entry(slot) {
            return view.arrival(slot);
        }
        *self.0.entry(slot).or_insert_with(|| view.arrival(slot))
    }

    pub fn of(&mut self, view: View, slot: SlotNo) -> Option<EntryNo> {
        match view.owns(slot) {
            true => view.claim(slot),
            false => self.arrival(view, slot).map(|it| it.claim),
        }
    }
}
