//! Text that is safe to show in a terminal or a header.

use std::io;

use serde::Serialize;

/// Control characters, and those that break a line or turn the text around.
pub fn steers(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Keeps a file's name, or what a member typed, from steering a terminal.
pub fn printable(text: &str) -> String {
    text.replace(steers, "\u{fffd}")
}

/// Encodes a value as one line of JSON, with the same characters escaped instead of replaced.
pub fn printable_json(value: &impl Serialize) -> io::Result<String> {
    let escape = |c: char| if steers(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    Ok(serde_json::to_string(value)?.chars().map(escape).collect())
}
