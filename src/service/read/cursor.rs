//! Where a page ended. A cursor is a place in time and grants nothing, so it needs no signature.

use base64_simd::URL_SAFE_NO_PAD as BASE64;

use crate::{
    activity::{ActivityId, Stamp},
    error::{Error, Result},
    query::{Claims, List},
    reduce::Position,
};

/// How far a list has been read.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Top,
    Below(Position),
    End,
}

/// A place in each of the three lists of a human's `received`. A page with fewer lists repeats its
/// first place.
#[derive(Clone, Debug, PartialEq)]
pub struct Cursor {
    pub claims: Place,
    pub held: Place,
    pub not_let_in: Place,
}

impl Place {
    pub fn position(&self) -> Option<&Position> {
        if let Self::Below(position) = self { Some(position) } else { None }
    }

    fn encode(&self) -> String {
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
    pub const START: Self = Self { claims: Place::Top, held: Place::Top, not_let_in: Place::Top };
    pub const END: Self = Self { claims: Place::End, held: Place::End, not_let_in: Place::End };

    /// Makes a cursor from the place of each list in a reply. A missing list gets the first place.
    pub fn of(mut places: impl Iterator<Item = (List, Place)>) -> Self {
        let Some((_, first)) = places.next() else { return Self::END };
        let mut cursor = Self { claims: first.clone(), held: first.clone(), not_let_in: first };
        for (list, place) in places {
            match list {
                List::Held => cursor.held = place,
                List::Claims(Claims::NotLetIn) => cursor.not_let_in = place,
                _ => {}
            }
        }
        cursor
    }

    pub fn place(&self, list: List) -> &Place {
        match list {
            List::Held => &self.held,
            List::Claims(Claims::NotLetIn) => &self.not_let_in,
            _ => &self.claims,
        }
    }

    /// Encodes one place as plain text, and several as a JSON array. Trailing places that equal the
    /// first are left out.
    pub fn encode(&self) -> String {
        let mut places = [&self.claims, &self.held, &self.not_let_in].map(Place::encode).to_vec();
        while places.len() > 1 && places.last() == places.first() {
            places.pop();
        }
        BASE64.encode_to_string(match &places[..] {
            [only] => only.clone(),
            _ => serde_json::json!(places).to_string(),
        })
    }

    pub fn decode(cursor: &str) -> Result<Self> {
        let decode = || {
            let text = String::from_utf8(BASE64.decode_to_vec(cursor).ok()?).ok()?;
            let places: Vec<String> = serde_json::from_str(&text).unwrap_or(vec![text]);
            let place = |at: usize| Place::parse(places.get(at).or(places.first())?);
            Some(Self { claims: place(0)?, held: place(1)?, not_let_in: place(2)? })
                .filter(|_| places.len() <= 3)
        };
        decode().ok_or_else(|| Error::invalid("`cursor` must be the `next` of an earlier page"))
    }
}
