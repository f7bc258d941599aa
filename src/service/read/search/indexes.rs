//! What searches keep in memory, within one budget for all tenants.
//!
//! Each audience has an index of its own, so a claim costs only those who can read it. All of it
//! can be made again from the log, so losing any of it only costs time.

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::{
    identity::{Kind, Member},
    limits::KIB,
    query::{Audience, LiveClaims},
    search::Segment,
    store::Tenant,
    sync::Locks,
};

/// What has not been used for this long gives way to anything new.
const STALE: Duration = Duration::from_secs(60);
/// What keeping anything costs, beside its own bytes.
const OVERHEAD_BYTES: usize = KIB / 2;
/// When room is short, a group may keep this many times as much as one member.
const GROUP_WEIGHT: usize = 8;

/// An open tenant, by its address in memory, and an audience in it. A tenant that is folded again
/// numbers its entries anew.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct IndexKey(usize, Audience);

pub struct SearchIndexes {
    budget: usize,
    state: Mutex<State>,
    /// One search adds to an index at a time, and the others use what it has built.
    pub building: Locks<IndexKey>,
    /// A member's searches take turns, so that theirs cannot take everybody's memory.
    pub searching: Locks<Member>,
}

#[derive(Default)]
struct State {
    indexes: HashMap<IndexKey, Index>,
    bytes: usize,
}

struct Index {
    /// This also keeps another tenant from getting the same address.
    tenant: Weak<Tenant>,
    segments: Vec<Arc<Segment>>,
    /// A member's index also has the claims of each of their actors.
    claims: HashMap<Kind, LiveClaims>,
    bytes: usize,
    used: Instant,
}

impl IndexKey {
    pub fn new(tenant: &Arc<Tenant>, audience: Audience) -> Self {
        Self(Arc::as_ptr(tenant).addr(), audience)
    }

    /// Its bytes count this many times when room is divided.
    fn cost(self) -> usize {
        if let Audience::Member(..) = self.1 { GROUP_WEIGHT } else { 1 }
    }
}

impl SearchIndexes {
    pub fn new(budget: u64) -> Self {
        let (state, building, searching) = Default::default();
        Self { budget: budget.try_into().unwrap_or(usize::MAX), state, building, searching }
    }

    pub fn segments(&self, key: IndexKey) -> Vec<Arc<Segment>> {
        let mut state = self.state.lock();
        let Some(index) = state.indexes.get_mut(&key) else { return Vec::new() };
        index.used = Instant::now();
        index.segments.clone()
    }

    /// About how many bytes the index could gain.
    pub fn room_for(&self, key: IndexKey) -> usize {
        let state = self.state.lock();
        let others =
            state.indexes.iter().map(|(other, index)| state.may_lose((*other, index), key));
        others.fold(self.budget.saturating_sub(state.bytes), usize::saturating_add)
    }

    /// Answers with whether there was room.
    pub fn keep_segment(&self, tenant: &Arc<Tenant>, key: IndexKey, segment: Arc<Segment>) -> bool {
        let mut state = self.state.lock();
        state
            .grow(self.budget, tenant, key, segment.bytes())
            .map(|index| index.segments.push(segment))
            .is_some()
    }

    pub fn discard(&self, key: IndexKey, segment: &Arc<Segment>) {
        self.state.lock().shrink(key, |index| {
            let at = index.segments.iter().position(|it| Arc::ptr_eq(it, segment))?;
            Some(((), index.segments.remove(at).bytes()))
        });
    }

    pub fn take_claims(&self, key: IndexKey, kind: Kind) -> LiveClaims {
        let take = |index: &mut Index| {
            index.claims.remove(&kind).map(|it| (it.bytes(), it)).map(|(bytes, it)| (it, bytes))
        };
        self.state.lock().shrink(key, take).unwrap_or_default()
    }

    pub fn keep_claims(&self, tenant: &Arc<Tenant>, key: IndexKey, kind: Kind, claims: LiveClaims) {
        let mut state = self.state.lock();
        // Members whom the tenant does not know yet share a key, so one of them may have been quicker.
        if state.indexes.get(&key).is_none_or(|it| !it.claims.contains_key(&kind))
            && let Some(index) = state.grow(self.budget, tenant, key, claims.bytes())
        {
            index.claims.insert(kind, claims);
        }
    }

    pub fn forget_closed_tenants(&self) {
        let State { indexes, bytes } = &mut *self.state.lock();
        let is_closed =
            |index: &mut Index| index.tenant.upgrade().is_none_or(|it| it.invalidation().is_some());
        indexes
            .extract_if(|_, index| is_closed(index))
            .for_each(|(_, index)| *bytes -= index.bytes);
    }
}

impl State {
    /// How much an index gives up to another: all if it is stale, and otherwise until the two are level.
    /// None gives way to itself, or one that is too large would be built whole by every search.
    fn may_lose(&self, (key, index): (IndexKey, &Index), to: IndexKey) -> usize {
        let has = self.indexes.get(&to).map_or(0, |it| it.bytes);
        match key == to {
            true => 0,
            false if index.used.elapsed() >= STALE => index.bytes,
            false => {
                (index.bytes * key.cost()).saturating_sub(has * to.cost())
                    / (key.cost() + to.cost())
            }
        }
    }

    /// Makes room for some bytes, and charges them to the index.
    fn grow(
        &mut self,
        budget: usize,
        tenant: &Arc<Tenant>,
        key: IndexKey,
        bytes: usize,
    ) -> Option<&mut Index> {
        let bytes = bytes + OVERHEAD_BYTES;
        if bytes > budget || tenant.invalidation().is_some() {
            return None;
        }
        while self.bytes + bytes > budget {
            let others = self
                .indexes
                .iter()
                .map(|(other, index)| (self.may_lose((*other, index), key), *other));
            let (_, loser) =
                others.filter(|(spare, _)| *spare > 0).max_by_key(|(spare, _)| *spare)?;
            self.shrink(loser, |index| {
                let segment = index.segments.pop().map(|it| it.bytes());
                Some((
                    (),
                    segment.or_else(|| {
                        index.claims.extract_if(|_, _| true).next().map(|it| it.1.bytes())
                    })?,
                ))
            })?;
        }
        let new = || Index {
            tenant: Arc::downgrade(tenant),
            segments: Vec::new(),
            claims: HashMap::new(),
            bytes: 0,
            used: Instant::now(),
        };
        let index = self.indexes.entry(key).or_insert_with(new);
        (self.bytes, index.bytes, index.used) =
            (self.bytes + bytes, index.bytes + bytes, Instant::now());
        Some(index)
    }

    /// `take` answers with what it took out of the index, and its bytes.
    fn shrink<T>(
        &mut self,
        key: IndexKey,
        take: impl FnOnce(&mut Index) -> Option<(T, usize)>,
    ) -> Option<T> {
        let index = self.indexes.get_mut(&key)?;
        let (taken, bytes) = take(index)?;
        (self.bytes, index.bytes) =
            (self.bytes - bytes - OVERHEAD_BYTES, index.bytes - bytes - OVERHEAD_BYTES);
        if index.bytes == 0 {
            self.indexes.remove(&key);
        }
        Some(taken)
    }
}
