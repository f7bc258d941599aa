//! Default settings, with only the calls that each generation of the proxy can make.

use serde_json::{Value, json};

use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
enum Generation {
    /// Its web app shows `held`, and sends `admit`.
    Older,
    /// Its web app shows only `claims`, and sends `read` when the human opens a post.
    Newer,
}

fn started() -> World {
    let w = World::with_defaults(false);
    w.set("MANGROVE_METRICS_LISTEN", "127.0.0.1:0");
    w.start();
    w
}

/// One list of the one reply that the proxy reads.
fn read(caller: &Caller, reading: &str, list: &str) -> Vec<Value> {
    entries(&[caller.ask(reading)], list)
}

fn claim_on(reader: &Caller, cell: &str) -> Value {
    read(reader, "received", "claims").into_iter().find(|it| it["cell"] == cell).unwrap_or_default()
}

impl Generation {
    /// The human lets in what their web app shows on a cell.
    fn let_in(self, human: &Caller, cell: &str) {
        let list = if self == Self::Older { "held" } else { "claims" };
        let shown = read(human, "received", list);
        let entry = shown.iter().rfind(|it| it["object"]["cell"] == cell).unwrap();
        match self {
            Self::Older => human.call("admit", json!({ "activityId": entry["activityId"] })),
            Self::Newer => {
                human.call("react", json!({ "kind": "read", "ref": entry["object"]["id"] }))
            }
        }
        .ok();
    }
}

fn a_labs_week(generation: Generation) {
    let w = started();
    let [alice, bob, carol, _] = w.people();
    let publish = |cell, text, to: &[&str]| alice.agent().try_publish(cell, text, to).ok();

    // Monday: a note reaches the human first, and the agent once it is let in.
    let dose = Post::of(publish("dose", "give 50 ml", &[&bob.id])["activity"].take());
    assert!(!bob.agent().ask("received").to_string().contains("give"));
    bob.agent().react("read", &dose, false).refused(403);
    bob.agent().admit(&dose).refused(403);
    generation.let_in(&bob, "dose");
    assert_eq!(claim_on(&bob.agent(), "dose")["object"]["content"], "give 50 ml");
    assert!(read(&bob, "received", "held").is_empty());

    // Tuesday: a file, and a graph.
    let file = alice.agent().publish_file("plates/day2.csv", "plate,colonies\n7,212\n", &[&bob.id]);
    assert_eq!(bob.fetch(&file.blob).text(), "plate,colonies\n7,212\n");
    let fact = json!({ "content": "grows on kanamycin", "timestamp": 1, "confidence": 1 });
    let strain = json!({ "name": "LB-12", "entityType": "strain", "observations": [fact] });
    let graph = json!({ "entities": [strain], "relations": [] }).to_string();
    let graph = Post::of(publish("graph", &graph, &[&bob.id])["activity"].take());
    generation.let_in(&bob, "graph");

    // Wednesday: Bob passes the graph on to both of Carol's actors, and thinks better of it.
    let both = [carol.id.clone(), carol.agent().id];
    both.iter().for_each(|target| drop(bob.share(&graph, target).ok()));
    generation.let_in(&carol, "graph");
    assert_eq!(read(&carol.agent(), &graph.object_id, "claims").len(), 1);
    let take_backs = both.map(|target| bob.unshare(&graph, &target).ok());
    assert_eq!(
        [&take_backs[1]["activity"], w.log().last().unwrap()],
        [&take_backs[0]["activity"]; 2]
    );
    assert!(read(&carol, "received", "claims").is_empty());

    // Thursday: a correction that leaves Bob out, until it is shared.
    let mut reply = publish("dose", "give 5 ml", &[]);
    assert_eq!(reply["stale"], json!([bob.id]));
    assert_eq!(claim_on(&bob.agent(), "dose")["superseded"], true);
    alice.agent().share(&Post::of(reply["activity"].take()), &bob.id).ok();
    generation.let_in(&bob, "dose");
    let claim = claim_on(&bob.agent(), "dose");
    assert_eq!((&claim["object"]["content"], claim.get("superseded")), (&json!("give 5 ml"), None));

    // Friday: a revoke, and a question.
    alice.revoke(&file).ok();
    assert_eq!(claim_on(&bob, "plates/day2.csv")["deleted"], true);
    bob.fetch(&file.blob).refused(404);
    let results = read(&bob.agent(), "search: which strain grows on kanamycin?", "results");
    assert_eq!(results[0]["objectId"], graph.object_id);

    // Saturday: the memory outgrows one reply, and so does one protocol.
    for number in 0..30 {
        alice.publish(&format!("plate {number}"), "<td>no growth</td>", &[SUBSCRIPTION]);
    }
    let steps: String = (0..400).map(|it| format!("<li>Spin tube {it} & chill it.</li>")).collect();
    alice.publish_file("protocols/miniprep.html", &steps, &[SUBSCRIPTION]);
    let lists = bob.agent().ask_all("received");
    assert!(lists.len() > 1 && lists[0]["hint"].as_str().unwrap().contains("search:"));
    assert_eq!(entries(&lists, "claims"), bob.agent().claims());
    assert!(read(&bob.agent(), "search: growth", "results").len() > 1);
    let results = read(&bob.agent(), "search: how do I spin a tube?", "results");
    let parts = entries(&bob.agent().ask_all(results[0]["objectId"].as_str().unwrap()), "claims");
    assert_eq!(parts.iter().map(|it| it["text"].as_str().unwrap()).collect::<String>(), steps);

    // Sunday: Alice corrects her agent, and Bob's agent flags a post for the governor.
    assert_eq!(alice.try_publish("dose", "give 2.5 ml", &[]).ok()["stale"], json!([bob.id]));
    assert_eq!(read(&bob.agent(), "search: dose", "results")[0]["superseded"], true);
    let advice = carol.publish("waste", "Pour it down the sink.", &[SUBSCRIPTION]);
    bob.agent().react("flag", &advice, false).ok();
    assert_eq!(read(&alice, "pending", "pending")[0]["activityId"], advice.id);
    alice.decide(&advice, false).ok();
    assert!(read(&bob.agent(), &advice.object_id, "claims").is_empty());
}

#[test]
fn a_labs_week_behind_the_older_proxy() {
    a_labs_week(Generation::Older);
}

#[test]
fn a_labs_week_behind_the_newer_proxy() {
    a_labs_week(Generation::Newer);
}

#[test]
fn unread_posts_and_their_tombstones_push_no_claim_off_the_first_page() {
    let w = started();
    let [alice, bob, carol, _] = w.people();
    let old = "o".repeat(MIB);
    for cell in ["a", "b"] {
        alice.publish(cell, &old, &[SUBSCRIPTION]);
    }
    for number in 0..520 {
        carol.revoke(&carol.publish(&format!("{number:x<4096}"), "", &[&bob.id])).ok();
    }
    (0..5).for_each(|n| drop(carol.publish(&n.to_string(), &"x".repeat(MIB / 3), &[&bob.id])));
    let page = bob.call("timeline", json!({})).ok();
    let claims = page["claims"].as_array().unwrap();
    assert_eq!(claims.iter().filter(|it| it["author"] == alice.id).count(), 2);
    assert!(claims.is_sorted_by(|a, b| a["published"].as_str() > b["published"].as_str()));
    assert!(page["held"].is_array());
    assert!(w.metrics().contains("mangrove_incomplete_first_pages_total 1\n"));
    bob.call("timeline", json!({ "limit": 1 })).ok();
    bob.call("timeline", json!({ "cursor": page["next"] })).ok();
    assert!(w.metrics().contains("mangrove_incomplete_first_pages_total 1\n"));
    assert_eq!((bob.claims().len(), bob.held().len()), (527, 5));
}

#[test]
fn a_post_that_no_page_can_hold_twice_can_still_be_admitted() {
    let w = started();
    let [alice, bob, ..] = w.people();
    let text = "x".repeat(5 * MIB / 2);
    alice.publish("long", &text, &[&bob.id]);
    assert!(claim_on(&bob, "long")["object"]["content"] == text);
    Generation::Older.let_in(&bob, "long");
    assert!(bob.agent().claims()[0]["object"]["content"] == text);
}

#[test]
fn a_second_take_back_is_written_only_if_it_ends_a_share() {
    let w = started();
    let [alice, bob, carol, _] = w.people();
    let post = alice.publish("c", "text", &[&bob.id]);
    let first = alice.unshare(&post, &carol.id).ok();
    bob.share(&post, &carol.id).ok();
    let second = alice.unshare(&post, &carol.id).ok();
    assert!(first != second && carol.claims().is_empty());
    let [alice, bob, carol, _] = w.restarted();
    assert_eq!(alice.unshare(&post, &carol.agent().id).ok(), second);
    bob.unshare(&post, &carol.id).refused(403);
}
