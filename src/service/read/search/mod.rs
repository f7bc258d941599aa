//! `search`: gather the indexes of the reader's live claims, rank their passages, and quote the
//! best.

mod build;
mod gather;
mod indexer;
mod quote;
mod reply;

use std::{sync::Arc, time::Instant};

use reply::{Outcome, ReplyFormat};

use super::{Body, Encoding, Read, Search, Service, count, limit};
use crate::{
    activity::{Stamp, TextHash},
    error::{Error, Result},
    fields::{optional, required},
    identity::{Address, Caller, Id},
    limits::{
        PAGE_BYTES, RANKING_TIME, SEARCH_PASSAGES, SEARCH_RESULTS, SEARCH_TIME, TOOL_REPLY_BYTES,
    },
    query::SearchFilter,
    search::{Best, Corpus, Found, NewestGraphs, Question, Ranking, Scorer, Statistics},
};

/// How many passages or postings one step ranks. It takes a few milliseconds.
const STEP_POSTINGS: usize = 1 << 20;
/// The most passages of one result, unless `maxBytes` sets the room.
const DEFAULT_PASSAGES: usize = 3;

struct SearchRequest {
    question: Arc<Question>,
    /// The hash of an object id, if only that post is searched.
    post: Option<TextHash>,
    filter: SearchFilter,
    limit: usize,
    format: ReplyFormat,
    arrived: Instant,
}

pub enum Answer {
    Results(Body),
    /// The post to search is unseen, revoked or binary. The reply to its id alone says which.
    NoText(TextHash),
}

impl Service {
    pub async fn search(self: &Arc<Self>, caller: &Caller, request: Search) -> Result<Body> {
        let most_bytes = request.max_bytes.map_or(usize::MAX, count).min(PAGE_BYTES - 1);
        let passages_each = request.max_bytes.map_or(DEFAULT_PASSAGES, |_| SEARCH_PASSAGES);
        let format = ReplyFormat {
            most_bytes,
            passages_each,
            may_cut_names: false,
            encoding: Encoding::Plain,
        };
        self.find(caller, request, None, format).await?.into_body(format)
    }

    /// A question in a timeline's `reading`.
    pub(super) async fn ask(
        self: &Arc<Self>,
        caller: &Caller,
        request: Search,
        post: Option<TextHash>,
        encoding: Encoding,
    ) -> Result<Answer> {
        let format = ReplyFormat {
            most_bytes: TOOL_REPLY_BYTES,
            passages_each: SEARCH_PASSAGES,
            may_cut_names: true,
            encoding,
        };
        let outcome = self.find(caller, request, post, format).await?;
        match post.filter(|_| outcome.is_without_text) {
            Some(id) => Ok(Answer::NoText(id)),
            None => outcome.into_body(format).map(Answer::Results),
        }
    }

    async fn find(
        self: &Arc<Self>,
        caller: &Caller,
        request: Search,
        post: Option<TextHash>,
        format: ReplyFormat,
    ) -> Result<Outcome> {
        let request = Arc::new(SearchRequest {
            filter: filter(&request)?,
            question: Arc::new(Question::new(required("query", request.query.trim())?)),
            post,
            limit: limit(request.limit)?.unwrap_or(10).min(SEARCH_RESULTS),
            format,
            arrived: Instant::now(),
        });
        let search = async {
            let _alone = self.searches.lock((caller.member.clone(), caller.kind)).await;
            self.read(caller, |read| read.search(request.clone())).await
        };
        // The time may all go on waiting, for a tenant to open or for a turn.
        let outcome = match tokio::time::timeout(SEARCH_TIME, search).await {
            Ok(outcome) => outcome?,
            Err(_) => Outcome { is_incomplete: true, ..Outcome::default() },
        };
        if outcome.is_incomplete {
            self.store.metrics.incomplete_searches.inc();
            self.cache.note_incomplete_search();
        }
        Ok(outcome)
    }
}

fn filter(request: &Search) -> Result<SearchFilter> {
    let author = optional("author", &request.author)?;
    let is_actor = |address| match Address::parse(address) {
        Some(Address::Actor(account, _)) => Id::parse(account).is_some(),
        _ => false,
    };
    if !author.is_none_or(is_actor) {
        return Err(Error::invalid("`author` must be the id of an actor"));
    }
    let after = time("after", &request.after)?;
    let before = time("before", &request.before)?;
    Ok(SearchFilter { author: author.map(String::from), after, before })
}

fn time(field: &str, text: &str) -> Result<Option<Stamp>> {
    let invalid = || {
        Error::invalid(format!(
            "`{field}` must be a date such as 2026-03-01, or a time such as 2026-03-01T12:00:00Z"
        ))
    };
    (!text.is_empty()).then(|| Stamp::parse_date_or_time(text).ok_or_else(invalid)).transpose()
}

impl SearchRequest {
    fn is_late(&self) -> bool {
        self.arrived.elapsed() >= RANKING_TIME
    }
}

impl Read {
    async fn search(mut self, request: Arc<SearchRequest>) -> Result<Outcome> {
        let (mut corpus, is_indexed) = self.gather(&request).await?;
        if request.post.is_some() && is_indexed && !corpus.has_text() {
            return Ok(Outcome { is_without_text: true, ..Outcome::default() });
        }
        let statistics = self.count_terms(&mut corpus, &request).await;
        let ranking = Ranking::new(&statistics);
        let is_scored = self.score(&mut corpus, &ranking, &request).await;
        let mut graphs = self.newest_graphs(&corpus).await;
        let (best, more) = self.best(&corpus, &mut graphs, &request).await;

        let is_incomplete = !is_indexed || !is_scored;
        let mut outcome = Outcome { more, is_incomplete, ..Outcome::default() };
        // Otherwise the reader may have a word in a claim that was not searched.
        if !is_incomplete && request.post.is_none() {
            outcome.unmatched = statistics.unmatched();
        }
        let matches = best.into_iter().map(|found| (found, corpus.matches(found, &mut graphs)));
        self.quote(matches.collect(), &corpus, &ranking, &request, &mut outcome).await?;
        Ok(outcome)
    }

    async fn count_terms(&mut self, corpus: &mut Corpus, request: &SearchRequest) -> Statistics {
        let mut statistics = Statistics::new(request.question.clone());
        for reader in &mut corpus.readers {
            self.pace(statistics.add(reader), STEP_POSTINGS).await;
            for asked in 0..statistics.part_count() {
                self.pace(statistics.check_match(reader, asked), STEP_POSTINGS).await;
            }
        }
        statistics
    }

    /// Scores each segment. Returns whether there was time for all of them.
    async fn score(
        &mut self,
        corpus: &mut Corpus,
        ranking: &Ranking,
        request: &SearchRequest,
    ) -> bool {
        let mut is_in_time = true;
        for reader in &mut corpus.readers {
            let mut scorer = Scorer::new(ranking, reader);
            while is_in_time && let Some(postings) = scorer.advance() {
                self.pace(postings, STEP_POSTINGS).await;
                is_in_time = !request.is_late();
            }
        }
        is_in_time
    }

    async fn newest_graphs(&mut self, corpus: &Corpus) -> NewestGraphs {
        let mut newest = NewestGraphs::default();
        let claims = corpus.graphs();
        if !claims.is_empty() {
            let claims = self.next_step().await.view().newest_first(claims);
            for (entry, member, address) in claims {
                let count = newest.add(entry, member, corpus.passages(address).map(|it| it.0));
                self.pace(32 * count, STEP_POSTINGS).await;
            }
        }
        newest
    }

    /// The claims to show, and whether any were left out.
    async fn best(
        &mut self,
        corpus: &Corpus,
        graphs: &mut NewestGraphs,
        request: &SearchRequest,
    ) -> (Vec<Found>, bool) {
        let mut best = Best::new(request.limit);
        let mut readers = (0..corpus.readers.len()).rev().peekable();
        loop {
            let guard = self.next_step().await;
            let view = guard.view();
            let passes = view.search_matcher(&request.filter);
            let is_older = |a, b| view.is_older(a, b);
            let mut work = 0;
            while let Some(reader) = readers.next_if(|_| work < STEP_POSTINGS / 4) {
                work += corpus.offer(reader, graphs, &mut best, &passes, &is_older);
            }
            if readers.peek().is_none() {
                return best.finish(&is_older);
            }
        }
    }
}
