//! Reads the escapes in a note or a file. In JSON, `ç` may be `\u00e7` and a line break is `\n`.
//!
//! Agents also post JSON that is cut short or in a Markdown fence, so nothing here demands that it
//! parses. Each line is judged by itself.

use std::borrow::Cow;

/// Whether a line has a field with a value, or begins with a string in a list.
pub fn is_json(line: &str) -> bool {
    let inside = line.trim_start_matches([' ', '[']);
    let is_value = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_digit() || "\"{[-".contains(c))
            || ["true", "false", "null"].iter().any(|word| text.starts_with(word))
    };
    inside.starts_with('"') && inside.len() < line.len()
        || line.split("\":").skip(1).any(|after| is_value(after.trim_start()))
}

/// The text with its escapes read, and with plain spaces and line breaks. `begins_in_json` is for
/// a text whose first line is the end of a line of JSON.
pub fn decoded(text: &str, begins_in_json: bool) -> Cow<'_, str> {
    let mut text = Cow::from(text.trim_start_matches('\u{feff}'));
    if text.contains('\\') {
        let lines = text.split_inclusive('\n').enumerate();
        text = lines
            .map(|(number, line)| unescaped(line, number == 0 && begins_in_json || is_json(line)))
            .collect();
    }
    // These are the last bytes of the two spaces that do not break.
    if memchr::memchr3(b'\r', 0xa0, 0xaf, text.as_bytes()).is_some() {
        let lines = text.replace("\r\n", "\n").replace('\r', "\n");
        text = lines.replace(['\u{a0}', '\u{202f}'], " ").into();
    }
    text
}

/// Outside JSON only `\u` begins an escape, so that `C:\new` stays. A broken escape stays too.
fn unescaped(mut text: &str, is_json: bool) -> String {
    let mut plain = String::new();
    while let Some(at) = text.find('\\') {
        let (before, escape) = text.split_at(at);
        let read = |len: &usize| {
            let json = format!(r#""{}""#, escape.get(..*len)?);
            Some((serde_json::from_str::<char>(&json).ok()?, *len))
        };
        // An escape has two characters or six, and a surrogate pair twelve.
        let lengths: &[usize] = match escape[1..].starts_with('u') {
            true => &[6, 12],
            false if is_json => &[2],
            false => &[],
        };
        let (c, len) = lengths.iter().find_map(read).unwrap_or(('\\', 1));
        plain.push_str(before);
        plain.push(c);
        text = &escape[len..];
    }
    plain + text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_read_however_the_json_was_saved() {
        for (content, text) in [
            (
                r#"{"a":"\u043f\n\ud83d\udd25","b":[1,"x\\"]}"#,
                "{\"a\":\"п\n🔥\",\"b\":[1,\"x\\\"]}",
            ),
            ("\u{feff}{\"a\":\"\\u043f\"}\r\n{\"a\":\"cu", "{\"a\":\"п\"}\n{\"a\":\"cu"),
            ("C:\\new\n```json\n[\n  \"a\\tb\"\n]\n```", "C:\\new\n```json\n[\n  \"a\tb\"\n]\n```"),
            (r#"{"a":"half \ud83d and \u04"#, r#"{"a":"half \ud83d and \u04"#),
            (r"[note] C:\new \u043f", r"[note] C:\new п"),
            (r#"Set "dir": C:\new"#, r#"Set "dir": C:\new"#),
            (r#""C:\new","x""#, r#""C:\new","x""#),
            ("5\u{a0}mg\rà", "5 mg\nà"),
        ] {
            assert_eq!(decoded(content, false), text);
        }
    }
}
