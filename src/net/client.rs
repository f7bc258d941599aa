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
use tokio::net::TcpStream;
use zeroize::Zeroizing;

use super::{Inbound, Outbound};
use crate::{
    limits::{MEMBERSHIP_BUDGET, MEMBERSHIP_REPLY_BYTES, SMALL_BYTES},
    sync::{Budget, Requester},
};

/// How long an idle connection is kept. A server that was replaced does not close its connections,
/// so an old one may be dead.
const KEEP: Duration = Duration::from_secs(30);
/// A connection is kept for the tenant that used it last, until this many are idle. Otherwise a
/// tenant with hundreds of questions would take them all, and the others would wait to connect.
const RESERVED: usize = 4;

/// When a look-up of the server's name ended, and how.
type Lookup = (Instant, Result<Vec<SocketAddr>, String>);

pub struct Client {
    base: Uri,
    token: Zeroizing<String>,
    idle: Mutex<Vec<(Instant, Requester, SendRequest<Outbound>)>>,
    last_lookup: Arc<tokio::sync::Mutex<Option<Lookup>>>,
    replies: Budget,
}

impl Client {
    pub fn new(base: Uri, token: &str) -> Self {
        let replies = Budget::new("replies", MEMBERSHIP_BUDGET);
        let token = token.to_owned().into();
        Self { base, token, idle: Mutex::default(), last_lookup: Arc::default(), replies }
    }

    /// If a kept connection turns out to be closed, the request is sent once more on a new one.
    pub async fn send(
        &self,
        requester: Requester,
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
        if let Some(mut kept) = self.take_idle(requester)
            && kept.ready().await.is_ok()
        {
            answered = kept.send_request(request()?).await.ok().map(|reply| (kept, reply));
        }
        let (connection, reply) = match answered {
            Some(answered) => answered,
            None => {
                // If no connection can be made, borrow another tenant's idle one.
                let any_idle = |error| self.idle.lock().pop().map(|(.., it)| it).ok_or(error);
                let mut fresh = self.connect().await.or_else(any_idle)?;
                fresh.ready().await.map_err(io::Error::other)?;
                let reply = fresh.send_request(request()?).await.map_err(io::Error::other)?;
                (fresh, reply)
            }
        };
        let status = reply.status();
        let mut body = Inbound::new(reply.into_body());
        let read =
            body.read_all("the reply", MEMBERSHIP_REPLY_BYTES, &self.replies, |_| requester).await;
        let (bytes, _permit) = read.map_err(io::Error::other)?;
        self.idle.lock().push((Instant::now(), requester, connection));
        Ok((status, bytes))
    }

    fn take_idle(&self, requester: Requester) -> Option<SendRequest<Outbound>> {
        let mut idle = self.idle.lock();
        idle.retain(|(since, _, connection)| since.elapsed() < KEEP && !connection.is_closed());
        let own = idle.iter().rposition(|(_, last, _)| last.is_in_tenant_of(requester));
        own.or((idle.len() >= RESERVED).then_some(0)).map(|at| idle.remove(at).2)
    }

    /// A look-up blocks a thread and cannot be cancelled. So there is one at a time, and it
    /// answers all who were waiting when it ended.
    async fn addresses(&self) -> io::Result<Vec<SocketAddr>> {
        let asked = Instant::now();
        let mut last = self.last_lookup.clone().lock_owned().await;
        if let Some((_, found)) = last.as_ref().filter(|(ended, _)| *ended > asked) {
            return found.clone().map_err(io::Error::other);
        }
        let host = self.base.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let address = (host, self.base.port_u16().unwrap_or(80));
        let look_up = move || {
            let found = address.to_socket_addrs().map(Vec::from_iter).map_err(|it| it.to_string());
            last.insert((Instant::now(), found)).1.clone().map_err(io::Error::other)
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

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader, Write},
        net::TcpListener,
        thread,
    };

    use super::*;
    use crate::identity::Id;

    #[tokio::test]
    async fn while_nobody_can_connect_one_tenant_uses_anothers_connection() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let base = format!("http://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            let (stream, _) = listener.accept().unwrap();
            drop(listener);
            for _ in BufReader::new(&stream).lines().map_while(Result::ok).filter(String::is_empty)
            {
                (&stream).write_all(b"HTTP/1.1 204 X\r\n\r\n").unwrap();
            }
        });
        let client = Client::new(base.parse().unwrap(), "");
        for tenant in ["a", "b"] {
            let requester = Requester::within(&Id::parse(tenant).unwrap(), ());
            let (status, _) = client.send(requester, Method::GET, "/", Bytes::new()).await.unwrap();
            assert_eq!(status, StatusCode::NO_CONTENT);
        }
    }

    #[tokio::test]
    async fn a_look_up_answers_all_who_waited_for_it_and_nobody_later() {
        let client = Client::new(Uri::from_static("http://127.0.0.1:1"), "");
        let [slow_answer, real] = [2, 1].map(|port| vec![([127, 0, 0, 1], port).into()]);
        let mut under_way = client.last_lookup.lock().await;
        let end_it = async {
            tokio::time::sleep(Duration::from_millis(1)).await;
            *under_way = Some((Instant::now(), Ok(slow_answer.clone())));
            drop(under_way);
        };
        let (a, b, ()) = tokio::join!(client.addresses(), client.addresses(), end_it);
        assert_eq!([a.unwrap(), b.unwrap()], [slow_answer.clone(), slow_answer]);
        assert_eq!(client.addresses().await.unwrap(), real);
    }
}
