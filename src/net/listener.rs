//! Accepts connections, within a bound, and serves them until told to stop.

use std::{
    collections::HashMap,
    convert::Infallible,
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use hyper::{
    Request, Response,
    body::Incoming,
    header::{CONNECTION, HeaderValue},
    http::request::Parts,
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{
    net::{TcpListener, TcpSocket},
    sync::watch,
    task::{self, AbortHandle, JoinSet},
    time::{sleep, timeout},
};

use super::{
    Inbound, Outbound,
    peer::{Peer, Phase, Watcher},
};
use crate::limits::SMALL_BYTES;

/// How long open requests get at shutdown.
const GRACE: Duration = Duration::from_secs(7);
/// While every connection is at work, how often a new one looks for a place.
const PLACE_POLL: Duration = Duration::from_millis(20);
/// After a failed accept, which mostly means that descriptors have run out.
const BACK_OFF: Duration = Duration::from_millis(100);

pub trait Handler: Send + Sync + 'static {
    fn answer(
        &self,
        head: Parts,
        body: &mut Inbound,
        peer: &Peer,
    ) -> impl Future<Output = Response<Outbound>> + Send;
}

pub struct Listener(TcpListener);

impl Listener {
    /// `host:port`, or `:port` for every interface.
    pub fn bind(address: &str) -> io::Result<Self> {
        let candidates: Vec<SocketAddr> = match address.strip_prefix(':').map(str::parse::<u16>) {
            Some(Ok(port)) => {
                vec![(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()]
            }
            _ => address.to_socket_addrs()?.collect(),
        };
        let mut bound = Err(io::Error::other("it names no address"));
        for candidate in candidates {
            bound = bound.or_else(|_| listen(candidate));
        }
        bound.map(Self)
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }

    /// Up to `connections` are kept alive, and `overflow` more get one reply each. Past both, a
    /// new one takes the place of one that is doing nothing, or waits.
    pub async fn serve(
        self,
        handler: Arc<impl Handler>,
        (connections, overflow): (usize, usize),
        mut stop: watch::Receiver<bool>,
    ) {
        let mut open = Open::default();
        loop {
            let accepted = tokio::select! {
                accepted = self.0.accept() => accepted,
                _ = stop.wait_for(|stop| *stop) => break,
            };
            let stream = match accepted {
                Ok((stream, _)) => stream,
                Err(error) => {
                    tracing::error!(%error, "could not accept a connection");
                    sleep(BACK_OFF).await;
                    continue;
                }
            };
            tokio::select! {
                () = open.free_a_place(connections + overflow) => {}
                _ = stop.wait_for(|stop| *stop) => break,
            }
            let peer = Peer::new(stream);
            let mut builder = http1::Builder::new();
            builder.keep_alive(open.tasks.len() < connections);
            let watcher = peer.watcher();
            let task =
                open.tasks.spawn(serve_connection(peer, builder, handler.clone(), stop.clone()));
            open.peers.insert(task.id(), (watcher, task));
        }
        drop(self);
        let _ = timeout(GRACE, async { while open.tasks.join_next().await.is_some() {} }).await;
        open.tasks.shutdown().await;
    }
}

#[derive(Default)]
struct Open {
    tasks: JoinSet<()>,
    peers: HashMap<task::Id, (Watcher, AbortHandle)>,
}

impl Open {
    fn forget(&mut self, ended: Result<(task::Id, ()), task::JoinError>) {
        self.peers.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
    }

    async fn free_a_place(&mut self, bound: usize) {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.forget(ended);
        }
        while self.tasks.len() >= bound {
            let spare =
                self.peers.values().filter_map(|(peer, task)| Some((peer.standing()?, task)));
            if let Some(((_, not_before), task)) = spare.min_by_key(|(standing, _)| *standing)
                && not_before <= Instant::now()
            {
                task.abort();
            }
            if let Ok(Some(ended)) = timeout(PLACE_POLL, self.tasks.join_next_with_id()).await {
                self.forget(ended);
            }
        }
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv6() { TcpSocket::new_v6()? } else { TcpSocket::new_v4()? };
    if address.is_ipv6() {
        rustix::net::sockopt::set_ipv6_v6only(&socket, false)?;
    }
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(4096)
}

async fn serve_connection(
    peer: Peer,
    mut builder: http1::Builder,
    handler: Arc<impl Handler>,
    mut stop: watch::Receiver<bool>,
) {
    let service = service_fn(|request: Request<Incoming>| async {
        peer.enter(Phase::Handling);
        let (head, body) = request.into_parts();
        let mut body = Inbound::new(body);
        let mut reply = handler.answer(head, &mut body, &peer).await;
        if !body.is_done() {
            reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            tokio::spawn(body.drain());
        }
        peer.enter(Phase::Idle);
        Ok::<_, Infallible>(reply)
    });
    builder.half_close(true).max_buf_size(SMALL_BYTES);
    let socket = TokioIo::new(peer.clone());
    let mut connection = pin!(builder.serve_connection(socket, service));
    let mut expired = pin!(peer.expired());
    let mut is_stopping = false;
    loop {
        tokio::select! {
            _ = &mut connection => return,
            phase = &mut expired => return tracing::debug!(?phase, "closed a silent connection"),
            _ = stop.wait_for(|stop| *stop), if !is_stopping => is_stopping = true,
        }
        connection.as_mut().graceful_shutdown();
    }
}
