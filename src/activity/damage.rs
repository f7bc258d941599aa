//! What can still be read from a damaged line. It is used only to show less, so it need not be right.

use memchr::memmem;

use super::{OBJECT_ID_PREFIX, Relation, Stance};
use crate::{identity::Address, limits::FIELD_BYTES};

/// Why a stored line cannot be used. It never quotes the line.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Damage {
    #[error("not an activity (column {0})")]
    Malformed(usize),
    #[error("a post or a revoke without its object")]
    NoObject,
    #[error("longer than any record")]
    TooLong,
    #[error("not a record that was sealed for this file")]
    Unauthentic,
    #[error("not what its actor signed")]
    Altered,
}

/// What a damaged line may have taken away.
#[derive(Debug, Default)]
pub struct Suspicion {
    /// Texts that may be the id of a post that it narrowed.
    pub posts: Vec<String>,
    /// It may have been a Delete, which withdraws a post's earlier versions too.
    pub may_be_revoke: bool,
    /// An actor and a target, and the follow or block that the line may have ended or made.
    pub relations: Vec<(String, String, Relation, Stance)>,
}

const LINE_START: &str = r#"{"id":"mangrove:act:"#;
const NEVER_NARROW: [&str; 9] =
    ["Create", "Update", "Add", "Announce", "Accept", "Read", "Like", "Flag", "Follow"];
const MAY_NARROW: [&str; 5] = ["Delete", "Remove", "Reject", "Undo", "Block"];

impl Suspicion {
    /// If newlines were lost, the text has several records.
    pub fn of(text: &[u8]) -> Self {
        let mut suspicion = Self::default();
        String::from_utf8_lossy(text).split(LINE_START).for_each(|record| suspicion.add(record));
        suspicion
    }

    fn add(&mut self, record: &str) {
        let field = |name: &str| record.split_once(&format!(r#""{name}":""#))?.1.split('"').next();
        let verb =
            field("type").filter(|verb| NEVER_NARROW.contains(verb) || MAY_NARROW.contains(verb));
        let is_reply = record.contains(r#""inReplyTo""#);
        // A post has no `inReplyTo`, so with one its verb was altered.
        let is_post = matches!(verb, Some("Create" | "Update"));
        let undoes_approval = matches!(field("undoType"), Some("Like" | "Flag" | "Block"));
        if verb.is_some_and(|it| NEVER_NARROW.contains(&it)) && !(is_post && is_reply)
            || undoes_approval
        {
            return;
        }
        self.may_be_revoke |= verb == Some("Delete") || record.contains(r#""object""#) && is_reply;
        let strings = record
            .split('"')
            .filter(|it| it.len() <= 6 * FIELD_BYTES && Address::parse(it).is_none());
        let ids = [
            field("inReplyTo"),
            record.split_once(r#""object":{"id":""#).and_then(|it| it.1.split('"').next()),
        ];
        let ids = ids.into_iter().flatten().chain(strings.filter(|it| it.starts_with("mangrove:")));
        self.posts.extend(ids.filter_map(|it| serde_json::from_str(&format!(r#""{it}""#)).ok()));
        // A post's text may mention any id, so only other lines are searched for one without its quotes.
        for prefix in
            [OBJECT_ID_PREFIX, "mangrove:act:"].into_iter().filter(|_| verb.is_some() || is_reply)
        {
            let starts = memmem::find_iter(record.as_bytes(), prefix);
            self.posts.extend(
                starts.filter_map(|at| record.get(at..at + prefix.len() + 24)).map(String::from),
            );
        }
        if let (Some(actor), Some(target), false) = (field("actor"), field("target"), is_reply) {
            let is_undo = verb == Some("Undo") || record.contains(r#""undoType""#);
            let (relation, stance) = if is_undo {
                (Relation::Follow, Stance::Undone)
            } else {
                (Relation::Block, Stance::Stands)
            };
            if is_undo || verb == Some("Block") || verb.is_none() {
                self.relations.push((actor.to_owned(), target.to_owned(), relation, stance));
            }
        }
    }
}
