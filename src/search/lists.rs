//! Lists of numbers by term, stored as LEB128 varints.

use super::tokens::Term;

#[derive(Default)]
pub struct Lists {
    /// Sorted.
    terms: Vec<Term>,
    ends: Vec<u32>,
    bytes: Vec<u8>,
}

impl Lists {
    /// Terms must come in order. `fill` appends the list.
    pub fn push(&mut self, term: Term, fill: impl FnOnce(&mut Vec<u8>)) {
        fill(&mut self.bytes);
        self.terms.push(term);
        self.ends.push(self.bytes.len() as u32);
    }

    pub fn shrunk(mut self) -> Self {
        self.terms.shrink_to_fit();
        self.ends.shrink_to_fit();
        self.bytes.shrink_to_fit();
        self
    }

    pub fn find(&self, term: Term) -> Option<u32> {
        self.terms.binary_search(&term).ok().map(|at| at as u32)
    }

    pub fn get(&self, number: u32) -> Varints<'_> {
        let start = number.checked_sub(1).map_or(0, |it| self.ends[it as usize]);
        Varints(&self.bytes[start as usize..self.ends[number as usize] as usize])
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.terms) + size_of_val(&*self.ends) + self.bytes.len()
    }
}

pub fn push_varint(bytes: &mut Vec<u8>, mut number: u32) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

pub struct Varints<'a>(&'a [u8]);

impl Iterator for Varints<'_> {
    type Item = u32;

    #[inline]
    fn next(&mut self) -> Option<u32> {
        let first = *self.0.split_off_first()?;
        if first < 0x80 {
            return Some(first.into());
        }
        let (mut number, mut shift) = (u32::from(first & 0x7f), 7);
        loop {
            let byte = *self.0.split_off_first()?;
            number |= u32::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
            shift += 7;
        }
    }
}
