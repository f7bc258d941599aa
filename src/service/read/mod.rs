//! Reads: a view goes in, and bytes come out.
//!
//! A read is a series of short steps. Each takes its turn on a thread, so no reader can keep
//! another waiting for long, and a read whose future is dropped ends after the step that it is in.

mod bookmarks;
mod changes;
mod cursor;
mod entries;
mod files;
mod item;
mod page;
mod reading;
mod search;
mod timeline;

use std::sync::Arc;

use bytes::Bytes;

pub use bookmarks::Bookmarks;
#[cfg(any(test, fuzzing))]
pub use cursor::Cursor;
pub use files::{Content, Download};
pub use search::SearchIndexes;

use super::Service;
use crate::{
    activity::Whole,
    error::{Error, Result},
    fields::requests,
    identity::Caller,
    query::View,
    store::{IndexGuard, LogReader, Tenant},
    sync::{Payer, Portion},
};

type Count = Whole<u64>;

requests! {
    Timeline {
        reading: String, governs: bool, only: String, limit: Option<Count>, cursor: String,
        cell: String, author: String, object_id: String, query: String, max_content_bytes: Option<Count>
    }
    History { cell: String, author: String, limit: Option<Count>, cursor: String, max_content_bytes: Option<Count> }
    Search { query: String, limit: Option<Count>, max_bytes: Option<Count> }
    Changes { since: String, limit: Option<Count> }
    Fetch { blob: String }
}

/// A reply's JSON in pieces, and the part of the page budget that pays for them.
pub struct Body {
    pub parts: Vec<Bytes>,
    pub portion: Portion,
}

/// What a step comes to.
enum AfterStep<T> {
    Done(T),
    More,
    /// It cannot go on without this much of the page budget. A read asks once, for all that it
    /// may need, because two that each held a part could wait for each other.
    NeedsPortion(usize),
}

/// A step's hold on the index. Drop it before reading lines, so that writers wait for no disk.
struct Look {
    index: IndexGuard,
    caller: Caller,
    has_portion: bool,
}

impl Look {
    fn view(&self) -> View<'_> {
        View::new(&self.index, &self.caller)
    }
}

trait Steps: Send + 'static {
    type Output: Send + 'static;

    fn step(&mut self, look: Look, log: &mut LogReader) -> Result<AfterStep<Self::Output>>;
}

/// One read in progress.
struct Read<'a> {
    service: &'a Arc<Service>,
    tenant: Arc<Tenant>,
    caller: &'a Caller,
    payer: Payer,
    portion: Option<Portion>,
}

impl Service {
    /// If the read finds that a log has changed under the service, it starts again on the new fold.
    async fn read<'a, T, F>(
        self: &'a Arc<Self>,
        caller: &'a Caller,
        attempt: impl Fn(Read<'a>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let payer = Payer::of(&caller.member);
        let begin = |tenant| attempt(Read { service: self, tenant, caller, payer, portion: None });
        let tenant = self.store.tenant(&caller.member.tenant).await?;
        match begin(tenant.clone()).await {
            Err(_) if tenant.retirement().is_some() => {
                begin(self.store.tenant(&tenant.id).await?).await
            }
            outcome => outcome,
        }
    }
}

impl Read<'_> {
    /// It waits for its turn and for the index without a thread.
    async fn step<T: Send + 'static>(
        &self,
        work: impl FnOnce(Look, &mut LogReader) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.service.reading_threads.turn(self.payer).await?;
        let (index, tenant) = (self.tenant.index().await?, self.tenant.clone());
        let look = Look { index, caller: self.caller.clone(), has_portion: self.portion.is_some() };
        turn.run(move || work(look, &mut tenant.reader())).await
    }

    async fn run<S: Steps>(&mut self, steps: S) -> Result<S::Output> {
        let mut steps = Box::new(steps);
        loop {
            let progress;
            (progress, steps) =
                self.step(move |look, log| Ok((steps.step(look, log)?, steps))).await?;
            match progress {
                AfterStep::Done(output) => return Ok(output),
                AfterStep::More => {}
                AfterStep::NeedsPortion(bytes) => self.take_portion(bytes).await?,
            }
        }
    }

    async fn take_portion(&mut self, bytes: usize) -> Result<()> {
        self.portion = None;
        self.portion = Some(self.service.pages.take(self.payer, bytes).await?);
        Ok(())
    }

    fn reply(self, parts: Vec<Bytes>) -> Body {
        let mut portion = self.portion.unwrap_or_default();
        portion.shrink_to(parts.iter().map(Bytes::len).sum());
        Body { parts, portion }
    }
}

/// `None` for no limit.
fn limit(limit: Option<Count>) -> Result<Option<usize>> {
    match limit {
        Some(Whole(0)) => Err(Error::invalid("`limit` must be at least 1, or be left out")),
        limit => Ok(limit.map(count)),
    }
}

fn count(Whole(number): Count) -> usize {
    number.try_into().unwrap_or(usize::MAX)
}
