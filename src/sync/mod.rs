//! Sharing the machine: budgets that are divided fairly, turns on threads, and locks by key.

mod budget;
mod finishing;
mod locks;
mod threads;

pub use budget::{Budget, Payer, Portion};
pub use finishing::Finishing;
pub use locks::{Locks, Swept};
pub use threads::Threads;
