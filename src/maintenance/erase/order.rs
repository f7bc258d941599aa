//! What the operator has asked to erase.

use crate::{activity::Stamp, identity::Id, maintenance::OnLoss, reduce::Admission};

#[derive(Clone)]
pub enum Target {
    /// By an object or activity id.
    Post(String),
    Account(Id),
    Tenant(Id),
    RevokedBefore(Stamp),
    ReplacedBefore(Stamp),
}

#[derive(Clone)]
pub struct Order {
    pub target: Target,
    pub reason: String,
    /// Whether to give up damaged lines, which may hold the text, and lost keys, which cannot sign.
    pub on_loss: OnLoss,
    /// The admission setting, which decides which versions are still somebody's claim.
    pub admission: Admission,
}
