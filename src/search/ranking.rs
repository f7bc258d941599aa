//! The second pass of a search: it scores each passage by BM25, as a sum of clauses.

use std::{mem, sync::Arc};

use itertools::{Itertools, izip};

use super::{
    Question, SegmentReader, Statistics,
    question::{Asked, Outranks, QueryWord},
};

/// BM25's parameters: `K1` sets term frequency saturation, and `B` sets length normalisation.
const K1: f32 = 0.9;
const B: f32 = 0.4;
/// A match of joined pieces weighs as much as a word that is this many terms long.
const JOINED_TERMS: f32 = 2.0;
/// From this many passages on, faint n-gram matches and very common words are ignored. They barely
/// affect the ranking, and would take most of the time.
const MANY_PASSAGES: usize = 2000;
/// Weights are integers in steps of `1 / WEIGHT_SCALE`, so that a sum does not depend on its order.
const WEIGHT_SCALE: f32 = 64.0;

pub struct Ranking {
    pub(super) question: Arc<Question>,
    pub(super) clauses: Vec<Clause>,
    mean_length: f32,
}

/// One part of a passage's score, which is the sum over all clauses.
#[derive(Default)]
pub(super) struct Clause {
    /// Pairs of a lookup and a weight. A word gets the weight of each lookup that finds it.
    pub weights: Vec<(usize, u32)>,
    /// A word is ignored if its only match is a single n-gram from this list.
    weak_grams: Vec<usize>,
    /// A word is ignored if its total weight is below this.
    least_weight: u32,
    /// Whether the score ignores term frequency and passage length.
    is_constant: bool,
}

impl Clause {
    fn new(weights: impl IntoIterator<Item = (usize, f32)>) -> Self {
        let weights = weights.into_iter().filter(|(_, weight)| *weight > 0.0);
        let weights =
            weights.map(|(lookup, weight)| (lookup, (weight * WEIGHT_SCALE).ceil() as u32));
        Self { weights: weights.collect(), ..Self::default() }
    }

    fn constant(lookups: &[usize], weight: f32) -> Self {
        Self { is_constant: true, ..Self::new(lookups.iter().map(|lookup| (*lookup, weight))) }
    }

    fn max_score(&self) -> f32 {
        (K1 + 1.0) * self.weights.iter().map(|(_, weight)| *weight as f32).sum::<f32>()
            / WEIGHT_SCALE
    }

    /// The segment's words that match this clause and are not ignored, with their weights.
    fn words(&self, reader: &SegmentReader) -> Vec<(u32, i32)> {
        let found = self.weights.iter().flat_map(|(lookup, weight)| {
            reader.words(*lookup).map(move |word| (word, *lookup, *weight))
        });
        let found = found.sorted_unstable();
        let words = found.as_slice().chunk_by(|a, b| a.0 == b.0).filter_map(|same_word| {
            let weight = same_word.iter().map(|it| it.2).fold(0, u32::saturating_add);
            let is_weak = matches!(same_word, [(_, gram, _)] if self.weak_grams.contains(gram));
            let counts = !is_weak && weight >= self.least_weight;
            counts.then_some((same_word[0].0, weight.try_into().unwrap_or(i32::MAX)))
        });
        words.collect()
    }
}

impl Statistics {
    fn is_stop_word(&self, word: &QueryWord) -> bool {
        self.passages >= MANY_PASSAGES && self.doc_freqs[word.simple] > self.passages / 3
    }

    /// How much rarer a word is with its accents than in any spelling.
    fn accent_idf(&self, word: &QueryWord) -> f32 {
        (self.idf(&[word.exact]) - self.idf(&[word.simple, word.joined])).max(0.0)
    }

    fn word_clause(&self, word: &QueryWord, has_accents: bool) -> Clause {
        let idf = self.idf(&[word.simple, word.joined]);
        let terms = word.length as f32;
        let whole = [
            (word.simple, idf * (terms - word.grams.len() as f32)),
            (word.joined, idf * terms),
            (word.exact, self.accent_idf(word) * if has_accents { terms } else { 0.25 }),
        ];
        let grams = word.grams.iter().map(|gram| (*gram, self.idf(&[*gram])));
        let mut clause = Clause::new(whole.into_iter().chain(grams.clone()));
        if word.grams.len() > 4 {
            clause.weak_grams = word.grams[1..].to_vec();
        }
        if self.passages >= MANY_PASSAGES {
            clause.least_weight =
                (WEIGHT_SCALE * grams.map(|(_, idf)| idf).sum::<f32>() / 4.0) as u32;
        }
        clause
    }
}

impl Ranking {
    pub fn new(statistics: &Statistics) -> Self {
        let asked = &statistics.question.asked;
        let words = asked.iter().enumerate().filter_map(|(at, asked)| match asked {
            Asked::Word(word) => Some((at, word)),
            _ => None,
        });
        let words = words.collect_vec();
        let has_accents = words.iter().any(|(_, word)| word.has_accents);
        let has_rare_word = words
            .iter()
            .any(|(at, word)| statistics.is_matched[*at] && !statistics.is_stop_word(word));
        let clauses = asked.iter().map(|asked| match asked {
            Asked::Word(word) if has_rare_word && statistics.is_stop_word(word) => {
                Clause::default()
            }
            Asked::Word(word) => statistics.word_clause(word, has_accents),
            Asked::Joined(lookups) => {
                Clause::new(lookups.map(|it| (it, JOINED_TERMS * statistics.idf(lookups))))
            }
            Asked::Name { .. } => Clause::default(),
        });
        let mut clauses = clauses.collect_vec();

        // A name or accent that matches as typed gets a bonus, scaled to the words' maximum score.
        let every_word: f32 = clauses.iter().map(Clause::max_score).sum();
        for asked in asked {
            let Asked::Name { lookups, outranks } = asked else { continue };
            let weight = match outranks {
                Outranks::EveryWord => every_word + 1.0,
                Outranks::ItsPieces(pieces) => {
                    (pieces.iter().map(|at| clauses[*at].max_score()).sum::<f32>() / 2.0).max(1.0)
                }
            };
            clauses.push(Clause::constant(lookups, weight));
        }
        for (at, word) in &words {
            if word.has_accents && statistics.accent_idf(word) > 0.0 {
                let weight = clauses[*at].max_score() / words.len().pow(2) as f32;
                clauses.push(Clause::constant(&[word.exact], weight));
            }
        }
        clauses.retain_mut(|clause| {
            clause.weights.retain(|(lookup, _)| statistics.doc_freqs[*lookup] > 0);
            !clause.weights.is_empty()
        });
        let mean_length = statistics.total_length.max(1) as f32 / statistics.passages.max(1) as f32;
        Self { question: statistics.question.clone(), clauses, mean_length }
    }
}

/// Scores one segment, a clause at a time.
pub struct Scorer<'a> {
    reader: &'a mut SegmentReader,
    clauses: &'a [Clause],
    /// BM25's length norm of each passage.
    norms: Vec<f32>,
    /// Per passage, for the current clause: the highest word weight, and the sum of all weights.
    best: Vec<i32>,
    all: Vec<i32>,
}

impl<'a> Scorer<'a> {
    pub fn new(ranking: &'a Ranking, reader: &'a mut SegmentReader) -> Self {
        let per_term = K1 * B / ranking.mean_length;
        let norm = |length: &u32| K1 * (1.0 - B) + per_term * *length as f32;
        let norms = reader.segment.lengths.iter().map(norm).collect_vec();
        reader.scores = vec![0.0; norms.len()];
        let best = vec![0; norms.len()];
        Self { reader, clauses: &ranking.clauses, norms, all: best.clone(), best }
    }

    /// Adds the next clause to the scores. Returns the work done, in postings, or `None` at the
    /// end.
    pub fn advance(&mut self) -> Option<usize> {
        let Some(clause) = self.clauses.split_off_first() else {
            if self.reader.segment.claims.is_empty() {
                self.reader.best_score = self.reader.scores.iter().copied().fold(0.0, f32::max);
            }
            return None;
        };
        let found: usize = clause.weights.iter().map(|it| self.reader.words(it.0).len()).sum();
        if found == 0 {
            return Some(32);
        }
        let words = clause.words(self.reader);
        Some(32 + 8 * found + self.add(&words, clause.is_constant))
    }

    #[inline(never)]
    fn add(&mut self, words: &[(u32, i32)], is_constant: bool) -> usize {
        let SegmentReader { segment, scores, .. } = self.reader;
        let best = &mut self.best[..];
        let all = &mut self.all[..];
        for &(word, weight) in words {
            segment.each_posting(word, |passage, term_freq| {
                best[passage] = weight.max(best[passage]);
                let sum = i64::from(all[passage]) + i64::from(weight) * i64::from(term_freq);
                all[passage] = sum.min(i32::MAX.into()) as i32;
            });
        }
        // A weaker match than the passage's best counts as a fraction of an occurrence.
        let bm25 = |best: &mut i32, all: &mut i32, norm: f32| {
            let best = mem::take(best) as f32;
            let all = mem::take(all) as f32;
            let saturated = (K1 + 1.0) * all / (all + norm * best + f32::MIN_POSITIVE);
            best / WEIGHT_SCALE * if is_constant { 1.0 } else { saturated }
        };
        let postings: usize = words.iter().map(|(word, _)| segment.doc_freq(*word)).sum();
        // A pass over all passages is vectorised, so it beats reading many postings again.
        if 12 * postings > best.len() {
            izip!(scores, best, all, &self.norms)
                .for_each(|(score, best, all, norm)| *score += bm25(best, all, *norm));
        } else {
            for (word, _) in words {
                segment.each_posting(*word, |at, _| {
                    scores[at] += bm25(&mut best[at], &mut all[at], self.norms[at]);
                });
            }
        }
        postings
    }
}
