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
pub struct Claimant {
    tenant: u64,
    member: u64,
}

impl Claimant {
    /// For what comes with no identity, such as an upload. It counts as one more tenant.
    pub const NOBODY: Self = Self { tenant: 0, member: 1 };

    pub fn of(member: &Member) -> Self {
        Self::within(&member.tenant, &member.account)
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
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    free: usize,
    /// Of tenants and of members alike. There is one only while it holds or waits.
    accounts: HashMap<u64, Account>,
    queues: HashMap<Claimant, VecDeque<Waiter>>,
    clock: u64,
}

#[derive(Clone, Copy, Default)]
struct Account {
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
    from: Option<(Budget, Claimant)>,
    amount: usize,
}

impl Ledger {
    fn accounts(&self, claimant: Claimant) -> [Account; 2] {
        [claimant.tenant, claimant.member]
            .map(|it| self.accounts.get(&it).copied().unwrap_or_default())
    }

    fn update(&mut self, claimant: Claimant, change: impl Fn(&mut Account)) {
        self.clock += 1;
        for key in [claimant.tenant, claimant.member] {
            let arrival = Account { last_turn: self.clock, ..Account::default() };
            let account = self.accounts.entry(key).or_insert(arrival);
            change(account);
            if account.held == 0 && account.waiting == 0 {
                self.accounts.remove(&key);
            }
        }
    }

    fn headroom(&self, claimant: Claimant) -> usize {
        self.accounts(claimant).iter().map(|account| account.held.div_ceil(HEADROOM)).sum()
    }

    fn fits(&self, claimant: Claimant, amount: usize) -> bool {
        amount + self.headroom(claimant) <= self.free
    }

    fn grant(&mut self, claimant: Claimant, amount: usize) {
        let now = self.clock + 1;
        self.free -= amount;
        self.update(claimant, |it| (it.held, it.last_turn) = (it.held + amount, now));
    }

    /// Whose turn it is. One who holds nothing keeps their place until there is room for them,
    /// so that small requests cannot starve a large one.
    fn next_in_line(&self) -> Option<Claimant> {
        let is_in_line = |(claimant, queue): &(&Claimant, &VecDeque<Waiter>)| {
            self.headroom(**claimant) == 0
                || queue[0].granted.is_closed()
                || self.fits(**claimant, queue[0].amount)
        };
        let rank = |claimant: &Claimant| self.accounts(*claimant).map(|it| (it.held, it.last_turn));
        self.queues.iter().filter(is_in_line).map(|(claimant, _)| *claimant).min_by_key(rank)
    }

    /// Grants what can be granted now.
    fn serve(&mut self) -> Vec<(Claimant, Waiter)> {
        let mut served = Vec::new();
        while let Some(claimant) = self.next_in_line() {
            let Some(mut queue) = self.queues.remove(&claimant) else { break };
            let waiter =
                queue.pop_front_if(|it| it.granted.is_closed() || self.fits(claimant, it.amount));
            if !queue.is_empty() {
                self.queues.insert(claimant, queue);
            }
            let Some(waiter) = waiter else { break };
            if self.fits(claimant, waiter.amount) && !waiter.granted.is_closed() {
                self.grant(claimant, waiter.amount);
                served.push((claimant, waiter));
            }
            self.update(claimant, |account| account.waiting -= 1);
        }
        served
    }
}

impl Budget {
    pub fn new(what: &'static str, total: usize) -> Self {
        let ledger = Mutex::new(Ledger { free: total, ..Ledger::default() });
        Self(Arc::new(Shared { what, total, ledger }))
    }

    pub fn busy(&self) -> Error {
        Error::Busy(self.0.what)
    }

    /// Waits in turn for most of the time that the proxy allows, and then gives up.
    pub async fn take(&self, claimant: Claimant, amount: usize) -> Result<Portion> {
        tokio::time::timeout(QUEUE_WAIT, self.wait(claimant, amount)).await.map_err(|_| self.busy())
    }

    pub async fn wait(&self, claimant: Claimant, amount: usize) -> Portion {
        /// One who stops waiting may have kept their place ahead of others who would fit.
        struct ServeOthers<'a>(&'a Budget);
        impl Drop for ServeOthers<'_> {
            fn drop(&mut self) {
                self.0.change(|_| {});
            }
        }
        if let Some(portion) = self.try_take(claimant, amount) {
            return portion;
        }
        let _afterwards = ServeOthers(self);
        // The ledger drops a waiter unanswered only once nobody listens.
        self.join_queue(claimant, amount).await.unwrap_or_default()
    }

    /// It never overtakes somebody whose turn it is.
    pub fn try_take(&self, claimant: Claimant, amount: usize) -> Option<Portion> {
        let (amount, mut ledger) = (amount.min(self.0.total), self.0.ledger.lock());
        let is_next = !ledger.queues.contains_key(&claimant) && ledger.next_in_line().is_none();
        (is_next && ledger.fits(claimant, amount)).then(|| {
            ledger.grant(claimant, amount);
            Portion { from: Some((self.clone(), claimant)), amount }
        })
    }

    fn join_queue(&self, claimant: Claimant, amount: usize) -> oneshot::Receiver<Portion> {
        let (granted, grant) = oneshot::channel();
        let waiter = Waiter { amount: amount.min(self.0.total), granted };
        self.change(|ledger| {
            ledger.update(claimant, |account| account.waiting += 1);
            ledger.queues.entry(claimant).or_default().push_back(waiter);
        });
        grant
    }

    fn change(&self, change: impl FnOnce(&mut Ledger)) {
        let mut ledger = self.0.ledger.lock();
        change(&mut ledger);
        let served = ledger.serve();
        // A portion that nobody takes is dropped, which locks the ledger again.
        drop(ledger);
        for (claimant, Waiter { amount, granted }) in served {
            let _ = granted.send(Portion { from: Some((self.clone(), claimant)), amount });
        }
    }
}

impl Portion {
    pub fn claimant(&self) -> Claimant {
        self.from.as_ref().map_or(Claimant::NOBODY, |(_, claimant)| *claimant)
    }

    /// A few bytes need no portion, so that large requests and pages cannot crowd out small ones.
    pub fn covers_bytes(&self, bytes: usize) -> bool {
        bytes <= self.amount.max(SMALL_BYTES)
    }

    pub fn shrink_to(&mut self, amount: usize) {
        let spare = self.amount.saturating_sub(amount);
        if let Some((budget, claimant)) = self.from.as_ref().filter(|_| spare > 0) {
            self.amount = amount;
            budget.change(|ledger| {
                ledger.free += spare;
                ledger.update(*claimant, |account| account.held -= spare);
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
