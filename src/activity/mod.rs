//! Activities as the log stores them. Field order is part of the format: signatures cover it.

pub mod canonical;
mod damage;
mod envelope;
mod event;
mod hash;
mod id;
mod intent;
mod json;
mod layout;
mod signature;
mod stamp;
mod stub;

use serde::{Deserialize, Serialize};

pub use damage::{Damage, Narrowing, SuspectedRelation, Suspicion, file_of_damaged, id_of_damaged};
pub use envelope::{Envelope, SealingRefused};
pub use event::{
    Action, Decision, Event, EventKind, Label, ObjectKind, PostRef, Reaction, Relation, Stance,
};
pub use hash::{CellHash, TextHash};
pub use id::{ActivityId, OBJECT_ID_PREFIX, RetryTag, is_hex_id, is_minted_object_id};
pub use intent::Intent;
pub use json::{Whole, nullable};
pub use layout::Layout;
pub use signature::{is_signed_by, signed_len, signed_line, take_apart};
pub use stamp::{Published, Stamp};
pub use stub::{Erasing, StandIn};

pub const NOTE: &str = "MemoryNote";
pub const FILE: &str = "MemoryFile";

/// The verbs of Activity Streams 2.0 that a log may hold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Verb {
    Create,
    Update,
    Delete,
    Add,
    Remove,
    Follow,
    Accept,
    Reject,
    Announce,
    Read,
    Like,
    Flag,
    Block,
    Undo,
}

/// A line of the log, field by field. [`Event`] says what it means.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    id: String,
    #[serde(rename = "type")]
    verb: Verb,
    actor: String,
    #[serde(default, deserialize_with = "nullable")]
    to: Vec<String>,
    #[serde(default, deserialize_with = "nullable")]
    cc: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<Object>,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "String::is_empty")]
    target: String,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "String::is_empty")]
    in_reply_to: String,
    published: Published,
    #[serde(skip_serializing_if = "Option::is_none")]
    signature: Option<Signature>,
    #[serde(skip_serializing_if = "Option::is_none")]
    undo_type: Option<Verb>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Signature {
    alg: String,
    value: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Object {
    #[serde(deserialize_with = "nullable")]
    pub id: String,
    #[serde(rename = "type", deserialize_with = "nullable")]
    pub kind: String,
    #[serde(deserialize_with = "nullable")]
    pub cell: String,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "String::is_empty")]
    pub content: String,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "String::is_empty")]
    pub media_type: String,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "String::is_empty")]
    pub blob: String,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "String::is_empty")]
    pub file_name: String,
    #[serde(deserialize_with = "json::size", skip_serializing_if = "is_default")]
    pub size: i64,
}

impl Activity {
    pub fn parse(line: &[u8]) -> Result<Self, Damage> {
        let text = str::from_utf8(line).map_err(|e| Damage::Malformed(e.valid_up_to() + 1))?;
        let activity: Self =
            serde_json::from_str(text).map_err(|error| Damage::Malformed(error.column()))?;
        match (activity.verb, &activity.object) {
            (Verb::Create | Verb::Update | Verb::Delete, None) => Err(Damage::NoObject),
            _ => Ok(activity),
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn stamp(&self) -> Stamp {
        self.published.stamp()
    }

    /// `to` and then `cc`, as written.
    pub fn addresses(&self) -> impl Iterator<Item = &str> {
        self.to.iter().chain(&self.cc).map(String::as_str)
    }

    pub fn actor(&self) -> &str {
        &self.actor
    }

    pub fn object(&self) -> Option<&Object> {
        self.object.as_ref()
    }

    /// What a page shows of it: `to` and then `cc`, the object, and the time as it is spelled.
    pub fn into_shown(mut self) -> (Vec<String>, Object, Published) {
        self.to.append(&mut self.cc);
        (self.to, self.object.unwrap_or_default(), self.published)
    }
}

impl Object {
    /// What is left to show once the content is withdrawn.
    pub fn into_label(self) -> Self {
        Self { id: self.id, kind: self.kind, cell: self.cell, ..Self::default() }
    }
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
