//! What each event does to the facts.

use super::{
    Change, Entry, EntryNo, Facts, Party, Position, Seq, SlotKey, Span, SubscriptionNo,
    facts::{NewEntry, Reacted, Unresolved},
};
use crate::activity::{Action, ActivityId, Event, EventKind, Label, Stamp, TextHash};

impl Facts {
    /// Takes in one durable line. Each shard's lines must come in the order of its file.
    pub fn apply(&mut self, event: &Event, span: Span) -> Option<Change> {
        let here = self.logs.shards[span.shard];
        let actor = self.names.intern(&event.actor);
        let member = self.names.member(actor);
        self.logs.count_line(here, event);
        self.charge(event, here, actor, span);
        self.register_retry(event, member, span);
        match &event.kind {
            EventKind::Wrote { action, object, to } => {
                let slot = SlotKey { subscription: here, cell: object.cell.exact, author: actor };
                self.add_post_or_revoke(event, span, slot, *action, object, to)
            }
            EventKind::Shared { object, to } => {
                Some(self.share(self.local_object(*object, here)?, actor, to))
            }
            EventKind::EndedShares { object, target } => {
                self.end_shares(self.local_object(*object, here)?, actor, target, Some(span))
            }
            EventKind::TookShareBack { object, target } => {
                self.take_share_back(self.local_object(*object, here)?, actor, target, span)
            }
            EventKind::Admitted { post } => Some(self.admit(self.local_post(post, here)?, member?)),
            EventKind::Dismissed { post } => {
                Some(self.dismiss(self.local_post(post, here)?, member?))
            }
            EventKind::Decided { post, decision } => {
                Some(self.decide(self.local_post(post, here)?, *decision, actor, event.stamp))
            }
            &EventKind::Reacted { reaction, ref post, stance } => {
                let post = post.clone();
                self.add_reaction(Reacted {
                    here,
                    actor,
                    reaction,
                    stance,
                    stamp: event.stamp,
                    post,
                })
            }
            EventKind::Related { relation, target, stance } => {
                let target = self.names.intern(target);
                let relations = self.relations.entry((here, member?)).or_default();
                relations.set(*relation, target, *stance, self.logs.now);
                None
            }
            EventKind::Nothing => None,
        }
    }

    fn add_post_or_revoke(
        &mut self,
        event: &Event,
        span: Span,
        own_slot: SlotKey,
        action: Action,
        object: &Label,
        to: &[String],
    ) -> Option<Change> {
        let here = own_slot.subscription;
        let new = NewEntry {
            position: Position { stamp: event.stamp, id: event.id.clone() },
            stamp_digits: event.stamp_digits,
            span,
            action,
            object: *object,
            own_slot,
            addressed: self.names.intern_list(to),
            leads_with_tenant: self.first_group_among(to, here) == Some(Party::Tenant),
        };
        if action != Action::Revoked {
            return self.add_version(new, event.is_erased);
        } else if let Some(post) = self.local_object(object.id, here) {
            return self.add_tombstone(new, Some(post));
        }
        self.unresolved.push_back(Unresolved::Tombstone(Box::new(new)));
        None
    }

    fn add_reaction(&mut self, reacted: Reacted) -> Option<Change> {
        if let Some(post) =
            self.post_reacted_to(&reacted).filter(|it| self.is_in(*it, reacted.here))
        {
            return self.react(post, &reacted);
        }
        self.unresolved.push_back(Unresolved::Reaction(reacted));
        None
    }

    pub fn has_unresolved(&self) -> bool {
        !self.unresolved.is_empty()
    }

    /// Applies one line whose post was not in its own log. Call it once every log has been read.
    ///
    /// A reference that was unknown when it was written stays without effect, whoever takes that
    /// id later. A post in the same log must have come later, or it would have been found. Two logs
    /// have no common order, so between them the times decide.
    pub fn resolve_next(&mut self) -> Option<Change> {
        let reference = self.unresolved.pop_front()?;
        if self.unresolved.is_empty() {
            self.unresolved.shrink_to(4);
        }
        let existed = |post: &EntryNo, here, stamp| {
            !self.is_in(*post, here) && self.entries[*post].stamp <= stamp
        };
        match reference {
            Unresolved::Tombstone(new) => {
                let here = new.own_slot.subscription;
                let stamp = new.position.stamp;
                let post = self.post_by_object(new.object.id, here);
                let post = post.filter(|post| existed(post, here, stamp));
                self.note_unknown_id(new.object.id, stamp);
                self.add_late_tombstone(*new, post)
            }
            Unresolved::Reaction(reacted) => {
                let post = self.post_reacted_to(&reacted);
                if let Some(post) = post.filter(|post| existed(post, reacted.here, reacted.stamp)) {
                    return self.react_across_logs(post, &reacted);
                }
                self.note_unknown_id(reacted.post.object, reacted.stamp);
                None
            }
        }
    }

    fn note_unknown_id(&mut self, id: TextHash, stamp: Stamp) {
        let last = self.ids.unknown_ids.entry(id).or_insert(stamp);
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

    /// Returns the new entry, and the entry that was its slot's newest. Returns `None` for a line
    /// that the slot has already, as when two copies of a log were joined.
    fn add_entry(&mut self, new: NewEntry, key: SlotKey) -> Option<(EntryNo, Option<EntryNo>)> {
        let no = self.entries.next_no();
        let (slot, previous_newest) = match self.slot(&key) {
            Some(slot) if self.has_entry_at(slot, &new.position) => return None,
            Some(slot) => (slot, Some(self.newest(slot))),
            None => (self.add_slot(key, new.object.cell.normal, no), None),
        };
        self.entries.push(Entry {
            stamp: new.position.stamp,
            id: new.position.id,
            stamp_digits: new.stamp_digits,
            since: self.logs.now,
            span: new.span,
            slot,
            action: new.action,
            kind: new.object.kind,
            addressed: new.addressed,
            object_id: new.object.id,
            object: no,
            names_its_cell: new.own_slot.cell == key.cell,
            decision: None,
            decided: Seq::default(),
            has_minted_id: new.object.has_minted_id,
            has_responses: false,
            has_answers: false,
        });
        if new.leads_with_tenant && self.is_addressed(no, Party::Subscription) {
            self.ids.tenant_before_subscription.insert(no);
        }
        if previous_newest.is_some() {
            self.insert_into_slot(no);
        }
        Some((no, previous_newest))
    }

    fn add_version(&mut self, new: NewEntry, is_erased: bool) -> Option<Change> {
        let key = new.own_slot;
        let file = new.object.file;
        let (entry, previous_newest) = self.add_entry(new, key)?;
        self.ids.erased_versions.extend(is_erased.then_some(entry));
        self.register(entry, file.map(|(digest, _)| digest));
        if let Some((digest, size)) = file {
            self.charge_file(key.author, digest, size);
        }
        Some(Change::Entry { entry, previous_newest })
    }

    /// A Delete belongs to the slot of the post that it names if the same member wrote that.
    fn own_post_named(&self, new: &NewEntry, named: Option<EntryNo>) -> Option<EntryNo> {
        let person = self.names.person_behind(new.own_slot.author);
        named.filter(|post| self.names.person_behind(self.home(*post).author) == person)
    }

    fn add_tombstone(&mut self, new: NewEntry, named: Option<EntryNo>) -> Option<Change> {
        let named = self.own_post_named(&new, named);
        let key = named.map_or(new.own_slot, |post| *self.home(post));
        let (entry, previous_newest) = self.add_entry(new, key)?;
        let Entry { object_id, slot, .. } = self.entries[entry];
        match named {
            Some(post) => self.entries[entry].object = self.entries[post].object,
            None => {
                self.ids.stray_tombstones.insert((object_id, slot));
                self.doubt_agents_versions(entry);
            }
        }
        Some(Change::Entry { entry, previous_newest })
    }

    /// Other lines have been applied since this tombstone's own. So for `changes` it counts as
    /// having been there from the start, and it resets the cursors that were made without it.
    fn add_late_tombstone(&mut self, new: NewEntry, named: Option<EntryNo>) -> Option<Change> {
        let own = self.own_post_named(&new, named);
        let key = own.map_or(new.own_slot, |post| *self.home(post));
        let withdraws = self
            .slot(&key)
            .is_some_and(|slot| self.versions(slot, Some(&new.position)).next().is_some());
        if withdraws || !self.names.list(new.addressed).is_empty() {
            self.logs.amend(key.subscription, &new.position.id);
        }
        self.logs.now = Seq::FIRST;
        self.add_tombstone(new, named)
    }
}
