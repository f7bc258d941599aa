//! Turns text into tokens, and each token into the terms that find it.

use std::{
    hash::{BuildHasher, Hash},
    ops::Range,
    sync::LazyLock,
};

use hashbrown::DefaultHashBuilder;
use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

use super::{
    numbers::{POINTS, plain_date, without_thousands},
    pieces::{Class, Piece, each_group, span},
};
use crate::text::simplify;

/// A word with more characters is not natural language, and gets no n-grams.
const GRAM_CHARS: usize = 40;
/// A name of up to this many pieces is found inside a longer name, or when typed with spaces.
pub const JOINED_PIECES: usize = 4;
/// A longer name is not indexed whole, since nobody would type it.
const NAME_BYTES: usize = 128;

/// The hash of a token, a simplified spelling or an n-gram. It is valid only within this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(pub(super) u64);

static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(Default::default);

impl Term {
    /// With this many bits, one lookup in a billion collides with another term of a full segment.
    pub const BITS: u32 = 48;

    fn hashed(value: impl Hash) -> Self {
        Self(HASHER.hash_one(value) >> (u64::BITS - Self::BITS))
    }

    pub fn of(word: &str) -> Self {
        Self::hashed(word)
    }

    /// The term for joined pieces. It differs from the term of the same word, which has n-grams.
    pub fn of_joined(pieces: &str) -> Self {
        Self::hashed((1_u8, pieces))
    }

    /// The term for a whole name, including its signs and separators.
    pub fn of_name(typed: &str) -> Self {
        Self::hashed((2_u8, simplify(typed)))
    }

    fn of_gram(gram: &[char]) -> Self {
        Self::hashed((3_u8, gram))
    }
}

pub enum Token<'a> {
    /// A piece with its signs, or a bigram in a script without spaces.
    Word(&'a str),
    /// Adjacent pieces, concatenated without their separators.
    Joined(String),
    /// A name of several pieces, as it was typed.
    Name(&'a str),
}

/// A word, and the terms that find it.
pub struct Word {
    /// The term for the word with its accents and signs.
    pub exact: Term,
    /// The spelling without accents and signs.
    pub simple: String,
    pub grams: Vec<Term>,
    /// Roughly how many terms the word has. A passage's length is the sum over its words.
    pub length: u32,
}

impl Word {
    pub fn of(typed: &str) -> Self {
        let simple = simplify(typed.trim_matches(is_sign));
        let exact = match typed.is_ascii() && typed.len() == simple.len() {
            true => Term::of(&simple),
            false => Term::of(&typed.nfkc().collect::<String>().to_lowercase().replace('−', "-")),
        };
        // The spaces let an n-gram tell the beginning and the end of a word from its middle.
        let mut padded = [' '; GRAM_CHARS + 3];
        let letters =
            simple.chars().zip(&mut padded[1..=GRAM_CHARS + 1]).map(|(c, it)| *it = c).count();
        let chars = &padded[..letters + 2];
        let class = Class::of(chars[1]);
        let size = if class == Some(Class::Syllables) { 2 } else { 4 };
        let count = (chars.len() + 1).saturating_sub(size);
        let has_grams = count > 1
            && chars.len() <= GRAM_CHARS + 2
            && matches!(class, Some(Class::Letters | Class::Syllables))
            && !simple.contains(char::is_numeric);
        let grams = chars
            .windows(size)
            .take(if has_grams { count } else { 0 })
            .map(Term::of_gram)
            .collect_vec();
        let length = 1 + if has_grams {
            count
        } else if count > 1 {
            count.min(8)
        } else {
            0
        };
        Self { exact, simple, grams, length: length as u32 }
    }

    /// The terms other than `exact` that find the word: its simplified spelling and its n-grams.
    pub fn forms(&self) -> impl Iterator<Item = Term> {
        Some(Term::of(&self.simple))
            .filter(|it| *it != self.exact)
            .into_iter()
            .chain(self.grams.iter().copied())
    }
}

pub fn is_sign(c: char) -> bool {
    matches!(c, '+' | '#' | '-' | '−')
}

/// A piece with the signs that belong to it, as in `C++`, `A-` and `-5`.
fn signed(text: &str, group: &[Piece], at: usize) -> Range<usize> {
    let Piece { range, class } = &group[at];
    let is_last = at + 1 == group.len();
    if !class.is_of_a_name() {
        return range.clone();
    }
    let minus = text[..range.start]
        .chars()
        .next_back()
        .filter(|c| at == 0 && *class == Class::Digits && matches!(c, '-' | '−'));
    let after = &text[range.end..];
    let signs = match after.len() - after.trim_start_matches(['+', '#']).len() {
        0 => usize::from(
            is_last && range.len() <= 2 && after.starts_with('-') && !after.starts_with("--"),
        ),
        count if count <= 2 && !after[count..].starts_with(char::is_alphabetic) => count,
        _ => 0,
    };
    range.start - minus.map_or(0, char::len_utf8)..range.end + signs
}

/// Simplifies and concatenates pieces. Puts a dot between two numbers, so that `1.2` is not `12`.
pub fn join<'a>(pieces: impl IntoIterator<Item = &'a str>) -> String {
    let mut joined = String::with_capacity(32);
    for piece in pieces {
        let simple = (!piece.is_ascii()).then(|| simplify(piece));
        let piece = simple.as_deref().unwrap_or(piece);
        if joined.ends_with(char::is_numeric) && piece.starts_with(char::is_numeric) {
            joined.push('.');
        }
        joined.push_str(piece);
    }
    joined.make_ascii_lowercase();
    joined
}

/// Calls `each` with every token of a group and its byte range.
pub fn each_token_of<'a>(
    text: &'a str,
    group: &[Piece],
    mut each: impl FnMut(Range<usize>, Token<'a>),
) {
    for at in 0..group.len() {
        let range = signed(text, group, at);
        each(range.clone(), Token::Word(&text[range]));
    }
    if group[0].class == Class::Unspaced {
        return group.windows(2).for_each(|pair| each(span(pair), Token::Word(&text[span(pair)])));
    }
    each_name_of(text, group, &mut each);
    // In a two-column table, the comma of `MG-137,5` or `12,669.3` separates two cells.
    let gap = |a: &Piece, b: &Piece| &text[a.range.end..b.range.start];
    let is_dose = matches!(group, [whole, _, unit, ..] if whole.class == Class::Digits && unit.class == Class::Letters);
    if !is_dose && text[span(group)].contains(',') {
        for cell in group.chunk_by(|a, b| gap(a, b) != ",") {
            each_name_of(text, cell, &mut each);
        }
    }
}

/// Calls `each` with the tokens that span several pieces: short runs, numbers, dates and the name.
fn each_name_of<'a>(
    text: &'a str,
    group: &[Piece],
    each: &mut impl FnMut(Range<usize>, Token<'a>),
) {
    let text_of = |piece: &Piece| &text[piece.range.clone()];
    let joined = |pieces: &[Piece]| Token::Joined(join(pieces.iter().map(text_of)));
    let has_point = |a: &Piece, b: &Piece| {
        let gap = &text[a.range.end..b.range.start];
        a.class == Class::Digits && b.class == Class::Digits && matches!(gap, "." | ",")
    };
    // The `5mg` in `2.5mg` is no dose, but the `v18` in `v18.19` is a version.
    let is_point =
        |at: usize| (1..group.len()).contains(&at) && has_point(&group[at - 1], &group[at]);
    for size in (2..=JOINED_PIECES).filter(|size| *size < group.len()) {
        for (at, run) in group.windows(size).enumerate() {
            if run.iter().all(|it| it.class != Class::Mixed)
                && !is_point(at)
                && (!is_point(at + size) || run[0].class == Class::Letters)
            {
                each(span(run), joined(run));
            }
        }
    }
    for number in group.chunk_by(has_point).filter(|pieces| pieces.len() > 1) {
        if let Some(plain) = without_thousands(&text[span(number)]) {
            each(span(number), Token::Joined(plain));
        }
    }
    for date in group.array_windows::<3>() {
        if date.iter().all(|it| it.class == Class::Digits)
            && let Some(plain) = plain_date(date.each_ref().map(text_of))
        {
            each(span(date), Token::Joined(plain));
        }
    }
    if group.len() > 1 && span(group).len() <= NAME_BYTES {
        let whole = signed(text, group, 0).start..signed(text, group, group.len() - 1).end;
        each(span(group), joined(group));
        each(whole.clone(), Token::Name(&text[whole]));
    }
}

pub fn each_token<'a>(chunk: &'a str, mut each: impl FnMut(Range<usize>, Token<'a>)) {
    each_group(chunk, |group| each_token_of(chunk, group, &mut each));
}

/// Joins a number and a word that only a space separates, as in `5 mg`.
#[inline]
pub fn joined_across(left: &str, right: &str) -> Option<String> {
    let is_digit = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_digit);
    let (end, start) = match (is_digit(left.as_bytes().last()), is_digit(right.as_bytes().first()))
    {
        (true, false) => (Some(Class::Digits), Some(Class::Letters)),
        (false, true) => (Some(Class::Letters), Some(Class::Digits)),
        _ => return None,
    };
    let is_of = |class| {
        move |c| Class::of(c) == class || class == Some(Class::Digits) && POINTS.contains(&c)
    };
    let left = &left[left.trim_end_matches(is_of(end)).len()..];
    let right = &right[..right.len() - right.trim_start_matches(is_of(start)).len()];
    (!left.is_empty() && !right.is_empty())
        .then(|| join(left.split(POINTS).chain(right.split(POINTS))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_its_pieces_their_joins_and_itself() {
        for (text, expected) in [
            ("IL-6,", "IL 6 +il6 =IL-6"),
            ("getRFIDTag()", "get RFID Tag +getrfid +rfidtag +getrfidtag =getRFIDTag"),
            ("(-1.5)", "-1 5 +1.5 =-1.5"),
            ("C++/C#", "C++ C#"),
            ("A-", "A-"),
            ("pH", "pH"),
            ("Ana's🔥", "Ana s 🔥"),
            ("水稻の5カギ", "水 稻 の 水稻 稻の 5 カギ"),
            ("a1b2c3d4", "a1b2c3d4"),
            ("00012ab9-4d19", "00012ab9 4d19 +00012ab9.4d19 =00012ab9-4d19"),
            ("irrigac\u{327}a\u{303}o", "irrigac\u{327}a\u{303}o"),
            ("9,90,", "9 90 +9.90 =9,90"),
            ("7,12,x", "7 12 x"),
            ("MG-137,5.8", "MG 137 +mg137 =MG-137 5 8 +5.8 =5.8"),
            ("B7,5", "B 7 5 +b7 +7.5 +b7.5 =B7,5 +b7 =B7"),
            ("1,043.5", "1 043 5 +1043.5 +1.043.5 =1,043.5 +043.5 =043.5"),
            ("0,125", "0 125 +0.125 =0,125"),
            ("2026-7-9", "2026 7 9 +2026.7 +7.9 +20260709 +2026.7.9 =2026-7-9"),
            ("7-09T10:30", "7 09 +7.09 =7-09 10 30 +10.30 =10:30"),
        ] {
            let mut tokens = Vec::new();
            each_token(text, |_, token| {
                tokens.push(match token {
                    Token::Word(word) => word.to_owned(),
                    Token::Joined(pieces) => format!("+{pieces}"),
                    Token::Name(name) => format!("={name}"),
                })
            });
            assert_eq!(tokens.join(" "), expected);
        }
    }
}
