//! Filling a page, newest first, until it reaches its limit or what the proxy reads.

use std::{collections::VecDeque, io, mem, sync::Arc};

use bytes::Bytes;

use super::{
    AfterStep, Look, Steps,
    cursor::Place,
    item::{self, Style},
};
use crate::{
    activity::ActivityId,
    error::Result,
    limits::{KIB, PAGE_BYTES, SMALL_BYTES, STEP_BYTES},
    store::LogReader,
    visibility::{Amount, Filter, List, Shown, View},
};

/// The reply's own names and brackets, and a cursor.
const FRAME_BYTES: usize = KIB;
/// More lines than a page can hold, even sealed. They are picked under one hold on the index, so
/// a page is one moment's view unless it has to pass over a great many.
const PICKED_BYTES: usize = PAGE_BYTES * 3 / 2;
/// What a large page takes from the budget while it is built: its JSON, and what it has picked.
pub const PAGE_PORTION: usize = PAGE_BYTES * 3 / 2;

/// What a page is asked for.
pub struct Asked {
    pub filter: Filter,
    pub style: Style,
    pub limit: usize,
}

/// The JSON of a list's entries, newest first. Each has a comma before it.
#[derive(Default)]
pub struct Entries {
    /// It is kept in pieces, so that growing never copies it.
    pieces: Vec<Vec<u8>>,
    lengths: Vec<usize>,
    pub bytes: usize,
}

impl Entries {
    pub fn len(&self) -> usize {
        self.lengths.len()
    }

    /// Keeps what `write` appends, if it answers `true`. `expected` is about how much that is.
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
        // A piece that was sized for a long line may have got little of it.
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

/// One list on its way into a page.
pub struct Stream {
    pub list: List,
    pub entries: Entries,
    /// Below the last entry on the page.
    taken: Place,
    picked: VecDeque<Shown>,
    /// Below the last one that was picked.
    scanned: Place,
}

impl Stream {
    pub fn new(list: List, start: Place) -> Self {
        Self {
            list,
            entries: Entries::default(),
            taken: start.clone(),
            picked: VecDeque::new(),
            scanned: start,
        }
    }

    /// Where the next page goes on.
    pub fn next(&self) -> Place {
        if self.picked.is_empty() { Place::End } else { self.taken.clone() }
    }

    fn needs_picking(&self) -> bool {
        self.picked.is_empty() && self.scanned != Place::End
    }

    fn pick(&self, view: View, filter: &Filter, most: Amount) -> (VecDeque<Shown>, Place) {
        let picked = view.pick(self.list, filter, self.scanned.position(), most);
        (picked.entries.into(), picked.resume.map_or(Place::End, Place::Below))
    }

    /// Takes the next picked entry, unless it would need more than `allowed` bytes.
    fn take(&mut self, log: &mut LogReader, style: &Style, allowed: usize) -> io::Result<bool> {
        let Some(shown) = self.picked.front() else { return Ok(false) };
        // A cursor spells the id, and an id from an old log can be of any length.
        let cursor_bytes = match &shown.position.id {
            ActivityId::Hex { .. } => 0,
            ActivityId::Other(id) => 8 * id.len(),
        };
        let (most, count) =
            (PAGE_BYTES.saturating_sub(FRAME_BYTES + cursor_bytes + 1), self.entries.len());
        let (upcoming, mut fits) = (self.picked.iter().skip(1).filter_map(Shown::span), true);
        self.entries.push(shown.weight().min(PAGE_BYTES), |out, start| {
            let is_written = item::write(shown, (log, upcoming), style, most, out)?;
            fits = !is_written || out.len() - start + cursor_bytes <= allowed;
            Ok(is_written && fits)
        })?;
        if let Some(shown) = self.picked.pop_front_if(|_| fits)
            && self.entries.len() > count
        {
            self.taken = Place::Below(shown.position);
        }
        Ok(fits)
    }
}

/// A page that is being filled.
pub struct Filling {
    asked: Arc<Asked>,
    streams: Vec<Stream>,
    /// Which stream fills the page next, and up to how much of it that stream may then have.
    rounds: VecDeque<(usize, Amount)>,
}

impl Filling {
    pub fn one(asked: Arc<Asked>, stream: Stream) -> Self {
        let all = Amount { entries: asked.limit, bytes: PAGE_BYTES };
        Self { asked, streams: vec![stream], rounds: [(0, all)].into() }
    }

    /// Held posts get the bytes that claims leave, but at least a quarter. The newest claim goes
    /// first of all, so that not even the smallest page is without one.
    pub fn claims_and_held(asked: Arc<Asked>, claims: Stream, held: Stream) -> Self {
        let all = Amount { entries: asked.limit, bytes: PAGE_BYTES };
        let quarter = Amount { entries: all.entries.div_ceil(4), bytes: all.bytes / 4 };
        let rounds = [(0, Amount { entries: 1, ..all }), (1, quarter), (0, all), (1, all)];
        Self { asked, streams: vec![claims, held], rounds: rounds.into() }
    }

    fn used(&self) -> Amount {
        let sum = |of: fn(&Entries) -> usize| self.streams.iter().map(|it| of(&it.entries)).sum();
        Amount { entries: sum(Entries::len), bytes: sum(|entries| entries.bytes) }
    }

    /// `false` if the page has outgrown what it may have without a portion of the budget.
    fn pick(&mut self, look: Look) -> bool {
        let Asked { filter, style, limit } = &*self.asked;
        let bytes = if look.has_portion { PICKED_BYTES } else { SMALL_BYTES };
        let most =
            Amount { entries: if style.words.is_some() { usize::MAX } else { *limit }, bytes };
        let picks: Vec<_> = self
            .streams
            .iter()
            .map(|it| it.needs_picking().then(|| it.pick(look.view(), filter, most)))
            .collect();
        let picked = picks.iter().flatten().map(|(picked, _)| picked);
        let all = picked.chain(self.streams.iter().map(|it| &it.picked)).flatten();
        if !look.has_portion
            && self.used().bytes + all.map(Shown::weight).sum::<usize>() > SMALL_BYTES
        {
            return false;
        }
        for (stream, pick) in self.streams.iter_mut().zip(picks) {
            if let Some(pick) = pick {
                (stream.picked, stream.scanned) = pick;
            }
        }
        true
    }
}

impl Steps for Filling {
    type Output = Vec<Stream>;

    fn step(&mut self, look: Look, log: &mut LogReader) -> Result<AfterStep<Vec<Stream>>> {
        if !self.pick(look) {
            return Ok(AfterStep::NeedsPortion(PAGE_PORTION));
        }
        let mut read = 0;
        while let Some(&(number, most)) = self.rounds.front() {
            let (used, Asked { style, limit, .. }) = (self.used(), &*self.asked);
            let stream = &mut self.streams[number];
            if stream.needs_picking() || read >= STEP_BYTES {
                return Ok(AfterStep::More);
            }
            read += stream.picked.front().map_or(0, Shown::weight);
            let is_full = stream.entries.len() >= most.entries || used.entries >= *limit;
            let allowed = (PAGE_BYTES - FRAME_BYTES - used.bytes)
                .min(most.bytes.saturating_sub(stream.entries.bytes));
            // With words to match, only reading on tells whether a full page has a next.
            let goes_on = match is_full {
                true => style.words.is_some() && stream.take(log, style, 0)?,
                false => stream.take(log, style, allowed)?,
            };
            if !goes_on {
                self.rounds.pop_front();
            }
        }
        Ok(AfterStep::Done(mem::take(&mut self.streams)))
    }
}

/// Counts a whole list.
pub struct Counting {
    pub asked: Arc<Asked>,
    pub stream: Stream,
    pub total: usize,
}

impl Steps for Counting {
    type Output = usize;

    fn step(&mut self, look: Look, log: &mut LogReader) -> Result<AfterStep<usize>> {
        let Asked { filter, style, .. } = &*self.asked;
        let bytes = if style.words.is_some() { STEP_BYTES } else { usize::MAX };
        let (picked, scanned) =
            self.stream.pick(look.view(), filter, Amount { entries: 4096, bytes });
        drop(look);
        for shown in &picked {
            let is_match = match &style.words {
                Some(words) => words.are_all_in(&item::Parsed::read(shown, log)?.object),
                None => true,
            };
            self.total += usize::from(is_match);
        }
        self.stream.scanned = scanned;
        Ok(if self.stream.scanned == Place::End {
            AfterStep::Done(self.total)
        } else {
            AfterStep::More
        })
    }
}
