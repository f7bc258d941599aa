//! The async shell around the pure core. It waits, locks, asks the proxy and touches the disk,
//! and it decides nothing: that is for `rules` and `visibility`.

pub mod read;
pub mod write;

use std::{sync::Arc, time::Duration};

use crate::{
    config::Settings,
    error::Result,
    identity::{Id, Kind, Member},
    limits::{Capacity, INDEX_BUILDS, REPLY_BUDGET, SMALL_BYTES},
    membership::Membership,
    metrics::Metrics,
    net::Client,
    store::{Files, Store},
    sync::{Budget, Locks, Requester, Threads},
};

pub struct Service {
    pub store: Arc<Store>,
    pub membership: Membership,
    max_blob_bytes: u64,
    member_quota_bytes: Option<u64>,
    recent_uploads: write::Uploads,
    /// The locks that writes take, keyed by tenant.
    locks: Locks<(Id, write::LockKey)>,
    cursors: read::CursorCipher,
    pub cache: read::Cache,
    /// A reader's searches run one at a time, so that one reader cannot take all the memory.
    searches: Locks<(Member, Kind)>,
    /// Held by a reader's indexer that has outlasted its search.
    indexers: Locks<(Member, Kind)>,
    index_builds: Budget,
    writes: Budget,
    uploads: Budget,
    large_upload_threads: Threads,
    downloads: Budget,
    pub replies: Budget,
}

impl Service {
    pub fn new(
        files: Files,
        settings: &Settings,
        capacity: Capacity,
        metrics: &Arc<Metrics>,
    ) -> Arc<Self> {
        let proxy = Client::new(settings.proxy.clone(), settings.token.expose());
        Arc::new(Self {
            store: Store::new(files, settings.admission, capacity, metrics.clone()),
            membership: Membership::new(proxy, capacity.questions, metrics.clone()),
            max_blob_bytes: settings.max_blob_bytes,
            member_quota_bytes: settings.member_quota_bytes,
            recent_uploads: Default::default(),
            locks: Locks::default(),
            cursors: read::CursorCipher::new(settings.token.expose()),
            cache: read::Cache::new(settings.search_bytes),
            searches: Locks::default(),
            indexers: Locks::default(),
            index_builds: Budget::new("search indexes", INDEX_BUILDS),
            writes: Budget::new("writes", capacity.writes),
            uploads: Budget::new("uploads", capacity.uploads),
            large_upload_threads: Threads::new("uploads", capacity.large_upload_threads),
            downloads: Budget::new("downloads", capacity.downloads),
            replies: Budget::new("large replies", REPLY_BUDGET),
        })
    }

    /// Gives back the memory of tenants that are idle. It blocks.
    pub fn close_idle(&self, idle: Duration) {
        if self.store.close_idle(idle) > 0 {
            self.cache.forget_closed_tenants();
            mimalloc::collect(true);
        }
    }

    /// Drops every cached copy of erased data. It blocks.
    pub fn forget_erased(&self) {
        self.cache.forget_texts();
        self.cache.forget_closed_tenants();
        self.close_idle(Duration::MAX);
    }

    /// Runs work on `bytes` bytes here if that is quick, and otherwise off the async workers.
    pub async fn compute<T: Send + 'static>(
        &self,
        requester: Requester,
        bytes: usize,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if bytes <= SMALL_BYTES {
            work()
        } else {
            self.store.writing_threads.run(requester, work).await
        }
    }
}
