//! An open tenant: its shards, and the index of what they hold.
//!
//! The unit is the tenant because tenant-wide posts cross subscriptions.

use std::{
    io,
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use hashbrown::{HashMap, HashSet};
use parking_lot::Mutex;
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use super::{
    Files,
    layout::shard_path,
    queue::Queued,
    room::BatchRoom,
    shard::{Invalidation, LineCounts, Shard},
};
use crate::{
    error::{Result, bail},
    identity::Id,
    index::Index,
    metrics::Metrics,
    reduce::ShardNo,
    signing::{Signed, Verified},
    sync::{Requester, Threads},
};

/// A writer lets readers in once it has held the index for this long.
const LONGEST_HOLD: Duration = Duration::from_millis(2);

pub type IndexGuard = OwnedRwLockReadGuard<Index>;

pub struct Tenant {
    pub id: Id,
    files: Arc<Files>,
    metrics: Arc<Metrics>,
    threads: Threads,
    /// Holds only synced lines. The lock is async, so a waiting reader does not block a thread.
    index: Arc<RwLock<Index>>,
    shards: parking_lot::RwLock<Shards>,
    line_counts: Mutex<LineCounts>,
    invalidation: Invalidation,
    is_being_tidied: AtomicBool,
    full_members: Mutex<HashSet<Id>>,
}

pub struct Shards {
    files: Arc<Files>,
    by_no: HashMap<ShardNo, Arc<Shard>>,
    by_subscription: HashMap<String, Arc<Shard>>,
    invalidation: Invalidation,
}

impl Shards {
    pub fn new(files: Arc<Files>) -> Self {
        let invalidation = Invalidation::default();
        Self { files, by_no: HashMap::new(), by_subscription: HashMap::new(), invalidation }
    }

    pub fn add(&mut self, index: &mut Index, subscription: &str, path: String) -> Arc<Shard> {
        let no = index.facts.add_shard(subscription);
        let shard = Shard::new(self.files.clone(), path, no, self.invalidation.clone());
        self.by_no.insert(shard.no, shard.clone());
        self.by_subscription.insert(subscription.to_owned(), shard.clone());
        shard
    }
}

impl Tenant {
    pub(super) fn new(
        id: Id,
        index: Index,
        shards: Shards,
        line_counts: LineCounts,
        metrics: Arc<Metrics>,
        threads: Threads,
    ) -> Arc<Self> {
        Arc::new(Self {
            id,
            files: shards.files.clone(),
            metrics,
            threads,
            index: Arc::new(index.into()),
            invalidation: shards.invalidation.clone(),
            shards: shards.into(),
            line_counts: line_counts.into(),
            is_being_tidied: false.into(),
            full_members: Mutex::default(),
        })
    }

    /// Locks the index for reading. If the tenant is invalidated it fails: ask the store again.
    pub async fn index(&self) -> io::Result<IndexGuard> {
        let index = self.index.clone().read_owned().await;
        self.invalidation().map_or(Ok(index), |cause| Err(io::Error::other(cause.to_owned())))
    }

    /// As [`Self::index`], but returns `None` instead of waiting or failing.
    pub fn try_index(&self) -> Option<IndexGuard> {
        self.index.clone().try_read_owned().ok().filter(|_| self.invalidation().is_none())
    }

    /// Why the tenant was invalidated, if it was.
    pub fn invalidation(&self) -> Option<&str> {
        self.invalidation.get().map(String::as_str)
    }

    pub(super) fn invalidate(&self, cause: &str) {
        self.invalidation.get_or_init(|| cause.to_owned());
    }

    /// The accounts whose latest attempt to add data exceeded their quota or share of the disk.
    pub fn full_members(&self) -> Vec<Id> {
        self.full_members.lock().iter().cloned().collect()
    }

    pub fn set_full(&self, account: &Id, is_full: bool) {
        let mut full = self.full_members.lock();
        let _ = if is_full { full.insert(account.clone()) } else { full.remove(account) };
    }

    pub fn line_counts(&self) -> LineCounts {
        *self.line_counts.lock()
    }

    pub fn has_no_shards(&self) -> bool {
        self.shards.read().by_no.is_empty()
    }

    pub(super) fn shards(&self) -> Vec<Arc<Shard>> {
        self.shards.read().by_no.values().cloned().collect()
    }

    pub(super) fn shard(&self, no: ShardNo) -> io::Result<Arc<Shard>> {
        let Some(shard) = self.shards.read().by_no.get(&no).cloned() else {
            bail!("the index names a shard that is not open")
        };
        Ok(shard)
    }

    /// Tries to mend every shard that needs it. It blocks.
    pub fn mend(&self) {
        for error in self.shards().iter().filter_map(|shard| shard.mend().err()) {
            tracing::error!(%error, "could not mend the end of a log");
        }
    }

    pub fn failed_shards(&self) -> Vec<String> {
        self.shards().iter().filter(|it| it.is_failed()).map(|it| it.path.clone()).collect()
    }

    /// The shard of a subscription. Its file is made by its first write.
    pub async fn shard_of(&self, subscription: &Id) -> ShardNo {
        let known = |shards: &Shards| Some(shards.by_subscription.get(subscription.as_str())?.no);
        if let Some(no) = known(&self.shards.read()) {
            return no;
        }
        let mut index = self.index.write().await;
        let mut shards = self.shards.write();
        let path = shard_path(&self.id, subscription);
        known(&shards).unwrap_or_else(|| shards.add(&mut index, subscription.as_str(), path).no)
    }

    /// Appends the lines, and returns them once they are synced and indexed. Writes that arrive
    /// during one fsync share the next. Dropping the future does not cancel a queued write.
    pub async fn append(
        self: &Arc<Self>,
        shard: ShardNo,
        lines: Vec<Signed>,
    ) -> Result<Vec<Signed>> {
        let shard = self.shard(shard)?;
        let start_writer = || self.clone().write_next_batch(shard.clone());
        shard.queue.push(lines, start_writer)?.await.map_err(io::Error::other)?
    }

    /// Writes one batch and queues for a thread again, so a busy shard cannot monopolize a thread.
    fn write_next_batch(self: Arc<Self>, shard: Arc<Shard>) {
        let threads = self.threads.clone();
        let requester = Requester::within(&self.id, shard.no);
        let tenant = self.clone();
        let written = shard.clone();
        let write = move || {
            let batch = written.queue.take();
            let commit =
                || batch.commit(|it| tenant.give_room(it), |it| tenant.commit(&written, it));
            // A panic fails its own batch, and must not leave the shard without a writer.
            let _ = panic::catch_unwind(AssertUnwindSafe(commit));
        };
        threads.spawn(requester, write, move || {
            if shard.queue.needs_writer_still() {
                self.write_next_batch(shard);
            }
        });
    }

    fn give_room(&self, writes: &[Queued]) -> io::Result<Vec<Result<()>>> {
        let mut room = BatchRoom::new(&self.files)?;
        let index = self.index.blocking_read();
        Ok(writes.iter().map(|write| room.take(&index.facts, write.as_ref())).collect())
    }

    fn commit(self: &Arc<Self>, shard: &Shard, verified: &Verified<Queued>) -> io::Result<()> {
        let started = Instant::now();
        let spans = shard.append(verified)?;
        self.metrics.sync_seconds.observe(started.elapsed().as_secs_f64());
        self.metrics.batch_activities.observe(spans.len() as f64);
        self.line_counts.lock().activities += spans.len() as u64;

        let mut writes = verified.writes().iter().peekable();
        let mut spans = spans.into_iter();
        while writes.peek().is_some() {
            let is_untidy = self.change_index(&mut self.index.blocking_write(), |index| {
                let locked = Instant::now();
                // Unlock only between writes, so that readers see all the lines of a write or none.
                for write in writes.by_ref() {
                    let lines = write.as_ref().iter().zip(&mut spans);
                    lines.for_each(|(line, span)| index.apply(line.event(), span));
                    if locked.elapsed() > LONGEST_HOLD {
                        break;
                    }
                }
                index.tidy()
            })?;
            if is_untidy && !self.is_being_tidied.swap(true, SeqCst) {
                tokio::spawn(self.clone().tidy());
            }
        }
        Ok(())
    }

    /// Runs `change`. A panic would leave the index half changed, so it invalidates the tenant
    /// before any reader gets the lock. The next request folds the logs again.
    fn change_index<T>(
        &self,
        index: &mut Index,
        change: impl FnOnce(&mut Index) -> T,
    ) -> io::Result<T> {
        panic::catch_unwind(AssertUnwindSafe(|| change(index))).map_err(|_| {
            let cause =
                format!("the index of tenant {} failed while it was being changed", self.id);
            io::Error::other(self.invalidation.get_or_init(|| cause).clone())
        })
    }

    async fn tidy(self: Arc<Self>) {
        loop {
            tokio::time::sleep(LONGEST_HOLD).await;
            let mut index = self.index.write().await;
            if !matches!(self.change_index(&mut index, Index::tidy), Ok(true)) {
                return self.is_being_tidied.store(false, SeqCst);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, thread};

    use super::*;
    use crate::{
        limits::Capacity,
        reduce::Admission,
        store::{Folder, Store, disk::RealDisk},
    };

    fn store_in(root: &tempfile::TempDir) -> (Arc<Store>, Id) {
        let files = Files::open(Folder::new(Arc::new(RealDisk), root.path()), None).unwrap();
        let store =
            Store::new(files, Admission::Hold, Capacity::within(1024), Metrics::new().into());
        (store, Id::parse("a").unwrap())
    }

    async fn write(tenant: Arc<Tenant>) -> bool {
        let shard = tenant.shard_of(&tenant.id).await;
        tenant.append(shard, vec![Signed::example(1)]).await.is_ok()
    }

    /// The runtime has one thread, so a write that blocked the thread would deadlock.
    #[test]
    fn writes_wait_for_a_slow_read_without_keeping_their_thread() {
        let (done, outcome) = mpsc::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        thread::spawn(move || done.send(runtime.block_on(write_during_slow_reads())));
        assert_eq!(outcome.recv_timeout(Duration::from_secs(30)), Ok(6));
    }

    /// Returns how many activities the tenant has afterwards.
    async fn write_during_slow_reads() -> u64 {
        let root = tempfile::tempdir().unwrap();
        let (store, id) = store_in(&root);
        let tenant = store.tenant(&id).await.unwrap();
        // In the first round the shard is new.
        for _ in 0..2 {
            let slow_read = tenant.index().await;
            let mut writes = Vec::new();
            for _ in 0..3 {
                writes.push(tokio::spawn(write(tenant.clone())));
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            assert!(!writes.iter().any(|write| write.is_finished()));
            drop(slow_read);
            for write in writes {
                assert!(write.await.unwrap());
            }
        }
        tenant.line_counts().activities
    }

    #[tokio::test]
    async fn after_a_panic_the_half_changed_index_serves_nobody_and_the_log_is_folded_again() {
        let root = tempfile::tempdir().unwrap();
        let (store, id) = store_in(&root);
        let old = store.tenant(&id).await.unwrap();
        assert!(write(old.clone()).await);
        let half_change = |index: &mut Index| {
            *index = Index::new("a", Admission::Hold);
            panic!("a fault in the fold")
        };
        assert!(old.change_index::<()>(&mut *old.index.write().await, half_change).is_err());
        assert!(old.index().await.is_err() && !write(old.clone()).await);

        let new = store.tenant(&id).await.unwrap();
        assert!(new.index().await.unwrap().facts.has_lines_by("b") && write(new.clone()).await);
        assert_eq!(new.line_counts().activities, 2);
    }
}
