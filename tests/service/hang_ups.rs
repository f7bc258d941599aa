//! A client that hangs up cancels no write, and one that only stops sending gets its reply.

use std::net::Shutdown;

use serde_json::json;

use crate::support::*;

fn a_client_that_hangs_up_cancels_nothing(w: &World) {
    let [alice, bob, ..] = w.people();
    let request =
        |cell: usize, to| alice.request("publish", Caller::note(&cell.to_string(), "x", to));

    // The question shows that the write has begun, and the held answer keeps it from having ended.
    let answer = w.proxy.hold_next_answer();
    let to = [&*bob.id];
    let mut connection = w.connect();
    connection.send(&request(0, &to)).unwrap();
    eventually("the question", || w.proxy.asked().pop());
    connection.reset();
    wait_until_idle(w.pid());
    drop(answer);
    eventually("the write to finish", || bob.held().pop());

    // These go at any moment of their writes, and every other one is a byte short.
    for number in 0..100 {
        let request = request(number % 5, &[]);
        w.connect().send(&request[..request.len() - number % 2]).unwrap();
    }
    let versions = |alice: &Caller| {
        (0..5)
            .flat_map(|cell| alice.list("versions", json!({ "cell": cell.to_string() })))
            .collect::<Vec<_>>()
    };
    let in_memory =
        eventually("the whole requests", || Some(versions(&alice)).filter(|all| all.len() == 51));
    assert_eq!(versions(&w.restarted()[0]), in_memory);
    assert_eq!(w.log().iter().filter(|line| line["type"] == "Create").count(), 5);
}

fn a_client_that_only_stops_sending_gets_its_reply(w: &World) {
    let alice = w.alice();
    let write = alice.request("publish", Caller::note("c", &"x".repeat(MIB), &[]));
    for request in [write, alice.request("timeline", json!({ "reading": "published" }))] {
        let mut connection = w.connect();
        connection.send(&request).unwrap();
        connection.0.get_ref().shutdown(Shutdown::Write).unwrap();
        assert!(connection.reply().unwrap().ok().to_string().len() > MIB);
    }
}

in_both_modes!(
    a_client_that_hangs_up_cancels_nothing,
    a_client_that_only_stops_sending_gets_its_reply,
);
