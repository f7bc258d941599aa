//! One function for each verb. A write goes: gate, check, sign, append.

mod act;
mod draft;
mod files;
mod govern;
mod item;
mod page;
mod publish;
mod query;
mod react;
pub mod request;
mod retry;
mod revoke;
mod share;
mod timeline;
mod uploads;

use std::sync::Arc;

pub use files::Download;
#[cfg(any(test, fuzzing))]
pub use page::{decode_cursor, encode_cursor};
pub use retry::Retry;

use crate::{
    activity::Record,
    error::{Error, Result},
    identity::{Caller, Digest, Id},
    limits::{Capacity, PAGE_BUDGET, SMALL_BYTES},
    membership::Membership,
    store::{Store, blocking},
    sync::{Budget, Locks},
};
use act::{Act, Subject};
use draft::Relation;
use request::Write;
use uploads::Uploads;

pub struct Service {
    pub store: Arc<Store>,
    pub membership: Membership,
    max_blob_bytes: u64,
    recent_uploads: Uploads,
    /// By tenant.
    locks: Locks<(Id, Subject)>,
    writes: Budget,
    uploads: Budget,
    downloads: Budget,
    pages: Budget,
}

impl Service {
    pub fn new(
        store: Arc<Store>,
        membership: Membership,
        max_blob_bytes: u64,
        capacity: Capacity,
    ) -> Self {
        Self {
            store,
            membership,
            max_blob_bytes,
            recent_uploads: Uploads::default(),
            locks: Locks::default(),
            writes: Budget::new("writes", capacity.writes),
            uploads: Budget::new("uploads", capacity.uploads),
            downloads: Budget::new("downloads", capacity.downloads),
            pages: Budget::new("large pages", PAGE_BUDGET),
        }
    }

    /// Answers with the signed activity, once it is on disk. Run it to its end: it holds the
    /// locks that keep dependent writes apart.
    pub async fn write(
        &self,
        caller: Caller,
        write: Write,
        retry: Option<Retry>,
    ) -> Result<Record> {
        // First of all, so that no refusal leaves the upload for somebody else to claim.
        if let Write::Publish(request::Publish { object: Some(object), .. }) = &write
            && let Some(digest) = Digest::parse(&object.0.blob)
        {
            self.recent_uploads.claim(digest, &caller.member, std::time::Instant::now());
        }
        let _writing = self.store.intake.enter()?;
        let _place = self.writes.take(1).await?;
        let mut act = Act::begin(self, caller).await?;
        if let Some(retry) = retry
            && let Some(first) = act.recall(retry).await?
        {
            return Ok(first);
        }
        match write {
            Write::Publish(request) => act.publish(request).await,
            Write::Share(request) if request.undo => act.unshare(request).await,
            Write::Share(request) => act.share(request).await,
            Write::Announce(request) => act.announce(request).await,
            Write::React(request) => act.react(request).await,
            Write::Admit(request) => act.admit(request).await,
            Write::Decide(request) => act.decide(request).await,
            Write::Revoke(request) => act.revoke(request).await,
            Write::Follow(request) => act.relate(Relation::Follow, request).await,
            Write::Block(request) => act.relate(Relation::Block, request).await,
        }
    }
}

/// Runs work on `bytes` bytes here if that is quick, and otherwise off the async workers.
pub async fn compute<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if bytes <= SMALL_BYTES { work() } else { blocking::<T, Error>(work).await }
}
