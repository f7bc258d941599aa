//! Sharing the machine: budgets that are divided fairly, turns on threads, and locks by key.

mod budget;
mod locks;
mod threads;

pub use budget::{Budget, Claimant, Portion};
pub use locks::{Locks, Swept};
pub use threads::Threads;
