//! Blobs: uploaded files, stored once under their digest, and read and written in chunks.
//!
//! A sealed blob is a salt and then STREAM-encrypted chunks. The last chunk holds the digest and
//! size. It is read first, so a moved or truncated blob is detected before a byte is served.

use std::io;

use aead_stream::{StreamBE32, StreamPrimitive};
use aes_gcm::Aes256Gcm;
use sha2::{Digest as _, Sha256};

use super::{
    Files,
    cipher::{TAG_BYTES, too_long},
    disk::{DiskFile, Mode},
    durable::{Draft, Finished},
    layout::BlobPath,
    listing::FoundBlob,
};
use crate::{
    error::{about, bail},
    identity::Digest,
    limits::KIB,
    random,
};

const CHUNK_BYTES: usize = 128 * KIB;
const SALT_BYTES: usize = 32;
const TRAILER_BYTES: usize = 32 + 8 + TAG_BYTES;

impl Files {
    pub fn blob(&self, digest: Digest) -> BlobPath {
        BlobPath::named(self.key.as_ref().map_or(digest, |key| key.blob_name(digest)))
    }

    /// For the operator's commands. A reader gets a blob from [`super::Store::open_blob`].
    pub fn open_found(&self, blob: &FoundBlob) -> io::Result<BlobReader> {
        BlobReader::open(self, &blob.place)
    }
}

pub struct BlobWriter {
    draft: Draft,
    hasher: Sha256,
    size: u64,
    sealer: Option<Box<Sealer>>,
}

struct Sealer {
    stream: StreamBE32<Aes256Gcm>,
    sealed_chunks: u32,
    chunk: Vec<u8>,
}

#[derive(PartialEq)]
enum Chunk {
    Bytes,
    Trailer,
}

impl Sealer {
    fn flush(&mut self, kind: Chunk, draft: &mut Draft) -> io::Result<()> {
        let is_last = kind == Chunk::Trailer;
        let sealed =
            self.stream.encrypt_in_place(self.sealed_chunks, is_last, b"", &mut self.chunk);
        sealed.map_err(|_| too_long())?;
        self.sealed_chunks = self.sealed_chunks.checked_add(1).ok_or_else(too_long)?;
        draft.write(&self.chunk)?;
        self.chunk.clear();
        Ok(())
    }
}

impl BlobWriter {
    pub fn new(files: &Files) -> io::Result<Self> {
        let mut draft = files.folder.draft()?;
        let mut sealer = None;
        if let Some(key) = &files.key {
            let salt = random::bytes::<SALT_BYTES>()?;
            draft.write(&salt)?;
            let stream = key.blob_stream(&salt);
            sealer = Some(Box::new(Sealer { stream, sealed_chunks: 0, chunk: Vec::new() }));
        }
        Ok(Self { draft, hasher: Sha256::new(), size: 0, sealer })
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        self.hasher.update(bytes);
        self.size += bytes.len() as u64;
        let Some(sealer) = &mut self.sealer else { return self.draft.write(bytes) };
        while !bytes.is_empty() {
            let (now, later) = bytes.split_at(bytes.len().min(CHUNK_BYTES - sealer.chunk.len()));
            sealer.chunk.extend_from_slice(now);
            if sealer.chunk.len() == CHUNK_BYTES {
                sealer.flush(Chunk::Bytes, &mut self.draft)?;
            }
            bytes = later;
        }
        Ok(())
    }

    pub fn digest(&self) -> Digest {
        Digest(self.hasher.clone().finalize().into())
    }

    /// Syncs the draft. The caller gives `digest`, so a damaged blob keeps it through a conversion.
    pub fn finish(mut self, digest: Digest) -> io::Result<Finished> {
        if let Some(sealer) = &mut self.sealer {
            if !sealer.chunk.is_empty() {
                sealer.flush(Chunk::Bytes, &mut self.draft)?;
            }
            sealer.chunk = [&digest.0[..], &self.size.to_be_bytes()].concat();
            sealer.flush(Chunk::Trailer, &mut self.draft)?;
        }
        self.draft.finish()
    }
}

pub struct BlobReader {
    path: String,
    file: Box<dyn DiskFile>,
    stream: Option<Box<StreamBE32<Aes256Gcm>>>,
    /// The SHA-256 that identifies the blob, and that its bytes must match.
    pub digest: Digest,
    pub size: u64,
    served: u64,
    /// Hashes the bytes read so far. `None` once the whole blob has matched its digest.
    hasher: Option<Box<Sha256>>,
}

impl BlobReader {
    pub(super) fn open(files: &Files, blob: &BlobPath) -> io::Result<Self> {
        let path = blob.path();
        let file = files.folder.open(path, Mode::Read)?;
        let len = file.len()?;
        let path = path.to_owned();
        let hasher = Some(Box::default());
        let Some(key) = &files.key else {
            let digest = blob.name;
            return Ok(Self { path, file, stream: None, digest, size: len, served: 0, hasher });
        };
        let Some(body) = len.checked_sub((SALT_BYTES + TRAILER_BYTES) as u64) else {
            return Err(damaged(&path));
        };
        let stream = key.blob_stream(&file.read_exactly(0, SALT_BYTES)?);
        let chunks = body.div_ceil((CHUNK_BYTES + TAG_BYTES) as u64);
        let size = body.saturating_sub(chunks * TAG_BYTES as u64);
        let mut trailer = file.read_exactly(len - TRAILER_BYTES as u64, TRAILER_BYTES)?;
        stream
            .decrypt_in_place(chunks as u32, true, b"", &mut trailer)
            .map_err(|_| damaged(&path))?;
        let digest = trailer.first_chunk().copied().map(Digest);
        let fits = |it: &Digest| files.blob(*it) == *blob && trailer.ends_with(&size.to_be_bytes());
        let digest = digest.filter(fits).ok_or_else(|| damaged(&path))?;
        Ok(Self { path, file, stream: Some(Box::new(stream)), digest, size, served: 0, hasher })
    }

    pub fn is_done(&self) -> bool {
        self.hasher.is_none()
    }

    /// Returns the next chunk, which is empty after the end. If the digest does not match, it fails
    /// instead of returning the last chunk, so nobody gets the whole of a damaged file.
    pub fn next_chunk(&mut self) -> io::Result<Vec<u8>> {
        let chunk = self.read_chunk()?;
        if let Some(hasher) = &mut self.hasher {
            hasher.update(&chunk);
            if self.served == self.size {
                if Digest(hasher.clone().finalize().into()) != self.digest {
                    bail!("{}: does not match its digest", self.path);
                }
                self.hasher = None;
            }
        }
        Ok(chunk)
    }

    /// Copies the bytes as they are, damaged or not, and tells `copied` the size of each chunk.
    pub fn copy_to(
        mut self,
        mut writer: BlobWriter,
        copied: impl Fn(u64) -> io::Result<()>,
    ) -> io::Result<Finished> {
        while self.served < self.size {
            let chunk = self.read_chunk()?;
            writer.write(&chunk)?;
            copied(chunk.len() as u64)?;
        }
        writer.finish(self.digest)
    }

    fn read_chunk(&mut self) -> io::Result<Vec<u8>> {
        let chunk = self.chunk(self.served.div_ceil(CHUNK_BYTES as u64) as usize)?;
        self.served += chunk.len() as u64;
        Ok(chunk)
    }

    /// Reads the chunk with this number, without checking it against the digest.
    pub fn chunk(&self, number: usize) -> io::Result<Vec<u8>> {
        let start = (number * CHUNK_BYTES) as u64;
        let len = self.size.saturating_sub(start).min(CHUNK_BYTES as u64) as usize;
        let read =
            |offset, len| self.file.read_exactly(offset, len).map_err(|e| about(&self.path, e));
        let Some(stream) = self.stream.as_ref().filter(|_| len > 0) else {
            return read(start, len);
        };
        let mut chunk = read(start + (SALT_BYTES + number * TAG_BYTES) as u64, len + TAG_BYTES)?;
        let opened = stream.decrypt_in_place(number as u32, false, b"", &mut chunk);
        opened.map_err(|_| damaged(&self.path))?;
        Ok(chunk)
    }
}

fn damaged(path: &str) -> io::Error {
    io::Error::other(format!("{path}: truncated, altered or moved since it was sealed"))
}
