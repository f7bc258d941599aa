//! The one way in which anything scarce is divided: among tenants, and within one among members.
//!
//! Two rules make it fair. Whoever holds least is served first. And whoever holds some must leave a
//! little free, in proportion to what they hold, so that a newcomer need not wait for a slow
//! holder. A lone requester can still take eight ninths.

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

/// The tenant and the member whose share of a budget a request uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Requester {
    tenant: u64,
    member: u64,
}

impl Requester {
    /// For what comes with no identity, such as a health check. It counts as one more tenant.
    pub const NOBODY: Self = Self { tenant: 0, member: 1 };

    pub fn of(member: &Member) -> Self {
        Self::within(&member.tenant, &member.account)
    }

    /// An upload has no identity, so those of about one size count as one tenant. A small one then
    /// does not wait behind large ones.
    pub fn of_upload(bytes: u64) -> Self {
        let class = u64::from((bytes / SMALL_BYTES as u64).checked_ilog(4).map_or(0, |it| it + 1));
        Self { tenant: 2 + 2 * class, member: 3 + 2 * class }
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
    /// An entry for each tenant and each member that holds something or is waiting.
    holders: HashMap<u64, Holder>,
    queues: HashMap<Requester, VecDeque<Waiter>>,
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
    granted: oneshot::Sender<Permit>,
}

/// A part of a budget, which goes back when it is dropped.
#[derive(Default)]
pub struct Permit {
    from: Option<(Budget, Requester)>,
    amount: usize,
}

impl State {
    fn holders(&self, requester: Requester) -> [Holder; 2] {
        [requester.tenant, requester.member]
            .map(|it| self.holders.get(&it).copied().unwrap_or_default())
    }

    fn update(&mut self, requester: Requester, change: impl Fn(&mut Holder)) {
        self.clock += 1;
        for key in [requester.tenant, requester.member] {
            let arrival = Holder { last_turn: self.clock, ..Holder::default() };
            let holder = self.holders.entry(key).or_insert(arrival);
            change(holder);
            if holder.held == 0 && holder.waiting == 0 {
                self.holders.remove(&key);
            }
        }
    }

    fn headroom(&self, requester: Requester) -> usize {
        self.holders(requester).iter().map(|it| it.held.div_ceil(HEADROOM)).sum()
    }

    fn fits(&self, requester: Requester, amount: usize) -> bool {
        amount + self.headroom(requester) <= self.free
    }

    fn grant(&mut self, requester: Requester, amount: usize) {
        let now = self.clock + 1;
        self.free -= amount;
        self.update(requester, |holder| {
            holder.held += amount;
            holder.last_turn = now;
        });
    }

    /// The requester to serve next. One who holds nothing keeps their place until their amount is
    /// free, so that small requests cannot starve a large one.
    fn next_in_line(&self) -> Option<Requester> {
        let is_in_line = |(requester, queue): &(&Requester, &VecDeque<Waiter>)| {
            self.headroom(**requester) == 0
                || queue[0].granted.is_closed()
                || self.fits(**requester, queue[0].amount)
        };
        let rank =
            |requester: &Requester| self.holders(*requester).map(|it| (it.held, it.last_turn));
        self.queues.iter().filter(is_in_line).map(|(requester, _)| *requester).min_by_key(rank)
    }

    /// Grants what can be granted now.
    fn serve(&mut self) -> Vec<(Requester, Waiter)> {
        let mut served = Vec::new();
        while let Some(requester) = self.next_in_line() {
            let Some(mut queue) = self.queues.remove(&requester) else { break };
            let waiter =
                queue.pop_front_if(|it| it.granted.is_closed() || self.fits(requester, it.amount));
            if !queue.is_empty() {
                self.queues.insert(requester, queue);
            }
            let Some(waiter) = waiter else { break };
            if self.fits(requester, waiter.amount) && !waiter.granted.is_closed() {
                self.grant(requester, waiter.amount);
                served.push((requester, waiter));
            }
            self.update(requester, |it| it.waiting -= 1);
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
    pub async fn take(&self, requester: Requester, amount: usize) -> Result<Permit> {
        if let Some(permit) = self.try_take(requester, amount) {
            return Ok(permit);
        }
        // It is boxed because most never wait, and should not carry its state.
        let waiting = Box::pin(tokio::time::timeout(QUEUE_WAIT, self.wait(requester, amount)));
        waiting.await.map_err(|_| self.busy())
    }

    pub async fn wait(&self, requester: Requester, amount: usize) -> Permit {
        /// A waiter who gives up may have been blocking smaller requests, so serve the queue again.
        struct ServeOthers<'a>(&'a Budget);
        impl Drop for ServeOthers<'_> {
            fn drop(&mut self) {
                self.0.change(|_| {});
            }
        }
        if let Some(permit) = self.try_take(requester, amount) {
            return permit;
        }
        let _afterwards = ServeOthers(self);
        // The channel closes only after this future has been dropped, so the default is never used.
        self.join_queue(requester, amount).await.unwrap_or_default()
    }

    /// Takes the amount only if it is free and nobody is ahead in the queue.
    pub fn try_take(&self, requester: Requester, amount: usize) -> Option<Permit> {
        let amount = amount.min(self.0.total);
        let mut state = self.0.state.lock();
        let is_next = !state.queues.contains_key(&requester) && state.next_in_line().is_none();
        (is_next && state.fits(requester, amount)).then(|| {
            state.grant(requester, amount);
            Permit { from: Some((self.clone(), requester)), amount }
        })
    }

    fn join_queue(&self, requester: Requester, amount: usize) -> oneshot::Receiver<Permit> {
        let (granted, grant) = oneshot::channel();
        let waiter = Waiter { amount: amount.min(self.0.total), granted };
        self.change(|state| {
            state.update(requester, |it| it.waiting += 1);
            state.queues.entry(requester).or_default().push_back(waiter);
        });
        grant
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.0.state.lock();
        change(&mut state);
        let served = state.serve();
        // If a waiter has gone, its permit is dropped here, and that locks the state again.
        drop(state);
        for (requester, Waiter { amount, granted }) in served {
            let _ = granted.send(Permit { from: Some((self.clone(), requester)), amount });
        }
    }
}

impl Permit {
    pub fn requester(&self) -> Requester {
        self.from.as_ref().map_or(Requester::NOBODY, |(_, requester)| *requester)
    }

    /// A few bytes need no permit, so that large requests and pages cannot crowd out small ones.
    pub fn covers_bytes(&self, bytes: usize) -> bool {
        bytes <= self.amount.max(SMALL_BYTES)
    }

    pub fn shrink_to(&mut self, amount: usize) {
        let spare = self.amount.saturating_sub(amount);
        if let Some((budget, requester)) = self.from.as_ref().filter(|_| spare > 0) {
            self.amount = amount;
            budget.change(|state| {
                state.free += spare;
                state.update(*requester, |it| it.held -= spare);
            });
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[cfg(test)]
mod tests;
