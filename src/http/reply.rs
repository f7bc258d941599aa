//! Replies, and the one place where an error becomes a status.

use std::{borrow::Cow, io};

use hyper::{
    Response, StatusCode,
    header::{self, HeaderName, HeaderValue},
};
use serde_json::json;

use crate::{
    activity::{Record, Verb},
    error::{Error, Result},
    limits::FIELD_BYTES,
    net::Outbound,
    service::Download,
};

pub type Reply = Response<Outbound>;

const REVOKE_NOTE: &str =
    "tombstoned, not erased: anything already delivered to another scope stays delivered";

fn with(mut reply: Reply, name: HeaderName, value: &'static str) -> Reply {
    reply.headers_mut().insert(name, HeaderValue::from_static(value));
    reply
}

pub fn typed(content_type: &'static str, body: impl Into<Outbound>) -> Reply {
    with(Response::new(body.into()), header::CONTENT_TYPE, content_type)
}

pub fn json(body: impl Into<Outbound>) -> Reply {
    typed("application/json", body)
}

/// The body that answers a write.
pub fn receipt(Record { activity, line }: &Record) -> Vec<u8> {
    let more: Cow<str> = match activity.verb {
        Verb::Create | Verb::Update | Verb::Add | Verb::Remove => r#","pending":false"#.into(),
        Verb::Accept if activity.target.is_empty() => {
            format!(r#","admitted":{}"#, json!(activity.in_reply_to)).into()
        }
        Verb::Delete => format!(r#","note":{}"#, json!(REVOKE_NOTE)).into(),
        _ => "".into(),
    };
    [br#"{"activity":"#, &line[..], more.as_bytes(), b"}"].concat()
}

pub fn attachment(Download { name, size, body }: Download) -> Result<Reply> {
    let name = &name[..name.floor_char_boundary(FIELD_BYTES)];
    let name = name.replace(|c: char| c == '"' || c == '\\' || c.is_control(), "_");
    let disposition =
        HeaderValue::from_bytes(format!(r#"attachment; filename="{name}""#).as_bytes());
    let mut reply =
        with(typed("application/octet-stream", body), header::X_CONTENT_TYPE_OPTIONS, "nosniff");
    reply.headers_mut().insert(header::CONTENT_DISPOSITION, disposition.map_err(io::Error::other)?);
    reply.headers_mut().insert(header::CONTENT_LENGTH, size.into());
    Ok(reply)
}

/// The status, and the cause's name in logs and metrics. The proxy's web app reads 401 as "log
/// out", 404 as "feature off" and 502 as "unreachable", so no rule of the domain uses those.
pub fn classify(error: &Error) -> (StatusCode, &'static str) {
    match error {
        Error::Invalid(_) => (StatusCode::BAD_REQUEST, "invalid"),
        Error::Unauthorized => (StatusCode::UNAUTHORIZED, "unauthorized"),
        Error::Forbidden(_) => (StatusCode::FORBIDDEN, "forbidden"),
        Error::OutOfReach(_) => (StatusCode::FORBIDDEN, "out_of_reach"),
        Error::NoSuchFile => (StatusCode::NOT_FOUND, "no_such_file"),
        Error::NoSuchRoute => (StatusCode::NOT_FOUND, "no_such_route"),
        Error::WrongMethod(_) => (StatusCode::METHOD_NOT_ALLOWED, "wrong_method"),
        Error::Stalled => (StatusCode::REQUEST_TIMEOUT, "stalled"),
        Error::Conflict(_) => (StatusCode::CONFLICT, "conflict"),
        Error::TooLarge { .. } => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
        Error::Key { .. } => (StatusCode::INTERNAL_SERVER_ERROR, "key"),
        Error::Storage(cause) if cause.kind() == io::ErrorKind::StorageFull => {
            (StatusCode::INSUFFICIENT_STORAGE, "disk_full")
        }
        Error::Storage(_) => (StatusCode::INTERNAL_SERVER_ERROR, "storage"),
        Error::Busy(_) => (StatusCode::SERVICE_UNAVAILABLE, "busy"),
        Error::Paused => (StatusCode::SERVICE_UNAVAILABLE, "paused"),
        Error::Membership(_) => (StatusCode::SERVICE_UNAVAILABLE, "membership"),
    }
}

pub fn failure(error: &Error) -> Reply {
    let body = match error {
        Error::OutOfReach(refusal) => json!({
            "error": error.to_string(),
            "addressee": refusal.addressee,
            "reason": refusal.reason,
            "delivered": false,
        }),
        _ => json!({ "error": error.to_string() }),
    };
    let mut reply = json(body.to_string());
    *reply.status_mut() = classify(error).0;
    match error {
        Error::Unauthorized => with(reply, header::WWW_AUTHENTICATE, "Bearer"),
        Error::WrongMethod(allowed) => with(reply, header::ALLOW, allowed),
        Error::Paused => with(reply, header::RETRY_AFTER, "5"),
        Error::Busy(_) | Error::Membership(_) => with(reply, header::RETRY_AFTER, "1"),
        _ => reply,
    }
}
