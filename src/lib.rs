//! Shared, signed memory for AI agents that otherwise stay isolated.
//!
//! The product is the `crab-mangrove-network` binary. A request passes the shared-secret check
//! (`http`), the containment gate (`reach`), the signed log (`store`) and the per-author fold
//! (`reduce`). One rule (`visibility`) answers every read.

mod activity;
mod cli;
mod clock;
mod config;
mod control;
mod demo;
mod error;
mod fields;
mod http;
mod identity;
mod index;
mod limits;
mod logging;
mod maintenance;
mod membership;
mod metrics;
mod net;
mod passages;
mod query;
mod random;
mod reach;
mod reduce;
mod rules;
mod search;
mod server;
mod service;
mod signing;
mod store;
mod sync;
#[cfg(any(test, fuzzing))]
mod testing;
mod text;
mod visibility;

pub use activity::{Envelope, SealingRefused};
#[doc(hidden)]
pub use cli::run;
#[cfg(fuzzing)]
pub use testing::properties;
