//! The `timeline` and `history` routes. [`super::tool`] has the lists that an agent's tool gets.

use std::{mem, sync::Arc};

use bytes::Bytes;

use super::{
    Body, History, Read, Search, Service, Timeline, count,
    cursor::Cursor,
    encoding::Encoding,
    entries::Entries,
    item::ItemOptions,
    limit,
    page::{PageRequest, Stream},
    post::PostRequest,
    reading::{Bookmark, Listing, Reading},
    search::Answer,
};
use crate::{
    activity::{CellHash, TextHash},
    error::{Error, Result},
    fields::{optional, required},
    identity::Caller,
    limits::{PAGE_BYTES, TOOL_REPLY_BYTES},
    query::{Claims, Filter, List},
    text::Words,
};

impl Service {
    pub async fn timeline(self: &Arc<Self>, caller: &Caller, request: Timeline) -> Result<Body> {
        let reading = Reading::parse(&request.reading)?;
        let is_tool = !caller.is_human() && request.has_only_reading();
        let encoding = if is_tool { Encoding::Go } else { Encoding::Plain };
        match reading {
            Reading::Entries(listing, start) => {
                let lists = listing.lists(caller, request.governs.unwrap_or_default())?;
                if is_tool {
                    let list = |read: Read| read.tool_list(listing, lists.clone(), start.clone());
                    return self.read(caller, list).await;
                }
                self.page(caller, Some(listing), &only(lists, &request)?, start, &request).await
            }
            Reading::Relations(after) if is_tool => {
                self.read(caller, |read| read.tool_relations(after.clone())).await
            }
            Reading::Relations(after) => {
                self.read(caller, |read| read.all_relations(after.clone())).await
            }
            Reading::Search(query, post) => {
                match self.ask(caller, search_request(query, &request)?, post, encoding).await? {
                    Answer::Results(body) => Ok(body),
                    Answer::NoText(id) => self.post(caller, id, None, &request, encoding).await,
                }
            }
            Reading::Post(id, bookmark) => {
                self.post(caller, id, bookmark, &request, encoding).await
            }
        }
    }

    pub async fn history(self: &Arc<Self>, caller: &Caller, request: History) -> Result<Body> {
        let History { cell, author, limit, cursor, max_content_bytes } = request;
        required("cell", text(&cell))?;
        let request =
            Timeline { cell, author, limit, cursor, max_content_bytes, ..Timeline::default() };
        self.page(caller, None, &[List::History], Cursor::START, &request).await
    }

    /// [`Encoding::Go`] is for an agent's tool.
    async fn post(
        self: &Arc<Self>,
        caller: &Caller,
        id: TextHash,
        bookmark: Option<Bookmark>,
        request: &Timeline,
        encoding: Encoding,
    ) -> Result<Body> {
        // The reply has no list but `claims`, so `only` may name no other.
        only(vec![List::OwnAndReceived], request)?;
        if !text(&request.cursor).is_empty() {
            return Err(Error::invalid("`cursor` does not go with one post, which has no pages"));
        }
        let PageRequest { filter, options, .. } = page_request(request)?;
        let reply_bytes = if encoding == Encoding::Go { TOOL_REPLY_BYTES } else { PAGE_BYTES };
        let request =
            Arc::new(PostRequest { id, bookmark, filter, options, reply_bytes, encoding });
        self.read(caller, |read| read.post(request.clone())).await
    }

    /// Reads a page from the request's cursor or, without one, from `start`. `listing` is `None`
    /// for `history`.
    async fn page(
        self: &Arc<Self>,
        caller: &Caller,
        listing: Option<Listing>,
        lists: &[List],
        start: Cursor,
        request: &Timeline,
    ) -> Result<Body> {
        let page_request = Arc::new(page_request(request)?);
        let cursor = match text(&request.cursor) {
            "" => start,
            cursor => Cursor::decode(cursor)?,
        };
        self.read(caller, |read| {
            read.page(listing, lists.to_vec(), page_request.clone(), cursor.clone())
        })
        .await
    }
}

/// The search for a question in `reading`.
fn search_request(query: String, request: &Timeline) -> Result<Search> {
    let unusable = [
        ("cell", &request.cell),
        ("only", &request.only),
        ("cursor", &request.cursor),
        ("objectId", &request.object_id),
        ("query", &request.query),
    ];
    if let Some((name, _)) = unusable.iter().find(|(_, field)| !text(field).is_empty()) {
        return Err(Error::invalid(format!(
            "`{name}` does not go with a question, such as `search:`, which takes only `author` and `limit`"
        )));
    }
    let author = text(&request.author).to_owned();
    Ok(Search { query, limit: request.limit, author, ..Search::default() })
}

/// An absent text is an empty one.
fn text(field: &Option<String>) -> &str {
    field.as_deref().unwrap_or_default()
}

fn page_request(request: &Timeline) -> Result<PageRequest> {
    let words = Words::parse(text(&request.query))?;
    let filter = Filter {
        cell: optional("cell", text(&request.cell))?.map(|cell| CellHash::of(cell).normal),
        author: optional("author", text(&request.author))?.map(String::from),
        object_id: optional("objectId", text(&request.object_id))?.map(String::from),
        has_words: words.is_some(),
    };
    let options = ItemOptions { words, content_bytes: request.max_content_bytes.map(count) };
    Ok(PageRequest { filter, options, limit: limit(request.limit)?.unwrap_or(usize::MAX) })
}

/// The lists that the request's `only` leaves.
fn only(mut lists: Vec<List>, request: &Timeline) -> Result<Vec<List>> {
    let only = text(&request.only).to_ascii_lowercase();
    if only.is_empty() {
        return Ok(lists);
    }
    lists.retain(|list| name(*list) == only);
    if lists.is_empty() || !["claims", "held"].contains(&&*only) {
        return Err(Error::invalid(
            "`only` must be `claims` or `held`, for a reading that has that list",
        ));
    }
    Ok(lists)
}

impl Read {
    async fn page(
        mut self,
        listing: Option<Listing>,
        lists: Vec<List>,
        page_request: Arc<PageRequest>,
        cursor: Cursor,
    ) -> Result<Body> {
        let mut tail = String::new();
        if lists == [List::Held] {
            tail = format!(r#","total":{}"#, self.count(&page_request, List::Held).await?);
        }
        let streams = lists.iter().map(|list| Stream::new(*list, cursor.place(*list).clone()));
        let mut streams = self.fill(&page_request, streams.collect()).await?;

        let next = Cursor::of(streams.iter().map(|it| (it.list, it.next())));
        if next != Cursor::END {
            tail += &format!(r#","next":"{}""#, next.encode());
            if cursor == Cursor::START && page_request.limit == usize::MAX {
                self.service.store.metrics.incomplete_first_pages.inc();
            }
        }
        if let [a, b, ..] = &mut streams[..]
            && b.list == List::Claims(Claims::NotLetIn)
            && b.entries.len() > 0
        {
            let lists = [
                (mem::take(&mut a.entries), &a.positions[..]),
                (mem::take(&mut b.entries), &b.positions[..]),
            ];
            a.entries = Entries::merged(lists)?;
        }
        let opening = match listing {
            Some(listing) => format!(r#"{{"reading":"{}""#, listing.name()),
            None => "{".to_owned(),
        };
        let mut parts = vec![Bytes::from(opening)];
        streams.into_iter().for_each(|stream| append_list(stream, &mut parts));
        parts.push((tail + "}").into());
        Ok(self.reply(parts))
    }
}

fn name(list: List) -> &'static str {
    match list {
        List::Published | List::Claims(_) | List::OwnAndReceived => "claims",
        List::Held => "held",
        List::Pending => "pending",
        List::Flagged(_) => "flagged",
        List::History => "versions",
    }
}

/// Claims are newest first and queues oldest first. Only `history` shows a list that is empty.
fn append_list(Stream { list, entries, .. }: Stream, parts: &mut Vec<Bytes>) {
    if entries.len() == 0 && list != List::History {
        return;
    }
    let comma = if list == List::History { "" } else { "," };
    parts.push(format!(r#"{comma}"{}":["#, name(list)).into());
    match list {
        List::Held | List::Pending | List::Flagged(_) => parts.extend(entries.reversed()),
        _ => parts.extend(entries.in_order()),
    }
    parts.push("]".into());
}
