//! The entries of one list, as JSON.

use std::io::{self, Write};

use bytes::Bytes;
use itertools::Itertools;

use crate::{limits::KIB, reduce::Position};

/// The JSON of a list's entries, newest first. Each has a comma before it.
#[derive(Default)]
pub struct Entries {
    /// The JSON is kept in pieces, so that growing never copies it.
    pieces: Vec<Vec<u8>>,
    lengths: Vec<usize>,
    pub bytes: usize,
}

impl Entries {
    pub fn len(&self) -> usize {
        self.lengths.len()
    }

    /// Adds the entry that `write` appends, unless `write` returns `false`. `expected` is an
    /// estimate of its size.
    pub fn push(
        &mut self,
        expected: usize,
        write: impl FnOnce(&mut Vec<u8>, usize) -> io::Result<bool>,
    ) -> io::Result<()> {
        let needed = expected + KIB;
        let mut piece = (self.pieces.pop_if(|it| it.capacity() - it.len() >= needed))
            .unwrap_or_else(|| {
                Vec::with_capacity(needed.max(self.bytes.clamp(4 * KIB, 256 * KIB)))
            });
        let start = piece.len();
        piece.push(b',');
        if write(&mut piece, start)? {
            self.lengths.push(piece.len() - start);
            self.bytes += piece.len() - start;
        } else {
            piece.truncate(start);
        }
        // A piece may have been sized for a long line that was then cut or left out.
        if piece.capacity() > 256 * KIB && piece.len() < piece.capacity() / 2 {
            piece.shrink_to_fit();
        }
        self.pieces.extend((!piece.is_empty()).then_some(piece));
        Ok(())
    }

    /// The elements of a JSON array.
    pub fn in_order(self) -> impl Iterator<Item = Bytes> {
        let pieces = self.pieces.into_iter().map(Bytes::from).enumerate();
        pieces.map(|(number, piece)| piece.slice(usize::from(number == 0)..))
    }

    /// Each entry with its comma. A piece is freed once its entries have been used.
    fn into_each(self) -> impl Iterator<Item = Bytes> {
        let mut pieces = self.pieces.into_iter();
        let mut piece = Bytes::new();
        self.lengths.into_iter().map(move |length| {
            if piece.is_empty() {
                piece = pieces.next().unwrap_or_default().into();
            }
            piece.split_to(length)
        })
    }

    /// Merges two lists, newest first. Each list comes with the positions of its entries.
    pub fn merged(lists: [(Self, &[Position]); 2]) -> io::Result<Self> {
        let [a, b] = lists.map(|(entries, positions)| entries.into_each().zip(positions));
        let mut merged = Self::default();
        for (entry, _) in a.merge_by(b, |a, b| a.1 > b.1) {
            merged.push(entry.len(), |out, _| out.write_all(&entry[1..]).map(|()| true))?;
        }
        Ok(merged)
    }

    pub fn reversed(mut self) -> impl Iterator<Item = Bytes> {
        let mut reversed = Self::default();
        while let Some(mut piece) = self.pieces.pop() {
            let mut backwards = Vec::with_capacity(piece.len());
            while let Some(length) = self.lengths.pop_if(|_| !piece.is_empty()) {
                backwards.extend_from_slice(&piece[piece.len() - length..]);
                piece.truncate(piece.len() - length);
            }
            reversed.pieces.push(backwards);
        }
        reversed.in_order()
    }
}
