//! Group commit: the writes that wait for a shard's one writer.
//!
//! Signatures are verified in groups, which is cheaper. The request that fills a group verifies it,
//! which spreads the work over the cores. The writer verifies any writes left over.

use std::{
    io, mem,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::oneshot;

use crate::{
    error::Result,
    limits::KIB,
    signing::{Signed, Verified},
};

/// Enough writes to share the cost of a sync, and few enough to verify in about a millisecond.
const GROUP: usize = 28;
/// The writer verifies any group larger than this, so that hashing does not stall an async worker.
const GROUP_BYTES: usize = 256 * KIB;
/// With this many writes in flight the queue is crowded, and the writer waits for a full group. One
/// group can then be signed while another is synced, so CPU is the limit. With fewer writes,
/// waiting would leave the cores idle.
const CROWD: usize = 40;
/// How long the queue counts as crowded after it last had that many writes. The writer waits no
/// longer than this.
const CROWD_MEMORY: Duration = Duration::from_millis(5);

type Outcome = Result<Vec<Signed>>;

pub struct Queued {
    lines: Vec<Signed>,
    done: oneshot::Sender<Outcome>,
    _in_flight: Arc<()>,
}

impl AsRef<[Signed]> for Queued {
    fn as_ref(&self) -> &[Signed] {
        &self.lines
    }
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    group_filled: Condvar,
    /// Each queued write holds a clone, so the reference count is the number of writes in flight.
    in_flight: Arc<()>,
}

#[derive(Default)]
struct State {
    waiting: Batch,
    has_writer: bool,
    crowded_until: Option<Instant>,
}

#[derive(Default)]
pub struct Batch {
    unverified: Vec<Queued>,
    verified: Verified<Queued>,
}

impl Queue {
    /// Queues a write, and calls `start_writer` unless a writer is running.
    pub fn push(
        &self,
        lines: Vec<Signed>,
        start_writer: impl FnOnce(),
    ) -> io::Result<oneshot::Receiver<Outcome>> {
        let (done, outcome) = oneshot::channel();
        let write = Queued { lines, done, _in_flight: self.in_flight.clone() };
        let mut state = self.state.lock();
        if Arc::strong_count(&self.in_flight) > CROWD {
            state.crowded_until = Some(Instant::now() + CROWD_MEMORY);
        }
        let group = &mut state.waiting.unverified;
        group.push(write);
        if group.len() == GROUP {
            let lines = group.iter().flat_map(Queued::as_ref).map(Signed::line);
            if lines.map(<[u8]>::len).sum::<usize>() <= GROUP_BYTES {
                let group = mem::take(group);
                let verified = MutexGuard::unlocked(&mut state, || Verified::check(group))?;
                state.waiting.verified.join(verified);
            }
            self.group_filled.notify_one();
        }
        let has_writer = mem::replace(&mut state.has_writer, true);
        drop(state);
        if !has_writer {
            start_writer();
        }
        Ok(outcome)
    }

    /// Takes the next batch. While the queue is crowded, it first waits for a group to fill.
    pub fn take(&self) -> Batch {
        let mut state = self.state.lock();
        if let Some(deadline) = state.crowded_until {
            let has_no_group = |it: &mut State| !it.waiting.has_full_group();
            self.group_filled.wait_while_until(&mut state, has_no_group, deadline);
        }
        let Batch { unverified, verified } = &mut state.waiting;
        // If verified groups are ready, the unfinished group is left for the next batch.
        let unverified = if verified.is_empty() { mem::take(unverified) } else { Vec::new() };
        Batch { unverified, verified: mem::take(verified) }
    }

    /// Whether writes are waiting. If not, the writer must end, and the next write starts another.
    pub fn needs_writer_still(&self) -> bool {
        let mut state = self.state.lock();
        state.has_writer = !state.waiting.is_empty();
        state.has_writer
    }
}

impl Batch {
    fn is_empty(&self) -> bool {
        self.unverified.is_empty() && self.verified.is_empty()
    }

    fn has_full_group(&self) -> bool {
        !self.verified.is_empty() || self.unverified.len() >= GROUP
    }

    /// Stores with `append` the writes that `give_room` accepts, and answers every write. If a
    /// signature fails to verify, the whole batch is dropped, which its callers see as an error.
    pub fn commit(
        mut self,
        give_room: impl FnOnce(&[Queued]) -> io::Result<Vec<Result<()>>>,
        append: impl FnOnce(&Verified<Queued>) -> io::Result<()>,
    ) {
        // Another thread may have taken all that was waiting, to verify it.
        if self.is_empty() {
            return;
        }
        match Verified::check(self.unverified) {
            Ok(verified) => self.verified.join(verified),
            Err(error) => return tracing::error!(%error, "dropped a batch"),
        }
        let outcome = give_room(self.verified.writes()).and_then(|answers| {
            let mut is_refused = answers.iter().map(Result::is_err);
            let refused = self.verified.refuse(|_| is_refused.next() == Some(true));
            for (write, error) in
                refused.into_iter().zip(answers.into_iter().filter_map(Result::err))
            {
                let _ = write.done.send(Err(error));
            }
            if self.verified.is_empty() { Ok(()) } else { append(&self.verified) }
        });
        self.verified.into_writes().into_iter().for_each(|write| write.answer(&outcome));
    }
}

impl Queued {
    fn answer(self, outcome: &io::Result<()>) {
        let _ = self.done.send(match outcome {
            Ok(()) => Ok(self.lines),
            Err(error) => Err(io::Error::new(error.kind(), error.to_string()).into()),
        });
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    /// Queues a write, and also returns whether a writer had to be started.
    fn push(queue: &Queue, bytes: usize) -> (oneshot::Receiver<Outcome>, bool) {
        let mut started = false;
        (queue.push(vec![Signed::example(bytes)], || started = true).unwrap(), started)
    }

    fn room_for_all(writes: &[Queued]) -> io::Result<Vec<Result<()>>> {
        Ok(writes.iter().map(|_| Ok(())).collect())
    }

    fn with_writes(count: usize, bytes: usize) -> Queue {
        let queue = Queue::default();
        (0..count).for_each(|_| drop(push(&queue, bytes)));
        queue
    }

    /// Commits batches until the queue is empty, and returns their sizes.
    fn write_all(queue: &Queue) -> Vec<usize> {
        let mut sizes = Vec::new();
        while queue.needs_writer_still() {
            queue.take().commit(room_for_all, |verified| {
                sizes.push(verified.lines().count());
                Ok(())
            });
        }
        sizes
    }

    #[test]
    fn there_is_one_writer_while_anything_waits() {
        let queue = Queue::default();
        for _ in 0..2 {
            assert_eq!([(); 3].map(|()| push(&queue, 1).1), [true, false, false]);
            assert_eq!(write_all(&queue), [3]);
        }
    }

    #[test]
    fn full_groups_go_first_and_the_last_of_a_crowd_is_not_left_behind() {
        let queue = with_writes(2 * GROUP + 3, 1);
        assert!(queue.state.lock().crowded_until.is_some());
        assert_eq!(write_all(&queue), [2 * GROUP, 3]);
    }

    #[test]
    fn writes_that_have_been_answered_make_no_crowd() {
        let queue = with_writes(CROWD - 1, 1);
        write_all(&queue);
        push(&queue, 1);
        assert_eq!(queue.state.lock().crowded_until, None);
    }

    #[test]
    fn in_a_crowd_the_writer_waits_until_a_group_of_any_weight_is_full() {
        for bytes in [1, GROUP_BYTES / GROUP] {
            let queue = with_writes(1, bytes);
            let deadline = Instant::now() + Duration::from_secs(30);
            queue.state.lock().crowded_until = Some(deadline);
            let batch = thread::scope(|scope| {
                let writer = scope.spawn(|| queue.take());
                for _ in 1..GROUP {
                    thread::sleep(Duration::from_millis(1));
                    push(&queue, bytes);
                }
                writer.join().unwrap()
            });
            assert!(Instant::now() < deadline, "nothing woke the writer");
            let sizes = (batch.verified.lines().count(), batch.unverified.len());
            assert_eq!(sizes, if bytes == 1 { (GROUP, 0) } else { (0, GROUP) });
        }
    }

    #[test]
    fn a_failed_append_fails_each_write_with_its_cause() {
        let queue = Queue::default();
        let outcomes = [(); 3].map(|()| push(&queue, 1).0);
        queue.take().commit(room_for_all, |_| Err(io::ErrorKind::StorageFull.into()));
        for mut outcome in outcomes {
            assert!(outcome.try_recv().unwrap().is_err_and(|error| error.is_for_lack_of_room()));
        }
    }
}
