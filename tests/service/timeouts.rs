//! Whatever stalls is timed out, and an idle connection is kept.

use std::{io::Read, thread, time::Duration};

use serde_json::json;

use crate::support::{http::*, proxy::Quirk, *};

#[test]
fn whatever_stalls_is_timed_out_and_holds_up_nobody() {
    let w = World::new(false);
    w.set("RUST_LOG", "debug");
    let [alice, bob, ..] = w.restarted();
    alice.publish("big", &"x".repeat(2 * MIB), &[]);
    let file = bob.publish_file("file", vec![0; 10 * MIB], &[]);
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
    // To read from these sockets would end their stall, so the log tells when they have been
    // closed.
    eventually("the readers to be cut off", || {
        let closed = w.logged("closed a silent connection");
        (closed.iter().filter(|it| it["phase"] == "Blocked").count() == deaf.len()).then_some(())
    });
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
