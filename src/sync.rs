//! Small tools for sharing: budgets, locks by key, and a map that tidies itself.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};

use crate::{
    error::{Error, Result},
    limits::{QUEUE_WAIT, SMALL_BYTES},
};

/// A bounded supply of bytes or places.
pub struct Budget {
    what: &'static str,
    total: usize,
    free: Arc<Semaphore>,
}

/// A part of a budget, given back when dropped.
#[derive(Default)]
pub struct Portion(Option<OwnedSemaphorePermit>);

impl Portion {
    pub fn covers_bytes(&self, bytes: usize) -> bool {
        bytes <= self.0.as_ref().map_or(SMALL_BYTES, OwnedSemaphorePermit::num_permits)
    }

    pub fn shrink_to(&mut self, amount: usize) {
        if let Some(permit) = &mut self.0 {
            drop(permit.split(permit.num_permits().saturating_sub(amount)));
        }
    }
}

impl Budget {
    /// `what` completes "the mangrove has too many … in hand".
    pub fn new(what: &'static str, total: usize) -> Self {
        Self { what, total, free: Arc::new(Semaphore::new(total)) }
    }

    /// Waits briefly, in turn, and then gives up.
    pub async fn take(&self, amount: usize) -> Result<Portion> {
        if let Some(portion) = self.try_take(amount) {
            return Ok(portion);
        }
        let permit = self.free.clone().acquire_many_owned(amount.min(self.total) as u32);
        match tokio::time::timeout(QUEUE_WAIT, permit).await {
            Ok(Ok(permit)) => Ok(Portion(Some(permit))),
            _ => Err(Error::Busy(self.what)),
        }
    }

    /// Only a portion that holds nothing waits, since two that hold some could wait for each other.
    pub async fn grow(&self, portion: Portion, amount: usize) -> Result<Portion> {
        let Some(mut held) = portion.0 else { return self.take(amount).await };
        let more = self.try_take(amount.saturating_sub(held.num_permits()));
        held.merge(more.and_then(|more| more.0).ok_or(Error::Busy(self.what))?);
        Ok(Portion(Some(held)))
    }

    pub fn try_take(&self, amount: usize) -> Option<Portion> {
        let permit = self.free.clone().try_acquire_many_owned(amount.min(self.total) as u32);
        permit.ok().map(|permit| Portion(Some(permit)))
    }
}

/// A map that drops its stale values each time it has doubled.
pub struct Swept<K, V> {
    map: HashMap<K, V>,
    sweep_at: usize,
}

impl<K, V> Default for Swept<K, V> {
    fn default() -> Self {
        Self { map: HashMap::new(), sweep_at: 0 }
    }
}

impl<K: Hash + Eq, V: Default> Swept<K, V> {
    pub fn entry(&mut self, key: K, mut is_needed: impl FnMut(&mut V) -> bool) -> &mut V {
        if self.map.len() >= self.sweep_at {
            self.map.retain(|_, value| is_needed(value));
            self.sweep_at = 2 * self.map.len() + 256;
        }
        self.map.entry(key).or_default()
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.map.values()
    }
}

/// One lock for each key, so that unrelated work never waits.
pub struct Locks<K>(Mutex<Swept<K, Weak<tokio::sync::Mutex<()>>>>);

impl<K> Default for Locks<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq> Locks<K> {
    pub async fn lock(&self, key: K) -> OwnedMutexGuard<()> {
        let lock = {
            let mut locks = self.0.lock();
            let known = locks.entry(key, |lock| lock.strong_count() > 0);
            let lock = known.upgrade().unwrap_or_default();
            *known = Arc::downgrade(&lock);
            lock
        };
        lock.lock_owned().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn of_two_that_grow_in_a_full_budget_one_gives_way_at_once() {
        let budget = Budget::new("bytes", 10);
        let (first, second) = (budget.take(5).await.unwrap(), budget.take(5).await.unwrap());
        let grown = tokio::join!(budget.grow(first, 8), budget.grow(second, 8));
        assert!(matches!(grown, (Err(Error::Busy(_)), Ok(_))));
        assert_eq!(budget.free.available_permits(), 2);
    }
}
