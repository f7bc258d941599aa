//! `search`: gather the reader's live claims, index those that no segment has, rank, and quote.

mod indexes;
mod results;

use std::sync::Arc;

pub use indexes::SearchIndexes;

use super::{Body, Read, Search, Service, count, limit};
use crate::{
    error::{Error, Result},
    fields::required,
    identity::Caller,
    limits::{PAGE_BYTES, SEARCH_RESULTS, SEARCH_WORKING_BYTES, SMALL_BYTES, STEP_BYTES},
    query::Remembered,
    search::{Memory, Question, Ranking, Segment, SegmentBuilder},
};
use results::EMPTY_REPLY;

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

impl Read {
    async fn search(
        mut self,
        question: Arc<Question>,
        limit: usize,
        most_bytes: usize,
    ) -> Result<Body> {
        // What a search holds while it works grows with what it covers.
        let log_bytes = self.next_step().await.view().log_bytes() as usize;
        let working_bytes = log_bytes.saturating_mul(4).clamp(SMALL_BYTES, SEARCH_WORKING_BYTES);
        self.reserve(working_bytes).await?;
        let memory = self.memory().await?;
        let ranking = self.rank(Ranking::new(memory, question)).await?;
        let reply = self.quote(&ranking, limit, most_bytes).await?;
        Ok(self.reply(vec![reply.into()]))
    }

    async fn memory(&mut self) -> Result<Arc<Memory>> {
        let (indexes, guard) = (&self.service.search_indexes, self.next_step().await);
        let (reader, edition) = (guard.view().reader_name(), guard.view().edition());
        drop(guard);
        if let Some(memory) = indexes.memory(&self.tenant, reader.clone(), edition) {
            return Ok(memory);
        }
        let (mut claims, mut cursor) = (Vec::new(), None);
        loop {
            let picked = self.next_step().await.view().remembered(cursor.as_ref());
            claims.extend(picked.entries);
            let Some(resume) = picked.resume else { break };
            cursor = Some(resume);
        }
        let memory = Arc::new(Memory::new(claims));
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
                let segment = Arc::new(self.build(ranking.next_to_index()).await?);
                segments.push((indexes.keep_segment(&tenant, segment.clone()), segment));
            }
            last_seen = segments.last().map_or(last_seen, |(number, _)| *number);
            self.next_step().await;
            segments.retain(|(_, segment)| ranking.take_in(segment) > 0);
            segments.iter().for_each(|(number, _)| indexes.note_use(&tenant, *number));
            small
                .extend(segments.iter().filter(|(_, it)| it.is_small()).map(|(number, _)| *number));
        }
        if small.len() > SMALL_SEGMENTS {
            small.into_iter().for_each(|number| indexes.discard(&tenant, number));
        }
        Ok(ranking)
    }

    async fn build(&self, claims: Vec<Remembered>) -> Result<Segment> {
        let (mut builder, mut claims) = (SegmentBuilder::default(), claims.into_iter().peekable());
        while claims.peek().is_some() && !builder.is_full() {
            self.next_step().await;
            // Indexing a byte costs far more than copying one.
            let (mut log, mut read) = (self.tenant.reader(), 0);
            while let Some(claim) = claims.next_if(|_| read < STEP_BYTES / 4) {
                builder.add(claim, &log.activity(claim.span)?.into_shown().1);
                read += claim.span.len as usize;
            }
        }
        self.next_step().await;
        Ok(builder.finish())
    }
}
