//! Uploads, which are streamed to disk.

use std::{io, time::Instant};

use bytes::Bytes;

use super::Service;
use crate::{
    error::{Error, Result},
    identity::Digest,
    limits::{KIB, SMALL_BYTES},
    store::blobs::BlobWriter,
    sync::Requester,
};

/// How much of an upload goes to a thread at once.
const BATCH_BYTES: usize = 256 * KIB;

/// A file as it arrives.
pub trait Chunks {
    fn length(&self) -> Option<u64>;

    /// It fails once there have been more than `limit` bytes.
    fn next_chunk(&mut self, limit: u64) -> impl Future<Output = Result<Option<Bytes>>> + Send;
}

impl Service {
    pub async fn upload(&self, file: &mut impl Chunks) -> Result<(Digest, u64)> {
        if self.store.pause.is_paused() {
            return Err(Error::Paused);
        }
        let (start, length) = self.size_up(file).await?;
        let threads = if length > BATCH_BYTES as u64 {
            &self.large_upload_threads
        } else {
            &self.store.writing_threads
        };
        let requester = Requester::of_upload(length);
        let _place = self.uploads.take(requester, 1).await?;
        let store = self.store.clone();
        let begin = threads.run(requester, move || {
            let arrived = store.unnamed_uploads.begin(&store.files)?;
            io::Result::Ok((BlobWriter::new(&store.files)?, arrived))
        });
        let (begun, batch) = tokio::join!(begin, self.receive(file, start, BATCH_BYTES));
        let (mut writer, mut arrived) = begun?;
        let mut batch = batch?;
        // Each batch is received while the one before is hashed and written.
        while !batch.is_empty() {
            let store = self.store.clone();
            let write = move || {
                arrived.grow(&store.files, batch.len() as u64)?;
                writer.write(&batch).map(|()| (writer, arrived))
            };
            let (written, next) = tokio::join!(
                threads.run(requester, write),
                self.receive(file, Vec::new(), BATCH_BYTES)
            );
            (writer, arrived) = written?;
            batch = next?;
        }
        let store = self.store.clone();
        let size = arrived.bytes();
        let digest = threads.run(requester, move || store.keep_blob(writer, arrived)).await?;
        self.recent_uploads.record(digest, Instant::now());
        Ok((digest, size))
    }

    /// Returns the bytes read so far, and the upload's greatest possible length. If the request
    /// announces no length, its first bytes are read to see whether it is small.
    async fn size_up(&self, file: &mut impl Chunks) -> Result<(Vec<u8>, u64)> {
        if let Some(length) = file.length() {
            return Ok((Vec::new(), length));
        }
        let start = self.receive(file, Vec::new(), SMALL_BYTES).await?;
        let length =
            if start.len() < SMALL_BYTES { start.len() as u64 } else { self.max_blob_bytes };
        Ok((start, length))
    }

    async fn receive(
        &self,
        file: &mut impl Chunks,
        mut batch: Vec<u8>,
        enough: usize,
    ) -> Result<Vec<u8>> {
        while batch.len() < enough
            && let Some(bytes) = file.next_chunk(self.max_blob_bytes).await?
        {
            batch.extend_from_slice(&bytes);
        }
        Ok(batch)
    }
}
