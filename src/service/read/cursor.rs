//! Where a page ended. A cursor is a place in time and grants nothing, so it needs no signature.

use base64_simd::URL_SAFE_NO_PAD as BASE64;

use crate::{
    activity::{ActivityId, Stamp},
    error::{Error, Result},
    reduce::Position,
};

/// How far a list has been read.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Top,
    Below(Position),
    End,
}

/// `received` has two lists, which go on apart. Any other page has one, and gives its place twice.
#[derive(Debug, PartialEq)]
pub struct Cursor {
    pub claims: Place,
    pub held: Place,
}

impl Place {
    pub fn position(&self) -> Option<&Position> {
        if let Self::Below(position) = self { Some(position) } else { None }
    }

    fn spell(&self) -> String {
        match self {
            Self::Top => "top".to_owned(),
            Self::Below(position) => format!("{} {}.", position.stamp, position.id),
            Self::End => "end".to_owned(),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        Some(match text {
            "top" => Self::Top,
            "end" => Self::End,
            _ => {
                let (stamp, id) = text.strip_suffix('.')?.split_once(' ')?;
                Self::Below(Position { stamp: Stamp::parse(stamp)?, id: ActivityId::parse(id) })
            }
        })
    }
}

impl Cursor {
    pub const START: Self = Self { claims: Place::Top, held: Place::Top };

    /// One place stands for both lists, and two are a JSON array.
    pub fn encode(&self) -> String {
        let (claims, held) = (self.claims.spell(), self.held.spell());
        BASE64.encode_to_string(if claims == held {
            claims
        } else {
            serde_json::json!([claims, held]).to_string()
        })
    }

    pub fn decode(cursor: &str) -> Result<Self> {
        let decode = || {
            let text = String::from_utf8(BASE64.decode_to_vec(cursor).ok()?).ok()?;
            let [claims, held]: [String; 2] =
                serde_json::from_str(&text).unwrap_or([text.clone(), text]);
            Some(Self { claims: Place::parse(&claims)?, held: Place::parse(&held)? })
        };
        decode().ok_or_else(|| Error::invalid("`cursor` must be the `next` of an earlier page"))
    }
}
