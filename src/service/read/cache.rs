//! The cache of all tenants' reads, within one budget: search indexes, each reader's claims, and
//! the maps of text files. Every entry can be rebuilt, so an eviction only costs time.
//!
//! The least recently used is evicted first. A read never evicts what has been used since it began,
//! because a search that needs more than the budget would then evict each index just before its
//! next use.

use std::{
    any::Any,
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::Read;
use crate::{
    identity::{Digest, Id, Kind},
    limits::KIB,
    query::Audience,
    search::{Segment, TextId},
    store::Tenant,
    sync::Locks,
};

/// The bytes that an entry costs beyond its value.
const OVERHEAD_BYTES: usize = KIB / 2;
/// An entry counts as used this much later for each step of its priority.
const HEAD_START: Duration = Duration::from_secs(60);
/// An entry that is evicted sooner than this after its use shows that the budget is short.
const RECENT: Duration = Duration::from_secs(600);
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    /// A reader's live claims. They hold for one open tenant, which is known by its address in
    /// memory.
    Claims(usize, Audience, Kind),
    /// Weak pointers to the segments of an audience in an open tenant.
    Segments(usize, Audience),
    /// A segment, keyed by its address in memory.
    Segment(usize),
    /// A large text's index and a file's map outlive the closing of their tenant.
    Text(Id, TextId),
    File(Id, Digest),
}

/// `Low` is for the indexes of held posts, and `Middle` for those of other large texts. So a
/// shortage first evicts the indexes of posts that anybody can send, and then those of large texts.
#[derive(Clone, Copy)]
pub enum Priority {
    Low,
    Middle,
    High,
}

pub struct Cache {
    budget: usize,
    state: Mutex<State>,
    /// One read builds a value, and the others wait for it.
    pub building: Locks<Key>,
}

/// The time of an entry's last use plus its head start, and a number that makes it unique.
type Rank = (Instant, u64);

#[derive(Default)]
struct State {
    entries: HashMap<Key, Entry>,
    by_rank: BTreeMap<Rank, Key>,
    uses: u64,
    bytes: usize,
    last_shortage: Option<Instant>,
    last_incomplete: Option<Instant>,
}

struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    bytes: usize,
    rank: Rank,
    /// The open tenant that the entry is valid for. Holding it also keeps another tenant from being
    /// allocated at the same address.
    ends_with: Option<Weak<Tenant>>,
}

impl Cache {
    pub fn new(budget: u64) -> Self {
        let budget = budget.try_into().unwrap_or(usize::MAX);
        Self { budget, state: Mutex::default(), building: Locks::default() }
    }

    pub fn get<T: Any + Send + Sync>(&self, key: &Key, priority: Priority) -> Option<Arc<T>> {
        let mut state = self.state.lock();
        let entry = state.remove(key)?;
        let value = entry.value.clone();
        state.insert(key.clone(), entry, priority);
        value.downcast().ok()
    }

    pub fn remove(&self, key: &Key) {
        let _removed = self.state.lock().remove(key);
    }

    pub fn forget_closed_tenants(&self) {
        let is_closed = |tenant: &Weak<Tenant>| {
            tenant.upgrade().is_none_or(|tenant| tenant.invalidation().is_some())
        };
        self.forget(|entry| entry.ends_with.as_ref().is_some_and(is_closed));
    }

    /// Drops every large text's index and every file's map, since an erasure does not say which
    /// texts it removed.
    pub fn forget_texts(&self) {
        self.forget(|entry| entry.ends_with.is_none());
    }

    fn forget(&self, goes: impl Fn(&Entry) -> bool) {
        let mut state = self.state.lock();
        let keys = state.entries.iter().filter(|(_, entry)| goes(entry));
        let keys: Vec<_> = keys.map(|(key, _)| key.clone()).collect();
        let _forgotten: Vec<_> = keys.iter().map(|key| state.remove(key)).collect();
        // Their memory is freed outside the lock.
        drop(state);
    }

    pub fn note_incomplete_search(&self) {
        self.state.lock().last_incomplete = Some(Instant::now());
    }

    /// A sentence for the operator, if searches have lately been incomplete for lack of room.
    pub fn warning(&self) -> Option<String> {
        let state = self.state.lock();
        let is_recent = |time: Option<Instant>| time.is_some_and(|it| it.elapsed() < HOUR);
        (is_recent(state.last_shortage) && is_recent(state.last_incomplete)).then(|| {
            format!(
                "searches were incomplete in the last hour, and their indexes do not fit the budget \
                 of {} bytes; raise MANGROVE_SEARCH_BYTES",
                self.budget
            )
        })
    }
}

impl Key {
    pub fn of(segment: &Arc<Segment>) -> Self {
        Self::Segment(Arc::as_ptr(segment).addr())
    }
}

impl Read {
    pub(super) fn tenant_address(&self) -> usize {
        Arc::as_ptr(&self.tenant).addr()
    }

    /// The segments of an audience that have not been evicted. This does not count as using them.
    pub(super) fn kept_segments(&self, audience: Audience) -> Vec<Arc<Segment>> {
        let key = Key::Segments(self.tenant_address(), audience);
        let list = self.service.cache.get::<Vec<Weak<Segment>>>(&key, Priority::High);
        list.unwrap_or_default().iter().filter_map(Weak::upgrade).collect()
    }

    /// Puts a value in the cache, evicting older entries if needed. Returns whether there was room.
    pub(super) fn keep(
        &self,
        key: Key,
        value: Arc<dyn Any + Send + Sync>,
        bytes: usize,
        priority: Priority,
    ) -> bool {
        let cache = &self.service.cache;
        let bytes = bytes + OVERHEAD_BYTES;
        // This is declared before the lock is taken, so its memory is freed afterwards.
        let mut evicted = Vec::new();
        let mut state = cache.state.lock();
        // An erasure invalidates the tenant before it empties the cache.
        if self.tenant.invalidation().is_some() {
            return false;
        }
        evicted.extend(state.remove(&key));
        while state.bytes + bytes > cache.budget {
            let oldest = state.by_rank.first_key_value().map(|(rank, key)| (rank.0, key.clone()));
            let evictable = self.began + HEAD_START * priority as u32;
            let oldest = oldest.filter(|(used, _)| *used < evictable && bytes <= cache.budget);
            if oldest.as_ref().is_none_or(|(used, _)| used.elapsed() < RECENT) {
                state.last_shortage = Some(Instant::now());
            }
            let Some((_, oldest)) = oldest else { return false };
            evicted.extend(state.remove(&oldest));
        }
        let is_of_open_tenant = !matches!(key, Key::Text(..) | Key::File(..));
        let ends_with = is_of_open_tenant.then(|| Arc::downgrade(&self.tenant));
        state.insert(key, Entry { value, bytes, rank: (self.began, 0), ends_with }, priority);
        true
    }
}

impl State {
    fn insert(&mut self, key: Key, mut entry: Entry, priority: Priority) {
        self.uses += 1;
        self.bytes += entry.bytes;
        entry.rank = (entry.rank.0.max(Instant::now() + HEAD_START * priority as u32), self.uses);
        self.by_rank.insert(entry.rank, key.clone());
        self.entries.insert(key, entry);
    }

    fn remove(&mut self, key: &Key) -> Option<Entry> {
        let entry = self.entries.remove(key)?;
        self.by_rank.remove(&entry.rank);
        self.bytes -= entry.bytes;
        Some(entry)
    }
}
