//! A sorted list that takes little more memory than its elements. Their order may live elsewhere.
//!
//! `BTreeSet` would need each sort key copied into it, at ten times the memory. Here every
//! operation takes `before`, which holds for the elements ahead of the place that is sought.

/// A change moves the elements after it in its chunk, so chunks are short.
const CHUNK: usize = 128;

#[derive(Debug)]
pub enum Sorted<T> {
    /// Most lists have one element, which needs no allocation.
    One(T),
    Flat(Vec<T>),
    /// No chunk is empty.
    #[expect(clippy::box_collection, reason = "it keeps every slot's row a word smaller")]
    Chunked(Box<Vec<Vec<T>>>),
}

impl<T> Default for Sorted<T> {
    fn default() -> Self {
        Self::Flat(Vec::new())
    }
}

impl<T: Copy> Sorted<T> {
    /// Sorts elements that were appended in any order. Returns how many there are.
    pub fn sort_by_key<K: Ord>(&mut self, key: impl Fn(T) -> K) -> usize
    where
        T: Ord,
    {
        let mut all: Vec<_> = self.descending(|_| true).collect();
        // Row numbers are nearly in the order of their keys, and are far quicker to compare.
        all.sort_unstable();
        all.sort_by_key(|element| key(*element));
        *self = match all[..] {
            [only] => Self::One(only),
            _ if all.len() <= CHUNK => Self::Flat(all[..].into()),
            _ => Self::Chunked(Box::new(all.chunks(CHUNK).map(Vec::from).collect())),
        };
        all.len()
    }

    fn last_chunk(&self) -> usize {
        if let Self::Chunked(chunks) = self { chunks.len() - 1 } else { 0 }
    }

    fn chunk(&self, number: usize) -> &[T] {
        match self {
            Self::One(only) => std::slice::from_ref(only),
            Self::Flat(only) => only,
            Self::Chunked(chunks) => &chunks[number],
        }
    }

    pub fn is_empty(&self) -> bool {
        self.chunk(0).is_empty()
    }

    /// The chunk and the place in it of the first element that is not `before`, or the end.
    fn seek(&self, before: impl Fn(T) -> bool) -> (usize, usize) {
        let all_before = |chunk: &[T]| chunk.last().is_none_or(|last| before(*last));
        let last = self.last_chunk();
        // Logs grow at the end, so the place is nearly always there or close to it.
        if all_before(self.chunk(last)) {
            return (last, self.chunk(last).len());
        }
        let chunk = match self {
            Self::Chunked(chunks) if last > 0 && !all_before(&chunks[last - 1]) => {
                chunks[..last].partition_point(|it| all_before(it))
            }
            _ => last,
        };
        (chunk, self.chunk(chunk).partition_point(|element| before(*element)))
    }

    pub fn insert(&mut self, value: T, before: impl Fn(T) -> bool) {
        let (number, at) = self.seek(before);
        let chunk = match self {
            Self::One(only) if at == 0 => return *self = Self::Flat(vec![value, *only]),
            Self::One(only) => return *self = Self::Flat(vec![*only, value]),
            Self::Flat(only) if only.is_empty() => return *self = Self::One(value),
            Self::Flat(only) => only,
            Self::Chunked(chunks) => &mut chunks[number],
        };
        // Doubling would leave a quarter of all lists' memory unused.
        if chunk.len() == chunk.capacity() {
            chunk.reserve_exact(1 + chunk.len() / 4);
        }
        chunk.insert(at, value);
        if chunk.len() > CHUNK {
            // A list that grows at its end keeps full chunks behind it.
            let middle = if at == CHUNK { CHUNK } else { CHUNK / 2 };
            let halves = [&chunk[..middle], &chunk[middle..]].map(Vec::from);
            match self {
                Self::Chunked(chunks) => drop(chunks.splice(number..=number, halves)),
                _ => *self = Self::Chunked(Box::new(halves.into())),
            }
        }
    }

    /// Removes the first element that is not `before`, if it `is_sought`.
    pub fn remove(
        &mut self,
        before: impl Fn(T) -> bool,
        is_sought: impl Fn(T) -> bool,
    ) -> Option<T> {
        let (number, at) = self.seek(before);
        let removed = self.chunk(number).get(at).copied().filter(|it| is_sought(*it))?;
        match self {
            Self::Flat(pair) if pair.len() == 2 => *self = Self::One(pair[1 - at]),
            Self::Flat(only) => _ = only.remove(at),
            Self::Chunked(chunks) if chunks[number].len() > 1 => _ = chunks[number].remove(at),
            Self::Chunked(chunks) if chunks.len() > 1 => drop(chunks.remove(number)),
            Self::Chunked(_) | Self::One(_) => *self = Self::default(),
        }
        Some(removed)
    }

    /// The elements that are `before`, last first.
    pub fn descending(&self, before: impl Fn(T) -> bool) -> Descending<'_, T> {
        let (chunk, at) = self.seek(before);
        Descending { list: self, chunk, rest: &self.chunk(chunk)[..at] }
    }

    /// The first element that is not `before`.
    pub fn first_from(&self, before: impl Fn(T) -> bool) -> Option<T> {
        let (chunk, at) = self.seek(before);
        self.chunk(chunk).get(at).copied()
    }
}

pub struct Descending<'a, T> {
    list: &'a Sorted<T>,
    chunk: usize,
    /// The elements of that chunk that have not been returned yet.
    rest: &'a [T],
}

impl<T: Copy> Iterator for Descending<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        if self.rest.is_empty() {
            self.chunk = self.chunk.checked_sub(1)?;
            self.rest = self.list.chunk(self.chunk);
        }
        self.rest.split_off_last().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_plain_vector_while_it_grows_and_empties() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut sorted = Sorted::default();
        let mut plain = Vec::new();
        for step in 0..30_000 {
            let value = random.u32(..500);
            let at = plain.partition_point(|element| *element < value);
            if step < 10_000 && random.u8(..4) > 0 {
                sorted.insert(value, |element| element < value);
                plain.insert(at, value);
            } else {
                sorted.remove(|element| element < value, |element| element == value);
                if plain.get(at) == Some(&value) {
                    plain.remove(at);
                }
            }
            assert_eq!(sorted.first_from(|element| element < value), plain.get(at).copied());
            if step % 100 == 0 {
                let below = plain[..at].iter().rev().copied();
                assert!(sorted.descending(|element| element < value).eq(below));
            }
        }
        assert!(plain.is_empty());
    }
}
