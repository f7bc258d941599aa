//! Opening a tenant: folding its logs into an index, a step at a time.
//!
//! Each step takes a turn of its own, so a long log does not keep a short one waiting.

use std::{io, sync::Arc, time::Instant};

use parking_lot::Mutex;

use super::{
    PauseSwitch, Store, Tenant,
    copies::LogFile,
    ledger::Erased,
    shard::{LineCounts, Parsed, Reading, Shard},
    tenant::Shards,
};
use crate::{
    error::bail,
    identity::Id,
    index::Index,
    limits::{KIB, STEP_BYTES},
    sync::Requester,
};

/// Starting on a log syncs it, which counts as much towards a step as reading this many bytes.
const LOG_BYTES: usize = 32 * KIB;

/// A tenant's place in the store, whether it is open or not.
#[derive(Default)]
pub struct TenantState {
    /// A invalidated tenant stays here until another has been opened in its place.
    tenant: Mutex<Option<Arc<Tenant>>>,
    /// When and why the last try failed, unless one has succeeded since.
    failure: Mutex<Option<(Instant, String)>>,
    one_at_a_time: tokio::sync::Mutex<()>,
}

impl TenantState {
    fn serving(&self) -> Option<Arc<Tenant>> {
        self.tenant.lock().clone().filter(|tenant| tenant.invalidation().is_none())
    }

    /// Whether to keep this state. A tenant with no logs is forgotten once no request uses it.
    fn is_needed(self: &Arc<Self>) -> bool {
        let is_used =
            |tenant: &Arc<Tenant>| Arc::strong_count(tenant) > 1 || !tenant.has_no_shards();
        Arc::strong_count(self) > 1 || self.tenant.lock().as_ref().is_some_and(is_used)
    }
}

impl Store {
    /// Opens a tenant on its first use, and again after it was invalidated.
    pub async fn tenant(self: &Arc<Self>, id: &Id) -> io::Result<Arc<Tenant>> {
        let opening = self.tenants.lock().entry(id.clone(), |it| it.is_needed()).clone();
        if let Some(tenant) = opening.serving() {
            return Ok(tenant);
        }
        // It is a task of its own, so that the work is not lost if its first caller gives up.
        let (store, id, asked) = (self.clone(), id.clone(), Instant::now());
        let open = async move {
            let _alone = opening.one_at_a_time.lock().await;
            if let Some(tenant) = opening.serving() {
                return Ok(tenant);
            } else if let Some((_, cause)) =
                opening.failure.lock().as_ref().filter(|it| it.0 > asked)
            {
                // Requests that waited for a failed attempt get its error, and do not each try
                // again.
                bail!("{cause}");
            }
            let invalidated = opening.tenant.lock().clone();
            let opened = store.open(id, invalidated).await;
            *opening.failure.lock() =
                opened.as_ref().err().map(|it| (Instant::now(), it.to_string()));
            opened.inspect(|tenant| *opening.tenant.lock() = Some(tenant.clone()))
        };
        tokio::spawn(open).await.map_err(io::Error::other)?
    }

    pub fn open_tenants(&self) -> Vec<Arc<Tenant>> {
        let tenants = self.tenants.lock();
        tenants.values().filter_map(|it| it.serving()).filter(|it| !it.has_no_shards()).collect()
    }

    /// Sentences for the operator about tenants that could not be opened.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |it: &Arc<TenantState>| {
            it.failure.lock().clone().map(|(_, it)| format!("a tenant cannot be opened: {it}"))
        };
        self.tenants.lock().values().filter_map(warning).collect()
    }

    async fn open(
        self: &Arc<Self>,
        id: Id,
        invalidated: Option<Arc<Tenant>>,
    ) -> io::Result<Arc<Tenant>> {
        let (threads, requester) = (&self.reading_threads, Requester::within(&id, ()));
        let (started, store, tenant) = (Instant::now(), self.clone(), id.clone());
        let (shards, mut parser, mut index) =
            threads.run(requester, move || store.begin(&tenant, invalidated.as_deref())).await?;

        // One step is parsed while the one before is applied, since the two take about as long.
        let mut events: Vec<Parsed> = Vec::new();
        // A tenant with no logs needs no further turn.
        let mut is_done = parser.is_done() && index.finish_opening();
        while !is_done {
            let is_last = parser.is_done();
            let apply = threads.run(requester, move || {
                for parsed in &events {
                    match parsed {
                        Parsed::Event(event, span) => index.apply(event, *span),
                        Parsed::Damage(shard, suspicion) => {
                            index.facts.apply_damage(*shard, suspicion)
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

        let (activities, took) = (parser.line_counts.activities, started.elapsed());
        self.metrics.damaged_lines.inc_by(parser.line_counts.damaged_lines);
        let tenant = Tenant::new(self, id, *index, shards, parser.line_counts);
        if !tenant.failed_shards().is_empty()
            && let Ok(_writing) = self.pause.enter()
        {
            let torn = tenant.clone();
            let mend = move || {
                torn.mend();
                io::Result::Ok(())
            };
            self.writing_threads.run(requester, mend).await?;
        }
        tracing::debug!(tenant = %tenant.id, activities, ?took, "opened");
        Ok(tenant)
    }

    fn erased(&self) -> io::Result<Arc<Erased>> {
        let mut known = self.erased.lock();
        match &*known {
            Some(erased) => Ok(erased.clone()),
            None => Ok(known.insert(Arc::new(Erased::read(&self.files)?)).clone()),
        }
    }

    /// Lists the logs. It blocks.
    fn begin(
        &self,
        id: &Id,
        invalidated: Option<&Tenant>,
    ) -> io::Result<(Shards, Parser, Box<Index>)> {
        if let Some(invalidated) = invalidated {
            tracing::warn!(tenant = %id, cause = invalidated.invalidation(), "reading a tenant's logs again");
            // This also waits for its last writes, which the new fold must see whole.
            for shard in invalidated.shards().iter().filter(|shard| shard.synced_len() > 0) {
                if self.files.folder.stat(&shard.path)?.is_none_or(|stat| stat.len == 0) {
                    bail!(
                        "{} had lines and is now empty or gone; put it back, or restart",
                        shard.path
                    );
                }
            }
        }
        let (mut index, mut shards) = (Index::new(id.as_str(), self.admission), Shards::default());
        let add = |LogFile { path, subscription }| {
            shards.add(&self.files, &mut index, &subscription, path)
        };
        let mut unread: Vec<_> = self.files.logs_of(id)?.into_iter().map(add).collect();
        unread.reverse();
        Ok((
            shards,
            Parser {
                unread,
                reading: None,
                erased: self.erased()?,
                pause: self.pause.clone(),
                line_counts: LineCounts::default(),
            },
            index.into(),
        ))
    }
}

struct Parser {
    /// The last is read first.
    unread: Vec<Arc<Shard>>,
    reading: Option<Reading>,
    erased: Arc<Erased>,
    pause: PauseSwitch,
    line_counts: LineCounts,
}

impl Parser {
    fn is_done(&self) -> bool {
        self.unread.is_empty()
    }

    fn step(&mut self) -> io::Result<Vec<Parsed>> {
        let (mut events, mut bytes) = (Vec::new(), 0);
        // Two threads meet after each step, so steps as short as a read's would be slower.
        while bytes < 2 * STEP_BYTES
            && let Some(shard) = self.unread.last()
        {
            let Some(reading) = &mut self.reading else {
                (self.reading, bytes) = (Some(shard.begin_reading()?), bytes + LOG_BYTES);
                continue;
            };
            if let Some(len) =
                shard.read_line(reading, &self.erased, &mut self.line_counts, &mut events)?
            {
                bytes += len;
                continue;
            }
            // A paused store is not written to.
            if let (Some(reading), Ok(_writing)) = (self.reading.take(), self.pause.enter()) {
                shard.record(reading);
            }
            self.unread.pop();
        }
        Ok(events)
    }
}
