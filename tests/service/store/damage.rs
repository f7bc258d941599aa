//! A damaged line or file is never served, and never widens what anybody sees.

use std::fs;

use serde_json::json;

use crate::support::*;

fn a_damaged_line_costs_one_activity(w: &World) {
    for cell in ["a", "b", "c"] {
        w.alice().publish(cell, cell, &[]);
    }
    w.kill();
    let lines = w.lines_of(SHARD);
    let wrong_type = lines[1].replace(r#""Create""#, r#""private words""#);
    let [a, wrong_type, c] = [&lines[0], &wrong_type, &lines[2]].map(|line| w.stored(SHARD, line));
    let log =
        [&a[..], b"\r\n\n \r\n\0\xffrubbish\n", &wrong_type, b"\n", &c, b"\n", &a, b"\n"].concat();
    fs::write(w.store.join(SHARD), &log).unwrap();
    w.forget_lines();
    let [alice, ..] = w.restarted();
    alice.publish("d", "d", &[]);
    assert_eq!(texts(alice.published()), ["a", "c", "d"]);
    assert_eq!(alice.list("versions", json!({ "cell": "a" })).len(), 1);
    let damage: Vec<_> =
        w.logged("skipped").iter().map(|it| json!([it["file"], it["line"]])).collect();
    assert_eq!(damage, [json!([SHARD, 4]), json!([SHARD, 5])]);
    assert!(
        fs::read(w.store.join(SHARD)).unwrap().starts_with(&log)
            && !w.output().contains("private words")
    );
}

fn a_damaged_line_hides_the_post_that_it_may_have_narrowed(w: &World) {
    let [alice, bob, carol, _] = w.people();
    alice.publish("other", "other", &[SUBSCRIPTION]);
    let revoked = alice.publish("revoked", "secret", &[SUBSCRIPTION]);
    alice.revoke(&revoked).ok();
    let shared = alice.publish("shared", "secret", &[]);
    alice.share(&shared, SUBSCRIPTION).ok();
    alice.unshare(&shared, SUBSCRIPTION).ok();
    let rejected = bob.publish("rejected", "secret", &[SUBSCRIPTION]);
    carol.decide(&rejected, false).ok();
    w.run(&["backup", &w.beside("copy")]).ok();

    let log = w.log();
    let narrowing = (0..log.len())
        .filter(|at| ["Delete", "Remove", "Reject"].iter().any(|it| log[*at]["type"] == *it));
    let mut random = fastrand::Rng::with_seed(1);
    for at in narrowing.flat_map(|at| [at; 6]) {
        // Any byte will do but those of the post's id, which come near the end.
        let before_id = go_json(&log[at]).find("inReplyTo").unwrap();
        edit_line(w, at, |line| {
            let at = random.usize(..if w.is_sealed { before_id * 4 / 3 } else { before_id });
            line[at] = if line[at] == b'x' { b'y' } else { b'x' };
        });
        let carol = &w.restarted()[2];
        let shown = texts(carol.claims());
        assert!(shown.contains(&"other".into()) && !shown.contains(&"secret".into()), "line {at}");
        assert!(carol.search(json!({ "query": "secret" })).is_empty());
        w.kill();
        w.run(&["restore", &w.beside("copy")]).ok();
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

fn a_damaged_blob_is_never_served_whole(w: &World) {
    for size in [5, 128 << 10, 300_000] {
        let post = w.alice().publish_file("c", vec![1; size], &[]);
        let whole = fs::read(w.blob_path(&post.blob)).unwrap();
        let mut altered = whole.clone();
        altered[size - 1] ^= 1;
        for wrong in [altered, whole[..size - 1].to_vec(), vec![]] {
            fs::write(w.blob_path(&post.blob), wrong).unwrap();
            let reply = w.alice().try_call("blob/fetch", json!({ "blob": post.blob }));
            assert!(reply.is_err() && size > 128 << 10 || reply.unwrap().status == 500);
        }
    }
}

in_both_modes!(
    a_damaged_line_costs_one_activity,
    a_damaged_line_hides_the_post_that_it_may_have_narrowed,
    no_changed_byte_lifts_a_revoke_a_take_back_or_a_block,
    a_damaged_blob_is_never_served_whole,
);

#[test]
fn an_altered_line_is_not_served_unless_the_log_was_never_seen() {
    let w = World::started(false);
    w.alice().publish("dose", "give 5 ml", &[]);
    w.alice().publish("other", "kept", &[]);
    edit_line(&w, 0, |line| *line = String::from_utf8_lossy(line).replace("5 ml", "7 ml").into());
    for _ in 0..2 {
        assert_eq!(texts(w.restarted()[0].published()), ["kept"]);
        assert_eq!(w.logged("skipped a damaged line").len(), 1);
    }
    w.kill();
    fs::remove_dir_all(w.store.join("checked")).unwrap();
    assert_eq!(texts(w.restarted()[0].published()), ["give 7 ml", "kept"]);
    edit_line(&w, 0, |line| *line = String::from_utf8_lossy(line).replace("7 ml", "9 ml").into());
    assert_eq!(texts(w.restarted()[0].published()), ["kept"]);
}
