//! Who sees what, in the language of [`crate::kit`].

mod changes;
mod lists;
mod properties;
mod shown;
mod sight;
mod steps;
mod tombstones;
