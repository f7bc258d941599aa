//! `search`: gather the reader's live claims, index those that no segment has, rank, and quote.

mod indexes;
mod results;

use std::{collections::VecDeque, mem, sync::Arc};

pub use indexes::SearchIndexes;

use super::{AfterStep, Body, Look, Read, Search, Service, Steps, count, limit};
use crate::{
    error::{Error, Result},
    fields::required,
    identity::Caller,
    limits::{PAGE_BYTES, SEARCH_BUDGET, SEARCH_RESULTS, SMALL_BYTES, STEP_BYTES},
    query::{Remembered, View},
    reduce::Position,
    search::{Memory, Question, Ranking, Segment, SegmentBuilder},
    store::LogReader,
};
use results::{EMPTY_REPLY, Quoting};

/// Each search after a write adds a small segment. Past this many, they are built again as one.
const SMALL_SEGMENTS: usize = 16;
/// How many segments one step ranks. It takes a few milliseconds.
const STEP_SEGMENTS: usize = 8;

impl Service {
    pub async fn search(self: &Arc<Self>, caller: &Caller, request: Search) -> Result<Body> {
        let question = Arc::new(Question::new(required("query", request.query.trim())?));
        let limit = limit(request.limit)?.unwrap_or(10).min(SEARCH_RESULTS);
        let most_bytes = request.max_bytes.map_or(usize::MAX, count).min(PAGE_BYTES - 1);
        if most_bytes < EMPTY_REPLY.len() {
            return Err(Error::invalid(format!(
                "`maxBytes` must be at least {}",
                EMPTY_REPLY.len()
            )));
        }
        self.read(caller, |read| read.search(question.clone(), limit, most_bytes)).await
    }
}

impl Read<'_> {
    async fn search(
        mut self,
        question: Arc<Question>,
        limit: usize,
        most_bytes: usize,
    ) -> Result<Body> {
        // What a search holds while it works grows with what it covers.
        let log_bytes = self.tenant.index().await?.facts.log_bytes() as usize;
        let working_bytes = log_bytes.saturating_mul(4).clamp(SMALL_BYTES, SEARCH_BUDGET / 8);
        self.portion = Some(self.service.searches.take(self.payer, working_bytes).await?);
        let memory = self.memory().await?;
        let ranking = self.rank(Ranking::new(memory, question)).await?;
        let quoting = self.step(move |look, _| {
            drop(look);
            Ok(Quoting::new(&ranking, limit, most_bytes))
        });
        let quoting = quoting.await?;
        let reply = self.run(quoting).await?;
        Ok(self.reply(vec![reply.into()]))
    }

    async fn memory(&mut self) -> Result<Arc<Memory>> {
        let (indexes, index) = (&self.service.search_indexes, self.tenant.index().await?);
        let view = View::new(&index, self.caller);
        let (reader, edition) = (view.reader_name(), view.edition());
        drop(index);
        if let Some(memory) = indexes.memory(&self.tenant, reader.clone(), edition) {
            return Ok(memory);
        }
        let memory = Arc::new(self.run(Gathering::default()).await?);
        indexes.keep_memory(&self.tenant, reader, edition, memory.clone());
        Ok(memory)
    }

    async fn rank(&mut self, mut ranking: Ranking) -> Result<Ranking> {
        let (indexes, tenant) = (&self.service.search_indexes, self.tenant.clone());
        let (mut last_seen, mut small) = (0, Vec::new());
        while !ranking.is_complete() {
            let mut segments = indexes.segments(&tenant, last_seen, STEP_SEGMENTS);
            if segments.is_empty() {
                let _alone = indexes.building.lock(tenant.id.clone()).await;
                if !indexes.segments(&tenant, last_seen, STEP_SEGMENTS).is_empty() {
                    continue;
                }
                let claims = ranking.next_to_index().into();
                let segment =
                    Arc::new(self.run(Building { claims, builder: Default::default() }).await?);
                segments.push((indexes.keep_segment(&tenant, segment.clone()), segment));
            }
            last_seen = segments.last().map_or(last_seen, |(number, _)| *number);
            let take_in = self.step(move |look, _| {
                drop(look);
                segments.retain(|(_, segment)| ranking.take_in(segment) > 0);
                Ok((ranking, segments))
            });
            (ranking, segments) = take_in.await?;
            segments.iter().for_each(|(number, _)| indexes.note_use(&tenant, *number));
            small
                .extend(segments.iter().filter(|(_, it)| it.is_small()).map(|(number, _)| *number));
        }
        if small.len() > SMALL_SEGMENTS {
            small.into_iter().for_each(|number| indexes.discard(&tenant, number));
        }
        Ok(ranking)
    }
}

#[derive(Default)]
struct Gathering {
    claims: Vec<Remembered>,
    cursor: Option<Position>,
}

impl Steps for Gathering {
    type Output = Memory;

    fn step(&mut self, look: Look, _: &mut LogReader) -> Result<AfterStep<Memory>> {
        let picked = look.view().remembered(self.cursor.as_ref());
        drop(look);
        self.claims.extend(picked.entries);
        self.cursor = picked.resume;
        Ok(match self.cursor {
            Some(_) => AfterStep::More,
            None => AfterStep::Done(Memory::new(mem::take(&mut self.claims))),
        })
    }
}

struct Building {
    claims: VecDeque<Remembered>,
    builder: SegmentBuilder,
}

impl Steps for Building {
    type Output = Segment;

    fn step(&mut self, look: Look, log: &mut LogReader) -> Result<AfterStep<Segment>> {
        drop(look);
        if self.claims.is_empty() || self.builder.is_full() {
            return Ok(AfterStep::Done(mem::take(&mut self.builder).finish()));
        }
        // Indexing a byte costs far more than copying one.
        let mut read = 0;
        while let Some(claim) = self.claims.pop_front_if(|_| read < STEP_BYTES / 4) {
            let (_, object, _) = log.activity(claim.span)?.into_shown();
            self.builder.add(claim, &object);
            read += claim.span.len as usize;
        }
        Ok(AfterStep::More)
    }
}
