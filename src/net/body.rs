//! Bodies, in and out, within their bounds.

use std::{
    collections::VecDeque,
    io,
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::{
    sync::mpsc,
    time::{Instant, timeout_at},
};

use crate::{
    error::{Error, Result},
    limits::{BODY_TIME, SMALL_BYTES, STALL},
    sync::{Budget, Permit, Requester},
};

pub struct Inbound {
    body: Incoming,
    deadline: Instant,
    received: u64,
    is_done: bool,
}

impl Inbound {
    pub fn new(body: Incoming) -> Self {
        let is_done = body.is_end_stream();
        Self { body, deadline: Instant::now() + BODY_TIME, received: 0, is_done }
    }

    pub fn announced_length(&self) -> Option<u64> {
        self.body.size_hint().exact()
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// The next bytes. A body that announces more than `limit` is refused before it is read.
    pub async fn next(&mut self, what: &'static str, limit: u64) -> Result<Option<Bytes>> {
        loop {
            if self.received.saturating_add(self.body.size_hint().lower()) > limit {
                return Err(Error::TooLarge { what, limit });
            } else if self.is_done {
                return Ok(None);
            }
            let frame = timeout_at(self.deadline.min(Instant::now() + STALL), self.body.frame());
            match frame.await.map_err(|_| Error::Stalled)? {
                None => self.is_done = true,
                Some(Err(_)) => return Err(Error::invalid("the body is cut short or malformed")),
                Some(Ok(frame)) => {
                    let bytes = frame.into_data().unwrap_or_default();
                    self.received += bytes.len() as u64;
                    self.is_done = self.body.is_end_stream();
                    if self.received <= limit {
                        return Ok(Some(bytes));
                    }
                }
            }
        }
    }

    /// The whole body, and the permit of `budget` that pays for it. `requester` tells from the
    /// first bytes on whose account that is.
    pub async fn read_all(
        &mut self,
        what: &'static str,
        limit: usize,
        budget: &Budget,
        requester: impl Fn(&[u8]) -> Requester,
    ) -> Result<(Vec<u8>, Permit)> {
        let announced = self.body.size_hint().exact().map(|len| len as usize);
        let mut all = Vec::new();
        let mut permit = Permit::default();
        while let Some(bytes) = self.next(what, limit as u64).await? {
            all.extend_from_slice(&bytes);
            if !permit.covers_bytes(all.len()) {
                // The whole amount is taken at once, because two requests that each held half could
                // wait for each other.
                permit = budget.take(requester(&all), announced.unwrap_or(limit)).await?;
                all.reserve_exact(announced.unwrap_or(0).saturating_sub(all.len()));
            }
        }
        permit.shrink_to(all.len());
        Ok((all, permit))
    }

    /// Closing on unread bytes resets the connection, and the client would lose its reply.
    pub async fn drain(mut self) {
        self.deadline = Instant::now() + STALL;
        while let Ok(Some(_)) = self.next("", u64::MAX).await {}
    }
}

pub enum Outbound {
    Whole(VecDeque<Bytes>),
    /// An error ends the connection, so that the client sees a short body and not a wrong one.
    Stream(mpsc::Receiver<io::Result<Vec<u8>>>),
}

impl Outbound {
    /// Keeps `permit` until the last of the parts has been sent.
    pub fn holding(mut parts: Vec<Bytes>, permit: Permit) -> Self {
        struct Held {
            bytes: Bytes,
            _permit: Permit,
        }
        impl AsRef<[u8]> for Held {
            fn as_ref(&self) -> &[u8] {
                &self.bytes
            }
        }
        if parts.len() > 1 && parts.iter().map(Bytes::len).sum::<usize>() <= SMALL_BYTES {
            parts = vec![parts.concat().into()];
        }
        let bytes = parts.pop().unwrap_or_default();
        parts.push(Bytes::from_owner(Held { bytes, _permit: permit }));
        Self::Whole(parts.into())
    }
}

impl<T: Into<Bytes>> From<T> for Outbound {
    fn from(bytes: T) -> Self {
        Self::Whole([bytes.into()].into())
    }
}

impl Body for Outbound {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        match self.get_mut() {
            Self::Whole(parts) => {
                Poll::Ready(parts.pop_front().map(|bytes| Ok(Frame::data(bytes))))
            }
            Self::Stream(chunks) => {
                chunks.poll_recv(cx).map(|next| Some(next?.map(|chunk| Frame::data(chunk.into()))))
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Whole(parts) if parts.is_empty())
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(parts) => {
                SizeHint::with_exact(parts.iter().map(|it| it.len() as u64).sum())
            }
            Self::Stream(_) => SizeHint::default(),
        }
    }
}
