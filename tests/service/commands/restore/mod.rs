//! These are the tests of `restore`.

mod drop_damaged;
mod mending;
mod rollback;
