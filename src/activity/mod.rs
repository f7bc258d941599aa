//! Activities as the log stores them. Field order is part of the format: signatures cover it.

pub mod canonical;
mod envelope;
mod id;
mod signature;
mod stamp;

use serde::{Deserialize, Deserializer, Serialize};

pub use envelope::{Envelope, SealingRefused};
pub use id::{ActivityId, RetryTag, is_minted_object_id, mint_object_id};
pub use signature::{Record, Signature, Signed, Verified, is_signed_by};
pub use stamp::{Published, Stamp};

pub const NOTE: &str = "MemoryNote";
pub const FILE: &str = "MemoryFile";

/// The verbs of Activity Streams 2.0 that a log may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Verb {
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    pub id: String,
    #[serde(rename = "type")]
    pub verb: Verb,
    pub actor: String,
    #[serde(default, deserialize_with = "nullable")]
    pub to: Vec<String>,
    #[serde(default, deserialize_with = "nullable")]
    pub cc: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<Object>,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "String::is_empty")]
    pub target: String,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "String::is_empty")]
    pub in_reply_to: String,
    pub published: Published,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo_type: Option<Verb>,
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
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub size: i64,
}

/// Why a stored line cannot be used. It never quotes the line.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Damage {
    #[error("not an activity (column {0})")]
    Malformed(usize),
    #[error("a post or a revoke without its object")]
    NoObject,
    #[error("longer than any record")]
    TooLong,
    #[error("not a record that was sealed for this file")]
    Unauthentic,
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

    /// `to` and then `cc`, as written.
    pub fn addresses(&self) -> impl Iterator<Item = &str> {
        self.to.iter().chain(&self.cc).map(String::as_str)
    }

    pub fn first_group(&self) -> Option<&str> {
        self.addresses().find(|address| crate::identity::Address::is_group(address))
    }
}

impl Object {
    /// What is left to show once the content is withdrawn.
    pub fn into_label(self) -> Self {
        Self { id: self.id, kind: self.kind, cell: self.cell, ..Self::default() }
    }
}

/// Reads `null` as absent.
pub fn nullable<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
