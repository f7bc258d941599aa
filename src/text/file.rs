//! The text in a posted file.

use std::borrow::Cow;

/// `None` if the bytes are not text. They may be only the beginning of a file.
pub fn file_text(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let is_binary = |byte: u8| byte < b' ' && !b"\t\n\r\x0c\x1b".contains(&byte);
    // A text in an older encoding loses only its accented letters.
    let is_mostly_readable = text.matches(char::REPLACEMENT_CHARACTER).count() * 8 <= bytes.len();
    (is_mostly_readable && !text.starts_with("%PDF-") && !text.bytes().any(is_binary))
        .then_some(text)
}
