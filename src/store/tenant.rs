//! An open tenant: its shards, and the index of what they hold.
//!
//! The unit is the tenant because tenant-wide posts cross subscriptions.

use std::{
    collections::BTreeMap,
    io, mem,
    panic::{self, AssertUnwindSafe},
    sync::{Arc, mpsc},
    thread,
    time::Instant,
};

use parking_lot::Mutex;
use tokio::sync::{RwLock, RwLockReadGuard};

use super::{
    Files,
    disk::DiskFile,
    files::shard_path,
    listing::LogFile,
    queue::{Queue, Queued},
    shard::{Shard, Tally},
};
use crate::{
    activity::{Activity, Signed, Verified},
    error::bail,
    identity::{Address, Id},
    limits::SMALL_BYTES,
    metrics::Metrics,
    reduce::{Admission, Index, Name, Span},
};

pub struct Tenant {
    id: Id,
    files: Arc<Files>,
    metrics: Arc<Metrics>,
    /// Holds only what is synced. The lock is an async one, since a long scan or a growing table can
    /// hold it for many milliseconds, and the workers have other tenants to serve.
    index: RwLock<Index>,
    logs: parking_lot::RwLock<BTreeMap<Name, Arc<Log>>>,
    tally: Mutex<Tally>,
}

struct Log {
    shard: Shard,
    queue: Queue,
}

impl Log {
    fn new(shard: Shard) -> Arc<Self> {
        Arc::new(Self { shard, queue: Queue::default() })
    }
}

impl Tenant {
    /// Folds every shard. It blocks, and writes nothing.
    pub fn open(
        id: Id,
        files: Arc<Files>,
        metrics: Arc<Metrics>,
        admission: Admission,
    ) -> io::Result<Self> {
        let mut index = Index::new(id.as_str(), admission);
        let mut logs = BTreeMap::new();
        for LogFile { path, subscription } in files.logs_of(&id)? {
            let name = index.add_subscription(&subscription);
            logs.insert(name, Log::new(Shard::new(files.clone(), path, name)));
        }
        let tally = if logs.is_empty() { Tally::default() } else { fold(&logs, &mut index)? };
        metrics.damaged_lines.inc_by(tally.damaged_lines);
        Ok(Self { id, files, metrics, index: index.into(), logs: logs.into(), tally: tally.into() })
    }

    pub async fn index(&self) -> RwLockReadGuard<'_, Index> {
        self.index.read().await
    }

    /// For disk threads only.
    pub fn blocking_index(&self) -> RwLockReadGuard<'_, Index> {
        self.index.blocking_read()
    }

    pub fn tally(&self) -> Tally {
        *self.tally.lock()
    }

    pub fn has_no_shards(&self) -> bool {
        self.logs.read().is_empty()
    }

    /// Tries to mend every shard that needs it. It blocks.
    pub fn mend(&self) {
        let logs: Vec<_> = self.logs.read().values().cloned().collect();
        for error in logs.iter().filter_map(|log| log.shard.mend().err()) {
            tracing::error!(%error, "could not mend the end of a log");
        }
    }

    pub fn failed_shards(&self) -> Vec<String> {
        let logs = self.logs.read();
        logs.values()
            .filter(|log| log.shard.is_failed())
            .map(|log| log.shard.path.clone())
            .collect()
    }

    pub fn reader(&self) -> LogReader<'_> {
        LogReader { tenant: self, open: None }
    }

    /// Returns the records once they are on disk and in the index. Those that arrive during one
    /// sync share the next. Once the write is queued, dropping the future does not stop it.
    pub async fn append(
        self: &Arc<Self>,
        subscription: &Id,
        records: Vec<Signed>,
    ) -> io::Result<Vec<Signed>> {
        let log = self.log(subscription).await;
        let start_writer = || self.clone().write_next_batch(log.clone());
        log.queue.push(records, start_writer)?.await.map_err(io::Error::other)?
    }

    async fn log(&self, id: &Id) -> Arc<Log> {
        let subscription = id.as_str();
        let name = self.index().await.names.find(&Address::Subscription(subscription).text());
        if let Some(log) = self.logs.read().get(&name) {
            return log.clone();
        }
        let name = self.index.write().await.add_subscription(subscription);
        let path = shard_path(&self.id, id);
        let new = || Log::new(Shard::new(self.files.clone(), path, name));
        self.logs.write().entry(name).or_insert_with(new).clone()
    }

    /// Each batch asks for a disk thread anew, so that a busy shard cannot keep one to itself.
    fn write_next_batch(self: Arc<Self>, log: Arc<Log>) {
        tokio::task::spawn_blocking(move || {
            let commit = || log.queue.take().commit(|verified| self.commit(&log.shard, verified));
            // A panic fails its own batch, and must not leave the shard without a writer.
            let _ = panic::catch_unwind(AssertUnwindSafe(commit));
            if log.queue.needs_writer_still() {
                self.write_next_batch(log);
            }
        });
    }

    fn commit(&self, shard: &Shard, verified: &Verified<Queued>) -> io::Result<()> {
        let started = Instant::now();
        let spans = shard.append(verified)?;
        self.metrics.sync_seconds.observe(started.elapsed().as_secs_f64());
        self.metrics.batch_activities.observe(spans.len() as f64);
        self.tally.lock().activities += spans.len() as u64;

        let mut index = self.index.blocking_write();
        for (record, span) in verified.records().zip(spans) {
            if let Some(reference) = index.apply(record.activity(), span) {
                index.settle(reference);
            }
        }
        Ok(())
    }
}

/// This thread parses while a second applies, since the two take about as long.
fn fold(logs: &BTreeMap<Name, Arc<Log>>, index: &mut Index) -> io::Result<Tally> {
    thread::scope(|scope| {
        let (batches, parsed) = mpsc::sync_channel::<Vec<(Activity, Span)>>(16);
        let (applied, spent) = mpsc::channel();
        thread::Builder::new().spawn_scoped(scope, move || {
            let mut dangling = Vec::new();
            for batch in parsed {
                dangling.extend(
                    batch.iter().filter_map(|(activity, span)| index.apply(activity, *span)),
                );
                // Freeing it here would make the two threads fight over the allocator.
                let _ = applied.send(batch);
            }
            dangling.into_iter().for_each(|reference| index.settle(reference));
        })?;
        let (mut tally, mut batch, mut bytes) = (Tally::default(), Vec::new(), 0);
        for log in logs.values() {
            log.shard.fold(&mut tally, |mut activity, span| {
                activity.signature = None;
                activity.object.iter_mut().for_each(|object| object.content = String::new());
                batch.push((activity, span));
                bytes += span.len as usize;
                if bytes >= SMALL_BYTES {
                    // It fails only if the other thread has panicked, which the scope reports.
                    let _ = batches.send(mem::take(&mut batch));
                    spent.try_iter().for_each(drop);
                    bytes = 0;
                }
            })?;
        }
        let _ = batches.send(batch);
        Ok(tally)
    })
}

/// Reads lines back by their spans, with one file open at a time. It blocks.
pub struct LogReader<'a> {
    tenant: &'a Tenant,
    open: Option<(Name, Arc<Log>, Box<dyn DiskFile>)>,
}

impl LogReader<'_> {
    /// `None` if the line has been damaged since it was folded.
    pub fn read(&mut self, span: Span) -> io::Result<Option<Activity>> {
        let (name, log, file) = match self.open.take().filter(|open| open.0 == span.shard) {
            Some(open) => open,
            None => {
                let log = self.tenant.logs.read().get(&span.shard).cloned();
                let Some(log) = log else { bail!("the index names a shard that is not open") };
                let file = log.shard.open()?;
                (span.shard, log, file)
            }
        };
        let activity = log.shard.read(&*file, span);
        self.open = Some((name, log, file));
        activity
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::store::{Folder, disk::RealDisk};

    /// The runtime has one thread, so a wait that kept it would never end.
    #[test]
    fn writes_wait_for_a_slow_read_without_keeping_their_thread() {
        let (done, outcome) = mpsc::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        thread::spawn(move || done.send(runtime.block_on(write_during_slow_reads())));
        assert_eq!(outcome.recv_timeout(Duration::from_secs(30)), Ok(6));
    }

    /// Answers with how many activities the tenant then has.
    async fn write_during_slow_reads() -> u64 {
        let (root, id) = (tempfile::tempdir().unwrap(), Id::parse("a").unwrap());
        let files = Files::open(Folder::new(Arc::new(RealDisk), root.path()), None).unwrap();
        let tenant = Tenant::open(id.clone(), files.into(), Metrics::new().into(), Admission::Hold);
        let tenant = Arc::new(tenant.unwrap());
        let write = || {
            let (tenant, id) = (tenant.clone(), id.clone());
            tokio::spawn(async move { tenant.append(&id, vec![Signed::example(1)]).await.is_ok() })
        };
        // In the first round the shard is new.
        for _ in 0..2 {
            let (slow_read, mut writes) = (tenant.index().await, Vec::new());
            for _ in 0..3 {
                writes.push(write());
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            assert!(!writes.iter().any(|write| write.is_finished()));
            drop(slow_read);
            for write in writes {
                assert!(write.await.unwrap());
            }
        }
        tenant.tally().activities
    }
}
