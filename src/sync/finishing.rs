//! Work that is done to its end, also if nobody waits for it any more.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::Pin,
    task::{Context, Poll},
};

/// Runs a future in its caller's task, and moves it to a task of its own if it is dropped
/// unfinished. With `tokio::spawn`, every write would cross from one core to the other and back.
///
/// Its caller must keep polling it or drop it. hyper's HTTP/1 server does, once it has begun.
pub struct Finishing<T: Send + 'static>(Option<Pin<Box<dyn Future<Output = T> + Send>>>);

impl<T: Send> Finishing<T> {
    pub fn new(work: impl Future<Output = T> + Send + 'static) -> Self {
        Self(Some(Box::pin(work)))
    }
}

impl<T: Send> Future for Finishing<T> {
    /// It fails if the work panics.
    type Output = io::Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<T>> {
        let Some(mut work) = self.0.take() else { return Poll::Pending };
        let outcome = match catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(cx))) {
            Ok(outcome) => outcome.map(Ok),
            Err(_) => Poll::Ready(Err(io::Error::other("the work panicked"))),
        };
        self.0 = outcome.is_pending().then_some(work);
        outcome
    }
}

impl<T: Send> Drop for Finishing<T> {
    fn drop(&mut self) {
        self.0.take().map(tokio::spawn);
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn work_that_is_dropped_halfway_is_done_to_its_end() {
        let (go_on, halfway) = oneshot::channel();
        let (end, ended) = oneshot::channel();
        let mut work = Finishing::new(async { end.send(halfway.await) });
        assert!(Pin::new(&mut work).poll(&mut Context::from_waker(Waker::noop())).is_pending());
        drop(work);
        go_on.send("the rest").unwrap();
        assert_eq!(ended.await, Ok(Ok("the rest")));
    }

    #[tokio::test]
    async fn a_panic_is_an_error() {
        assert!(Finishing::<()>::new(async { panic!("a fault") }).await.is_err());
    }
}
