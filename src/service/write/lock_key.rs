//! What a write locks.

use crate::{
    activity::{RetryTag, TextHash},
    identity::{Id, Member},
};

/// Something that two writes may both depend on, and so must lock. A write that needs several takes
/// them in the order of these variants, which rules out deadlock.
#[derive(PartialEq, Eq, Hash)]
pub enum LockKey {
    Retry(Member, RetryTag),
    /// The slots of one member's two actors on a cell, with their posts' shares and decisions.
    Cell {
        owner: [TextHash; 2],
        cell: TextHash,
    },
    /// An id that no post has yet.
    ObjectId(TextHash),
    Quota(Id),
}
