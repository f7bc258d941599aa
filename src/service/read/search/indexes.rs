//! What searches keep in memory, within one budget for all tenants.
//!
//! All of it can be made again from the log, so losing any of it only costs time.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    identity::Id,
    limits::KIB,
    query::Edition,
    search::{Memory, Segment},
    store::Tenant,
    sync::Locks,
};

/// What has not been used for this long gives way to anything new.
const STALE: Duration = Duration::from_secs(60);
/// What keeping anything costs, beside its own bytes.
const OVERHEAD_BYTES: usize = KIB;

pub struct SearchIndexes {
    budget: usize,
    state: Mutex<State>,
    /// One search of a tenant builds at a time, and the others use what it has built.
    pub building: Locks<Id>,
}

#[derive(Default)]
struct State {
    /// By the pointer to the open tenant, because one that is folded again numbers its entries anew.
    shelves: HashMap<usize, Shelf>,
    bytes: usize,
    segments_built: u64,
}

struct Shelf {
    /// This keeps another tenant from getting the same pointer.
    tenant: Weak<Tenant>,
    items: BTreeMap<Name, Item>,
    bytes: usize,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Name {
    Segment(u64),
    Reader(String),
}

struct Item {
    kept: Kept,
    bytes: usize,
    used: Instant,
}

enum Kept {
    Segment(Arc<Segment>),
    Memory(Edition, Arc<Memory>),
}

fn pointer(tenant: &Arc<Tenant>) -> usize {
    Arc::as_ptr(tenant).addr()
}

impl SearchIndexes {
    pub fn new(budget: u64) -> Self {
        Self {
            budget: budget.try_into().unwrap_or(usize::MAX),
            state: Mutex::default(),
            building: Locks::default(),
        }
    }

    pub fn memory(
        &self,
        tenant: &Arc<Tenant>,
        reader: String,
        edition: Edition,
    ) -> Option<Arc<Memory>> {
        match self.state.lock().use_item(pointer(tenant), &Name::Reader(reader))? {
            Kept::Memory(kept, memory) if *kept == edition => Some(memory.clone()),
            _ => None,
        }
    }

    pub fn keep_memory(
        &self,
        tenant: &Arc<Tenant>,
        reader: String,
        edition: Edition,
        memory: Arc<Memory>,
    ) {
        let bytes = memory.bytes();
        self.state.lock().keep(
            self.budget,
            tenant,
            Name::Reader(reader),
            Kept::Memory(edition, memory),
            bytes,
        );
    }

    /// The first `count` of the tenant's segments with a greater number than `after`.
    pub fn segments(
        &self,
        tenant: &Arc<Tenant>,
        after: u64,
        count: usize,
    ) -> Vec<(u64, Arc<Segment>)> {
        let (state, later) =
            (self.state.lock(), Name::Segment(after + 1)..=Name::Segment(u64::MAX));
        let items = state.shelves.get(&pointer(tenant)).map(|shelf| shelf.items.range(later));
        let segments =
            items.into_iter().flatten().filter_map(|(name, item)| match (name, &item.kept) {
                (Name::Segment(number), Kept::Segment(segment)) => Some((*number, segment.clone())),
                _ => None,
            });
        segments.take(count).collect()
    }

    /// Answers with its number, whether it fits or not.
    pub fn keep_segment(&self, tenant: &Arc<Tenant>, segment: Arc<Segment>) -> u64 {
        let (mut state, bytes) = (self.state.lock(), segment.bytes());
        state.segments_built += 1;
        let number = state.segments_built;
        state.keep(self.budget, tenant, Name::Segment(number), Kept::Segment(segment), bytes);
        number
    }

    pub fn forget_closed_tenants(&self) {
        let State { shelves, bytes, .. } = &mut *self.state.lock();
        let is_closed =
            |shelf: &mut Shelf| shelf.tenant.upgrade().is_none_or(|it| it.invalidation().is_some());
        shelves
            .extract_if(|_, shelf| is_closed(shelf))
            .for_each(|(_, shelf)| *bytes -= shelf.bytes);
    }

    pub fn note_use(&self, tenant: &Arc<Tenant>, segment: u64) {
        self.state.lock().use_item(pointer(tenant), &Name::Segment(segment));
    }

    pub fn discard(&self, tenant: &Arc<Tenant>, segment: u64) {
        self.state.lock().remove(pointer(tenant), &Name::Segment(segment));
    }
}

impl State {
    fn use_item(&mut self, shelf: usize, name: &Name) -> Option<&Kept> {
        let item = self.shelves.get_mut(&shelf)?.items.get_mut(name)?;
        item.used = Instant::now();
        Some(&item.kept)
    }

    fn keep(&mut self, budget: usize, tenant: &Arc<Tenant>, name: Name, kept: Kept, bytes: usize) {
        let (own, bytes) = (pointer(tenant), bytes + OVERHEAD_BYTES);
        self.remove(own, &name);
        while self.bytes + bytes > budget {
            let wanted = bytes + self.shelves.get(&own).map_or(0, |shelf| shelf.bytes);
            let Some((shelf, name)) = self.next_to_go(wanted).filter(|_| bytes <= budget) else {
                return;
            };
            self.remove(shelf, &name);
        }
        let new = || Shelf { tenant: Arc::downgrade(tenant), items: BTreeMap::new(), bytes: 0 };
        let shelf = self.shelves.entry(own).or_insert_with(new);
        shelf.items.insert(name, Item { kept, bytes, used: Instant::now() });
        shelf.bytes += bytes;
        self.bytes += bytes;
    }

    /// The least recently used item that is stale, or whose tenant has more than `wanted` bytes.
    /// The asking tenant's fresh items stay. If they made way for each other, an index that is too
    /// large would be built whole by every search.
    fn next_to_go(&self, wanted: usize) -> Option<(usize, Name)> {
        let stale_before = Instant::now().checked_sub(STALE);
        let items = self.shelves.iter().flat_map(|(pointer, shelf)| {
            let may_go = move |(_, item): &(_, &Item)| {
                shelf.bytes > wanted || Some(item.used) < stale_before
            };
            shelf.items.iter().filter(may_go).map(|(name, item)| (item.used, *pointer, name))
        });
        items.min_by_key(|(used, ..)| *used).map(|(_, pointer, name)| (pointer, name.clone()))
    }

    fn remove(&mut self, pointer: usize, name: &Name) {
        let Some(shelf) = self.shelves.get_mut(&pointer) else { return };
        let bytes = shelf.items.remove(name).map_or(0, |item| item.bytes);
        shelf.bytes -= bytes;
        self.bytes -= bytes;
        if shelf.items.is_empty() {
            self.shelves.remove(&pointer);
        }
    }
}
