//! Scoring one reader's claims against one question.
//!
//! A first pass over the segments counts, and a second scores. How the claims are spread over the
//! segments, and what else those hold, changes nothing.

use std::sync::Arc;

use hashbrown::HashMap;
use itertools::{Itertools, izip};

use super::{
    Best, Found, Question, Segment,
    question::{Asked, Lookup, Outranks, Spelling},
};
use crate::reduce::EntryNo;

/// How soon more of the same word stops counting, and how much a long claim is marked down.
const K1: f32 = 0.9;
const B: f32 = 0.4;
/// Pieces that follow each other count like a word of about this many terms.
const JOINED_TERMS: f32 = 2.0;
/// Among this many claims, faint likenesses and words that are everywhere say next to nothing, and
/// would take most of the time.
const MANY_CLAIMS: u64 = 2000;
/// Weights are whole numbers of this part of one, so that the order of a sum does not matter.
const UNIT: f32 = 64.0;

/// The claims of a segment that count for this reader.
pub struct Covered {
    pub segment: Arc<Segment>,
    counts: Vec<bool>,
    count: usize,
    /// For each lookup, the words that it finds in those claims.
    words: Vec<Vec<u32>>,
}

impl Covered {
    /// `counts` is asked once about each claim.
    pub fn new(segment: Arc<Segment>, mut counts: impl FnMut(EntryNo) -> bool) -> Self {
        let counts = segment.claims.iter().map(|it| counts(it.entry)).collect_vec();
        Self { count: counts.iter().filter(|it| **it).count(), segment, counts, words: Vec::new() }
    }

    pub fn entries(&self) -> impl Iterator<Item = EntryNo> {
        self.segment.claims.iter().zip(&self.counts).filter(|it| *it.1).map(|it| it.0.entry)
    }

    pub fn is_whole(&self) -> bool {
        self.count == self.counts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Whether most of the segment is taken up by claims that do not count, and that `is_gone` accepts.
    pub fn is_mostly(&self, is_gone: impl Fn(EntryNo) -> bool) -> bool {
        let claims = || self.segment.claims.iter().zip(&self.counts);
        let length = |counts: &dyn Fn(EntryNo, bool) -> bool| {
            claims()
                .filter(|(it, is_own)| counts(it.entry, **is_own))
                .map(|it| u64::from(it.0.length) + 1)
                .sum::<u64>()
        };
        let half = || length(&|_, _| true) / 2;
        !self.is_whole()
            && length(&|_, counts| !counts) >= half()
            && length(&|entry, counts| !counts && is_gone(entry)) >= half()
    }
}

/// The first pass.
pub struct Statistics {
    question: Arc<Question>,
    claims: u64,
    length: u64,
    /// For each lookup, how many claims have each of its words, in all.
    spread: Vec<u64>,
    /// For each thing that is asked for, whether some claim has it.
    is_matched: Vec<bool>,
}

impl Statistics {
    pub fn new(question: Arc<Question>) -> Self {
        let (spread, is_matched) =
            (vec![0; question.lookups.len()], vec![false; question.asked.len()]);
        Self { question, claims: 0, length: 0, spread, is_matched }
    }

    pub fn add(&mut self, covered: &mut Covered) {
        let Covered { segment, counts, count, words } = covered;
        self.claims += *count as u64;
        self.length += segment
            .claims
            .iter()
            .zip(&*counts)
            .map(|(it, counts)| u64::from(it.length) * u64::from(*counts))
            .sum::<u64>();
        let mut known = HashMap::new();
        let mut count_claims = |word: u32| match *count == counts.len() {
            true => segment.count_claims(word),
            false => *known.entry(word).or_insert_with(|| {
                let mut found = 0;
                segment.each_posting(word, |place, _| found += u32::from(counts[place]));
                found
            }),
        };
        for (lookup, spread) in self.question.lookups.iter().zip(&mut self.spread) {
            let mut found: Vec<_> = match *lookup {
                Lookup::Exactly(term) => segment.word(term).into_iter().collect(),
                Lookup::InAnyForm(term) => {
                    segment.word(term).into_iter().chain(segment.words_with(term).dedup()).collect()
                }
            };
            found.retain(|word| {
                let claims = count_claims(*word);
                *spread += u64::from(claims);
                claims > 0
            });
            words.push(found);
        }
        for (asked, is_matched) in
            self.question.asked.iter().zip(&mut self.is_matched).filter(|it| !*it.1)
        {
            let has_any = |lookups: &[usize]| lookups.iter().any(|it| !words[*it].is_empty());
            *is_matched = match asked {
                Asked::Word { simple, joined, grams, .. } => {
                    has_any(&[*simple, *joined]) || has_a_form(grams, words)
                }
                Asked::Joined(lookups) => has_any(lookups),
                Asked::Name { lookups, .. } => has_any(lookups),
            };
        }
    }

    /// The words of the query that no claim has in any form.
    pub fn unmatched(&self) -> Vec<String> {
        let is_matched = |it: &usize| self.is_matched[*it];
        let unmatched = self.question.typed.iter().filter(|it| {
            !it.any_of.iter().any(is_matched)
                && (it.all_of.is_empty() || !it.all_of.iter().all(is_matched))
        });
        unmatched.map(|it| it.text.clone()).unique().collect()
    }

    /// How much it says of a claim that it has what these find. It is 0 if none has.
    fn rarity(&self, lookups: &[usize]) -> f32 {
        let spread = lookups.iter().map(|it| self.spread[*it]).sum::<u64>().min(self.claims) as f32;
        if spread == 0.0 {
            0.0
        } else {
            ((self.claims as f32 - spread + 0.5) / (spread + 0.5)).ln_1p()
        }
    }

    fn is_everywhere(&self, asked: &Asked) -> bool {
        matches!(asked, Asked::Word { simple, .. } if self.claims >= MANY_CLAIMS && self.spread[*simple] > self.claims / 3)
    }

    pub fn into_ranking(self) -> Ranking {
        let asked = &self.question.asked;
        let words = || asked.iter().enumerate().filter(|(_, it)| matches!(it, Asked::Word { .. }));
        let has_accents =
            words().any(|(_, it)| matches!(it, Asked::Word { spelling: Spelling::Accented, .. }));
        let has_rare_word = words().any(|(at, it)| self.is_matched[at] && !self.is_everywhere(it));
        let (mut parts, word_count) = (Vec::<Part>::new(), words().count() as f32);
        let mut accents = Vec::new();
        for it in asked {
            parts.push(match it {
                Asked::Word { .. } if has_rare_word && self.is_everywhere(it) => Part::default(),
                Asked::Word { simple, joined, grams, exact, weight, spelling } => {
                    let (whole, terms) = (self.rarity(&[*simple, *joined]), *weight as f32);
                    // Accents count for as much as they tell words apart in this reader's claims.
                    let narrower = (self.rarity(&[*exact]) - whole).max(0.0);
                    let mut weights = vec![
                        (*simple, whole * (terms - grams.len() as f32)),
                        (*joined, whole * terms),
                        (*exact, narrower * if has_accents { terms } else { 0.25 }),
                    ];
                    weights.extend(grams.iter().map(|it| (*it, self.rarity(&[*it]))));
                    let mut part = Part::counted(
                        weights,
                        if grams.len() > 4 { grams[1..].to_vec() } else { Vec::new() },
                    );
                    if self.claims >= MANY_CLAIMS {
                        part.least = (UNIT
                            * grams.iter().map(|it| self.rarity(&[*it])).sum::<f32>()
                            / 4.0) as u32;
                    }
                    if *spelling == Spelling::Accented && narrower > 0.0 {
                        accents
                            .push(Part::flat(&[*exact], part.most() / (word_count * word_count)));
                    }
                    part
                }
                Asked::Joined(lookups) => Part::counted(
                    lookups.map(|it| (it, JOINED_TERMS * self.rarity(lookups))).into(),
                    Vec::new(),
                ),
                Asked::Name { .. } => Part::default(),
            });
        }
        let every_word: f32 = parts.iter().map(Part::most).sum();
        let names = asked.iter().filter_map(|it| match it {
            Asked::Name { lookups, outranks: Outranks::EveryWord } => {
                Some(Part::flat(lookups, every_word + 1.0))
            }
            Asked::Name { lookups, outranks: Outranks::ItsPieces(pieces) } => Some(Part::flat(
                lookups,
                (pieces.iter().map(|it| parts[*it].most()).sum::<f32>() / 2.0).max(1.0),
            )),
            _ => None,
        });
        let names = names.collect_vec();
        parts.extend(names.into_iter().chain(accents));
        parts
            .iter_mut()
            .for_each(|part| part.weights.retain(|(lookup, _)| self.spread[*lookup] > 0));
        parts.retain(|part| !part.weights.is_empty());
        Ranking {
            mean_length: self.length.max(1) as f32 / self.claims.max(1) as f32,
            question: self.question,
            parts,
        }
    }
}

/// Whether one word has most of these n-grams, or begins alike and has many.
fn has_a_form(grams: &[usize], words: &[Vec<u32>]) -> bool {
    let shared = grams.iter().flat_map(|it| &words[*it]).sorted_unstable().dedup_with_count();
    shared
        .filter(|(count, _)| 5 * count >= 2 * grams.len())
        .any(|(count, word)| 5 * count >= 3 * grams.len() || words[grams[0]].contains(word))
}

/// One term of the sum that is a score.
#[derive(Default)]
pub(super) struct Part {
    /// What a word earns by each lookup that finds it.
    pub weights: Vec<(usize, u32)>,
    /// A word that only one of these finds is there by chance.
    weak: Vec<usize>,
    /// So is one that earns less than this.
    least: u32,
    /// It earns the same however often it comes, in a claim of any length.
    is_flat: bool,
}

impl Part {
    fn counted(weights: Vec<(usize, f32)>, weak: Vec<usize>) -> Self {
        let weights = weights
            .into_iter()
            .filter(|it| it.1 > 0.0)
            .map(|(lookup, weight)| (lookup, (weight * UNIT).ceil() as u32));
        Self { weights: weights.collect(), weak, least: 0, is_flat: false }
    }

    fn flat(lookups: &[usize], weight: f32) -> Self {
        Self {
            is_flat: true,
            ..Self::counted(lookups.iter().map(|it| (*it, weight)).collect(), Vec::new())
        }
    }

    /// No claim earns more by it.
    fn most(&self) -> f32 {
        (K1 + 1.0) * self.weights.iter().map(|it| it.1 as f32).sum::<f32>() / UNIT
    }
}

/// The second pass.
pub struct Ranking {
    pub(super) question: Arc<Question>,
    pub(super) parts: Vec<Part>,
    mean_length: f32,
}

/// The scores of one segment, as they add up.
pub struct Scores {
    covered: Covered,
    next_part: usize,
    totals: Vec<f32>,
    damping: Vec<f32>,
    /// For the part in hand: the weight of each claim's best word, and of all its words together.
    best: Vec<i32>,
    all: Vec<i32>,
}

impl Ranking {
    pub fn begin(&self, covered: Covered) -> Scores {
        let claims = &covered.segment.claims;
        let per_term = K1 * B / self.mean_length;
        let damping =
            claims.iter().map(|it| K1 * (1.0 - B) + per_term * it.length as f32).collect();
        Scores {
            next_part: 0,
            totals: vec![0.0; claims.len()],
            damping,
            best: vec![0; claims.len()],
            all: vec![0; claims.len()],
            covered,
        }
    }

    /// Adds the next part to the scores, and answers with how many postings that took. `None` once they are whole.
    pub fn advance(&self, scores: &mut Scores) -> Option<usize> {
        let part = self.parts.get(scores.next_part)?;
        scores.next_part += 1;
        let found = part.weights.iter().flat_map(|(lookup, weight)| {
            scores.covered.words[*lookup].iter().map(move |word| (*word, *lookup, *weight))
        });
        let found = found.sorted_unstable().collect_vec();
        let words = found.chunk_by(|a, b| a.0 == b.0).filter_map(|same| {
            let weight = same.iter().map(|it| it.2).fold(0, u32::saturating_add);
            let is_chance = matches!(same, [(_, lookup, _)] if part.weak.contains(lookup))
                || weight < part.least;
            (!is_chance).then_some((same[0].0, weight.try_into().unwrap_or(i32::MAX)))
        });
        Some(found.len() + scores.add(&words.collect_vec(), part.is_flat))
    }
}

impl Scores {
    /// Adds one part, given its words and their weights. Answers with about how much work that was.
    #[inline(never)]
    fn add(&mut self, words: &[(u32, i32)], is_flat: bool) -> usize {
        let (segment, best, all) = (&self.covered.segment, &mut self.best[..], &mut self.all[..]);
        for &(word, weight) in words {
            segment.each_posting(word, |place, count| {
                best[place] = weight.max(best[place]);
                all[place] = (i64::from(all[place]) + i64::from(weight) * i64::from(count))
                    .min(i32::MAX.into()) as i32;
            });
        }
        // BM25, where a lesser form of a word counts as a fraction of an occurrence.
        let score = |best: &mut i32, all: &mut i32, damping: f32| {
            let (best, all) = (std::mem::take(best) as f32, std::mem::take(all) as f32);
            if is_flat {
                best
            } else {
                (K1 + 1.0) * best * all / (all + damping * best + f32::MIN_POSITIVE)
            }
        };
        let postings: usize =
            words.iter().map(|(word, _)| segment.count_claims(*word) as usize).sum();
        // A pass over all claims is vectorised, so it beats reading many postings again.
        if 12 * postings > best.len() {
            izip!(&mut self.totals, best, all, &self.damping)
                .for_each(|(total, best, all, damping)| *total += score(best, all, *damping));
        } else {
            for (word, _) in words {
                segment.each_posting(*word, |place, _| {
                    self.totals[place] +=
                        score(&mut best[place], &mut all[place], self.damping[place])
                });
            }
        }
        postings
    }

    /// Offers the claims that count and may get a place, the last written first.
    pub fn offer(
        &self,
        best: &mut Best,
        passes: impl Fn(EntryNo) -> bool,
        is_older: &impl Fn(EntryNo, EntryNo) -> bool,
    ) {
        let mut end = self.totals.len();
        loop {
            let least = (best.least_score() * UNIT).max(f32::MIN_POSITIVE);
            let Some(place) = self.totals[..end].iter().rposition(|it| *it >= least) else {
                return;
            };
            let claim = self.covered.segment.claims[place];
            if self.covered.counts[place] && passes(claim.entry) {
                best.offer(
                    Found {
                        entry: claim.entry,
                        score: self.totals[place] / UNIT,
                        text_hash: claim.text_hash,
                    },
                    is_older,
                );
            }
            end = place;
        }
    }
}
