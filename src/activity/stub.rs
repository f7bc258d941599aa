//! What is left of a line once it is erased. A stub keeps the ids, the actor, the addresses and
//! the time, so that it folds as its line did and other members' lines still refer to it.

use itertools::Itertools;

use super::{
    Activity, ActivityId, NOTE, Object, Stamp, TextHash, Verb, is_hex_id, is_minted_object_id,
};
use crate::identity::Address;

const ERASED_CELL_PREFIX: &str = "erased:";

/// What a version or a tombstone loses beside its content.
#[derive(Clone, Copy, Default)]
pub struct Renaming {
    /// The same for a whole slot. `None` while a version on the cell survives.
    pub cell: Option<StandIn>,
    /// Only for a tombstone whose object id is that of no post.
    pub object_id: Option<StandIn>,
}

/// A replacement for an erased name. It is derived from a line's id, so erasing twice gives the same
/// one.
#[derive(Clone, Copy)]
pub struct StandIn(TextHash);

impl StandIn {
    pub fn for_line(id: impl ToString) -> Self {
        Self(TextHash::of(id.to_string()))
    }

    pub fn cell(self) -> String {
        [ERASED_CELL_PREFIX, &self.digits()].concat()
    }

    pub fn object_id(self) -> String {
        format!("mangrove:obj:{}", self.digits())
    }

    fn digits(self) -> String {
        base16ct::lower::encode_string(&self.0.0)
    }
}

impl Activity {
    /// What tells this line from every other.
    pub fn stamp_and_id(&self) -> (Stamp, ActivityId) {
        (self.published.stamp(), ActivityId::parse(&self.id))
    }

    /// The id of the post that it is, or is about. It may be empty.
    pub fn subject(&self) -> &str {
        self.object.as_ref().map_or(&self.in_reply_to, |object| &object.id)
    }

    pub fn is_version(&self) -> bool {
        matches!(self.verb, Verb::Create | Verb::Update)
    }

    /// As the line spells it, such as `Undo Like`.
    pub fn verb_name(&self) -> String {
        let undone = self.undo_type.map(|verb| format!(" {verb:?}")).unwrap_or_default();
        format!("{:?}{undone}", self.verb)
    }

    /// `to`, `cc` and `target`, each once.
    pub fn addressees(&self) -> Vec<&str> {
        let all = self.to.iter().chain(&self.cc).chain([&self.target]);
        all.filter(|it| !it.is_empty()).map(String::as_str).unique().collect()
    }

    /// For a version or a tombstone.
    pub fn without_content(&self, renaming: Renaming) -> Self {
        let object = self.object.as_ref().map(|Object { id, cell, .. }| {
            let id_stand_in = renaming.object_id.filter(|_| !is_minted_object_id(id));
            Object {
                id: id_stand_in.map_or_else(|| id.clone(), StandIn::object_id),
                kind: NOTE.to_owned(),
                cell: renaming.cell.map_or_else(|| cell.clone(), StandIn::cell),
                ..Object::default()
            }
        });
        let named = object.as_ref().filter(|_| !self.in_reply_to.is_empty());
        self.with(object.clone(), named.map(|object| object.id.clone()).unwrap_or_default())
    }

    /// For any other line. A reaction may name any text, and `is_post` knows which name a post.
    pub fn without_free_text(&self, is_post: impl Fn(&str) -> bool) -> Self {
        let about = &self.in_reply_to;
        let is_id =
            is_minted_object_id(about) || ActivityId::hex(about).is_some() || is_post(about);
        let stand_in = || StandIn::for_line(&self.id).object_id();
        self.with(None, if is_id || about.is_empty() { about.clone() } else { stand_in() })
    }

    /// A copy with another object and reference. Text that the Go service stored in place of an
    /// address is erased too.
    fn with(&self, object: Option<Object>, in_reply_to: String) -> Self {
        let address = |text: &String| match Address::parse(text) {
            None if !text.is_empty() => "erased".to_owned(),
            _ => text.clone(),
        };
        Self {
            id: self.id.clone(),
            verb: self.verb,
            actor: self.actor.clone(),
            to: self.to.iter().map(address).collect(),
            cc: self.cc.iter().map(address).collect(),
            object,
            target: address(&self.target),
            in_reply_to,
            published: self.published.clone(),
            signature: self.signature.clone(),
            undo_type: self.undo_type,
        }
    }

    /// Whether it has a note's text or names a file.
    pub fn has_content(&self) -> bool {
        self.object.as_ref().is_some_and(|it| !it.content.is_empty() || !it.blob.is_empty())
    }

    /// A member can choose such a cell too, so this alone does not show that a line was erased.
    pub fn has_stand_in_cell(&self) -> bool {
        self.object
            .as_ref()
            .is_some_and(|it| it.cell.strip_prefix(ERASED_CELL_PREFIX).is_some_and(is_hex_id))
    }

    /// Whether an erasure could have made this of `original`.
    pub fn is_stub_of(&self, original: &Self) -> bool {
        let unchanged = |it: &Self| it.with(None, String::new()).without_signature();
        !self.has_content() && unchanged(self) == unchanged(original)
    }

    pub fn without_signature(self) -> Self {
        Self { signature: None, ..self }
    }
}
