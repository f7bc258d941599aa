//! The text in a note. The proxy shares knowledge graphs as JSON, where `ç` may be `\u00e7`.
//!
//! Agents also post JSON that is cut short or in a Markdown fence, so nothing here demands that it parses.

use std::{borrow::Cow, ops::Range};

use memchr::memmem;

/// The fields of a knowledge graph that hold what it says. Every graph has their names.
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
/// Objects that lie deeper are read as part of the one around them.
const DEPTH: usize = 64;

/// What becomes of a knowledge graph's field names, times and source ids.
#[derive(Clone, Copy, PartialEq)]
pub enum GraphFields {
    Kept,
    Dropped,
}

#[derive(Default)]
pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    /// For each object with a `name`: where it is in the text, and where that name is.
    pub entities: Vec<(Range<usize>, Range<usize>)>,
}

/// Of JSON it keeps the strings and numbers, with a line for each.
pub fn decoded(content: &str, fields: GraphFields) -> Decoded<'_> {
    let mut rest = content.trim_start_matches('\u{feff}');
    let mut reader = JsonReader {
        text: String::new(),
        entities: Vec::new(),
        open: Vec::new(),
        too_deep: 0,
        fields,
        is_graph: false,
    };
    while let Some(json) = json_in(rest) {
        reader.text.push_str(&prose(&rest[..json.start]));
        reader.read(&rest[json.clone()]);
        rest = &rest[json.end..];
    }
    let text =
        if reader.text.is_empty() { prose(rest) } else { (reader.text + &prose(rest)).into() };
    Decoded { text, entities: reader.entities }
}

/// A space that does not break is a space all the same.
fn prose(text: &str) -> Cow<'_, str> {
    let text = unescaped(text, |rest| rest.starts_with('u'));
    let has_fixed_spaces = memchr::memchr2(0xa0, 0xaf, text.as_bytes()).is_some();
    if has_fixed_spaces { text.replace(['\u{a0}', '\u{202f}'], " ").into() } else { text }
}

/// All of the text if it begins as JSON does, or else the first fenced block that does.
fn json_in(text: &str) -> Option<Range<usize>> {
    let begins = |text: &str| {
        let inside =
            text.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == '{' || c == '[');
        text.trim_ascii_start().starts_with(['{', '[']) && inside.starts_with('"')
    };
    if begins(text) {
        return Some(0..text.len());
    }
    let mut start = memchr::memchr(b'`', text.as_bytes())?;
    loop {
        start += text[start..].find("```")?;
        start += text[start..].find('\n')? + 1;
        if begins(&text[start..]) {
            let end = memmem::find(&text.as_bytes()[start..], b"\n```");
            return Some(start..end.map_or(text.len(), |at| start + at));
        }
    }
}

/// Reads the escapes that `is_escape` accepts, given what follows the backslash. A broken one stays.
fn unescaped(mut text: &str, is_escape: impl Fn(&str) -> bool) -> Cow<'_, str> {
    let mut plain = String::new();
    while let Some(at) = text.find('\\') {
        let (before, escape) = text.split_at(at);
        // An escape has two characters or six, and a surrogate pair twelve.
        let read = |len| {
            Some((serde_json::from_str::<char>(&format!(r#""{}""#, escape.get(..len)?)).ok()?, len))
        };
        let lengths: &[usize] = if escape[1..].starts_with('u') { &[6, 12] } else { &[2] };
        let (c, len) = lengths
            .iter()
            .copied()
            .filter(|_| is_escape(&escape[1..]))
            .find_map(read)
            .unwrap_or(('\\', 1));
        plain.push_str(before);
        plain.push(c);
        text = &escape[len..];
    }
    if plain.is_empty() { text.into() } else { (plain + text).into() }
}

struct JsonReader<'a> {
    text: String,
    entities: Vec<(Range<usize>, Range<usize>)>,
    open: Vec<OpenObject<'a>>,
    too_deep: usize,
    fields: GraphFields,
    is_graph: bool,
}

#[derive(Default)]
struct OpenObject<'a> {
    start: usize,
    field: &'a str,
    name: Option<Range<usize>>,
    /// Its `from`, `relationType` and `to`, which read as a sentence in that order.
    relation: [Cow<'a, str>; 3],
}

impl<'a> JsonReader<'a> {
    fn read(&mut self, mut json: &'a str) {
        let has = |field| json.contains(field);
        self.is_graph = has(r#""entityType""#)
            || has(r#""relationType""#)
            || has(r#""entities""#) && has(r#""observations""#);
        let is_syntax = |c: char| c.is_ascii_whitespace() || "{}[],:\"".contains(c);
        while let Some(first) = json.chars().next() {
            let (value, end) = match first {
                '"' => {
                    let len = string_len(&json[1..]);
                    (Some(&json[1..1 + len]), json.ceil_char_boundary(len + 2))
                }
                _ if is_syntax(first) => (None, 1),
                // What is no value of JSON is prose, up to the end of its line.
                _ if !["true", "false", "null"].iter().any(|it| json.starts_with(it))
                    && !first.is_ascii_digit()
                    && first != '-' =>
                {
                    let end = json.find('\n').unwrap_or(json.len());
                    self.text.extend([&*prose(&json[..end]), "\n"]);
                    (None, end)
                }
                _ => json
                    .find(is_syntax)
                    .map_or((Some(json), json.len()), |end| (Some(&json[..end]), end)),
            };
            json = &json[end..];
            match (first, value) {
                (_, Some(field)) if json.trim_ascii_start().starts_with(':') => self.field(field),
                (_, Some(value)) => self.value(value),
                ('{', _) if self.open.len() == DEPTH => self.too_deep += 1,
                ('{', _) => {
                    self.open.push(OpenObject { start: self.text.len(), ..OpenObject::default() })
                }
                ('}', _) if self.too_deep > 0 => self.too_deep -= 1,
                ('}', _) => self.close(),
                _ => {}
            }
        }
        (0..self.open.len()).for_each(|_| self.close());
    }

    fn is_dropping(&self) -> bool {
        self.fields == GraphFields::Dropped && self.is_graph
    }

    fn field(&mut self, field: &'a str) {
        self.open.last_mut().into_iter().for_each(|it| it.field = field);
        let is_ours = GRAPH_FIELDS.contains(&field)
            || self.is_graph && (field == "content" || is_bookkeeping(field));
        if self.fields == GraphFields::Kept || !is_ours {
            self.text.extend([&*unescaped(field, |_| true), ": "]);
        }
    }

    fn value(&mut self, value: &'a str) {
        let (value, is_dropping, start) =
            (unescaped(value, |_| true), self.is_dropping(), self.text.len());
        if let Some(object) = self.open.last_mut().filter(|_| is_dropping) {
            if is_bookkeeping(object.field) || value == "null" {
                return;
            } else if let Some(at) = ["from", "relationType", "to"]
                .iter()
                .position(|it| *it == object.field)
                .filter(|at| object.relation[*at].is_empty())
            {
                return object.relation[at] = value;
            } else if object.field == "name" {
                object.name = Some(start..start + value.len());
            }
        }
        self.text.extend([&*value, "\n"]);
    }

    fn close(&mut self) {
        let Some(OpenObject { start, name, relation, .. }) = self.open.pop() else { return };
        if relation.iter().any(|it| !it.is_empty()) {
            self.text.extend([relation.join(" ").trim(), "\n"]);
        }
        self.entities.extend(name.map(|name| (start..self.text.len(), name)));
    }
}

/// A string ends at its quote or, if that was cut off, with its line.
fn string_len(text: &str) -> usize {
    let mut is_escaped = false;
    let is_end = |byte| {
        let ends = byte == b'\n' || byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        ends
    };
    text.bytes().position(is_end).unwrap_or(text.len())
}

fn is_bookkeeping(field: &str) -> bool {
    ["timestamp", "confidence", "createdAt", "updatedAt"].contains(&field)
        || field.starts_with("source") && field.contains("Id")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_read_however_it_was_saved() {
        for (content, text) in [
            (r#"{"a":"\u043f\n\ud83d\udd25","b":[1,"x\\"]}"#, "a: п\n🔥\nb: 1\nx\\\n"),
            ("\u{feff}{\"a\":\"\\u043f\"}\r\n{\"a\":\"cu", "a: п\na: cu\n"),
            (
                "See:\n```json\n{\"a\":\"\\u043f\"}\n```\nand so",
                "See:\n```json\na: п\n\n```\nand so",
            ),
            (r#"{"a":"half \ud83d and \u04"#, "a: half \\ud83d and \\u04\n"),
            (r"[note] C:\new \u043f", r"[note] C:\new п"),
            (r#"[""#, "\n"),
            (r#"["Dune"](a.org) at 12:30"#, "Dune\n(a.org) at 12:30\n"),
            ("{\"entityType\":\"a\",\"timestamp\":17\nThe end", "a\nThe end\n"),
            (r#"{"observations":"a","timestamp":"b"}"#, "a\ntimestamp: b\n"),
            ("```sh\nls\n```\n```\n[\"a\"]\n```", "```sh\nls\n```\n```\na\n\n```"),
            (
                r#"{"entities":[{"createdAt":1,"entityType":"plot","name":"Hill","observations":[{"content":"clay",
                "timestamp":2,"confidence":1,"sourceSessionId":"s"}]}],"relations":[{"to":"Well","from":"Hill","relationType":"has"}]}"#,
                "plot\nHill\nclay\nHill has Well\n",
            ),
        ] {
            assert_eq!(decoded(content, GraphFields::Dropped).text, text);
        }
    }
}
