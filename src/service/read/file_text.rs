//! The text of a posted file, for a search and for an agent who opens the file.

use std::io;

use bytes::Bytes;
use serde_json::Value;

use super::{Body, Read};
use crate::{
    error::Result,
    identity::Digest,
    limits::{FILE_TEXT_BYTES, KIB, PAGE_BYTES, SMALL_BYTES},
    rules,
    text::file_text,
};

/// It is empty for a binary file.
#[derive(Default)]
pub struct FileText {
    pub text: String,
    pub is_text: bool,
    is_cut: bool,
}

impl Read {
    /// `None` if the reader may not fetch it. A lost or damaged file is logged, and has no text.
    pub(super) async fn file_text(&self, digest: Digest) -> Result<Option<FileText>> {
        let Ok(grant) = rules::fetch(self.next_step().await.view(), digest, None) else {
            return Ok(None);
        };
        let read = async {
            let mut reader = self
                .service
                .store
                .open_blob(&grant)?
                .ok_or_else(|| io::Error::other("it is missing"))?;
            let mut bytes = reader.next_chunk()?;
            let mut goes_on = reader.is_done() || file_text(&bytes).is_some();
            while goes_on && !reader.is_done() {
                self.next_step().await;
                bytes.extend(reader.next_chunk()?);
                goes_on = bytes.len() < FILE_TEXT_BYTES;
            }
            let text = file_text(&bytes).map(String::from);
            io::Result::Ok(FileText {
                is_text: text.is_some(),
                text: text.unwrap_or_default(),
                is_cut: !reader.is_done(),
            })
        };
        match read.await {
            // One file must not end every search of those who have it. An error of the system may pass.
            Err(error) if error.kind() == io::ErrorKind::Other => {
                tracing::error!(%error, "could not read a posted file; run `verify`");
                Ok(Some(FileText::default()))
            }
            outcome => Ok(Some(outcome?)),
        }
    }

    /// Gives each text file among a page's claims its `text`, as far as the page has room.
    pub(super) async fn with_file_texts(mut self, page: Bytes, most_bytes: usize) -> Result<Body> {
        let mut room = PAGE_BYTES.saturating_sub(page.len() + KIB);
        let mut page: Value = serde_json::from_slice(&page).map_err(io::Error::from)?;
        for claim in page["claims"].as_array_mut().into_iter().flatten() {
            let Some(digest) = claim["object"]["blob"].as_str().and_then(Digest::parse) else {
                continue;
            };
            let size =
                claim["object"]["size"].as_u64().unwrap_or(0).min(FILE_TEXT_BYTES as u64) as usize;
            if size > SMALL_BYTES {
                self.reserve(2 * size + PAGE_BYTES).await?;
            }
            let Some(FileText { text, is_cut, .. }) =
                self.file_text(digest).await?.filter(|it| it.is_text)
            else {
                continue;
            };
            room = room.saturating_sub(r#","text":"","truncated":true"#.len());
            // JSON escapes only these.
            let escaped = |byte: &u8| match byte {
                b'"' | b'\\' | b'\t' | b'\n' | b'\r' => 2,
                ..b' ' => 6,
                _ => 1,
            };
            let fitting = text
                .as_bytes()
                .iter()
                .take(most_bytes)
                .map_while(|byte| room.checked_sub(escaped(byte)).map(|left| room = left))
                .count();
            if is_cut || fitting < text.len() {
                claim["truncated"] = true.into();
            }
            claim["text"] = text[..text.floor_char_boundary(fitting)].into();
        }
        Ok(self.reply(vec![serde_json::to_vec(&page).map_err(io::Error::from)?.into()]))
    }
}
