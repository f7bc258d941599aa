//! An HTTP client for one server, which keeps its connections.

use std::{
    io,
    net::{SocketAddr, ToSocketAddrs},
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use hyper::{
    Method, Request, StatusCode, Uri,
    client::conn::http1::{Builder, SendRequest},
    header::{AUTHORIZATION, HOST},
};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::{net::TcpStream, sync::Semaphore};
use zeroize::Zeroizing;

use super::{Inbound, Outbound};
use crate::{
    limits::{MEMBERSHIP_BUDGET, MEMBERSHIP_REPLY_BYTES, SMALL_BYTES},
    sync::{Budget, Claimant},
};

/// A server that was replaced never closes its connections, so old ones are not trusted.
const KEEP: Duration = Duration::from_secs(30);
/// Looking up a name blocks a thread, and cannot be cancelled.
const LOOKUPS: usize = 2;

pub struct Client {
    base: Uri,
    token: Zeroizing<String>,
    idle: Mutex<Vec<(Instant, SendRequest<Outbound>)>>,
    lookups: Arc<Semaphore>,
    replies: Budget,
}

impl Client {
    pub fn new(base: Uri, token: &str) -> Self {
        let replies = Budget::new("replies", MEMBERSHIP_BUDGET);
        let (token, lookups) = (token.to_owned().into(), Semaphore::new(LOOKUPS).into());
        Self { base, token, idle: Mutex::default(), lookups, replies }
    }

    /// If a kept connection turns out to be closed, the request is sent once more on a new one.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Bytes,
    ) -> io::Result<(StatusCode, Vec<u8>)> {
        let request = || {
            Request::builder()
                .method(method.clone())
                .uri([self.base.path().trim_end_matches('/'), path].concat())
                .header(HOST, self.base.authority().map_or("", |it| it.as_str()))
                .header(AUTHORIZATION, ["Bearer ", &self.token].concat())
                .body(Outbound::from(body.clone()))
                .map_err(io::Error::other)
        };
        let mut answered = None;
        if let Some(mut kept) = self.take_idle()
            && kept.ready().await.is_ok()
        {
            answered = kept.send_request(request()?).await.ok().map(|reply| (kept, reply));
        }
        let (connection, reply) = match answered {
            Some(answered) => answered,
            None => {
                let mut fresh = self.connect().await?;
                let reply = fresh.send_request(request()?).await.map_err(io::Error::other)?;
                (fresh, reply)
            }
        };
        let (status, mut body) = (reply.status(), Inbound::new(reply.into_body()));
        let read = body
            .read_all("the reply", MEMBERSHIP_REPLY_BYTES, &self.replies, |_| Claimant::NOBODY)
            .await;
        let (bytes, _portion) = read.map_err(io::Error::other)?;
        self.idle.lock().push((Instant::now(), connection));
        Ok((status, bytes))
    }

    fn take_idle(&self) -> Option<SendRequest<Outbound>> {
        let mut idle = self.idle.lock();
        idle.retain(|(since, connection)| since.elapsed() < KEEP && !connection.is_closed());
        idle.pop().map(|(_, connection)| connection)
    }

    async fn addresses(&self) -> io::Result<Vec<SocketAddr>> {
        let host = self.base.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let (port, turn) =
            (self.base.port_u16().unwrap_or(80), self.lookups.clone().acquire_owned().await);
        let look_up = move || {
            // The thread keeps the turn, also when the question that wanted it has timed out.
            let _turn = turn;
            Ok((host, port).to_socket_addrs()?.collect())
        };
        tokio::task::spawn_blocking(look_up).await.map_err(io::Error::other)?
    }

    async fn connect(&self) -> io::Result<SendRequest<Outbound>> {
        let stream = TcpStream::connect(&self.addresses().await?[..]).await?;
        stream.set_nodelay(true)?;
        let handshake = Builder::new().max_buf_size(SMALL_BYTES).handshake(TokioIo::new(stream));
        let (sender, connection) = handshake.await.map_err(io::Error::other)?;
        tokio::spawn(connection);
        Ok(sender)
    }
}
