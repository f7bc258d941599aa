//! The indexed part of what one reader has, and how its passages make up claims.
//!
//! A claim scores as its best passage and its label together.

use std::sync::Arc;

use hashbrown::HashMap;
use itertools::Itertools;

use super::{Best, Found, LargeText, NewestGraphs, Segment, SegmentReader, TextId, TextIndex};
use crate::{passages::Passage, query::EntrySet, reduce::EntryNo};

/// A passage with less than this part of the score of its claim's best is no match.
const FAINTEST: f32 = 0.05;

pub struct Corpus {
    /// The reader's claims that no segment has.
    pub missing: EntrySet,
    pub readers: Vec<SegmentReader>,
    /// Each large text counts once, however many claims have it. This has its first reader.
    texts: HashMap<TextId, (Arc<TextIndex>, usize)>,
}

/// A claim, by the number of its segment's reader and its own number there.
#[derive(Clone, Copy)]
pub struct ClaimAddress {
    reader: usize,
    claim: usize,
}

impl Corpus {
    pub fn new(claims: EntrySet) -> Self {
        Self { missing: claims, readers: Vec::new(), texts: HashMap::new() }
    }

    /// Takes the segment's claims that are still missing, and answers with whether it had any.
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

    /// The large texts of the claims that have been taken.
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

    /// The readers of a claim's large texts.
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

    /// A claim's passages with their scores, in the text's order and after its label.
    pub fn passages(&self, address: ClaimAddress) -> impl Iterator<Item = (&Passage, f32)> {
        let reader = &self.readers[address.reader];
        let large = self.large_readers(&reader.segment, address.claim);
        let large = large.map(|reader| (reader, 0..reader.alive.len()));
        let small = (reader, reader.segment.claims[address.claim].passages());
        [small].into_iter().chain(large).flat_map(|(reader, numbers)| {
            numbers.map(|number| (&reader.segment.passages[number], reader.scores[number]))
        })
    }

    /// The passages to show of a claim, the best first. If only its label matches, that is its first
    /// passage. There is none if newer graphs speak for all that matches.
    pub fn matches(&self, found: Found, graphs: &mut NewestGraphs) -> Vec<(&Passage, f32)> {
        let mut passages = self.passages(found.address).peekable();
        let label = passages.next_if(|(passage, _)| **passage == Passage::Label);
        if passages.peek().is_none() {
            return label.into_iter().collect();
        }
        let label_score = label.map_or(0.0, |(_, score)| score);
        let candidates = passages.filter(|(_, score)| label_score + score > 0.0);
        let speaking = candidates.filter(|(passage, _)| graphs.speaks(found.entry, passage));
        let mut speaking = speaking.sorted_by(|a, b| b.1.total_cmp(&a.1));
        let Some((best, best_score)) = speaking.next() else { return Vec::new() };
        let further = speaking.take_while(|(_, score)| *score > FAINTEST * best_score);
        // Each counts for less, down to half, so that one long text leaves room for other claims.
        let further =
            further.zip(2..).map(|((it, score), rank)| (it, score * (0.5 + 0.5 / rank as f32)));
        [(best, label_score + best_score)].into_iter().chain(further).collect()
    }

    /// Offers the claims of one reader that may get a place. The last written come first, since they
    /// win a tie. It answers with how many passages it looked at.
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
            // A claim has one passage, or its label first.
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
