//! Gathers the indexes of a reader's claims: the cached indexes, and any that can be built in time.

use std::{io, sync::Arc};

use tokio::{sync::mpsc, time::timeout_at};

use super::{
    super::{
        Read,
        cache::{Key, Priority},
    },
    STEP_POSTINGS, SearchRequest,
    indexer::{Indexed, Indexer, segments_priority, text_priority},
};
use crate::{
    error::{Error, Result},
    limits::INDEXING_TIME,
    query::{Audience, LiveClaims},
    search::{Corpus, LargeText, Segment},
};

impl Read {
    /// The corpus, and whether it has all of the claims.
    pub(super) async fn gather(&mut self, request: &SearchRequest) -> Result<(Corpus, bool)> {
        let (claims, audiences) = self.claims_to_search(request).await;
        let service = self.service.clone();
        let mut corpus = Corpus::new(claims.entries.clone());
        for audience in audiences {
            for segment in self.kept_segments(audience) {
                // Getting a segment counts as using it. A segment that no reader needs is evicted
                // in time.
                if corpus.add_segment(&segment) {
                    service.cache.get::<Segment>(&Key::of(&segment), segments_priority(audience));
                }
                self.pace(segment.claims.len(), STEP_POSTINGS).await;
            }
        }
        let mut missing_texts = Vec::new();
        for text in corpus.large_texts() {
            let key = Key::Text(self.tenant.id.clone(), text.id);
            match service.cache.get(&key, text_priority(&claims, &text)) {
                Some(index) => corpus.add_text(text.id, index),
                None => missing_texts.push(text),
            }
            self.pace(256, STEP_POSTINGS).await;
        }
        if missing_texts.is_empty() && corpus.missing.iter().next().is_none() {
            return Ok((corpus, true));
        }

        let is_complete = self.index(claims, &mut corpus, missing_texts, request).await?;
        Ok((corpus, is_complete))
    }

    async fn claims_to_search(&self, request: &SearchRequest) -> (Arc<LiveClaims>, [Audience; 4]) {
        let mut guard = self.next_step().await;
        let audiences @ [_, _, own, _] = guard.view().audiences();
        if let Some(id) = request.post {
            return (Arc::new(guard.view().only_claim(id)), audiences);
        }
        let key = Key::Claims(self.tenant_address(), own, self.caller().kind);
        let kept = self.service.cache.get::<LiveClaims>(&key, Priority::High);
        let mut claims = Arc::unwrap_or_clone(kept.unwrap_or_default());
        while !guard.view().update_live_claims(&mut claims) {
            drop(guard);
            guard = self.next_step().await;
        }
        let claims = Arc::new(claims);
        self.keep(key, claims.clone(), claims.bytes(), Priority::High);
        (claims, audiences)
    }

    /// Starts an indexer, and adds what it builds before the deadline. Returns whether it finished.
    async fn index(
        &mut self,
        claims: Arc<LiveClaims>,
        corpus: &mut Corpus,
        large_texts: Vec<LargeText>,
        request: &SearchRequest,
    ) -> Result<bool> {
        let (search, mut built) = mpsc::unbounded_channel();
        let missing = corpus.missing.clone();
        let is_for_one_post = request.post.is_some();
        let indexing = self.fork(move |read| {
            Indexer {
                read,
                claims,
                missing,
                large_texts,
                is_for_one_post,
                search,
                has_room: true,
                alone: None,
            }
            .run()
        });
        let indexer = tokio::spawn(async {
            let log =
                |error: &Error| tracing::warn!(%error, "indexing stops until the next search");
            indexing.await.inspect_err(log)
        });
        let deadline = request.arrived + INDEXING_TIME;
        let ending = timeout_at(deadline.into(), indexer).await;
        let is_complete = ending.is_ok();
        if let Ok(outcome) = ending {
            outcome.map_err(io::Error::other)??;
        }
        built.close();
        while let Ok(indexed) = built.try_recv() {
            match indexed {
                Indexed::Segment(segment) => {
                    corpus.add_segment(&segment);
                    self.pace(segment.claims.len(), STEP_POSTINGS).await;
                }
                Indexed::Text(id, index) => corpus.add_text(id, index),
            }
        }
        Ok(is_complete)
    }
}
