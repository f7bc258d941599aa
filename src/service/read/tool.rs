//! What an agent gets through its one tool.
//!
//! The tool passes on one string, `reading`, and the agent's runtime hides a reply of over 8 KiB.
//! So each reply here has at most [`TOOL_REPLY_BYTES`] as the proxy encodes it, and what does not
//! fit is reached by `nextReading`. Each part is a read of its own, which decides afresh what is
//! seen.

use std::{collections::VecDeque, sync::Arc};

use super::{
    Body, Read,
    cursor::{Cursor, Place},
    encoding::Encoding,
    entry::{Entry, Parsed},
    reading::{Listing, next_entries, next_relations},
    reply::Reply,
};
use crate::{
    activity::{ActivityId, Relation, canonical},
    error::Result,
    limits::{SHORT_FIELD_BYTES, STEP_BYTES, TOOL_REPLY_BYTES},
    query::{Amount, Filter, List},
    reduce::Position,
};

const HINT: &str = "Set `reading` to `search: QUESTION` to find a fact (add synonyms and \
    translations), to an object id (`mangrove:obj:…`) to read that post whole, to an id and a \
    question to search that post, or to a reply's `nextReading` to get more.";

/// The bytes for a list's entries when more remain. The rest is for the hint and two cursors. A
/// shortened entry has under 6,000 bytes, so one entry always fits.
const ENTRIES_BYTES: usize = TOOL_REPLY_BYTES - 950;
/// A cursor spells an activity's id, and an id from an old log can be of any length.
const CURSOR_ID_BYTES: usize = 64;
/// One step picks about as many entries as a reply can hold.
const BATCH: Amount = Amount { entries: 32, bytes: STEP_BYTES };

#[derive(Clone, Copy, PartialEq)]
enum Length {
    Whole,
    Shortened,
}

/// One list on its way into a reply, newest entry first.
struct Queue {
    list: List,
    waiting: VecDeque<(Position, Entry, usize)>,
    waiting_bytes: usize,
    taken: Vec<Entry>,
    /// Where the list goes on after the `taken` entries.
    next: Place,
}

impl Queue {
    /// Takes entries while they fit in `room`, and returns their size.
    fn take(&mut self, room: usize) -> usize {
        let mut used = 0;
        while let Some((position, entry, bytes)) =
            self.waiting.pop_front_if(|it| used + it.2 <= room)
        {
            used += bytes;
            self.taken.push(entry);
            self.next = Place::Below(with_short_id(position));
        }
        // A queue holds more than a reply can take unless its list has ended, so an empty queue
        // means the end.
        if self.waiting.is_empty() {
            self.next = Place::End;
        }
        used
    }

    fn first_bytes(&self) -> usize {
        self.waiting.front().map_or(0, |(.., bytes)| *bytes)
    }
}

/// Shortens a long id. The position stays the same, unless another entry of the same nanosecond has
/// an id with the same beginning. No release has written such ids.
fn with_short_id(position: Position) -> Position {
    let mut id = position.id.to_string();
    Encoding::Go.truncate(&mut id, CURSOR_ID_BYTES);
    Position { id: ActivityId::parse(&id), ..position }
}

impl Read {
    pub(super) async fn tool_list(
        self,
        listing: Listing,
        lists: Vec<List>,
        cursor: Cursor,
    ) -> Result<Body> {
        if cursor == Cursor::START
            && let Some(reply) = self.whole_list(listing, &lists).await?
        {
            return self.encoded_reply(&reply, Encoding::Go);
        }
        let mut queues = Vec::new();
        for list in lists {
            queues.push(self.queue(list, cursor.place(list), Length::Shortened).await?);
        }
        share_room(&mut queues);
        let next = Cursor::of(queues.iter().map(|it| (it.list, it.next.clone())));
        let mut reply = list_reply(listing, queues);
        if next != Cursor::END {
            reply.next = next.encode();
            reply.next_reading = next_entries(listing, &next);
        }
        self.encoded_reply(&reply, Encoding::Go)
    }

    /// A reply with the whole list, or `None` unless every entry fits uncut.
    async fn whole_list(&self, listing: Listing, lists: &[List]) -> Result<Option<Reply>> {
        let mut queues = Vec::new();
        for list in lists {
            let mut queue = self.queue(*list, &Place::Top, Length::Whole).await?;
            if queue.waiting_bytes > TOOL_REPLY_BYTES {
                return Ok(None);
            }
            queue.take(TOOL_REPLY_BYTES);
            queues.push(queue);
        }
        let reply = list_reply(listing, queues);
        Ok(canonical::fits(&reply, TOOL_REPLY_BYTES).then_some(reply))
    }

    /// Reads a list from a place on, until it ends or has more bytes than a reply.
    async fn queue(&self, list: List, start: &Place, length: Length) -> Result<Queue> {
        let mut queue = Queue {
            list,
            waiting: VecDeque::new(),
            waiting_bytes: 0,
            taken: Vec::new(),
            next: start.clone(),
        };
        let everything = Filter::default();
        let mut place = start.clone();
        while place != Place::End {
            let batch = self.next_step().await.view().next_batch(
                list,
                &everything,
                place.position(),
                BATCH,
            );
            let mut log = self.tenant.reader();
            for item in batch.entries {
                let mut entry = Entry::new(&item, Parsed::read(&item, &mut log)?);
                if length == Length::Shortened {
                    entry.shorten(SHORT_FIELD_BYTES);
                }
                let bytes = Encoding::Go.size_of(&entry)? + ",".len();
                queue.waiting.push_back((item.position, entry, bytes));
                queue.waiting_bytes += bytes;
                if queue.waiting_bytes > TOOL_REPLY_BYTES {
                    return Ok(queue);
                }
            }
            place = batch.resume.map_or(Place::End, Place::Below);
        }
        Ok(queue)
    }

    pub(super) async fn tool_relations(
        mut self,
        after: Option<(Relation, Arc<str>)>,
    ) -> Result<Body> {
        let mut reply = Reply { hint: HINT, ..self.relations(after).await? };
        if !canonical::fits(&reply, TOOL_REPLY_BYTES) {
            let mut fits = Encoding::Go.fitting_in(ENTRIES_BYTES);
            reply.follows.retain(|actor| fits(actor));
            reply.blocks.retain(|actor| fits(actor));
            let last_follow = reply.follows.last().map(|it| next_relations(Relation::Follow, it));
            let last_block = reply.blocks.last().map(|it| next_relations(Relation::Block, it));
            reply.next_reading = last_block.or(last_follow).unwrap_or_default();
        }
        self.encoded_reply(&reply, Encoding::Go)
    }
}

/// Divides a reply's room as a page does. The newest claim comes first. Held posts, which anybody
/// can send, get the room that the claims leave, but at least a quarter.
fn share_room(queues: &mut [Queue]) {
    let mut room = ENTRIES_BYTES;
    if let [claims, held] = queues {
        room -= claims.take(claims.first_bytes().min(room));
        room -= held.take(room.min(ENTRIES_BYTES / 4));
    }
    for queue in queues {
        room -= queue.take(room);
    }
}

/// As in a page, claims are newest first and the other lists oldest first.
fn list_reply(listing: Listing, queues: Vec<Queue>) -> Reply {
    let mut reply = Reply { hint: HINT, reading: listing.name(), ..Reply::default() };
    for Queue { list, taken, .. } in queues {
        match list {
            List::Held => reply.held.extend(taken.into_iter().rev()),
            List::Pending => reply.pending.extend(taken.into_iter().rev()),
            _ => reply.claims.extend(taken),
        }
    }
    reply
}
