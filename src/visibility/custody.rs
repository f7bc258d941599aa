//! What the operator is told of who can see a post. It asks the same rule as every read.

use serde::Serialize;

use super::{Sight, View};
use crate::reduce::EntryNo;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Access {
    Own,
    Visible,
    /// A human who can read it, and has not let it through to their agent.
    Held,
}

impl View<'_> {
    /// `None` unless some read would give the caller this version's content.
    pub fn access(self, version: EntryNo) -> Option<Access> {
        match self.sight(version) {
            Sight::Own => Some(Access::Own),
            sight if !self.reaches(sight) || self.index.is_withdrawn(version) => None,
            Sight::Held => Some(Access::Held),
            _ => Some(Access::Visible),
        }
    }
}
