//! From text to the terms that are counted.

use std::{hash::BuildHasher, sync::LazyLock};

use hashbrown::DefaultHashBuilder;
use itertools::Itertools;
use unicode_segmentation::UnicodeSegmentation;

use crate::text::simplify;

/// A longer word, such as a key or a digest, has n-grams only of its beginning.
const GRAM_CHARS: usize = 48;

/// About eighty words. A search holds a list of claims for each term, so the rest do not count.
const QUESTION_TERMS: usize = 384;

/// The hash of a simplified word or of one of its n-grams. It holds for one run of the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(u64);

impl Term {
    fn of(chars: &[char]) -> Self {
        static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(Default::default);
        Self(HASHER.hash_one(chars))
    }
}

/// Hands `each` every word and its offset. In a script without spaces Unicode knows no words, and
/// yields single letters. There each pair of neighbours counts as a word too.
pub fn each_word<'a>(text: &'a str, mut each: impl FnMut(usize, &'a str)) {
    let mut previous_letter = None;
    for (at, word) in text.unicode_word_indices() {
        let is_letter = !word.is_ascii() && word.graphemes(false).nth(1).is_none();
        if let Some((start, _)) = previous_letter.filter(|(_, end)| is_letter && *end == at) {
            each(start, &text[start..at + word.len()]);
        }
        each(at, word);
        previous_letter = is_letter.then_some((at, at + word.len()));
    }
}

/// Hands `each` the terms of a word, as it was typed.
pub fn each_term(word: &str, mut each: impl FnMut(Term)) {
    // Unicode keeps l'eau, Ana's and soil_ph whole, and people look for their parts.
    for part in simplify(word).split(['\'', '_', ':']).filter(|part| !part.is_empty()) {
        // The spaces let an n-gram tell the beginning and the end of a word from its middle.
        let chars = [' '].into_iter().chain(part.chars()).chain([' ']).collect_vec();
        each(Term::of(&chars));
        let size = match chars[1] {
            // A Hangul letter is a syllable, so two say as much as four of an alphabet.
            '\u{ac00}'..='\u{d7af}' => 2,
            '\u{2e80}'.. if chars.len() > 4 => 2,
            _ => 4,
        };
        if chars.len() > size {
            chars.windows(size).take(GRAM_CHARS).for_each(|gram| each(Term::of(gram)));
        }
    }
}

/// The terms of a query, each once and in the order of the text.
pub struct Question(pub(super) Vec<Term>);

impl Question {
    pub fn new(query: &str) -> Self {
        let mut terms = Vec::new();
        each_word(query, |_, word| each_term(word, |term| terms.push(term)));
        Self(terms.into_iter().unique().take(QUESTION_TERMS).collect())
    }
}
