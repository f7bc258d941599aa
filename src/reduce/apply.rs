//! What each verb does to the index.

use super::{
    Entry, EntryNo, Index, Key, Lane, List, Name, Position, Slot, SlotKey, SlotNo, Span,
    sorted::Sorted,
};
use crate::{
    activity::{Activity, ActivityId, Object, Stamp, Verb},
    identity::Address,
};

/// A mark or a tombstone whose post was not found. The post may be in a shard that is not folded
/// yet, so hand this to [`Index::settle`] once they all are.
#[must_use]
pub struct Dangling(Reference);

enum Reference {
    Mark(Mark),
    Tombstone(Box<Line>),
}

struct Mark {
    subscription: Name,
    actor: Name,
    verb: Verb,
    standing: bool,
    stamp: Stamp,
    object_id: Key,
    /// Only where the reference has the form of one, so that no typed text is kept.
    activity_id: Option<ActivityId>,
}

/// What the index keeps of a Create, Update or Delete.
struct Line {
    position: Position,
    span: Span,
    own_slot: SlotKey,
    addressed: List,
    object_id: Key,
}

impl Index {
    /// Folds one durable line. Each shard's lines must come in the order of its file.
    pub fn apply(&mut self, activity: &Activity, span: Span) -> Option<Dangling> {
        let actor = self.names.intern(&activity.actor);
        self.signers.insert(actor);
        let id = ActivityId::parse(&activity.id);
        if let Some(tag) = id.retry_tag() {
            let tags = self.by_retry_tag.entry((span.shard, self.names.party(actor))).or_default();
            tags.entry(tag).or_insert(span);
        }

        let (shard, about) = (span.shard, activity.in_reply_to.as_str());
        let verb = activity.undo_type.filter(|_| activity.verb == Verb::Undo);
        let (verb, standing) = verb.map_or((activity.verb, true), |undone| (undone, false));
        match (verb, standing) {
            (Verb::Create | Verb::Update, true) => {
                let object = activity.object.as_ref()?;
                let line = self.line(activity, object, id, actor, span);
                self.add_version(line, &object.blob);
            }
            (Verb::Delete, true) => {
                let line = self.line(activity, activity.object.as_ref()?, id, actor, span);
                match self.post_by_object(line.object_id, shard) {
                    Some(post) if self.home(post).subscription == shard => {
                        self.add_tombstone(line, Some(post));
                    }
                    _ => return Some(Dangling(Reference::Tombstone(Box::new(line)))),
                }
            }
            (Verb::Add | Verb::Remove, true) => {
                self.set_shares(shard, about, actor, [&*activity.target], verb == Verb::Add);
            }
            (Verb::Announce, true) => {
                self.set_shares(shard, about, actor, activity.addresses(), true);
            }
            (Verb::Accept | Verb::Reject, true) => {
                let post = self.post_by_activity(&ActivityId::parse(about), shard)?;
                if self.home(post).subscription != shard {
                    return None;
                } else if verb == Verb::Accept && activity.target.is_empty() {
                    self.admit(post, self.names.member(actor)?);
                } else {
                    let accepted = Some(verb == Verb::Accept);
                    self.refile(&[post], |index| index.entries[post].accepted = accepted);
                }
            }
            (Verb::Read | Verb::Like | Verb::Flag, _) => {
                let mark = Mark {
                    subscription: shard,
                    actor,
                    verb,
                    standing,
                    stamp: activity.published.stamp(),
                    object_id: Key::of(about),
                    activity_id: ActivityId::hex(about),
                };
                match self.marked_post(&mark) {
                    Some(post) if self.home(post).subscription == shard => self.mark(post, &mark),
                    _ => return Some(Dangling(Reference::Mark(mark))),
                }
            }
            (Verb::Follow | Verb::Block, _) => {
                let target = self.names.intern(&activity.target);
                self.relate(shard, self.names.member(actor)?, verb, target, standing);
            }
            _ => {}
        }
        None
    }

    /// Files have no common order, so here time tells whether the post existed. A reference that
    /// was unknown when it was written stays without effect, whoever takes that id later.
    pub fn settle(&mut self, Dangling(reference): Dangling) {
        let existed = |post: &EntryNo, stamp| self.entries[*post].position.stamp <= stamp;
        match reference {
            Reference::Tombstone(line) => {
                let post = self.post_by_object(line.object_id, line.span.shard);
                let post = post.filter(|post| existed(post, line.position.stamp));
                self.add_tombstone(*line, post);
            }
            Reference::Mark(mark) => {
                let post = self.marked_post(&mark).filter(|post| existed(post, mark.stamp));
                // From another subscription, only a claim that reached the tenant can gain a mark.
                if let Some(post) = post
                    && (!mark.standing
                        || self.home(post).subscription == mark.subscription
                        || self.reached(self.entries[post].slot).any(|it| it == Name::TENANT))
                {
                    self.mark(post, &mark);
                }
            }
        }
    }

    fn line(
        &mut self,
        activity: &Activity,
        object: &Object,
        id: ActivityId,
        author: Name,
        span: Span,
    ) -> Line {
        let addressed = activity.addresses().map(|address| self.names.intern(address)).collect();
        Line {
            position: Position { stamp: activity.published.stamp(), id },
            span,
            own_slot: SlotKey { subscription: span.shard, cell: Key::of(&object.cell), author },
            addressed: self.names.intern_list(addressed),
            object_id: Key::of(&object.id),
        }
    }

    /// `None` for a line that the slot has already, as when two copies of a log were joined.
    fn add_entry(&mut self, line: Line, key: SlotKey, is_tombstone: bool) -> Option<EntryNo> {
        let no = self.entries.next_no();
        let slot = match self.slot(&key) {
            Some(slot) if self.has_entry_at(slot, &line.position) => return None,
            Some(slot) => slot,
            None => self.add_slot(key, no),
        };
        self.entries.push(Entry {
            position: line.position,
            span: line.span,
            slot,
            addressed: line.addressed,
            object_id: line.object_id,
            object: no,
            is_tombstone,
            names_its_cell: line.own_slot.cell == key.cell,
            accepted: None,
        });
        Some(no)
    }

    fn add_slot(&mut self, key: SlotKey, first: EntryNo) -> SlotNo {
        let no = self.slots.next_no();
        let filed = Sorted::default();
        self.slots.push(Slot { key, first, newest_tombstone: None, sibling: None, filed });
        self.by_slot_key.first_or_insert(&self.slots, no);
        let eldest = self.by_cell.first_or_insert(&self.slots, no);
        if eldest != no {
            self.slots[no].sibling = self.slots[eldest].sibling.replace(no);
        }
        no
    }

    fn add_version(&mut self, line: Line, blob: &str) {
        let key = line.own_slot;
        let Some(no) = self.add_entry(line, key, false) else { return };
        let Entry { slot, object_id, addressed, .. } = self.entries[no];
        if self.by_activity_id.first_or_insert(&self.entries, no) != no {
            self.copied_posts.insert((key.subscription, self.entries[no].position.id.clone()), no);
        }
        let first = self.by_object_id.first_or_insert(&self.entries, no);
        if first != no {
            self.reused_ids.insert((object_id, no));
            if self.entries[first].slot == slot {
                self.entries[no].object = first;
            }
        }
        if !blob.is_empty() {
            self.by_digest.insert((Key::of(blob), slot, no));
        }
        let first = &self.entries[self.slots[slot].first];
        if first.is_tombstone || first.addressed != addressed {
            self.reached.extend(self.names.list(addressed).iter().map(|name| (slot, *name)));
        }
        self.file(Lane::Entries, no);
        self.lanes_of(no).into_iter().for_each(|lane| self.file(lane, no));
    }

    fn add_tombstone(&mut self, line: Line, named: Option<EntryNo>) {
        let member = self.names.party(line.own_slot.author);
        let named = named.filter(|post| self.names.party(self.home(*post).author) == member);
        let key = named.map_or(line.own_slot, |post| *self.home(post));
        let Some(no) = self.add_entry(line, key, true) else { return };
        if let Some(post) = named {
            self.entries[no].object = self.entries[post].object;
        } else {
            self.stray_ids.insert((self.entries[no].object_id, self.entries[no].slot));
        }
        self.file_tombstone(no);
    }

    /// The versions that a share or a mark on `post` is about: one, unless its id was reused.
    fn versions_of_object(&self, post: EntryNo) -> Vec<EntryNo> {
        let Entry { object_id, object, .. } = self.entries[post];
        let same_id = self.posts_with_object_id(object_id);
        same_id.filter(|no| self.entries[*no].object == object).collect()
    }

    fn set_shares<'a>(
        &mut self,
        shard: Name,
        object_id: &str,
        actor: Name,
        targets: impl IntoIterator<Item = &'a str>,
        standing: bool,
    ) {
        let post = self.post_by_object(Key::of(object_id), shard);
        let Some(post) = post.filter(|post| self.home(*post).subscription == shard) else { return };
        let Entry { slot, object, .. } = self.entries[post];
        let by_author = self.home(post).author == actor;
        let by_person = self.names.member(actor) == Some(actor);
        self.refile(&self.versions_of_object(post), |index| {
            for target in targets.into_iter().filter(|text| Address::parse(text).is_some()) {
                let target = index.names.intern(target);
                let share = index.shares.entry((object, target)).or_default();
                share.added_by = standing.then_some(actor);
                share.from_author = standing && (by_author || share.from_author);
                if standing {
                    index.reached.insert((slot, target));
                }
                if by_person {
                    let party = index.names.party(target);
                    index.shares.entry((object, party)).or_default().vetoed = !standing;
                }
            }
        });
    }

    fn admit(&mut self, post: EntryNo, member: Name) {
        self.refile_for(member, &[post], |index| {
            index.admitted.insert((post, member));
        });
    }

    fn marked_post(&self, mark: &Mark) -> Option<EntryNo> {
        self.post_by_object(mark.object_id, mark.subscription)
            .or_else(|| self.post_by_activity(mark.activity_id.as_ref()?, mark.subscription))
    }

    /// One actor's marks may lie in several shards, so the later stamp stands.
    fn mark(&mut self, post: EntryNo, mark: &Mark) {
        let key = (self.entries[post].object, mark.verb, mark.actor);
        let flagged = if mark.verb == Verb::Flag { self.versions_of_object(post) } else { vec![] };
        self.refile(&flagged, |index| {
            let last = index.marks.entry(key).or_insert((mark.stamp, mark.standing));
            if last.0 <= mark.stamp {
                *last = (mark.stamp, mark.standing);
            }
        });
    }

    fn relate(&mut self, shard: Name, member: Name, verb: Verb, target: Name, standing: bool) {
        if self.is_related(shard, member, verb, target) == standing {
            return;
        }
        let admitted = match verb {
            Verb::Follow => self.sent_directly(shard, member, target),
            _ => Vec::new(),
        };
        self.refile_for(member, &admitted, |index| {
            let relation = (shard, member, verb, target);
            if standing {
                index.relations.insert(relation);
            } else {
                index.relations.remove(&relation);
            }
        });
    }
}
