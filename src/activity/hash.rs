//! Hashes that stand in for texts, so that the index holds nothing that a member typed.

use sha2::{Digest, Sha256};
use unicode_normalization::{UnicodeNormalization, is_nfc};

/// The first 96 bits of a text's SHA-256. Nobody can match another member's text, and one who
/// spends 2⁴⁸ hashes on a pair of their own can confuse only their own posts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TextHash(pub [u8; 12]);

impl TextHash {
    pub fn of(text: impl AsRef<[u8]>) -> Self {
        let hash = Sha256::digest(text);
        Self(std::array::from_fn(|at| hash[at]))
    }
}

/// Unicode has several spellings of a word such as `irrigação`, and they all name one cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CellHash {
    pub exact: TextHash,
    /// The hash of the cell in NFC, which is the same for every spelling.
    pub normal: TextHash,
}

impl CellHash {
    pub fn of(cell: &str) -> Self {
        let exact = TextHash::of(cell);
        let normal =
            if is_nfc(cell) { exact } else { TextHash::of(cell.nfc().collect::<String>()) };
        Self { exact, normal }
    }
}
