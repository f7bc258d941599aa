//! `search`: find the reader's live claims, cover them with segments, rank them, and quote the best.

mod cover;
mod indexes;
mod results;

use std::sync::Arc;

pub use indexes::SearchIndexes;
pub use results::IfTooSmall;

use super::{Body, Encoding, Read, Search, Service, count, limit};
use crate::{
    activity::Stamp,
    error::{Error, Result},
    fields::{optional, required},
    identity::{Address, Caller, Id, Kind},
    limits::{PAGE_BYTES, SEARCH_RESULTS, STEP_BYTES},
    query::{Audience, EntrySet, Item, SearchFilter},
    search::{Best, Covered, Found, Question, Ranking, Scores, Statistics},
};
use indexes::IndexKey;

/// How much text is taken apart in one step. That costs far more than copying it.
const STEP_TEXT_BYTES: usize = STEP_BYTES / 4;
/// How many claims or postings one step ranks. It takes a few milliseconds.
const STEP_POSTINGS: usize = 1 << 20;

/// A result, before its text is read.
struct Recalled {
    item: Item,
    other_claims: usize,
    score: f32,
}

struct SearchRequest {
    question: Arc<Question>,
    filter: SearchFilter,
    limit: usize,
    most_bytes: usize,
    if_too_small: IfTooSmall,
    encoding: Encoding,
    kind: Kind,
}

impl Service {
    pub async fn search(
        self: &Arc<Self>,
        caller: &Caller,
        request: Search,
        if_too_small: IfTooSmall,
        encoding: Encoding,
    ) -> Result<Body> {
        let author = optional("author", &request.author)?;
        if author.is_some_and(|it| !matches!(Address::parse(it), Some(Address::Actor(account, _)) if Id::parse(account).is_some())) {
            return Err(Error::invalid("`author` must be the id of an actor"));
        }
        let (after, before) = (time("after", &request.after)?, time("before", &request.before)?);
        let request = Arc::new(SearchRequest {
            question: Arc::new(Question::new(required("query", request.query.trim())?)),
            filter: SearchFilter { author: author.map(String::from), after, before },
            limit: limit(request.limit)?.unwrap_or(10).min(SEARCH_RESULTS),
            most_bytes: request.max_bytes.map_or(usize::MAX, count).min(PAGE_BYTES - 1),
            if_too_small,
            encoding,
            kind: caller.kind,
        });
        let _alone = self.search_indexes.searching.lock(caller.member.clone()).await;
        self.read(caller, |read| read.search(request.clone())).await
    }
}

fn time(field: &str, text: &str) -> Result<Option<Stamp>> {
    let invalid = || {
        Error::invalid(format!(
            "`{field}` must be a date such as 2026-03-01, or a time such as 2026-03-01T12:00:00Z"
        ))
    };
    (!text.is_empty()).then(|| Stamp::parse_date_or_time(text).ok_or_else(invalid)).transpose()
}

impl Read {
    async fn search(mut self, request: Arc<SearchRequest>) -> Result<Body> {
        let (claims, audiences) = self.live_claims(request.kind).await;
        let mut covered = self.cover(claims, audiences, &request.question).await?;
        let mut statistics = Statistics::new(request.question.clone());
        for segment in &mut covered {
            // Where only some claims count, the postings have to be read.
            let work = segment.segment.claims.len() * if segment.is_whole() { 1 } else { 4 };
            self.pace(work, STEP_POSTINGS).await;
            statistics.add(segment);
        }
        let (unmatched, ranking) = (statistics.unmatched(), statistics.into_ranking());
        let best = self.best(&ranking, covered, &request).await;
        let reply = self.quote(&ranking, best, &unmatched, &request).await?;
        Ok(self.reply(vec![reply.into()]))
    }

    async fn live_claims(&self, kind: Kind) -> (EntrySet, [Audience; 3]) {
        let (indexes, mut guard) = (&self.service.search_indexes, self.next_step().await);
        let audiences @ [.., own] = guard.view().audiences();
        let own = IndexKey::new(&self.tenant, own);
        let mut claims = indexes.take_claims(own, kind);
        while !guard.view().follow(&mut claims) {
            drop(guard);
            guard = self.next_step().await;
        }
        let entries = claims.entries.clone();
        indexes.keep_claims(&self.tenant, own, kind, claims);
        (entries, audiences)
    }

    async fn best(
        &mut self,
        ranking: &Ranking,
        covered: Vec<Covered>,
        request: &SearchRequest,
    ) -> (Vec<Recalled>, bool) {
        let (mut best, mut covered) =
            (Best::new(request.limit), covered.into_iter().rev().peekable());
        loop {
            // Small segments share a step.
            let (mut scored, mut claims) = (Vec::<Scores>::new(), 0);
            while let Some(segment) = covered.next_if(|_| claims < STEP_POSTINGS / 8) {
                claims += segment.segment.claims.len();
                let scores = scored.push_mut(ranking.begin(segment));
                while let Some(postings) = ranking.advance(scores) {
                    self.pace(postings, STEP_POSTINGS).await;
                }
            }
            let guard = self.next_step().await;
            let (view, passes) = (guard.view(), guard.view().passes(&request.filter));
            let is_older = |a, b| view.is_older(a, b);
            for scores in &scored {
                scores.offer(&mut best, &passes, &is_older);
            }
            if covered.peek().is_none() {
                let (found, more) = best.finish(&is_older);
                let recall = |it: Found| {
                    view.recall(it.entry).map(|(item, other_claims)| Recalled {
                        item,
                        other_claims,
                        score: it.score,
                    })
                };
                return (found.into_iter().filter_map(recall).collect(), more);
            }
        }
    }
}
