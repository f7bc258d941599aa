//! What the timeline's `reading` asks for. An agent's tool passes on nothing but this one string,
//! so it also says where to go on.
//!
//! A `nextReading` is `next:KIND:PLACE:CHECKSUM`. It grants nothing, so it needs no signature. A
//! model copies it, and the checksum turns a slip into a refusal, where it would have skipped some
//! text.

use std::sync::Arc;

use super::cursor::Cursor;
use crate::{
    activity::{OBJECT_ID_PREFIX, Relation, TextHash},
    error::{Error, Result},
    fields::bounded,
    identity::Caller,
    query::{Claims, List},
    reach::{self, Licences, Scope},
};

const QUOTES: [char; 3] = ['"', '\'', '`'];

#[derive(Debug, PartialEq)]
pub enum Reading {
    Entries(Listing, Cursor),
    /// The follows and then the blocks, each sorted, starting after the given relation.
    Relations(Option<(Relation, Arc<str>)>),
    /// A question, and the hash of an object id if it is put to that post alone.
    Search(String, Option<TextHash>),
    /// The hash of an object id, and how far its text has been read.
    Post(TextHash, Option<Bookmark>),
}

/// A reading that lists entries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Listing {
    Received,
    Published,
    Pending,
    Flagged,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bookmark {
    /// The [`checksum`] of the version's activity id. In an old log, versions may share an object
    /// id.
    pub version: u32,
    /// In bytes of UTF-8.
    pub offset: usize,
}

impl Reading {
    pub fn parse(text: &str) -> Result<Self> {
        let text = unquoted(text.trim());
        let (word, rest) = text.split_once([':', '：']).unwrap_or_default();
        if word.trim_end().eq_ignore_ascii_case("search") {
            match bounded("reading", rest.trim())? {
                "" => Err(Error::invalid("`reading` needs a question after `search:`")),
                question => Ok(Self::Search(question.to_owned(), None)),
            }
        } else if text.starts_with(OBJECT_ID_PREFIX) {
            Ok(match bounded("reading", text)?.split_once(char::is_whitespace) {
                Some((id, question)) => {
                    let id = id.trim_end_matches([':', ',']).trim_end_matches(QUOTES);
                    Self::Search(question.to_owned(), Some(TextHash::of(id)))
                }
                None => Self::Post(TextHash::of(text), None),
            })
        } else if word.eq_ignore_ascii_case("next") || looks_like_next(text) {
            Self::parse_next(bounded("reading", rest)?).ok_or_else(|| {
                Error::invalid("`reading` must be a `nextReading` exactly as it was given")
            })
        } else if text.eq_ignore_ascii_case("relations") {
            Ok(Self::Relations(None))
        } else {
            Ok(Self::Entries(Listing::parse(text).unwrap_or(Listing::Received), Cursor::START))
        }
    }

    fn parse_next(text: &str) -> Option<Self> {
        let (kind, place) = text.rsplit_once(':')?.0.split_once(':')?;
        if with_checksum(kind, place) != text {
            return None;
        }
        Some(match kind {
            "follows" => Self::Relations(Some((Relation::Follow, place.into()))),
            "blocks" => Self::Relations(Some((Relation::Block, place.into()))),
            "post" => {
                let [id, version, offset] = place.split('-').collect::<Vec<_>>().try_into().ok()?;
                let id = TextHash(base16ct::lower::decode_vec(id).ok()?.try_into().ok()?);
                let version = u32::from_str_radix(version, 16).ok()?;
                Self::Post(id, Some(Bookmark { version, offset: offset.parse().ok()? }))
            }
            _ => Self::Entries(Listing::parse(kind)?, Cursor::decode(place).ok()?),
        })
    }
}

/// A model may put what it copies in quotes.
fn unquoted(text: &str) -> &str {
    if text.starts_with(QUOTES) { text.trim_matches(QUOTES) } else { text }
}

/// Whether the text is a `nextReading` with a mistake at its start, or a page's `next`. Read as
/// `received`, either would give the first part again and again.
fn looks_like_next(text: &str) -> bool {
    let is_checksum = |end: &str| end.len() == 8 && end.bytes().all(|it| it.is_ascii_hexdigit());
    text.rsplit_once(':').is_some_and(|(_, end)| is_checksum(end)) || Cursor::decode(text).is_ok()
}

/// The `nextReading` that goes on with a list.
pub fn next_entries(listing: Listing, cursor: &Cursor) -> String {
    next_reading(listing.name(), &cursor.encode())
}

/// The `nextReading` that goes on after a follow or a block.
pub fn next_relations(relation: Relation, last: &str) -> String {
    next_reading(if relation == Relation::Follow { "follows" } else { "blocks" }, last)
}

/// The `nextReading` that goes on with a post's text. It has at most 80 bytes.
pub fn next_part(id: TextHash, Bookmark { version, offset }: Bookmark) -> String {
    next_reading("post", &format!("{:x}-{version:08x}-{offset}", base16ct::HexDisplay(&id.0)))
}

fn next_reading(kind: &str, place: &str) -> String {
    format!("next:{}", with_checksum(kind, place))
}

fn with_checksum(kind: &str, place: &str) -> String {
    format!("{kind}:{place}:{:08x}", checksum(&format!("{kind}:{place}")))
}

pub fn checksum(text: &str) -> u32 {
    xxhash_rust::xxh3::xxh3_64(text.as_bytes()) as u32
}

impl Listing {
    fn parse(text: &str) -> Option<Self> {
        let all = [Self::Received, Self::Published, Self::Pending, Self::Flagged];
        all.into_iter().find(|listing| listing.name().eq_ignore_ascii_case(text))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Received => "received",
            Self::Published => "published",
            Self::Pending => "pending",
            Self::Flagged => "flagged",
        }
    }

    /// The lists that share a reply. The first is served first.
    pub fn lists(self, caller: &Caller, governs: bool) -> Result<Vec<List>> {
        Ok(match self {
            Self::Received if caller.is_human() => {
                vec![List::Claims(Claims::LetIn), List::Claims(Claims::NotLetIn), List::Held]
            }
            Self::Received => vec![List::Claims(Claims::All), List::Held],
            Self::Published => vec![List::Published],
            Self::Pending => vec![List::Pending],
            Self::Flagged => {
                let licences = Licences { subscription: governs, tenant: false };
                vec![List::Flagged(reach::govern(licences, Scope::Subscription)?)]
            }
        })
    }
}
