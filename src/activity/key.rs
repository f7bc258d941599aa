//! Hashes that stand in for texts, so that the index holds nothing that a member typed.

use sha2::{Digest, Sha256};
use unicode_normalization::{UnicodeNormalization, is_nfc};

/// The first half of a text's SHA-256.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub [u8; 16]);

impl Key {
    pub fn of(text: impl AsRef<[u8]>) -> Self {
        let hash = Sha256::digest(text);
        Self(std::array::from_fn(|at| hash[at]))
    }
}

/// Unicode has several spellings of a word such as `irrigação`, and they all name one cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CellKey {
    pub spelled: Key,
    /// Of the text in NFC, which is the same for every spelling.
    pub normal: Key,
}

impl CellKey {
    pub fn of(cell: &str) -> Self {
        let spelled = Key::of(cell);
        let normal = if is_nfc(cell) { spelled } else { Key::of(cell.nfc().collect::<String>()) };
        Self { spelled, normal }
    }
}
