//! From a request's bytes to its caller and fields. No error quotes what was sent.

use serde::Deserialize;

use crate::{
    error::{Error, Result},
    fields::{Fields, Request, requests, required},
    identity::{Caller, Id, Kind, Member},
    limits::JSON_DEPTH,
    sync::Requester,
};

requests! {
    Sender { tuple: Fields<Tuple>, r#as: Option<String> }
    Tuple { tenant_id: String, subs_acc_id: String, role: String, user_acc_id: String }
}

impl Tuple {
    fn member(&self) -> Result<Member> {
        let id = |field: &str, text: &str| {
            Id::parse(required(field, text)?)
                .ok_or_else(|| Error::invalid(format!("`{field}` must be {}", Id::RULE)))
        };
        let member = Member {
            tenant: id("tuple.tenantId", &self.tenant_id)?,
            subscription: id("tuple.subsAccId", &self.subs_acc_id)?,
            account: id("tuple.userAccId", &self.user_acc_id)?,
        };
        required("tuple.role", &self.role)?;
        Ok(member)
    }
}

/// Finds the tuple in the first bytes of a large request, so that it waits for memory as its own
/// member. The proxy sends the tuple first. Without it the request waits with the anonymous ones.
pub fn requester(beginning: &[u8]) -> Requester {
    const NAME: &[u8] = br#""tuple":"#;
    let member = memchr::memmem::find(beginning, NAME).and_then(|at| {
        let rest = &mut serde_json::Deserializer::from_slice(&beginning[at + NAME.len()..]);
        Fields::<Tuple>::deserialize(rest).ok()?.0.member().ok()
    });
    member.map_or(Requester::NOBODY, |member| Requester::of(&member))
}

/// A JSON object of bounded depth.
pub struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub fn new(body: &'a [u8]) -> Result<Self> {
        let text = str::from_utf8(body).map_err(|error| {
            Error::invalid(format!(
                "the request must be UTF-8, and byte {} is not",
                error.valid_up_to()
            ))
        })?;
        if !text.trim_ascii_start().starts_with('{') {
            return Err(Error::invalid(
                "the request must be a JSON object, with no byte order mark or other text before `{`",
            ));
        }
        if is_too_deep(body) {
            return Err(Error::invalid(format!(
                "the request may nest at most {JSON_DEPTH} levels"
            )));
        }
        Ok(Self(text))
    }

    /// `default_kind` is who is acting when there is no `as`.
    pub fn caller(&self, default_kind: Kind) -> Result<Caller> {
        let sender = self.fields::<Sender>()?;
        let kind = match sender.r#as {
            Some(acting) if acting.eq_ignore_ascii_case("person") => Kind::Person,
            Some(_) => Kind::Agent,
            None => default_kind,
        };
        Ok(Caller { member: sender.tuple.0.member()?, kind })
    }

    pub fn fields<T: Request>(&self) -> Result<T> {
        serde_json::from_str(self.0).map(|Fields(request)| request).map_err(|error| {
            let line = error.line();
            let column = error.column();
            let said = error.to_string();
            let said = said.rsplit_once(" at line ").map_or(&*said, |(cause, _)| cause);
            // These are the two ways in which `serde_json` names half of a surrogate pair.
            if said.ends_with("hex escape") {
                return Error::invalid(format!(
                    "the request has half of a surrogate pair at line {line}, column {column}, as \
                     when a text is cut inside an emoji"
                ));
            } else if !error.is_data() {
                return Error::invalid(format!(
                    "the request is not valid JSON: {said} at line {line}, column {column}"
                ));
            }
            // Tracking the path costs time, so only a second pass does it.
            let again = serde_path_to_error::deserialize::<_, Fields<T>>(
                &mut serde_json::Deserializer::from_str(self.0),
            );
            let field = again.err().map(|error| error.path().to_string()).unwrap_or_default();
            // What comes before "expected" quotes the value.
            Error::invalid(match said.rsplit_once(", expected ").map(|(_, expected)| expected) {
                Some(expected) => format!("`{field}` must be {expected}"),
                None => format!("the request has a {said}"),
            })
        })
    }
}

/// `serde_json` bounds the depth of what it reads, but not of what it skips.
fn is_too_deep(json: &[u8]) -> bool {
    if memchr::memchr2_iter(b'[', b'{', json).nth(JSON_DEPTH).is_none() {
        return false;
    }
    let mut bytes = json.iter();
    let mut depth = 0_usize;
    let mut in_string = false;
    while let Some(byte) = bytes.next().filter(|_| depth <= JSON_DEPTH) {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => drop(bytes.next()),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth > JSON_DEPTH
}
