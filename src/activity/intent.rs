//! What a new line is to say, and the fields that say it. `.specs/store.md` has the same table.

use super::{
    Activity, ActivityId, Decision, NOTE, Object, Reaction, Relation, Stamp, Stance, Verb,
};

#[derive(Debug, PartialEq)]
pub enum Intent {
    Create { object: Object, to: Vec<String> },
    Update { object: Object, to: Vec<String> },
    Revoke { object_id: String, cell: String, to: Vec<String> },
    Share { object_id: String, target: String },
    Announce { object_id: String, to: Vec<String> },
    EndShares { object_id: String, target: String },
    TakeShareBack { object_id: String, target: String },
    Admit { post: ActivityId },
    Dismiss { post: ActivityId },
    Decide { post: ActivityId, group: String, decision: Decision },
    React { reaction: Reaction, reference: String, stance: Stance },
    Relate { relation: Relation, target: String, stance: Stance },
}

impl Activity {
    /// It is not signed, and the log takes it only through [`crate::signing`].
    pub fn new(id: &ActivityId, actor: String, stamp: Stamp, intent: Intent) -> Self {
        let about = |verb, in_reply_to| Self::about(id, actor, stamp, verb, in_reply_to);
        match intent {
            Intent::Create { object, to } => {
                Self { to, object: Some(object), ..about(Verb::Create, String::new()) }
            }
            Intent::Update { object, to } => {
                Self { to, object: Some(object), ..about(Verb::Update, String::new()) }
            }
            Intent::Revoke { object_id, cell, to } => {
                let id = object_id.clone();
                let kind = NOTE.to_owned();
                let object = Some(Object { id, kind, cell, ..Object::default() });
                Self { to, object, ..about(Verb::Delete, object_id) }
            }
            Intent::Share { object_id, target } => about(Verb::Add, object_id).aimed_at(target),
            Intent::Announce { object_id, to } => Self { to, ..about(Verb::Announce, object_id) },
            Intent::EndShares { object_id, target } => {
                about(Verb::Remove, object_id).aimed_at(target)
            }
            Intent::TakeShareBack { object_id, target } => {
                about(Verb::Add, object_id).aimed_at(target).taking(Stance::Undone)
            }
            Intent::Admit { post } => about(Verb::Accept, post.to_string()),
            Intent::Dismiss { post } => about(Verb::Reject, post.to_string()),
            Intent::Decide { post, group, decision } => {
                let verb = if decision == Decision::Accept { Verb::Accept } else { Verb::Reject };
                Self { target: group, ..about(verb, post.to_string()) }
            }
            Intent::React { reaction, reference, stance } => {
                let verb = match reaction {
                    Reaction::Read => Verb::Read,
                    Reaction::Like => Verb::Like,
                    Reaction::Flag => Verb::Flag,
                };
                about(verb, reference).taking(stance)
            }
            // It has no `to`, because its target is not told.
            Intent::Relate { relation, target, stance } => {
                let verb = if relation == Relation::Follow { Verb::Follow } else { Verb::Block };
                Self { target, ..about(verb, String::new()) }.taking(stance)
            }
        }
    }

    fn about(
        id: &ActivityId,
        actor: String,
        stamp: Stamp,
        verb: Verb,
        in_reply_to: String,
    ) -> Self {
        Self {
            id: id.to_string(),
            verb,
            actor,
            to: Vec::new(),
            cc: Vec::new(),
            object: None,
            target: String::new(),
            in_reply_to,
            published: stamp.into(),
            signature: None,
            undo_type: None,
        }
    }

    fn aimed_at(self, target: String) -> Self {
        Self { to: vec![target.clone()], target, ..self }
    }

    fn taking(self, stance: Stance) -> Self {
        match stance {
            Stance::Stands => self,
            Stance::Undone => Self { verb: Verb::Undo, undo_type: Some(self.verb), ..self },
        }
    }
}
