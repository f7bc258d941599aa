//! These helpers keep the service busy, or short of something.

use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
};

use super::{http::*, *};

pub const UNDER_128_DESCRIPTORS: [&str; 3] = ["sh", "-c", r#"ulimit -n 128 && exec "$0""#];

pub fn stalled_upload(w: &World) -> Connection {
    w.sent(&[head("blob", "Content-Length: 9000000\r\n").as_bytes(), &[7; 600_000]].concat())
}

pub fn drafts(w: &World) -> usize {
    files_in(&w.store.join("tmp")).len()
}

#[track_caller]
pub fn assert_busy(reply: &Reply) {
    reply.refused(503);
    assert_eq!(reply.header("retry-after"), Some("1"));
}

/// Runs `work` while `write` is called again and again. Returns all that `write` made.
pub fn while_writing<T: Send>(
    mut write: impl FnMut(usize) -> Option<T> + Send,
    work: impl FnOnce(),
) -> Vec<T> {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            (0..20_000).take_while(|_| !is_done.load(SeqCst)).map_while(&mut write).collect()
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        is_done.store(true, SeqCst);
        outcome.unwrap();
        writer.join().unwrap()
    })
}

/// Has Alice publish until she is answered with this status.
#[track_caller]
pub fn wait_for_publish_status(w: &World, status: u16) {
    let publish = || w.alice().try_publish("c", "", &[]);
    eventually(&format!("a {status}"), || (publish().status == status).then_some(()));
}
