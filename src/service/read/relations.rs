//! The `relations` reading.

use std::sync::Arc;

use super::{Body, Encoding, Read, reply::Reply};
use crate::{activity::Relation, error::Result, limits::SMALL_BYTES};

/// No actor's id is longer than this, with its quotes.
const ACTOR_BYTES: usize = 160;

impl Read {
    pub(super) async fn all_relations(
        mut self,
        after: Option<(Relation, Arc<str>)>,
    ) -> Result<Body> {
        let reply = self.relations(after).await?;
        self.encoded_reply(&reply, Encoding::Plain)
    }
    /// The follows and then the blocks, each sorted. With `after`, only those that come after it.
    pub(super) async fn relations(&mut self, after: Option<(Relation, Arc<str>)>) -> Result<Reply> {
        let relations = [Relation::Follow, Relation::Block];
        let mut guard = self.next_step().await;
        let count: usize = relations.map(|it| guard.view().count_related(it)).iter().sum();
        if ACTOR_BYTES * count > SMALL_BYTES {
            drop(guard);
            self.reserve(ACTOR_BYTES * count).await?;
            guard = self.next_step().await;
        }
        let [mut follows, mut blocks] = relations.map(|it| guard.view().related(it));
        drop(guard);
        match after {
            None => {}
            Some((Relation::Follow, last)) => follows.retain(|actor| *actor > last),
            Some((Relation::Block, last)) => {
                follows.clear();
                blocks.retain(|actor| *actor > last);
            }
        }
        follows.sort_unstable();
        blocks.sort_unstable();
        Ok(Reply { reading: "relations", follows, blocks, ..Reply::default() })
    }
}
