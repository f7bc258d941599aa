//! Builds a segment, one passage at a time.

use std::{hash::BuildHasher, mem, ops::Range};

use hashbrown::{DefaultHashBuilder, HashMap};

use super::{
    LargeText, Segment, TextId,
    lists::{Lists, push_varint},
    segment::{IndexedClaim, push_posting},
    tokens::{Term, Token, Word, each_token, joined_across},
};
use crate::{
    limits::SEGMENT_BYTES,
    passages::{Passage, Source},
    reduce::EntryNo,
};

/// The `chunks` and `spellings` caches are cleared when either has this many entries.
const CACHE_ENTRIES: usize = 100_000;
/// A longer chunk rarely repeats, so it is not cached.
const CACHED_BYTES: usize = 32;

#[derive(Default)]
pub struct SegmentBuilder {
    segment: Segment,
    text_bytes: usize,
    words: Vec<Postings>,
    word_numbers: HashMap<Term, u32>,
    forms: Vec<(Term, u32)>,

    /// For the current passage: each word's term frequency, its distinct words, and its length.
    term_freqs: Vec<u32>,
    passage_words: Vec<u32>,
    length: u32,

    hasher: DefaultHashBuilder,
    /// Caches each chunk (the text between two spaces) as its range in `chunk_words` and its length
    /// in terms. Most text repeats, so this saves tokenising it again.
    chunks: HashMap<u64, (Range<u32>, u32)>,
    chunk_words: Vec<u32>,
    /// Caches each word's number and its length in terms, by the hash of its spelling.
    spellings: HashMap<u64, (u32, u32)>,
}

#[derive(Default)]
struct Postings {
    bytes: Vec<u8>,
    doc_freq: u32,
    last_passage: u32,
}

impl SegmentBuilder {
    /// About how many bytes the builder holds.
    pub fn load(&self) -> usize {
        let passages = self.segment.passages.len();
        self.text_bytes / 2 + 96 * self.words.len() + 16 * self.forms.len() + 64 * passages
    }

    pub fn is_full(&self) -> bool {
        self.load() >= SEGMENT_BYTES
    }

    /// Adds text to the next passage.
    pub fn add_text(&mut self, text: &str) {
        self.text_bytes += text.len();
        for phrase in text.lines().flat_map(|line| line.split('\t')) {
            let mut previous = "";
            for chunk in phrase.split_ascii_whitespace() {
                self.add_chunk(chunk);
                if let Some(joined) = joined_across(previous, chunk) {
                    let word = self.word_number(Term::of_joined(&joined), None);
                    self.count(word);
                }
                previous = chunk;
            }
        }
    }

    /// Ends a passage made of `text` and any text added since the previous passage.
    pub fn add_passage(&mut self, passage: Passage, text: &str) {
        self.add_text(text);
        let segment = &mut self.segment;
        let number = segment.passages.len() as u32;
        for word in self.passage_words.drain(..) {
            let postings = &mut self.words[word as usize];
            let term_freq = mem::take(&mut self.term_freqs[word as usize]);
            push_posting(&mut postings.bytes, number - postings.last_passage, term_freq);
            postings.doc_freq += 1;
            postings.last_passage = number;
        }
        if segment.passages.last().map(Passage::context) != Some(passage.context()) {
            segment.context_bytes += passage.context().len();
        }
        segment.passages.push(passage);
        segment.lengths.push(mem::take(&mut self.length));
    }

    /// Records that the current claim has a text with an index of its own.
    pub fn add_large_text(&mut self, entry: EntryNo, id: TextId, bytes: usize) {
        let claim = self.segment.claims.len();
        self.segment.large_texts.push(LargeText { entry, id, bytes, claim });
    }

    pub fn has_large_text(&self, entry: EntryNo) -> bool {
        self.segment.large_texts.last().is_some_and(|text| text.entry == entry)
    }

    /// Ends a claim made of the passages added since the previous claim.
    pub fn end_claim(&mut self, entry: EntryNo, text_bytes: u32, text_hash: u32) {
        let Segment { claims, passages, large_texts, graphs, .. } = &mut self.segment;
        let mut large = large_texts.iter().rev().take_while(|text| text.entry == entry);
        let may_be_graph = large.any(|text| text.id.0 == Source::Content)
            || matches!(passages.last(), Some(Passage::Graph { .. }));
        graphs.extend(may_be_graph.then_some(claims.len()));
        let passages = claims.last().map_or(0, |claim| claim.passages.end)..passages.len() as u32;
        claims.push(IndexedClaim { entry, text_bytes, passages, text_hash });
        self.segment.last_entry = self.segment.last_entry.max(Some(entry));
    }

    fn add_chunk(&mut self, chunk: &str) {
        let hash = self.hasher.hash_one(chunk.as_bytes());
        let (words, length) = match self.chunks.get(&hash) {
            Some(known) => known.clone(),
            None => self.tokenise(chunk, hash),
        };
        self.length += length;
        for at in words.clone() {
            self.count(self.chunk_words[at as usize]);
        }
        if chunk.len() > CACHED_BYTES {
            self.chunk_words.truncate(words.start as usize);
        }
    }

    #[inline]
    fn count(&mut self, word: u32) {
        let term_freq = &mut self.term_freqs[word as usize];
        if *term_freq == 0 {
            self.passage_words.push(word);
        }
        *term_freq += 1;
    }

    /// Appends a chunk's words to `chunk_words`. Returns their range and total length in terms.
    fn tokenise(&mut self, chunk: &str, hash: u64) -> (Range<u32>, u32) {
        if self.chunks.len().max(self.spellings.len()) >= CACHE_ENTRIES {
            self.chunks.clear();
            self.chunk_words.clear();
            self.spellings.clear();
        }
        let start = self.chunk_words.len() as u32;
        let mut length = 0;
        each_token(chunk, |_, token| {
            let (word, word_length) = match token {
                Token::Word(typed) => self.word(typed),
                Token::Joined(pieces) => (self.word_number(Term::of_joined(&pieces), None), 0),
                Token::Name(name) => (self.word_number(Term::of_name(name), None), 0),
            };
            self.chunk_words.push(word);
            length += word_length;
        });
        let tokenised = (start..self.chunk_words.len() as u32, length);
        self.chunks.extend((chunk.len() <= CACHED_BYTES).then(|| (hash, tokenised.clone())));
        tokenised
    }

    fn word(&mut self, typed: &str) -> (u32, u32) {
        let hash = self.hasher.hash_one(typed);
        if let Some(known) = self.spellings.get(&hash) {
            return *known;
        }
        let word = Word::of(typed);
        let known = (self.word_number(word.exact, Some(&word)), word.length);
        self.spellings.insert(hash, known);
        known
    }

    fn word_number(&mut self, term: Term, word: Option<&Word>) -> u32 {
        *self.word_numbers.entry(term).or_insert_with(|| {
            let number = self.words.len() as u32;
            self.forms.extend(word.into_iter().flat_map(Word::forms).map(|form| (form, number)));
            self.words.push(Postings::default());
            self.term_freqs.push(0);
            number
        })
    }

    pub fn finish(self) -> Segment {
        let load = self.load();
        let Self { mut segment, words, word_numbers, mut forms, .. } = self;
        let mut terms = Vec::from_iter(word_numbers);
        terms.sort_unstable();
        segment.words = Lists::for_terms(terms.len());
        let mut offsets = vec![0; words.len()];
        let mut list = Vec::new();
        for (term, number) in terms {
            let postings = &words[number as usize];
            list.clear();
            push_varint(&mut list, postings.doc_freq.into());
            list.extend(&postings.bytes);
            offsets[number as usize] = segment.words.push(term, &list);
        }
        forms.iter_mut().for_each(|(_, word)| *word = offsets[*word as usize]);
        forms.sort_unstable();
        let by_form = forms.chunk_by(|a, b| a.0 == b.0);
        segment.forms = Lists::for_terms(by_form.clone().count());
        for same_form in by_form {
            let mut previous = 0;
            list.clear();
            for (_, word) in same_form {
                push_varint(&mut list, (word - mem::replace(&mut previous, *word)).into());
            }
            segment.forms.push(same_form[0].0, &list);
        }
        segment.words.shrink_to_fit();
        segment.forms.shrink_to_fit();
        segment.claims.shrink_to_fit();
        segment.passages.shrink_to_fit();
        segment.lengths.shrink_to_fit();
        Segment { load, ..segment }
    }
}
