//! Runs a read in short steps.
//!
//! A read is an ordinary async function that may also block on the disk, because the driver polls
//! it on a blocking thread. Each poll is one step and takes a turn of its own, so no reader keeps
//! another waiting for long. Between steps a read holds no thread, and one whose caller has gone
//! ends there.

use std::{
    future::poll_fn,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
    time::Instant,
};

use bytes::Bytes;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Notify;

use super::{Body, Encoding, Service};
use crate::{
    error::{Error, Result},
    identity::Caller,
    query::View,
    store::{IndexGuard, Tenant},
    sync::{Permit, Requester, blocking},
};

/// How often a read starts again after its log has changed. Erasures may follow each other closely.
const RETRIES: usize = 8;

const WHOLE_STEP: usize = 1 << 20;

/// One read in progress.
pub struct Read {
    pub service: Arc<Service>,
    pub tenant: Arc<Tenant>,
    pub requester: Requester,
    pub permit: Option<Permit>,
    pub began: Instant,
    /// How much of the current step has been used, out of [`WHOLE_STEP`].
    spent: usize,
    shared: Arc<Shared>,
}

/// What a read and its driver share.
struct Shared {
    caller: Caller,
    /// The driver takes the index after the turn, and leaves it here for the step. A read that
    /// queued for the index itself would keep writers out while it waited for its turn.
    index: Mutex<Option<IndexGuard>>,
    woken: Notify,
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        self.woken.notify_one();
    }
}

/// A step's hold on the index. Drop it before reading lines, so that writers wait for no disk.
pub struct ReadGuard {
    index: IndexGuard,
    shared: Arc<Shared>,
}

impl ReadGuard {
    pub fn view(&self) -> View<'_> {
        View::new(&self.index, &self.shared.caller)
    }
}

impl Service {
    /// If the read finds that a log has changed under the service, it starts again on the new
    /// index.
    pub(super) async fn read<T, F>(
        self: &Arc<Self>,
        caller: &Caller,
        read: impl Fn(Read) -> F,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let mut tries = 0;
        loop {
            let tenant = self.store.tenant(&caller.member.tenant).await?;
            match self.drive(tenant.clone(), caller, &read).await {
                Err(_) if tenant.invalidation().is_some() && tries < RETRIES => tries += 1,
                outcome => return outcome,
            }
        }
    }

    async fn drive<T, F>(
        self: &Arc<Self>,
        tenant: Arc<Tenant>,
        caller: &Caller,
        read: impl FnOnce(Read) -> F,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let requester = Requester::of(&caller.member);
        let shared = Arc::new(Shared {
            caller: caller.clone(),
            index: Mutex::default(),
            woken: Notify::new(),
        });
        let mut work = Box::pin(read(Read {
            service: self.clone(),
            tenant: tenant.clone(),
            requester,
            permit: None,
            began: Instant::now(),
            spent: 0,
            shared: shared.clone(),
        }));
        loop {
            let turn = self.store.reading_threads.turn(requester).await?;
            let index = tenant.index().await?;
            let for_step = shared.clone();
            let step = move || {
                let _turn = turn;
                *for_step.index.lock() = Some(index);
                let poll =
                    work.as_mut().poll(&mut Context::from_waker(&Waker::from(for_step.clone())));
                *for_step.index.lock() = None;
                Ok::<_, Error>((poll, work))
            };
            match blocking(step).await? {
                (Poll::Ready(outcome), _) => return outcome,
                (Poll::Pending, unfinished) => work = unfinished,
            }
            shared.woken.notified().await;
        }
    }
}

impl Read {
    pub fn caller(&self) -> &Caller {
        &self.shared.caller
    }

    /// Returns another read of the same open tenant for the same caller. It may outlast this read.
    pub fn fork<R, F>(&self, work: R) -> impl Future<Output = Result<()>> + use<R, F>
    where
        R: FnOnce(Read) -> F,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let service = self.service.clone();
        let tenant = self.tenant.clone();
        let caller = self.caller().clone();
        let began = self.began;
        async move { service.drive(tenant, &caller, |read| work(Read { began, ..read })).await }
    }

    /// Ends the current step and begins the next. Call it first, and again after any other wait.
    /// Close open files before calling it, since only running steps have a file descriptor set
    /// aside.
    pub async fn next_step(&self) -> ReadGuard {
        poll_fn(|cx| match self.shared.index.lock().take() {
            Some(index) => Poll::Ready(ReadGuard { index, shared: self.shared.clone() }),
            None => {
                cx.waker().wake_by_ref();
                Poll::Pending
            }
        })
        .await
    }

    /// Returns the index without ending the step, unless a writer holds it. This is for reads that
    /// call [`Self::pace`].
    pub async fn index_now(&self) -> ReadGuard {
        let of_step = self.shared.index.lock().take();
        match of_step.or_else(|| self.tenant.try_index()) {
            Some(index) => ReadGuard { index, shared: self.shared.clone() },
            None => self.next_step().await,
        }
    }

    /// Counts `work` units, of which `per_step` make one step. Begins a new step when one is due.
    pub async fn pace(&mut self, work: usize, per_step: usize) {
        self.spent += work.min(per_step) * WHOLE_STEP / per_step;
        if self.spent >= WHOLE_STEP {
            self.spent = 0;
            self.next_step().await;
        }
    }

    /// Waits for memory from the budget for replies. A read asks once, for all that it may need,
    /// because two reads that each held a part could wait for each other.
    pub async fn reserve(&mut self, bytes: usize) -> Result<()> {
        self.permit = None;
        self.permit = Some(self.service.replies.take(self.requester, bytes).await?);
        Ok(())
    }

    pub fn encoded_reply(self, reply: &impl Serialize, encoding: Encoding) -> Result<Body> {
        Ok(self.reply(vec![encoding.encode(reply)?.into()]))
    }

    pub fn reply(self, parts: Vec<Bytes>) -> Body {
        let mut permit = self.permit.unwrap_or_default();
        permit.shrink_to(parts.iter().map(Bytes::len).sum());
        Body { parts, permit }
    }
}
