//! Reads a file line by line, in bounded memory.

use std::io::{self, BufRead, BufReader, Read, Take};

use super::{
    Folder,
    cipher::LineCodec,
    disk::{DiskFile, Mode, Sequential},
};
use crate::{
    activity::Activity,
    error::about,
    limits::{KIB, STORED_LINE_BYTES},
};

pub const BOM: &[u8] = "\u{feff}".as_bytes();

pub fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix(BOM).unwrap_or(text)
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// The first line is number 1.
    pub number: u64,
    pub offset: u64,
    /// The offset of the next line.
    pub end: u64,
    /// The line without its newline, or `None` if it exceeds the limit on a stored line.
    pub bytes: Option<&'a [u8]>,
    pub has_newline: bool,
}

impl Line<'_> {
    /// Decrypts and parses the line, without checking its signature. A blank or damaged line gives
    /// `None`.
    pub fn parse(&self, codec: &LineCodec) -> Option<Activity> {
        let text = codec.decode(self.bytes?).ok()?;
        Activity::parse(&text).ok()
    }

    pub fn is_blank(&self) -> bool {
        self.bytes.is_some_and(|bytes| bytes.trim_ascii().is_empty())
    }

    pub fn is_utf16(&self) -> bool {
        matches!((self.offset, self.bytes), (0, Some([0xff, 0xfe, _, 0, ..] | [0xfe, 0xff, 0, ..])))
    }
}

pub struct Lines<R> {
    /// The file that a read error names.
    path: String,
    reader: BufReader<Take<R>>,
    line: Vec<u8>,
    number: u64,
    len: u64,
}

impl Lines<Sequential<Box<dyn DiskFile>>> {
    /// Opens a file, to read its lines from the byte offset `start` up to its present end.
    pub fn open(folder: &Folder, path: &str, start: u64) -> io::Result<Self> {
        let file = folder.open(path, Mode::Read)?;
        let len = file.len()?.saturating_sub(start);
        Ok(Self::new(path, Sequential(file, start), len))
    }
}

impl<R: Read> Lines<R> {
    pub fn new(path: &str, reader: R, len: u64) -> Self {
        let capacity = len.min(256 * KIB as u64) as usize;
        let reader = BufReader::with_capacity(capacity, reader.take(len));
        Self { path: path.to_owned(), reader, line: Vec::new(), number: 0, len }
    }

    /// How many bytes have been consumed by the lines returned so far.
    pub fn position(&self) -> u64 {
        self.len - self.reader.get_ref().limit() - self.reader.buffer().len() as u64
    }

    /// The next line, without the byte order mark that an editor may have put in front of it.
    pub fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        let Some(mut line) = self.next_verbatim()? else { return Ok(None) };
        if let Some(bytes) = &mut line.bytes {
            let text = without_bom(bytes);
            line.offset += (bytes.len() - text.len()) as u64;
            *bytes = text;
        }
        Ok(Some(line))
    }

    pub fn next_verbatim(&mut self) -> io::Result<Option<Line<'_>>> {
        let offset = self.position();
        let named = |error| about(&self.path, error);
        self.line.clear();
        // The standard library looks for a newline several times more slowly.
        let buffer = self.reader.fill_buf().map_err(named)?;
        if let Some(end) = memchr::memchr(b'\n', buffer) {
            self.line.extend_from_slice(&buffer[..=end]);
            self.reader.consume(end + 1);
        } else {
            let mut bounded = (&mut self.reader).take(STORED_LINE_BYTES as u64);
            if bounded.read_until(b'\n', &mut self.line).map_err(named)? == 0 {
                return Ok(None);
            }
        }
        self.number += 1;
        let mut has_newline = self.line.pop_if(|last| *last == b'\n').is_some();
        let is_too_long = self.line.len() == STORED_LINE_BYTES;
        if is_too_long {
            self.reader.skip_until(b'\n').map_err(named)?;
            has_newline = self.position() < self.len;
        }
        let bytes = (!is_too_long).then_some(&self.line[..]);
        Ok(Some(Line { number: self.number, offset, end: self.position(), bytes, has_newline }))
    }
}
