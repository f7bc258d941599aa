//! Lists of numbers by term, in a hash table that never changes.
//!
//! A term is a hash, so its first bits name its bucket. Each entry of a bucket is the gap from the
//! term before it, the length of its list, and the list, all as LEB128 varints. Most terms of a
//! data file occur once, and take about nine bytes this way.

use super::tokens::Term;

#[derive(Default)]
pub struct Lists {
    /// How many bits of a term are left after those that name its bucket.
    shift: u32,
    /// The offset of each bucket, up to the last that has a term.
    buckets: Vec<u32>,
    bytes: Vec<u8>,
    last_term: u64,
}

impl Lists {
    /// An empty table sized for `count` terms, at two to four terms per bucket.
    pub fn for_terms(count: usize) -> Self {
        Self { shift: Term::BITS - (count / 2).max(1).ilog2(), ..Self::default() }
    }

    /// Adds a term's list and returns its offset for [`Self::get`]. Terms must come in order.
    pub fn push(&mut self, Term(term): Term, list: &[u8]) -> u32 {
        let bucket = term >> self.shift;
        self.buckets.resize(bucket as usize + 1, self.bytes.len() as u32);
        push_varint(&mut self.bytes, term - self.last_term.max(bucket << self.shift));
        self.last_term = term;
        let offset = self.bytes.len() as u32;
        push_varint(&mut self.bytes, list.len() as u64);
        self.bytes.extend(list);
        offset
    }

    pub fn shrink_to_fit(&mut self) {
        self.buckets.shrink_to_fit();
        self.bytes.shrink_to_fit();
    }

    pub fn find(&self, Term(wanted): Term) -> Option<u32> {
        let bucket = (wanted >> self.shift) as usize;
        let start = *self.buckets.get(bucket)? as usize;
        let end = self.buckets.get(bucket + 1).map_or(self.bytes.len(), |next| *next as usize);
        let mut term = (bucket as u64) << self.shift;
        let mut entries = Varints(&self.bytes[start..end]);
        loop {
            term += entries.next()?;
            if term >= wanted {
                return (term == wanted).then(|| (end - entries.0.len()) as u32);
            }
            let len = entries.next()? as usize;
            entries.0 = &entries.0[len..];
        }
    }

    pub fn get(&self, offset: u32) -> Varints<'_> {
        let mut rest = Varints(&self.bytes[offset as usize..]);
        let len = rest.next().unwrap_or(0) as usize;
        Varints(&rest.0[..len])
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.buckets) + self.bytes.len()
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
