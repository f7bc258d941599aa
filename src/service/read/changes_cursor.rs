//! The cursors of `changes`. A cursor counts other members' lines, so callers get it encrypted.

use std::{collections::HashMap, io};

use aes_gcm::{
    Aes256Gcm, KeyInit,
    aead::{Aead, Payload},
};
use base64_simd::URL_SAFE_NO_PAD as BASE64;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::{
    activity::TextHash,
    limits::MIB,
    query::{ChangesCursor, View},
    random,
};

/// The most bytes that the shortcuts may take. Past that, all are dropped.
const SHORTCUT_BYTES: usize = 4 * MIB;

pub struct CursorCipher {
    cipher: Aes256Gcm,
    /// A poll with no news gets its own cursor back, so that it learns nothing. This maps each such
    /// cursor to a later one, so that the next poll need not look at the same lines again.
    shortcuts: Mutex<(HashMap<TextHash, String>, usize)>,
}

impl CursorCipher {
    /// The key is derived from the token, so a new token resets every cursor.
    ///
    /// Change the label if the rules ever give an old log other claims, or a slot another key.
    /// Every cursor then resets.
    pub fn new(secret: &str) -> Self {
        let key =
            Sha256::new().chain_update("crab-mangrove-network changes 4\0").chain_update(secret);
        Self { cipher: Aes256Gcm::new(&key.finalize()), shortcuts: Mutex::default() }
    }

    pub fn encrypt(&self, view: View, cursor: &ChangesCursor) -> io::Result<String> {
        let plain: Vec<_> =
            view.encode_cursor(cursor).into_iter().flat_map(u32::to_le_bytes).collect();
        let nonce = random::bytes::<12>()?;
        let reader = view.reader_name();
        let encrypted =
            self.cipher.encrypt(&nonce.into(), Payload { msg: &plain, aad: reader.as_bytes() });
        let encrypted =
            encrypted.map_err(|_| io::Error::other("a cursor is too long to encrypt"))?;
        Ok(BASE64.encode_to_string([&nonce[..], &encrypted].concat()))
    }

    /// `None` if the cursor is not this reader's, or the logs are no longer those that it saw.
    pub fn decrypt(&self, view: View, cursor: &str) -> Option<ChangesCursor> {
        let shortcut = self.shortcuts.lock().0.get(&TextHash::of(cursor)).cloned();
        shortcut
            .and_then(|it| self.decrypt_exactly(view, &it))
            .or_else(|| self.decrypt_exactly(view, cursor))
    }

    fn decrypt_exactly(&self, view: View, cursor: &str) -> Option<ChangesCursor> {
        let bytes = BASE64.decode_to_vec(cursor).ok()?;
        let reader = view.reader_name();
        let (nonce, msg) = bytes.split_first_chunk::<12>()?;
        let plain =
            self.cipher.decrypt(nonce.into(), Payload { msg, aad: reader.as_bytes() }).ok()?;
        let numbers: Vec<_> =
            plain.as_chunks().0.iter().map(|it| u32::from_le_bytes(*it)).collect();
        view.decode_cursor(&numbers)
    }

    pub fn remember_shortcut(&self, cursor: &str, later: String) {
        let (shortcuts, bytes) = &mut *self.shortcuts.lock();
        *bytes += later.len();
        *bytes -= shortcuts.insert(TextHash::of(cursor), later).map_or(0, |old| old.len());
        if *bytes > SHORTCUT_BYTES {
            *shortcuts = HashMap::new();
            *bytes = 0;
        }
    }
}
