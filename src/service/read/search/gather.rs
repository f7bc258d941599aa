//! Gathers the indexes of a reader's claims: those that are kept, and those that are built in time.

use std::sync::Arc;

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
    error::Result,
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
                // A segment that is of no use to any reader is evicted in time.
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

        let mut indexer = self.spawn_indexer(claims, &corpus, missing_texts, request);
        let deadline = request.arrived + INDEXING_TIME;
        while let Ok(indexed) = timeout_at(deadline.into(), indexer.recv()).await {
            match indexed.transpose()? {
                Some(Indexed::Segment(segment)) => _ = corpus.add_segment(&segment),
                Some(Indexed::Text(id, index)) => corpus.add_text(id, index),
                None => return Ok((corpus, true)),
            }
        }
        Ok((corpus, false))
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
        while !guard.view().follow(&mut claims) {
            drop(guard);
            guard = self.next_step().await;
        }
        let claims = Arc::new(claims);
        self.keep(key, claims.clone(), claims.bytes(), Priority::High);
        (claims, audiences)
    }

    /// The channel closes when everything has been sent.
    fn spawn_indexer(
        &self,
        claims: Arc<LiveClaims>,
        corpus: &Corpus,
        large_texts: Vec<LargeText>,
        request: &SearchRequest,
    ) -> mpsc::UnboundedReceiver<Result<Indexed>> {
        let (search, receiver) = mpsc::unbounded_channel();
        let missing = corpus.missing.clone();
        let is_for_one_post = request.post.is_some();
        let errors = search.clone();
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
        tokio::spawn(async move {
            if let Err(error) = indexing.await {
                tracing::warn!(%error, "indexing has stopped, and goes on with the next search");
                let _ = errors.send(Err(error));
            }
        });
        receiver
    }
}
