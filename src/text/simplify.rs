//! One spelling for all the ways in which people type a word.

use unicode_normalization::{
    IsNormalized, UnicodeNormalization, char::decompose_canonical, is_nfkc_quick,
};

/// Takes away case, accents, width and optional vowel marks. It keeps a mark that makes another
/// letter or sign, as in カギ, 강 and ≠, which is why it composes before it takes anything apart.
pub fn simplify(text: &str) -> String {
    let mut simple = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(other) = first_beyond_ascii(rest) {
        // The letter before may be the base of a mark.
        let (plain, mixed) = rest.split_at(other.saturating_sub(1));
        let end =
            mixed.bytes().skip(1).position(|byte| byte.is_ascii()).map_or(mixed.len(), |at| at + 1);
        simple.push_str(plain);
        let chars = mixed[..end].chars().map(without_phrases);
        match is_nfkc_quick(chars.clone()) {
            IsNormalized::Yes => chars.for_each(|c| fold_case(c, &mut simple)),
            _ => chars.nfkc().for_each(|c| fold_case(c, &mut simple)),
        }
        rest = &mixed[end..];
    }
    simple.push_str(rest);
    simple.make_ascii_lowercase();
    simple
}

fn first_beyond_ascii(text: &str) -> Option<usize> {
    let plain =
        16 * text.as_bytes().as_chunks::<16>().0.iter().take_while(|it| it.is_ascii()).count();
    text.bytes().skip(plain).position(|byte| !byte.is_ascii()).map(|at| plain + at)
}

/// Two Arabic signs stand for whole phrases, and would make a text up to eleven times as long. Each
/// becomes a character for private use, so that it still finds itself.
fn without_phrases(c: char) -> char {
    match c {
        '\u{fdfa}' => '\u{f8fa}',
        '\u{fdfb}' => '\u{f8fb}',
        _ => c,
    }
}

/// Some capitals have several small forms, as Σ has, so it goes by way of the capital.
fn fold_case(c: char, simple: &mut String) {
    // Most text is in small letters that have no other form, or has no case.
    if matches!(c, '\0'..='\u{7f}' | 'à'..='ÿ' | 'а'..='я' | '\u{590}'..='\u{109f}' | '\u{2e00}'..='\u{9fff}')
    {
        simplify_char(c, simple);
    } else if !is_optional(c) {
        c.to_lowercase()
            .flat_map(char::to_uppercase)
            .flat_map(char::to_lowercase)
            .for_each(|c| simplify_char(c, simple));
    }
}

fn simplify_char(c: char, simple: &mut String) {
    match c {
        _ if c.is_ascii() => simple.push(c),
        '‘' | '’' | 'ʼ' | '′' => simple.push('\''),
        '“' | '”' | '„' => simple.push('"'),
        '‐' | '‒' | '–' | '−' => simple.push('-'),
        _ if is_optional(c) => {}
        // The alphabets whose marks are accents: Latin, Greek, Cyrillic, Hebrew and Arabic.
        'À'..='\u{6ff}' | '\u{1e00}'..='\u{1fff}' if !matches!(c, '×' | '÷') => {
            decompose_canonical(c, |part| simplify_letter(part, simple));
        }
        _ => simple.push(c),
    }
}

fn simplify_letter(letter: char, simple: &mut String) {
    match letter {
        _ if letter.is_ascii() => simple.push(letter),
        _ if is_optional(letter) => {}
        // Unicode cannot take ł, đ, ø or ß apart.
        '\0'..='\u{2af}' => match deunicode::deunicode_char(letter) {
            Some(ascii)
                if !ascii.is_empty() && ascii.bytes().all(|it| it.is_ascii_alphabetic()) =>
            {
                simple.push_str(ascii)
            }
            _ => simple.push(letter),
        },
        _ => simple.push(letter),
    }
}

/// Marks that a writer may leave out, and characters that nobody sees.
pub fn is_optional(c: char) -> bool {
    let is_accent = matches!(c, '\u{300}'..='\u{36f}');
    let is_hebrew_point = matches!(c, '\u{591}'..='\u{5bd}' | '\u{5bf}' | '\u{5c1}'..='\u{5c2}' | '\u{5c4}'..='\u{5c5}' | '\u{5c7}');
    let is_arabic_vowel =
        matches!(c, '\u{610}'..='\u{61a}' | '\u{640}' | '\u{64b}'..='\u{65f}' | '\u{670}');
    let is_invisible = matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}');
    is_accent || is_hebrew_point || is_arabic_vowel || is_invisible
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_letter_is_the_same_in_either_case() {
        for small in ('\0'..=char::MAX).filter(|it| it.is_lowercase() && !is_optional(*it)) {
            assert_eq!(
                simplify(&small.to_string()),
                simplify(&small.to_uppercase().to_string()),
                "{small}"
            );
        }
    }
}
