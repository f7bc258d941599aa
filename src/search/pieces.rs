//! Cuts text that has no spaces into pieces, and groups those that belong together.

use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

use crate::text::is_optional;

/// Bounds the work on one group, such as a page of Chinese with no punctuation.
const GROUP_PIECES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Letters,
    Digits,
    /// Letters and digits in no order, as in a key or a digest.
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

/// Hands `each` every group: a name such as `IL-6` or `getCowTagId`, a run of unspaced letters, or one piece.
pub fn each_group(text: &str, mut each: impl FnMut(&[Piece])) {
    let (mut group, mut previous) = (Vec::<Piece>::new(), ' ');
    for (at, c) in text.char_indices() {
        let (end, last) = (at + c.len_utf8(), group.last_mut().filter(|it| it.range.end == at));
        if !c.is_ascii() && c != '\u{200b}' && (is_combining_mark(c) || is_optional(c)) {
            last.into_iter().for_each(|it| it.range.end = end);
            continue;
        }
        let Some(class) = Class::of(c) else { continue };
        // The `Tag` of `cowTag` or of `RFIDTag`, but not the `H` of `pH`.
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
                    group.len() == GROUP_PIECES || !is_joined(it, &text[it.range.end..at], class)
                }) {
                    each(merge_mixed(&mut group));
                    group.clear();
                }
                group.push(Piece { range: at..end, class });
            }
        }
        previous = c;
    }
    if !group.is_empty() {
        each(merge_mixed(&mut group));
    }
}

fn is_joined(last: &Piece, gap: &str, next: Class) -> bool {
    match (last.class, next) {
        (Class::Unspaced, Class::Unspaced) => gap.is_empty(),
        (Class::Digits, Class::Digits) if gap == "," => true,
        (a, b) => {
            a.is_of_a_name()
                && b.is_of_a_name()
                && gap.chars().count() <= 2
                && gap.chars().all(|c| "-_./:+#@‐‑‒–−－".contains(c))
        }
    }
}

/// Many short pieces with nothing between them mean nothing apart, and would fill the index.
fn merge_mixed(group: &mut Vec<Piece>) -> &[Piece] {
    if group.len() >= 6 && group[0].class.is_of_a_name() {
        let runs = group.chunk_by(|a, b| a.range.end == b.range.start).flat_map(|run| {
            let range = run[0].range.start..run[run.len() - 1].range.end;
            let is_mixed = range.len() < 4 * run.len()
                && run.len() >= if run.iter().any(|it| it.class == Class::Digits) { 6 } else { 8 };
            if is_mixed { vec![Piece { range, class: Class::Mixed }] } else { run.to_vec() }
        });
        *group = runs.collect();
    }
    group
}
