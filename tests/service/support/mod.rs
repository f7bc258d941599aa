//! These helpers run the real binary on loopback, with a real store and a stand-in for the proxy.

mod backups;
mod caller;
mod commands;
mod files;
pub mod http;
mod load;
mod logs;
mod memory;
mod metrics;
mod narrowing;
mod process;
pub mod proxy;
mod recorded;
mod tmpfs;
mod world;

use std::{
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use sha2::{Digest, Sha256};

pub use backups::*;
pub use caller::{Caller, Post, awkward_text, entries, merged, texts};
pub use commands::*;
pub use files::*;
pub use http::{Connection, JSON_ROUTES, Reply, TOKEN};
pub use load::*;
pub use logs::{go_escaped, go_json};
pub use memory::Memory;
pub use metrics::*;
pub use narrowing::*;
pub use process::*;
pub use recorded::*;
pub use tmpfs::Tmpfs;
pub use world::World;

pub const BINARY: &str = env!("CARGO_BIN_EXE_crab-mangrove-network");
pub const SUBSCRIPTION: &str = "mangrove:group:subscription:s1";
pub const TENANT: &str = "mangrove:group:tenant:t1";
pub const SHARD: &str = "log/t1/s1.jsonl";
/// The checksums of the lines of that log.
pub const SHARD_RECORD: &str = "checked/t1/s1.jsonl.sums";
pub const MIB: usize = 1 << 20;

/// Makes two tests of each function: one on a plain store, and one on a sealed store.
macro_rules! in_both_modes {
    ($($test:ident),* $(,)?) => {
        mod plain { $(#[test] fn $test() { super::$test(&$crate::support::World::started(false)) })* }
        mod sealed { $(#[test] fn $test() { super::$test(&$crate::support::World::started(true)) })* }
    };
}
pub(crate) use in_both_modes;

/// The number in an environment variable, for long runs.
pub fn rounds(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect(variable))
}

#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(3));
    }
}

/// The bound shrinks from round to round, so that on any machine some kills come early enough.
pub fn kill_delay(random: &mut fastrand::Rng, round: u64) -> Duration {
    Duration::from_micros(random.u64(..=64_000 >> (2 * (round % 5))))
}

/// In lower-case hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    base16ct::lower::encode_string(&Sha256::digest(bytes))
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}
