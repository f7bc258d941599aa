//! The versions that a damaged line may have withdrawn or narrowed. Only their authors see them.

use hashbrown::HashSet;

use super::{EntryNo, Facts, ShardNo, SlotKey, SubscriptionNo};
use crate::{
    activity::{ActivityId, Suspicion, TextHash},
    identity::Kind,
};

#[derive(Default)]
pub(super) struct Doubts {
    versions: HashSet<EntryNo>,
    damaged_logs: HashSet<SubscriptionNo>,
}

impl Facts {
    pub fn is_in_doubt(&self, version: EntryNo) -> bool {
        self.doubts.versions.contains(&version)
    }

    /// Takes in a damaged line, at its place among the shard's others.
    pub fn apply_damage(&mut self, shard: ShardNo, suspicion: &Suspicion) {
        let here = self.logs.shards[shard];
        self.doubts.damaged_logs.insert(here);
        for id in &suspicion.posts {
            let post = self.post_by_object(TextHash::of(id), here);
            let post = post.or_else(|| self.post_by_activity(&ActivityId::parse(id), here));
            let Some(post) = post.filter(|it| self.home(*it).subscription == here) else {
                continue;
            };
            self.doubt(match suspicion.may_be_revoke {
                true => self.versions(self.entries[post].slot, None).collect(),
                false => self.versions_of_object(post).collect(),
            });
        }
        for (actor, target, relation, stance) in &suspicion.relations {
            let (actor, target) = (self.names.intern(actor), self.names.intern(target));
            let Some(member) = self.names.member(actor) else { continue };
            self.relations.entry((here, member)).or_default().set(
                *relation,
                target,
                *stance,
                self.logs.now,
            );
            self.logs.amend(here, &ActivityId::parse(self.names.text(target)));
        }
    }

    /// A revoke whose post is unknown goes to the person's own slot. If that post's line is damaged,
    /// it may have been the agent's, whose earlier versions the revoke withdrew as well.
    pub(super) fn doubt_agents_versions(&mut self, tombstone: EntryNo) {
        let home = *self.home(tombstone);
        let member = self
            .names
            .member(home.author)
            .filter(|_| self.doubts.damaged_logs.contains(&home.subscription));
        let slot = member.and_then(|it| {
            self.slot(&SlotKey { author: self.names.actor(it, Kind::Agent), ..home })
        });
        if let Some(slot) = slot {
            self.doubt(self.versions(slot, Some(&self.entries[tombstone].position())).collect());
        }
    }

    fn doubt(&mut self, versions: Vec<EntryNo>) {
        for version in versions {
            if self.doubts.versions.insert(version) {
                self.logs.amend(self.home(version).subscription, &self.entries[version].id);
            }
        }
    }
}
