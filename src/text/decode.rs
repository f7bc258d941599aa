//! The text in a note. The proxy shares knowledge graphs as JSON, where `ç` may be `\u00e7`.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::Deserializer;

/// The field names of a knowledge graph. Every graph has them, so they say nothing about one.
const GRAPH_FIELDS: [&str; 9] = [
    "entities",
    "relations",
    "name",
    "entityType",
    "observations",
    "from",
    "to",
    "relationType",
    "type",
];

/// What becomes of a knowledge graph's field names.
#[derive(Clone, Copy, PartialEq)]
pub enum GraphFields {
    Kept,
    Dropped,
}

/// If the content is JSON, its strings and numbers with a line for each. Otherwise all of it.
pub fn decoded(content: &str, fields: GraphFields) -> Cow<'_, str> {
    let is_json = content.trim_start().starts_with(['{', '['])
        && Deserializer::from_str(content).into_iter::<IgnoredAny>().all(|value| value.is_ok());
    is_json.then(|| values(content, fields)).flatten().map_or(content.into(), Cow::Owned)
}

/// `None` if a string holds half a surrogate pair.
fn values(mut json: &str, fields: GraphFields) -> Option<String> {
    let is_syntax = |c: char| c.is_ascii_whitespace() || "{}[],:".contains(c);
    let mut text = String::with_capacity(json.len());
    loop {
        json = json.trim_start_matches(is_syntax);
        let (value, end): (Cow<str>, _) = if json.starts_with('"') {
            let mut strings = Deserializer::from_str(json).into_iter::<String>();
            (strings.next()?.ok()?.into(), strings.byte_offset())
        } else if json.is_empty() {
            return Some(text);
        } else {
            let end = json.find(is_syntax).unwrap_or(json.len());
            (json[..end].into(), end)
        };
        json = &json[end..];
        match json.trim_start().starts_with(':') {
            true if fields == GraphFields::Dropped && GRAPH_FIELDS.contains(&&*value) => {}
            true => text.extend([&*value, ": "]),
            false => text.extend([&*value, "\n"]),
        }
    }
}
