//! A client's socket, and what it has been doing. hyper's own timer cannot tell a stalled head
//! from an idle connection, and it has none for a client that stops reading.

use std::{
    future::{pending, poll_fn},
    io::{self, IoSlice},
    pin::Pin,
    sync::{Arc, Weak},
    task::{Context, Poll, ready},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::sleep,
};

use crate::limits::{IDLE, REPLY_TIME, STALL};

/// How long a connection has to send a request before another may take its place.
const FIRST_REQUEST_TIME: Duration = Duration::from_millis(250);
/// How often a slow read looks whether its caller is still there.
const GONE_POLL: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Idle,
    /// Part of a request's head has come.
    Head,
    /// The handler keeps its own time.
    Handling,
    /// The client is not taking the reply.
    Blocked,
}

#[derive(Clone)]
pub struct Peer(Arc<Mutex<State>>);

/// Looks at a peer without keeping its socket open.
pub struct Watcher(Weak<Mutex<State>>);

struct State {
    socket: TcpStream,
    opened: Instant,
    phase: Phase,
    since: Instant,
    is_trusted: bool,
    /// The socket did not take all of the last write.
    has_unsent: bool,
    /// The first byte of the next reply has been sent already.
    has_probed: bool,
}

impl State {
    fn change(&mut self, from: &[Phase], to: Phase) {
        if from.contains(&self.phase) {
            self.phase = to;
            self.since = Instant::now();
        }
    }
}

impl Watcher {
    /// When this connection may be closed to make room for a new one, or `None` if it is at work.
    /// The smallest value goes first: one that never showed the token, and then the one that has
    /// been idle longest.
    pub fn standing(&self) -> Option<(bool, Instant)> {
        let state = self.0.upgrade()?;
        let State { is_trusted, phase, since, opened, .. } = *state.lock();
        let since = if is_trusted { Some(since).filter(|_| phase == Phase::Idle)? } else { opened };
        Some((is_trusted, since + FIRST_REQUEST_TIME))
    }
}

impl Peer {
    pub(super) fn new(socket: TcpStream) -> Self {
        let _ = socket.set_nodelay(true);
        Self(Arc::new(Mutex::new(State {
            socket,
            opened: Instant::now(),
            phase: Phase::Idle,
            since: Instant::now(),
            is_trusted: false,
            has_unsent: false,
            has_probed: false,
        })))
    }

    pub(super) fn watcher(&self) -> Watcher {
        Watcher(Arc::downgrade(&self.0))
    }

    /// It has shown the token.
    pub fn trust(&self) {
        self.0.lock().is_trusted = true;
    }

    pub(super) fn enter(&self, phase: Phase) {
        let mut state = self.0.lock();
        state.phase = phase;
        state.since = Instant::now();
    }

    /// Resolves to the phase that has lasted too long.
    pub(super) async fn expired(&self) -> Phase {
        loop {
            sleep(Duration::from_millis(500)).await;
            let State { phase, since, .. } = *self.0.lock();
            let allowed = match phase {
                Phase::Idle => IDLE,
                Phase::Head => STALL,
                Phase::Handling => Duration::MAX,
                Phase::Blocked => REPLY_TIME,
            };
            if since.elapsed() > allowed {
                return phase;
            }
        }
    }

    /// Resolves once nobody can get the reply. Call it after the request's body has been read.
    ///
    /// A client that has hung up looks just like one that has only finished sending, until it is
    /// sent something. So this sends the `H` that every reply begins with, and waits for a reset.
    pub async fn gone(&self) {
        sleep(GONE_POLL).await;
        let peek =
            |cx: &mut Context<'_>| self.0.lock().socket.poll_peek(cx, &mut ReadBuf::new(&mut [0]));
        match poll_fn(peek).await {
            Ok(0) => {}
            // It has sent a further request.
            Ok(_) => return pending().await,
            Err(_) => return,
        }
        while !self.probe() {
            sleep(GONE_POLL).await;
        }
    }

    fn probe(&self) -> bool {
        let mut state = self.0.lock();
        if !state.has_probed && !state.has_unsent {
            state.has_probed = state.socket.try_write(b"H").is_ok();
        }
        // A socket that has been reset has no peer.
        state.socket.peer_addr().is_err()
    }
}

impl AsyncRead for Peer {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let mut state = self.0.lock();
        ready!(Pin::new(&mut state.socket).poll_read(cx, buffer))?;
        state.change(&[Phase::Idle], Phase::Head);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Peer {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut state = self.0.lock();
        if std::mem::take(&mut state.has_probed) {
            return Poll::Ready(Ok(1));
        }
        let written = Pin::new(&mut state.socket).poll_write_vectored(cx, slices);
        let offered: usize = slices.iter().map(|slice| slice.len()).sum();
        state.has_unsent = !matches!(written, Poll::Ready(Ok(count)) if count == offered);
        // Only taking all that is offered ends the wait, so a trickle does not restart it.
        match state.has_unsent {
            true => state.change(&[Phase::Idle, Phase::Head], Phase::Blocked),
            false => state.change(&[Phase::Idle, Phase::Blocked], Phase::Idle),
        }
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0.lock().socket).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0.lock().socket).poll_shutdown(cx)
    }
}
