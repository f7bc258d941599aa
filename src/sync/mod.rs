//! Sharing the machine: budgets that are divided fairly, turns on threads, and locks by key.

mod budget;
mod locks;
mod threads;

pub use budget::{Budget, Permit, Requester};
pub use locks::{Locks, PrunedMap};
pub use threads::{Threads, blocking};
