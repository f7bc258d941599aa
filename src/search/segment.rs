//! An index of up to some tens of thousands of claims, which never changes once it is built.
//!
//! Only whole words have lists of claims. An n-gram has a list of words, which is far smaller.

use super::{
    lists::{Lists, push_varint},
    tokens::Term,
};
use crate::reduce::EntryNo;

/// A count below this shares a varint with the gap before its claim.
const SMALL_COUNTS: u32 = 4;

pub struct Segment {
    pub claims: Vec<Indexed>,
    pub text_bytes: usize,
    /// For each word, how many claims have it, and then its postings. `None` if this only stands
    /// for claims whose index is not worth keeping.
    pub(super) words: Option<Lists>,
    /// For each other form and n-gram, the gaps between the numbers of its words.
    pub(super) forms: Lists,
}

#[derive(Clone, Copy)]
pub struct Indexed {
    pub entry: EntryNo,
    pub(super) length: u32,
    /// Copies of one text have the same.
    pub(super) text_hash: u32,
}

pub(super) fn push_posting(bytes: &mut Vec<u8>, gap: u32, count: u32) {
    push_varint(bytes, gap * SMALL_COUNTS + count.min(SMALL_COUNTS) - 1);
    if count >= SMALL_COUNTS {
        push_varint(bytes, count);
    }
}

impl Segment {
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.claims)
            + self.words.as_ref().map_or(0, Lists::bytes)
            + self.forms.bytes()
    }

    pub fn is_indexed(&self) -> bool {
        self.words.is_some()
    }

    pub fn without_index(&self) -> Self {
        Self {
            claims: self.claims.clone(),
            text_bytes: self.text_bytes,
            words: None,
            forms: Lists::default(),
        }
    }

    pub(super) fn word(&self, term: Term) -> Option<u32> {
        self.words.as_ref()?.find(term)
    }

    /// A word comes once for each time that it has the form.
    pub(super) fn words_with(&self, form: Term) -> impl Iterator<Item = u32> {
        let gaps = self.forms.find(form).into_iter().flat_map(|it| self.forms.get(it));
        gaps.scan(0, |word, gap| {
            *word += gap;
            Some(*word)
        })
    }

    pub(super) fn count_claims(&self, word: u32) -> u32 {
        self.words.as_ref().and_then(|it| it.get(word).next()).unwrap_or(0)
    }

    /// Hands `each` the place of every claim that has a word, and how often it does.
    #[inline]
    pub(super) fn each_posting(&self, word: u32, mut each: impl FnMut(usize, u32)) {
        let Some(words) = &self.words else { return };
        let (mut numbers, mut place) = (words.get(word), 0);
        numbers.next();
        while let Some(number) = numbers.next() {
            place += number / SMALL_COUNTS;
            let count = number % SMALL_COUNTS + 1;
            each(
                place as usize,
                if count < SMALL_COUNTS { count } else { numbers.next().unwrap_or(count) },
            );
        }
    }
}
