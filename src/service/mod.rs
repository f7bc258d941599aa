//! The async shell around the pure core. It waits, locks, asks the proxy and touches the disk,
//! and it decides nothing: that is for `rules` and `visibility`.

pub mod read;
pub mod write;

use std::{sync::Arc, time::Duration};

use crate::{
    error::Result,
    identity::Id,
    limits::{Capacity, REPLY_BUDGET, SMALL_BYTES},
    membership::Membership,
    store::Store,
    sync::{Budget, Locks, Requester, Threads},
};

/// What the operator has set.
pub struct Options<'a> {
    pub max_blob_bytes: u64,
    pub member_quota_bytes: Option<u64>,
    pub search_bytes: u64,
    /// The cursors of `changes` are encrypted under a key that is derived from this.
    pub secret: &'a str,
}

pub struct Service {
    pub store: Arc<Store>,
    pub membership: Membership,
    max_blob_bytes: u64,
    member_quota_bytes: Option<u64>,
    recent_uploads: write::Uploads,
    /// By tenant.
    locks: Locks<(Id, write::LockKey)>,
    cursors: read::CursorCipher,
    search_indexes: read::SearchIndexes,
    writes: Budget,
    uploads: Budget,
    large_upload_threads: Threads,
    downloads: Budget,
    pub replies: Budget,
}

impl Service {
    pub fn new(
        store: Arc<Store>,
        membership: Membership,
        options: Options,
        capacity: Capacity,
    ) -> Self {
        Self {
            store,
            membership,
            max_blob_bytes: options.max_blob_bytes,
            member_quota_bytes: options.member_quota_bytes,
            recent_uploads: Default::default(),
            locks: Locks::default(),
            cursors: read::CursorCipher::new(options.secret),
            search_indexes: read::SearchIndexes::new(options.search_bytes),
            writes: Budget::new("writes", capacity.writes),
            uploads: Budget::new("uploads", capacity.uploads),
            large_upload_threads: Threads::new("uploads", capacity.large_upload_threads),
            downloads: Budget::new("downloads", capacity.downloads),
            replies: Budget::new("large replies", REPLY_BUDGET),
        }
    }

    /// Gives back the memory of tenants that are idle, or that an erasure has closed. It blocks.
    pub fn close_idle(&self, idle: Duration) {
        let closed = self.store.close_idle(idle);
        self.search_indexes.forget_closed_tenants();
        if closed > 0 {
            mimalloc::collect(true);
        }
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
