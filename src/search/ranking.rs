//! Scoring one reader's claims against one question.

use std::{mem, sync::Arc};

use itertools::Itertools;

use super::{
    Question, Segment,
    segment::{LINE_BYTES, Posting},
    terms::Term,
};
use crate::query::Remembered;

/// How soon more of the same term stops counting, and how much a long claim is marked down.
const K1: f32 = 0.9;
const B: f32 = 0.4;

/// A reader's live claims, sorted by their numbers, each with how many are newer.
pub struct Memory(Box<[(Remembered, u32)]>);

impl Memory {
    pub fn new(newest_first: Vec<Remembered>) -> Self {
        Self(newest_first.into_iter().zip(0..).sorted_unstable_by_key(|(it, _)| it.entry).collect())
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}

/// Takes in segments until they cover the memory. How the claims are spread over the segments,
/// and what else those hold, changes nothing.
pub struct Ranking {
    memory: Arc<Memory>,
    question: Arc<Question>,
    /// For each claim that is covered, how many terms it has.
    lengths: Vec<Option<u32>>,
    /// No claim before this one is left to cover.
    first_uncovered: usize,
    /// For each term, how many claims have it.
    spread: Vec<usize>,
    matches: Vec<Matches>,
}

/// What one segment has for the question.
struct Matches {
    /// The place in the memory of each of its claims that counts.
    places: Vec<Option<u32>>,
    /// For each term, the claims that have it and how often.
    postings: Vec<Box<[Posting]>>,
}

impl Ranking {
    pub fn new(memory: Arc<Memory>, question: Arc<Question>) -> Self {
        let (lengths, spread) = (vec![None; memory.0.len()], vec![0; question.0.len()]);
        Self { memory, question, lengths, first_uncovered: 0, spread, matches: Vec::new() }
    }

    pub fn is_complete(&self) -> bool {
        self.first_uncovered == self.lengths.len()
    }

    /// The first claims that no segment has covered, as many as one segment takes.
    pub fn next_to_index(&self) -> Vec<Remembered> {
        let places =
            (self.first_uncovered..self.lengths.len()).filter(|at| self.lengths[*at].is_none());
        let mut bytes = 0;
        let claims = places.map(|at| self.memory.0[at].0).take_while_inclusive(|claim| {
            bytes += claim.span.len as usize;
            bytes < LINE_BYTES
        });
        claims.take(u16::MAX.into()).collect()
    }

    /// Answers with how many claims the segment newly covers.
    pub fn take_in(&mut self, segment: &Segment) -> usize {
        let (places, covered) = self.cover(segment);
        if covered == 0 {
            return 0;
        }
        // Excluded documents start at 1, so the loop never records them.
        let mut counts = places.iter().map(|place| u16::from(place.is_none())).collect_vec();
        let mut met = vec![0; places.len() + 1];
        let postings = self.question.0.iter().zip(&mut self.spread).map(|(term, spread)| {
            let mut found = 0;
            for postings in segment.postings(*term) {
                // This is the hot loop, and a branch in it could not be predicted.
                for &(claim, count) in postings {
                    let total = &mut counts[usize::from(claim)];
                    met[found] = claim;
                    found += usize::from(*total == 0);
                    *total = total.saturating_add(count);
                }
            }
            *spread += found;
            met[..found]
                .iter()
                .map(|claim| (*claim, mem::take(&mut counts[usize::from(*claim)])))
                .collect()
        });
        self.matches.push(Matches { postings: postings.collect(), places });
        covered
    }

    /// The place in the memory of each of a segment's claims that is there and not yet covered.
    fn cover(&mut self, segment: &Segment) -> (Vec<Option<u32>>, usize) {
        let (claims, entries) = (&self.memory.0, &segment.entries);
        let (mut places, mut covered, mut next) = (vec![None; entries.len()], 0, 0);
        let start = claims.partition_point(|(it, _)| Some(&it.entry) < entries.first());
        for (place, (claim, _)) in claims.iter().enumerate().skip(start.max(self.first_uncovered)) {
            if entries.get(next).is_some_and(|it| *it < claim.entry) {
                next += entries[next..].partition_point(|it| *it < claim.entry);
            }
            let Some(entry) = entries.get(next) else { break };
            if *entry == claim.entry {
                if self.lengths[place].is_none() {
                    (self.lengths[place], places[next]) =
                        (Some(segment.lengths[next]), Some(place as u32));
                    covered += 1;
                }
                next += 1;
            }
        }
        self.first_uncovered +=
            self.lengths[self.first_uncovered..].iter().take_while(|it| it.is_some()).count();
        (places, covered)
    }

    /// How much each term of the question says, by how few of the reader's claims have it.
    pub fn weights(&self) -> Vec<(Term, f32)> {
        let all = self.lengths.len() as f32;
        let weight =
            |spread: &usize| ((all - *spread as f32 + 0.5) / (*spread as f32 + 0.5)).ln_1p();
        self.question.0.iter().copied().zip(self.spread.iter().map(weight)).collect()
    }

    /// The best first, and of two that score alike the newer.
    pub fn best(&self, limit: usize) -> Vec<(Remembered, f32)> {
        let all_terms: u64 = self.lengths.iter().flatten().copied().map(u64::from).sum();
        let (mean, weights) = (all_terms as f32 / self.lengths.len() as f32, self.weights());
        let scored = self.matches.iter().flat_map(|Matches { places, postings }| {
            let length =
                |place: &Option<u32>| place.and_then(|it| self.lengths[it as usize]).unwrap_or(0);
            let damping = places.iter().map(|it| K1 * (1.0 - B + B * length(it) as f32 / mean));
            let mut claims = damping.map(|damping| (damping, 0.0_f32)).collect_vec();
            for ((_, weight), postings) in weights.iter().zip(postings) {
                let most = weight * (K1 + 1.0);
                for &(claim, count) in postings {
                    let (damping, score) = &mut claims[usize::from(claim)];
                    *score += most * f32::from(count) / (f32::from(count) + *damping);
                }
            }
            let scored = places.iter().zip(claims).filter(|(_, (_, score))| *score > 0.0);
            scored
                .filter_map(|(place, (_, score))| Some((&self.memory.0[(*place)? as usize], score)))
        });
        let best = scored
            .k_smallest_by(limit, |(a, x), (b, y)| y.total_cmp(x).then_with(|| a.1.cmp(&b.1)));
        best.map(|((claim, _), score)| (*claim, score)).collect()
    }
}
