//! The segments that one search covers. A claim scores as its best passage plus its label.

use std::sync::Arc;

use hashbrown::HashMap;
use itertools::Itertools;

use super::{
    Best, Found, LargeText, NewestGraphs, Segment, SegmentReader, TextId, TextIndex,
    best::ClaimAddress,
};
use crate::{passages::Passage, query::EntrySet, reduce::EntryNo};

/// A passage must score more than this fraction of its claim's best passage to count as a match.
const LEAST_SCORE_RATIO: f32 = 0.05;

pub struct Corpus {
    /// The reader's claims that no segment has.
    pub missing: EntrySet,
    pub readers: Vec<SegmentReader>,
    /// The index of each large text, and the position of its first segment in `readers`. A text
    /// counts once, however many claims have it.
    texts: HashMap<TextId, (Arc<TextIndex>, usize)>,
}

impl Corpus {
    pub fn new(claims: EntrySet) -> Self {
        Self { missing: claims, readers: Vec::new(), texts: HashMap::new() }
    }

    /// Adds the segment's claims that are still missing. Returns whether there were any.
    pub fn add_segment(&mut self, segment: &Arc<Segment>) -> bool {
        let mut alive = vec![true; segment.passages.len()];
        for claim in &segment.claims {
            if !self.missing.take(claim.entry) {
                alive[claim.passages()].fill(false);
            }
        }
        let has_any = alive.contains(&true);
        self.readers.extend(has_any.then(|| SegmentReader::new(segment.clone(), alive)));
        has_any
    }

    pub fn add_text(&mut self, id: TextId, index: Arc<TextIndex>) {
        self.texts.entry(id).or_insert_with(|| {
            let first = self.readers.len();
            for segment in &index.segments {
                let alive = vec![true; segment.passages.len()];
                self.readers.push(SegmentReader::new(segment.clone(), alive));
            }
            (index, first)
        });
    }

    pub fn text(&self, id: TextId) -> Option<&TextIndex> {
        self.texts.get(&id).map(|(index, _)| &**index)
    }

    /// The large texts of the claims added so far.
    pub fn large_texts(&self) -> Vec<LargeText> {
        let texts = self.readers.iter().flat_map(|reader| {
            reader.segment.large_texts.iter().filter(|text| reader.has_claim(text.claim))
        });
        texts.copied().collect()
    }

    /// The claims that may be graphs.
    pub fn graphs(&self) -> Vec<(EntryNo, ClaimAddress)> {
        let mut graphs = Vec::new();
        for (reader, it) in self.readers.iter().enumerate() {
            for &claim in it.segment.graphs.iter().filter(|claim| it.has_claim(**claim)) {
                graphs.push((it.segment.claims[claim].entry, ClaimAddress { reader, claim }));
            }
        }
        graphs
    }

    /// Whether any claim has more than a label.
    pub fn has_text(&self) -> bool {
        let mut passages =
            self.readers.iter().flat_map(|it| it.segment.passages.iter().zip(&it.alive));
        passages.any(|(passage, is_alive)| *is_alive && *passage != Passage::Label)
    }

    fn large_readers(
        &self,
        segment: &Segment,
        claim: usize,
    ) -> impl Iterator<Item = &SegmentReader> {
        let first = segment.large_texts.partition_point(|text| text.claim < claim);
        let texts = segment.large_texts[first..].iter().take_while(move |text| text.claim == claim);
        let indexes = texts.filter_map(|text| self.texts.get(&text.id));
        indexes.flat_map(|(index, first)| &self.readers[*first..*first + index.segments.len()])
    }

    /// A claim's passages with their scores: the label first, and then the rest in text order.
    pub fn passages(&self, address: ClaimAddress) -> impl Iterator<Item = (&Passage, f32)> {
        let reader = &self.readers[address.reader];
        let large = self.large_readers(&reader.segment, address.claim);
        let large = large.map(|reader| (reader, 0..reader.alive.len()));
        let small = (reader, reader.segment.claims[address.claim].passages());
        [small].into_iter().chain(large).flat_map(|(reader, numbers)| {
            numbers.map(|number| (&reader.segment.passages[number], reader.scores[number]))
        })
    }

    /// A claim's matching passages, best first. If only the label matches, returns the first
    /// passage. Returns nothing if newer graphs supersede every match.
    pub fn matches(&self, found: Found, graphs: &mut NewestGraphs) -> Vec<(&Passage, f32)> {
        let mut passages = self.passages(found.address).peekable();
        let label = passages.next_if(|(passage, _)| **passage == Passage::Label);
        if passages.peek().is_none() {
            return label.into_iter().collect();
        }
        let label_score = label.map_or(0.0, |(_, score)| score);
        let candidates = passages.filter(|(_, score)| label_score + score > 0.0);
        let current = candidates.filter(|(passage, _)| graphs.is_current(found.entry, passage));
        let mut current = current.sorted_by(|a, b| b.1.total_cmp(&a.1));
        let Some((best, best_score)) = current.next() else { return Vec::new() };
        let further = current.take_while(|(_, score)| *score > LEAST_SCORE_RATIO * best_score);
        // Discount later passages by up to half, so a long text leaves room for other claims.
        let further =
            further.zip(2..).map(|((it, score), rank)| (it, score * (0.5 + 0.5 / rank as f32)));
        [(best, label_score + best_score)].into_iter().chain(further).collect()
    }

    /// Offers `best` the claims of one segment that score high enough, last written first, since
    /// newer claims win ties. Returns how many passages it examined.
    pub fn offer(
        &self,
        reader: usize,
        graphs: &mut NewestGraphs,
        best: &mut Best,
        passes: impl Fn(EntryNo) -> bool,
        is_older: &impl Fn(EntryNo, EntryNo) -> bool,
    ) -> usize {
        let SegmentReader { segment, scores, alive, .. } = &self.readers[reader];
        let mut least = best.least_score();
        for (claim, indexed) in segment.claims.iter().enumerate().rev() {
            // A claim's first passage is either its only passage or its label.
            let passages = indexed.passages();
            let mut score = scores[passages.start];
            if passages.len() > 1 || !segment.large_texts.is_empty() {
                let large = self.large_readers(segment, claim).map(|reader| reader.best_score);
                let small = scores[passages.start + 1..passages.end].iter().copied();
                score += small.chain(large).fold(0.0, f32::max);
            }
            if score < least || !alive[passages.start] || !passes(indexed.entry) {
                continue;
            }
            let address = ClaimAddress { reader, claim };
            let mut found =
                Found { entry: indexed.entry, address, score, text_hash: indexed.text_hash };
            if graphs.has(found.entry) {
                found.score = self.matches(found, graphs).first().map_or(0.0, |(_, score)| *score);
            }
            best.offer(found, is_older);
            least = best.least_score();
        }
        if segment.claims.is_empty() { 0 } else { scores.len() }
    }
}

impl SegmentReader {
    fn has_claim(&self, claim: usize) -> bool {
        self.alive[self.segment.claims[claim].passages().start]
    }
}
