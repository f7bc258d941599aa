//! What is left of a line once it is erased. A stub keeps the ids, the actor, the addresses and
//! the time, so that it folds as its line did and other members' lines still refer to it.

use itertools::Itertools;

use super::{
    Activity, ActivityId, NOTE, Object, Stamp, TextHash, Verb, is_hex_id, is_minted_object_id,
};
use crate::identity::Address;

const ERASED_CELL_PREFIX: &str = "erased:";

/// What an erasure removes from one line, beside its content.
#[derive(Clone, Copy, Default)]
pub struct Erasing {
    /// Replaces the cell, alike for a whole slot. `None` while a version on the cell survives.
    pub cell: Option<StandIn>,
    /// Whether a tombstone or a reaction loses any text that was typed in place of a post's id.
    pub loses_text: bool,
}

impl Erasing {
    pub const TEXT: Self = Self { cell: None, loses_text: true };
}

/// A replacement for an erased name. It is derived from a line's id, so erasing twice gives the
/// same one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct StandIn(TextHash);

impl StandIn {
    pub fn for_line(id: impl ToString) -> Self {
        Self(TextHash::of(id.to_string()))
    }

    /// A member can choose such a cell too, so this alone does not show that a line was erased.
    pub fn of_cell(cell: &str) -> Option<Self> {
        let digits = cell.strip_prefix(ERASED_CELL_PREFIX)?;
        let mut bytes = [0; 12];
        base16ct::lower::decode(digits, &mut bytes).ok()?;
        is_hex_id(digits).then_some(Self(TextHash(bytes)))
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

    /// The line as an erasure leaves it, with its old signature. Erasing a stub changes nothing.
    pub fn stub(&self, erasing: Erasing) -> Self {
        let stand_in = || StandIn::for_line(&self.id).object_id();
        let loses_subject = erasing.loses_text && !self.is_version() && self.has_typed_subject();
        let subject = if loses_subject { stand_in() } else { self.subject().to_owned() };
        let Some(Object { cell, .. }) = &self.object else { return self.with(None, subject) };
        let object = Object {
            id: subject.clone(),
            kind: NOTE.to_owned(),
            cell: erasing.cell.map_or_else(|| cell.clone(), StandIn::cell),
            ..Object::default()
        };
        self.with(Some(object), if self.in_reply_to.is_empty() { String::new() } else { subject })
    }

    /// Whether it names its post by a text that somebody chose.
    pub fn has_typed_subject(&self) -> bool {
        let subject = self.subject();
        let is_activity_id = self.object.is_none() && ActivityId::hex(subject).is_some();
        !subject.is_empty() && !is_minted_object_id(subject) && !is_activity_id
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

    pub fn stand_in_cell(&self) -> Option<StandIn> {
        StandIn::of_cell(&self.object.as_ref()?.cell)
    }

    /// Whether the two are one line, of which either or both may have been erased.
    pub fn is_same_line_as(&self, other: &Self) -> bool {
        let unchanged = |it: &Self| it.with(None, String::new()).without_signature();
        self == other
            || !(self.has_content() && other.has_content()) && unchanged(self) == unchanged(other)
    }

    pub fn without_signature(self) -> Self {
        Self { signature: None, ..self }
    }
}
