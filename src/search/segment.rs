//! An index of some thousands of claims, which never changes once it is built.
//!
//! It maps a term to the words that have it, and a word to the claims that have it. That is
//! several times smaller, and quicker to build, than a list of claims for every n-gram.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap};

use super::terms::{Term, each_term, each_word};
use crate::{
    activity::Object,
    limits::MIB,
    query::Remembered,
    reduce::EntryNo,
    text::{GraphFields, decoded},
};

/// How many bytes of log one segment covers.
pub const LINE_BYTES: usize = 4 * MIB;

/// A segment ends early at this many terms, as it does when its words never repeat.
const TERMS: usize = 500_000;

/// A claim, by its place in the segment, and how often it has a word.
pub type Posting = (u16, u16);

pub struct Segment {
    /// Sorted.
    pub(super) entries: Box<[EntryNo]>,
    /// How many terms each has.
    pub(super) lengths: Box<[u32]>,
    /// Sorted. A term comes once for each time that a word has it, and `words` says which.
    terms: Box<[Term]>,
    words: Box<[u32]>,
    /// Word `n` has the postings between `bounds[n]` and `bounds[n + 1]`.
    bounds: Box<[u32]>,
    postings: Box<[Posting]>,
    line_bytes: usize,
}

impl Segment {
    /// A claim comes once for each of its words that has the term.
    pub(super) fn postings(&self, term: Term) -> impl Iterator<Item = &[Posting]> {
        let first = self.terms.partition_point(|it| *it < term);
        let words = self.terms[first..]
            .iter()
            .zip(&self.words[first..])
            .take_while(move |it| *it.0 == term);
        words.map(|(_, word)| {
            let word = *word as usize;
            &self.postings[self.bounds[word] as usize..self.bounds[word + 1] as usize]
        })
    }

    pub fn bytes(&self) -> usize {
        let numbers =
            self.entries.len() + self.lengths.len() + self.words.len() + self.bounds.len();
        4 * numbers + size_of_val(&*self.terms) + size_of_val(&*self.postings)
    }

    pub fn is_small(&self) -> bool {
        self.line_bytes < LINE_BYTES / 8 && self.terms.len() < TERMS / 8
    }
}

#[derive(Default)]
pub struct SegmentBuilder {
    entries: Vec<EntryNo>,
    lengths: Vec<u32>,
    /// By the hash of the word as it was typed, so that each is simplified only once.
    numbers: HashMap<u64, u32>,
    hasher: DefaultHashBuilder,
    words: Vec<Word>,
    terms: Vec<(Term, u32)>,
    /// Each with its word, in the order of the claims.
    postings: Vec<(u32, Posting)>,
    line_bytes: usize,
}

struct Word {
    terms: u32,
    last_posting: u32,
}

impl SegmentBuilder {
    pub fn is_full(&self) -> bool {
        self.terms.len() >= TERMS
    }

    /// Claims must come in the order of their numbers, and fit a [`Posting`].
    pub fn add(&mut self, Remembered { entry, span }: Remembered, object: &Object) {
        let (claim, mut length) = (self.entries.len() as u16, 0_u32);
        for text in
            [&object.cell, &object.file_name, &*decoded(&object.content, GraphFields::Dropped)]
        {
            each_word(text, |_, typed| {
                let number = self.number(typed);
                let word = &mut self.words[number as usize];
                length = length.saturating_add(word.terms);
                match self.postings.get_mut(word.last_posting as usize) {
                    Some((_, (last, count))) if *last == claim => *count = count.saturating_add(1),
                    _ => {
                        word.last_posting = self.postings.len() as u32;
                        self.postings.push((number, (claim, 1)));
                    }
                }
            });
        }
        self.entries.push(entry);
        self.lengths.push(length);
        self.line_bytes += span.len as usize;
    }

    fn number(&mut self, typed: &str) -> u32 {
        *self.numbers.entry(self.hasher.hash_one(typed)).or_insert_with(|| {
            let (number, before) = (self.words.len() as u32, self.terms.len());
            each_term(typed, |term| self.terms.push((term, number)));
            self.words
                .push(Word { terms: (self.terms.len() - before) as u32, last_posting: u32::MAX });
            number
        })
    }

    pub fn finish(mut self) -> Segment {
        drop((self.numbers, self.words));
        self.terms.sort_unstable();
        let (terms, words): (Vec<_>, Vec<_>) = self.terms.into_iter().unzip();
        self.postings
            .sort_unstable_by_key(|(word, (claim, _))| u64::from(*word) << 16 | u64::from(*claim));
        let ends = self.postings.chunk_by(|a, b| a.0 == b.0).scan(0, |end, word| {
            *end += word.len() as u32;
            Some(*end)
        });
        Segment {
            entries: self.entries.into(),
            lengths: self.lengths.into(),
            terms: terms.into(),
            words: words.into(),
            bounds: [0].into_iter().chain(ends).collect(),
            postings: self.postings.iter().map(|(_, posting)| *posting).collect(),
            line_bytes: self.line_bytes,
        }
    }
}
