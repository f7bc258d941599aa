//! HTTP plumbing that knows nothing of the mangrove's routes.

mod body;
mod client;
mod listener;
mod peer;

pub use body::{Inbound, Outbound};
pub use client::Client;
pub use listener::{Handler, Listener};
pub use peer::Peer;
