//! The unit that is indexed, ranked and shown.

use std::{fmt, ops::Range, sync::Arc};

use crate::{activity::CellHash, text::decoded};

/// A passage ends at the best seam within this many bytes.
pub const PASSAGE_BYTES: usize = 1000;
/// A paragraph or an entity of up to this many bytes stays whole.
pub const LONGEST_BYTES: usize = 1250;

/// The part of a claim that a text comes from. Only a file from an old log has both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    Content,
    File,
}

/// Where to find a passage again.
#[derive(Clone, Debug, PartialEq)]
pub enum Passage {
    /// A claim's cell and file name. A claim of one passage has no label, and they are indexed with
    /// that passage.
    Label,
    Text(Excerpt),
    /// An entity, a part of a long one, or a relation.
    Graph {
        /// Its place among the passages of its graph.
        number: u32,
        bytes: u16,
        /// The two ends of a relation, or an entity's name twice.
        names: [Name; 2],
        is_entity: bool,
    },
}

/// The hash of an entity's name, which is the same for each of its spellings in Unicode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Name([u8; 8]);

impl Name {
    pub(super) fn of(name: &str) -> Self {
        let hash = CellHash::of(name).normal.0;
        Self(std::array::from_fn(|at| hash[at]))
    }
}

/// A stretch of prose, of a table or of JSON.
#[derive(Clone, Debug, PartialEq)]
pub struct Excerpt {
    pub source: Source,
    pub(super) range: Range<u32>,
    /// The headings and the table header that it stands under.
    pub(super) context: Option<Arc<String>>,
    pub(super) begins_in_json: bool,
}

impl Excerpt {
    pub fn range(&self) -> Range<usize> {
        self.range.start as usize..self.range.end as usize
    }

    /// `text` is what its source has in [`Self::range`].
    pub fn quote(&self, text: &str) -> Quote {
        let context = self.context.as_deref().cloned().unwrap_or_default();
        Quote { context, body: decoded(text, self.begins_in_json).into_owned() }
    }
}

impl Passage {
    pub fn context(&self) -> &str {
        match self {
            Self::Text(Excerpt { context: Some(context), .. }) => context,
            _ => "",
        }
    }

    /// About how many bytes it takes to show.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Label => 0,
            Self::Text(excerpt) => self.context().len() + excerpt.range.len(),
            Self::Graph { bytes, .. } => usize::from(*bytes),
        }
    }
}

/// A passage's text.
pub struct Quote {
    /// Whole lines that say what the body is about.
    pub context: String,
    pub body: String,
}

impl fmt::Display for Quote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str([&*self.context, &self.body].concat().trim_end())
    }
}

/// The beginning of a text that is repeated with many passages, and so must be short.
pub fn shortened(text: &str, bytes: usize) -> String {
    let end = text.floor_char_boundary(bytes);
    text[..end].to_owned() + if end < text.len() { "…" } else { "" }
}
