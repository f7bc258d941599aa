//! The two ways in which a reply's JSON is escaped, and so counted.

use std::io;

use serde::Serialize;

use crate::activity::canonical;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    /// It escapes only what JSON requires.
    Plain,
    /// As the proxy encodes a reply again for an agent: `<`, `>`, `&`, U+2028 and U+2029 take six
    /// bytes each. The proxy's encoding leaves such a reply as it is.
    Go,
}

impl Encoding {
    pub fn encode(self, value: &impl Serialize) -> io::Result<Vec<u8>> {
        match self {
            Self::Plain => Ok(serde_json::to_vec(value)?),
            Self::Go => canonical::encode(value),
        }
    }

    pub fn size_of(self, value: &impl Serialize) -> io::Result<usize> {
        Ok(self.encode(value)?.len())
    }

    /// How many bytes a text takes between its quotes.
    pub fn size_of_text(self, text: &str) -> usize {
        text.chars().map(|character| self.size_of_char(character)).sum()
    }

    /// A test for `retain`, which passes the first texts of a list for as long as they fit in
    /// `bytes`.
    pub fn fitting_in(self, bytes: usize) -> impl FnMut(&str) -> bool {
        let mut used = 0;
        move |text| {
            used += self.size_of_text(text) + r#""","#.len();
            used <= bytes
        }
    }

    /// Cuts a text so that it takes at most `bytes` between its quotes. Returns whether it was cut.
    pub fn truncate(self, text: &mut String, bytes: usize) -> bool {
        let mut used = 0;
        let first_too_many = text.char_indices().find(|(_, character)| {
            used += self.size_of_char(*character);
            used > bytes
        });
        let Some((end, _)) = first_too_many else { return false };
        text.truncate(end);
        true
    }

    fn size_of_char(self, character: char) -> usize {
        match character {
            '"' | '\\' | '\u{8}' | '\t' | '\n' | '\u{c}' | '\r' => 2,
            ..' ' => 6,
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' if self == Self::Go => 6,
            _ => character.len_utf8(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_character_is_counted_as_it_is_encoded() {
        for encoding in [Encoding::Plain, Encoding::Go] {
            for character in ('\0'..'\u{2100}').chain(['😀']) {
                let encoded = encoding.size_of(&character).unwrap() - r#""""#.len();
                assert_eq!(encoding.size_of_char(character), encoded, "{encoding:?} {character:?}");
            }
        }
    }
}
