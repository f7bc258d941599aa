//! A reply that fills, newest first, until it reaches its limit or what the proxy reads.

use std::{io, ops::Range};

use super::item::Item;
use crate::{
    activity::{ActivityId, Stamp},
    error::{Error, Result},
    limits::{KIB, PAGE_BYTES},
    reduce::Position,
    visibility::{Form, Reading},
};

/// The reply's own names and brackets, and a cursor.
const FRAME_BYTES: usize = KIB;

pub fn encode_cursor(position: &Position) -> String {
    base64_simd::URL_SAFE_NO_PAD
        .encode_to_string(format!("{} {}.", position.stamp, position.id).as_bytes())
}

/// A cursor is a place in time and grants nothing, so it needs no signature.
pub fn decode_cursor(cursor: &str) -> Result<Position> {
    let decode = || {
        let text =
            String::from_utf8(base64_simd::URL_SAFE_NO_PAD.decode_to_vec(cursor.as_bytes()).ok()?)
                .ok()?;
        let (stamp, id) = text.strip_suffix('.')?.split_once(' ')?;
        Some(Position { stamp: Stamp::parse(stamp)?, id: ActivityId::parse(id) })
    };
    decode().ok_or_else(|| Error::invalid("`cursor` must be the `next` of an earlier page"))
}

pub struct Page {
    limit: usize,
    /// The items' JSON, end to end.
    json: Vec<u8>,
    items: Vec<(Form, Range<usize>)>,
    last: Option<Position>,
    has_more: bool,
}

impl Page {
    pub fn new(limit: usize) -> Self {
        Self { limit, json: Vec::new(), items: Vec::new(), last: None, has_more: false }
    }

    /// Whether an item has been turned away.
    pub fn is_full(&self) -> bool {
        self.has_more
    }

    pub fn offer(&mut self, mut item: Item, form: Form, position: Position) -> io::Result<()> {
        let cursor_bytes = match &position.id {
            ActivityId::Hex { .. } => 0,
            ActivityId::Other(id) => 2 * id.len(),
        };
        let (room, start) =
            (PAGE_BYTES.saturating_sub(FRAME_BYTES + cursor_bytes), self.json.len());
        for shrink in [|_: &mut Item| {}, Item::drop_content, Item::clip] {
            shrink(&mut item);
            if item.object.content.len() <= room {
                serde_json::to_writer(&mut self.json, &item)?;
                if self.json.len() - start <= room {
                    break;
                }
                self.json.truncate(start);
            }
        }
        if self.items.len() == self.limit || self.json.len() + self.items.len() > room {
            self.has_more = !self.items.is_empty();
        } else if self.json.len() > start {
            self.items.push((form, start..self.json.len()));
            self.last = Some(position);
        }
        Ok(())
    }

    pub fn finish(self, reading: Reading) -> Vec<u8> {
        let size = self.items.last().map_or(0, |(_, last)| last.end + self.items.len());
        let mut reply = Vec::with_capacity(size + FRAME_BYTES);
        reply.extend_from_slice(match reading {
            Reading::Published => br#"{"reading":"published""#,
            Reading::Received => br#"{"reading":"received""#,
            Reading::Pending => br#"{"reading":"pending""#,
            Reading::Flagged => br#"{"reading":"flagged""#,
            Reading::History => br#"{"versions":"#,
        });
        let lists = [
            (Form::Claim, "claims"),
            (Form::Held, "held"),
            (Form::Pending, "pending"),
            (Form::Flagged, "flagged"),
        ];
        for (form, name) in lists {
            let mut list: Vec<_> = self.items.iter().filter(|item| item.0 == form).collect();
            match (reading, form) {
                (Reading::History, Form::Claim) => {}
                _ if list.is_empty() => continue,
                _ => reply.extend_from_slice(format!(r#","{name}":"#).as_bytes()),
            }
            if form != Form::Claim {
                list.reverse();
            }
            reply.push(b'[');
            for (number, (_, range)) in list.into_iter().enumerate() {
                reply.extend((number > 0).then_some(b','));
                reply.extend_from_slice(&self.json[range.clone()]);
            }
            reply.push(b']');
        }
        if let Some(last) = self.last.filter(|_| self.has_more) {
            reply.extend_from_slice(format!(r#","next":"{}""#, encode_cursor(&last)).as_bytes());
        }
        reply.push(b'}');
        reply
    }
}
