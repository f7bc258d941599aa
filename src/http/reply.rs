//! Replies, and the one place where an error becomes a status.

use std::{borrow::Cow, io};

use hyper::{
    Response, StatusCode,
    header::{self, HeaderName, HeaderValue},
};
use serde_json::json;

use crate::{
    activity::{Action, EventKind},
    error::{Error, Refusal, Result},
    limits::FIELD_BYTES,
    net::Outbound,
    service::{
        read::{Body, Content, Download},
        write::{Answer, Written},
    },
    text::steers,
};

pub type Reply = Response<Outbound>;

const REVOKE_NOTE: &str =
    "tombstoned, not erased: anything already delivered to another scope stays delivered";
const STALE_NOTE: &str = "Those under `stale` still have an earlier version, so share this new post with them if they should have the correction.";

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

pub fn page(Body { parts, permit }: Body) -> Reply {
    json(Outbound::holding(parts, permit))
}

/// The body that answers a write.
pub fn written(
    route: &str,
    Answer { written: Written { line, event }, stale }: &Answer,
) -> Vec<u8> {
    let more: Cow<str> = match (&event.kind, route) {
        (EventKind::Wrote { action: Action::Revoked, .. }, _) => {
            format!(r#","note":{}"#, json!(REVOKE_NOTE)).into()
        }
        (EventKind::Admitted { post }, _) => {
            format!(r#","admitted":{}"#, json!(post.to_string())).into()
        }
        _ if !stale.is_empty() => {
            format!(r#","pending":false,"stale":{},"note":{}"#, json!(stale), json!(STALE_NOTE))
                .into()
        }
        (_, "publish" | "share") => r#","pending":false"#.into(),
        _ => "".into(),
    };
    [br#"{"activity":"#, &line[..], more.as_bytes(), b"}"].concat()
}

pub fn attachment(Download { name, size, content }: Download) -> Result<Reply> {
    let body = match content {
        Content::Whole(Body { parts, permit }) => Outbound::holding(parts, permit),
        Content::Chunks(chunks) => Outbound::Stream(chunks),
    };
    let name = &name[..name.floor_char_boundary(FIELD_BYTES)];
    let name = name.replace(|c| matches!(c, '"' | '\\' | '/') || steers(c), "_");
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
        Error::Refused(Refusal::Invalid(_)) => (StatusCode::BAD_REQUEST, "invalid"),
        Error::Unauthorized => (StatusCode::UNAUTHORIZED, "unauthorized"),
        Error::Refused(Refusal::Forbidden(_)) => (StatusCode::FORBIDDEN, "forbidden"),
        Error::Refused(Refusal::OverQuota { .. }) => (StatusCode::FORBIDDEN, "over_quota"),
        Error::Refused(Refusal::OverShare { .. }) => (StatusCode::FORBIDDEN, "over_share"),
        Error::Refused(Refusal::OutOfReach { .. }) => (StatusCode::FORBIDDEN, "out_of_reach"),
        Error::Refused(Refusal::NoSuchFile) => (StatusCode::NOT_FOUND, "no_such_file"),
        Error::NoSuchRoute => (StatusCode::NOT_FOUND, "no_such_route"),
        Error::WrongMethod(_) => (StatusCode::METHOD_NOT_ALLOWED, "wrong_method"),
        Error::Stalled => (StatusCode::REQUEST_TIMEOUT, "stalled"),
        Error::Refused(Refusal::Conflict(_)) => (StatusCode::CONFLICT, "conflict"),
        Error::Abandoned => (StatusCode::REQUEST_TIMEOUT, "abandoned"),
        Error::HeadTooLarge(_) => (StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "too_large"),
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
        Error::Refused(Refusal::OutOfReach { addressee, reason }) => json!({
            "error": error.sentence(),
            "addressee": addressee,
            "reason": reason,
            "delivered": false,
        }),
        _ => json!({ "error": error.sentence() }),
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
