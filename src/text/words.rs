//! The timeline's `query`: words that must all occur.

use super::{decoded, simplify};
use crate::{activity::Object, error::Refusal, fields::bounded, limits::QUERY_WORDS};

/// What a sentence puts around a word. A sign such as the `+` of `C++` or the `%` of `50%` is part
/// of the word, and so is the point of `.5`.
const PUNCTUATION: &str = "?!,;:'\"()[]{}«»‹›¿¡。、「」『』《》؟،؛।";

pub struct Words(Vec<String>);

impl Words {
    /// `None` if there are none.
    pub fn parse(query: &str) -> Result<Option<Self>, Refusal> {
        let query = simplify(bounded("query", query)?);
        if query.split_whitespace().count() > QUERY_WORDS {
            return Err(Refusal::invalid(format!("`query` may have at most {QUERY_WORDS} words")));
        }
        let is_punctuation = |c| PUNCTUATION.contains(c);
        let bare = query.split_whitespace().map(|word| {
            word.trim_start_matches(is_punctuation)
                .trim_end_matches(|c| c == '.' || is_punctuation(c))
        });
        let mut words: Vec<_> = bare.filter(|word| !word.is_empty()).map(String::from).collect();
        // Somebody who types nothing but punctuation is looking for it.
        if words.is_empty() {
            words.extend(query.split_whitespace().map(String::from));
        }
        Ok((!words.is_empty()).then_some(Self(words)))
    }

    /// Whether each word occurs in the cell, the content or the file name.
    pub fn are_all_in(&self, object: &Object) -> bool {
        let texts =
            [&object.cell, &object.file_name, &*decoded(&object.content, false)].map(simplify);
        self.0.iter().all(|word| texts.iter().any(|text| text.contains(word)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_finds_what_a_person_means_by_it() {
        let graph =
            r#"{"entities":[{"name":"irriga\u00e7\u00e3o","observations":["a\nb"],"pH":5.80}]}"#;
        for (content, query, is_found) in [
            ("the pump is broken", "pump broken?", true),
            ("the pump is broken", "« pump » broken ?", true),
            ("jabłka", "JABLKA", true),
            ("Đà Lạt", "da lat", true),
            ("Straße", "STRASSE", true),
            ("ΟΔΌΣ", "οδος", true),
            ("Ёлка", "елка", true),
            ("İstanbul, ılık", "istanbul ILIK", true),
            ("土壌のｐＨ", "pH", true),
            ("ｶｷﾞ", "カギ", true),
            ("Ana’s", "Ana's", true),
            ("مَزْرَعَة أرض", "مزرعة ارض", true),
            ("שָׁלוֹם", "שלום", true),
            ("irrigac\u{327}a\u{303}o", "irrigação", true),
            ("C++ at 50%", "c++ 50%", true),
            ("what?", "?", true),
            (graph, "irrigacao ph 5.80 observations", true),
            (r#"{"broken": "\u00e7"#, "ç", true),
            ("Əli Ɗan", "əli ɗan", true),
            (graph, "u00e7", false),
            (graph, "nb", false),
            ("what", "?", false),
            ("C at 50", "C++", false),
            ("C at 50", "50%", false),
            ("15 mm", ".5", false),
            ("강", "가", false),
            ("\u{1100}\u{1161}\u{11bc}", "가", false),
            ("カギ", "カキ", false),
            ("pH≠7", "pH=7", false),
            ("pH=\u{338}7", "pH=7", false),
            ("कुल", "कल", false),
        ] {
            let object = Object { content: content.into(), ..Object::default() };
            let words = Words::parse(query).unwrap().unwrap();
            assert_eq!(words.are_all_in(&object), is_found, "{query} in {content}");
        }
    }
}
