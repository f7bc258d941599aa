//! What the timeline's `reading` asks for. An agent's tool passes on nothing but this one string.

use crate::{
    activity::OBJECT_ID_PREFIX,
    error::{Error, Result},
    fields::bounded,
    limits::KIB,
};

/// An agent's runtime puts a longer reply in a file, and shows only its path.
pub const AGENT_REPLY_BYTES: usize = 8 * KIB;
/// This leaves the runtime some room of its own.
pub const AGENT_SEARCH_BYTES: u64 = 8000;

pub const HINT: &str = "This reply is long, so set `reading` to `search: QUESTION` to find what \
    you need (the question may carry synonyms and translations), or to an object id \
    (`mangrove:obj:…`) to read that one claim.";

#[derive(Debug, PartialEq)]
pub enum Reading {
    Received,
    Published,
    Pending,
    Flagged,
    Relations,
    Search(String),
    Object(String),
}

impl Reading {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        if let Some((word, question)) = text.split_once([':', '：'])
            && word.trim_end().eq_ignore_ascii_case("search")
        {
            return match bounded("reading", question.trim())? {
                "" => Err(Error::invalid("`reading` needs a question after `search:`")),
                question => Ok(Self::Search(question.to_owned())),
            };
        } else if text.starts_with(OBJECT_ID_PREFIX) {
            return Ok(Self::Object(bounded("reading", text)?.to_owned()));
        }
        Ok(match &*text.to_ascii_lowercase() {
            "published" => Self::Published,
            "pending" => Self::Pending,
            "flagged" => Self::Flagged,
            "relations" => Self::Relations,
            _ => Self::Received,
        })
    }
}
