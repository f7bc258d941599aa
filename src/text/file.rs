//! The text in a posted file.

use std::{io, ops::Range};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use content_inspector::ContentType;
use encoding_rs::{Decoder, Encoding};
use xxhash_rust::xxh3::xxh3_64;

use crate::limits::KIB;

/// The detector takes 0.2 s for a megabyte, so it is given only this much of a file.
const SAMPLE_BYTES: usize = 512 * KIB;
const MAX_CHARACTER_BYTES: usize = 4;

/// Guesses a file's encoding, as a browser does.
pub struct EncodingGuess {
    by_mark: Option<&'static Encoding>,
    detector: Box<EncodingDetector>,
    sampled: usize,
}

impl EncodingGuess {
    /// `None` for a binary file, and for UTF-32, which browsers do not read either. A file is
    /// binary if it is a PDF, or has a zero in its first 1,024 bytes and no byte order mark.
    pub fn new(first_chunk: &[u8]) -> Option<Self> {
        use ContentType::{BINARY, UTF_32BE, UTF_32LE};
        let is_text =
            !matches!(content_inspector::inspect(first_chunk), BINARY | UTF_32BE | UTF_32LE);
        is_text.then(|| Self {
            by_mark: Encoding::for_bom(first_chunk).map(|(encoding, _)| encoding),
            detector: Box::new(EncodingDetector::new(Iso2022JpDetection::Deny)),
            sampled: 0,
        })
    }

    /// Adds a chunk to the sample, and returns whether more is wanted. ASCII is the same in every
    /// encoding, so chunks of pure ASCII are skipped.
    pub fn feed(&mut self, chunk: &[u8]) -> bool {
        if !chunk.is_ascii() {
            // It is not told where the file ends, or a last letter cut in two would rule out UTF-8.
            self.detector.feed(chunk, false);
            self.sampled += chunk.len();
        }
        self.sampled < SAMPLE_BYTES
    }

    pub fn finish(self) -> &'static Encoding {
        self.by_mark.unwrap_or_else(|| self.detector.guess(None, Utf8Detection::Allow))
    }
}

/// Where a file's chunks lie in its decoded text, so that any part of the text can be read and
/// checked without reading the rest. The default is that of a file with no text.
#[derive(Default)]
pub struct FileMap {
    encoding: Option<&'static Encoding>,
    chunks: Vec<Chunk>,
}

struct Chunk {
    text: Range<usize>,
    checksum: u64,
}

impl FileMap {
    /// The decoder is for [`Self::push`].
    pub fn new(encoding: &'static Encoding) -> (Self, Decoder) {
        let map = Self { encoding: Some(encoding), chunks: Vec::new() };
        (map, encoding.new_decoder_with_bom_removal())
    }

    pub fn push(&mut self, decoder: &mut Decoder, chunk: &[u8], is_last: bool) {
        let text = decode(decoder, chunk, is_last);
        let start = self.text_len();
        let checksum = xxh3_64(text.as_bytes());
        self.chunks.push(Chunk { text: start..start + text.len(), checksum });
    }

    pub fn is_text(&self) -> bool {
        self.encoding.is_some()
    }

    pub fn text_len(&self) -> usize {
        self.chunks.last().map_or(0, |chunk| chunk.text.end)
    }

    pub fn bytes(&self) -> usize {
        size_of::<Chunk>() * self.chunks.capacity()
    }

    /// The characters that end within `range`. `read_chunk` gives a chunk by its number.
    pub fn text(
        &self,
        range: Range<usize>,
        mut read_chunk: impl FnMut(usize) -> io::Result<Vec<u8>>,
    ) -> io::Result<String> {
        let first = self.chunks.partition_point(|chunk| chunk.text.end <= range.start);
        let end = self.chunks.partition_point(|chunk| chunk.text.start < range.end);
        let Some(encoding) = self.encoding.filter(|_| first < end) else {
            return Ok(String::new());
        };
        // A character may begin in the chunk before, so the decoder starts there. That chunk may
        // begin within a character too, and in some encodings only the checksums tell where one
        // starts.
        let before = first.checked_sub(1).map(&mut read_chunk).transpose()?.unwrap_or_default();
        'starts: for start in 0..MAX_CHARACTER_BYTES {
            let mut decoder = encoding.new_decoder_with_bom_removal();
            decode(&mut decoder, before.get(start..).unwrap_or_default(), false);
            let mut part = String::new();
            for (number, chunk) in (first..end).zip(&self.chunks[first..]) {
                let text =
                    decode(&mut decoder, &read_chunk(number)?, number + 1 == self.chunks.len());
                if xxh3_64(text.as_bytes()) != chunk.checksum {
                    continue 'starts;
                }
                let within =
                    |at: usize| text.floor_char_boundary(at.saturating_sub(chunk.text.start));
                part += &text[within(range.start)..within(range.end)];
            }
            return Ok(part);
        }
        Err(io::Error::other("a posted file has changed on the disk"))
    }
}

fn decode(decoder: &mut Decoder, chunk: &[u8], is_last: bool) -> String {
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(chunk.len()).unwrap_or(0));
    let _ = decoder.decode_to_string(chunk, &mut text, is_last);
    text
}
