//! What each event does to the index.

use itertools::Itertools;

use super::{
    AddressNo, Answer, Entry, EntryNo, Index, Lane, ListNo, MemberNo, Party, Position, Slot,
    SlotKey, SlotNo, Span, SubscriptionNo, Tick, reactions::Reacted, sorted::Sorted,
};
use crate::activity::{Action, ActivityId, Deed, Event, Label, Stamp, TextHash};

/// How many dangling references one call to [`Index::resolve_dangling`] resolves.
const RESOLVE_STEP: usize = 4096;

pub enum Dangling {
    Reaction(Reacted),
    Tombstone(Box<NewEntry>),
}

/// A Create, Update or Delete on its way to becoming an entry.
pub struct NewEntry {
    position: Position,
    stamp_digits: u8,
    span: Span,
    action: Action,
    object: Label,
    own_slot: SlotKey,
    addressed: ListNo,
    leads_with_tenant: bool,
}

impl Index {
    /// Folds one durable line. Each shard's lines must come in the order of its file.
    pub fn apply(&mut self, event: &Event, span: Span) {
        match self.apply_in_own_log(event, span) {
            Some(dangling) if self.feeds.is_live => self.resolve(dangling),
            dangling => self.dangling.extend(dangling),
        }
    }

    /// One step of what is left to do once every stored line is applied. Call it until it answers
    /// `true`. From then on the index can be read, and each line keeps it current.
    pub fn finish_fold(&mut self) -> bool {
        self.resolve_dangling() && self.make_feeds()
    }

    /// The first part of [`Self::finish_fold`], also in steps. It is enough for a caller who asks
    /// about posts and slots, and reads no feed.
    pub fn resolve_dangling(&mut self) -> bool {
        for _ in 0..RESOLVE_STEP {
            let Some(dangling) = self.dangling.pop_front() else {
                self.dangling.shrink_to_fit();
                return true;
            };
            self.resolve(dangling);
        }
        false
    }

    fn apply_in_own_log(&mut self, event: &Event, span: Span) -> Option<Dangling> {
        let (here, actor) = (self.shards[span.shard], self.names.intern(&event.actor));
        let member = self.names.member(actor);
        self.past.count_line(here, event);
        self.signers.insert(actor);
        self.log_bytes += u64::from(span.len) + 1;
        *self.stored_bytes.entry(self.names.person_behind(actor)).or_default() +=
            u64::from(span.len) + 1;
        if let Some(key) = member.zip(event.id.retry_tag()) {
            self.by_retry_tag.entry(key).or_insert(span);
        }

        match &event.deed {
            Deed::Wrote { action, object, to } => {
                let new = NewEntry {
                    position: Position { stamp: event.stamp, id: event.id.clone() },
                    stamp_digits: event.stamp_digits,
                    span,
                    action: *action,
                    object: *object,
                    own_slot: SlotKey {
                        subscription: here,
                        cell: object.cell.spelled,
                        author: actor,
                    },
                    addressed: self.names.intern_list(to),
                    leads_with_tenant: self.first_group_among(to, here) == Some(Party::Tenant),
                };
                if *action != Action::Revoked {
                    self.add_version(new);
                } else if let Some(post) = self.local_object(object.id, here) {
                    self.add_tombstone(new, Some(post));
                } else {
                    return Some(Dangling::Tombstone(Box::new(new)));
                }
            }
            Deed::Shared { object, to } => self.share(self.local_object(*object, here)?, actor, to),
            Deed::EndedShares { object, target } => {
                self.end_shares(self.local_object(*object, here)?, actor, target, span);
            }
            Deed::TookShareBack { object, target } => {
                self.take_share_back(self.local_object(*object, here)?, actor, target, span);
            }
            Deed::Admitted { post } => {
                self.answer(self.local_post(post, here)?, member?, Answer::Admitted);
            }
            Deed::Dismissed { post } => {
                self.answer(self.local_post(post, here)?, member?, Answer::Dismissed);
            }
            Deed::Decided { post, decision } => {
                self.decide(self.local_post(post, here)?, *decision, actor, event.stamp);
            }
            Deed::Reacted { reaction, post, stance } => {
                let (reaction, post, stance) = (*reaction, post.clone(), *stance);
                let reacted = Reacted { here, actor, reaction, stance, stamp: event.stamp, post };
                match self.post_reacted_to(&reacted).filter(|post| self.is_in(*post, here)) {
                    Some(post) => self.react(post, &reacted),
                    None => return Some(Dangling::Reaction(reacted)),
                }
            }
            Deed::Related { relation, target, stance } => {
                let (target, now) = (self.names.intern(target), self.past.now());
                self.relations
                    .entry((here, member?))
                    .or_default()
                    .set(*relation, target, *stance, now);
            }
            Deed::Nothing => {}
        }
        None
    }

    /// A reference that was unknown when it was written stays without effect, whoever takes that
    /// id later. A post in the same log came later, or the line would not have dangled. Two logs
    /// have no common order, so there the times tell.
    fn resolve(&mut self, reference: Dangling) {
        let existed = |post: &EntryNo, here, stamp| {
            !self.is_in(*post, here) && self.entries[*post].stamp <= stamp
        };
        match reference {
            Dangling::Tombstone(new) => {
                let (here, stamp) = (new.own_slot.subscription, new.position.stamp);
                let post = self.post_by_object(new.object.id, here);
                let post = post.filter(|post| existed(post, here, stamp));
                self.name_in_vain(new.object.id, stamp);
                self.add_late_tombstone(*new, post);
            }
            Dangling::Reaction(reacted) => {
                let post = self.post_reacted_to(&reacted);
                match post.filter(|post| existed(post, reacted.here, reacted.stamp)) {
                    Some(post) => self.react_from_afar(post, &reacted),
                    None => self.name_in_vain(reacted.post.object, reacted.stamp),
                }
            }
        }
    }

    fn name_in_vain(&mut self, id: TextHash, stamp: Stamp) {
        let last = self.unknown_ids.entry(id).or_insert(stamp);
        *last = stamp.max(*last);
    }

    fn is_in(&self, post: EntryNo, subscription: SubscriptionNo) -> bool {
        self.home(post).subscription == subscription
    }

    fn local_object(&self, id: TextHash, here: SubscriptionNo) -> Option<EntryNo> {
        self.post_by_object(id, here).filter(|post| self.is_in(*post, here))
    }

    fn local_post(&self, id: &ActivityId, here: SubscriptionNo) -> Option<EntryNo> {
        self.post_by_activity(id, here).filter(|post| self.is_in(*post, here))
    }

    fn first_group_among(&self, to: &[String], here: SubscriptionNo) -> Option<Party> {
        let mut parties = to.iter().filter_map(|it| self.names.party(self.names.find(it), here));
        parties.find(|party| Party::GROUPS.contains(party))
    }

    /// The parties in an entry's own `to` and `cc`, each once.
    pub(super) fn addressees(&self, no: EntryNo) -> Vec<Party> {
        let addresses = self.names.list(self.entries[no].addressed).iter();
        let parties = addresses.filter_map(|it| self.names.party(*it, self.home(no).subscription));
        parties.dedup().collect()
    }

    /// `None` for a line that the slot has already, as when two copies of a log were joined.
    fn add_entry(&mut self, new: NewEntry, key: SlotKey) -> Option<EntryNo> {
        let no = self.entries.next_no();
        let slot = match self.slot(&key) {
            Some(slot) if self.has_entry_at(slot, &new.position) => return None,
            Some(slot) => slot,
            None => self.add_slot(key, new.object.cell.normal, no),
        };
        self.entries.push(Entry {
            stamp: new.position.stamp,
            id: new.position.id,
            stamp_digits: new.stamp_digits,
            since: self.past.now(),
            span: new.span,
            slot,
            action: new.action,
            kind: new.object.kind,
            addressed: new.addressed,
            leads_with_tenant: new.leads_with_tenant,
            object_id: new.object.id,
            object: no,
            names_its_cell: new.own_slot.cell == key.cell,
            decision: None,
            has_minted_id: new.object.has_minted_id,
            has_responses: false,
        });
        self.file_entry(no);
        Some(no)
    }

    fn add_slot(&mut self, key: SlotKey, normal_cell: TextHash, first: EntryNo) -> SlotNo {
        let (newest, filings) = (first, Sorted::default());
        let slot = Slot { key, newest, newest_tombstone: None, sibling: None, filings };
        let no = self.slots.push(slot);
        self.past.add_slot();
        if normal_cell == key.cell {
            match self.by_cell.first_or_insert(&self.slots, no) {
                eldest if eldest == no => return no,
                eldest => self.slots[no].sibling = self.slots[eldest].sibling.replace(no),
            }
        } else {
            self.by_normal_cell.insert((normal_cell, no));
            self.normal_cells.insert(no, normal_cell);
        }
        self.by_slot_key.first_or_insert(&self.slots, no)
    }

    fn add_version(&mut self, new: NewEntry) {
        let (key, file) = (new.own_slot, new.object.file);
        let Some(no) = self.add_entry(new, key) else { return };
        let Entry { slot, object_id, .. } = self.entries[no];
        if self.by_activity_id.first_or_insert(&self.entries, no) != no {
            self.copied_posts.insert((key.subscription, self.entries[no].id.clone()), no);
        }
        let first_with_id = self.by_object_id.first_or_insert(&self.entries, no);
        if first_with_id != no {
            self.reused_ids.insert((object_id, no));
            if self.entries[first_with_id].slot == slot {
                self.entries[no].object = first_with_id;
            }
        }
        if let Some((digest, size)) = file {
            self.add_file(no, key.author, digest, size);
        }
        self.note_reach(no);
        self.note_superseded(no);
        for (party, sender) in self.sendings(no) {
            self.refile(no, party, sender);
        }
        self.refile_for_governors(no);
    }

    /// `reached` may leave out the newest version's addresses. So it gets those of the version that
    /// has just been displaced, or of this one if it is not the newest.
    fn note_reach(&mut self, version: EntryNo) {
        let slot = self.entries[version].slot;
        let Some((newest, second)) = self.versions(slot, None).next_tuple() else { return };
        let behind = self.entries[if newest == version { second } else { version }].addressed;
        if behind != self.entries[newest].addressed {
            self.reached.extend(self.names.list(behind).iter().map(|address| (slot, *address)));
        }
    }

    /// Whoever has the version before this one as their claim now sees it marked as superseded.
    fn note_superseded(&mut self, version: EntryNo) {
        let (slot, position) = (self.entries[version].slot, self.entries[version].position());
        let previous = self.versions(slot, Some(&position)).next();
        for (party, _) in previous.map(|it| self.sendings(it)).unwrap_or_default() {
            self.past.touch(self.slots[slot].key.subscription, party, slot);
        }
    }

    fn add_file(&mut self, version: EntryNo, author: AddressNo, digest: TextHash, size: u64) {
        self.by_digest.insert((digest, self.entries[version].slot, version));
        let person = self.names.person_behind(author);
        if self.stored_files.insert((person, digest)) {
            let bytes = self.stored_bytes.entry(person).or_default();
            *bytes = bytes.saturating_add(size.min(u32::MAX.into()));
        }
    }

    /// A Delete belongs to the slot of the post that it names if the same member wrote that.
    fn own_post_named(&self, new: &NewEntry, named: Option<EntryNo>) -> Option<EntryNo> {
        let person = self.names.person_behind(new.own_slot.author);
        named.filter(|post| self.names.person_behind(self.home(*post).author) == person)
    }

    fn add_tombstone(&mut self, new: NewEntry, named: Option<EntryNo>) {
        let named = self.own_post_named(&new, named);
        let key = named.map_or(new.own_slot, |post| *self.home(post));
        let Some(no) = self.add_entry(new, key) else { return };
        let slot = self.entries[no].slot;
        match named {
            Some(post) => self.entries[no].object = self.entries[post].object,
            None => drop(self.stray_tombstones.insert((self.entries[no].object_id, slot))),
        }
        self.file_tombstone(no);
        for party in self.addressees(no) {
            if let Party::Member(member) = party
                && self.names.member(key.author) != Some(member)
                && !self.has_dismissed_before(no, member)
            {
                self.file(Lane::Told(member), no);
            }
        }
    }

    /// A tombstone that dangled is added after the fold, when later dismissals are known too.
    fn has_dismissed_before(&self, tombstone: EntryNo, member: MemberNo) -> bool {
        let (slot, position) = (self.entries[tombstone].slot, &self.entries[tombstone].position());
        let is_dismissed = |it| self.answers.get(&(it, member)) == Some(&Answer::Dismissed);
        self.dismissals.contains_key(&(slot, member))
            && (self.newest(slot) == tombstone
                || self.versions(slot, Some(position)).any(is_dismissed))
    }

    /// Adds a tombstone that dangled. Other lines have been applied since its own, so for `changes`
    /// it counts as having been there from the start, and it resets the cursors that lack it.
    fn add_late_tombstone(&mut self, new: NewEntry, named: Option<EntryNo>) {
        let own = self.own_post_named(&new, named);
        let key = own.map_or(new.own_slot, |post| *self.home(post));
        let withdraws = self
            .slot(&key)
            .is_some_and(|slot| self.versions(slot, Some(&new.position)).next().is_some());
        if withdraws || !self.names.list(new.addressed).is_empty() {
            self.past.amend(key.subscription, &new.position.id);
        }
        self.past.set_now(Tick::FIRST);
        self.add_tombstone(new, named);
    }

    /// An admission is final, so a dismissal that raced one does nothing.
    fn answer(&mut self, post: EntryNo, member: MemberNo, answer: Answer) {
        let earlier = self.answers.get(&(post, member)).copied();
        if earlier == Some(answer) || earlier == Some(Answer::Admitted) {
            return;
        }
        self.answers.insert((post, member), answer);
        let slot = self.entries[post].slot;
        if answer == Answer::Dismissed {
            *self.dismissals.entry((slot, member)).or_default() += 1;
            // The revoke may have won a race with this dismissal.
            if let Some(tombstone) = self.tombstone_after(post, Tick::NOW) {
                self.unfile(Lane::Told(member), tombstone.entry);
            }
        } else if earlier.is_some()
            && let Some(count @ 2..) = self.dismissals.remove(&(slot, member))
        {
            self.dismissals.insert((slot, member), count - 1);
        }
        self.refile_all(post, Party::Member(member));
    }
}
