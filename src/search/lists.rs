//! Lists of numbers by term, laid out like a sorted string table.
//!
//! Each entry is the gap from the term before it, the length of its list, and the list, all as
//! LEB128 varints. Most terms of a data file occur once, and take about nine bytes this way.

use super::tokens::Term;

/// A lookup reads at most this many entries.
const BLOCK_ENTRIES: usize = 16;

#[derive(Default)]
pub struct Lists {
    /// Each block's first term and offset.
    blocks: Vec<(u64, usize)>,
    bytes: Vec<u8>,
    len: usize,
    last_term: u64,
}

impl Lists {
    /// Terms must come in order. It answers with the list's offset, which [`Self::get`] takes.
    pub fn push(&mut self, Term(term): Term, list: &[u8]) -> u32 {
        if self.len.is_multiple_of(BLOCK_ENTRIES) {
            self.blocks.push((term, self.bytes.len()));
            self.last_term = term;
        }
        push_varint(&mut self.bytes, term - self.last_term);
        self.len += 1;
        self.last_term = term;
        let offset = self.bytes.len() as u32;
        push_varint(&mut self.bytes, list.len() as u64);
        self.bytes.extend(list);
        offset
    }

    pub fn shrink_to_fit(&mut self) {
        self.blocks.shrink_to_fit();
        self.bytes.shrink_to_fit();
    }

    pub fn find(&self, Term(wanted): Term) -> Option<u32> {
        let block = self.blocks.partition_point(|(first, _)| *first <= wanted).checked_sub(1)?;
        let (mut term, start) = self.blocks[block];
        let mut entries = Varints(&self.bytes[start..]);
        for _ in 0..BLOCK_ENTRIES {
            term += entries.next()?;
            if term >= wanted {
                return (term == wanted).then(|| (self.bytes.len() - entries.0.len()) as u32);
            }
            let len = entries.next()? as usize;
            entries.0 = &entries.0[len..];
        }
        None
    }

    pub fn get(&self, offset: u32) -> Varints<'_> {
        let mut rest = Varints(&self.bytes[offset as usize..]);
        let len = rest.next().unwrap_or(0) as usize;
        Varints(&rest.0[..len])
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.blocks) + self.bytes.len()
    }
}

pub fn push_varint(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

pub struct Varints<'a>(&'a [u8]);

impl Iterator for Varints<'_> {
    type Item = u64;

    #[inline]
    fn next(&mut self) -> Option<u64> {
        let mut byte = *self.0.split_off_first()?;
        let mut number = u64::from(byte & 0x7f);
        let mut shift = 7;
        while byte >= 0x80 {
            byte = *self.0.split_off_first()?;
            number |= u64::from(byte & 0x7f) << shift;
            shift += 7;
        }
        Some(number)
    }
}
