//! These are the tests of `backup`.

mod after_erase;
mod backup_dir;
mod copying;
mod damage;
