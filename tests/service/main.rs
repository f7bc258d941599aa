//! The real binary, over real sockets and real files.

mod boot;
mod bounds;
mod claims;
mod control;
mod crashes;
mod delivery;
mod door;
mod files;
mod finding;
mod governing;
mod histories;
mod inbox;
mod keeping;
mod load;
mod maintenance;
mod openapi;
mod operating;
mod reach;
mod release;
mod retries;
mod revoking;
mod root;
mod sealing;
mod sharing;
mod store;
mod support;
