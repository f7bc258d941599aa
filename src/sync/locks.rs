//! Locks by key, and the map that forgets them again.

use std::{
    hash::Hash,
    sync::{Arc, Weak},
};

use hashbrown::HashMap;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

/// A map that drops its stale values each time it has doubled.
pub struct PrunedMap<K, V> {
    map: HashMap<K, V>,
    prune_at: usize,
}

impl<K, V> Default for PrunedMap<K, V> {
    fn default() -> Self {
        Self { map: HashMap::new(), prune_at: 0 }
    }
}

impl<K: Hash + Eq, V: Default> PrunedMap<K, V> {
    pub fn entry(&mut self, key: K, mut is_needed: impl FnMut(&mut V) -> bool) -> &mut V {
        if self.map.len() >= self.prune_at {
            self.map.retain(|_, value| is_needed(value));
            self.prune_at = 2 * self.map.len() + 256;
        }
        self.map.entry(key).or_default()
    }

    /// Removes and returns the values that are not needed, so that the caller can drop them outside
    /// any lock.
    pub fn take_unless(&mut self, mut is_needed: impl FnMut(&mut V) -> bool) -> Vec<V> {
        let taken =
            self.map.extract_if(|_, value| !is_needed(value)).map(|(_, value)| value).collect();
        self.map.shrink_to(2 * self.map.len());
        taken
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.map.values()
    }
}

/// One lock for each key, so that unrelated work never waits.
pub struct Locks<K>(Mutex<PrunedMap<K, Weak<tokio::sync::Mutex<()>>>>);

impl<K> Default for Locks<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq> Locks<K> {
    pub async fn lock(&self, key: K) -> OwnedMutexGuard<()> {
        self.of(key).lock_owned().await
    }

    pub fn try_lock(&self, key: K) -> Option<OwnedMutexGuard<()>> {
        self.of(key).try_lock_owned().ok()
    }

    fn of(&self, key: K) -> Arc<tokio::sync::Mutex<()>> {
        let mut locks = self.0.lock();
        let known = locks.entry(key, |lock| lock.strong_count() > 0);
        let lock = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&lock);
        lock
    }
}
