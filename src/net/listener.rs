//! Accepts connections, within a bound, and serves them until told to stop.

use std::{
    collections::VecDeque,
    convert::Infallible,
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    pin::pin,
    sync::Arc,
    time::Duration,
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
    net::{TcpListener, TcpSocket, TcpStream},
    sync::watch,
    task::{JoinHandle, JoinSet},
    time::{Instant, sleep, timeout, timeout_at},
};

use super::{
    Inbound, Outbound,
    watchdog::{Phase, Watchdog, Watched},
};
use crate::limits::{SMALL_BYTES, STALL};

/// How long open requests get at shutdown.
const GRACE: Duration = Duration::from_secs(7);
/// How long a connection past the bound keeps its place once another needs it.
const OVERFLOW_TURN: Duration = Duration::from_millis(50);
/// After a failed accept, which mostly means that descriptors have run out.
const BACK_OFF: Duration = Duration::from_millis(100);

pub trait Handler: Send + Sync + 'static {
    /// `is_overflow` says that the connection is past the bound, and will be closed after this.
    fn answer(
        &self,
        head: Parts,
        body: &mut Inbound,
        is_overflow: bool,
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

    pub async fn serve(
        self,
        handler: Arc<impl Handler>,
        (connections, overflow): (usize, usize),
        mut stop: watch::Receiver<bool>,
    ) {
        let (mut open, mut extra) = (JoinSet::new(), VecDeque::<(Instant, JoinHandle<()>)>::new());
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
            while open.try_join_next().is_some() {}
            if open.len() < connections {
                open.spawn(converse(stream, handler.clone(), false, stop.clone()));
                continue;
            }
            let conversation =
                timeout(STALL, converse(stream, handler.clone(), true, stop.clone()));
            extra.retain(|(_, task)| !task.is_finished());
            extra.push_back((Instant::now(), tokio::spawn(async { drop(conversation.await) })));
            if extra.len() >= overflow
                && let Some((since, mut oldest)) = extra.pop_front()
            {
                let _ = timeout_at(since + OVERFLOW_TURN, &mut oldest).await;
                oldest.abort();
            }
        }
        drop(self);
        let _ = timeout(GRACE, async { while open.join_next().await.is_some() {} }).await;
        open.shutdown().await;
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

async fn converse(
    stream: TcpStream,
    handler: Arc<impl Handler>,
    is_overflow: bool,
    mut stop: watch::Receiver<bool>,
) {
    let _ = stream.set_nodelay(true);
    let watchdog = Watchdog::new();
    let service = service_fn(|request: Request<Incoming>| async {
        watchdog.enter(Phase::Handling);
        let (head, body) = request.into_parts();
        let mut body = Inbound::new(body);
        let mut reply = handler.answer(head, &mut body, is_overflow).await;
        if !body.is_done() {
            reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            tokio::spawn(body.drain());
        }
        watchdog.enter(Phase::Idle);
        Ok::<_, Infallible>(reply)
    });
    let mut builder = http1::Builder::new();
    builder.half_close(true).keep_alive(!is_overflow).max_buf_size(SMALL_BYTES);
    let socket = TokioIo::new(Watched(stream, watchdog.clone()));
    let mut connection = pin!(builder.serve_connection(socket, service));
    let (mut expired, mut is_stopping) = (pin!(watchdog.expired()), false);
    loop {
        tokio::select! {
            _ = &mut connection => return,
            phase = &mut expired => return tracing::debug!(?phase, "closed a silent connection"),
            _ = stop.wait_for(|stop| *stop), if !is_stopping => is_stopping = true,
        }
        connection.as_mut().graceful_shutdown();
    }
}
