//! The readings, and the history of a cell.

use std::{io, sync::Arc};

use bytes::Bytes;
use serde::Serialize;

use super::{
    Body, History, Read, Service, Timeline, count,
    cursor::{Cursor, Place},
    item::Style,
    limit,
    page::{Asked, Counting, Filling, Stream},
};
use crate::{
    activity::{CellHash, Relation},
    error::{Error, Result},
    fields::{optional, required},
    identity::Caller,
    limits::SMALL_BYTES,
    reach::{self, Licences, Scope},
    text::Words,
    visibility::{Filter, List},
};

/// The lists of a page.
#[derive(Clone, Copy, PartialEq)]
enum Lists {
    One(List),
    ClaimsAndHeld,
}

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
        let (reading, only) =
            (request.reading.to_ascii_lowercase(), request.only.to_ascii_lowercase());
        let lists = match (&*reading, &*only) {
            ("flagged", _) => {
                let licences = Licences { subscription: request.governs, tenant: false };
                Lists::One(List::Flagged(reach::govern(licences, Scope::Subscription)?))
            }
            ("relations", _) => return self.read(caller, Read::relations).await,
            ("published", _) => Lists::One(List::Published),
            ("pending", _) => Lists::One(List::Pending),
            (_, "claims") => Lists::One(List::Claims),
            (_, "held") => Lists::One(List::Held),
            (_, _) => Lists::ClaimsAndHeld,
        };
        match (lists, &*only) {
            (_, "")
            | (Lists::One(List::Claims | List::Published), "claims")
            | (Lists::One(List::Held), _) => self.page(caller, lists, request).await,
            _ => {
                Err(Error::invalid("`only` must be `claims` or `held`, for the reading `received`"))
            }
        }
    }

    pub async fn history(self: &Arc<Self>, caller: &Caller, request: History) -> Result<Body> {
        let History { cell, author, limit, cursor, max_content_bytes } = request;
        required("cell", &cell)?;
        let request =
            Timeline { cell, author, limit, cursor, max_content_bytes, ..Timeline::default() };
        self.page(caller, Lists::One(List::History), request).await
    }

    async fn page(
        self: &Arc<Self>,
        caller: &Caller,
        lists: Lists,
        request: Timeline,
    ) -> Result<Body> {
        let words = Words::parse(&request.query)?;
        let filter = Filter {
            cell: optional("cell", &request.cell)?.map(|cell| CellHash::of(cell).normal),
            author: optional("author", &request.author)?.map(String::from),
            object_id: optional("objectId", &request.object_id)?.map(String::from),
            has_words: words.is_some(),
        };
        let style = Style { words, content_bytes: request.max_content_bytes.map(count) };
        let asked =
            Arc::new(Asked { filter, style, limit: limit(request.limit)?.unwrap_or(usize::MAX) });
        let cursor = if request.cursor.is_empty() {
            Cursor::START
        } else {
            Cursor::decode(&request.cursor)?
        };
        self.read(caller, |read| read.page(lists, &asked, &cursor)).await
    }
}

impl Read<'_> {
    async fn relations(mut self) -> Result<Body> {
        let counts = self.step(|look, _| {
            Ok([Relation::Follow, Relation::Block].map(|it| look.view().count_related(it)))
        });
        // No actor's id is longer than this, with its quotes.
        let bytes = 160 * counts.await?.iter().sum::<usize>();
        if bytes > SMALL_BYTES {
            self.take_portion(bytes).await?;
        }
        let reply = self.step(|look, _| {
            let [mut follows, mut blocks] =
                [Relation::Follow, Relation::Block].map(|it| look.view().related(it));
            drop(look);
            [&mut follows, &mut blocks].into_iter().for_each(|actors| actors.sort_unstable());
            Ok(serde_json::to_vec(&RelationsReply { reading: "relations", follows, blocks })
                .map_err(io::Error::from)?)
        });
        let reply = reply.await?;
        Ok(self.reply(vec![reply.into()]))
    }

    async fn page(mut self, lists: Lists, asked: &Arc<Asked>, cursor: &Cursor) -> Result<Body> {
        let stream = |list| {
            Stream::new(
                list,
                if list == List::Held { &cursor.held } else { &cursor.claims }.clone(),
            )
        };
        let mut tail = String::new();
        if lists == Lists::One(List::Held) {
            let stream = Stream::new(List::Held, Place::Top);
            tail = format!(
                r#","total":{}"#,
                self.run(Counting { asked: asked.clone(), stream, total: 0 }).await?
            );
        }
        let filling = match lists {
            Lists::One(list) => Filling::one(asked.clone(), stream(list)),
            Lists::ClaimsAndHeld => {
                Filling::claims_and_held(asked.clone(), stream(List::Claims), stream(List::Held))
            }
        };
        let streams = self.run(filling).await?;
        let [claims, held] =
            [streams.first(), streams.last()].map(|it| it.map_or(Place::End, Stream::next));
        if (&claims, &held) != (&Place::End, &Place::End) {
            tail += &format!(r#","next":"{}""#, Cursor { claims, held }.encode());
        }
        let mut parts = vec![Bytes::from(opening(lists))];
        streams.into_iter().for_each(|stream| append_list(stream, &mut parts));
        parts.push((tail + "}").into());
        Ok(self.reply(parts))
    }
}

fn opening(lists: Lists) -> &'static str {
    match lists {
        Lists::ClaimsAndHeld | Lists::One(List::Claims | List::Held) => r#"{"reading":"received""#,
        Lists::One(List::Published) => r#"{"reading":"published""#,
        Lists::One(List::Pending) => r#"{"reading":"pending""#,
        Lists::One(List::Flagged(_)) => r#"{"reading":"flagged""#,
        Lists::One(List::History) => "{",
    }
}

/// Claims are newest first and queues oldest first. Only `history` shows a list that is empty.
fn append_list(Stream { list, entries, .. }: Stream, parts: &mut Vec<Bytes>) {
    if entries.len() == 0 && list != List::History {
        return;
    }
    parts.push(Bytes::from(match list {
        List::History => r#""versions":["#,
        List::Published | List::Claims => r#","claims":["#,
        List::Held => r#","held":["#,
        List::Pending => r#","pending":["#,
        List::Flagged(_) => r#","flagged":["#,
    }));
    match list {
        List::History | List::Published | List::Claims => parts.extend(entries.in_order()),
        List::Held | List::Pending | List::Flagged(_) => parts.extend(entries.reversed()),
    }
    parts.push("]".into());
}
