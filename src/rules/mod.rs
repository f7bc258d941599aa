//! What each verb may do: the table in `.specs/rules.md`, with a function for each row.
//!
//! A rule looks at the caller's view and returns a refusal or an [`Authorized`], which nothing else
//! can make and which signing demands. No rule waits, locks or reads a clock.

pub mod command;
mod files;
mod govern;
mod inbox;
mod publish;
mod quota;
mod react;
mod revoke;
mod share;
#[cfg(test)]
mod tests;

pub use files::{FileGrant, Upload, fetch, fetch_of_claim};
pub use govern::{accept_at_source, decide, post_to_decide};
pub use inbox::{Dismissal, admit, dismiss, dismiss_all, dismissal};
pub use publish::{compose, publish};
pub use quota::{within_quota, within_share};
pub use react::{block_of_a_member, react, relate};
pub use revoke::revoke;
pub use share::{announce, repeated_unshare, share, unshare};

use crate::{
    activity::{Activity, ActivityId, Decision, Intent, Object, Stamp},
    error::Refusal,
    identity::Address,
    query::View,
    reduce::{ShardNo, Span},
    visibility::Shown,
};

type Ruling = Result<Authorized, Refusal>;

/// Proof that a rule allows one line.
#[derive(Debug)]
pub struct Authorized {
    actor: String,
    intent: Intent,
    /// The line is stamped later than this, whatever the clock says.
    floor: Option<Stamp>,
    /// `None` for the log of the caller's own subscription.
    shard: Option<ShardNo>,
    /// The line of a stored post whose cell and id this line must copy exactly. The index has only
    /// their hashes.
    copies_names_from: Option<Shown>,
    effect: Effect,
}

/// What a write does, which decides the limits on room that it is exempt from. Only a write that
/// changes something may be exempt, or a member could repeat it without end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Adds,
    /// It answers another's post, so a full member may make it.
    Answers,
    /// It takes something away, so it may also use the disk's reserve.
    Narrows,
}

impl Authorized {
    fn new(view: View, intent: Intent) -> Self {
        Self::by(view.caller().actor(), intent)
    }

    fn by(actor: String, intent: Intent) -> Self {
        Self {
            actor,
            intent,
            floor: None,
            shard: None,
            copies_names_from: None,
            effect: Effect::Adds,
        }
    }

    fn with_effect_if(self, condition: bool, effect: Effect) -> Self {
        if condition { Self { effect, ..self } } else { self }
    }

    fn after(self, floor: Option<Stamp>) -> Self {
        Self { floor, ..self }
    }

    pub fn shard(&self) -> Option<ShardNo> {
        self.shard
    }

    /// If this is set, read that line and hand its object to [`Self::copy_names`] before signing.
    pub fn copies_names_from(&self) -> Option<Span> {
        self.copies_names_from?.span()
    }

    pub fn copy_names(&mut self, stored: Object) {
        match (self.copies_names_from.take(), &mut self.intent) {
            (Some(_), Intent::Create { object, .. } | Intent::Update { object, .. }) => {
                object.cell = stored.cell;
            }
            (Some(_), Intent::Revoke { object_id, cell, .. }) => {
                *object_id = stored.id;
                *cell = stored.cell;
            }
            _ => {}
        }
    }

    /// About how many bytes there are to sign.
    pub fn weight(&self) -> usize {
        match &self.intent {
            Intent::Create { object, .. } | Intent::Update { object, .. } => object.content.len(),
            Intent::Revoke { to, .. } => to.iter().map(String::len).sum(),
            _ => 0,
        }
    }

    pub fn effect(&self) -> Effect {
        self.effect
    }

    /// A post to a group is accepted at source, by a second line in the same write.
    pub fn acceptance(&self, post: &ActivityId, now: Stamp) -> Option<Self> {
        let (Intent::Create { to, .. } | Intent::Update { to, .. }) = &self.intent else {
            return None;
        };
        let group = to.iter().find(|address| Address::is_group(address))?.clone();
        let intent = Intent::Decide { post: post.clone(), group, decision: Decision::Accept };
        Some(Self::by(self.actor.clone(), intent).after(Some(now.after(self.floor))))
    }

    pub fn into_activity(self, id: &ActivityId, now: Stamp) -> Activity {
        Activity::new(id, self.actor, now.after(self.floor), self.intent)
    }

    /// A Like whose line has more than `bytes` bytes.
    #[cfg(test)]
    pub fn example(bytes: usize) -> Self {
        let reaction = crate::activity::Reaction::Like;
        let reference = "x".repeat(bytes);
        let intent = Intent::React { reaction, reference, stance: crate::activity::Stance::Stands };
        Self::by("b".into(), intent)
    }
}

fn require_human(view: View, otherwise: &'static str) -> Result<(), Refusal> {
    if view.caller().is_human() { Ok(()) } else { Err(Refusal::Forbidden(otherwise)) }
}
