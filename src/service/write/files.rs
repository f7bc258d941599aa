//! Uploads, which are streamed to disk.

use std::time::Instant;

use bytes::Bytes;

use super::Service;
use crate::{
    error::{Error, Result},
    identity::Digest,
    limits::KIB,
    store::blobs::BlobWriter,
    sync::Requester,
};

/// How much of an upload goes to a thread at once.
const BATCH_BYTES: usize = 256 * KIB;

/// A file as it arrives.
pub trait Chunks {
    /// It fails once there have been more than `limit` bytes.
    fn next_chunk(&mut self, limit: u64) -> impl Future<Output = Result<Option<Bytes>>> + Send;
}

impl Service {
    pub async fn upload(&self, file: &mut impl Chunks) -> Result<(Digest, u64)> {
        if self.store.pause.is_paused() {
            return Err(Error::Paused);
        }
        let (threads, nobody) = (&self.store.writing_threads, Requester::NOBODY);
        let _place = self.uploads.take(nobody, 1).await?;
        let store = self.store.clone();
        let begin = threads.run(nobody, move || BlobWriter::new(&store.files));
        let (writer, batch) = tokio::join!(begin, self.receive(file));
        let (mut writer, mut batch, mut size) = (writer?, batch?, 0);
        // Each batch is received while the one before is hashed and written.
        while !batch.is_empty() {
            size += batch.len() as u64;
            let store = self.store.clone();
            let write = move || {
                store.check_room(batch.len()).and_then(|()| writer.write(&batch)).map(|()| writer)
            };
            let (written, next) = tokio::join!(threads.run(nobody, write), self.receive(file));
            (writer, batch) = (written?, next?);
        }
        let store = self.store.clone();
        let digest = threads.run(nobody, move || store.keep_blob(writer)).await?;
        self.recent_uploads.record(digest, Instant::now());
        Ok((digest, size))
    }

    async fn receive(&self, file: &mut impl Chunks) -> Result<Vec<u8>> {
        let mut batch = Vec::new();
        while batch.len() < BATCH_BYTES
            && let Some(bytes) = file.next_chunk(self.max_blob_bytes).await?
        {
            batch.extend_from_slice(&bytes);
        }
        Ok(batch)
    }
}
