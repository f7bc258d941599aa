//! One post, by its object id: the claim that the id leads to, with as much text as there is room
//! for.

use std::{mem, ops::Range, sync::Arc};

use super::{
    Body, Read,
    encoding::Encoding,
    entry::{Details, Entry, Parsed},
    item::ItemOptions,
    reading::{Bookmark, checksum, next_part},
    reply::Reply,
};
use crate::{
    activity::TextHash,
    error::{Error, Result},
    identity::Digest,
    limits::{KIB, SHORT_FIELD_BYTES, SMALL_BYTES},
    query::Filter,
};

// An agent acts on these notes, so they never hold anything that a member typed.
const UNSEEN: &str = "No post that you can see has exactly this id. If it was sent to you, your \
    human may have to open the post first.";
const REVOKED: &str = "This post has been revoked. Do not rely on what you have read of it.";
const REPLACED: &str = "The version with that id has been replaced. This is its author's current \
    claim on the same cell.";
const CORRECTED: &str = "This post was corrected while you were reading it. This is the new \
    version, from the top.";
const NO_TEXT: &str = "This file has no text that can be shown. Your human can download it.";

/// The bytes of a reply that are not its claim: field names, notes and a `nextReading`.
const FRAME_BYTES: usize = KIB / 2;
/// How often a read may start again: after it has waited for memory, or when the claim changes.
const TRIES: usize = 8;

pub struct PostRequest {
    pub id: TextHash,
    pub bookmark: Option<Bookmark>,
    pub filter: Filter,
    pub options: ItemOptions,
    /// The reply has at most this many bytes in `encoding`.
    pub reply_bytes: usize,
    pub encoding: Encoding,
}

/// A claim with a part of its text.
struct Part {
    entry: Entry,
    start: Bookmark,
    has_more: bool,
    is_binary: bool,
}

impl Read {
    pub(super) async fn post(mut self, request: Arc<PostRequest>) -> Result<Body> {
        let mut reply = Reply { reading: "received", ..Reply::default() };
        let Some(mut part) = self.read_part(&request).await? else {
            return self
                .encoded_reply(&Reply { note: UNSEEN.to_owned(), ..reply }, request.encoding);
        };
        let change = match request.bookmark {
            _ if matches!(part.entry.details, Details::Claim { deleted: true, .. }) => {
                Some(REVOKED)
            }
            Some(bookmark) => (bookmark.version != part.start.version).then_some(CORRECTED),
            None => (TextHash::of(&part.entry.object.id) != request.id).then_some(REPLACED),
        };
        let notes = change.into_iter().chain(part.is_binary.then_some(NO_TEXT));
        reply.note = notes.collect::<Vec<_>>().join(" ");
        let offset = part.fit(request.reply_bytes - FRAME_BYTES, request.encoding)?;
        part.entry.truncated |= part.has_more;
        // Only the tool reads in parts. A program fetches a file that no page can hold.
        if part.has_more && request.encoding == Encoding::Go {
            reply.next_reading = next_part(request.id, Bookmark { offset, ..part.start });
        }
        reply.claims.push(part.entry);
        self.encoded_reply(&reply, request.encoding)
    }

    /// `None` if the id leads to no claim that passes the filters.
    async fn read_part(&mut self, request: &PostRequest) -> Result<Option<Part>> {
        let most_bytes =
            request.options.content_bytes.unwrap_or(usize::MAX).min(request.reply_bytes);
        for _ in 0..TRIES {
            let found = self.next_step().await.view().claim_by_id(request.id, &request.filter);
            let Some(item) = found else { return Ok(None) };
            let mut entry = Entry::new(&item, Parsed::read(&item, &mut self.tenant.reader())?);
            if !request.options.wants(&entry.object) {
                return Ok(None);
            }
            let file_bytes = usize::try_from(entry.object.size).unwrap_or(0);
            let bytes = item.weight().saturating_add(file_bytes).min(request.reply_bytes);
            if bytes > SMALL_BYTES && self.permit.is_none() {
                drop(entry);
                // The memory is for the text, and for the growing buffer that it is encoded into.
                self.reserve(3 * bytes).await?;
                continue;
            }

            let version = checksum(&item.position.id.to_string());
            let same_version = request.bookmark.filter(|it| it.version == version);
            let start = same_version.unwrap_or(Bookmark { version, offset: 0 });
            let range = start.offset..start.offset.saturating_add(most_bytes);
            let mut is_binary = false;
            if let Some(digest) = Digest::parse(&entry.object.blob) {
                // If there is no grant, the claim has changed since it was found.
                let Some(grant) = self.file_grant(item.shown.entry(), digest).await else {
                    continue;
                };
                let map = self.file_map(&grant).await?;
                if map.is_text() {
                    entry.text = Some(self.file_text(&grant, &map, range.clone()).await?);
                    // A file from an old log may have `content` beside its text.
                    entry.cut_content(most_bytes);
                    let has_more = map.text_len() > range.end;
                    return Ok(Some(Part { entry, start, has_more, is_binary }));
                }
                is_binary = true;
            }
            let has_more = keep_range(&mut entry.object.content, range);
            return Ok(Some(Part { entry, start, has_more, is_binary }));
        }
        Err(Error::Busy("changes to that post"))
    }
}

/// Keeps the characters that end within `range`. Returns whether more followed them.
fn keep_range(text: &mut String, range: Range<usize>) -> bool {
    let has_more = text.len() > range.end;
    *text = text[text.floor_char_boundary(range.start)..text.floor_char_boundary(range.end)].into();
    has_more
}

impl Part {
    /// A text file's `text`, or else `content`.
    fn text(&mut self) -> &mut String {
        self.entry.text.as_mut().unwrap_or(&mut self.entry.object.content)
    }

    /// Cuts the entry to `bytes`, and returns the offset at which its text then ends. Its other
    /// fields are cut only if they would leave a long text less than half of the room.
    fn fit(&mut self, bytes: usize, encoding: Encoding) -> Result<usize> {
        let mut text = mem::take(self.text());
        let mut other_bytes = encoding.size_of(&self.entry)?;
        if other_bytes > bytes / 2 && other_bytes + encoding.size_of_text(&text) > bytes {
            self.entry.shorten(SHORT_FIELD_BYTES);
            other_bytes = encoding.size_of(&self.entry)?;
        }
        self.has_more |= encoding.truncate(&mut text, bytes.saturating_sub(other_bytes));
        let end = self.start.offset.saturating_add(text.len());
        *self.text() = text;
        Ok(end)
    }
}
