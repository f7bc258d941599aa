//! Activity and object ids.

use std::{cmp::Ordering, fmt, sync::Arc};

const ACTIVITY: &str = "mangrove:act:";
pub const OBJECT_ID_PREFIX: &str = "mangrove:obj:";
const DIGITS: usize = 24;

/// The part of an activity's id that is derived from an `Idempotency-Key`.
pub type RetryTag = [u8; 7];

/// An activity's id in 16 bytes. It orders as its text does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ActivityId {
    /// The usual prefix and then `digits` hex digits, padded here with zeros.
    Hex {
        bytes: [u8; 12],
        digits: u8,
    },
    Other(Arc<String>),
}

impl ActivityId {
    pub fn new(bytes: [u8; 12]) -> Self {
        Self::Hex { bytes, digits: DIGITS as u8 }
    }

    /// The id that the service gives this activity's object. Nobody can choose an activity's id, so
    /// this shows which post an object id was made for, whoever else has chosen it.
    pub fn minted_object_id(&self) -> String {
        let digits = super::TextHash::of(format!("the object of {self}")).0;
        [OBJECT_ID_PREFIX, &base16ct::lower::encode_string(&digits)].concat()
    }

    pub fn parse(text: &str) -> Self {
        Self::hex(text).unwrap_or_else(|| Self::Other(Arc::new(text.to_owned())))
    }

    pub fn hex(text: &str) -> Option<Self> {
        let digits = text.strip_prefix(ACTIVITY)?.as_bytes();
        let mut padded = [b'0'; DIGITS];
        let mut bytes = [0; 12];
        padded.get_mut(..digits.len())?.copy_from_slice(digits);
        base16ct::lower::decode(padded, &mut bytes).ok()?;
        Some(Self::Hex { bytes, digits: digits.len() as u8 })
    }

    /// An id that can be found again from `retry_tag`, and that tells which request made it. The
    /// last byte is a checksum. Few random ids pass it, so the index need not remember the others.
    pub fn for_retry(retry_tag: RetryTag, request: [u8; 4]) -> Self {
        let mut bytes = [0; 12];
        bytes[..7].copy_from_slice(&retry_tag);
        bytes[7..11].copy_from_slice(&request);
        bytes[11] = checksum(&bytes);
        Self::new(bytes)
    }

    pub fn retry_tag(&self) -> Option<RetryTag> {
        match self {
            Self::Hex { bytes, .. } if checksum(bytes) == 0 => bytes.first_chunk().copied(),
            _ => None,
        }
    }
}

fn checksum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0xa5, |sum, byte| sum ^ byte)
}

impl fmt::Display for ActivityId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hex { bytes, digits } => {
                write!(
                    f,
                    "{ACTIVITY}{}",
                    &base16ct::lower::encode_string(bytes)[..usize::from(*digits)]
                )
            }
            Self::Other(text) => f.write_str(text),
        }
    }
}

impl Ord for ActivityId {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Hex { bytes: a, digits: m }, Self::Hex { bytes: b, digits: n }) => {
                (a, m).cmp(&(b, n))
            }
            _ => self.to_string().cmp(&other.to_string()),
        }
    }
}

impl PartialOrd for ActivityId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// An id of this form is only digits, so a sender cannot have put a message in it.
pub fn is_minted_object_id(text: &str) -> bool {
    text.strip_prefix(OBJECT_ID_PREFIX).is_some_and(is_hex_id)
}

/// Whether it is the 24 hex digits that follow an id's prefix.
pub fn is_hex_id(text: &str) -> bool {
    text.len() == DIGITS && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
