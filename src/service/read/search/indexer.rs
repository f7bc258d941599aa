//! Indexes what a search lacks, in a task that goes on after the search has answered.
//!
//! Small texts share segments by audience, so a claim slows only those who can read it. A large
//! text has an index of its own, under its digest. Each new index is sent to the search, and cached
//! if there is room. Admitted posts are indexed before held posts, and small texts before large
//! texts.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use hashbrown::HashSet;
use tokio::sync::{OwnedMutexGuard, mpsc::UnboundedSender};

use super::{
    super::{
        Read,
        cache::{Key, Priority},
    },
    build::{Build, finish},
};
use crate::{
    error::Result,
    limits::{SEGMENT_BYTES, SMALL_BYTES, STEP_ENTRIES},
    query::{Audience, EntrySet, LiveClaims},
    reduce::EntryNo,
    search::{LargeText, Segment, TextId, TextIndex},
};

/// An audience gathers this many small segments before any are merged. One more segment costs a
/// search about a third of what it costs to index a note again.
const SMALL_SEGMENTS: usize = 6;

pub enum Indexed {
    Segment(Arc<Segment>),
    Text(TextId, Arc<TextIndex>),
}

/// Claims that go into the same segments. Batches are indexed in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Batch {
    is_held: bool,
    is_slow_to_read: bool,
    audience: Audience,
}

pub struct Indexer {
    pub read: Read,
    pub claims: Arc<LiveClaims>,
    /// The claims that the search still lacks an index for.
    pub missing: EntrySet,
    pub large_texts: Vec<LargeText>,
    /// An indexer for one post caches no segment, since it does not know enough claims to merge
    /// any.
    pub is_for_one_post: bool,
    pub search: UnboundedSender<Indexed>,
    /// Whether the last index fitted in the cache.
    pub has_room: bool,
    /// The reader's lock. After their searches have answered, only one indexer of each reader goes
    /// on.
    pub alone: Option<OwnedMutexGuard<()>>,
}

pub fn segments_priority(audience: Audience) -> Priority {
    if matches!(audience, Audience::Held(..)) { Priority::Low } else { Priority::High }
}

pub fn text_priority(claims: &LiveClaims, text: &LargeText) -> Priority {
    if claims.held.contains(text.entry) { Priority::Low } else { Priority::Middle }
}

impl Indexer {
    pub async fn run(mut self) -> Result<()> {
        let mut batches = self.batches().await.into_iter().peekable();
        let mut sent = HashSet::new();
        for is_held in [false, true] {
            while let Some((batch, mut entries)) = batches.next_if(|it| it.0.is_held == is_held) {
                while !entries.is_empty() && self.may_go_on() {
                    self.index_segment(batch.audience, &mut entries).await?;
                }
            }
            let is_due = |text: &mut LargeText| self.claims.held.contains(text.entry) == is_held;
            let mut texts: Vec<_> = self.large_texts.extract_if(.., is_due).collect();
            texts.sort_by_key(|text| text.bytes);
            for text in texts {
                if !sent.contains(&text.id) && self.may_go_on() && self.index_text(text).await? {
                    sent.insert(text.id);
                }
            }
        }
        Ok(())
    }

    /// Whether to build another index. Once the search has answered, that takes the reader's lock
    /// and room in the cache.
    fn may_go_on(&mut self) -> bool {
        if !self.search.is_closed() {
            return true;
        }
        let reader = (self.read.caller().member.clone(), self.read.caller().kind);
        self.alone = self.alone.take().or_else(|| self.read.service.indexers.try_lock(reader));
        self.has_room && self.alone.is_some()
    }

    async fn batches(&self) -> BTreeMap<Batch, VecDeque<EntryNo>> {
        let mut batches = BTreeMap::<_, VecDeque<_>>::new();
        for entries in Vec::from_iter(self.missing.iter()).chunks(4 * STEP_ENTRIES) {
            let guard = self.read.next_step().await;
            let view = guard.view();
            for &entry in entries {
                let batch = Batch {
                    is_held: self.claims.held.contains(entry),
                    is_slow_to_read: view.bytes_to_index(entry) > SMALL_BYTES,
                    audience: view.audience_of(entry),
                };
                batches.entry(batch).or_default().push_back(entry);
            }
        }
        batches
    }

    /// Builds one segment, of claims from the front of `entries`.
    async fn index_segment(
        &mut self,
        audience: Audience,
        entries: &mut VecDeque<EntryNo>,
    ) -> Result<()> {
        let service = self.read.service.clone();
        let key = Key::Segments(self.read.tenant_address(), audience);
        let _alone = service.cache.building.lock(key.clone()).await;
        let mut kept = self.read.kept_segments(audience);
        // Another reader's indexer may have been quicker.
        for segment in kept.iter().filter(|it| it.last_entry >= entries.front().copied()) {
            self.send_segment(segment);
        }
        entries.retain(|entry| self.missing.contains(*entry));
        if entries.is_empty() || !self.may_go_on() {
            return Ok(());
        }
        let mut build = Build::default();
        self.read.add_claims(&mut build, entries).await?;
        let merged = self.merge(&mut build, audience, &mut kept).await?;
        let segment = Arc::new(finish(build.builder));
        self.read.permit = None;
        self.send_segment(&segment);
        if segment.claims.is_empty() || self.is_for_one_post {
            return Ok(());
        }
        merged.iter().for_each(|old| service.cache.remove(&Key::of(old)));
        let priority = segments_priority(audience);
        self.has_room =
            self.read.keep(Key::of(&segment), segment.clone(), segment.bytes(), priority);
        kept.extend(self.has_room.then_some(segment));
        let list: Vec<_> = kept.iter().map(Arc::downgrade).collect();
        self.read.keep(key, Arc::new(list), 0, Priority::High);
        Ok(())
    }

    /// Adds to `build` the claims of cached segments that are not much larger than it, as in a
    /// log-structured merge tree. So an audience has few segments, a claim is indexed only a few
    /// times, and replaced versions drop out. Returns the segments that it took out of `kept`.
    async fn merge(
        &mut self,
        build: &mut Build,
        audience: Audience,
        kept: &mut Vec<Arc<Segment>>,
    ) -> Result<Vec<Arc<Segment>>> {
        let mut merged = Vec::new();
        if kept.iter().filter(|segment| segment.load < SEGMENT_BYTES / 2).count() < SMALL_SEGMENTS {
            return Ok(merged);
        }
        kept.sort_by_key(|segment| std::cmp::Reverse(segment.load));
        for number in (0..kept.len()).rev() {
            if let Some(mut entries) = self.claims_to_merge(&kept[number], build, audience).await {
                self.read.add_claims(build, &mut entries).await?;
                merged.extend(entries.is_empty().then(|| kept.remove(number)));
            }
        }
        Ok(merged)
    }

    /// The reader's claims in a segment, if the segment can be merged. It cannot if it is too
    /// large, or has a claim that only other readers have. They would index that claim again, and
    /// so two readers could undo each other's work for ever.
    async fn claims_to_merge(
        &self,
        segment: &Segment,
        build: &Build,
        audience: Audience,
    ) -> Option<VecDeque<EntryNo>> {
        let is_own = |entry| self.claims.entries.contains(entry);
        let mut own = VecDeque::new();
        let mut text_bytes = 0;
        for claim in segment.claims.iter().filter(|claim| is_own(claim.entry)) {
            own.push_back(claim.entry);
            text_bytes += claim.text_bytes as usize;
            if text_bytes > 2 * build.text_bytes {
                return None;
            }
        }
        if segment.load * own.len() / segment.claims.len() + build.builder.load()
            > SEGMENT_BYTES / 2
        {
            return None;
        }
        let others = segment.claims.iter().map(|claim| claim.entry).filter(|it| !is_own(*it));
        for entries in Vec::from_iter(others).chunks(STEP_ENTRIES) {
            let guard = self.read.next_step().await;
            if !entries.iter().all(|entry| guard.view().may_drop_from_segments(audience, *entry)) {
                return None;
            }
        }
        Some(own)
    }

    /// Sends a segment to the search, if it has a claim that the search lacks.
    fn send_segment(&mut self, segment: &Arc<Segment>) {
        let texts = segment.large_texts.iter();
        self.large_texts.extend(texts.filter(|text| self.missing.contains(text.entry)));
        if segment.claims.iter().filter(|claim| self.missing.take(claim.entry)).count() > 0 {
            let _ = self.search.send(Indexed::Segment(segment.clone()));
        }
    }

    /// Sends a large text's index to the search, building it if needed. Returns whether it was
    /// sent.
    async fn index_text(&mut self, text: LargeText) -> Result<bool> {
        let service = self.read.service.clone();
        let key = Key::Text(self.read.tenant.id.clone(), text.id);
        let priority = text_priority(&self.claims, &text);
        let _alone = service.cache.building.lock(key.clone()).await;
        let index = match service.cache.get(&key, priority) {
            Some(index) => index,
            // The search may have answered during the wait for the lock.
            None if !self.may_go_on() => return Ok(false),
            None => {
                let Some(index) = self.read.index_large_text(text).await? else { return Ok(false) };
                let bytes = index.segments.iter().map(|segment| segment.bytes()).sum();
                let index = Arc::new(index);
                self.has_room = self.read.keep(key, index.clone(), bytes, priority);
                index
            }
        };
        let _ = self.search.send(Indexed::Text(text.id, index));
        Ok(true)
    }
}
