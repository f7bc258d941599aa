//! Past each bound on what is in hand, the answer is 503 until there is room again.

use std::{fs, io::BufRead, process::Command, sync::mpsc, thread};

use serde_json::json;

use crate::{
    load::{UNDER_128_DESCRIPTORS, assert_busy, drafts, stalled_upload},
    support::{http::*, proxy::Quirk, *},
};

#[track_caller]
fn assert_too_many(what: &str, reply: &Reply) {
    assert_busy(reply);
    assert!(reply.text().contains(&format!("too many {what} in hand")), "{}", reply.text());
}

fn await_room(mut call: impl FnMut() -> Reply) {
    eventually("room again", || (call().status == 200).then_some(()));
}

/// Asks for more than the sockets can buffer, and reads no further than the first bytes.
fn deaf_client(w: &World, request: &[u8]) -> Connection {
    let mut connection = w.connect();
    connection.send(&request.repeat(8)).unwrap();
    connection.0.fill_buf().unwrap();
    connection
}

#[test]
fn past_the_bound_on_connections_only_health_is_answered() {
    let w = World::new(false);
    w.start_under(&UNDER_128_DESCRIPTORS);
    let mut first = w.connect();
    let crowd: Vec<_> = (0..150).map(|_| w.connect()).collect();
    assert_eq!(w.raw(HEALTH).status, 200);
    assert_busy(&w.alice().try_publish("c", "", &[]));
    first.exchange(&w.alice().request("publish", Caller::note("c", "", &[]))).unwrap().ok();
    drop(crowd);
    await_room(|| w.alice().try_publish("c", "", &[]));
}

#[test]
fn large_requests_and_uploads_cannot_crowd_out_small_ones() {
    let w = World::started(false);
    let hog = |_| {
        let mut connection = w.connect();
        connection
            .send(
                &[head("publish", "Content-Length: 8388608\r\n").as_bytes(), &[b' '; 70_000]]
                    .concat(),
            )
            .unwrap();
        connection
    };
    let hogs: Vec<_> = (0..8).map(hog).chain((0..64).map(|_| stalled_upload(&w))).collect();
    let large = || w.alice().try_publish("c", &"x".repeat(MIB), &[]);
    assert_busy(&eventually("the budget to fill", || {
        Some(large()).filter(|reply| reply.status != 200)
    }));
    assert_busy(&w.post("blob", "x"));
    // A small request is large if its escapes are.
    assert_busy(&w.alice().try_publish("c", &"<".repeat(60_000), &[]));
    w.alice().publish("c", "small", &[]);
    drop(hogs);
    eventually("room again", || (large().status == 200 && drafts(&w) == 0).then_some(()));
}

#[test]
fn writes_that_a_stuck_disk_holds_leave_room_for_reads() {
    let w = World::started(false);
    w.alice().publish("c", "readable", &[]);
    w.start_under(&UNDER_128_DESCRIPTORS);
    let [alice, bob, ..] = &w.people();
    // Opening a pipe waits for its other end, as a stuck disk would.
    let key = w.store.join(World::key_path(&bob.id));
    Ran::from(Command::new("mkfifo").arg(&key)).ok();
    let (replied, replies) = mpsc::channel();
    for cell in 0..50 {
        let (bob, replied) = (bob.clone(), replied.clone());
        thread::spawn(move || replied.send(bob.try_publish(&cell.to_string(), "", &[])));
    }
    drop(replied);
    assert_too_many("writes", &replies.recv().unwrap());
    assert_eq!(texts(alice.published()), ["readable"]);

    let other_end = fs::File::create(&key).unwrap();
    fs::remove_file(&key).unwrap();
    drop(other_end);
    // Those that opened the pipe found no key in it.
    assert_eq!(replies.iter().filter(|reply| [200, 500].contains(&reply.status)).count(), 49);
    bob.publish("c", "", &[]);
}

#[test]
fn a_silent_proxy_holds_up_only_the_writes_that_need_it() {
    let w = World::new(false);
    w.start_under(&UNDER_128_DESCRIPTORS);
    let [alice, bob, ..] = w.people();
    let ask = |_| {
        let mut connection = w.connect();
        w.proxy.next(Quirk::Silence);
        connection.send(&alice.request("publish", Caller::note("c", "", &[&bob.id]))).unwrap();
        connection
    };
    let _asking: Vec<_> = (0..8).map(ask).collect();
    eventually("the questions", || (w.proxy.asked().len() == 8).then_some(()));
    assert_too_many("membership questions", &alice.try_publish("c", "", &[&bob.id]));
    alice.publish("c", "", &[SUBSCRIPTION]);
    await_room(|| alice.try_publish("c", "", &[&bob.id]));
}

#[test]
fn downloads_that_nobody_takes_are_bounded() {
    let w = World::new(false);
    w.start_under(&UNDER_128_DESCRIPTORS);
    let alice = w.alice();
    let file = alice.publish_file("file", vec![0; 10 * MIB], &[]);
    let fetch = alice.request("blob/fetch", json!({ "blob": file.blob }));
    let deaf: Vec<_> = (0..7).map(|_| deaf_client(&w, &fetch)).collect();
    let refusal = eventually("a refusal", || Some(w.raw(&fetch)).filter(|it| it.status != 200));
    assert_too_many("downloads", &refusal);
    drop(deaf);
    await_room(|| w.raw(&fetch));
}

#[test]
fn large_pages_that_nobody_takes_cannot_crowd_out_small_ones() {
    let w = World::started(false);
    let [alice, bob, ..] = w.people();
    alice.publish("c", &"x".repeat(3 * MIB - 1000), &[]);
    bob.publish("c", "small", &[]);
    let (large, mut deaf) = (alice.request("timeline", json!({ "reading": "published" })), vec![]);
    let refusal = eventually("the budget to fill", || {
        deaf.extend((0..8).map(|_| deaf_client(&w, &large)));
        Some(w.raw(&large)).filter(|reply| reply.status != 200)
    });
    assert_too_many("large pages", &refusal);
    assert_eq!(texts(bob.published()), ["small"]);
    drop(deaf);
    await_room(|| w.raw(&large));
}
