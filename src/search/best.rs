//! Collects the top results of a search.

use std::cmp::Ordering;

use hashbrown::HashMap;

use crate::reduce::EntryNo;

/// Locates a claim by the index of its segment in the corpus, and its own index in that segment.
#[derive(Clone, Copy)]
pub struct ClaimAddress {
    pub(super) reader: usize,
    pub(super) claim: usize,
}

#[derive(Clone, Copy)]
pub struct Found {
    pub entry: EntryNo,
    pub score: f32,
    pub(super) address: ClaimAddress,
    pub(super) text_hash: u32,
}

/// The top `limit` results. Copies of one text fill at most half, unless too few others match.
pub struct Best {
    limit: usize,
    kept: Vec<Found>,
    /// The worst result kept, once the list is full. Any lower result is rejected at once.
    last: Option<Found>,
    /// Whether any result has been dropped.
    has_more: bool,
}

/// Orders results by descending score, and ties by newest first.
fn compare(a: &Found, b: &Found, is_older: &impl Fn(EntryNo, EntryNo) -> bool) -> Ordering {
    b.score
        .total_cmp(&a.score)
        .then_with(|| is_older(a.entry, b.entry).cmp(&is_older(b.entry, a.entry)))
}

impl Best {
    pub fn new(limit: usize) -> Self {
        Self { limit, kept: Vec::new(), last: None, has_more: false }
    }

    pub(super) fn least_score(&self) -> f32 {
        self.last.map_or(f32::MIN_POSITIVE, |it| it.score)
    }

    pub(super) fn offer(&mut self, found: Found, is_older: &impl Fn(EntryNo, EntryNo) -> bool) {
        if found.score > 0.0
            && self.last.is_none_or(|last| compare(&found, &last, is_older).is_lt())
        {
            self.kept.push(found);
            if self.kept.len() > 4 * self.limit + 32 {
                self.prune(is_older);
            }
        }
    }

    /// Cuts `kept` down to the top `limit` results so far.
    fn prune(&mut self, is_older: &impl Fn(EntryNo, EntryNo) -> bool) {
        self.kept.sort_unstable_by(|a, b| compare(a, b, is_older));
        self.has_more |= self.kept.len() > self.limit;
        let mut copies = HashMap::<_, usize>::new();
        let (mut first, spare): (Vec<_>, Vec<_>) = self.kept.drain(..).partition(|it| {
            let seen = copies.entry(it.text_hash).or_default();
            *seen += 1;
            *seen <= (self.limit / 2).max(1)
        });
        first.truncate(self.limit);
        self.last = first.get(self.limit - 1).copied().filter(|_| self.has_more);
        self.kept = first.into_iter().chain(spare).take(self.limit).collect();
    }

    /// The results in order, and whether any were left out.
    pub fn finish(mut self, is_older: &impl Fn(EntryNo, EntryNo) -> bool) -> (Vec<Found>, bool) {
        self.prune(is_older);
        self.kept.sort_unstable_by(|a, b| compare(a, b, is_older));
        (self.kept, self.has_more)
    }
}
