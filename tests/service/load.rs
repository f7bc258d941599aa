//! Crowds, stalls, scarce descriptors and shutdown.

use std::{
    fs,
    io::Read,
    thread,
    time::{Duration, Instant},
};

use rustix::process::Signal;
use serde_json::json;

use crate::support::{http::*, proxy::Quirk, *};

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

fn thousands_of_shards_work_under_128_descriptors(w: &World) {
    let members = |w: &World| -> Vec<_> {
        (0..2000)
            .map(|number| w.member(&format!("t{}", number % 400), &format!("s{number}"), "alice"))
            .collect()
    };
    let for_each = |act: &(dyn Fn(&Caller) + Sync)| {
        w.start_under(&UNDER_128_DESCRIPTORS);
        let members = members(w);
        thread::scope(|scope| {
            members.chunks(100).for_each(|part| drop(scope.spawn(|| part.iter().for_each(act))))
        });
    };
    for_each(&|member| drop(member.publish("c", &member.subscription, &[])));
    for_each(&|member| assert_eq!(texts(member.published()), [&*member.subscription]));
}

/// Short notes are verified by whoever fills their group, and long ones by the writer.
fn a_crowd_of_writers_loses_nothing(w: &World) {
    let alice = &w.alice();
    for size in [10, 20_000] {
        let publish = |cell: String| drop(alice.publish(&cell, &"x".repeat(size), &[]));
        thread::scope(|scope| {
            for writer in 0..100 {
                scope.spawn(move || (0..3).for_each(|n| publish(format!("{size}.{writer}.{n}"))));
            }
        });
    }
    assert_eq!(w.log().len(), 600);
}

in_both_modes!(thousands_of_shards_work_under_128_descriptors, a_crowd_of_writers_loses_nothing);

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_descriptors_never_reads_as_empty() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let w = World::started(false);
    let file = w.alice().publish_file("c", "kept", &[]);
    let [alice, bob, ..] = w.restarted();
    let mut connection = w.connect();
    let keys = files_in(&w.store.join("keys"));
    connection
        .exchange(&w.member("t2", "s1", "alice").request("timeline", json!({})))
        .unwrap()
        .ok();
    let limit = |current| {
        let limit = Rlimit { current, ..getrlimit(Resource::Nofile) };
        prlimit(Pid::from_raw(w.pid() as i32), Resource::Nofile, limit).unwrap()
    };
    let usual = limit(Some(3)).current;
    for request in [
        alice.request("timeline", json!({ "reading": "published" })),
        alice.request("blob/fetch", json!({ "blob": file.blob })),
        w.member("t2", "s1", "alice").request("publish", Caller::note("c", "", &[])),
    ] {
        connection.exchange(&request).unwrap().refused(500);
    }
    let mut waiting = w.connect();
    eventually("a failed accept", || w.logged("could not accept").pop());
    limit(usual);
    assert_eq!(waiting.exchange(HEALTH).unwrap().status, 200);
    assert_eq!(
        (alice.fetch(&file.blob).text(), files_in(&w.store.join("keys"))),
        ("kept".into(), keys)
    );
    alice.publish("c", "", &[&bob.id]);
}

#[test]
fn whatever_stalls_is_timed_out_and_holds_up_nobody() {
    let w = World::started(false);
    let [alice, bob, ..] = w.people();
    alice.publish("big", &"x".repeat(2 * MIB), &[]);
    let file = bob.publish_file("file", vec![0; 10 * MIB], &[]);
    let started = Instant::now();
    let mut idle = w.connect();
    idle.exchange(HEALTH).unwrap();
    let deaf = [
        w.sent(&alice.request("timeline", json!({ "reading": "published" })).repeat(20)),
        w.sent(&bob.request("blob/fetch", json!({ "blob": file.blob })).repeat(4)),
    ];
    let mut header = w.sent(&HEALTH[..20]);
    let mut body = w.sent(head("publish", "Content-Length: 9\r\n").as_bytes());
    let mut upload = stalled_upload(&w);
    w.proxy.next(Quirk::Silence);
    let mut question = w.sent(&alice.request("publish", Caller::note("c", "", &[&bob.id])));
    eventually("the question", || w.proxy.asked().pop());
    alice.publish("c", "the same cell and addressee", &[&bob.id]);

    assert_busy(&question.reply().unwrap());
    body.reply().unwrap().refused(408);
    upload.reply().unwrap().refused(408);
    assert_eq!((header.0.read(&mut [0]).unwrap(), drafts(&w)), (0, 0));
    thread::sleep(Duration::from_secs(19).saturating_sub(started.elapsed()));
    for mut reader in deaf {
        assert!(reader.0.read_to_end(&mut Vec::new()).map_or(true, |count| count < 40 * MIB));
    }
    assert_eq!(idle.exchange(HEALTH).unwrap().status, 200);
}

#[test]
#[ignore = "takes 95 s; scripts/faults.sh runs it"]
fn an_idle_connection_outlives_the_proxys_90_seconds() {
    let w = World::started(false);
    let mut used = w.connect();
    let mut unused = w.connect();
    used.exchange(&request("blob", "", b"x")).unwrap().ok();
    thread::sleep(Duration::from_secs(95));
    assert_eq!([&mut used, &mut unused].map(|it| it.exchange(HEALTH).unwrap().status), [200, 200]);
}

#[test]
fn a_signal_finishes_the_writes_in_flight_and_leaves_no_draft() {
    let w = World::started(false);
    let [alice, bob, ..] = w.people();
    let _upload = stalled_upload(&w);
    let _idle = w.connect();
    let mut write = w.connect();
    w.proxy.next(Quirk::Delay(Duration::from_secs(1)));
    write.send(&alice.request("publish", Caller::note("c", "", &[&bob.id]))).unwrap();
    eventually("both to be under way", || w.proxy.asked().pop().filter(|_| drafts(&w) == 1));
    let signalled = Instant::now();
    w.signal(Signal::TERM);
    write.reply().unwrap().ok();
    assert!(w.exit_status().success() && signalled.elapsed() < Duration::from_secs(10));
    assert_eq!((drafts(&w), w.log().len()), (0, 1));
    assert!(!fs::exists(w.store.join("control/socket")).unwrap());

    w.start();
    w.signal(Signal::INT);
    assert!(w.exit_status().success());
}
