//! Builds a segment: of every word, or only of those that one question can find.

use std::{hash::BuildHasher, ops::Range, sync::Arc};

use hashbrown::{DefaultHashBuilder, HashMap};

use super::{
    Question, Segment,
    lists::{Lists, push_varint},
    segment::{Indexed, push_posting},
    tokens::{Term, Token, Word, each_token, joined_across},
};
use crate::{limits::MIB, reduce::EntryNo};

/// A segment ends at any of these, or at [`SegmentBuilder::TEXT_BYTES`]. Larger ones would share more of their words, but take longer to
/// build again.
const CLAIMS: usize = 65_536;
const WORDS: usize = 300_000;
const FORMS: usize = 1_000_000;
/// How many chunks, and how many tokens, are remembered.
const CACHED: usize = 200_000;
/// A longer chunk hardly comes twice.
const CACHED_BYTES: usize = 32;

#[derive(Default)]
pub struct SegmentBuilder {
    question: Option<Arc<Question>>,
    claims: Vec<Indexed>,
    text_bytes: usize,
    /// One claim has had more words than a segment may, and the rest were left out.
    has_overflowed: bool,
    words: Vec<Postings>,
    numbers: HashMap<Term, u32>,
    forms: Vec<(Term, u32)>,

    /// Of the claim that is being added: how often it has each word, which ones, and its length.
    counts: Vec<u32>,
    met: Vec<u32>,
    length: u32,

    hasher: DefaultHashBuilder,
    /// Most text repeats, so what lies between two spaces is taken apart only once. These are its
    /// places in `chunk_words`, and its length.
    chunks: HashMap<u64, (Range<u32>, u32)>,
    chunk_words: Vec<u32>,
    /// A token's word, if it is indexed, and its length.
    tokens: HashMap<u64, (Option<u32>, u32)>,
}

#[derive(Default)]
struct Postings {
    bytes: Vec<u8>,
    claims: u32,
    last: u32,
}

impl SegmentBuilder {
    pub const TEXT_BYTES: usize = 32 * MIB;

    pub fn only_for(question: Arc<Question>) -> Self {
        Self { question: Some(question), ..Self::default() }
    }

    pub fn is_full(&self) -> bool {
        self.claims.len() >= CLAIMS
            || self.text_bytes >= Self::TEXT_BYTES
            || self.words.len() >= WORDS
            || self.forms.len() >= FORMS
    }

    /// Adds some of the next claim's text.
    pub fn add_text(&mut self, text: &str) {
        self.text_bytes += text.len();
        let mut previous = "";
        for chunk in text.split_ascii_whitespace() {
            let hash = self.hasher.hash_one(chunk.as_bytes());
            let (words, length) = match self.chunks.get(&hash) {
                Some(known) => known.clone(),
                None => self.take_apart(chunk, hash),
            };
            self.length = self.length.saturating_add(length);
            words.for_each(|at| self.count(self.chunk_words[at as usize]));
            if let Some(joined) = joined_across(previous, chunk) {
                self.token(&Token::Joined(joined)).0.into_iter().for_each(|word| self.count(word));
            }
            previous = chunk;
        }
    }

    pub fn end_claim(&mut self, entry: EntryNo, text_hash: u32) {
        let place = self.claims.len() as u32;
        for word in self.met.drain(..) {
            let postings = &mut self.words[word as usize];
            push_posting(
                &mut postings.bytes,
                place - postings.last,
                std::mem::take(&mut self.counts[word as usize]),
            );
            (postings.claims, postings.last) = (postings.claims + 1, place);
        }
        self.claims.push(Indexed { entry, length: std::mem::take(&mut self.length), text_hash });
    }

    #[inline]
    fn count(&mut self, word: u32) {
        let count = &mut self.counts[word as usize];
        if *count == 0 {
            self.met.push(word);
        }
        *count += 1;
    }

    fn take_apart(&mut self, chunk: &str, hash: u64) -> (Range<u32>, u32) {
        if self.chunks.len().max(self.tokens.len()) >= CACHED {
            (self.chunks, self.chunk_words, self.tokens) = Default::default();
        }
        let (start, mut length, is_cached) =
            (self.chunk_words.len() as u32, 0, chunk.len() <= CACHED_BYTES);
        each_token(chunk, |_, token| {
            let (word, weight) = self.token(&token);
            length += weight;
            if is_cached {
                self.chunk_words.extend(word)
            } else {
                word.into_iter().for_each(|it| self.count(it))
            }
        });
        let known = (start..self.chunk_words.len() as u32, length);
        self.chunks.extend(is_cached.then(|| (hash, known.clone())));
        known
    }

    fn token(&mut self, token: &Token) -> (Option<u32>, u32) {
        let hash = self.hasher.hash_one(token);
        if let Some(known) = self.tokens.get(&hash) {
            return *known;
        }
        let known = match token {
            Token::Joined(pieces) => (self.number(Term::of_joined(pieces), Vec::new()), 0),
            Token::Name(name) => (self.number(Term::of_name(name), Vec::new()), 0),
            Token::Word(typed) => {
                let word = Word::of(typed);
                (self.number(word.exact, word.forms().collect()), word.weight)
            }
        };
        self.tokens.insert(hash, known);
        known
    }

    fn number(&mut self, exact: Term, mut forms: Vec<Term>) -> Option<u32> {
        if let Some(question) = &self.question {
            forms.retain(|it| question.has(*it));
            if forms.is_empty() && !question.has(exact) {
                return None;
            }
        } else if self.words.len() >= 2 * WORDS || self.forms.len() >= 2 * FORMS {
            self.has_overflowed = true;
            return None;
        }
        Some(*self.numbers.entry(exact).or_insert_with(|| {
            let number = self.words.len() as u32;
            self.forms.extend(forms.into_iter().map(|form| (form, number)));
            self.words.push(Postings::default());
            self.counts.push(0);
            number
        }))
    }

    pub fn finish(mut self) -> Segment {
        let (mut words, mut forms) = (Lists::default(), Lists::default());
        drop((self.chunks, self.chunk_words, self.tokens));
        let (mut sorted, mut renumbered) = (Vec::from_iter(self.numbers), self.counts);
        sorted.sort_unstable();
        for (new, (term, old)) in (0..).zip(sorted) {
            let postings = std::mem::take(&mut self.words[old as usize]);
            renumbered[old as usize] = new;
            words.push(term, |bytes| {
                push_varint(bytes, postings.claims);
                bytes.extend(postings.bytes);
            });
        }
        self.forms.iter_mut().for_each(|(_, word)| *word = renumbered[*word as usize]);
        self.forms.sort_unstable();
        for same in self.forms.chunk_by(|a, b| a.0 == b.0) {
            let gaps =
                same.iter().scan(0, |last, (_, word)| Some(word - std::mem::replace(last, *word)));
            forms.push(same[0].0, |bytes| gaps.for_each(|gap| push_varint(bytes, gap)));
        }
        self.claims.shrink_to_fit();
        let segment = Segment {
            claims: self.claims,
            text_bytes: self.text_bytes,
            words: Some(words.shrunk()),
            forms: forms.shrunk(),
        };
        if self.has_overflowed { segment.without_index() } else { segment }
    }
}
