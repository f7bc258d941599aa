//! A store notices the lines that it has lost, and giving them up shows nobody more than before.

use std::fs;

use serde_json::json;

use crate::{
    damage::edit_line,
    erasure::{SECRET, erase},
    keeping::files_holding,
    maintenance::age,
    support::*,
};

const RECORD: &str = "checked/t1/s1.jsonl.sums";

/// What a reader has or waits for, or `None` if their tenant answers 500.
pub fn shown_to(reader: &Caller) -> Option<Vec<String>> {
    let reply = reader.call("timeline", json!({ "limit": 1000 }));
    (reply.status != 500)
        .then(|| ["claims", "held"].map(|it| texts(entries(&[reply.ok()], it))).concat())
}

fn warnings(w: &World) -> String {
    w.control("status", json!({}))["result"]["warnings"].to_string()
}

fn edit_file(w: &World, path: &str, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(w.store.join(path)).unwrap();
    edit(&mut bytes);
    fs::write(w.store.join(path), bytes).unwrap();
}

/// Each kind of line that narrows hides one "secret" from Bob. Answers with their places in the log.
fn narrow_in_every_way(w: &World) -> Vec<usize> {
    let [alice, bob, carol, _] = w.people();
    let mut places = Vec::new();
    let mut narrow = |reply: Reply| {
        reply.ok();
        places.push(w.log().len() - 1);
    };
    alice.publish("other", "other", &[&bob.id]);
    narrow(alice.revoke(&alice.publish("revoked", "secret", &[&bob.id])));
    let shared = alice.publish("shared", "secret", &[]);
    alice.share(&shared, &bob.id).ok();
    narrow(alice.unshare(&shared, &bob.id));
    carol.publish("blocked", "secret", &[&bob.id]);
    narrow(bob.relate("block", &carol.id, false));
    alice.publish("last", "last", &[]);
    places
}

fn a_lost_line_stops_its_tenant_alone_until_it_is_restored(w: &World) {
    w.member("t2", "s1", "bob").publish("b", "elsewhere", &[]);
    let post = w.alice().publish_file("a", "bytes", &[SUBSCRIPTION]);
    w.alice().revoke(&post).ok();
    w.run(&["backup", &w.beside("copy")]).ok();
    age(&w.blob_path(&post.blob));
    let whole = fs::read(w.store.join(SHARD)).unwrap();
    let first = whole.iter().position(|it| *it == b'\n').unwrap() + 1;
    let last = whole[..whole.len() - 1].iter().rposition(|it| *it == b'\n').unwrap() + 1;
    let zeroed = [&whole[..last], &vec![0; whole.len() - last]].concat();
    for left in [Some(&whole[..last]), Some(&whole[first..]), Some(&zeroed), Some(b""), None] {
        w.kill();
        fs::remove_file(w.store.join(SHARD)).unwrap();
        left.iter().for_each(|it| fs::write(w.store.join(SHARD), it).unwrap());
        for _ in 0..2 {
            assert_eq!(shown_to(&w.restarted()[1]), None);
            w.alice().try_publish("b", "", &[]).refused(500);
        }
        assert_eq!(texts(w.member("t2", "s1", "bob").published()), ["elsewhere"]);
        for said in [warnings(w), w.run(&["verify"]).failed_with(SHARD)] {
            assert!(said.contains(SHARD) && said.contains("restore"), "{said}");
        }
        w.run(&["gc"]).failed_with(SHARD);
        assert!(w.blob_path(&post.blob).exists());
        w.kill();
        w.run(&["restore", &w.beside("copy")]).ok();
        assert!(fs::read(w.store.join(SHARD)).unwrap() == whole);
    }
}

fn a_loss_is_noticed_after_an_idle_close(w: &World) {
    w.set("MANGROVE_IDLE_SECONDS", "1");
    let [alice, bob, ..] = w.restarted();
    let post = alice.publish("a", "secret", &[&bob.id]);
    let before = fs::read(w.store.join(SHARD)).unwrap();
    alice.revoke(&post).ok();
    let is_closed = || w.control("status", json!({}))["result"]["open"]["tenants"] == 0;
    eventually("the tenant to close", || is_closed().then_some(()));
    fs::write(w.store.join(SHARD), before).unwrap();
    assert_eq!(shown_to(&bob), None);
    assert!(warnings(w).contains(SHARD));
}

fn a_cut_last_line_that_was_acknowledged_is_damage(w: &World) {
    let [alice, bob, ..] = w.people();
    alice.revoke(&alice.publish("a", "secret", &[&bob.id])).ok();
    w.kill();
    edit_file(w, SHARD, |log| log.truncate(log.len() - 20));
    for round in 0..2 {
        // A sealed line ends in its nonce, so nothing of it can be read.
        assert_eq!(shown_to(&w.restarted()[1]), (!w.is_sealed).then(Vec::new));
        w.alice().try_publish(&round.to_string(), "", &[]);
        w.run(&["verify"]).failed_with(&format!("{SHARD}:2"));
    }
}

fn no_changed_byte_lifts_a_revoke_a_take_back_or_a_block(w: &World) {
    let places = narrow_in_every_way(w);
    w.kill();
    copy_folder(&w.store, w.beside("whole"));
    let mut random = fastrand::Rng::with_seed(2);
    let mut served = 0;
    for _ in 0..rounds("MANGROVE_TEST_BYTES", 25) {
        for &place in &places {
            edit_line(w, place, |line| {
                let at = random.usize(..line.len());
                line[at] ^= 1 << random.u8(..7);
            });
            let shown = shown_to(&w.restarted()[1]);
            served += u32::from(shown.is_some());
            assert!(!shown.unwrap_or_default().contains(&"secret".into()), "line {place}");
            w.kill();
            copy_folder(w.beside("whole"), &w.store);
        }
    }
    assert!(served > 0);
}

fn giving_up_a_line_writes_down_what_was_inferred_from_it(w: &World) {
    let places = narrow_in_every_way(w);
    let unrelated = w.alice().publish("unrelated", "", &[]);
    for place in places {
        edit_line(w, place, |line| line[3] ^= 1);
    }
    copy_folder(&w.store, w.beside("damaged"));
    let force = ["erase", "--reason", "r", "--force", "--post", &unrelated.id];
    for command in [&["restore", "--drop-damaged"][..], &force] {
        copy_folder(w.beside("damaged"), &w.store);
        let said = w.run(command).ok();
        assert!(["revoked", "a take-back", "a block"].iter().all(|it| said.contains(it)), "{said}");
        w.run(&["verify"]).ok();
        let shown = shown_to(&w.restarted()[1]).unwrap();
        assert!(shown.contains(&"other".into()) && !shown.contains(&"secret".into()), "{shown:?}");
        w.kill();
    }
}

fn giving_up_an_unfollow_does_not_follow_again(w: &World) {
    let [alice, bob, ..] = w.people();
    alice.publish("a", "", &[]);
    bob.relate("follow", &alice.id, false).ok();
    let following = bob.ask("relations");
    bob.relate("follow", &alice.id, true).ok();
    let after = bob.ask("relations");
    assert_ne!(following, after);
    edit_line(w, 2, |line| line[3] ^= 1);
    assert!(w.run(&["restore", "--drop-damaged"]).ok().contains("an unfollow"));
    assert_eq!(w.restarted()[1].ask("relations"), after);
}

fn where_nothing_can_be_inferred_the_report_says_what_may_be_undone(w: &World) {
    let places = narrow_in_every_way(w);
    edit_line(w, places[0], Vec::clear);
    w.run(&["restore"]).failed_with("--drop-damaged");
    assert!(w.run(&["restore", "--drop-damaged"]).ok().contains("may have been undone"));
    assert!(shown_to(&w.restarted()[1]).unwrap().contains(&"other".into()));
}

fn a_damaged_record_is_mended_at_the_cost_of_no_line(w: &World) {
    narrow_in_every_way(w);
    w.run(&["backup", &w.beside("copy")]).ok();
    w.alice().publish("late", "only the store has it", &[]);
    let before = w.log();
    let shown = shown_to(&w.people()[1]);
    let edits: [fn(&mut Vec<u8>); 5] = [
        |record| record[9] ^= 1,
        |record| *record.last_mut().unwrap() ^= 1,
        |record| record.fill(0),
        |record| record.fill(7),
        |record| record.truncate(13),
    ];
    for edit in edits {
        w.kill();
        edit_file(w, RECORD, edit);
        w.run(&["restore", &w.beside("copy")]).ok();
        assert_eq!((w.log(), shown_to(&w.restarted()[1])), (before.clone(), shown.clone()));
    }
}

fn a_line_that_a_crash_left_unrecorded_does_not_pass_for_a_lost_one(w: &World) {
    let places = narrow_in_every_way(w);
    w.run(&["backup", &w.beside("copy")]).ok();
    w.people()[1].relate("block", &w.alice().id, false).ok();
    w.alice().publish("unrecorded", "", &[]);
    edit_line(w, places[2] + 2, Vec::clear);
    edit_file(w, RECORD, |record| record.truncate(record.len() - 8));
    w.run(&["restore", &w.beside("copy")]).failed_with("--drop-damaged");
    assert_eq!(shown_to(&w.restarted()[1]), None);
}

fn a_lost_ledger_entry_key_or_file_can_be_given_up(w: &World) {
    let file = w.people()[1].publish_file("file", "bytes", &[]);
    erase(w, &["--post", &w.alice().publish("a", "", &[]).id]).ok();
    edit_file(w, "ledger/000001.json", |entry| entry.truncate(20));
    fs::remove_file(w.blob_path(&file.blob)).unwrap();
    fs::remove_file(w.store.join(World::key_path(&w.alice().id))).unwrap();
    w.run(&["verify"]).failed_with("3 faults");
    w.run(&["restore", "--drop-damaged"]).ok();
    for command in [&["verify"][..], &["ledger"], &["backup", &w.beside("copy")]] {
        w.run(command).ok();
    }
}

in_both_modes!(
    a_lost_line_stops_its_tenant_alone_until_it_is_restored,
    a_loss_is_noticed_after_an_idle_close,
    a_cut_last_line_that_was_acknowledged_is_damage,
    no_changed_byte_lifts_a_revoke_a_take_back_or_a_block,
    giving_up_a_line_writes_down_what_was_inferred_from_it,
    giving_up_an_unfollow_does_not_follow_again,
    where_nothing_can_be_inferred_the_report_says_what_may_be_undone,
    a_damaged_record_is_mended_at_the_cost_of_no_line,
    a_line_that_a_crash_left_unrecorded_does_not_pass_for_a_lost_one,
    a_lost_ledger_entry_key_or_file_can_be_given_up,
);

#[test]
fn a_damaged_post_can_be_erased_before_or_after_it_is_given_up() {
    for is_given_up in [false, true] {
        let w = &World::started(false);
        let post = w.alice().publish("a", SECRET, &[]);
        edit_line(w, 0, |line| line[3] ^= 1);
        if is_given_up {
            w.run(&["restore", "--drop-damaged"]).ok();
            erase(w, &["--post", &post.object_id]).ok();
        } else {
            erase(w, &["--post", &post.id]).failed_with(&format!("{SHARD}:1"));
            erase(w, &["--post", &post.id, "--force"]).ok();
        }
        assert!(files_holding(&w.store, SECRET).is_empty());
    }
}

#[test]
fn a_damaged_post_that_is_erased_takes_its_file_along() {
    let w = &World::started(false);
    let post = w.alice().publish_file("a", SECRET, &[]);
    edit_line(w, 0, |line| line[3] ^= 1);
    erase(w, &["--post", &post.id, "--force"]).ok();
    assert!(files_holding(&w.store, SECRET).is_empty());
}

#[test]
fn restore_leaves_a_log_in_utf_16_for_an_editor_to_mend() {
    let w = &World::started(false);
    w.alice().publish("a", "first", &[]);
    w.run(&["backup", &w.beside("copy")]).ok();
    w.alice().publish("b", "second", &[]);
    w.kill();
    let text = format!("\u{feff}{}", fs::read_to_string(w.store.join(SHARD)).unwrap());
    let saved = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    fs::write(w.store.join(SHARD), &saved).unwrap();
    w.run(&["restore", &w.beside("copy")]).failed_with("UTF-8");
    assert!(fs::read(w.store.join(SHARD)).unwrap() == saved);
}
