//! What can still be read from a damaged line. It is used only to show less.

use memchr::memmem;

use super::{ActivityId, OBJECT_ID_PREFIX, Relation, Stance};
use crate::{
    identity::{Address, Digest},
    limits::FIELD_BYTES,
};

/// Why a stored line cannot be used. It never quotes the line.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Damage {
    #[error("not an activity (column {0})")]
    Malformed(usize),
    #[error("a post or a revoke without its object")]
    NoObject,
    #[error("longer than any record")]
    TooLong,
    #[error("it has the byte order mark of UTF-16; save it as UTF-8")]
    Utf16,
    #[error("not a record that was sealed for this file")]
    Unauthentic,
    #[error("the signature does not verify")]
    Altered,
}

/// What one damaged record may have taken away.
#[derive(Debug)]
pub enum Suspicion {
    /// Its verb never narrows.
    Nothing,
    Relation(SuspectedRelation),
    /// `ids` are the texts that may be the id of a post that it narrowed. There may be none.
    Post {
        ids: Vec<String>,
        narrowing: Narrowing,
    },
}

/// A block that a record may have made, or a follow that it may have ended.
#[derive(Clone, Debug)]
pub struct SuspectedRelation {
    pub actor: String,
    pub target: String,
    pub relation: Relation,
    pub stance: Stance,
    /// The damage may be in a name that is unknown. Only the store knows its actors, so it sets
    /// these.
    pub is_actor_known: bool,
    pub is_target_known: bool,
}

#[derive(Debug)]
pub enum Narrowing {
    /// A Delete, which withdraws a post's earlier versions too.
    Revoke,
    /// It ended shares to this address.
    TakeBack(String),
    Other,
}

const RECORD_START: &str = r#"{"id":"mangrove:act:"#;
/// No signed line is shorter.
const SHORTEST_RECORD: usize = 150;
const NEVER_NARROW: [&str; 9] =
    ["Create", "Update", "Add", "Announce", "Accept", "Read", "Like", "Flag", "Follow"];
const MAY_NARROW: [&str; 5] = ["Delete", "Remove", "Reject", "Undo", "Block"];

impl Suspicion {
    /// One for each record. If newlines were lost, the text has several.
    pub fn of(text: &[u8]) -> Vec<Self> {
        let text = String::from_utf8_lossy(text);
        let mut start = 0;
        let mut suspicions = Vec::new();
        for (at, _) in text.match_indices(RECORD_START) {
            // A member may choose an object id that looks like an activity's.
            if at >= start + SHORTEST_RECORD && !text[..at].ends_with(r#""object":"#) {
                suspicions.push(Self::of_record(&text[start..at]));
                start = at;
            }
        }
        suspicions.push(Self::of_record(&text[start..]));
        suspicions
    }

    fn of_record(record: &str) -> Self {
        let field = |name: &str| string_after(record, &format!(r#""{name}":"#));
        let verb =
            field("type").filter(|verb| NEVER_NARROW.contains(verb) || MAY_NARROW.contains(verb));
        let undone = field("undoType");
        let is_reply = record.contains(r#""inReplyTo""#);
        let narrows_nothing = match verb {
            // Only in a post does the time follow the object. A post has no `inReplyTo`.
            None if record.contains(r#"},"published""#) => !is_reply,
            Some("Create" | "Update") => !is_reply,
            Some(verb) if NEVER_NARROW.contains(&verb) => true,
            _ => matches!(undone, Some("Like" | "Flag" | "Block")),
        };
        if narrows_nothing {
            return Self::Nothing;
        }

        let ids = ids_in(record, verb.is_some() || is_reply);
        let is_relation = verb == Some("Block")
            || undone == Some("Follow")
            || matches!(verb, None | Some("Undo")) && record.contains(r#""to":[]"#);
        if let (Some(actor), Some(target)) = (field("actor"), field("target"))
            && is_relation
            && !is_reply
        {
            let is_undo = verb == Some("Undo") || undone.is_some();
            return Self::Relation(SuspectedRelation {
                actor: actor.to_owned(),
                target: target.to_owned(),
                relation: if is_undo { Relation::Follow } else { Relation::Block },
                stance: if is_undo { Stance::Undone } else { Stance::Stands },
                is_actor_known: false,
                is_target_known: false,
            });
        }

        // A take-back spells its address twice, so damage to either spelling shows.
        let taken_back = field("target").filter(|it| string_after(record, r#""to":["#) == Some(it));
        let narrowing = if verb == Some("Delete") || record.contains(r#""object""#) && is_reply {
            Narrowing::Revoke
        } else {
            taken_back.map_or(Narrowing::Other, |target| Narrowing::TakeBack(target.to_owned()))
        };
        Self::Post { ids, narrowing }
    }
}

/// The id that a damaged line begins with, if it holds one record.
pub fn id_of_damaged(text: &[u8]) -> Option<ActivityId> {
    let id = text.strip_prefix(br#"{"id":""#)?.split(|byte| *byte == b'"').next()?;
    ActivityId::hex(str::from_utf8(id).ok()?).filter(|_| Suspicion::of(text).len() == 1)
}

pub fn file_of_damaged(text: &[u8]) -> Option<Digest> {
    Digest::parse(string_after(&String::from_utf8_lossy(text), r#""blob":"#)?)
}

/// The JSON string that follows `name`, as it is spelled.
fn string_after<'a>(record: &'a str, name: &str) -> Option<&'a str> {
    record.split_once(name)?.1.strip_prefix('"')?.split('"').next()
}

/// A post's text may mention any id, so only other records are searched for one without its quotes.
fn ids_in(record: &str, is_no_post: bool) -> Vec<String> {
    let named = [r#""inReplyTo":"#, r#""object":{"id":"#].map(|name| string_after(record, name));
    let looks_like_id = |it: &&str| {
        it.starts_with("mangrove:") && it.len() <= 6 * FIELD_BYTES && Address::parse(it).is_none()
    };
    let quoted = named.into_iter().flatten().chain(record.split('"').filter(looks_like_id));
    let mut ids: Vec<String> =
        quoted.filter_map(|it| serde_json::from_str(&format!(r#""{it}""#)).ok()).collect();
    for prefix in [OBJECT_ID_PREFIX, "mangrove:act:"].into_iter().filter(|_| is_no_post) {
        let starts = memmem::find_iter(record.as_bytes(), prefix);
        let unquoted = starts.filter_map(|at| record.get(at..at + prefix.len() + 24));
        ids.extend(unquoted.map(String::from));
    }
    ids
}
