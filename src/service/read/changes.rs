//! `changes`: what a caller must do to a copy of `received` to bring it up to date.

use std::{collections::VecDeque, io::Write, mem, sync::Arc};

use bytes::Bytes;

use super::{
    AfterStep, Body, Changes, Look, Read, Service, Steps,
    entries::Entries,
    item::{self, Style},
    limit,
    page::PAGE_PORTION,
};
use crate::{
    error::Result,
    identity::Caller,
    limits::{KIB, PAGE_BYTES, SMALL_BYTES, STEP_BYTES},
    query::{Change, Item, Scan},
    store::LogReader,
};

/// A change's key and brackets.
const CHANGE_BYTES: usize = 64;

struct Catching {
    service: Arc<Service>,
    /// The caller's cursor, as long as it can be honoured.
    since: Option<Arc<str>>,
    is_reset: bool,
    was_paging: bool,
    limit: usize,
    scan: Option<Scan>,
    found: VecDeque<Change>,
    told: Entries,
    is_full: bool,
}

impl Service {
    pub async fn changes(self: &Arc<Self>, caller: &Caller, request: Changes) -> Result<Body> {
        let limit = limit(request.limit)?.unwrap_or(usize::MAX);
        let since = Some(Arc::<str>::from(request.since)).filter(|since| !since.is_empty());
        let catching = || Catching {
            service: self.clone(),
            since: since.clone(),
            is_reset: false,
            was_paging: false,
            limit,
            scan: None,
            found: VecDeque::new(),
            told: Entries::default(),
            is_full: false,
        };
        self.read(caller, |read| read.catch_up(catching())).await
    }
}

impl Read<'_> {
    async fn catch_up(mut self, catching: Catching) -> Result<Body> {
        let parts = self.run(catching).await?;
        Ok(self.reply(parts))
    }
}

impl Steps for Catching {
    type Output = Vec<Bytes>;

    fn step(&mut self, look: Look, log: &mut LogReader) -> Result<AfterStep<Vec<Bytes>>> {
        let view = look.view();
        let scan = self.scan.get_or_insert_with(|| {
            let bookmark =
                self.since.as_ref().and_then(|it| self.service.bookmarks.decrypt(view, it));
            self.is_reset = self.since.take_if(|_| bookmark.is_none()).is_some();
            self.was_paging = bookmark.as_ref().is_some_and(|it| it.has_backlog());
            view.scan_changes(bookmark)
        });
        if self.found.is_empty() {
            self.found = view.next_changes(scan, self.limit - self.told.len(), STEP_BYTES).into();
        }
        if self.is_full || self.found.is_empty() && scan.is_done() {
            let next = self.service.bookmarks.encrypt(view, &scan.bookmark(self.found.front()))?;
            return Ok(AfterStep::Done(self.finish(next)));
        }
        let weight = |change: &Change| CHANGE_BYTES + change.claim.as_ref().map_or(0, Item::weight);
        if !look.has_portion
            && self.told.bytes + self.found.iter().map(weight).sum::<usize>() > SMALL_BYTES
        {
            return Ok(AfterStep::NeedsPortion(PAGE_PORTION));
        }
        drop(look);

        // Each number of the bookmark takes under six characters of the cursor.
        let most = PAGE_BYTES.saturating_sub(KIB + 6 * scan.longest_bookmark());
        while let Some(change) = self.found.front().filter(|_| self.told.len() < self.limit) {
            let upcoming = self.found.iter().skip(1).filter_map(|it| it.claim.as_ref()?.span());
            let (allowed, count) = (most.saturating_sub(self.told.bytes), self.told.len());
            self.told.push(weight(change).min(PAGE_BYTES), |out, start| {
                write!(out, r#"{{"key":"{:x}""#, base16ct::HexDisplay(&change.key.0))?;
                let (keyed, style) = (out.len(), Style::default());
                out.extend_from_slice(br#","claim":"#);
                let claim_bytes = most.saturating_sub(CHANGE_BYTES);
                let write = |shown| item::write(shown, (log, upcoming), &style, claim_bytes, out);
                if change.claim.as_ref().map(write).transpose()? != Some(true) {
                    out.truncate(keyed);
                }
                out.push(b'}');
                Ok(count == 0 || out.len() - start <= allowed)
            })?;
            if self.found.pop_front_if(|_| self.told.len() > count).is_none() {
                break;
            }
        }
        self.is_full = !self.found.is_empty();
        Ok(AfterStep::More)
    }
}

impl Catching {
    fn finish(&mut self, mut next: String) -> Vec<Bytes> {
        if let Some(since) =
            self.since.as_deref().filter(|_| self.told.len() == 0 && !self.was_paging)
        {
            self.service
                .bookmarks
                .remember_shortcut(since, mem::replace(&mut next, since.to_owned()));
        }
        let (more, reset) = (self.is_full, self.is_reset);
        let tail = format!(r#"],"next":"{next}","more":{more},"reset":{reset}}}"#);
        let changes = mem::take(&mut self.told).in_order();
        [Bytes::from(r#"{"changes":["#)].into_iter().chain(changes).chain([tail.into()]).collect()
    }
}
