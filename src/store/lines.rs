//! Reading a file of records, one a line, in bounded memory.

use std::io::{self, BufRead, BufReader, Read, Take};

use super::{
    cipher::LineCodec,
    disk::{DiskFile, Reader},
};
use crate::{
    activity::{Activity, Damage},
    limits::{KIB, STORED_LINE_BYTES},
};

pub struct Line<'a> {
    /// From one.
    pub number: u64,
    pub offset: u64,
    /// Without the newline. `None` if the line is too long to be a record.
    pub bytes: Option<&'a [u8]>,
    pub has_newline: bool,
}

impl Line<'_> {
    /// `None` for a blank line.
    pub fn parse(&self, codec: &LineCodec) -> Result<Option<Activity>, Damage> {
        let line = codec.decode(self.bytes.ok_or(Damage::TooLong)?)?;
        if line.trim_ascii().is_empty() { Ok(None) } else { Activity::parse(&line).map(Some) }
    }

    /// Whether a line that does not parse is what a crash leaves, and not damage.
    pub fn is_unfinished(&self) -> bool {
        !self.has_newline && self.bytes.is_some()
    }
}

pub struct Lines<R> {
    reader: BufReader<Take<R>>,
    line: Vec<u8>,
    number: u64,
    len: u64,
}

impl<'a> Lines<Reader<'a>> {
    /// The lines in the first `len` bytes.
    pub fn of(file: &'a dyn DiskFile, len: u64) -> Self {
        Self::new(Reader(file, 0), len)
    }
}

impl<R: Read> Lines<R> {
    pub fn new(reader: R, len: u64) -> Self {
        let capacity = len.min(256 * KIB as u64) as usize;
        let reader = BufReader::with_capacity(capacity, reader.take(len));
        Self { reader, line: Vec::new(), number: 0, len }
    }

    /// How many bytes the lines so far have taken.
    pub fn position(&self) -> u64 {
        self.len - self.reader.get_ref().limit() - self.reader.buffer().len() as u64
    }

    pub fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        let offset = self.position();
        self.line.clear();
        let mut bounded = (&mut self.reader).take(STORED_LINE_BYTES as u64);
        if bounded.read_until(b'\n', &mut self.line)? == 0 {
            return Ok(None);
        }
        self.number += 1;
        let has_newline = self.line.pop_if(|last| *last == b'\n').is_some();
        let is_too_long = self.line.len() == STORED_LINE_BYTES;
        if is_too_long {
            self.reader.skip_until(b'\n')?;
        }
        let bytes = (!is_too_long).then_some(&self.line[..]);
        Ok(Some(Line { number: self.number, offset, bytes, has_newline }))
    }
}
