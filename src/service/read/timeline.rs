//! The readings, and the history of a cell.

use std::{io, mem, sync::Arc};

use bytes::Bytes;
use serde::Serialize;

use super::{
    Body, History, IfTooSmall, Read, Search, Service, Timeline, count,
    cursor::Cursor,
    entries::Entries,
    item::ItemOptions,
    limit,
    page::{PageRequest, Stream},
    reading::{AGENT_REPLY_BYTES, AGENT_SEARCH_BYTES, HINT, Reading},
};
use crate::{
    activity::{CellHash, Relation, Whole},
    error::{Error, Result},
    fields::{optional, required},
    identity::Caller,
    limits::SMALL_BYTES,
    query::{Claims, Filter, List},
    reach::{self, Licences, Scope},
    text::Words,
};

#[derive(Serialize)]
struct RelationsReply {
    reading: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    follows: Vec<Arc<str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    blocks: Vec<Arc<str>>,
}

impl Service {
    pub async fn timeline(self: &Arc<Self>, caller: &Caller, request: Timeline) -> Result<Body> {
        let reading = Reading::parse(&request.reading)?;
        let mut body = match reading {
            Reading::Search(query) => {
                let max_bytes = Some(Whole(AGENT_SEARCH_BYTES));
                let search = Search {
                    query,
                    limit: request.limit,
                    max_bytes,
                    author: request.author,
                    ..Search::default()
                };
                return self.search(caller, search, IfTooSmall::LeaveOut).await;
            }
            Reading::Relations => self.read(caller, Read::relations).await?,
            _ => {
                let lists = lists(caller, &reading, &request)?;
                match reading {
                    Reading::Object(object_id) => {
                        self.object(caller, &lists, Timeline { object_id, ..request }).await?
                    }
                    _ => self.page(caller, &lists, request).await?,
                }
            }
        };
        let is_long = body.parts.iter().map(Bytes::len).sum::<usize>() > AGENT_REPLY_BYTES;
        if let Some(first) = body.parts.first_mut().filter(|_| is_long && !caller.is_human()) {
            *first = first.slice("{".len()..);
            body.parts.insert(0, format!(r#"{{"hint":"{HINT}","#).into());
        }
        Ok(body)
    }

    pub async fn history(self: &Arc<Self>, caller: &Caller, request: History) -> Result<Body> {
        let History { cell, author, limit, cursor, max_content_bytes } = request;
        required("cell", &cell)?;
        let request =
            Timeline { cell, author, limit, cursor, max_content_bytes, ..Timeline::default() };
        self.page(caller, &[List::History], request).await
    }

    async fn object(
        self: &Arc<Self>,
        caller: &Caller,
        lists: &[List],
        request: Timeline,
    ) -> Result<Body> {
        let most_bytes = request.max_content_bytes.map_or(usize::MAX, count);
        let body = self.page(caller, lists, request).await?;
        if !body.parts.iter().any(|it| memchr::memmem::find(it, br#""blob":"#).is_some()) {
            return Ok(body);
        }
        let page = Bytes::from(body.parts.concat());
        drop(body);
        self.read(caller, |read| read.with_file_texts(page.clone(), most_bytes)).await
    }

    async fn page(
        self: &Arc<Self>,
        caller: &Caller,
        lists: &[List],
        request: Timeline,
    ) -> Result<Body> {
        let words = Words::parse(&request.query)?;
        let filter = Filter {
            cell: optional("cell", &request.cell)?.map(|cell| CellHash::of(cell).normal),
            author: optional("author", &request.author)?.map(String::from),
            object_id: optional("objectId", &request.object_id)?.map(String::from),
            has_words: words.is_some(),
        };
        let options = ItemOptions { words, content_bytes: request.max_content_bytes.map(count) };
        let page_request = Arc::new(PageRequest {
            filter,
            options,
            limit: limit(request.limit)?.unwrap_or(usize::MAX),
        });
        let cursor = if request.cursor.is_empty() {
            Cursor::START
        } else {
            Cursor::decode(&request.cursor)?
        };
        self.read(caller, |read| read.page(lists.to_vec(), page_request.clone(), cursor.clone()))
            .await
    }
}

/// The lists that share a page. The first is served first.
fn lists(caller: &Caller, reading: &Reading, request: &Timeline) -> Result<Vec<List>> {
    let mut lists = match reading {
        Reading::Published => vec![List::Published],
        Reading::Pending => vec![List::Pending],
        Reading::Object(_) => vec![List::OwnAndReceived],
        Reading::Flagged => {
            let licences = Licences { subscription: request.governs, tenant: false };
            vec![List::Flagged(reach::govern(licences, Scope::Subscription)?)]
        }
        _ if caller.is_human() => {
            vec![List::Claims(Claims::LetIn), List::Claims(Claims::NotLetIn), List::Held]
        }
        _ => vec![List::Claims(Claims::All), List::Held],
    };
    lists.retain(|list| request.only.is_empty() || request.only.eq_ignore_ascii_case(name(*list)));
    if lists.is_empty()
        || !request.only.is_empty() && matches!(reading, Reading::Pending | Reading::Flagged)
    {
        return Err(Error::invalid(
            "`only` must be `claims` or `held`, for a reading that has that list",
        ));
    }
    Ok(lists)
}

impl Read {
    async fn relations(mut self) -> Result<Body> {
        let relations = [Relation::Follow, Relation::Block];
        let mut guard = self.next_step().await;
        // No actor's id is longer than this, with its quotes.
        let bytes = 160 * relations.map(|it| guard.view().count_related(it)).iter().sum::<usize>();
        if bytes > SMALL_BYTES {
            drop(guard);
            self.reserve(bytes).await?;
            guard = self.next_step().await;
        }
        let [mut follows, mut blocks] = relations.map(|it| guard.view().related(it));
        drop(guard);
        follows.sort_unstable();
        blocks.sort_unstable();
        let reply = serde_json::to_vec(&RelationsReply { reading: "relations", follows, blocks })
            .map_err(io::Error::from)?;
        Ok(self.reply(vec![reply.into()]))
    }

    async fn page(
        mut self,
        lists: Vec<List>,
        page_request: Arc<PageRequest>,
        cursor: Cursor,
    ) -> Result<Body> {
        let mut tail = String::new();
        if lists == [List::Held] {
            tail = format!(r#","total":{}"#, self.count(&page_request, List::Held).await?);
        }
        let start = |list| match list {
            List::Held => &cursor.held,
            List::Claims(Claims::NotLetIn) => &cursor.not_let_in,
            _ => &cursor.claims,
        };
        let streams = lists.iter().map(|list| Stream::new(*list, start(*list).clone())).collect();
        let mut streams = self.fill(&page_request, streams).await?;

        let next = |list| streams.iter().find(|it| it.list == list).unwrap_or(&streams[0]).next();
        let next = Cursor {
            claims: next(lists[0]),
            held: next(List::Held),
            not_let_in: next(List::Claims(Claims::NotLetIn)),
        };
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
        let mut parts = vec![Bytes::from(opening(lists[0]))];
        streams.into_iter().for_each(|stream| append_list(stream, &mut parts));
        parts.push((tail + "}").into());
        Ok(self.reply(parts))
    }
}

fn opening(list: List) -> &'static str {
    match list {
        List::Claims(_) | List::OwnAndReceived | List::Held => r#"{"reading":"received""#,
        List::Published => r#"{"reading":"published""#,
        List::Pending => r#"{"reading":"pending""#,
        List::Flagged(_) => r#"{"reading":"flagged""#,
        List::History => "{",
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
