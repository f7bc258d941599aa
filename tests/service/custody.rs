//! `inspect`, `export` and `usage`.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::{keeping::files_holding, maintenance::age, support::*};

pub fn json_of(w: &World, arguments: &[&str]) -> Value {
    serde_json::from_str(&w.run(&[arguments, &["--json"]].concat()).ok()).unwrap()
}

/// Each entry as some of its fields, without the prefix of actors.
fn rows(list: &Value, fields: &[&str]) -> Vec<String> {
    let row = |entry: &Value| {
        let texts = fields.iter().map(|field| entry[field].to_string().replace('"', ""));
        texts.collect::<Vec<_>>().join(" ").replace("mangrove:actor:", "")
    };
    list.as_array().unwrap().iter().map(row).collect()
}

fn inspect_tells_what_happened_and_who_can_see_it(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    dave.publish("elsewhere", "", &[]);
    let post = alice.publish("private cell", "private text", &[&bob.id]);
    bob.admit(&post).ok();
    let share = bob.agent().share(&post, &carol.id).ok();
    carol.react("flag", &post, false).ok();
    bob.agent().react("read", &post, false).ok();
    let inspect = |id: &str| json_of(w, &["inspect", id])["posts"][0].take();
    let found = inspect(&post.object_id);
    assert_eq!(
        rows(&found["events"], &["actor", "what", "to"]),
        [
            "alice:person wrote [bob:person]",
            "bob:person admitted []",
            "bob:service shared [carol:person]",
            "carol:person flagged []",
            "bob:service read []"
        ]
    );
    assert_eq!(found["events"][0]["at"], post.activity["published"]);
    let readers = || rows(&inspect(&post.id)["readers"], &["actor", "access"]);
    let own = ["alice:person own", "alice:service own"];
    let others = ["bob:person visible", "bob:service visible", "carol:person held"];
    assert_eq!(readers(), [&own[..], &others].concat());
    assert_eq!(inspect(share["activity"]["id"].as_str().unwrap()), found);
    let said = w.run(&["inspect", &post.id]).ok();
    assert!(
        said.contains("bob:service shared") && !(said + &found.to_string()).contains("private")
    );

    alice.revoke(&post).ok();
    assert_eq!(
        (readers(), &inspect(&post.id)["state"]),
        (own.map(String::from).into(), &json!("revoked"))
    );
    w.run(&["inspect", "mangrove:obj:none"]).failed_with("no post has");
}

fn inspect_names_groups_and_escapes_what_was_typed(w: &World) {
    let [alice, bob, _, dave] = w.people();
    let id = "a\u{1b}[2J\u{9b}\u{202e}\nb";
    let object = json!({ "id": id, "type": "MemoryNote", "cell": "c", "content": "" });
    alice.call("publish", Caller::licensed(json!({ "object": object, "to": [TENANT] }))).ok();
    bob.relate("block", &alice.id, false).ok();
    dave.publish("c", "", &[]);
    let found = json_of(w, &["inspect", id])["posts"][0].take();
    assert_eq!(
        (&found["groups"], &found["objectId"]),
        (&json!([SUBSCRIPTION, TENANT]), &json!(id))
    );
    assert_eq!(
        rows(&found["readers"], &["actor", "access"])[2..],
        ["bob:person null", "bob:service null", "dave:person visible", "dave:service visible"]
    );
    for arguments in [&["inspect", id][..], &["inspect", id, "--json"]] {
        let said = w.run(arguments).ok();
        assert!(!said.contains(['\u{1b}', '\u{9b}', '\u{202e}']) && !said.contains("\nb\""));
    }
}

fn export_has_all_that_a_member_wrote_and_nothing_else(w: &World) {
    let [alice, bob, ..] = w.people();
    let out = w.beside("out");
    alice.publish("c", "first draft\u{1b}", &[]);
    alice.revoke(&alice.publish("c", "second\ndraft", &[])).ok();
    let file = w.upload("her file");
    alice.agent().name_blob(&file, "file", "../../escaped", &[]).ok();
    w.member("t2", "s9", "alice").publish("c", "in another tenant", &[]);
    w.member("t1", "s1", "alice2").publish("c", "others' words", &[]);
    let his = bob.publish_file("others' cell", "others' file", &[&alice.id]);
    alice.react("like", &his, false).ok();
    assert!(
        w.run(&["export", "--account", "alice", &out])
            .ok()
            .starts_with("exported 6 lines and 1 files")
    );

    let files = files_in(Path::new(&out));
    let documents =
        ["person", "service"].map(|it| format!("public-keys/mangrove-actor-alice-{it}.json"));
    let expected =
        [&format!("files/{file}"), "index.txt", "lines/t1/s1.jsonl", "lines/t2/s9.jsonl"];
    assert!(files.keys().eq(expected.into_iter().chain(documents.iter().map(|it| &**it))));
    let hers =
        w.lines_of(SHARD).into_iter().filter(|it| it.contains(r#""actor":"mangrove:actor:alice:"#));
    assert_eq!(
        files["lines/t1/s1.jsonl"],
        hers.map(|line| line + "\n").collect::<String>().as_bytes()
    );
    assert_eq!(files[expected[0]], b"her file");
    let index = str::from_utf8(&files["index.txt"]).unwrap();
    for text in [
        "first draft\u{fffd}",
        "second\n            draft",
        "Delete",
        "../../escaped",
        "another tenant",
    ] {
        assert!(index.contains(text), "{text} in {index}");
    }
    for secret in ["others'", &w.lines_of(&World::key_path(&alice.id))[0][..40]] {
        assert!(files_holding(Path::new(&out), secret).is_empty());
    }

    w.run(&["export", "--account", "bob", &out]).failed_with("is not empty");
    w.run(&["export", "--account", "bob", &w.beside("store/out")]).failed_with("inside the store");
    w.run(&["export", "--account", "nobody", &w.beside("none")]).failed_with("has written nothing");
    assert!(!Path::new(&w.beside("none")).exists());
    fs::remove_file(w.blob_path(&his.blob)).unwrap();
    w.run(&["export", "--account", "bob", &w.beside("bobs")]).failed_with("is missing");
}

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

in_both_modes!(
    inspect_tells_what_happened_and_who_can_see_it,
    inspect_names_groups_and_escapes_what_was_typed,
    export_has_all_that_a_member_wrote_and_nothing_else,
    usage_lists_the_largest_first_and_foretells_what_is_freed,
);

fn inspected(w: &World, id: &str) -> Value {
    w.run(&["inspect", id, "--json"]).ok().parse::<Value>().unwrap()["posts"][0].take()
}

#[test]
fn inspect_names_those_who_have_the_text_through_pending_or_flagged() {
    let w = World::started(false);
    let [alice, bob, carol, _] = w.people();
    let access = |id, reader: &Caller| {
        let readers = inspected(&w, id)["readers"].take();
        readers.as_array().unwrap().iter().find(|it| it["actor"] == reader.id).unwrap()["access"]
            .clone()
    };
    let flagged = alice.publish("a", "text", &[SUBSCRIPTION]);
    bob.relate("block", &alice.id, false).ok();
    assert_eq!(access(&flagged.id, &bob), Value::Null);
    carol.react("flag", &flagged, false).ok();
    assert_eq!(access(&flagged.id, &bob), "flagged");

    let object = json!({ "id": "old", "type": "MemoryNote", "cell": "b", "content": "text" });
    w.plant(
        SHARD,
        [merged(flagged.activity.clone(), json!({ "id": "undecided", "object": object }))],
    );
    assert_eq!(
        [access("old", &carol), access("old", &carol.agent())],
        [json!("pending"), Value::Null]
    );
}

#[test]
fn inspect_calls_exactly_what_was_erased_erased() {
    let w = World::started(false);
    let alice = w.alice();
    let lookalike = alice.publish(&format!("erased:{}", "0".repeat(24)), "", &[]);
    let erased = alice.publish("c", "first", &[]);
    alice.revoke(&erased).ok();
    let survivor = alice.publish("c", "second", &[]);
    w.kill();
    w.run(&["erase", "--revoked-before", "2999-01-01", "--reason", "room"]).ok();
    let states = [lookalike, erased, survivor].map(|post| inspected(&w, &post.id)["state"].take());
    assert_eq!(states, ["live", "erased", "live"]);
}
