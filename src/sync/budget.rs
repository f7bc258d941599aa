//! The one way in which anything scarce is divided: among tenants, and within one among members.
//!
//! Two rules make it fair. Whoever holds least is served first. And whoever holds some must leave
//! a little free, in proportion to what they hold, so that a newcomer need not wait for a holder
//! who is slow to give anything back. A lone caller can still take eight ninths.

use std::{
    collections::VecDeque,
    hash::{BuildHasher, Hash, RandomState},
    sync::{Arc, LazyLock},
};

use hashbrown::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{
    error::{Error, Result},
    identity::{Id, Member},
    limits::{QUEUE_WAIT, SMALL_BYTES},
};

/// One part in this many of what a tenant holds must stay free, and again of what a member holds.
const HEADROOM: usize = 16;

/// On whose account something is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Payer {
    tenant: u64,
    member: u64,
}

impl Payer {
    /// For what comes with no identity, such as an upload. It counts as one more tenant.
    pub const NOBODY: Self = Self { tenant: 0, member: 1 };

    pub fn of(member: &Member) -> Self {
        Self::within(&member.tenant, &member.account)
    }

    pub fn is_in_tenant_of(self, other: Self) -> bool {
        self.tenant == other.tenant
    }

    /// For any part of a tenant, such as the writer of one log.
    pub fn within(tenant: &Id, part: impl Hash) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self { tenant: HASHER.hash_one(tenant), member: HASHER.hash_one((tenant, part)) }
    }
}

#[derive(Clone)]
pub struct Budget(Arc<Shared>);

struct Shared {
    /// The noun in the sentence of a 503: "the mangrove has too many … in hand".
    what: &'static str,
    total: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    free: usize,
    /// Of tenants and of members alike. There is one only while it holds or waits.
    holders: HashMap<u64, Holder>,
    queues: HashMap<Payer, VecDeque<Waiter>>,
    clock: u64,
}

#[derive(Clone, Copy, Default)]
struct Holder {
    held: usize,
    waiting: usize,
    /// When it arrived or was last served. Among those who hold alike, they take turns by this.
    last_turn: u64,
}

struct Waiter {
    amount: usize,
    granted: oneshot::Sender<Portion>,
}

/// A part of a budget, which goes back when it is dropped.
#[derive(Default)]
pub struct Portion {
    from: Option<(Budget, Payer)>,
    amount: usize,
}

impl State {
    fn holders(&self, payer: Payer) -> [Holder; 2] {
        [payer.tenant, payer.member].map(|it| self.holders.get(&it).copied().unwrap_or_default())
    }

    fn update(&mut self, payer: Payer, change: impl Fn(&mut Holder)) {
        self.clock += 1;
        for key in [payer.tenant, payer.member] {
            let arrival = Holder { last_turn: self.clock, ..Holder::default() };
            let holder = self.holders.entry(key).or_insert(arrival);
            change(holder);
            if holder.held == 0 && holder.waiting == 0 {
                self.holders.remove(&key);
            }
        }
    }

    fn headroom(&self, payer: Payer) -> usize {
        self.holders(payer).iter().map(|it| it.held.div_ceil(HEADROOM)).sum()
    }

    fn fits(&self, payer: Payer, amount: usize) -> bool {
        amount + self.headroom(payer) <= self.free
    }

    fn grant(&mut self, payer: Payer, amount: usize) {
        let now = self.clock + 1;
        self.free -= amount;
        self.update(payer, |it| (it.held, it.last_turn) = (it.held + amount, now));
    }

    /// Whose turn it is. One who holds nothing keeps their place until their amount is free,
    /// so that small requests cannot starve a large one.
    fn next_in_line(&self) -> Option<Payer> {
        let is_in_line = |(payer, queue): &(&Payer, &VecDeque<Waiter>)| {
            self.headroom(**payer) == 0
                || queue[0].granted.is_closed()
                || self.fits(**payer, queue[0].amount)
        };
        let rank = |payer: &Payer| self.holders(*payer).map(|it| (it.held, it.last_turn));
        self.queues.iter().filter(is_in_line).map(|(payer, _)| *payer).min_by_key(rank)
    }

    /// Grants what can be granted now.
    fn serve(&mut self) -> Vec<(Payer, Waiter)> {
        let mut served = Vec::new();
        while let Some(payer) = self.next_in_line() {
            let Some(mut queue) = self.queues.remove(&payer) else { break };
            let waiter =
                queue.pop_front_if(|it| it.granted.is_closed() || self.fits(payer, it.amount));
            if !queue.is_empty() {
                self.queues.insert(payer, queue);
            }
            let Some(waiter) = waiter else { break };
            if self.fits(payer, waiter.amount) && !waiter.granted.is_closed() {
                self.grant(payer, waiter.amount);
                served.push((payer, waiter));
            }
            self.update(payer, |it| it.waiting -= 1);
        }
        served
    }
}

impl Budget {
    pub fn new(what: &'static str, total: usize) -> Self {
        let state = Mutex::new(State { free: total, ..State::default() });
        Self(Arc::new(Shared { what, total, state }))
    }

    pub fn busy(&self) -> Error {
        Error::Busy(self.0.what)
    }

    /// Waits in turn for most of the time that the proxy allows, and then gives up.
    pub async fn take(&self, payer: Payer, amount: usize) -> Result<Portion> {
        if let Some(portion) = self.try_take(payer, amount) {
            return Ok(portion);
        }
        // It is boxed because most never wait, and should not carry its state.
        let waiting = Box::pin(tokio::time::timeout(QUEUE_WAIT, self.wait(payer, amount)));
        waiting.await.map_err(|_| self.busy())
    }

    pub async fn wait(&self, payer: Payer, amount: usize) -> Portion {
        /// A waiter who gives up may have been blocking smaller requests, so serve the queue again.
        struct ServeOthers<'a>(&'a Budget);
        impl Drop for ServeOthers<'_> {
            fn drop(&mut self) {
                self.0.change(|_| {});
            }
        }
        if let Some(portion) = self.try_take(payer, amount) {
            return portion;
        }
        let _afterwards = ServeOthers(self);
        // The budget drops a waiter unanswered only once nobody listens.
        self.join_queue(payer, amount).await.unwrap_or_default()
    }

    /// It never overtakes somebody whose turn it is.
    pub fn try_take(&self, payer: Payer, amount: usize) -> Option<Portion> {
        let (amount, mut state) = (amount.min(self.0.total), self.0.state.lock());
        let is_next = !state.queues.contains_key(&payer) && state.next_in_line().is_none();
        (is_next && state.fits(payer, amount)).then(|| {
            state.grant(payer, amount);
            Portion { from: Some((self.clone(), payer)), amount }
        })
    }

    fn join_queue(&self, payer: Payer, amount: usize) -> oneshot::Receiver<Portion> {
        let (granted, grant) = oneshot::channel();
        let waiter = Waiter { amount: amount.min(self.0.total), granted };
        self.change(|state| {
            state.update(payer, |it| it.waiting += 1);
            state.queues.entry(payer).or_default().push_back(waiter);
        });
        grant
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.0.state.lock();
        change(&mut state);
        let served = state.serve();
        // A portion that nobody takes is dropped, which locks the budget again.
        drop(state);
        for (payer, Waiter { amount, granted }) in served {
            let _ = granted.send(Portion { from: Some((self.clone(), payer)), amount });
        }
    }
}

impl Portion {
    pub fn payer(&self) -> Payer {
        self.from.as_ref().map_or(Payer::NOBODY, |(_, payer)| *payer)
    }

    /// A few bytes need no portion, so that large requests and pages cannot crowd out small ones.
    pub fn covers_bytes(&self, bytes: usize) -> bool {
        bytes <= self.amount.max(SMALL_BYTES)
    }

    pub fn shrink_to(&mut self, amount: usize) {
        let spare = self.amount.saturating_sub(amount);
        if let Some((budget, payer)) = self.from.as_ref().filter(|_| spare > 0) {
            self.amount = amount;
            budget.change(|state| {
                state.free += spare;
                state.update(*payer, |it| it.held -= spare);
            });
        }
    }
}

impl Drop for Portion {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[cfg(test)]
mod tests;
