//! The readings, and the history of a cell.

use std::{io, sync::Arc};

use serde::Serialize;

use super::{
    Service,
    item::Item,
    page::{Page, decode_cursor},
    query::Query,
    request::{History, Timeline, bounded, required},
};
use crate::{
    activity::Verb,
    error::{Error, Result},
    identity::Caller,
    limits::{PAGE_BUDGET, PAGE_BYTES},
    net::Outbound,
    reduce::Position,
    store::{Tenant, blocking},
    sync::{Budget, Portion},
    visibility::{Filter, Reading, Shown, View},
};

/// Entries are picked under the index's lock, and read after it. One batch of lines is more than
/// a page holds, so a page is one moment's view unless a search passes over most of them.
const BATCH_BYTES: usize = PAGE_BYTES * 3 / 2;

struct Search {
    caller: Caller,
    reading: Reading,
    filter: Filter,
    query: Query,
    limit: usize,
    cursor: Option<Position>,
}

enum Attempt {
    Done(Outbound),
    /// The page needs this much of the budget, and it was not free.
    NeedsRoom(usize),
}

#[derive(Serialize)]
struct Relations {
    reading: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    follows: Vec<Arc<str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    blocks: Vec<Arc<str>>,
}

impl Service {
    pub async fn timeline(self: Arc<Self>, caller: Caller, request: Timeline) -> Result<Outbound> {
        let is = |reading: &str| request.reading.eq_ignore_ascii_case(reading);
        let reading = match () {
            () if is("relations") => return self.relations(caller).await,
            () if is("flagged") && !request.governs => {
                return Err(Error::Forbidden("only somebody who governs may read what is flagged"));
            }
            () if is("flagged") => Reading::Flagged,
            () if is("published") => Reading::Published,
            () if is("pending") => Reading::Pending,
            () => Reading::Received,
        };
        self.page(Search::new(caller, reading, request)?).await
    }

    pub async fn history(self: Arc<Self>, caller: Caller, request: History) -> Result<Outbound> {
        let History { cell, author, limit, cursor } = request;
        required("cell", &cell)?;
        let request = Timeline { cell, author, limit, cursor, ..Timeline::default() };
        self.page(Search::new(caller, Reading::History, request)?).await
    }

    async fn relations(&self, caller: Caller) -> Result<Outbound> {
        let tenant = self.store.tenant(&caller.member.tenant).await?;
        let index = tenant.index().await;
        let [follows, blocks] = [Verb::Follow, Verb::Block].map(|verb| {
            let view = View::new(&index, &caller);
            index.names.sorted_texts(index.related(view.subscription, view.member, verb))
        });
        drop(index);
        let bytes = follows.iter().chain(&blocks).map(|actor| actor.len()).sum();
        let is_small = Portion::default().covers_bytes(bytes);
        let portion = if is_small { Portion::default() } else { self.pages.take(bytes).await? };
        let reply = serde_json::to_vec(&Relations { reading: "relations", follows, blocks });
        Ok(Outbound::paid_for(reply.map_err(io::Error::from)?, portion))
    }

    async fn page(self: Arc<Self>, search: Search) -> Result<Outbound> {
        let tenant = self.store.tenant(&search.caller.member.tenant).await?;
        let (search, mut portion) = (Arc::new(search), Portion::default());
        loop {
            let (service, tenant, search) = (self.clone(), tenant.clone(), search.clone());
            match blocking(move || search.attempt(&tenant, &service.pages, portion)).await? {
                Attempt::Done(page) => return Ok(page),
                // Waiting here, and not on a disk thread, leaves those to small reads.
                Attempt::NeedsRoom(bytes) => portion = self.pages.take(bytes).await?,
            }
        }
    }
}

impl Search {
    fn new(caller: Caller, reading: Reading, request: Timeline) -> Result<Self> {
        let Timeline { cell, author, object_id, query, limit, cursor, .. } = request;
        for (field, text) in [("cell", &cell), ("author", &author), ("objectId", &object_id)] {
            bounded(field, text)?;
        }
        if limit == Some(0) {
            return Err(Error::invalid("`limit` must be at least 1, or be left out"));
        }
        Ok(Self {
            caller,
            reading,
            filter: Filter { cell, author, object_id },
            query: Query::parse(&query)?,
            limit: limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX),
            cursor: (!cursor.is_empty()).then(|| decode_cursor(&cursor)).transpose()?,
        })
    }

    fn attempt(
        &self,
        tenant: &Tenant,
        budget: &Budget,
        mut portion: Portion,
    ) -> io::Result<Attempt> {
        let (mut page, mut log) = (Page::new(self.limit), tenant.reader());
        let (mut cursor, mut listed_bytes) = (self.cursor.clone(), 0);
        loop {
            let (batch, is_last) = self.pick(tenant, cursor.as_ref());
            cursor = batch.last().map(|shown| shown.position.clone());
            // The page is built and then copied, and a line is read, opened and parsed.
            listed_bytes = PAGE_BYTES.min(listed_bytes + batch.iter().map(weight).sum::<usize>());
            let longest = batch.iter().map(weight).max().unwrap_or(0);
            let needed = PAGE_BUDGET.min(2 * listed_bytes + 3 * longest);
            if !portion.covers_bytes(needed) {
                let Some(larger) = budget.try_take(needed) else {
                    return Ok(Attempt::NeedsRoom(needed));
                };
                portion = larger;
            }

            for shown in batch {
                let (form, position) = (shown.form, shown.position.clone());
                if let Some(item) = Item::read(shown, &mut log)?.filter(|item| self.matches(item)) {
                    page.offer(item, form, position)?;
                }
                if page.is_full() {
                    break;
                }
            }
            if is_last || page.is_full() {
                let reply = page.finish(self.reading);
                portion.shrink_to(reply.len());
                return Ok(Attempt::Done(Outbound::paid_for(reply, portion)));
            }
        }
    }

    /// The next batch, and whether the reading ends with it.
    fn pick(&self, tenant: &Tenant, cursor: Option<&Position>) -> (Vec<Shown>, bool) {
        let most = if self.query.is_empty() { self.limit } else { usize::MAX };
        let index = tenant.blocking_index();
        let (mut batch, mut bytes) = (Vec::new(), 0);
        // Even the time that it takes to read an entry would tell of text that is cut from it.
        let looks_at_text = !(self.filter.cell.is_empty()
            && self.filter.object_id.is_empty()
            && self.query.is_empty());
        let listed = View::new(&index, &self.caller).list(self.reading, &self.filter, cursor);
        for shown in listed.filter(|shown| !(shown.is_cut && looks_at_text)) {
            bytes += weight(&shown);
            batch.push(shown);
            if batch.len() > most || bytes > BATCH_BYTES {
                return (batch, false);
            }
        }
        (batch, true)
    }

    /// This looks at the item as the reader gets it, so text that was cut never matches.
    fn matches(&self, item: &Item) -> bool {
        let is = |wanted: &String, shown: &String| wanted.is_empty() || wanted == shown;
        is(&self.filter.cell, &item.object.cell)
            && is(&self.filter.object_id, &item.object.id)
            && self.query.matches(&item.object)
    }
}

/// About how many bytes an entry takes in a page.
fn weight(shown: &Shown) -> usize {
    let names = shown.shares.iter().chain(&shown.marked_by);
    shown.span.len as usize + names.map(|name| name.len()).sum::<usize>()
}
