//! The facts that a tenant's logs state. This module is pure: it has no disk, clock or runtime.
//!
//! The same [`Facts::apply`] takes in a line when the tenant is opened and when the line has just
//! become durable. A fact that can end records when it began and ended, so it can also be asked
//! about an earlier moment. Only [`crate::visibility`] knows who may see what.
//!
//! Facts hold numbers and hashes, and each line's place in its log. All text stays on disk.

mod answers;
mod apply;
mod corrections;
mod damage;
mod facts;
mod logs;
mod moment;
mod names;
mod periods;
mod posts;
mod reactions;
mod relations;
mod rows;
mod shares;
mod slots;
pub mod sorted;
pub mod table;
#[cfg(test)]
mod tests;
mod usage;

pub use facts::{Admission, Facts, Inference};
pub use moment::{LogLengths, Moment, Seq};
pub use names::{Names, Party};
pub use periods::Periods;
pub use relations::Relations;
pub use rows::{Change, Entry, Position, Share, SlotKey, Span};
pub use table::{AddressNo, EntryNo, ListNo, MemberNo, ShardNo, SlotNo, SubscriptionNo};
pub use usage::size_on_disk;
