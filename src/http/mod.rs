//! The HTTP API: the shared secret, routing, and one log line for each refusal or failure.

mod auth;
mod parse;
pub mod reply;
pub mod routes;

use std::{error::Error as _, io, sync::Arc, time::Instant};

use hyper::{Method, http::request::Parts};
use serde_json::json;

pub use auth::Door;

use crate::{
    activity::canonical,
    error::{Error, Result},
    identity::Caller,
    limits::{OBJECT_BYTES, REQUEST_BUDGET, REQUEST_BYTES},
    metrics::Metrics,
    net::{Handler, Inbound, Outbound},
    service::{Service, compute},
    sync::Budget,
};
use reply::Reply;
use routes::{Call, Route};

pub struct Api {
    door: Door,
    service: Arc<Service>,
    metrics: Arc<Metrics>,
    requests: Budget,
}

impl Handler for Api {
    async fn answer(&self, head: Parts, body: &mut Inbound, is_overflow: bool) -> Reply {
        let (started, mut caller) = (Instant::now(), None);
        let (route, outcome) = match Route::find(head.uri.path()) {
            Some(route) => {
                (route.name, self.call(route, &head, body, is_overflow, &mut caller).await)
            }
            None if head.uri.path() == "/healthz" => (
                "healthz",
                only_get(&head).map(|()| reply::typed("text/plain; charset=utf-8", "ok")),
            ),
            None => ("other", Err(Error::NoSuchRoute)),
        };
        let reply = outcome.unwrap_or_else(|error| {
            self.report(route, caller, &error);
            reply::failure(&error)
        });
        self.metrics.count_request(route, reply.status().as_u16(), started.elapsed());
        reply
    }
}

impl Api {
    pub fn new(door: Door, service: Arc<Service>, metrics: Arc<Metrics>) -> Self {
        Self { door, service, metrics, requests: Budget::new("large requests", REQUEST_BUDGET) }
    }

    /// Sets `identified` as soon as the caller is known, for the log.
    async fn call(
        &self,
        route: Route,
        head: &Parts,
        body: &mut Inbound,
        is_overflow: bool,
        identified: &mut Option<Caller>,
    ) -> Result<Reply> {
        if head.method != Method::POST {
            return Err(Error::WrongMethod("POST"));
        }
        self.door.check(&head.headers)?;
        if is_overflow {
            return Err(Error::Busy("connections"));
        }
        let Some(reader) = route.reader else {
            let (digest, size) = Box::pin(self.service.upload(body)).await?;
            return Ok(reply::json(
                json!({ "blob": digest.to_string(), "size": size }).to_string(),
            ));
        };
        let (bytes, mut portion) =
            body.read_all("the request", REQUEST_BYTES, &self.requests).await?;
        let key = head.headers.get("idempotency-key").cloned();
        let size = bytes.len();
        let read = move || {
            let call = reader.read(&bytes, key.as_ref().map(|key| key.as_bytes()))?;
            Ok((call, canonical::escaped_len(&bytes).min(OBJECT_BYTES)))
        };
        let ((caller, call), line_size) = compute(size, read).await?;
        *identified = Some(caller.clone());

        let service = self.service.clone();
        match call {
            Call::Write(write, retry) => {
                // Escapes can make the line, and so the reply, six times as long as the request.
                // The budget leaves room for twice, which covers all but `<`, `>` and `&`.
                if !portion.covers_bytes(line_size / 2) {
                    portion = self.requests.grow(portion, line_size).await?;
                }
                // A task of its own, so that a client that hangs up cancels nothing. Boxed, because
                // spawning copies its future many times.
                let writing = Box::pin(async move {
                    let record = service.write(caller, *write, retry).await?;
                    Ok::<_, Error>(Outbound::paid_for(reply::receipt(&record), portion))
                });
                tokio::spawn(writing).await.map_err(io::Error::other)?.map(reply::json)
            }
            Call::Timeline(request) => service.timeline(caller, request).await.map(reply::json),
            Call::History(request) => service.history(caller, request).await.map(reply::json),
            Call::Fetch(request) => reply::attachment(service.download(caller, request).await?),
        }
    }

    fn report(&self, route: &'static str, caller: Option<Caller>, error: &Error) {
        let (status, kind) = reply::classify(error);
        self.metrics.count_refusal(kind);
        let actor = caller.as_ref().map(Caller::actor);
        let tenant = caller.as_ref().map(|caller| caller.member.tenant.as_str());
        let (is_failure, status) = (status.is_server_error(), status.as_u16());
        if is_failure {
            let cause = error.source().map(ToString::to_string);
            tracing::error!(route, status, tenant, actor, cause, "failed: {error}");
        } else {
            tracing::info!(route, status, tenant, actor, "refused: {error}");
        }
    }
}

fn only_get(head: &Parts) -> Result<()> {
    match head.method {
        Method::GET | Method::HEAD => Ok(()),
        _ => Err(Error::WrongMethod("GET, HEAD")),
    }
}

/// The metrics' own listener.
impl Handler for Metrics {
    async fn answer(&self, head: Parts, _: &mut Inbound, _: bool) -> Reply {
        let page = async {
            if head.uri.path() != "/metrics" {
                return Err(Error::NoSuchRoute);
            }
            only_get(&head)?;
            let page = self.render().await?;
            Ok(reply::typed("application/openmetrics-text; version=1.0.0; charset=utf-8", page))
        };
        page.await.unwrap_or_else(|error| reply::failure(&error))
    }
}
