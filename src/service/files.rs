//! Uploads and downloads. Both are streamed.

use std::{io, time::Instant};

use tokio::sync::mpsc;

use super::{Service, request::Fetch};
use crate::{
    error::{Error, Result},
    identity::{Caller, Digest},
    limits::KIB,
    net::{Inbound, Outbound},
    store::{blobs::BlobWriter, blocking},
    visibility::View,
};

/// How much of an upload goes to a disk thread at once.
const BATCH_BYTES: usize = 256 * KIB;

pub struct Download {
    pub name: String,
    pub size: u64,
    pub body: Outbound,
}

impl Service {
    pub async fn upload(&self, body: &mut Inbound) -> Result<(Digest, u64)> {
        if self.store.intake.is_paused() {
            return Err(Error::Paused);
        }
        let _place = self.uploads.take(1).await?;
        let store = self.store.clone();
        let mut writing = tokio::task::spawn_blocking(move || BlobWriter::new(&store.files));
        let mut size = 0;
        // Each batch is received while the one before is hashed and written.
        let (mut writer, last) = loop {
            let batch = self.receive(body).await;
            let mut writer = writing.await.map_err(io::Error::other)??;
            let batch = batch?;
            size += batch.len() as u64;
            if body.is_done() {
                break (writer, batch);
            }
            writing = tokio::task::spawn_blocking(move || writer.write(&batch).map(|()| writer));
        };
        let store = self.store.clone();
        let digest = blocking(move || {
            writer.write(&last)?;
            store.keep_blob(writer)
        })
        .await?;
        self.recent_uploads.record(digest, Instant::now());
        Ok((digest, size))
    }

    async fn receive(&self, body: &mut Inbound) -> Result<Vec<u8>> {
        let mut batch = Vec::new();
        while batch.len() < BATCH_BYTES
            && let Some(bytes) = body.next("the file", self.max_blob_bytes).await?
        {
            batch.extend_from_slice(&bytes);
        }
        Ok(batch)
    }

    /// Absent bytes and bytes that the reader may not see get the same answer.
    pub async fn download(&self, caller: Caller, request: Fetch) -> Result<Download> {
        if request.blob.is_empty() {
            return Err(Error::invalid("`blob` is required"));
        }
        let digest = Digest::parse(&request.blob).ok_or(Error::NoSuchFile)?;
        let tenant = self.store.tenant(&caller.member.tenant).await?;
        let (place, store) = (self.downloads.take(1).await?, self.store.clone());
        let (name, mut reader, first) = blocking(move || {
            let grant = View::new(&tenant.blocking_index(), &caller)
                .file(digest)
                .ok_or(Error::NoSuchFile)?;
            let object = tenant.reader().read(grant.post())?.and_then(|post| post.object);
            let object = object.filter(|it| it.blob == request.blob).ok_or(Error::NoSuchFile)?;
            let mut reader = store.open_blob(&grant)?.ok_or(Error::NoSuchFile)?;
            let first = reader.next_chunk()?;
            Ok::<_, Error>((object.file_name, reader, first))
        })
        .await?;

        let size = reader.size;
        if reader.is_done() {
            return Ok(Download { name, size, body: Outbound::paid_for(first, place) });
        }
        let (chunks, body) = mpsc::channel(1);
        tokio::spawn(async move {
            let (_place, mut chunk) = (place, first);
            while chunks.send(Ok(chunk)).await.is_ok() && !reader.is_done() {
                match blocking(move || reader.next_chunk().map(|chunk| (reader, chunk))).await {
                    Ok(next) => (reader, chunk) = next,
                    Err(error) => {
                        tracing::error!(%error, "a download failed");
                        return drop(chunks.send(Err(error)).await);
                    }
                }
            }
        });
        Ok(Download { name, size, body: Outbound::Stream(body) })
    }
}
