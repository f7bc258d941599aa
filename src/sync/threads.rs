//! Turns on the runtime's blocking threads, for disk work and long computing.

use std::io;

use super::{Budget, Permit, Requester};

/// Runs work on a blocking thread at once. A member's work must hold a turn of [`Threads`] first.
pub async fn blocking<T, E>(work: impl FnOnce() -> Result<T, E> + Send + 'static) -> Result<T, E>
where
    T: Send + 'static,
    E: From<io::Error> + Send + 'static,
{
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other)?
}

/// A budget of blocking threads. The runtime has enough threads for every turn, so work queues
/// here, where that is fair, and never inside the runtime.
#[derive(Clone)]
pub struct Threads(Budget);

impl Threads {
    pub fn new(what: &'static str, count: usize) -> Self {
        Self(Budget::new(what, count))
    }

    /// Gives up if the queue is too long. Keep the permit until the work has ended.
    pub async fn turn(&self, requester: Requester) -> crate::error::Result<Permit> {
        self.0.take(requester, 1).await
    }

    /// Waits for a turn for as long as it takes. The turn lasts until the work ends, even if nobody
    /// waits for it any more.
    pub async fn run<T: Send + 'static, E: From<io::Error> + Send + 'static>(
        &self,
        requester: Requester,
        work: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let turn = self.0.wait(requester, 1).await;
        let in_turn = move || {
            let _turn = turn;
            work()
        };
        blocking(in_turn).await
    }

    /// Runs work that nobody waits for, and then `afterwards` once its turn has been given back.
    pub fn spawn(
        &self,
        requester: Requester,
        work: impl FnOnce() + Send + 'static,
        afterwards: impl FnOnce() + Send + 'static,
    ) {
        let start = |turn: Permit| {
            tokio::task::spawn_blocking(move || {
                work();
                drop(turn);
                afterwards();
            })
        };
        match self.0.try_take(requester, 1) {
            Some(turn) => drop(start(turn)),
            None => {
                let turns = self.0.clone();
                tokio::spawn(async move { drop(start(turns.wait(requester, 1).await)) });
            }
        }
    }
}
