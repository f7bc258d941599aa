//! The routes that read: each turns a caller's view of a tenant into the bytes of a reply.

mod cache;
mod changes;
mod changes_cursor;
mod cursor;
mod driver;
mod encoding;
mod entries;
mod entry;
mod file_text;
mod files;
mod item;
mod page;
mod post;
mod reading;
mod relations;
mod reply;
mod search;
mod timeline;
mod tool;

use bytes::Bytes;

pub use cache::Cache;
pub use changes_cursor::CursorCipher;
#[cfg(any(test, fuzzing))]
pub use cursor::Cursor;
pub use encoding::Encoding;
pub use files::{Content, Download};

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
        reading: String, governs: Option<bool>, only: Option<String>, limit: Option<Count>,
        cursor: Option<String>, cell: Option<String>, author: Option<String>,
        object_id: Option<String>, query: Option<String>, max_content_bytes: Option<Count>
    }
    History {
        cell: Option<String>, author: Option<String>, limit: Option<Count>, cursor: Option<String>,
        max_content_bytes: Option<Count>
    }
    Search { query: String, limit: Option<Count>, max_bytes: Option<Count>, author: String, after: String, before: String }
    Changes { since: String, limit: Option<Count> }
    Fetch { blob: String, governs: bool }
}

impl Timeline {
    /// An agent's tool sends no other field, not even an empty one.
    fn has_only_reading(&self) -> bool {
        matches!(
            self,
            Self {
                reading: _,
                governs: None,
                only: None,
                limit: None,
                cursor: None,
                cell: None,
                author: None,
                object_id: None,
                query: None,
                max_content_bytes: None,
            }
        )
    }
}

/// A reply's JSON in pieces, and the permit for the memory that they take.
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
