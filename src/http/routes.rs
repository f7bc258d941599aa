//! The routes, and what each reads from its request.

use super::parse::Json;
use crate::{
    error::Result,
    identity::{Caller, Kind},
    rules::command::{
        Admit, Announce, Command, Decide, Dismiss, Publish, React, Relate, Revoke, Share,
    },
    service::{
        read::{Changes, Fetch, History, Search, Timeline},
        write::Retry,
    },
};

pub const PREFIX: &str = "/internal/v1/";

/// A JSON request, understood.
pub enum Call {
    Write(Box<Command>, Option<Retry>),
    Read(ReadRequest),
}

pub enum ReadRequest {
    Timeline(Box<Timeline>),
    History(History),
    Search(Search),
    Changes(Changes),
    Fetch(Fetch),
}

#[derive(Clone, Copy)]
pub struct Decoder {
    decode: fn(&Json) -> Result<Call>,
    #[cfg(test)]
    fields: &'static [&'static str],
}

#[derive(Clone, Copy)]
pub struct Route {
    pub name: &'static str,
    /// `None` where the body is not JSON.
    pub decoder: Option<Decoder>,
}

impl From<Command> for Call {
    fn from(command: Command) -> Self {
        Self::Write(Box::new(command), None)
    }
}

impl From<ReadRequest> for Call {
    fn from(read: ReadRequest) -> Self {
        Self::Read(read)
    }
}

macro_rules! json {
    ($name:literal, $request:ty, $call:expr) => {
        Route {
            name: $name,
            decoder: Some(Decoder {
                decode: |json| Ok($call(json.fields::<$request>()?.into()).into()),
                #[cfg(test)]
                fields: <$request as crate::fields::Request>::FIELDS,
            }),
        }
    };
}

pub const ROUTES: [Route; 16] = [
    json!("publish", Publish, Command::Publish),
    json!("share", Share, Command::Share),
    json!("announce", Announce, Command::Announce),
    json!("react", React, Command::React),
    json!("admit", Admit, Command::Admit),
    json!("dismiss", Dismiss, Command::Dismiss),
    json!("decide", Decide, Command::Decide),
    json!("revoke", Revoke, Command::Revoke),
    json!("follow", Relate, Command::Follow),
    json!("block", Relate, Command::Block),
    json!("timeline", Timeline, ReadRequest::Timeline),
    json!("history", History, ReadRequest::History),
    json!("search", Search, ReadRequest::Search),
    json!("changes", Changes, ReadRequest::Changes),
    json!("blob/fetch", Fetch, ReadRequest::Fetch),
    Route { name: "blob", decoder: None },
];

impl Route {
    pub fn find(path: &str) -> Option<Self> {
        let name = path.strip_prefix(PREFIX)?;
        ROUTES.into_iter().find(|route| route.name == name)
    }
}

impl Decoder {
    pub fn decode(self, body: &[u8], idempotency_key: Option<&[u8]>) -> Result<(Caller, Call)> {
        let json = Json::new(body)?;
        let mut call = (self.decode)(&json)?;
        // The proxy sends no `as` with a member's download.
        let default_kind = if matches!(call, Call::Read(ReadRequest::Fetch(_))) {
            Kind::Person
        } else {
            Kind::Agent
        };
        let caller = json.caller(default_kind)?;
        if let (Call::Write(command, retry), Some(key)) = (&mut call, idempotency_key) {
            *retry = Some(Retry::new(key, &caller, command)?);
        }
        Ok((caller, call))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use serde_json::Value;

    use super::*;
    use crate::{fields::Request, http::parse::Sender};

    #[test]
    fn the_openapi_document_has_these_routes_with_these_fields() {
        let plain = |name: &str| name.replace("r#", "").replace('_', "").to_lowercase();
        let fields = |decoder: Decoder| {
            decoder.fields.iter().chain(Sender::FIELDS).map(|it| plain(it)).collect()
        };
        let served =
            ROUTES.map(|route| (route.name, route.decoder.map(fields).unwrap_or_default()));

        let document: Value = include_str!("../../.specs/openapi.json").parse().unwrap();
        let documented =
            document["paths"].as_object().unwrap().iter().filter_map(|(path, item)| {
                let fields = &item["post"]["requestBody"]["content"]["application/json"]["schema"]
                    ["properties"];
                let names =
                    fields.as_object().into_iter().flat_map(|it| it.keys()).map(|it| plain(it));
                Some((path.strip_prefix(PREFIX)?, names.collect::<BTreeSet<_>>()))
            });
        assert_eq!(documented.collect::<BTreeMap<_, _>>(), served.into());
    }
}
