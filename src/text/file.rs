//! The text in a posted file.

use encoding_rs::{Decoder, UTF_8};

use crate::limits::FILE_TEXT_BYTES;

/// Decodes a file chunk by chunk. Its first [`FILE_TEXT_BYTES`] decide whether it is text.
pub struct FileDecoder {
    decoder: Decoder,
    text: String,
    bytes: usize,
    unreadable_chars: usize,
}

impl FileDecoder {
    pub fn new() -> Self {
        Self { decoder: UTF_8.new_decoder(), text: String::new(), bytes: 0, unreadable_chars: 0 }
    }

    /// The text of the next chunk, or `None` if the file turns out not to be text.
    pub fn decode(&mut self, chunk: &[u8], is_last: bool) -> Option<&str> {
        self.text.clear();
        self.text.reserve(self.decoder.max_utf8_buffer_length(chunk.len())?);
        let (_, _, had_errors) = self.decoder.decode_to_string(chunk, &mut self.text, is_last);
        if self.has_decided() {
            return Some(&self.text);
        }
        let is_first = self.bytes == 0;
        let is_pdf = is_first && self.text.starts_with("%PDF-");
        self.bytes += chunk.len();
        if had_errors {
            self.unreadable_chars += self.text.matches(char::REPLACEMENT_CHARACTER).count();
        }
        // A text in an older encoding loses only its accented letters. The first chunk counts by
        // itself, which spares reading most binary files, and later ones only as part of the whole.
        let is_judged = is_first || is_last || self.has_decided();
        let is_mostly_readable = !is_judged || self.unreadable_chars * 8 <= self.bytes;
        // A fold is vectorised, which `any` is not.
        let has_controls = self.text.bytes().fold(false, |found, byte| found | is_control(byte));
        (is_mostly_readable && !is_pdf && !has_controls).then_some(&self.text)
    }

    pub fn has_decided(&self) -> bool {
        self.bytes >= FILE_TEXT_BYTES
    }
}

fn is_control(byte: u8) -> bool {
    byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r' | b'\x0c' | b'\x1b')
}
