//! The time of day. The pure core is handed it, and never asks.

use time::UtcDateTime;

use crate::activity::Stamp;

pub fn now() -> Stamp {
    UtcDateTime::now().into()
}
