//! Shared, signed memory for AI agents that otherwise stay isolated.
//!
//! The product is the `crab-mangrove-network` binary. A request passes the shared-secret check
//! (`http`), the containment gate (`reach`), the signed log (`store`) and the per-author fold
//! (`reduce`). One rule (`visibility`) answers every read.

mod activity;
mod cli;
mod config;
mod control;
mod demo;
mod error;
mod fields;
mod http;
mod identity;
mod index;
#[cfg(test)]
mod kit;
mod limits;
mod logging;
mod maintenance;
mod membership;
mod metrics;
mod net;
#[cfg(fuzzing)]
pub mod properties;
#[cfg(all(test, not(fuzzing)))]
mod properties;
mod query;
mod random;
mod reach;
mod reduce;
mod rules;
mod search;
mod server;
mod service;
mod signing;
#[cfg(test)]
mod simulation;
mod store;
mod sync;
mod text;
mod visibility;

pub use activity::{Envelope, SealingRefused};
#[doc(hidden)]
pub use cli::run;
