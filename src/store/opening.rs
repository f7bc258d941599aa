//! Opening a tenant: folding its logs into an index, a step at a time.
//!
//! Each step queues for a thread again, so a long log does not keep a short log waiting.

use std::{io, sync::Arc, time::Instant};

use super::{
    PauseSwitch, Store, Tenant,
    layout::shard_of,
    ledger::Erased,
    record::Gap,
    shard::{LineCounts, Parsed, Reading, Shard},
    tenant::Shards,
};
use crate::{
    identity::Id,
    index::Index,
    limits::{KIB, STEP_BYTES},
    sync::Requester,
};

/// The cost of the fsync that begins each log, counted as this many bytes of a step's budget.
const SYNC_COST_BYTES: usize = 32 * KIB;

/// The error for a log that has lost lines. Callers recognize it by its kind, `InvalidData`.
pub fn lost_lines(log: &str) -> io::Error {
    let sentence = format!("{log} has lost lines that it had; stop the service and run `restore`");
    io::Error::new(io::ErrorKind::InvalidData, sentence)
}

impl Store {
    pub(super) async fn open(
        self: &Arc<Self>,
        id: Id,
        invalidated: Option<Arc<Tenant>>,
    ) -> io::Result<Arc<Tenant>> {
        let requester = Requester::within(&id, ());
        let started = Instant::now();
        let store = self.clone();
        let tenant = id.clone();
        let begin = move || store.begin_opening(&tenant, invalidated.as_deref());
        let (shards, parser, index) = self.reading_threads.run(requester, begin).await?;
        let (Parser { line_counts, gaps, .. }, index) = self.fold(requester, parser, index).await?;
        self.metrics.damaged_lines.inc_by(line_counts.damaged_lines);
        // A lost line may have been a revoke or a block, so serving without it could show too much.
        for (shard, gap) in gaps {
            if !index.facts.can_tell(shard.no, gap.lines, gap.checksums.len()) {
                return Err(lost_lines(&shard.path));
            }
        }
        let threads = self.writing_threads.clone();
        let tenant = Tenant::new(id, *index, shards, line_counts, self.metrics.clone(), threads);
        if !tenant.failed_shards().is_empty()
            && let Ok(_writing) = self.pause.enter()
            && let Some(_unheld) = self.try_begin_writing(&tenant.id)
        {
            let torn = tenant.clone();
            let mend = move || {
                torn.mend();
                io::Result::Ok(())
            };
            self.writing_threads.run(requester, mend).await?;
        }
        let activities = line_counts.activities;
        tracing::debug!(tenant = %tenant.id, activities, took = ?started.elapsed(), "opened");
        Ok(tenant)
    }

    /// Parses each step while the previous step is applied, since the two take about as long.
    async fn fold(
        &self,
        requester: Requester,
        mut parser: Parser,
        mut index: Box<Index>,
    ) -> io::Result<(Parser, Box<Index>)> {
        let threads = &self.reading_threads;
        let mut events: Vec<Parsed> = Vec::new();
        // A tenant with no logs is finished here, without queuing for a thread again.
        let mut is_done = parser.is_done() && index.finish_opening();
        while !is_done {
            let is_last = parser.is_done();
            let apply = threads.run(requester, move || {
                for parsed in &events {
                    match parsed {
                        Parsed::Event(event, span) => index.apply(event, *span),
                        Parsed::Damage(shard, line, suspicions) => {
                            index.apply_damage(*shard, *line, suspicions)
                        }
                    }
                }
                io::Result::Ok((is_last && index.finish_opening(), index))
            });
            let parse = async {
                match is_last {
                    true => Ok((Vec::new(), parser)),
                    false => threads.run(requester, move || Ok((parser.step()?, parser))).await,
                }
            };
            ((is_done, index), (events, parser)) = tokio::try_join!(apply, parse)?;
        }
        Ok((parser, index))
    }

    fn erased(&self) -> io::Result<Arc<Erased>> {
        let mut known = self.erased.lock();
        match &*known {
            Some(erased) => Ok(erased.clone()),
            None => Ok(known.insert(Arc::new(Erased::read(&self.files)?)).clone()),
        }
    }

    /// Lists the tenant's logs, and returns their shards, a parser and an empty index. It blocks.
    fn begin_opening(
        &self,
        id: &Id,
        invalidated: Option<&Tenant>,
    ) -> io::Result<(Shards, Parser, Box<Index>)> {
        self.finish_erasure()?;
        if let Some(invalidated) = invalidated {
            tracing::warn!(tenant = %id, cause = invalidated.invalidation(), "reading a tenant's logs again");
            // `synced_len` waits for the old tenant's last writes, which the fold must see whole.
            for shard in invalidated.shards().iter().filter(|shard| shard.synced_len() > 0) {
                if self.files.folder.stat(&shard.path)?.is_none_or(|stat| stat.len == 0) {
                    return Err(lost_lines(&shard.path));
                }
            }
        }
        let mut index = Index::new(id.as_str(), self.admission);
        let mut shards = Shards::new(self.files.clone());
        let mut unread = Vec::new();
        for path in self.files.logs_of(id)? {
            // The name need not be an `Id`, because the Go service allowed others too.
            let (_, subscription) = shard_of(&path).unwrap_or_default();
            unread.push(shards.add(&mut index, subscription, path.clone()));
        }
        unread.reverse();
        let parser = Parser {
            unread,
            reading: None,
            erased: self.erased()?,
            pause: self.pause.clone(),
            line_counts: LineCounts::default(),
            gaps: Vec::new(),
        };
        Ok((shards, parser, index.into()))
    }
}

struct Parser {
    /// The logs that remain to be read, as a stack: the last is read first.
    unread: Vec<Arc<Shard>>,
    reading: Option<Reading>,
    erased: Arc<Erased>,
    pause: PauseSwitch,
    line_counts: LineCounts,
    gaps: Vec<(Arc<Shard>, Gap)>,
}

impl Parser {
    fn is_done(&self) -> bool {
        self.unread.is_empty()
    }

    fn step(&mut self) -> io::Result<Vec<Parsed>> {
        let mut events = Vec::new();
        let mut bytes = 0;
        // Steps are twice as long as a read's, since the two threads synchronize after each.
        while bytes < 2 * STEP_BYTES
            && let Some(shard) = self.unread.last()
        {
            let Some(reading) = &mut self.reading else {
                self.reading = Some(shard.begin_reading()?);
                bytes += SYNC_COST_BYTES;
                continue;
            };
            if let Some(len) =
                shard.read_line(reading, &self.erased, &mut self.line_counts, &mut events)?
            {
                bytes += len;
                continue;
            }
            // A paused store is not written to.
            let writing = self.pause.enter();
            if let Some(reading) = self.reading.take() {
                let gaps = shard.end_reading(reading, writing.is_ok());
                self.gaps.extend(gaps.into_iter().map(|gap| (shard.clone(), gap)));
            }
            self.unread.pop();
        }
        Ok(events)
    }
}
