//! Writes one entry into a page. For most entries it copies the JSON of the stored line, which
//! costs far less than parsing the line and encoding it again.

use std::io;

use serde::Serialize;

use super::entry::{Details, Entry, Parsed, sorted};
use crate::{
    activity::{Action, Layout, Object},
    limits::FIELD_BYTES,
    query::Item,
    reduce::Span,
    store::LogReader,
    text::Words,
    visibility::{About, Claim},
};

/// What a caller wants of each entry.
#[derive(Default)]
pub struct ItemOptions {
    /// An entry that lacks any of the words is left out.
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
        let is_whole = item.shown.whole_line().is_some() && options.words.is_none();
        if is_whole
            && line.len() <= options.content_bytes.unwrap_or(allowed)
            && let Some(layout) = Layout::of(&line)
            && append_copy(item, &layout, allowed, out)?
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
fn append(entry: &Entry, allowed: usize, out: &mut Vec<u8>) -> io::Result<bool> {
    let start = out.len();
    serde_json::to_writer(&mut *out, entry)?;
    Ok(keep_if_within(allowed, start, out))
}

/// Like [`append`], but copies the JSON from the entry's line. The result equals that of [`Entry`].
fn append_copy(item: &Item, line: &Layout, allowed: usize, out: &mut Vec<u8>) -> io::Result<bool> {
    let start = out.len();
    if let About::Claim(claim) = &item.about {
        write_claim_fields(&item.author, claim, line, out)?;
    } else {
        serde_json::to_writer(&mut *out, &Details::new(item, "", Vec::new()))?;
        // The object stays open for the last two fields.
        out.pop();
    }
    for json in [br#","object":"#, line.object, br#","published":"#, line.published, b"}"] {
        out.extend_from_slice(json);
    }
    Ok(keep_if_within(allowed, start, out))
}

/// Removes the bytes appended since `start`, if there are more than `allowed`.
fn keep_if_within(allowed: usize, start: usize, out: &mut Vec<u8>) -> bool {
    let fits = out.len() - start <= allowed;
    if !fits {
        out.truncate(start);
    }
    fits
}

/// Writes a claim's fields by hand. With serde, a full page of notes costs a fifth more.
fn write_claim_fields(
    author: &str,
    claim: &Claim,
    line: &Layout,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    out.extend_from_slice(br#"{"cell":"#);
    out.extend_from_slice(line.cell);
    write_field(r#","author":"#, author, out)?;
    let up_to_evidence = match claim.action {
        Action::Published => r#","deleted":false,"action":"published","evidence":"#,
        Action::Updated => r#","deleted":false,"action":"updated","evidence":"#,
        Action::Revoked => r#","deleted":true,"action":"revoked","evidence":"#,
    };
    write_field(up_to_evidence, &claim.evidence, out)?;
    out.extend_from_slice(br#","audience":["#);
    out.extend_from_slice(line.to.trim_ascii());
    for address in claim.audience(Vec::new()) {
        write_field(if out.ends_with(b"[") { "" } else { "," }, &address, out)?;
    }
    out.push(b']');
    for (name, names) in [(r#","readBy":"#, &claim.read_by), (r#","stale":"#, &claim.stale)] {
        if !names.is_empty() {
            write_field(name, &sorted(names), out)?;
        }
    }
    for (field, is_set) in [
        (r#","read":true"#, claim.is_read),
        (r#","withdrawn":true"#, claim.is_withdrawn),
        (r#","rejected":true"#, claim.is_rejected),
        (r#","superseded":true"#, claim.is_superseded),
    ] {
        if is_set {
            out.extend_from_slice(field.as_bytes());
        }
    }
    Ok(())
}

/// `before` is all the JSON that comes before the value.
fn write_field(
    before: &str,
    value: &(impl Serialize + ?Sized),
    out: &mut Vec<u8>,
) -> io::Result<()> {
    out.extend_from_slice(before.as_bytes());
    Ok(serde_json::to_writer(out, value)?)
}
