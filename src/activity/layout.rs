//! Finds the parts of a post's line without parsing it, so that a page can copy them.
//!
//! Compare the benchmark's rows for a full page and for a `query`, which has to parse each line.

use memchr::{memchr, memchr2, memrchr};

use super::signature::{MEMBER_END, MEMBER_START, VALUE_BYTES};

/// Each part is JSON, as the line spells it.
#[derive(Debug, PartialEq)]
pub struct Layout<'a> {
    /// The addresses, without their brackets.
    pub to: &'a [u8],
    pub object: &'a [u8],
    pub cell: &'a [u8],
    pub published: &'a [u8],
}

impl<'a> Layout<'a> {
    /// `line` must be known to parse. It is read from both ends, so the content costs nothing.
    /// `None` for any other arrangement than the one that this service and the Go service write.
    pub fn of(line: &'a [u8]) -> Option<Self> {
        let (_, rest) = string_after(br#"{"id":"#, line)?;
        let (_, rest) = string_after(br#","type":"#, rest)?;
        let (_, rest) = string_after(br#","actor":"#, rest)?;
        let rest = rest.strip_prefix(br#","to":["#)?;
        let (to, rest) = rest.split_at(memchr(b']', rest)?);
        let rest = rest.strip_prefix(br#"],"cc":[],"object":"#)?;

        let rest = rest.trim_ascii_end().strip_suffix(b"}")?.strip_suffix(MEMBER_END)?;
        let rest = rest[..rest.len().checked_sub(VALUE_BYTES)?].strip_suffix(MEMBER_START)?;
        let (rest, published) = rest.split_at(memrchr(b'"', rest.strip_suffix(b"\"")?)?);
        let object = rest.strip_suffix(br#","published":"#).filter(|it| it.ends_with(b"}"))?;

        let (_, rest) = string_after(br#"{"id":"#, object)?;
        let (_, rest) = string_after(br#","type":"#, rest)?;
        let (cell, _) = string_after(br#","cell":"#, rest)?;
        Some(Self { to, object, cell, published })
    }
}

/// The JSON string that follows `name`, with its quotes, and the bytes after it.
fn string_after<'a>(name: &[u8], json: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let json = json.strip_prefix(name).filter(|rest| rest.starts_with(b"\""))?;
    let mut at = 1;
    loop {
        at += memchr2(b'"', b'\\', json.get(at..)?)?;
        if json[at] == b'"' {
            return Some(json.split_at(at + 1));
        }
        at += 2;
    }
}
