//! Encryption at rest: AES-256-GCM under keys that HKDF-SHA-256 derives for each purpose and file.
//!
//! Every nonce or salt is random, so none depends on state that a crash or a restore could rewind.
//! That is safe for 2³² lines under one key, and each file has its own key. A page opens hundreds
//! of short lines, for which AES-GCM takes about a quarter of XChaCha20-Poly1305's time.

use std::{borrow::Cow, io, sync::Arc};

use aead_stream::{NewStream, StreamBE32};
use aes_gcm::{
    Aes256Gcm, KeyInit,
    aead::{AeadInOut, Nonce},
};
use base64_simd::STANDARD as BASE64;
use hkdf::Hkdf;
use sha2::Sha256;
use zeroize::Zeroizing;

use crate::{activity::Damage, identity::Digest, limits::SMALL_BYTES, random};

pub const NONCE_BYTES: usize = 12;
pub const TAG_BYTES: usize = 16;

/// The operator's key.
#[derive(Clone)]
pub struct StoreKey(Arc<Zeroizing<[u8; 32]>>);

impl StoreKey {
    /// The text of a new key file.
    pub fn generate() -> io::Result<Zeroizing<String>> {
        let key = Zeroizing::new(random::bytes::<32>()?);
        Ok(Zeroizing::new(BASE64.encode_to_string(key.as_slice()) + "\n"))
    }

    pub fn parse(file: &[u8]) -> Option<Self> {
        let bytes = Zeroizing::new(BASE64.decode_to_vec(file.trim_ascii()).ok()?);
        Some(Self(Arc::new(Zeroizing::new(bytes[..].try_into().ok()?))))
    }

    fn derive(&self, purpose: &str, subject: &[u8]) -> Zeroizing<[u8; 32]> {
        let mut derived = Zeroizing::new([0; 32]);
        Hkdf::<Sha256>::new(Some(b"crab-mangrove-network format 2"), &**self.0)
            .expand_multi_info(&[purpose.as_bytes(), b"\0", subject], &mut *derived)
            .expect("HKDF-SHA-256 can yield 32 bytes");
        derived
    }

    fn cipher(&self, purpose: &str, subject: &[u8]) -> Aes256Gcm {
        Aes256Gcm::new((&*self.derive(purpose, subject)).into())
    }

    /// Returns a fingerprint that identifies the key without revealing it.
    pub fn id(&self) -> String {
        base16ct::lower::encode_string(&self.derive("id", b"")[..8])
    }

    pub fn blob_name(&self, digest: Digest) -> Digest {
        Digest(*self.derive("blob name", &digest.0))
    }

    /// Each blob has a key of its own, so the stream's nonce can be a bare counter.
    pub fn blob_stream(&self, salt: &[u8]) -> StreamBE32<Aes256Gcm> {
        StreamBE32::from_aead(self.cipher("blob", salt), &Default::default())
    }
}

/// A sealed line gains a tag and a nonce, and is then written in base64.
pub fn sealed_len(line_len: usize) -> usize {
    BASE64.encoded_length(line_len + TAG_BYTES + NONCE_BYTES)
}

/// Encrypts and decrypts the lines of one file. In a plain store it leaves them unchanged.
pub struct LineCodec(Option<Box<Aes256Gcm>>);

impl LineCodec {
    /// Derives the file's key from its path, so a line moved to another file fails to decrypt.
    pub fn new(key: Option<&StoreKey>, path: &str) -> Self {
        Self(key.map(|key| Box::new(key.cipher("lines", path.as_bytes()))))
    }

    pub fn encode<'a>(&self, line: &'a [u8]) -> io::Result<Cow<'a, [u8]>> {
        let Some(cipher) = &self.0 else { return Ok(line.into()) };
        let nonce = random::bytes::<NONCE_BYTES>()?;
        let mut record = Vec::with_capacity(line.len() + TAG_BYTES + NONCE_BYTES);
        record.extend_from_slice(line);
        cipher.encrypt_in_place(&nonce.into(), b"", &mut record).map_err(|_| too_long())?;
        record.extend_from_slice(&nonce);
        Ok(BASE64.encode_type::<Vec<u8>>(&record).into())
    }

    pub fn decode<'a>(&self, stored: &'a [u8]) -> Result<Cow<'a, [u8]>, Damage> {
        let Some(cipher) = &self.0 else { return Ok(stored.into()) };
        if stored.trim_ascii().is_empty() {
            return Ok(stored.into());
        }
        let opened = || {
            let mut record = BASE64.decode_to_vec(stored.trim_ascii()).ok()?;
            let nonce = Nonce::<Aes256Gcm>::from(*record.last_chunk::<NONCE_BYTES>()?);
            record.truncate(record.len() - NONCE_BYTES);
            cipher.decrypt_in_place(&nonce, b"", &mut record).ok()?;
            Some(record.into())
        };
        opened().ok_or(Damage::Unauthentic)
    }

    /// Recovers the probable plaintext of a damaged line. The result is not authenticated.
    ///
    /// GCM is a stream cipher, so encrypting the ciphertext again gives the plaintext, with only
    /// the damaged bytes wrong. A damaged nonce is guessed by changing one character at a time.
    pub fn salvage<'a>(&self, stored: &'a [u8]) -> Cow<'a, [u8]> {
        const ALPHABET: &[u8] =
            b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
        /// The last characters of a line, which hold the nonce and the base64 padding.
        const TAIL_CHARS: usize = 20;
        if let Ok(text) = self.decode(stored) {
            return text;
        }
        let Some(cipher) = &self.0 else { return stored.into() };
        let decrypt = |line: &[u8]| {
            let end = line.len().saturating_sub(2);
            let mend = |(at, c): (usize, &u8)| {
                if ALPHABET.contains(c) && (*c != b'=' || at >= end) { *c } else { b'A' }
            };
            let mut record =
                BASE64.decode_to_vec(line.iter().enumerate().map(mend).collect::<Vec<_>>()).ok()?;
            let nonce = Nonce::<Aes256Gcm>::from(*record.last_chunk::<NONCE_BYTES>()?);
            cipher.encrypt_in_place(&nonce, b"", &mut record).ok()?;
            memchr::memmem::find(&record, b"mangrove:").map(|_| record)
        };
        let with_other_nonce = |line: &[u8]| {
            let places = (line.len().saturating_sub(TAIL_CHARS)..line.len())
                .filter(|_| line.len() <= SMALL_BYTES);
            let mut guesses = places.flat_map(|at| {
                ALPHABET.iter().map(move |c| [&line[..at], &[*c], &line[at + 1..]].concat())
            });
            guesses.find_map(|guess| decrypt(&guess))
        };
        // If the newline between two lines was corrupted, its offset is a multiple of four.
        let as_two_lines = |line: &[u8]| {
            let mut splits =
                (4..line.len().min(SMALL_BYTES)).step_by(4).filter(|_| line.len() % 4 == 1);
            splits.find_map(|at| {
                Some([decrypt(&line[..at])?, decrypt(&line[at + 1..]).unwrap_or_default()].concat())
            })
        };
        let line = stored.trim_ascii();
        decrypt(line)
            .or_else(|| as_two_lines(line))
            .or_else(|| with_other_nonce(line))
            .unwrap_or_default()
            .into()
    }

    /// Decrypts a whole small file, line by line. Returns `None` if any line fails.
    pub fn decode_text(&self, stored: &[u8]) -> Option<Vec<u8>> {
        let lines = stored.split(|byte| *byte == b'\n').map(|line| self.decode(line).ok());
        Some(lines.collect::<Option<Vec<_>>>()?.join(&b'\n'))
    }
}

pub fn too_long() -> io::Error {
    io::Error::other("too long to seal")
}
