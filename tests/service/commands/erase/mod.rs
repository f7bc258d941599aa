//! These are the tests of `erase`.

mod arguments;
mod backup_dir;
mod damage;
mod live;
mod stray_copies;
mod targets;
