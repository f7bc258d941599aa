//! The routes, and what each reads from its request.

use super::parse::Json;
use crate::{
    error::Result,
    identity::{Caller, Kind},
    service::{
        Retry,
        request::{Fetch, History, Timeline, Write},
    },
};

pub const PREFIX: &str = "/internal/v1/";

/// A JSON request, understood.
pub enum Call {
    Write(Box<Write>, Option<Retry>),
    Timeline(Timeline),
    History(History),
    Fetch(Fetch),
}

#[derive(Clone, Copy)]
pub struct Reader(fn(&Json) -> Result<Call>);

#[derive(Clone, Copy)]
pub struct Route {
    pub name: &'static str,
    /// `None` where the body is not JSON.
    pub reader: Option<Reader>,
}

const fn json(name: &'static str, read: fn(&Json) -> Result<Call>) -> Route {
    Route { name, reader: Some(Reader(read)) }
}

fn write<T: serde::de::DeserializeOwned>(json: &Json, verb: fn(T) -> Write) -> Result<Call> {
    Ok(Call::Write(Box::new(verb(json.fields()?)), None))
}

pub const ROUTES: [Route; 13] = [
    json("publish", |json| write(json, Write::Publish)),
    json("share", |json| write(json, Write::Share)),
    json("announce", |json| write(json, Write::Announce)),
    json("react", |json| write(json, Write::React)),
    json("admit", |json| write(json, Write::Admit)),
    json("decide", |json| write(json, Write::Decide)),
    json("revoke", |json| write(json, Write::Revoke)),
    json("follow", |json| write(json, Write::Follow)),
    json("block", |json| write(json, Write::Block)),
    json("timeline", |json| json.fields().map(Call::Timeline)),
    json("history", |json| json.fields().map(Call::History)),
    json("blob/fetch", |json| json.fields().map(Call::Fetch)),
    Route { name: "blob", reader: None },
];

impl Route {
    pub fn find(path: &str) -> Option<Self> {
        let name = path.strip_prefix(PREFIX)?;
        ROUTES.into_iter().find(|route| route.name == name)
    }
}

impl Reader {
    pub fn read(self, body: &[u8], idempotency_key: Option<&[u8]>) -> Result<(Caller, Call)> {
        let json = Json::new(body)?;
        let mut call = self.0(&json)?;
        // The proxy sends no `as` with a member's download.
        let unless_said = if matches!(call, Call::Fetch(_)) { Kind::Person } else { Kind::Agent };
        let caller = json.caller(unless_said)?;
        if let (Call::Write(write, retry), Some(key)) = (&mut call, idempotency_key) {
            *retry = Some(Retry::new(key, &caller, write)?);
        }
        Ok((caller, call))
    }
}
