//! Opens each tenant once, blocks its writes during an erasure, and closes it when it is idle.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard};

use super::{Store, Tenant, layout::ERASING, tenant_state::TenantState, transaction};
use crate::{
    error::{Error, Result, bail},
    identity::Id,
    limits::QUEUE_WAIT,
};

/// A guard for a write in flight. No [`Hold`] can begin while it exists.
pub struct Writing {
    _guard: OwnedRwLockReadGuard<()>,
    _state: Arc<TenantState>,
}

/// A guard that keeps a tenant's logs from changing. Writes wait, and reads continue.
pub struct Hold {
    _writing: OwnedRwLockWriteGuard<()>,
    state: Arc<TenantState>,
}

impl Store {
    fn state_of(&self, id: &Id) -> Arc<TenantState> {
        let state = self.tenants.lock().entry(id.clone(), |it| it.is_needed(Duration::MAX)).clone();
        *state.last_used.lock() = Some(Instant::now());
        state
    }

    /// Opens a tenant on its first use, and again after it was invalidated.
    pub async fn tenant(self: &Arc<Self>, id: &Id) -> io::Result<Arc<Tenant>> {
        let opening = self.state_of(id);
        if let Some(tenant) = opening.serving() {
            return Ok(tenant);
        }
        // Open in a separate task, so that the work is not lost if the first caller gives up.
        let store = self.clone();
        let id = id.clone();
        let asked = Instant::now();
        let open = async move {
            let _alone = opening.one_at_a_time.lock().await;
            if let Some(tenant) = opening.serving() {
                return Ok(tenant);
            } else if let Some((_, cause)) =
                opening.failure.lock().as_ref().filter(|it| it.0 > asked)
            {
                // Requests that waited for a failed attempt share its error instead of retrying.
                bail!("{cause}");
            }
            let invalidated = opening.tenant.lock().clone();
            let opened = store.open(id, invalidated).await;
            let failure = opened.as_ref().err().map(|it| io::Error::new(it.kind(), it.to_string()));
            *opening.failure.lock() = failure.map(|error| (Instant::now(), error));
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
            it.failure.lock().as_ref().map(|(_, it)| format!("a tenant cannot be opened: {it}"))
        };
        self.tenants.lock().values().filter_map(warning).collect()
    }

    /// Closes the tenants that have no log or were unused for `idle`, and counts them. It blocks.
    pub fn close_idle(&self, idle: Duration) -> usize {
        let closed = self.tenants.lock().take_unless(|it| it.is_needed(idle));
        closed.len()
    }

    /// Waits while an erasure holds the tenant.
    pub async fn begin_writing(&self, id: &Id) -> Result<Writing> {
        let state = self.state_of(id);
        let guard = tokio::time::timeout(QUEUE_WAIT, state.writing.clone().read_owned()).await;
        Ok(Writing { _guard: guard.map_err(|_| Error::Busy("erasures"))?, _state: state })
    }

    /// `None` while an erasure holds the tenant.
    pub(super) fn try_begin_writing(&self, id: &Id) -> Option<Writing> {
        let state = self.state_of(id);
        Some(Writing { _guard: state.writing.clone().try_read_owned().ok()?, _state: state })
    }

    /// Blocks new writes to the tenant, and waits for the writes in flight.
    pub async fn hold(&self, id: &Id) -> Hold {
        let state = self.state_of(id);
        Hold { _writing: state.writing.clone().write_owned().await, state }
    }

    /// Closes the held tenants, and runs `commit` to replace their logs. Each tenant reopens on its
    /// next request. It blocks.
    pub fn replace_logs(
        &self,
        holds: &[Hold],
        commit: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let _not_opening: Vec<_> =
            holds.iter().map(|hold| hold.state.one_at_a_time.blocking_lock()).collect();
        for Hold { state, .. } in holds {
            *state.failure.lock() = None;
            if let Some(tenant) = state.tenant.lock().take() {
                tenant.invalidate("an erasure has replaced the tenant's logs");
            }
        }
        let outcome = commit();
        *self.has_unfinished_erasure.lock() = outcome.is_err();
        *self.erased.lock() = None;
        self.signers.forget();
        self.files.folder.forget_dirs();
        outcome
    }

    /// Finishes an erasure whose commit failed half-way. Call it before reading logs or letting a
    /// post name a blob. It blocks.
    pub fn finish_erasure(&self) -> io::Result<()> {
        let mut is_unfinished = self.has_unfinished_erasure.lock();
        if *is_unfinished {
            transaction::finish(&self.files.folder, ERASING)?;
            *is_unfinished = false;
        }
        Ok(())
    }
}
