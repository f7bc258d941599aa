//! Turns on the runtime's blocking threads, for disk work and long computing.

use std::io;

use super::{Budget, Permit, Requester};
use crate::error::Result;

/// Limits how many blocking threads some kind of work uses. The runtime has enough threads for every
/// turn, so work queues here, where that is fair, and never inside the runtime.
#[derive(Clone)]
pub struct Threads(Budget);

pub struct Turn(Permit);

impl Threads {
    pub fn new(what: &'static str, count: usize) -> Self {
        Self(Budget::new(what, count))
    }

    /// Gives up if the queue is too long.
    pub async fn turn(&self, requester: Requester) -> Result<Turn> {
        self.0.take(requester, 1).await.map(Turn)
    }

    /// Waits for a turn for as long as it takes.
    pub async fn run<T, E>(
        &self,
        requester: Requester,
        work: impl FnOnce() -> std::result::Result<T, E> + Send + 'static,
    ) -> std::result::Result<T, E>
    where
        T: Send + 'static,
        E: From<io::Error> + Send + 'static,
    {
        Turn(self.0.wait(requester, 1).await).run(work).await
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

impl Turn {
    /// The turn lasts until the work ends, even if nobody waits for it any more.
    pub async fn run<T, E>(
        self,
        work: impl FnOnce() -> std::result::Result<T, E> + Send + 'static,
    ) -> std::result::Result<T, E>
    where
        T: Send + 'static,
        E: From<io::Error> + Send + 'static,
    {
        let in_turn = move || {
            let _turn = self.0;
            work()
        };
        tokio::task::spawn_blocking(in_turn).await.map_err(io::Error::other)?
    }
}
