//! A sorted list of row numbers, whose order lives in the rows.
//!
//! `BTreeSet` would need each sort key copied into it, at ten times the memory. Here every
//! operation takes `before`, which holds for the elements ahead of the place that is sought.

/// A change copies its chunk, so that no chunk has room to spare.
const CHUNK: usize = 128;

#[derive(Debug)]
pub enum Sorted<T> {
    /// Most lists are tiny, and cost one allocation.
    Flat(Box<[T]>),
    /// No chunk is empty.
    Chunked(Vec<Box<[T]>>),
}

impl<T> Default for Sorted<T> {
    fn default() -> Self {
        Self::Flat(Box::default())
    }
}

impl<T: Copy + PartialEq> Sorted<T> {
    fn chunks(&self) -> &[Box<[T]>] {
        match self {
            Self::Flat(only) => std::slice::from_ref(only),
            Self::Chunked(chunks) => chunks,
        }
    }

    /// The chunk and the place in it of the first element that is not `before`, or the end.
    fn seek(&self, before: impl Fn(T) -> bool) -> (usize, usize) {
        let chunks = self.chunks();
        let all_before = |chunk: &[T]| chunk.last().is_none_or(|last| before(*last));
        let last = chunks.len() - 1;
        // Logs grow at the end, so the place is nearly always there or close to it.
        if all_before(&chunks[last]) {
            return (last, chunks[last].len());
        }
        let is_in_last = chunks[..last].last().is_none_or(|it| all_before(it));
        let chunk =
            if is_in_last { last } else { chunks[..last].partition_point(|it| all_before(it)) };
        (chunk, chunks[chunk].partition_point(|element| before(*element)))
    }

    pub fn insert(&mut self, value: T, before: impl Fn(T) -> bool) {
        let (chunk, at) = self.seek(before);
        let old = &self.chunks()[chunk];
        let new: Box<[T]> = [&old[..at], &[value], &old[at..]].concat().into();
        match (new.len() > CHUNK, &mut *self) {
            (false, Self::Flat(only)) => *only = new,
            (false, Self::Chunked(chunks)) => chunks[chunk] = new,
            (true, Self::Flat(_)) => *self = Self::Chunked(halves(&new).into()),
            (true, Self::Chunked(chunks)) => drop(chunks.splice(chunk..=chunk, halves(&new))),
        }
    }

    /// Removes one copy of `value`, if that is what stands at its place.
    pub fn remove(&mut self, value: T, before: impl Fn(T) -> bool) {
        let (chunk, at) = self.seek(before);
        let old = &self.chunks()[chunk];
        if old.get(at) != Some(&value) {
            return;
        }
        let new: Box<[T]> = [&old[..at], &old[at + 1..]].concat().into();
        match self {
            Self::Chunked(chunks) if !new.is_empty() => chunks[chunk] = new,
            Self::Chunked(chunks) if chunks.len() > 1 => drop(chunks.remove(chunk)),
            _ => *self = Self::Flat(new),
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

fn halves<T: Copy>(chunk: &[T]) -> [Box<[T]>; 2] {
    let (lower, upper) = chunk.split_at(chunk.len() / 2);
    [lower.into(), upper.into()]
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
