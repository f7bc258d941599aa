//! What the store remembers of a tenant, and for how long.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::RwLock;

use super::Tenant;

/// The state that the store keeps for a tenant, whether it is open or not.
#[derive(Default)]
pub struct TenantState {
    /// An invalidated tenant stays here until another has been opened in its place.
    pub tenant: Mutex<Option<Arc<Tenant>>>,
    /// When and why the latest attempt to open the tenant failed, if it did.
    pub failure: Mutex<Option<(Instant, io::Error)>>,
    pub one_at_a_time: tokio::sync::Mutex<()>,
    /// Each write holds the read lock, and a [`super::Hold`] holds the write lock.
    pub writing: Arc<RwLock<()>>,
    pub last_used: Mutex<Option<Instant>>,
}

impl TenantState {
    pub fn serving(&self) -> Option<Arc<Tenant>> {
        self.tenant.lock().clone().filter(|tenant| tenant.invalidation().is_none())
    }

    pub fn is_needed(self: &Arc<Self>, idle: Duration) -> bool {
        let is_recent = self.last_used.lock().is_some_and(|at| at.elapsed() < idle);
        // Keep a tenant that failed to truncate a batch or lost a log: only it remembers that.
        let is_used = |it: &Arc<Tenant>| {
            Arc::strong_count(it) > 1
                || is_recent && !it.has_no_shards()
                || !it.failed_shards().is_empty()
                || it.invalidation().is_some() && self.failure.lock().is_some()
        };
        // `status` goes on naming a tenant that has lost lines, however long nobody asks for it.
        let has_lost_lines =
            |(_, error): &(_, io::Error)| error.kind() == io::ErrorKind::InvalidData;
        Arc::strong_count(self) > 1
            || self.failure.lock().as_ref().is_some_and(has_lost_lines)
            || self
                .tenant
                .lock()
                .as_ref()
                .map_or_else(|| is_recent && self.failure.lock().is_some(), is_used)
    }
}
