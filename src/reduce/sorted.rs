//! A sorted list of row numbers, whose order lives in the rows.
//!
//! `BTreeSet` would need each sort key copied into it, at ten times the memory. Here every
//! operation takes `before`, which holds for the elements ahead of the place that is sought.

/// Inserting into the middle moves at most this many elements.
const CHUNK: usize = 256;

#[derive(Debug)]
pub enum Sorted<T> {
    /// Most lists are tiny, and cost one allocation.
    Flat(Vec<T>),
    /// No chunk is empty.
    Chunked(Vec<Vec<T>>),
}

impl<T> Default for Sorted<T> {
    fn default() -> Self {
        Self::Flat(Vec::new())
    }
}

impl<T: Copy + PartialEq> Sorted<T> {
    fn chunks(&self) -> &[Vec<T>] {
        match self {
            Self::Flat(only) => std::slice::from_ref(only),
            Self::Chunked(chunks) => chunks,
        }
    }

    /// The chunk and the place in it of the first element that is not `before`, or the end.
    fn seek(&self, before: impl Fn(T) -> bool) -> (usize, usize) {
        let chunks = self.chunks();
        let all_before = |chunk: &Vec<T>| chunk.last().is_none_or(|last| before(*last));
        let last = chunks.len() - 1;
        // Logs grow at the end, so the place is nearly always there or close to it.
        if all_before(&chunks[last]) {
            return (last, chunks[last].len());
        }
        let is_in_last = chunks[..last].last().is_none_or(all_before);
        let chunk = if is_in_last { last } else { chunks[..last].partition_point(all_before) };
        (chunk, chunks[chunk].partition_point(|element| before(*element)))
    }

    pub fn insert(&mut self, value: T, before: impl Fn(T) -> bool) {
        let (chunk, at) = self.seek(before);
        match self {
            Self::Flat(only) => {
                only.reserve_exact(1 + only.len() / 4);
                only.insert(at, value);
                if only.len() == CHUNK {
                    *self = Self::Chunked(vec![std::mem::take(only)]);
                }
            }
            Self::Chunked(chunks) => {
                chunks[chunk].insert(at, value);
                if chunks[chunk].len() > CHUNK {
                    let upper = chunks[chunk].split_off(CHUNK / 2);
                    chunks[chunk].shrink_to_fit();
                    chunks.insert(chunk + 1, upper);
                }
            }
        }
    }

    /// Removes one copy of `value`, if that is what stands at its place.
    pub fn remove(&mut self, value: T, before: impl Fn(T) -> bool) {
        let (chunk, at) = self.seek(before);
        if self.chunks()[chunk].get(at) != Some(&value) {
            return;
        }
        match self {
            Self::Flat(only) => drop(only.remove(at)),
            Self::Chunked(chunks) => {
                chunks[chunk].remove(at);
                if chunks[chunk].is_empty() {
                    chunks.remove(chunk);
                }
                if chunks.is_empty() {
                    *self = Self::default();
                }
            }
        }
    }

    /// The elements that are `before`, last first.
    pub fn descending<F: Fn(T) -> bool>(
        &self,
        before: F,
    ) -> impl Iterator<Item = T> + use<'_, T, F> {
        let (chunk, at) = self.seek(before);
        let chunks = self.chunks();
        chunks[..chunk].iter().flatten().chain(&chunks[chunk][..at]).rev().copied()
    }

    /// The first element that is not `before`.
    pub fn first_from(&self, before: impl Fn(T) -> bool) -> Option<T> {
        let (chunk, at) = self.seek(before);
        self.chunks()[chunk].get(at).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_plain_vector_while_it_grows_and_empties() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut sorted, mut plain) = (Sorted::default(), Vec::new());
        for step in 0..30_000 {
            let value = random.u32(..500);
            let at = plain.partition_point(|element| *element < value);
            if step < 10_000 && random.u8(..4) > 0 {
                sorted.insert(value, |element| element < value);
                plain.insert(at, value);
            } else {
                sorted.remove(value, |element| element < value);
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
