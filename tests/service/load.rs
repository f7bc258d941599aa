//! The service loses nothing under a crowd of writers, or when descriptors are scarce.

use std::thread;

use serde_json::json;

use crate::support::{http::*, *};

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
