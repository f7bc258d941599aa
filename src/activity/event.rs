//! What a stored line means. This is the only place that reads verbs and empty fields.

use super::{Activity, ActivityId, CellHash, FILE, NOTE, Object, Stamp, TextHash, Verb};

#[derive(Clone, Debug)]
pub struct Event {
    pub id: ActivityId,
    pub actor: String,
    pub stamp: Stamp,
    /// How many fractional digits the line gives its time.
    pub stamp_digits: u8,
    pub kind: EventKind,
    /// The ledger says that its line is what an erasure left.
    pub is_erased: bool,
}

#[derive(Clone, Debug)]
pub enum EventKind {
    /// A version or a tombstone.
    Wrote {
        action: Action,
        object: Label,
        to: Vec<String>,
    },
    Shared {
        object: TextHash,
        to: Vec<String>,
    },
    /// Ends everybody's shares to the target.
    EndedShares {
        object: TextHash,
        target: String,
    },
    /// Ends only the actor's own.
    TookShareBack {
        object: TextHash,
        target: String,
    },
    Admitted {
        post: ActivityId,
    },
    Dismissed {
        post: ActivityId,
    },
    Decided {
        post: ActivityId,
        decision: Decision,
    },
    Reacted {
        reaction: Reaction,
        post: PostRef,
        stance: Stance,
    },
    Related {
        relation: Relation,
        target: String,
        stance: Stance,
    },
    /// A well-formed line that no rule gives a meaning, such as an Undo of a Create.
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Published,
    Updated,
    Revoked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Accept,
    Reject,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reaction {
    Read,
    Like,
    Flag,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    Follow,
    Block,
}

/// Whether a reaction or a relation is made or undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stance {
    Stands,
    Undone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Note,
    File,
}

impl ObjectKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => NOTE,
            Self::File => FILE,
        }
    }
}

/// What the index keeps of an object.
#[derive(Clone, Copy, Debug)]
pub struct Label {
    pub id: TextHash,
    pub has_minted_id: bool,
    pub kind: ObjectKind,
    pub cell: CellHash,
    /// The digest and the size.
    pub file: Option<(TextHash, u64)>,
}

impl Label {
    fn of(object: &Object) -> Self {
        let size = object.size.try_into().unwrap_or(0);
        Self {
            id: TextHash::of(&object.id),
            has_minted_id: super::id::is_minted_object_id(&object.id),
            kind: if object.kind == FILE { ObjectKind::File } else { ObjectKind::Note },
            cell: CellHash::of(&object.cell),
            file: (!object.blob.is_empty()).then(|| (TextHash::of(&object.blob), size)),
        }
    }
}

/// A text that may be either of a post's two ids.
#[derive(Clone, Debug)]
pub struct PostRef {
    pub object: TextHash,
    /// This is set only if the text has the form of an activity id, so that no typed text is kept.
    pub activity: Option<ActivityId>,
}

impl Event {
    /// The file that it names, and that file's size.
    pub fn file(&self) -> Option<(TextHash, u64)> {
        match &self.kind {
            EventKind::Wrote { object, .. } => object.file,
            _ => None,
        }
    }
}

impl From<Activity> for Event {
    fn from(activity: Activity) -> Self {
        let Activity { id, verb, actor, mut to, cc, object, target, in_reply_to, .. } = activity;
        to.extend(cc);
        let (verb, stance) = match (verb, activity.undo_type) {
            (Verb::Undo, Some(undone)) => (undone, Stance::Undone),
            _ => (verb, Stance::Stands),
        };
        let wrote = |action, to| match &object {
            Some(object) => EventKind::Wrote { action, object: Label::of(object), to },
            None => EventKind::Nothing,
        };
        let object = || TextHash::of(&in_reply_to);
        let post = || ActivityId::parse(&in_reply_to);
        let reacted = |reaction| {
            let post = PostRef { object: object(), activity: ActivityId::hex(&in_reply_to) };
            EventKind::Reacted { reaction, post, stance }
        };
        let kind = match verb {
            Verb::Read => reacted(Reaction::Read),
            Verb::Like => reacted(Reaction::Like),
            Verb::Flag => reacted(Reaction::Flag),
            Verb::Follow => EventKind::Related { relation: Relation::Follow, target, stance },
            Verb::Block => EventKind::Related { relation: Relation::Block, target, stance },
            Verb::Add if stance == Stance::Undone => {
                EventKind::TookShareBack { object: object(), target }
            }
            _ if stance == Stance::Undone => EventKind::Nothing,
            Verb::Create => wrote(Action::Published, to),
            Verb::Update => wrote(Action::Updated, to),
            Verb::Delete => wrote(Action::Revoked, to),
            Verb::Add => EventKind::Shared { object: object(), to: vec![target] },
            Verb::Announce => EventKind::Shared { object: object(), to },
            Verb::Remove => EventKind::EndedShares { object: object(), target },
            Verb::Accept if target.is_empty() => EventKind::Admitted { post: post() },
            Verb::Reject if target.is_empty() => EventKind::Dismissed { post: post() },
            Verb::Accept => EventKind::Decided { post: post(), decision: Decision::Accept },
            Verb::Reject => EventKind::Decided { post: post(), decision: Decision::Reject },
            Verb::Undo => EventKind::Nothing,
        };
        let stamp = activity.published.stamp();
        let stamp_digits = activity.published.digits();
        Self { id: ActivityId::parse(&id), actor, stamp, stamp_digits, kind, is_erased: false }
    }
}
