//! `inspect` tells what happened to a post and who can see it.

use serde_json::{Value, json};

use crate::support::*;

fn inspected(w: &World, id: &str) -> Value {
    json_of(w, &["inspect", id])["posts"][0].take()
}

fn inspect_tells_what_happened_and_who_can_see_it(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    dave.publish("elsewhere", "", &[]);
    let post = alice.publish("private cell", "private text", &[&bob.id]);
    bob.admit(&post).ok();
    let share = bob.agent().share(&post, &carol.id).ok();
    carol.react("flag", &post, false).ok();
    bob.agent().react("read", &post, false).ok();
    let inspect = |id: &str| inspected(w, id);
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
    let found = inspected(w, id);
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

in_both_modes!(
    inspect_tells_what_happened_and_who_can_see_it,
    inspect_names_groups_and_escapes_what_was_typed,
);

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
