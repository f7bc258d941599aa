//! What each route is asked. Unknown fields are ignored, and `null` means absent.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{IgnoredAny, MapAccess, SeqAccess, Visitor, value::MapAccessDeserializer},
};

use crate::{
    activity::{Object, nullable},
    error::{Error, Result},
    identity::{Caller, Id, Kind, Member},
    limits::{ADDRESSES, FIELD_BYTES},
    reach::Licences,
};

macro_rules! requests {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[derive(Debug, Default, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name {
            $(#[serde(deserialize_with = "nullable")] pub $field: $type,)*
        }
    )*};
}

requests! {
    Sender { tuple: Fields<Tuple>, r#as: Option<String> }
    Tuple { tenant_id: String, subs_acc_id: String, role: String, user_acc_id: String }

    Publish { object: Option<Fields<Object>>, to: Addresses, groups_licensed: bool, tenant_licensed: bool }
    Share { object_id: String, target: String, undo: bool, groups_licensed: bool, tenant_licensed: bool }
    Announce { object_id: String, to: Addresses, groups_licensed: bool, tenant_licensed: bool }
    React { kind: String, r#ref: String, undo: bool }
    Admit { activity_id: String }
    Decide { activity_id: String, accept: bool, governs: bool, tenant_licensed: bool }
    Revoke { object_id: String, cell: String }
    Relate { target: String, undo: bool }

    Timeline {
        reading: String, governs: bool, limit: Option<u64>, cursor: String,
        cell: String, author: String, object_id: String, query: String
    }
    History { cell: String, author: String, limit: Option<u64>, cursor: String }
    Fetch { blob: String }
}

#[derive(Debug, Serialize)]
pub enum Write {
    Publish(Publish),
    Share(Share),
    Announce(Announce),
    React(React),
    Admit(Admit),
    Decide(Decide),
    Revoke(Revoke),
    Follow(Relate),
    Block(Relate),
}

macro_rules! licences {
    ($($name:ident),*) => {$(
        impl $name {
            pub fn licences(&self) -> Licences {
                Licences { subscription: self.groups_licensed, tenant: self.tenant_licensed }
            }
        }
    )*};
}
licences!(Publish, Share, Announce);

impl Sender {
    /// `unless_said` is who is acting when there is no `as`.
    pub fn caller(&self, unless_said: Kind) -> Result<Caller> {
        let Fields(tuple) = &self.tuple;
        let id = |field: &str, text: &str| {
            Id::parse(required(field, text)?)
                .ok_or_else(|| Error::invalid(format!("`{field}` must be {}", Id::RULE)))
        };
        let member = Member {
            tenant: id("tuple.tenantId", &tuple.tenant_id)?,
            subscription: id("tuple.subsAccId", &tuple.subs_acc_id)?,
            account: id("tuple.userAccId", &tuple.user_acc_id)?,
        };
        required("tuple.role", &tuple.role)?;
        let kind = match &self.r#as {
            Some(acting) if acting.eq_ignore_ascii_case("person") => Kind::Person,
            Some(_) => Kind::Agent,
            None => unless_said,
        };
        Ok(Caller { member, kind })
    }
}

pub fn bounded<'a>(field: &str, text: &'a str) -> Result<&'a str> {
    match text.len() {
        0..=FIELD_BYTES => Ok(text),
        _ => Err(Error::invalid(format!("`{field}` may have at most {FIELD_BYTES} bytes"))),
    }
}

pub fn required<'a>(field: &str, text: &'a str) -> Result<&'a str> {
    match text {
        "" => Err(Error::invalid(format!("`{field}` is required"))),
        _ => bounded(field, text),
    }
}

/// A JSON object. On its own, serde would also read a struct from an array.
#[derive(Debug, Default, Serialize)]
pub struct Fields<T>(pub T);

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Fields<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Fields<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> std::result::Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(fields)).map(Self)
    }
}

/// A `to`. It keeps one address past the limit and no more, since millions of empty strings
/// would take eight times the memory of their request.
#[derive(Debug, Default, Serialize)]
pub struct Addresses(Vec<String>);

impl Addresses {
    pub fn checked(self) -> Result<Vec<String>> {
        if self.0.len() > ADDRESSES {
            return Err(Error::invalid(format!("`to` may have at most {ADDRESSES} addresses")));
        }
        self.0.iter().try_for_each(|address| bounded("to", address).map(drop))?;
        Ok(self.0)
    }
}

impl<'de> Deserialize<'de> for Addresses {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Addresses {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of addresses")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> std::result::Result<Self, A::Error> {
        while self.0.len() <= ADDRESSES {
            let Some(address) = items.next_element()? else { return Ok(self) };
            self.0.push(address);
        }
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(self)
    }
}
