//! Splits text into pieces (runs of one character class), and groups pieces that belong together.

use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

use super::numbers::{is_before_time, is_in_number};
use crate::text::is_optional;

/// Bounds the work on one group, such as a page of Chinese with no punctuation.
const GROUP_PIECES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Letters,
    Digits,
    /// A jumble of letters and digits, as in a key or a digest.
    Mixed,
    /// Katakana or Hangul, where a letter is a syllable.
    Syllables,
    /// One letter of a script that has no spaces between its words.
    Unspaced,
    Symbol,
}

#[derive(Clone, Debug)]
pub struct Piece {
    pub range: Range<usize>,
    pub class: Class,
}

impl Class {
    pub fn of(c: char) -> Option<Self> {
        Some(match c {
            'a'..='z' | 'A'..='Z' => Self::Letters,
            '0'..='9' => Self::Digits,
            '$' | '%' | '£' | '¥' | '§' | '°' | '±' | '\u{20a0}'..='\u{20cf}' => Self::Symbol,
            '\0'..='\u{7f}' | '−' | '・' | 'ʼ' => return None,
            '\u{2190}'..='\u{24ff}' | '\u{25a0}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}' => {
                Self::Symbol
            }
            _ if c.is_numeric() => Self::Digits,
            _ if !c.is_alphabetic() => return None,
            '\u{30a0}'..='\u{30ff}'
            | '\u{ff66}'..='\u{ff9f}'
            | '\u{1100}'..='\u{11ff}'
            | '\u{ac00}'..='\u{d7af}' => Self::Syllables,
            // Thai, Lao, Burmese, Khmer, Hiragana and Han.
            '\u{e00}'..='\u{eff}'
            | '\u{1000}'..='\u{109f}'
            | '\u{1780}'..='\u{17ff}'
            | '\u{3005}'..='\u{9fff}'
            | '\u{f900}'..='\u{faff}'
            | '\u{20000}'.. => Self::Unspaced,
            _ => Self::Letters,
        })
    }

    pub fn is_of_a_name(self) -> bool {
        matches!(self, Self::Letters | Self::Digits | Self::Mixed)
    }
}

/// Calls `each` per group: a name (`IL-6`, `getCowTagId`), a run of unspaced letters, or one piece.
pub fn each_group(text: &str, mut each: impl FnMut(&[Piece])) {
    let mut group = Vec::<Piece>::new();
    let mut previous = ' ';
    for (at, c) in text.char_indices() {
        let end = at + c.len_utf8();
        let last = group.last_mut().filter(|it| it.range.end == at);
        if !c.is_ascii() && c != '\u{200b}' && (is_combining_mark(c) || is_optional(c)) {
            last.into_iter().for_each(|it| it.range.end = end);
            continue;
        }
        let Some(class) = Class::of(c).filter(|_| c != 'T' || !is_before_time(text, at)) else {
            continue;
        };
        // A word begins at the `Tag` of `cowTag` or `RFIDTag`, but not at the `H` of `pH`.
        let next = || text[end..].chars().next();
        let begins_a_word = |start: usize| {
            c.is_uppercase()
                && (previous.is_lowercase()
                    && (at - start > 1 || next().is_some_and(char::is_lowercase))
                    || previous.is_uppercase()
                        && text[end..].chars().take(2).filter(|it| it.is_lowercase()).count() == 2)
        };
        match last {
            Some(last)
                if last.class == class
                    && !matches!(class, Class::Unspaced | Class::Symbol)
                    && !begins_a_word(last.range.start) =>
            {
                last.range.end = end
            }
            _ => {
                if group.last().is_some_and(|it| {
                    group.len() == GROUP_PIECES || !is_joined(text, it, at, class)
                }) {
                    each(merge_mixed(text, &mut group));
                    group.clear();
                }
                group.push(Piece { range: at..end, class });
            }
        }
        previous = c;
    }
    if !group.is_empty() {
        each(merge_mixed(text, &mut group));
    }
}

fn is_joined(text: &str, last: &Piece, at: usize, next: Class) -> bool {
    let gap = &text[last.range.end..at];
    match (last.class, next) {
        (Class::Unspaced, Class::Unspaced) => gap.is_empty(),
        (Class::Digits, Class::Digits) if gap == "," => is_in_number(text, last.range.end),
        (a, b) => {
            a.is_of_a_name()
                && b.is_of_a_name()
                && gap.chars().count() <= 2
                && gap.chars().all(|c| "-_./:+#@‐‑‒–−－".contains(c))
        }
    }
}

/// Merges a hex number, or a run of many short adjacent pieces, into one `Mixed` piece. Such pieces
/// mean nothing separately, and would only fill the index.
fn merge_mixed<'a>(text: &str, group: &'a mut Vec<Piece>) -> &'a [Piece] {
    if group.len() < 3 || !group[0].class.is_of_a_name() {
        return group;
    }
    let runs = || group.chunk_by(|a, b| a.range.end == b.range.start);
    let is_hex = |run: &[Piece]| {
        run.len() > 1 && text[span(run)].bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    // One long run of hex shows that the shorter ones are hex too, as in a UUID.
    let has_hex = runs().any(|run| is_hex(run) && run.len() >= 3 && span(run).len() >= 8);
    let is_mixed = |run: &[Piece]| {
        let least = if run.iter().any(|it| it.class == Class::Digits) { 6 } else { 8 };
        has_hex && is_hex(run) || run.len() >= least && span(run).len() < 4 * run.len()
    };
    if runs().any(is_mixed) {
        let merged = |run: &[Piece]| match is_mixed(run) {
            true => vec![Piece { range: span(run), class: Class::Mixed }],
            false => run.to_vec(),
        };
        *group = runs().flat_map(merged).collect();
    }
    group
}

pub fn span(pieces: &[Piece]) -> Range<usize> {
    pieces[0].range.start..pieces[pieces.len() - 1].range.end
}
