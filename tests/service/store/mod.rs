//! These tests are about the store's files, and what the service makes of them when it opens them.

mod crashes;
mod damage;
mod disk_faults;
mod edited_logs;
mod encryption;
mod format;
mod links_and_litter;
mod lost_lines;
mod opening_a_log;
mod release_1_0;
mod signing_keys;
