//! Group commit: the writes that wait for a shard's one writer.
//!
//! Signatures are verified several at a time, which costs less. Whoever completes
//! a group verifies it, so that this work spreads over the cores, and the writer verifies the rest.

use std::{io, mem};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{
    activity::{Signed, Verified},
    limits::SMALL_BYTES,
};

const GROUP: usize = 16;

type Outcome = io::Result<Vec<Signed>>;

pub struct Write {
    records: Vec<Signed>,
    done: oneshot::Sender<Outcome>,
}

impl AsRef<[Signed]> for Write {
    fn as_ref(&self) -> &[Signed] {
        &self.records
    }
}

#[derive(Default)]
pub struct Queue(Mutex<State>);

#[derive(Default)]
struct State {
    waiting: Batch,
    has_writer: bool,
}

#[derive(Default)]
pub struct Batch {
    unverified: Vec<Write>,
    verified: Verified<Write>,
}

impl Queue {
    /// Calls `start_writer` unless a writer is running.
    pub fn push(
        &self,
        records: Vec<Signed>,
        start_writer: impl FnOnce(),
    ) -> io::Result<oneshot::Receiver<Outcome>> {
        let (done, outcome) = oneshot::channel();
        let mut state = self.0.lock();
        let group = &mut state.waiting.unverified;
        group.push(Write { records, done });
        // Long lines are left to the writer, which is not on an async worker.
        let bytes =
            || group.iter().flat_map(Write::as_ref).map(|it| it.line().len()).sum::<usize>();
        if group.len() == GROUP && bytes() <= SMALL_BYTES {
            let group = mem::take(group);
            drop(state);
            let verified = Verified::check(group)?;
            state = self.0.lock();
            state.waiting.verified.join(verified);
        }
        if !mem::replace(&mut state.has_writer, true) {
            start_writer();
        }
        Ok(outcome)
    }

    pub fn take(&self) -> Batch {
        mem::take(&mut self.0.lock().waiting)
    }

    /// On `false` the writer must end, and the next write starts another.
    pub fn needs_writer_still(&self) -> bool {
        let mut state = self.0.lock();
        state.has_writer = !state.waiting.is_empty();
        state.has_writer
    }
}

impl Batch {
    fn is_empty(&self) -> bool {
        self.unverified.is_empty() && self.verified.records().next().is_none()
    }

    /// Answers every write. One that fails verification is dropped, which its caller sees as an error.
    pub fn commit(mut self, append: impl FnOnce(&Verified<Write>) -> io::Result<()>) {
        // All that was waiting may be out with somebody who is verifying it.
        if self.is_empty() {
            return;
        }
        match Verified::check(self.unverified) {
            Ok(verified) => self.verified.join(verified),
            Err(error) => return tracing::error!(%error, "dropped a batch"),
        }
        let outcome = append(&self.verified);
        for Write { records, done } in self.verified.into_writes() {
            let _ = done.send(match &outcome {
                Ok(()) => Ok(records),
                Err(error) => Err(io::Error::new(error.kind(), error.to_string())),
            });
        }
    }
}
