//! Reads: a view goes in, and bytes come out.

mod changes;
mod changes_cursor;
mod cursor;
mod driver;
mod entries;
mod file_text;
mod files;
mod item;
mod page;
mod reading;
mod search;
mod timeline;

use bytes::Bytes;

pub use changes_cursor::CursorCipher;
#[cfg(any(test, fuzzing))]
pub use cursor::Cursor;
pub use files::{Content, Download};
pub use search::{IfTooSmall, SearchIndexes};

use super::Service;
use crate::{
    activity::Whole,
    error::{Error, Result},
    fields::requests,
    sync::Permit,
};
use driver::{Read, ReadGuard};

type Count = Whole<u64>;

requests! {
    Timeline {
        reading: String, governs: bool, only: String, limit: Option<Count>, cursor: String,
        cell: String, author: String, object_id: String, query: String, max_content_bytes: Option<Count>
    }
    History { cell: String, author: String, limit: Option<Count>, cursor: String, max_content_bytes: Option<Count> }
    Search { query: String, limit: Option<Count>, max_bytes: Option<Count>, author: String, after: String, before: String }
    Changes { since: String, limit: Option<Count> }
    Fetch { blob: String, governs: bool }
}

/// A reply's JSON in pieces, and the part of the budget that pays for them.
pub struct Body {
    pub parts: Vec<Bytes>,
    pub permit: Permit,
}

/// `None` for no limit.
fn limit(limit: Option<Count>) -> Result<Option<usize>> {
    match limit {
        Some(Whole(0)) => Err(Error::invalid("`limit` must be at least 1, or be left out")),
        limit => Ok(limit.map(count)),
    }
}

fn count(Whole(number): Count) -> usize {
    number.try_into().unwrap_or(usize::MAX)
}
