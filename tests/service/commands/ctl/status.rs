//! `ctl status` gives counts and states, and no content.

use std::fs;

use serde_json::json;

use crate::support::{proxy::Quirk, *};

fn status_has_counts_and_no_content(w: &World) {
    let [alice, bob, ..] = w.people();
    alice.publish_file("private-cell", "bytes", &[]);
    w.kill();
    append(w, SHARD, b"damage\n");
    w.proxy.next(Quirk::Reply(502, vec![]));
    w.restarted()[0].try_publish("c", "", &[&bob.id]).refused(503);
    let reply = w.control("status", json!({ "id": "look" }));
    assert_eq!(
        (&reply["schema"], &reply["id"], &reply["ok"]),
        (&json!(1), &json!("look"), &json!(true))
    );
    let status = &reply["result"];
    assert_eq!(
        status["open"],
        json!({ "tenants": 1, "activities": 1, "damagedLines": 1, "failedShards": [] })
    );
    assert_eq!(["shards", "blobs", "actors"].map(|name| &status["store"][name]), [1, 1, 2]);
    assert_eq!(status["store"]["logBytes"], fs::metadata(w.store.join(SHARD)).unwrap().len());
    assert_eq!(status["membership"]["error"], "the proxy answered 502 Bad Gateway");
    assert_eq!(
        [&status["version"], &status["workers"]["gc"]["state"]],
        [env!("CARGO_PKG_VERSION"), "idle"]
    );
    assert!(
        !reply.to_string().contains("private-cell") && !w.store.join("control/journal").exists()
    );
}

in_both_modes!(status_has_counts_and_no_content);
