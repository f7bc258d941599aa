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
mod histories;
mod load;
mod maintenance;
mod openapi;
mod reach;
mod release;
mod retries;
mod root;
mod sealing;
mod sharing;
mod store;
mod support;
