//! `usage` tells who fills the store, and how much each command would free.

use std::fs;

use crate::support::*;

fn usage_lists_the_largest_first_and_foretells_what_is_freed(w: &World) {
    let [alice, bob, _, dave] = w.people();
    alice.publish("a", "small", &[]);
    bob.revoke(&bob.agent().publish_file("a", vec![1; 50_000], &[])).ok();
    for cell in ["a", "b"] {
        dave.publish_file(cell, vec![2; 90_000], &[]);
    }
    w.member("t0", "s1", "alice").publish("a", "", &[]);
    let old = w.blob_path(&w.upload(vec![3; 7000]));
    w.upload("too young for gc");
    // The running service would remove it by itself.
    w.kill();
    age(&old);

    let usage = json_of(w, &["usage"]);
    let t1 = &usage["tenants"][0];
    assert_eq!(rows(&usage["tenants"], &["id", "posts"]), ["t1 4", "t0 1"]);
    assert_eq!(rows(&t1["subscriptions"], &["id", "posts"]), ["s2 2", "s1 2"]);
    assert_eq!(rows(&t1["members"], &["id", "posts"]), ["dave 2", "bob 1", "alice 1"]);
    let daves = fs::read(w.store.join("log/t1/s2.jsonl")).unwrap().len() + 90_000;
    // A member is charged the blocks that a file takes.
    let charged = daves - 90_000 + 23 * 4096;
    assert_eq!([&t1["members"][0]["bytes"], &t1["subscriptions"][0]["bytes"]], [charged, daves]);
    assert!(w.run(&["usage"]).ok().contains(&format!("{charged}         2    member dave")));

    let size = || {
        ["log", "blobs"]
            .iter()
            .flat_map(|it| files_in(&w.store.join(it)))
            .map(|it| it.1.len())
            .sum()
    };
    let erase = ["erase", "--revoked-before", "2999-01-01", "--reason", "room"];
    for (arguments, field) in
        [(&erase[..], "eraseRevokedWouldFreeBytes"), (&["gc"], "gcWouldFreeBytes")]
    {
        let before: usize = size();
        w.run(arguments).ok();
        assert!(before - size() == usage[field] && before - size() >= 7000, "{field}");
        assert_eq!(json_of(w, &["usage"])[field], 0);
    }
}

in_both_modes!(usage_lists_the_largest_first_and_foretells_what_is_freed);
