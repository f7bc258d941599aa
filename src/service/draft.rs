//! Activities that are not yet signed. A verb that widens an audience can only be drafted from
//! what the gate has cleared.

use crate::{
    activity::{Activity, ActivityId, NOTE, Object, Stamp, Verb},
    reach::Cleared,
};

pub struct Draft {
    verb: Verb,
    to: Vec<String>,
    object: Option<Object>,
    target: String,
    in_reply_to: String,
    is_undo: bool,
    /// The activity is stamped later than this, whatever the clock says.
    floor: Option<Stamp>,
}

/// The verbs that mark a post.
#[derive(Clone, Copy)]
pub enum Mark {
    Read,
    Like,
    Flag,
}

/// The verbs that concern another actor.
#[derive(Clone, Copy)]
pub enum Relation {
    Follow,
    Block,
}

impl Mark {
    pub fn verb(self) -> Verb {
        match self {
            Self::Read => Verb::Read,
            Self::Like => Verb::Like,
            Self::Flag => Verb::Flag,
        }
    }
}

impl Relation {
    pub fn verb(self) -> Verb {
        match self {
            Self::Follow => Verb::Follow,
            Self::Block => Verb::Block,
        }
    }
}

impl Draft {
    fn about(verb: Verb, in_reply_to: &str) -> Self {
        Self {
            verb,
            to: Vec::new(),
            object: None,
            target: String::new(),
            in_reply_to: in_reply_to.to_owned(),
            is_undo: false,
            floor: None,
        }
    }

    pub fn post(to: Cleared, object: Object, is_update: bool) -> Self {
        let verb = if is_update { Verb::Update } else { Verb::Create };
        Self { to: to.into_addresses(), object: Some(object), ..Self::about(verb, "") }
    }

    pub fn add(to: Cleared, object_id: &str) -> Self {
        let target = to.addresses().first().cloned().unwrap_or_default();
        Self { to: to.into_addresses(), target, ..Self::about(Verb::Add, object_id) }
    }

    pub fn announce(to: Cleared, object_id: &str) -> Self {
        Self { to: to.into_addresses(), ..Self::about(Verb::Announce, object_id) }
    }

    pub fn remove(target: String, object_id: &str) -> Self {
        Self { to: vec![target.clone()], target, ..Self::about(Verb::Remove, object_id) }
    }

    pub fn tombstone(to: Vec<String>, id: String, cell: String) -> Self {
        let draft = Self::about(Verb::Delete, &id);
        let object = Object { id, kind: NOTE.to_owned(), cell, ..Object::default() };
        Self { to, object: Some(object), ..draft }
    }

    pub fn admission(activity_id: &str) -> Self {
        Self::about(Verb::Accept, activity_id)
    }

    pub fn decision(activity_id: &str, group: &str, accept: bool) -> Self {
        let verb = if accept { Verb::Accept } else { Verb::Reject };
        Self { target: group.to_owned(), ..Self::about(verb, activity_id) }
    }

    pub fn mark(mark: Mark, reference: &str, is_undo: bool) -> Self {
        Self { is_undo, ..Self::about(mark.verb(), reference) }
    }

    /// It is addressed to nobody: its target is not told.
    pub fn relation(relation: Relation, target: String, is_undo: bool) -> Self {
        Self { target, is_undo, ..Self::about(relation.verb(), "") }
    }

    pub fn after(self, floor: Option<Stamp>) -> Self {
        Self { floor, ..self }
    }

    pub fn into_activity(self, id: &ActivityId, actor: String, now: Stamp) -> Activity {
        Activity {
            id: id.to_string(),
            verb: if self.is_undo { Verb::Undo } else { self.verb },
            actor,
            to: self.to,
            cc: Vec::new(),
            object: self.object,
            target: self.target,
            in_reply_to: self.in_reply_to,
            published: now.after(self.floor).into(),
            signature: None,
            undo_type: self.is_undo.then_some(self.verb),
        }
    }
}
