//! Pauses the store's writes, and waits for the writes in flight.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use crate::error::{Error, Result};

#[derive(Clone, Default)]
pub struct PauseSwitch {
    paused: Arc<AtomicBool>,
    /// Each write in flight holds the read lock.
    in_flight: Arc<RwLock<()>>,
}

impl PauseSwitch {
    /// Admits a write unless the store is paused. Hold the guard until the write is done.
    pub fn enter(&self) -> Result<OwnedRwLockReadGuard<()>> {
        // The flag is read after the lock is taken. So either a pause waits for this write, or this
        // write sees the pause.
        let guard = self.in_flight.clone().try_read_owned();
        guard.ok().filter(|_| !self.is_paused()).ok_or(Error::Paused)
    }

    pub fn is_paused(&self) -> bool {
        self.paused.load(SeqCst)
    }

    pub fn set(&self, is_paused: bool) {
        self.paused.store(is_paused, SeqCst);
    }

    pub async fn drained(&self) {
        drop(self.in_flight.write().await);
    }
}
