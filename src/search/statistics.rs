//! The first pass of a search: it looks up the question's terms, and counts the passages that have
//! them. Only the reader's own passages count, so the rest of a segment changes nothing.

use std::sync::Arc;

use hashbrown::HashMap;
use itertools::Itertools;

use super::{
    Question, Segment,
    question::{Asked, Lookup},
};

/// A segment as one reader sees it.
pub struct SegmentReader {
    pub(super) segment: Arc<Segment>,
    /// For each passage, whether the reader has it.
    pub(super) alive: Vec<bool>,
    /// Sorted pairs of a lookup and a word that it finds in the `alive` passages.
    found: Vec<(u32, u32)>,
    /// Each passage's score. Empty until the segment has been scored.
    pub(super) scores: Vec<f32>,
    pub(super) best_score: f32,
}

impl SegmentReader {
    pub(super) fn new(segment: Arc<Segment>, alive: Vec<bool>) -> Self {
        Self { segment, alive, found: Vec::new(), scores: Vec::new(), best_score: 0.0 }
    }

    /// The words that a lookup finds, in order.
    pub(super) fn words(&self, lookup: usize) -> impl ExactSizeIterator<Item = u32> {
        let start = self.found.partition_point(|(other, _)| (*other as usize) < lookup);
        let len = self.found[start..].partition_point(|(other, _)| *other as usize == lookup);
        self.found[start..start + len].iter().map(|(_, word)| *word)
    }
}

pub struct Statistics {
    pub(super) question: Arc<Question>,
    pub(super) passages: usize,
    pub(super) total_length: u64,
    /// For each lookup, the sum of the document frequencies of its words.
    pub(super) doc_freqs: Vec<usize>,
    /// For each part in [`Question::asked`], whether some passage matches it.
    pub(super) is_matched: Vec<bool>,
}

impl Statistics {
    pub fn new(question: Arc<Question>) -> Self {
        let doc_freqs = vec![0; question.lookups.len()];
        let is_matched = vec![false; question.asked.len()];
        Self { question, passages: 0, total_length: 0, doc_freqs, is_matched }
    }

    /// Looks up the query's terms in a segment and counts them. Returns the work done, in postings.
    pub fn add(&mut self, reader: &mut SegmentReader) -> usize {
        let SegmentReader { segment, alive, found, .. } = reader;
        let passages = alive.iter().filter(|is_alive| **is_alive).count();
        let lengths = segment.lengths.iter().zip(&*alive);
        self.passages += passages;
        self.total_length +=
            lengths.map(|(length, is_alive)| u64::from(length * u32::from(*is_alive))).sum::<u64>();
        let mut work = alive.len() + 32 * self.doc_freqs.len();
        let mut counted = HashMap::new();
        let mut doc_freq = |word: u32| match passages == alive.len() {
            true => segment.doc_freq(word),
            false => *counted.entry(word).or_insert_with(|| {
                let mut count = 0;
                segment.each_posting(word, |passage, _| count += usize::from(alive[passage]));
                work += segment.doc_freq(word);
                count
            }),
        };
        for (number, lookup) in self.question.lookups.iter().enumerate() {
            let (word, form) = match *lookup {
                Lookup::Exactly(term) => (segment.words.find(term), None),
                Lookup::InAnyForm(term) => (segment.words.find(term), Some(term)),
                Lookup::Gram(term) => (None, Some(term)),
            };
            let with_form = form.map(|form| segment.words_with(form)).into_iter().flatten();
            for word in word.into_iter().merge(with_form).dedup() {
                let count = doc_freq(word);
                self.doc_freqs[number] += count;
                found.extend((count > 0).then_some((number as u32, word)));
            }
        }
        work + 8 * found.len()
    }

    /// The number of parts in the query.
    pub fn part_count(&self) -> usize {
        self.is_matched.len()
    }

    /// Records whether a segment matches part `asked` of the query. Call [`Self::add`] on the
    /// segment first. Returns the work done, in postings.
    pub fn check_match(&mut self, reader: &SegmentReader, asked: usize) -> usize {
        if self.is_matched[asked] {
            return 1;
        }
        let has_any = |lookups: &[usize]| lookups.iter().any(|it| reader.words(*it).len() > 0);
        let (is_matched, grams) = match &self.question.asked[asked] {
            Asked::Word(word) => (has_any(&[word.simple, word.joined]), &word.grams[..]),
            Asked::Joined(lookups) => (has_any(lookups), &[][..]),
            Asked::Name { lookups, .. } => (has_any(lookups), &[][..]),
        };
        self.is_matched[asked] = is_matched || has_similar_word(reader, grams);
        grams.iter().map(|gram| 8 + 8 * reader.words(*gram).len()).sum()
    }

    /// The words of the query that no passage has in any form.
    pub fn unmatched(&self) -> Vec<String> {
        let is_matched = |asked: &usize| self.is_matched[*asked];
        let unmatched = self.question.typed.iter().filter(|word| {
            !word.any_of.iter().any(is_matched)
                && (word.all_of.is_empty() || !word.all_of.iter().all(is_matched))
        });
        unmatched.map(|word| word.text.clone()).unique().collect()
    }

    /// The inverse document frequency of the words that some lookups find, or 0 if they find none.
    pub(super) fn idf(&self, lookups: &[usize]) -> f32 {
        let doc_freq = lookups.iter().map(|it| self.doc_freqs[*it]).sum::<usize>();
        let doc_freq = doc_freq.min(self.passages) as f32;
        if doc_freq == 0.0 {
            return 0.0;
        }
        ((self.passages as f32 - doc_freq + 0.5) / (doc_freq + 0.5)).ln_1p()
    }
}

/// Whether some word has 3/5 of a query word's n-grams, or 2/5 including the first n-gram.
fn has_similar_word(reader: &SegmentReader, grams: &[usize]) -> bool {
    let words = grams
        .iter()
        .enumerate()
        .flat_map(|(place, gram)| reader.words(*gram).map(move |word| (word, place)));
    words.sorted_unstable().as_slice().chunk_by(|a, b| a.0 == b.0).any(|shared| {
        let fifths = if shared[0].1 == 0 { 2 } else { 3 };
        5 * shared.len() >= fifths * grams.len()
    })
}
