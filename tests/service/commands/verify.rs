//! `verify` names each fault of a store, and with `--against` each change since a manifest.

use std::fs;

use serde_json::json;

use crate::support::*;

fn rewrite_log(w: &World, lines: &[String]) {
    w.kill();
    let lines = lines.iter().flat_map(|line| [w.stored(SHARD, line), vec![b'\n']]);
    fs::write(w.store.join(SHARD), lines.collect::<Vec<_>>().concat()).unwrap();
}

fn verify_names_each_fault(w: &World) {
    let [alice, bob, carol, _] = w.people();
    alice.publish("a", "signed", &[]);
    let missing = bob.publish_file("b", "missing", &[]);
    let altered = carol.publish_file("c", "altered", &[]);
    w.run(&["verify"]).ok();
    let mut lines = w.lines_of(SHARD);
    lines[0] = lines[0].replace(r#""to":[]"#, &format!(r#""to":["{}"]"#, bob.id));
    lines.extend(["private words".into(), lines[2].replace("carol", "nobody")]);
    rewrite_log(w, &lines);
    fs::remove_file(w.blob_path(&missing.blob)).unwrap();
    let mut bytes = fs::read(w.blob_path(&altered.blob)).unwrap();
    bytes[if w.is_sealed { 33 } else { 0 }] ^= 1;
    fs::write(w.blob_path(&altered.blob), bytes).unwrap();
    let [bobs, carols] = [&bob, &carol].map(|it| World::key_path(&it.id));
    fs::write(w.store.join(&bobs), w.stored(&bobs, &w.lines_of(&carols)[0])).unwrap();
    fs::remove_file(w.store.join(&carols)).unwrap();

    let report = w.run(&["verify"]).failed_with("7 faults");
    let altered = w.blob_path(&altered.blob).file_name().unwrap().to_str().unwrap().to_owned();
    for fault in [
        format!("{SHARD}:1: the signature does not verify"),
        format!("{SHARD}:2: names blobs/"),
        format!("{SHARD}:4: not an activity"),
        format!("{SHARD}:5: its actor has no usable document"),
        format!("{bobs}: is not its actor's key"),
        format!("{carols}: is missing"),
        format!("blobs/{altered}: "),
    ] {
        assert!(report.contains(&fault), "{fault} in {report}");
    }
    assert!(!report.contains("private words"));
}

fn a_removed_line_is_found_and_never_overwrites_the_backup(w: &World) {
    let alice = w.alice();
    let copy = w.beside("backup");
    let manifest = w.beside("backup/manifest.json");
    alice.revoke(&alice.publish("a", "", &[])).ok();
    w.run(&["backup", &copy]).ok();
    alice.publish("b", &"x".repeat(1000), &[]);
    let lines = w.lines_of(SHARD);
    // Whoever removes a line on purpose can remove the record too.
    w.forget_lines();
    let assert_found = |fault: &str| {
        w.run(&["verify"]).ok();
        w.run(&["verify", "--against", &manifest]).failed_with(&format!("{SHARD}: {fault}"));
        w.run(&["backup", &copy]).failed_with("lost or changed");
        assert!(w.run(&["verify", &copy]).ok().starts_with("0 faults in 3 activities"));
    };
    rewrite_log(w, &[lines[0].clone(), lines[2].clone()]);
    assert_found("has changed");
    rewrite_log(w, &lines[..1]);
    assert_found("is shorter");
    fs::remove_file(w.store.join(SHARD)).unwrap();
    assert_found("is in the manifest, and is gone");
}

/// Runs `check` while the log lacks one line.
fn without_line(w: &World, number: usize, check: impl FnOnce()) {
    let log = fs::read_to_string(w.store.join(SHARD)).unwrap();
    let kept = log.split_inclusive('\n').enumerate().filter(|(at, _)| at + 1 != number);
    fs::write(w.store.join(SHARD), kept.map(|it| it.1).collect::<String>()).unwrap();
    check();
    fs::write(w.store.join(SHARD), log).unwrap();
}

fn every_older_manifest_passes_and_any_other_change_fails(w: &World) {
    let mut posts = Vec::new();
    let mut backups = Vec::new();
    for (round, erased) in [(0, 1), (1, 5), (2, 0)] {
        let [alice, ..] = w.restarted();
        for number in 0..3 {
            posts.push(alice.publish(&format!("{round}.{number}"), SECRET, &[]));
            backups.push(format!("copy{round}.{number}"));
            w.run(&["backup", &w.beside(backups.last().unwrap())]).ok();
        }
        stop_and_erase(w, &["--post", &posts[erased].id]).ok();
    }
    for backup in &backups {
        let said = verify_against(w, backup).ok();
        assert!(said.contains("erasure 3 at") && said.contains("a password"));
        assert_eq!(said.contains("erasure 1 at"), backup.starts_with("copy0"));
    }
    for line in 1..=w.log().len() {
        without_line(w, line, || {
            verify_against(w, "copy0.2").failed_with(SHARD);
            w.run(&["backup", &w.beside("copy0.2")]).failed_with(SHARD);
        });
    }
    // To put the old log back is a change too.
    let log = fs::read(w.store.join(SHARD)).unwrap();
    fs::copy(w.beside(&format!("copy2.2/{SHARD}")), w.store.join(SHARD)).unwrap();
    verify_against(w, "copy2.2").failed_with(SHARD);
    fs::write(w.store.join(SHARD), &log).unwrap();

    for backup in &backups {
        w.run(&["backup", &w.beside(backup)]).ok();
        assert_eq!(fs::read(w.beside(&format!("{backup}/{SHARD}"))).unwrap(), log);
        assert!(!verify_against(w, backup).ok().contains("erasure"));
    }
}

fn an_erasure_does_not_hide_an_earlier_change(w: &World) {
    let alice = w.alice();
    let post = alice.publish("a", SECRET, &[]);
    alice.revoke(&alice.publish("b", "", &[])).ok();
    w.run(&["backup", &w.beside("copy")]).ok();
    without_line(w, 3, || {
        stop_and_erase(w, &["--post", &post.id]).failed_with(&format!("{SHARD}:3"));
        w.forget_lines();
        stop_and_erase(w, &["--post", &post.id]).ok();
        verify_against(w, "copy").failed_with(SHARD);
        w.run(&["backup", &w.beside("copy")]).failed_with("the copy keeps them");
        w.run(&["restore", &w.beside("copy")]).ok();
        assert_eq!(texts(w.restarted()[0].published()), ["revoked"; 2]);
        assert!(files_holding(w.scratch.path(), SECRET).is_empty());
    });
}

fn only_an_old_copy_can_vouch_for_a_log_that_was_erased_from(w: &World) {
    let post = w.alice().publish("a", SECRET, &[]);
    w.run(&["backup", &w.beside("old")]).ok();
    stop_and_erase(w, &["--post", &post.id]).ok();
    assert!(!verify_against(w, "old").ok().contains("could not be checked"));
    fs::remove_dir_all(w.beside("old/log")).unwrap();
    assert!(verify_against(w, "old").ok().contains("1 logs could not be checked"));

    // Version 1.1 left hashes of the old lines on both sides.
    let proofs = ["store/proofs", "new/proofs"].map(|it| w.scratch.path().join(it));
    assert!(!proofs[0].exists());
    w.run(&["backup", &w.beside("new")]).ok();
    for folder in &proofs {
        fs::create_dir(folder).unwrap();
        fs::write(folder.join("000001.jsonl"), "{}\n").unwrap();
    }
    w.run(&["backup", &w.beside("new")]).ok();
    assert!(proofs.iter().all(|it| !it.exists()));
    fs::remove_file(w.store.join("ledger/000001.json")).unwrap();
    verify_against(w, "new").failed_with("000001.json: is in the manifest, and is gone");
    w.run(&["backup", &w.beside("new")]).failed_with("an erasure that the store lacks");
}

fn verify_notes_what_the_go_service_cannot_read_and_restore_mends_it(w: &World) {
    type Edit = fn(&mut Vec<u8>);
    let cases: [(Edit, &str); 4] = [
        (|log| log.extend(br#"{"id":"mangr"#), ":3: note: unfinished"),
        (|log| log.extend(b"\0\0\0\0}\n"), ":3: note: is a hole"),
        (
            |log| drop(log.splice(..0, "\u{feff}".bytes())),
            ":1: note: begins with a byte order mark",
        ),
        (|log| _ = log.pop(), ":2: note: lacks its newline"),
    ];
    let copy = w.beside("backup");
    w.alice().publish("a", "first", &[]);
    w.alice().publish("b", "second", &[]);
    w.kill();
    let clean = fs::read(w.store.join(SHARD)).unwrap();
    for (edit, note) in cases {
        for mend in [&["restore", &copy][..], &["restore", "--drop-damaged"]] {
            edit_file(w, SHARD, edit);
            w.run(&["backup", &copy]).ok();
            let said = w.run(&["verify"]).ok();
            assert!(said.contains(&format!("{SHARD}{note}")), "{note} in {said}");
            assert!(said.contains("run `restore` before you go back"), "{said}");
            let said = w.run(mend).ok();
            assert_eq!(said.contains("moved to torn/"), note.contains("hole"), "{said}");
            assert_eq!(fs::read(w.store.join(SHARD)).unwrap(), clean, "{note}");
            assert!(!w.run(&["verify"]).ok().contains("note"));
            verify_against(w, "backup").ok();
        }
    }
    assert_eq!(texts(w.restarted()[0].published()), ["first", "second"]);
}

in_both_modes!(
    verify_notes_what_the_go_service_cannot_read_and_restore_mends_it,
    verify_names_each_fault,
    a_removed_line_is_found_and_never_overwrites_the_backup,
    every_older_manifest_passes_and_any_other_change_fails,
    an_erasure_does_not_hide_an_earlier_change,
    only_an_old_copy_can_vouch_for_a_log_that_was_erased_from,
);

#[test]
fn verify_accepts_the_escapes_of_go_before_1_22() {
    use base64_simd::STANDARD as BASE64;
    use ed25519_dalek::{Signer, SigningKey};

    let w = World::started(false);
    let mut post = w.alice().publish("c", "a\u{8}b\u{c}", &[]).activity;
    let signature = post.as_object_mut().unwrap().remove("signature").unwrap();
    let respell = |line: String| line.replace(r"\b", r"\u0008").replace(r"\f", r"\u000c");
    let key = BASE64.decode_to_vec(&w.lines_of(&World::key_path(&w.alice().id))[0]).unwrap();
    let key = SigningKey::from_bytes(key.first_chunk().unwrap());
    let value = BASE64.encode_to_string(key.sign(respell(go_json(&post)).as_bytes()).to_bytes());
    post["signature"] = merged(signature, json!({ "value": value }));
    let line = respell(go_json(&post)) + "\n";
    fs::write(w.store.join(SHARD), &line).unwrap();
    w.forget_lines();
    w.run(&["verify"]).ok();
    fs::write(w.store.join(SHARD), line.replace(r"\u0008", r"\u0009")).unwrap();
    w.run(&["verify"]).failed_with("the signature does not verify");
}
