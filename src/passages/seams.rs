//! Where a text is best cut.

use super::passage::{LONGEST_BYTES, PASSAGE_BYTES};

/// A shorter passage would say too little by itself.
pub const SHORTEST_BYTES: usize = 100;

/// From the worst place to cut to the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Seam {
    Character,
    /// Before an escape, or after a comma that may be within a number.
    Symbol,
    Word,
    Clause,
    Line,
    Sentence,
    /// Between two rows, items of a list, or objects in a line of JSON.
    Item,
    Paragraph,
}

/// The length of a text's first passage. It ends at the last seam of the best kind.
pub fn passage_len(text: &str, is_table: bool) -> usize {
    if text.len() <= LONGEST_BYTES {
        return text.len();
    }
    let mut best = (Seam::Character, 0);
    // Carriage returns do not count, so that a text is cut alike however its lines end.
    let mut returns = 0;
    for (at, c) in text.char_indices() {
        returns += usize::from(c == '\r' && text[at + 1..].starts_with('\n'));
        let end = at + c.len_utf8();
        let bytes = end - returns;
        if bytes > LONGEST_BYTES {
            return best.1;
        }
        // Once there is a seam between words, most letters need no look.
        let is_worse = c.is_ascii_alphanumeric() && c != 'n' && best.0 >= Seam::Word;
        if bytes >= SHORTEST_BYTES && !is_worse {
            let seam = seam(&text[..at], c, &text[end..], is_table);
            let is_better = match bytes <= PASSAGE_BYTES {
                true => seam >= best.0,
                false => seam == Seam::Paragraph && seam > best.0,
            };
            if is_better {
                best = (seam, end);
            }
        }
    }
    text.len()
}

/// The seam that follows the character `c`.
#[inline]
fn seam(before: &str, c: char, after: &str, is_table: bool) -> Seam {
    let ends_sentence = |text: &str| text.ends_with(['.', '!', '?', '؟', '।', '。']);
    match c {
        '\r' if after.starts_with('\n') => Seam::Character,
        '\n' | '\r' => {
            let line = before.trim_end_matches([' ', '\t', '\r']);
            if line.ends_with(['\n', '}']) || line.ends_with("},") {
                Seam::Paragraph
            } else if is_table || ends_sentence(line) || !after.starts_with(char::is_alphabetic) {
                Seam::Item
            } else if after.starts_with(char::is_lowercase) {
                Seam::Line
            } else {
                Seam::Sentence
            }
        }
        ',' if before.ends_with('}') => Seam::Item,
        '。' | '！' | '？' => Seam::Sentence,
        ' ' if ends_sentence(before) && !after.starts_with(char::is_lowercase) => Seam::Sentence,
        'n' if before.ends_with('\\') => Seam::Line,
        ' ' if before.ends_with([',', ';', '،']) => Seam::Clause,
        '，' | '、' | '；' | '\t' | ';' => Seam::Clause,
        ',' if after.starts_with(char::is_numeric) => Seam::Symbol,
        ' ' | ',' => Seam::Word,
        _ if c != '\\' && begins_escape(after) => Seam::Symbol,
        _ => Seam::Character,
    }
}

/// The second half of a surrogate pair begins no escape.
fn begins_escape(text: &str) -> bool {
    let is_second_half =
        matches!(text.as_bytes(), [_, b'u', b'd' | b'D', b'c'..=b'f' | b'C'..=b'F', ..]);
    text.starts_with('\\') && !is_second_half
}

/// A text's lines, each with its line break, which may be a carriage return alone.
pub fn lines(mut text: &str) -> impl Iterator<Item = &str> + Clone {
    std::iter::from_fn(move || {
        let len = match memchr::memchr2(b'\n', b'\r', text.as_bytes()) {
            Some(at) if text[at..].starts_with("\r\n") => at + 2,
            Some(at) => at + 1,
            None => text.len(),
        };
        let (line, rest) = text.split_at(len);
        text = rest;
        (len > 0).then_some(line)
    })
}
