//! Finding words, whatever their case and accents.

use unicode_normalization::char::decompose_canonical;

use super::request::bounded;
use crate::{
    activity::Object,
    error::{Error, Result},
    limits::QUERY_WORDS,
};

#[derive(Default)]
pub struct Query(Vec<String>);

impl Query {
    pub fn parse(text: &str) -> Result<Self> {
        let words: Vec<_> =
            fold(bounded("query", text)?).split_whitespace().map(String::from).collect();
        if words.len() > QUERY_WORDS {
            return Err(Error::invalid(format!("`query` may have at most {QUERY_WORDS} words")));
        }
        Ok(Self(words))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether each word occurs in the cell, the content or the file name.
    pub fn matches(&self, object: &Object) -> bool {
        self.is_empty() || {
            let texts = [&object.cell, &object.file_name, &object.content].map(|text| fold(text));
            self.0.iter().all(|word| texts.iter().any(|text| text.contains(word)))
        }
    }
}

fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    let mut plain_from = 0;
    for (at, c) in text.char_indices().filter(|(_, c)| !c.is_ascii()) {
        folded.push_str(&text[plain_from..at]);
        plain_from = at + c.len_utf8();
        decompose_canonical(c, |part| match part {
            // Only these marks are accents. In other scripts a mark can be a vowel.
            '\u{300}'..='\u{36f}' => {}
            _ if part.is_ascii() => folded.push(part),
            // Through upper case, so that ß meets ss and ς meets σ.
            _ => folded.extend(
                part.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase),
            ),
        });
    }
    folded.push_str(&text[plain_from..]);
    folded.make_ascii_lowercase();
    folded
}
