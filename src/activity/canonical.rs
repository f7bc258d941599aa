//! The bytes that are signed: compact JSON, escaped as Go's `encoding/json` escapes it.

use std::io::{self, Write};

use memchr::{memchr, memchr3, memchr3_iter};
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

/// Go agrees with `serde_json` on everything but five more characters.
struct GoEscapes;

impl Formatter for GoEscapes {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        writer: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        // Most text has none of these characters, and searching for their bytes is much quicker
        // than for characters.
        let bytes = fragment.as_bytes();
        if memchr3(b'<', b'>', b'&', bytes).is_none() && memchr(0xe2, bytes).is_none() {
            return writer.write_all(bytes);
        }
        let mut plain_from = 0;
        for (at, found) in fragment.match_indices(['<', '>', '&', '\u{2028}', '\u{2029}']) {
            writer.write_all(&bytes[plain_from..at])?;
            found.chars().try_for_each(|c| write!(writer, "\\u{:04x}", u32::from(c)))?;
            plain_from = at + found.len();
        }
        writer.write_all(&bytes[plain_from..])
    }
}

fn write(value: &impl Serialize, writer: impl Write) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(writer, GoEscapes))?)
}

pub fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(1024);
    write(value, &mut bytes)?;
    Ok(bytes)
}

/// About how long some JSON will be once it is encoded here.
pub fn escaped_len(json: &[u8]) -> usize {
    json.len() + 5 * memchr3_iter(b'<', b'>', b'&', json).count()
}

/// Whether the encoding has at most `limit` bytes. Escaping can grow text sixfold, so this
/// counts without building it.
pub fn fits(value: &impl Serialize, limit: usize) -> bool {
    struct BytesLeft(usize);

    impl Write for BytesLeft {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 = self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::FileTooLarge)?;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    write(value, BytesLeft(limit)).is_ok()
}
