//! The operator's commands on a whole store, such as `backup` and `erase`. They use blocking I/O.

mod backup;
mod backup_dir;
mod convert;
mod erase;
mod export;
mod gc;
mod inspect;
mod job;
mod manifest;
mod parallel;
mod report;
mod restore;
mod sides;
mod survey;
mod task;
mod usage;
mod verify;

pub use backup_dir::LAST_BACKUP;
pub use convert::Conversion;
pub use erase::{Order, Target};
pub use gc::{Sweep, is_old};
pub use job::Job;
pub use report::{Progress, Report};
pub use task::{OnLoss, REPORTS, Serving, Site, Task, require_store};
