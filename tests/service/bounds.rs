//! One member can take most of whatever is scarce, while everybody else is still served.

use std::{fs, net::Shutdown, process::Command, sync::mpsc, thread};

use rustix::net::sockopt::set_socket_recv_buffer_size;
use serde_json::json;

use crate::support::{http::*, *};

#[track_caller]
fn assert_too_many(what: &str, reply: &Reply) {
    assert_busy(reply);
    assert!(reply.text().contains(&format!("too many {what} in hand")), "{}", reply.text());
}

/// Sends a request `count` times and takes no reply, so that each reply keeps its place.
fn assert_others_go_first(w: &World, request: &[u8], count: usize, other: impl Fn() -> Reply) {
    let send = |_| {
        let mut connection = w.connect();
        // With its usual buffers, the kernel has just enough room to take a whole page for the
        // client.
        set_socket_recv_buffer_size(connection.0.get_ref(), 32 << 10).unwrap();
        connection.send(request).unwrap();
        connection
    };
    let crowd: Vec<_> = (0..count).map(send).collect();
    let answered = || crowd.iter().filter(|it| !it.is_silent()).count();
    eventually("most of the crowd to be answered", || (2 * answered() > count).then_some(()));
    wait_until_idle(w.pid());
    assert_eq!(other().status, 200);
    let mut waiting: Vec<_> = crowd.into_iter().map(|it| (it.is_silent(), it)).collect();
    let last = waiting.iter().rposition(|(is_silent, _)| *is_silent).expect("none had to wait");
    let (_, mut last) = waiting.swap_remove(last);

    // The service sends one byte to find out whether the client has hung up, and must see that it
    // has not.
    last.0.get_ref().shutdown(Shutdown::Write).unwrap();
    eventually("that byte", || (!last.is_silent()).then_some(()));
    wait_until_idle(w.pid());
    drop(waiting);
    assert_eq!(last.reply().unwrap().status, 200);
}

#[test]
fn downloads_that_nobody_takes_hold_up_only_their_member() {
    let w = World::new(false);
    w.start_under(&UNDER_128_DESCRIPTORS);
    let [alice, bob, ..] = w.people();
    let file = alice.publish_file("file", vec![0; 10 * MIB], &[SUBSCRIPTION]);
    let fetch = alice.request("blob/fetch", json!({ "blob": file.blob }));
    assert_others_go_first(&w, &fetch, 8, || bob.fetch(&file.blob));
}

#[test]
fn pages_that_nobody_takes_hold_up_only_their_member() {
    let w = World::started(false);
    let [alice, bob, carol, _] = w.people();
    for cell in ["a", "b"] {
        carol.publish(cell, &"x".repeat(2 * MIB - 8000), &[SUBSCRIPTION]);
    }
    let poll = alice.request("timeline", json!({}));
    assert_others_go_first(&w, &poll, 50, || bob.call("timeline", json!({})));
}

#[test]
fn sockets_that_never_showed_the_token_give_way() {
    let w = World::new(false);
    w.start_under(&UNDER_128_DESCRIPTORS);
    let mut kept = w.connect();
    let publish = w.alice().request("publish", Caller::note("c", "", &[]));
    kept.exchange(&publish).unwrap().ok();
    let _crowd: Vec<_> = (0..150).map(|number| w.sent([&[][..], HEALTH][number % 2])).collect();
    w.raw(&publish).ok();
    // It has been idle for longer than any of them.
    kept.exchange(&publish).unwrap().ok();
}

#[test]
fn stalled_requests_and_uploads_leave_room_for_others() {
    let w = World::started(false);
    let [alice, bob, ..] = w.people();
    let beginning =
        format!(r#"{{"tuple":{},"x":"{}"#, bob.body(json!({}))["tuple"], "x".repeat(70_000));
    let stalled = head("publish", "Content-Length: 8388608\r\n") + &beginning;
    let requests: Vec<_> = (0..10).map(|_| w.sent(stalled.as_bytes())).collect();
    let uploads: Vec<_> = (0..64).map(|_| stalled_upload(&w)).collect();
    eventually("the uploads", || (drafts(&w) > 50).then_some(()));
    alice.publish("c", &"x".repeat(MIB), &[]);
    bob.publish("c", "small", &[]);
    assert!(requests.iter().all(Connection::is_silent), "they had timed out by then");

    // An upload names no member, so all of them stand in one line.
    let mut upload = w.sent(&request("blob", "", b"x"));
    drop(uploads);
    upload.reply().unwrap().ok();
    eventually("no drafts", || (drafts(&w) == 0).then_some(()));
}

#[test]
fn writes_that_a_stuck_disk_holds_are_refused_in_the_end_and_leave_room() {
    let w = World::new(false);
    w.start_under(&UNDER_128_DESCRIPTORS);
    let [alice, bob, ..] = &w.people();
    alice.publish("c", "first", &[]);
    // Opening a pipe waits for its other end, as a stuck disk would.
    let key = w.store.join(World::key_path(&bob.id));
    Ran::from(Command::new("mkfifo").arg(&key)).ok();
    let (replied, replies) = mpsc::channel();
    for cell in 0..50 {
        let bob = bob.clone();
        let replied = replied.clone();
        thread::spawn(move || replied.send(bob.try_publish(&cell.to_string(), "", &[])));
    }
    drop(replied);
    assert_too_many("writes", &replies.recv().unwrap());
    alice.publish("c", "second", &[]);
    assert_eq!(texts(alice.published()), ["second"]);

    let other_end = fs::File::create(&key).unwrap();
    fs::remove_file(&key).unwrap();
    drop(other_end);
    // Those that opened the pipe found no key in it.
    assert_eq!(replies.iter().filter(|reply| [200, 500, 503].contains(&reply.status)).count(), 49);
    bob.publish("c", "", &[]);
}

#[test]
fn a_slow_proxy_holds_up_only_the_tenant_that_it_is_slow_for() {
    let w = World::new(false);
    w.set("MANGROVE_METRICS_LISTEN", "127.0.0.1:0");
    w.start_under(&UNDER_128_DESCRIPTORS);
    w.proxy.state.lock().unwrap().silent_tenant = Some("t1");
    let [alice, bob, ..] = w.people();
    let publish = alice.request("publish", Caller::note("c", "", &[&bob.id]));
    let mut crowd: Vec<_> = (0..80).map(|_| w.sent(&publish)).collect();
    // A request keeps its connection while it waits, so there is no waiting for one of those.
    let refused = eventually("a refusal", || crowd.iter().position(|it| !it.is_silent()));
    assert_too_many("connections", &crowd[refused].reply().unwrap());

    w.member("t2", "s1", "alice").publish("c", "", &[&bob.id]);
    bob.publish("c", "", &[]);
    assert_eq!(w.log().len(), 1);
    let timed_out = metric(&w.metrics(), "membership_failures_total");
    assert_eq!(timed_out, 0.0, "the others waited until the slow questions were given up");
}

#[cfg(target_os = "linux")]
#[test]
fn a_read_stops_when_its_caller_has_gone() {
    let w = World::started(false);
    let alice = w.alice();
    let text = "σοδειά ".repeat(150_000);
    (0..24).for_each(|cell| drop(alice.publish(&cell.to_string(), &text, &[])));
    let query = alice.request("timeline", json!({ "reading": "published", "query": "absent" }));
    let bytes_read = || -> usize {
        let io = fs::read_to_string(format!("/proc/{}/io", w.pid())).unwrap();
        io.split_whitespace().nth(1).unwrap().parse().unwrap()
    };
    let notes_read = |leave: fn(Connection)| {
        let before = bytes_read();
        let connection = w.sent(&query);
        eventually("the read to begin", || (bytes_read() > before + 100_000).then_some(()));
        leave(connection);
        wait_until_idle(w.pid());
        (bytes_read() - before) / text.len()
    };
    assert!(notes_read(|mut connection| drop(connection.reply().unwrap().ok())) >= 24);
    for leave in [drop, Connection::reset] {
        assert!(notes_read(leave) < 24);
    }
}
