//! The text of a posted file, for a search and for a reader who opens the file.

use std::{io, ops::Range};

use super::Read;
use crate::{
    error::{Error, Result},
    identity::Digest,
    limits::{FILE_TEXT_BYTES, STEP_BYTES},
    rules,
    text::FileDecoder,
};

pub enum FileText {
    /// The part that was asked for, and whether more follows it.
    Text {
        part: String,
        has_more: bool,
    },
    Binary,
    /// The reader may not fetch the file.
    Unseen,
}

impl Read {
    /// The characters that end within `range`, which counts bytes of the decoded text.
    ///
    /// Whatever the range, it reads as much of the file as decides whether it is text. So every part
    /// gets the same verdict, and a file of the usual size is checked against its digest each time.
    pub(super) async fn file_text(
        &mut self,
        digest: Digest,
        range: Range<usize>,
    ) -> Result<FileText> {
        let Ok(grant) = rules::fetch(self.next_step().await.view(), digest, None) else {
            return Ok(FileText::Unseen);
        };
        let missing = || io::Error::other("a posted file is missing");
        let mut reader = self.service.store.open_blob(&grant)?.ok_or_else(missing)?;
        let mut decoder = FileDecoder::new();
        let mut part = String::new();
        let mut decoded = 0;
        loop {
            let chunk = reader.next_chunk()?;
            let Some(text) = decoder.decode(&chunk, reader.is_done()) else {
                return Ok(FileText::Binary);
            };
            let within = |offset: usize| text.floor_char_boundary(offset.saturating_sub(decoded));
            part += &text[within(range.start)..within(range.end)];
            decoded += text.len();
            if reader.is_done() || decoder.has_decided() && decoded > range.end {
                return Ok(FileText::Text { part, has_more: decoded > range.end });
            }
            self.pace(chunk.len(), STEP_BYTES).await;
        }
    }

    /// `None` if the reader may not fetch it. A lost or damaged file is logged, and has no text.
    pub(super) async fn searchable_text(&mut self, digest: Digest) -> Result<Option<String>> {
        match self.file_text(digest, 0..FILE_TEXT_BYTES).await {
            Ok(FileText::Text { part, .. }) => Ok(Some(part)),
            Ok(FileText::Binary) => Ok(Some(String::new())),
            Ok(FileText::Unseen) => Ok(None),
            // One file must not end every search of those who have it. An error of the system may pass.
            Err(Error::Storage(error)) if error.kind() == io::ErrorKind::Other => {
                tracing::error!(%error, "could not read a posted file; run `verify`");
                Ok(Some(String::new()))
            }
            Err(error) => Err(error),
        }
    }
}
