//! Group commit: the writes that wait for a shard's one writer.
//!
//! Signatures are verified several at a time, which costs about half as much. Whoever completes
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

pub struct Committed(Vec<Write>, io::Result<()>);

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

    /// All that is waiting. On `None` the writer must end.
    pub fn take(&self) -> Option<Batch> {
        let mut state = self.0.lock();
        let batch = mem::take(&mut state.waiting);
        state.has_writer =
            !batch.unverified.is_empty() || batch.verified.records().next().is_some();
        state.has_writer.then_some(batch)
    }
}

impl Batch {
    pub fn commit(
        mut self,
        append: impl FnOnce(&Verified<Write>) -> io::Result<()>,
    ) -> io::Result<Committed> {
        self.verified.join(Verified::check(self.unverified)?);
        let outcome = append(&self.verified);
        Ok(Committed(self.verified.into_writes(), outcome))
    }
}

impl Committed {
    pub fn answer(self) {
        for Write { records, done } in self.0 {
            let _ = done.send(match &self.1 {
                Ok(()) => Ok(records),
                Err(error) => Err(io::Error::new(error.kind(), error.to_string())),
            });
        }
    }
}
