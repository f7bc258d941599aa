//! Writes one entry into a page. For most entries it copies the JSON of the stored line, which
//! costs far less than parsing the line and encoding it again.

use std::io;

use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

use super::entry::{Details, Entry, Parsed};
use crate::{
    activity::{Layout, Object},
    limits::FIELD_BYTES,
    query::Item,
    reduce::Span,
    store::LogReader,
    text::Words,
    visibility::Text,
};

/// What a caller wants of each entry.
#[derive(Default)]
pub struct ItemOptions {
    /// An entry without these is left out.
    pub words: Option<Words>,
    pub content_bytes: Option<usize>,
}

impl ItemOptions {
    pub fn wants(&self, object: &Object) -> bool {
        self.words.as_ref().is_none_or(|words| words.are_all_in(object))
    }
}

/// Appends the entry, cut to at most `allowed` bytes. `false` if it is left out.
pub fn write(
    item: &Item,
    (log, upcoming): (&mut LogReader, impl Iterator<Item = Span>),
    options: &ItemOptions,
    allowed: usize,
    out: &mut Vec<u8>,
) -> io::Result<bool> {
    if let Some(span) = item.span() {
        let line = log.line(span, upcoming)?;
        let is_whole = matches!(item.shown.text(), Text::Whole(_)) && options.words.is_none();
        if is_whole
            && line.len() <= options.content_bytes.unwrap_or(allowed)
            && let Some(layout) = Layout::of(&line)
            && append(&copied(item, layout), allowed, out)?
        {
            return Ok(true);
        }
    }
    let parsed = Parsed::read(item, log)?;
    if !options.wants(&parsed.object) {
        return Ok(false);
    }
    let mut entry = Entry::new(item, parsed);
    entry.cut_content(options.content_bytes.unwrap_or(usize::MAX));
    if append(&entry, allowed, out)? {
        return Ok(true);
    }
    entry.cut_content(0);
    if append(&entry, allowed, out)? {
        return Ok(true);
    }
    entry.shorten(FIELD_BYTES);
    append(&entry, allowed, out)
}

/// Appends an entry unless it has more than `allowed` bytes.
fn append(entry: &impl Serialize, allowed: usize, out: &mut Vec<u8>) -> io::Result<bool> {
    let start = out.len();
    entry.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, BytesAreJson))?;
    let fits = out.len() - start <= allowed;
    if !fits {
        out.truncate(start);
    }
    Ok(fits)
}

fn copied<'a>(item: &'a Item, line: Layout<'a>) -> Entry<Borrowed<'a>, Borrowed<'a>> {
    // One element stands for all of the line's addresses, with their commas.
    let to = if line.to.trim_ascii().is_empty() { vec![] } else { vec![Borrowed::Json(line.to)] };
    Entry {
        details: Details::new(item, Borrowed::Json(line.cell), to),
        object: Borrowed::Json(line.object),
        published: Borrowed::Json(line.published),
        text: None,
        truncated: false,
    }
}

/// A value in a copied entry.
enum Borrowed<'a> {
    Text(&'a str),
    /// A part of a line that is known to parse. `serde_json`'s `RawValue` would check it again.
    Json(&'a [u8]),
}

impl<'a> From<&'a str> for Borrowed<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl Serialize for Borrowed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(text) => serializer.serialize_str(text),
            Self::Json(json) => serializer.serialize_bytes(json),
        }
    }
}

/// Compact JSON in which [`Borrowed::Json`] is written as it is.
struct BytesAreJson;

impl Formatter for BytesAreJson {
    fn write_byte_array<W: io::Write + ?Sized>(
        &mut self,
        out: &mut W,
        json: &[u8],
    ) -> io::Result<()> {
        out.write_all(json)
    }
}
