//! Fills a page, newest entry first, until it reaches its limit or the most bytes that the proxy
//! reads.

use std::{collections::VecDeque, io, ops::Range};

use super::{
    Read, ReadGuard,
    cursor::Place,
    entries::Entries,
    entry::Parsed,
    item::{self, ItemOptions},
};
use crate::{
    activity::ActivityId,
    error::Result,
    limits::{KIB, PAGE_BYTES, SMALL_BYTES, STEP_BYTES, STEP_ENTRIES},
    query::{Amount, Filter, Item, List, View},
    reduce::Position,
    store::LogReader,
};

/// The reply's own names and brackets, a hint and a cursor.
const FRAME_BYTES: usize = KIB;
/// How many bytes of lines are picked under one hold on the index. It is more than a page can hold,
/// even sealed, so a page shows one moment unless it skips a great many entries.
const PICKED_BYTES: usize = PAGE_BYTES * 3 / 2;
/// The memory reserved for building a large page: its JSON, and the picked entries.
pub const PAGE_PERMIT_BYTES: usize = PAGE_BYTES * 3 / 2;

/// The filter, options and limit of a page.
pub struct PageRequest {
    pub filter: Filter,
    pub options: ItemOptions,
    pub limit: usize,
}

/// One list on its way into a page.
pub struct Stream {
    pub list: List,
    pub entries: Entries,
    /// The positions of `entries`.
    pub positions: Vec<Position>,
    start: Place,
    picked: VecDeque<Item>,
    /// Where the next pick from the index begins.
    scanned: Place,
}

impl Stream {
    pub fn new(list: List, start: Place) -> Self {
        Self {
            list,
            entries: Entries::default(),
            positions: Vec::new(),
            start: start.clone(),
            picked: VecDeque::new(),
            scanned: start,
        }
    }

    /// Where the next page begins.
    pub fn next(&self) -> Place {
        match self.positions.last() {
            _ if self.picked.is_empty() => Place::End,
            Some(last) => Place::Below(last.clone()),
            None => self.start.clone(),
        }
    }

    fn needs_picking(&self) -> bool {
        self.picked.is_empty() && self.scanned != Place::End
    }

    fn pick(&self, view: View, filter: &Filter, most: Amount) -> (VecDeque<Item>, Place) {
        let picked = view.next_batch(self.list, filter, self.scanned.position(), most);
        (picked.entries.into(), picked.resume.map_or(Place::End, Place::Below))
    }

    /// Moves the next picked entry to the page. Returns `false` if it needs more than `allowed`
    /// bytes.
    fn take(
        &mut self,
        log: &mut LogReader,
        options: &ItemOptions,
        allowed: usize,
    ) -> io::Result<bool> {
        let Some(shown) = self.picked.front() else { return Ok(false) };
        // A cursor spells the id, and an id from an old log can be of any length.
        let cursor_bytes = match &shown.position.id {
            ActivityId::Hex { .. } => 0,
            ActivityId::Other(id) => 8 * id.len(),
        };
        let most = PAGE_BYTES.saturating_sub(FRAME_BYTES + cursor_bytes + 1);
        let count = self.entries.len();
        let upcoming = self.picked.iter().skip(1).filter_map(Item::span);
        let mut fits = true;
        self.entries.push(shown.weight().min(PAGE_BYTES), |out, start| {
            let is_written = item::write(shown, (log, upcoming), options, most, out)?;
            fits = !is_written || out.len() - start + cursor_bytes <= allowed;
            Ok(is_written && fits)
        })?;
        if let Some(shown) = self.picked.pop_front_if(|_| fits)
            && self.entries.len() > count
        {
            self.positions.push(shown.position);
        }
        Ok(fits)
    }
}

/// A page that is being filled.
struct PageBuilder<'a> {
    page_request: &'a PageRequest,
    streams: Vec<Stream>,
    rounds: VecDeque<Round>,
}

/// One phase of filling a page. Its streams add entries, newest first, until together they have
/// `most`.
struct Round {
    streams: Range<usize>,
    most: Amount,
    /// The streams whose next entry may still fit.
    open: Vec<usize>,
}

impl<'a> PageBuilder<'a> {
    /// The first stream has the reader's claims. The others have posts that are not let in, which
    /// anybody can send. They get the room that the first leaves, but at least a quarter. The
    /// newest claim goes in before all else, so that even the smallest page has a claim.
    fn new(page_request: &'a PageRequest, streams: Vec<Stream>) -> Self {
        let all = Amount { entries: page_request.limit, bytes: PAGE_BYTES };
        let quarter = Amount { entries: all.entries.div_ceil(4), bytes: all.bytes / 4 };
        let first = || 0..1;
        let others = || 1..streams.len();
        let rounds = [
            (first(), Amount { entries: 1, ..all }),
            (others(), quarter),
            (first(), all),
            (others(), all),
        ];
        let round = |(streams, most): (Range<_>, _)| Round {
            open: streams.clone().collect(),
            streams,
            most,
        };
        Self { page_request, rounds: rounds.map(round).into(), streams }
    }

    /// Picks more entries for the streams that have run out. Returns `false`, and picks nothing, if
    /// the page is too large to build without a permit.
    fn pick(&mut self, guard: ReadGuard, has_permit: bool) -> bool {
        let PageRequest { filter, options, limit } = self.page_request;
        let bytes = if has_permit { PICKED_BYTES } else { SMALL_BYTES };
        let most =
            Amount { entries: if options.words.is_some() { usize::MAX } else { *limit }, bytes };
        let picks: Vec<_> = self
            .streams
            .iter()
            .map(|it| it.needs_picking().then(|| it.pick(guard.view(), filter, most)))
            .collect();
        let picked = picks.iter().flatten().map(|(picked, _)| picked);
        let all = picked.chain(self.streams.iter().map(|it| &it.picked)).flatten();
        if !has_permit
            && used_by(&self.streams).bytes + all.map(Item::weight).sum::<usize>() > SMALL_BYTES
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

const NO_CONTENT: ItemOptions = ItemOptions { words: None, content_bytes: Some(0) };

/// Whether a stream's next entry has just gone into the previous stream, and is too large for a
/// page to hold twice. It is then repeated without its content, or a human who reads only the first
/// page could never admit the post.
fn is_too_large_to_repeat(streams: &[Stream], number: usize) -> bool {
    let last = streams[..number].last().and_then(|stream| stream.positions.last());
    let next = streams[number].picked.front().filter(|next| Some(&next.position) == last);
    next.is_some_and(|next| next.weight() > (PAGE_BYTES - FRAME_BYTES) / 2)
}

fn used_by(streams: &[Stream]) -> Amount {
    let sum = |of: fn(&Entries) -> usize| streams.iter().map(|it| of(&it.entries)).sum();
    Amount { entries: sum(Entries::len), bytes: sum(|entries| entries.bytes) }
}

impl PageBuilder<'_> {
    /// Moves picked entries to the page for one step. Returns whether the page is done.
    fn take(&mut self, log: &mut LogReader) -> io::Result<bool> {
        let mut read = 0;
        let PageRequest { options, limit, .. } = self.page_request;
        while let Some(round) = self.rounds.front_mut() {
            if read >= STEP_BYTES || round.open.iter().any(|it| self.streams[*it].needs_picking()) {
                return Ok(false);
            }
            // A post that is in two lists goes into the earlier stream first.
            let next = |number: &usize| self.streams[*number].picked.front().map(|it| &it.position);
            let Some(number) = round.open.iter().copied().rev().max_by_key(next) else {
                self.rounds.pop_front();
                continue;
            };
            let page = used_by(&self.streams);
            let own = used_by(&self.streams[round.streams.clone()]);
            let options =
                if is_too_large_to_repeat(&self.streams, number) { &NO_CONTENT } else { options };
            let stream = &mut self.streams[number];
            read += stream.picked.front().map_or(0, Item::weight);
            let is_full = own.entries >= round.most.entries || page.entries >= *limit;
            let allowed = (PAGE_BYTES - FRAME_BYTES - page.bytes)
                .min(round.most.bytes.saturating_sub(own.bytes));
            // With words to match, only reading on tells whether a full page has a next.
            let goes_on = match is_full {
                true => options.words.is_some() && stream.take(log, options, 0)?,
                false => stream.take(log, options, allowed)?,
            };
            if !goes_on {
                round.open.retain(|it| *it != number);
            }
        }
        Ok(true)
    }
}

impl Read {
    pub(super) async fn fill(
        &mut self,
        page_request: &PageRequest,
        streams: Vec<Stream>,
    ) -> Result<Vec<Stream>> {
        let mut page = PageBuilder::new(page_request, streams);
        loop {
            if !page.pick(self.next_step().await, self.permit.is_some()) {
                self.reserve(PAGE_PERMIT_BYTES).await?;
            } else if page.take(&mut self.tenant.reader())? {
                return Ok(page.streams);
            }
        }
    }

    /// How many entries a whole list has.
    pub(super) async fn count(
        &self,
        PageRequest { filter, options, .. }: &PageRequest,
        list: List,
    ) -> Result<usize> {
        let mut total = 0;
        let mut cursor = None;
        let bytes = if options.words.is_some() { STEP_BYTES } else { usize::MAX };
        loop {
            let most = Amount { entries: STEP_ENTRIES, bytes };
            let picked =
                self.next_step().await.view().next_batch(list, filter, cursor.as_ref(), most);
            let mut log = self.tenant.reader();
            for item in &picked.entries {
                total += match &options.words {
                    Some(words) => {
                        usize::from(words.are_all_in(&Parsed::read(item, &mut log)?.object))
                    }
                    None => 1,
                };
            }
            let Some(resume) = picked.resume else { return Ok(total) };
            cursor = Some(resume);
        }
    }
}
