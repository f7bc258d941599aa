//! The text of a posted file, for a search and for a reader who opens the file.

use std::{io, ops::Range, sync::Arc};

use super::{
    Read,
    cache::{Key, Priority},
};
use crate::{
    error::{Error, Result},
    identity::Digest,
    limits::STEP_BYTES,
    reduce::EntryNo,
    rules::{self, FileGrant},
    store::blobs::BlobReader,
    text::{EncodingGuess, FileMap},
};

/// How many bytes one step gives to the encoding detector, which is far slower than reading.
const STEP_GUESSED_BYTES: usize = STEP_BYTES / 4;

impl Read {
    /// `None` if the version is no longer the reader's claim.
    pub(super) async fn file_grant(&self, claim: EntryNo, digest: Digest) -> Option<FileGrant> {
        rules::fetch_of_claim(self.index_now().await.view(), claim, digest)
    }

    pub(super) fn open_file(&self, grant: &FileGrant) -> Result<BlobReader> {
        let missing = || io::Error::other("a posted file is missing");
        Ok(self.service.store.open_blob(grant)?.ok_or_else(missing)?)
    }

    /// Returns the file's map from the cache, or builds it. Building fails unless the whole file
    /// matches its digest.
    pub(super) async fn file_map(&mut self, grant: &FileGrant) -> Result<Arc<FileMap>> {
        let key = Key::File(self.tenant.id.clone(), grant.digest());
        let _alone = self.service.cache.building.lock(key.clone()).await;
        if let Some(map) = self.service.cache.get(&key, Priority::High) {
            return Ok(map);
        }
        let map = Arc::new(self.map_file(grant).await?);
        self.keep(key, map.clone(), map.bytes(), Priority::High);
        Ok(map)
    }

    async fn map_file(&mut self, grant: &FileGrant) -> Result<FileMap> {
        // The file stays open between steps, so it counts as a download.
        let _place = self.service.downloads.take(self.requester, 1).await?;
        let mut file = self.open_file(grant)?;
        let mut chunk = file.next_chunk()?;
        let Some(mut guess) = EncodingGuess::new(&chunk) else { return Ok(FileMap::default()) };
        while guess.feed(&chunk) && !file.is_done() {
            self.pace(chunk.len(), STEP_GUESSED_BYTES).await;
            chunk = file.next_chunk()?;
        }
        drop(file);

        let (mut map, mut decoder) = FileMap::new(guess.finish());
        let mut file = self.open_file(grant)?;
        while !file.is_done() {
            let chunk = file.next_chunk()?;
            map.push(&mut decoder, &chunk, file.is_done());
            self.pace(chunk.len(), STEP_BYTES).await;
        }
        Ok(map)
    }

    /// The characters that end within `range`, which counts bytes of the decoded text.
    pub(super) async fn file_text(
        &mut self,
        grant: &FileGrant,
        map: &FileMap,
        range: Range<usize>,
    ) -> Result<String> {
        let end = range.end.min(map.text_len());
        let mut text = String::with_capacity(end.saturating_sub(range.start));
        for start in (range.start..end).step_by(STEP_BYTES) {
            let file = self.open_file(grant)?;
            text += &map.text(start..end.min(start + STEP_BYTES), move |it| file.chunk(it))?;
            // Even a few bytes take a chunk or two.
            self.pace((end - start).max(map.text_len().min(STEP_BYTES / 4)), STEP_BYTES).await;
        }
        Ok(text)
    }
}

/// Logs a lost or damaged file and returns `None`, because one file must not fail every search of
/// its readers. An operating system error may be temporary, so it stays an error.
pub(super) fn unless_damaged<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::Storage(error)) if error.kind() == io::ErrorKind::Other => {
            tracing::error!(%error, "could not read a posted file; run `verify`");
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}
