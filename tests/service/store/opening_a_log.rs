//! Opening a log finds the same lines after an idle close, an editor's save, or a copy beside it.

use std::{fs, path::Path};

use serde_json::json;

use crate::support::*;

fn a_byte_order_mark_costs_no_line(w: &World) {
    w.alice().publish("a", "first", &[]);
    w.kill();
    let log = fs::read_to_string(w.store.join(SHARD)).unwrap();
    let utf16 =
        format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    fs::write(w.store.join(SHARD), &utf16).unwrap();
    w.run(&["verify"]).failed_with("s1.jsonl:1: it has the byte order mark of UTF-16");
    w.restarted()[0].call("timeline", json!({})).refused(500);
    assert_eq!(fs::read(w.store.join(SHARD)).unwrap(), utf16);

    fs::write(w.store.join(SHARD), log).unwrap();
    for (path, bytes) in files_in(&w.store) {
        fs::write(w.store.join(path), ["\u{feff}".as_bytes(), &bytes].concat()).unwrap();
    }
    w.restarted()[0].publish("b", "second", &[]);
    assert_eq!(texts(w.restarted()[0].published()), ["first", "second"]);
    assert!(w.run(&["verify"]).ok().contains("s1.jsonl:1: note: begins with a byte order mark"));
}

fn a_copy_of_a_log_revives_nothing_under_any_name(w: &World) {
    let alice = w.alice();
    for number in 0..20 {
        alice.publish(&number.to_string(), "", &[]);
    }
    let post = alice.publish("rule", "no fires", &[TENANT]);
    let older = fs::read_to_string(w.store.join(SHARD)).unwrap();
    alice.revoke(&post).ok();
    let equal = fs::read_to_string(w.store.join(SHARD)).unwrap();
    let without_its_head: String = older.split_inclusive('\n').skip(19).collect();
    let longer = older.replace('\n', "\r\n") + &"\n".repeat(9000);
    for name in ["s1.bak", "s1-old", "a", "s", "s1 (copy)"] {
        let path = format!("log/t1/{name}.jsonl");
        for copy in [&older, &equal, &without_its_head, &longer] {
            fs::write(w.store.join(&path), copy).unwrap();
            let [alice, .., dave] = w.restarted();
            assert_eq!(texts(dave.claims()), ["revoked"], "{name}");
            assert_eq!((alice.published().len(), w.logged("ignored a copy").len()), (21, 1));
        }
        assert!(w.run(&["verify"]).ok().contains(&format!("{path}: note: is a copy of {SHARD}")));
        assert!(w.run(&["backup", &w.beside("copy")]).ok().contains("backed up 1 logs"));
        fs::remove_file(w.store.join(path)).unwrap();
    }

    w.kill();
    fs::write(w.store.join("log/t1/a.jsonl"), older).unwrap();
    let key = fixture("sealed-store.key");
    w.set(KEY_FILE, key.to_str().unwrap());
    w.run(&[if w.is_sealed { "unseal" } else { "seal" }]).ok();
    w.set(KEY_FILE, if w.is_sealed { "" } else { key.to_str().unwrap() });
    assert_eq!(texts(w.restarted()[3].claims()), ["revoked"]);
    assert!(w.run(&["verify"]).ok().contains("a.jsonl: note: is a copy"));
}

fn a_subscription_that_is_named_like_a_copy_is_kept(w: &World) {
    // Alice first wrote elsewhere, so no actor document names the later ones.
    let names = ["s1", "s1.bak", "s1-old"];
    for name in names {
        w.member("t1", name, "alice").publish("c", name, &[TENANT]);
    }
    assert_eq!(texts(w.restarted()[3].claims()), ["s1", "s1-old", "s1.bak"]);
    assert!(!w.run(&["verify"]).ok().contains("copy"));
}

in_both_modes!(
    a_byte_order_mark_costs_no_line,
    a_copy_of_a_log_revives_nothing_under_any_name,
    a_subscription_that_is_named_like_a_copy_is_kept,
);

#[test]
fn an_idle_tenant_is_closed_and_opens_again() {
    let w = World::new(false);
    w.set("MANGROVE_IDLE_SECONDS", "1");
    w.restarted()[0].publish("c", "kept", &[]);
    wait_for_tenants_to_close(&w);
    assert_eq!(texts(w.alice().published()), ["kept"]);
}

#[test]
fn where_nothing_shows_the_original_log_the_tenant_fails_and_both_are_named() {
    let w = World::started(false);
    w.member("t2", "s1", "alice").publish("c", "", &[]);
    w.alice().publish("c", "kept", &[]);
    fs::copy(w.store.join(SHARD), w.store.join("log/t1/other.jsonl")).unwrap();
    w.restarted()[0].call("timeline", json!({})).refused(500);
    assert!(w.output().contains("log/t1/other.jsonl and log/t1/s1.jsonl hold the same lines"));
    w.run(&["verify"]).failed_with("other.jsonl: holds the same lines");
    let said = w.run(&["backup", &w.beside("copy")]).failed_with("holds the same lines");
    assert!(said.contains("backed up 2 logs") && Path::new(&w.beside("copy")).join(SHARD).exists());

    // A name is no evidence.
    fs::rename(w.store.join("log/t1/other.jsonl"), w.store.join("log/t1/old-s1.jsonl")).unwrap();
    w.alice().call("timeline", json!({})).refused(500);
    fs::remove_file(w.store.join("log/t1/old-s1.jsonl")).unwrap();
    assert_eq!(texts(w.alice().published()), ["kept"]);
}
