//! An inverted index of some passages, which never changes once it is built.
//!
//! Only whole words have postings. An n-gram has a list of words, which is far smaller. A segment
//! has no text but the headings and table headers of its passages.

use std::{ops::Range, sync::Arc};

use super::{
    lists::{Lists, push_varint},
    tokens::Term,
};
use crate::{
    identity::Digest,
    passages::{Passage, Source},
    reduce::EntryNo,
    text::FileMap,
};

/// A term frequency below this is packed into the same varint as the posting's passage gap.
const SMALL_FREQS: u64 = 4;

#[derive(Default)]
pub struct Segment {
    /// Empty in the index of a large text, which many claims may share.
    pub claims: Vec<IndexedClaim>,
    /// The claim that was written last.
    pub last_entry: Option<EntryNo>,
    /// In the order of their claims.
    pub large_texts: Vec<LargeText>,
    /// The numbers of the claims that are graphs, or whose large text may be one.
    pub(super) graphs: Vec<usize>,
    pub(super) passages: Vec<Passage>,
    /// The length of each passage, in terms.
    pub(super) lengths: Vec<u32>,
    /// For each word, its document frequency and then its postings. A word is known by its offset.
    pub(super) words: Lists,
    /// For each n-gram and simplified spelling, the offsets of its words, delta-encoded.
    pub(super) forms: Lists,
    pub(super) context_bytes: usize,
    /// The value of [`super::SegmentBuilder::load`] when the segment was finished.
    pub load: usize,
}

pub struct IndexedClaim {
    pub entry: EntryNo,
    /// How many bytes were read to index the claim.
    pub text_bytes: u32,
    pub(super) passages: Range<u32>,
    /// Copies of one text have the same hash.
    pub(super) text_hash: u32,
}

/// A claim's text that has an index of its own.
#[derive(Clone, Copy)]
pub struct LargeText {
    pub entry: EntryNo,
    pub id: TextId,
    pub bytes: usize,
    pub(super) claim: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TextId(pub Source, pub Digest);

#[derive(Default)]
pub struct TextIndex {
    pub segments: Vec<Arc<Segment>>,
    pub file_map: Option<Arc<FileMap>>,
}

pub(super) fn push_posting(bytes: &mut Vec<u8>, gap: u32, term_freq: u32) {
    let term_freq = u64::from(term_freq);
    push_varint(bytes, u64::from(gap) * SMALL_FREQS + term_freq.min(SMALL_FREQS) - 1);
    if term_freq >= SMALL_FREQS {
        push_varint(bytes, term_freq);
    }
}

impl IndexedClaim {
    pub(super) fn passages(&self) -> Range<usize> {
        self.passages.start as usize..self.passages.end as usize
    }
}

impl Segment {
    pub fn bytes(&self) -> usize {
        let claims = size_of_val(&*self.claims) + size_of_val(&*self.large_texts);
        let passages = size_of_val(&*self.passages) + size_of_val(&*self.lengths);
        let lists = self.words.bytes() + self.forms.bytes();
        size_of::<Self>() + claims + passages + self.context_bytes + lists
    }

    /// The words that have an n-gram or spelling. A word repeats if the n-gram repeats in it.
    pub(super) fn words_with(&self, form: Term) -> impl Iterator<Item = u32> {
        let gaps = self.forms.find(form).into_iter().flat_map(|offset| self.forms.get(offset));
        gaps.scan(0, |word, gap| {
            *word += gap as u32;
            Some(*word)
        })
    }

    pub(super) fn doc_freq(&self, word: u32) -> usize {
        self.words.get(word).next().unwrap_or(0) as usize
    }

    /// Calls `each` with the passage number and term frequency of each of a word's postings.
    #[inline]
    pub(super) fn each_posting(&self, word: u32, mut each: impl FnMut(usize, u32)) {
        let mut numbers = self.words.get(word);
        let mut passage = 0;
        numbers.next();
        while let Some(number) = numbers.next() {
            passage += number / SMALL_FREQS;
            let mut term_freq = number % SMALL_FREQS + 1;
            if term_freq == SMALL_FREQS {
                term_freq = numbers.next().unwrap_or(term_freq);
            }
            each(passage as usize, term_freq as u32);
        }
    }
}
