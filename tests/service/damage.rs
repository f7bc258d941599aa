//! Damage never widens what anybody sees.

use std::fs;

use serde_json::json;

use crate::support::*;

/// Stops the service, and changes the stored bytes of one line of the first shard.
pub fn edit_line(w: &World, at: usize, edit: impl FnOnce(&mut Vec<u8>)) {
    w.kill();
    let log = fs::read(w.store.join(SHARD)).unwrap();
    let mut lines: Vec<_> = log.split(|byte| *byte == b'\n').map(Vec::from).collect();
    edit(&mut lines[at]);
    fs::write(w.store.join(SHARD), lines.join(&b'\n')).unwrap();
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

fn giving_up_a_damaged_revoke_does_not_bring_its_post_back(w: &World) {
    let post = w.alice().publish("a", "secret", &[SUBSCRIPTION]);
    w.run(&["backup", &w.beside("copy")]).ok();
    w.alice().revoke(&post).ok();
    edit_line(w, 2, |line| line[3] ^= 1);
    w.run(&["restore", &w.beside("copy")]).failed_with(&format!("{SHARD}:3"));
    w.run(&["restore", &w.beside("copy"), "--drop-damaged"]).ok();
    w.run(&["backup", &w.beside("copy")]).ok();
    assert_eq!(texts(w.restarted()[1].claims()), ["revoked"]);
}

fn a_hole_in_lines_that_nobody_was_promised_fails_no_backup(w: &World) {
    w.alice().publish("a", "before", &[]);
    edit_line(w, 1, |end| end.extend([&[0; 300][..], b"\"}\n"].concat()));
    w.restarted()[0].publish("b", "after", &[]);
    for command in [&["backup", &w.beside("copy")][..], &["verify"], &["verify", &w.beside("copy")]]
    {
        w.run(command).ok();
    }
    // The same zeros in a line that was acknowledged are damage.
    edit_line(w, 0, |line| line[10..50].fill(0));
    w.run(&["backup", &w.beside("copy")]).failed_with(&format!("{SHARD}:1"));
}

in_both_modes!(
    a_damaged_line_hides_the_post_that_it_may_have_narrowed,
    giving_up_a_damaged_revoke_does_not_bring_its_post_back,
    a_hole_in_lines_that_nobody_was_promised_fails_no_backup,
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
