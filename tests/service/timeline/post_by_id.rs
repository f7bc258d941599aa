//! An agent reads one post by its object id, in parts.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;

/// A reply's part of a file's text, or of a note's content.
fn part(reply: &Value) -> &str {
    let claim = &reply["claims"][0];
    claim["text"].as_str().or(claim["object"]["content"].as_str()).unwrap_or_default()
}

fn next(reply: &Value) -> &str {
    reply["nextReading"].as_str().unwrap()
}

fn the_parts_join_to_the_whole_text(w: &World) {
    let [alice, bob, ..] = w.people();
    for seed in 0..12 {
        let text = awkward_text(&mut Rng::with_seed(seed), 48 << seed);
        let utf16: Vec<_> =
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for post in [
            alice.publish("note", &text, &[SUBSCRIPTION]),
            alice.publish_file("utf-8", &text, &[SUBSCRIPTION]),
            alice.publish_file("utf-16", utf16, &[SUBSCRIPTION]),
        ] {
            let replies = bob.agent().ask_all(&post.object_id);
            assert!(replies.iter().map(part).collect::<String>() == text, "{seed} {}", post.cell);
            for reply in &replies {
                assert_eq!(
                    reply["claims"][0]["truncated"] == true,
                    reply["nextReading"].is_string()
                );
                assert_eq!(reply.get("note"), None);
            }
        }
    }
}

in_both_modes!(the_parts_join_to_the_whole_text);

#[test]
fn the_parts_go_on_past_what_a_page_can_hold() {
    let w = World::started(false);
    let alice = w.alice();
    let text: String = (0..MIB / 2 + 2000).map(|number| format!("{number:07}\n")).collect();
    let file = alice.publish_file("log", &text, &[]);
    let replies = alice.agent().ask_all(&file.object_id);
    assert!(replies.iter().map(part).collect::<String>() == text);

    let page = alice.ask(&file.object_id);
    assert!(text.starts_with(part(&page)) && part(&page).len() > 3 * MIB);
    assert_eq!((&page["claims"][0]["truncated"], page.get("nextReading")), (&json!(true), None));
}

#[test]
fn a_correction_starts_the_reading_again_and_a_revoke_ends_it() {
    let w = World::started(false);
    let [alice, bob, _, dave] = w.people();
    let agent = bob.agent();
    let [old, new] = ["old ", "new "].map(|word| word.repeat(5000));
    let first = agent.ask(&alice.publish("c", &old, &[SUBSCRIPTION]).object_id);
    assert_eq!(dave.agent().ask(next(&first)), dave.agent().ask("mangrove:obj:none"));

    // A correction that has not reached the reader changes only the mark.
    alice.publish("c", "private", &[]);
    let second = agent.ask(next(&first));
    assert!(part(&second).contains("old") && second.get("note").is_none());
    assert_eq!(second["claims"][0]["superseded"], true);

    let correction = alice.publish_file("c", &new, &[SUBSCRIPTION]);
    let replies = agent.ask_all(next(&second));
    assert_eq!(replies.iter().map(part).collect::<String>(), new);
    assert!(replies[0]["note"].as_str().unwrap().contains("corrected"));
    assert_eq!(replies[1].get("note"), None);

    alice.revoke(&correction).ok();
    for reading in [next(&first), next(&replies[0])] {
        let reply = agent.ask(reading);
        assert_eq!((&reply["claims"][0]["deleted"], part(&reply)), (&json!(true), ""));
        assert!(reply["note"].as_str().unwrap().contains("revoked"));
        assert_eq!(reply.get("nextReading"), None);
    }
}

#[test]
fn the_id_of_a_replaced_version_gives_the_current_claim() {
    let w = World::started(false);
    let [alice, bob, ..] = w.people();
    let [old, new] = ["50 ml", "5 ml"].map(|text| alice.publish("dose", text, &[SUBSCRIPTION]));
    for reader in [alice.agent(), bob.agent(), bob] {
        let current = reader.ask(&format!(" {} ", new.object_id));
        assert_eq!((part(&current), current.get("note")), ("5 ml", None));
        let reply = reader.ask(&old.object_id);
        assert_eq!(reply["claims"], current["claims"]);
        assert!(reply["note"].as_str().unwrap().contains("replaced"));
    }
}

#[test]
fn an_unknown_an_unseen_and_a_held_id_get_one_reply() {
    let w = World::started(false);
    let [alice, bob, ..] = w.people();
    let unknown = bob.agent().ask("mangrove:obj:none");
    assert!(unknown["note"].as_str().unwrap().contains("open the post first"));
    assert_eq!(unknown.get("claims"), None);
    for to in [&[][..], &[&*bob.id]] {
        let post = alice.publish("c", "unseen", to);
        assert_eq!(bob.agent().ask(&post.object_id), unknown);
        // Nor does its id lead to a later version that the agent sees.
        alice.publish("c", "seen", &[SUBSCRIPTION]);
        assert_eq!(bob.agent().ask(&post.object_id), unknown);
    }
}

#[test]
fn a_held_version_is_not_taken_for_the_revoked_one_before_it() {
    let w = World::started(false);
    let [alice, bob, ..] = w.people();
    alice.revoke(&alice.publish("c", "old", &[&bob.id])).ok();
    let held = alice.publish("c", "new", &[&bob.id]);
    assert_eq!(bob.ask(&held.object_id), bob.ask("mangrove:obj:none"));
    assert!(bob.list("claims", json!({ "objectId": held.object_id })).is_empty());
}

#[test]
fn a_stretch_in_another_encoding_does_not_hide_a_text() {
    let w = World::started(false);
    let bytes = [vec![b'a'; MIB / 8], vec![0xe0; MIB / 20], vec![b'a'; MIB]].concat();
    let reply = w.alice().agent().ask(&w.alice().publish_file("f", bytes, &[]).object_id);
    assert!(part(&reply).starts_with("aaa"));
}

#[test]
fn a_file_with_no_text_says_so_and_a_lost_one_is_an_error() {
    let w = World::started(false);
    let alice = w.alice();
    let agent = w.alice().agent();
    for bytes in [b"%PDF-1.7\n".to_vec(), [vec![0], vec![b'a'; MIB]].concat()] {
        let reply = agent.ask(&alice.publish_file("f", bytes, &[]).object_id);
        assert!(reply["note"].as_str().unwrap().contains("download"));
        assert_eq!((reply["claims"][0].get("text"), reply.get("nextReading")), (None, None));
    }
    let file = alice.publish_file("f", "text", &[]);
    std::fs::remove_file(w.blob_path(&file.blob)).unwrap();
    agent.call("timeline", json!({ "reading": file.object_id })).refused(500);
}
