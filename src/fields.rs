//! Reading the fields of a request. As in the Go service, a name may be in any case, an unknown
//! field is ignored, and `null` means absent.

use std::{borrow::Cow, fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess, Visitor},
};

use crate::{
    error::Refusal,
    limits::{ADDRESSES, FIELD_BYTES},
};

/// Declares requests, each as a struct whose fields may all be left out.
macro_rules! requests {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[derive(Clone, Debug, Default, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name {
            $(#[serde(deserialize_with = "crate::activity::nullable")] pub $field: $type,)*
        }

        impl crate::fields::Request for $name {
            #[cfg(test)]
            const FIELDS: &[&str] = &[$(stringify!($field)),*];
        }
    )*};
}
pub(crate) use requests;

pub trait Request: Default + serde::de::DeserializeOwned {
    /// As Rust spells them, for the test that keeps the OpenAPI document true.
    #[cfg(test)]
    const FIELDS: &[&str];
}

pub fn bounded<'a>(field: &str, text: &'a str) -> Result<&'a str, Refusal> {
    match text.len() {
        0..=FIELD_BYTES => Ok(text),
        _ => Err(Refusal::invalid(format!("`{field}` may have at most {FIELD_BYTES} bytes"))),
    }
}

pub fn required<'a>(field: &str, text: &'a str) -> Result<&'a str, Refusal> {
    optional(field, text)?.ok_or_else(|| Refusal::invalid(format!("`{field}` is required")))
}

pub fn optional<'a>(field: &str, text: &'a str) -> Result<Option<&'a str>, Refusal> {
    Ok(Some(bounded(field, text)?).filter(|text| !text.is_empty()))
}

/// A struct that is read from a JSON object, and never from an array as serde would allow.
#[derive(Clone, Debug, Default)]
pub struct Fields<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Fields<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Object<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Object<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(AnyCase { map, names: &[] })
            }
        }

        deserializer.deserialize_map(Object(PhantomData)).map(Self)
    }
}

/// Gives a struct each of its fields under the name that it expects.
struct AnyCase<A> {
    map: A,
    names: &'static [&'static str],
}

impl<'de, A: MapAccess<'de>> Deserializer<'de> for AnyCase<A> {
    type Error = A::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, A::Error> {
        visitor.visit_map(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        visitor.visit_map(Self { names, ..self })
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for AnyCase<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        /// A bare `Cow` never borrows.
        #[derive(Deserialize)]
        #[serde(transparent)]
        struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

        let Some(Name(sent)) = self.map.next_key()? else { return Ok(None) };
        let name = self.names.iter().copied().find(|name| name.eq_ignore_ascii_case(&sent));
        seed.deserialize(name.unwrap_or(&sent).into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}

/// A `to`. It keeps one address past the limit and no more, since millions of empty strings
/// would take eight times the memory of their request.
#[derive(Clone, Debug, Default)]
pub struct Addresses(pub Vec<String>);

impl Addresses {
    pub fn checked(self) -> Result<Vec<String>, Refusal> {
        if self.0.len() > ADDRESSES {
            return Err(Refusal::invalid(format!("`to` may have at most {ADDRESSES} addresses")));
        }
        self.0.iter().try_for_each(|address| bounded("to", address).map(drop))?;
        Ok(self.0)
    }
}

impl<'de> Deserialize<'de> for Addresses {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Addresses {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of addresses")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while self.0.len() <= ADDRESSES {
            let Some(address) = items.next_element()? else { return Ok(self) };
            self.0.push(address);
        }
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(self)
    }
}
