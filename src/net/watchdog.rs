//! A connection's deadline. hyper's own timer cannot tell a stalled head from an idle connection,
//! and has none for a client that stops reading.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};

use crate::limits::{IDLE, REPLY_TIME, STALL};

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
pub struct Watchdog(Arc<Mutex<(Phase, Instant)>>);

impl Watchdog {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new((Phase::Idle, Instant::now()))))
    }

    pub fn enter(&self, phase: Phase) {
        *self.0.lock() = (phase, Instant::now());
    }

    fn change(&self, from: &[Phase], to: Phase) {
        let mut state = self.0.lock();
        if from.contains(&state.0) {
            *state = (to, Instant::now());
        }
    }

    /// Resolves to the phase that has lasted too long.
    pub async fn expired(&self) -> Phase {
        loop {
            tokio::time::sleep(Duration::from_millis(500)).await;
            let (phase, since) = *self.0.lock();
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
}

/// A socket that tells its watchdog what happens on it.
pub struct Watched(pub TcpStream, pub Watchdog);

impl AsyncRead for Watched {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.0).poll_read(cx, buffer))?;
        self.1.change(&[Phase::Idle], Phase::Head);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Watched {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.0).poll_write_vectored(cx, slices);
        let offered: usize = slices.iter().map(|slice| slice.len()).sum();
        // Only taking all that is offered ends the wait, so a trickle does not restart it.
        match written {
            Poll::Ready(Ok(count)) if count == offered => {
                self.1.change(&[Phase::Idle, Phase::Blocked], Phase::Idle);
            }
            _ => self.1.change(&[Phase::Idle, Phase::Head], Phase::Blocked),
        }
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
