//! `changes`: what a caller must do to a copy of `received` to bring it up to date.

use std::{
    collections::VecDeque,
    io::{self, Write},
    sync::Arc,
};

use bytes::Bytes;

use super::{
    Body, Changes, Read, Service,
    entries::Entries,
    item::{self, ItemOptions},
    limit,
    page::PAGE_PERMIT_BYTES,
};
use crate::{
    error::Result,
    identity::Caller,
    limits::{KIB, PAGE_BYTES, SMALL_BYTES, STEP_BYTES},
    query::{Change, Item},
    store::LogReader,
};

/// A change's key and brackets.
const CHANGE_BYTES: usize = 64;

impl Service {
    pub async fn changes(self: &Arc<Self>, caller: &Caller, request: Changes) -> Result<Body> {
        let limit = limit(request.limit)?.unwrap_or(usize::MAX);
        self.read(caller, |read| read.changes(request.since.clone(), limit)).await
    }
}

impl Read {
    async fn changes(mut self, since: String, limit: usize) -> Result<Body> {
        let service = self.service.clone();
        let mut guard = self.next_step().await;
        let cursor = service.cursors.decrypt(guard.view(), &since);
        let reset = cursor.is_none() && !since.is_empty();
        let was_up_to_date = cursor.as_ref().is_some_and(|it| !it.is_paging());
        let mut pager = guard.view().changes_since(cursor);
        // Each number of the cursor takes under six characters of the cursor.
        let most_bytes = PAGE_BYTES.saturating_sub(KIB + 6 * pager.longest_cursor());
        let mut found = VecDeque::new();
        let mut page = Entries::default();
        let mut more = false;
        while !more {
            if found.is_empty() {
                found =
                    guard.view().next_changes(&mut pager, limit - page.len(), STEP_BYTES).into();
            }
            if found.is_empty() && pager.is_done() {
                break;
            }
            drop(guard);
            if self.permit.is_none()
                && page.bytes + found.iter().map(weight).sum::<usize>() > SMALL_BYTES
            {
                self.reserve(PAGE_PERMIT_BYTES).await?;
            } else {
                write_changes(&mut found, &mut self.tenant.reader(), &mut page, limit, most_bytes)?;
                more = !found.is_empty();
            }
            guard = self.next_step().await;
        }
        let mut next = service.cursors.encrypt(guard.view(), &pager.cursor(found.front()))?;
        drop(guard);
        if page.len() == 0 && was_up_to_date {
            service.cursors.remember_shortcut(&since, next);
            next = since;
        }
        let tail = format!(r#"],"next":"{next}","more":{more},"reset":{reset}}}"#);
        let parts = [Bytes::from(r#"{"changes":["#)]
            .into_iter()
            .chain(page.in_order())
            .chain([tail.into()]);
        Ok(self.reply(parts.collect()))
    }
}

fn weight(change: &Change) -> usize {
    CHANGE_BYTES + change.claim.as_ref().map_or(0, Item::weight)
}

/// Moves changes from `found` to the page, until the page has `limit` changes or is full.
fn write_changes(
    found: &mut VecDeque<Change>,
    log: &mut LogReader,
    page: &mut Entries,
    limit: usize,
    most_bytes: usize,
) -> io::Result<()> {
    while let Some(change) = found.front().filter(|_| page.len() < limit) {
        let upcoming = found.iter().skip(1).filter_map(|it| it.claim.as_ref()?.span());
        let allowed = most_bytes.saturating_sub(page.bytes);
        let count = page.len();
        page.push(weight(change).min(PAGE_BYTES), |out, start| {
            write!(out, r#"{{"key":"{:x}""#, base16ct::HexDisplay(&change.key.0))?;
            let keyed = out.len();
            let options = ItemOptions::default();
            out.extend_from_slice(br#","claim":"#);
            let claim_bytes = most_bytes.saturating_sub(CHANGE_BYTES);
            let write = |claim| item::write(claim, (log, upcoming), &options, claim_bytes, out);
            if change.claim.as_ref().map(write).transpose()? != Some(true) {
                out.truncate(keyed);
            }
            out.push(b'}');
            Ok(count == 0 || out.len() - start <= allowed)
        })?;
        if found.pop_front_if(|_| page.len() > count).is_none() {
            break;
        }
    }
    Ok(())
}
