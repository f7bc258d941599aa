//! Finds the candidates for each query in the index. Nothing here decides what is shown: an entry
//! may be left out only if the visibility rule would refuse it.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::{Claims, Filter, List, View};
use crate::{
    activity::TextHash,
    index::{Delivery, Feed, Source},
    reduce::{Admission, EntryNo, Party, Position, Seq, SlotNo},
    visibility::{Sight, Way, WayKind},
};

type NewestFirst<'a> = Box<dyn Iterator<Item = EntryNo> + 'a>;

impl<'a> View<'a> {
    /// The entries that may be in a list and pass the filter, newest first and without repeats.
    pub(super) fn candidates_for(
        self,
        list: List,
        filter: &'a Filter,
        cursor: Option<&'a Position>,
    ) -> impl Iterator<Item = EntryNo> {
        let facts = self.facts;
        let author = filter.author.as_ref().map(|author| facts.names().find(author));
        let is_by_author =
            move |slot: &SlotNo| author.is_none_or(|it| facts.slot_key(*slot).author == it);
        let runs = match (&filter.object_id, filter.cell) {
            #[cfg(test)]
            _ if self.candidates.proposes_everything => facts
                .all_slots()
                .map(|slot| Box::new(facts.entries(slot, cursor)) as NewestFirst)
                .collect(),
            (Some(id), _) => vec![self.with_object_id(TextHash::of(id))],
            (None, Some(cell)) => {
                let slots = facts.slots_on(cell).filter(is_by_author);
                slots.flat_map(|slot| self.in_slot(list, slot, cursor)).collect()
            }
            (None, None) => {
                self.in_feeds(list, cursor, |it| author.is_none_or(|by| it.may_have_posts_by(by)))
            }
        };
        self.merge(runs).filter(move |no| facts.is_below(*no, cursor))
    }

    /// The entries that may be the claim of another member's slot.
    pub(super) fn possible_claims(self, slot: SlotNo) -> impl Iterator<Item = EntryNo> {
        let candidates = self.claim_deliveries(slot).map(|it| it.entry);
        #[cfg(test)]
        let candidates = candidates.chain(self.everything_in(slot));
        candidates
    }

    /// The deliveries that may carry the reader's claim in a slot, at the reader's moment.
    pub(super) fn claim_deliveries(self, slot: SlotNo) -> impl Iterator<Item = Delivery> {
        let at = self.reader.moment.in_log(self.facts.slot_key(slot).subscription);
        let to = move |party| {
            self.candidates.deliveries.possible_claims(self.facts, slot, party..=party, at)
        };
        self.reader.parties(slot).flat_map(to).filter(move |it| self.is_seen_by(it.way, slot))
    }

    /// The versions of another member's slot that the reader may see, newest first.
    pub(super) fn possibly_seen(
        self,
        slot: SlotNo,
        cursor: Option<&Position>,
    ) -> impl Iterator<Item = EntryNo> + use<'a> {
        let ways = self.ways_in(slot).filter(|way| self.is_seen_by(*way, slot));
        let runs = ways.map(|way| self.by_way(slot, way, cursor));
        #[cfg(test)]
        let runs = runs.chain(
            self.candidates
                .proposes_everything
                .then(|| Box::new(self.facts.versions(slot, cursor)) as NewestFirst),
        );
        self.merge(runs.collect())
    }

    /// Each party in a range, with the versions that may be the newest to reach it at `at`.
    pub(super) fn possibly_reaching(
        self,
        slot: SlotNo,
        parties: RangeInclusive<Party>,
        at: Seq,
    ) -> impl Iterator<Item = (Party, EntryNo)> {
        let deliveries =
            self.candidates.deliveries.possible_claims(self.facts, slot, parties.clone(), at);
        let candidates = deliveries.map(|it| (it.way.to, it.entry));
        #[cfg(test)]
        let candidates = {
            let home = self.facts.slot_key(slot).subscription;
            let named =
                self.facts.reached(slot).filter_map(|it| self.facts.names().party(it, home));
            let named = named.filter(|it| parties.contains(it)).collect_vec();
            candidates
                .chain(self.everything_in(slot).cartesian_product(named).map(|(no, to)| (to, no)))
        };
        candidates
    }

    /// Whether any version of a slot may be held for the reader.
    pub(super) fn may_have_held(self, slot: SlotNo) -> bool {
        #[cfg(test)]
        if self.candidates.proposes_everything {
            return true;
        }
        self.held_ways(slot).next().is_some()
    }

    pub(super) fn sight_by(self, way: Way, slot: SlotNo) -> Option<Sight> {
        let home = self.facts.slot_key(slot);
        self.reader.sight_by(way, home.subscription, home.author)
    }

    fn is_seen_by(self, way: Way, slot: SlotNo) -> bool {
        self.sight_by(way, slot).is_some_and(|sight| self.reader.is_human() || sight != Sight::Held)
    }

    /// The ways by which a slot's versions come to the reader.
    fn ways_in(self, slot: SlotNo) -> impl Iterator<Item = Way> {
        let to = move |party| self.candidates.deliveries.newest(slot, party..=party);
        self.reader
            .parties(slot)
            .flat_map(to)
            .map(|it| it.way)
            .filter(|way| way.kind != WayKind::Revoke)
    }

    fn held_ways(self, slot: SlotNo) -> impl Iterator<Item = Way> {
        self.ways_in(slot).filter(move |way| self.sight_by(*way, slot) == Some(Sight::Held))
    }

    fn by_way(self, slot: SlotNo, way: Way, cursor: Option<&Position>) -> NewestFirst<'a> {
        Box::new(
            self.candidates.deliveries.by_way(self.facts, slot, way, cursor).map(|it| it.entry),
        )
    }

    fn merge(self, runs: Vec<NewestFirst<'a>>) -> impl Iterator<Item = EntryNo> {
        runs.into_iter()
            .kmerge_by(move |a: &EntryNo, b: &EntryNo| self.facts.is_older(*b, *a))
            .dedup()
    }

    /// The runs of candidates in a list's feeds. Skips any source that the reader cannot see.
    fn in_feeds(
        self,
        list: List,
        cursor: Option<&'a Position>,
        is_wanted: impl Fn(Source) -> bool,
    ) -> Vec<NewestFirst<'a>> {
        let reader = self.reader;
        let sight_of_waiting = |Source { subscription, author, sender }| {
            let way = Way { to: reader.party(), sender, kind: WayKind::Waiting };
            reader.sight_by(way, subscription, author)
        };
        let may_show = |feed, source: Source| match feed {
            Feed::Admitted(..) | Feed::Subscription(_) | Feed::Tenant => {
                reader.is_from_unblocked_other(source.subscription, source.author, source.sender)
            }
            Feed::Waiting(..) | Feed::Revoked(..) => match sight_of_waiting(source) {
                Some(Sight::Held) => self.lists_held_claims(list, feed),
                Some(_) => {
                    list != List::Claims(Claims::NotLetIn) || matches!(feed, Feed::Revoked(..))
                }
                None => false,
            },
            Feed::Held(..) => sight_of_waiting(source) == Some(Sight::Held),
            Feed::Pending(_) | Feed::Flagged(_) if list == List::Pending => {
                !reader.has_blocked(source.author)
            }
            Feed::Own(..) | Feed::Pending(_) | Feed::Flagged(_) => true,
        };
        let runs = self.feeds_of(list).into_iter().flat_map(|feed| {
            let is_open = |source| is_wanted(source) && may_show(feed, source);
            self.candidates.feeds.open(self.facts, feed, cursor, is_open).collect_vec()
        });
        runs.map(|run| Box::new(run) as NewestFirst).collect()
    }

    fn feeds_of(self, list: List) -> Vec<Feed> {
        let here = self.reader.subscription;
        let member = self.reader.member;
        let own = [Feed::Own(here, member)];
        let let_in = [Feed::Admitted(here, member), Feed::Subscription(here), Feed::Tenant];
        let waiting = [Feed::Waiting(here, member), Feed::Revoked(here, member)];
        match list {
            List::Published => own.into(),
            List::OwnAndReceived => [&let_in[..], &waiting, &own].concat(),
            List::Claims(Claims::All | Claims::LetIn) => [&let_in[..], &waiting].concat(),
            List::Claims(Claims::NotLetIn) if self.reader.is_human() => waiting.into(),
            List::Held => vec![Feed::Held(here, member)],
            List::Pending if self.reader.is_human() => {
                vec![Feed::Pending(here), Feed::Flagged(here)]
            }
            List::Pending => vec![Feed::Pending(here)],
            List::Flagged(_) => vec![Feed::Flagged(here)],
            List::Claims(Claims::NotLetIn) | List::History => Vec::new(),
        }
    }

    /// Whether a held entry of a feed can be a claim in a list. Only a human has such claims: the
    /// tombstones of held posts and, under `receipt`, the posts themselves.
    fn lists_held_claims(self, list: List, feed: Feed) -> bool {
        self.reader.is_human()
            && list != List::Claims(Claims::LetIn)
            && (matches!(feed, Feed::Revoked(..)) || self.facts.admission() == Admission::Receipt)
    }

    fn in_slot(
        self,
        list: List,
        slot: SlotNo,
        cursor: Option<&'a Position>,
    ) -> Vec<NewestFirst<'a>> {
        let facts = self.facts;
        let claim = || Box::new(self.claim(slot).map(|it| it.entry()).into_iter()) as NewestFirst;
        match list {
            List::Published | List::Claims(_) | List::OwnAndReceived => vec![claim()],
            List::Held => {
                let live = |way| {
                    self.by_way(slot, way, cursor).take_while(move |no| !facts.is_withdrawn(*no))
                };
                self.held_ways(slot).map(|way| Box::new(live(way)) as NewestFirst).collect()
            }
            List::Pending | List::Flagged(_) => {
                self.in_feeds(list, cursor, |source| source.author == facts.slot_key(slot).author)
            }
            List::History if self.reader.owns(slot) => vec![Box::new(facts.entries(slot, cursor))],
            List::History => {
                // Each version comes after the tombstone that withdrew it.
                let with_tombstone =
                    move |version| facts.next_tombstone(version).into_iter().chain([version]);
                vec![
                    Box::new(self.possibly_seen(slot, cursor).flat_map(with_tombstone).unique()),
                    claim(),
                ]
            }
        }
    }

    /// The posts with this id, and the claims of their slots, which may be their tombstones.
    pub(super) fn with_object_id(self, id: TextHash) -> NewestFirst<'a> {
        let facts = self.facts;
        let slots = facts.posts_with_object_id(id).map(|post| facts.entry(post).slot);
        let claims = slots
            .chain(facts.slots_with_stray_tombstone(id))
            .unique()
            .filter_map(|it| self.claim(it));
        let found = facts.posts_with_object_id(id).chain(claims.map(|it| it.entry()));
        Box::new(found.sorted_by_key(|no| facts.rank(*no)).rev())
    }

    #[cfg(test)]
    fn everything_in(self, slot: SlotNo) -> impl Iterator<Item = EntryNo> {
        self.facts.entries(slot, None).filter(move |_| self.candidates.proposes_everything)
    }
}
