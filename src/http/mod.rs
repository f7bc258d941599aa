//! The HTTP API: the shared secret, routing, and one log line for each refusal or failure.

mod auth;
mod parse;
pub mod reply;
pub mod routes;

use std::{error::Error as _, io, sync::Arc, time::Instant};

use bytes::Bytes;
use hyper::{Method, http::request::Parts};
use serde_json::json;

pub use auth::Authenticator;

use crate::{
    activity::canonical,
    error::{Error, Result},
    identity::Caller,
    limits::{Capacity, OBJECT_BYTES, REQUEST_BUDGET, REQUEST_BYTES, SMALL_BYTES},
    net::{Handler, Inbound, Outbound, Peer},
    rules::command::Command,
    service::{
        Service,
        write::{Chunks, Retry},
    },
    sync::{Budget, Permit, Requester},
};
use reply::Reply;
use routes::{Call, ReadRequest, Route};

pub struct Api {
    authenticator: Authenticator,
    service: Arc<Service>,
    requests: Budget,
    /// The budget of connections. Waiting for it would itself hold a connection, so a request that
    /// finds it used up is refused at once.
    connections: Budget,
}

impl Handler for Api {
    async fn answer(&self, head: Parts, body: &mut Inbound, peer: &Peer) -> Reply {
        let started = Instant::now();
        let mut caller = None;
        let (route, outcome) = match Route::find(head.uri.path()) {
            _ if head_bytes(&head) > SMALL_BYTES => {
                ("other", Err(Error::HeadTooLarge(SMALL_BYTES)))
            }
            Some(route) => (route.name, self.call(route, &head, body, peer, &mut caller).await),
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
        self.service.store.metrics.count_request(route, reply.status().as_u16(), started.elapsed());
        reply
    }
}

impl Api {
    pub fn new(authenticator: Authenticator, service: Arc<Service>, capacity: Capacity) -> Self {
        let connections = Budget::new("connections", capacity.connections + capacity.overflow);
        let requests = Budget::new("large requests", REQUEST_BUDGET);
        Self { authenticator, service, requests, connections }
    }

    /// Sets `identified` as soon as the caller is known, for the log.
    async fn call(
        &self,
        route: Route,
        head: &Parts,
        body: &mut Inbound,
        peer: &Peer,
        identified: &mut Option<Caller>,
    ) -> Result<Reply> {
        if head.method != Method::POST {
            return Err(Error::WrongMethod("POST"));
        }
        self.authenticator.check(&head.headers)?;
        peer.trust();
        let Some(decoder) = route.decoder else { return self.upload(body).await };
        let (bytes, permit) =
            body.read_all("the request", REQUEST_BYTES, &self.requests, parse::requester).await?;
        let key = head.headers.get("idempotency-key").cloned();
        let size = bytes.len();
        let read = move || {
            let call = decoder.decode(&bytes, key.as_ref().map(|key| key.as_bytes()))?;
            Ok((call, canonical::escaped_len(&bytes).min(OBJECT_BYTES)))
        };
        let ((caller, call), line_size) =
            self.service.compute(permit.requester(), size, read).await?;
        *identified = Some(caller.clone());
        let requester = Requester::of(&caller.member);
        let _connection = self.connection(requester)?;
        match call {
            Call::Read(read) => tokio::select! {
                biased;
                reply = Box::pin(self.read(&caller, read)) => reply,
                () = peer.gone() => Err(Error::Abandoned),
            },
            Call::Write(command, retry) => {
                // Escapes can make the line, and so the reply, six times as long as the request.
                // The budget allows for twice, which covers all but `<`, `>` and `&`.
                let for_reply = match permit.covers_bytes(line_size / 2) {
                    true => None,
                    false => Some(self.service.replies.take(requester, line_size).await?),
                };
                self.write(route, caller, *command, retry, permit, for_reply).await
            }
        }
    }

    /// Runs a write in a task of its own, so that a client who hangs up cancels nothing. The
    /// request's permit also covers the reply, unless the reply has a permit of its own.
    async fn write(
        &self,
        route: Route,
        caller: Caller,
        command: Command,
        retry: Option<Retry>,
        for_request: Permit,
        for_reply: Option<Permit>,
    ) -> Result<Reply> {
        let service = self.service.clone();
        let writing = tokio::spawn(async move {
            let written = service.write(caller, command, retry).await?;
            let body = reply::written(route.name, &written).into();
            Ok(reply::json(Outbound::holding(vec![body], for_reply.unwrap_or(for_request))))
        });
        writing.await.map_err(io::Error::other)?
    }

    async fn upload(&self, body: &mut Inbound) -> Result<Reply> {
        let _connection = self.connection(Requester::NOBODY)?;
        let (digest, size) = Box::pin(self.service.upload(body)).await?;
        Ok(reply::json(json!({ "blob": digest.to_string(), "size": size }).to_string()))
    }

    fn connection(&self, requester: Requester) -> Result<Permit> {
        self.connections.try_take(requester, 1).ok_or_else(|| self.connections.busy())
    }

    async fn read(&self, caller: &Caller, read: ReadRequest) -> Result<Reply> {
        let service = &self.service;
        Ok(match read {
            ReadRequest::Timeline(it) => reply::page(service.timeline(caller, *it).await?),
            ReadRequest::History(it) => reply::page(service.history(caller, it).await?),
            ReadRequest::Search(it) => reply::page(service.search(caller, it).await?),
            ReadRequest::Changes(it) => reply::page(service.changes(caller, it).await?),
            ReadRequest::Fetch(it) => reply::attachment(service.download(caller, it).await?)?,
        })
    }

    fn report(&self, route: &'static str, caller: Option<Caller>, error: &Error) {
        let (status, kind) = reply::classify(error);
        self.service.store.metrics.count_refusal(kind);
        let actor = caller.as_ref().map(Caller::actor);
        let tenant = caller.as_ref().map(|caller| caller.member.tenant.as_str());
        let is_failure = status.is_server_error();
        let status = status.as_u16();
        if is_failure {
            let cause = error.source().map(ToString::to_string);
            tracing::error!(route, status, tenant, actor, cause, "failed: {error}");
        } else {
            tracing::info!(route, status, tenant, actor, "refused: {error}");
        }
    }
}

impl Chunks for Inbound {
    fn length(&self) -> Option<u64> {
        self.announced_length()
    }

    async fn next_chunk(&mut self, limit: u64) -> Result<Option<Bytes>> {
        self.next("the file", limit).await
    }
}

/// hyper looks at its limit only between two reads, so it lets some longer heads through.
fn head_bytes(head: &Parts) -> usize {
    let target = head.uri.path_and_query().map_or(0, |it| it.as_str().len());
    let headers =
        head.headers.iter().map(|(name, value)| name.as_str().len() + value.len() + ": \r\n".len());
    head.method.as_str().len() + target + "  HTTP/1.1\r\n\r\n".len() + headers.sum::<usize>()
}

pub fn only_get(head: &Parts) -> Result<()> {
    match head.method {
        Method::GET | Method::HEAD => Ok(()),
        _ => Err(Error::WrongMethod("GET, HEAD")),
    }
}
