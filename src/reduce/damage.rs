//! What the fold infers from a damaged line. If the line may have hidden a post from somebody, the
//! fold assumes that it did.

use std::ops::Range;

use itertools::Itertools;

use super::{Change, EntryNo, Facts, Inference, ShardNo, SlotKey, SubscriptionNo};
use crate::{
    activity::{ActivityId, Narrowing, SuspectedRelation, Suspicion, TextHash},
    identity::Kind,
};

impl Facts {
    pub fn is_in_doubt(&self, version: EntryNo) -> bool {
        self.doubts.versions.contains(&version)
    }

    pub fn versions_in_doubt(&self) -> impl Iterator<Item = EntryNo> {
        self.doubts.versions.iter().copied()
    }

    /// The inferences from the damaged lines in a range of a shard's lines.
    pub fn inferences(
        &self,
        shard: ShardNo,
        lines: Range<u64>,
    ) -> impl Iterator<Item = &Inference> {
        self.doubts.inferences.range((shard, lines.start)..(shard, lines.end)).flat_map(|it| it.1)
    }

    /// Whether these lines of a shard show what each of the `lost` lines in their place said.
    pub fn can_tell(&self, shard: ShardNo, lines: Range<u64>, lost: usize) -> bool {
        let is_legible = |inference: &Inference| match inference {
            Inference::Unknown => false,
            Inference::Relation(relation) => relation.is_actor_known && relation.is_target_known,
            _ => true,
        };
        let inferences = || self.inferences(shard, lines.clone());
        inferences().count() >= lost && inferences().all(is_legible)
    }

    /// Takes in a damaged line, at its place among the shard's others.
    pub fn apply_damage(
        &mut self,
        shard: ShardNo,
        line: u64,
        suspicions: &[Suspicion],
    ) -> Vec<Change> {
        let here = self.logs.shards[shard];
        let mut changes = Vec::new();
        self.logs.now = self.log_length(here);
        self.doubts.damaged_logs.insert(here);
        for suspicion in suspicions {
            let inference = match suspicion {
                Suspicion::Nothing => Inference::Nothing,
                Suspicion::Relation(relation) => self.infer_relation(here, relation),
                Suspicion::Post { ids, narrowing } => {
                    self.infer_narrowing(self.posts_named(ids, here), narrowing, &mut changes)
                }
            };
            self.doubts.inferences.entry((shard, line)).or_default().push(inference);
        }
        changes
    }

    fn posts_named(&self, ids: &[String], here: SubscriptionNo) -> Vec<EntryNo> {
        let posts = ids.iter().filter_map(|id| {
            let by_activity = || self.post_by_activity(&ActivityId::parse(id), here);
            self.post_by_object(TextHash::of(id), here).or_else(by_activity)
        });
        posts.filter(|it| self.home(*it).subscription == here).unique().collect()
    }

    fn infer_narrowing(
        &mut self,
        posts: Vec<EntryNo>,
        narrowing: &Narrowing,
        changes: &mut Vec<Change>,
    ) -> Inference {
        for &post in &posts {
            match narrowing {
                Narrowing::Revoke => {
                    self.doubt(self.versions(self.entries[post].slot, None).collect())
                }
                Narrowing::Other => self.doubt(self.versions_of_object(post).collect()),
                Narrowing::TakeBack(target) => {
                    let author = self.names.person_behind(self.home(post).author);
                    changes.extend(self.end_shares(post, author, target, None));
                    self.logs.amend(self.home(post).subscription, &self.entries[post].id);
                }
            }
        }
        match narrowing {
            _ if posts.is_empty() => Inference::Unknown,
            Narrowing::TakeBack(target) => Inference::TakeBack { posts, target: target.clone() },
            Narrowing::Revoke | Narrowing::Other => Inference::Doubt,
        }
    }

    fn infer_relation(&mut self, here: SubscriptionNo, suspected: &SuspectedRelation) -> Inference {
        let SuspectedRelation { actor, target, relation, stance, .. } = suspected;
        let actor = self.names.intern(actor);
        let target = self.names.intern(target);
        let Some(member) = self.names.member(actor) else { return Inference::Unknown };
        let relations = self.relations.entry((here, member)).or_default();
        relations.set(*relation, target, *stance, self.logs.now);
        self.logs.amend(here, &ActivityId::parse(self.names.text(target)));
        Inference::Relation(suspected.clone())
    }

    /// A revoke whose post is unknown goes to the person's own slot. If that post's line is
    /// damaged, it may have been the agent's, whose earlier versions the revoke withdrew as well.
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
