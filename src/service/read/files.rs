//! Downloads, which are streamed from disk.

use std::{io, sync::Arc};

use tokio::sync::mpsc;

use super::{Body, Fetch, Read, Service};
use crate::{
    error::{Error, Refusal, Result},
    identity::{Caller, Digest},
    reach::{self, Licences, Licensed, Scope},
    rules,
};

pub struct Download {
    pub name: String,
    pub size: u64,
    pub content: Content,
}

pub enum Content {
    Whole(Body),
    /// After an error the client must not get a complete reply.
    Chunks(mpsc::Receiver<io::Result<Vec<u8>>>),
}

impl Service {
    pub async fn download(self: &Arc<Self>, caller: &Caller, request: Fetch) -> Result<Download> {
        if request.blob.is_empty() {
            return Err(Error::invalid("`blob` is required"));
        }
        let digest = Digest::parse(&request.blob).ok_or(Refusal::NoSuchFile)?;
        let licences = Licences { subscription: request.governs, tenant: false };
        let licence = reach::govern(licences, Scope::Subscription).ok();
        self.read(caller, |read| read.download(digest, licence)).await
    }
}

impl Read {
    async fn download(self, digest: Digest, licence: Option<Licensed>) -> Result<Download> {
        let requester = self.requester;
        let store = self.service.store.clone();
        let place = self.service.downloads.take(requester, 1).await?;
        let grant = rules::fetch(self.next_step().await.view(), digest, licence)?;
        let name = self.tenant.reader().activity(grant.post())?.into_shown().1.file_name;
        let mut reader = store.open_blob(&grant)?.ok_or(Refusal::NoSuchFile)?;
        let first = reader.next_chunk()?;
        let size = reader.size;
        if reader.is_done() {
            let body = Body { parts: vec![first.into()], permit: place };
            return Ok(Download { name, size, content: Content::Whole(body) });
        }
        let (chunks, content) = mpsc::channel(1);
        let threads = store.reading_threads.clone();
        tokio::spawn(async move {
            let _place = place;
            let mut chunk = first;
            while chunks.send(Ok(chunk)).await.is_ok() && !reader.is_done() {
                match threads
                    .run(requester, move || reader.next_chunk().map(|chunk| (reader, chunk)))
                    .await
                {
                    Ok(next) => (reader, chunk) = next,
                    Err(error) => {
                        tracing::error!(%error, "a download failed");
                        return drop(chunks.send(Err(error)).await);
                    }
                }
            }
        });
        Ok(Download { name, size, content: Content::Chunks(content) })
    }
}
