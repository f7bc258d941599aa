//! `verify`, `backup` and `gc`.

use std::{
    fs,
    path::Path,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, SystemTime},
};

use serde_json::{Value, json};

use crate::{control::work, support::*};

/// Makes a file two hours old, if it is there.
pub fn age(path: &Path) {
    let _ = fs::File::open(path)
        .and_then(|file| file.set_modified(SystemTime::now() - Duration::from_secs(7200)));
}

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

fn a_backup_is_a_consistent_store_while_writes_go_on(w: &World) {
    let done = AtomicBool::new(false);
    let copy = w.beside("backup");
    let first = w.alice().publish("c", "before", &[]);
    thread::scope(|scope| {
        for writer in 0..2 {
            let done = &done;
            let address = w.address();
            scope.spawn(move || {
                for number in (0..2000).take_while(|_| !done.load(Relaxed)) {
                    let caller = Caller::new(
                        address,
                        "t1",
                        &format!("s{}", number % 3),
                        &format!("w{writer}.{number}"),
                    );
                    caller.publish_file("c", &caller.id, &[]);
                }
            });
        }
        let rounds = [(); 3].map(|()| {
            let backup = w.run(&["backup", &copy]);
            let of_copy =
                Ran::from(w.command(&[BINARY, "verify"]).env("MANGROVE_STORE_DIR", &copy));
            [backup, of_copy, w.run(&["verify", "--against", &format!("{copy}/manifest.json")])]
        });
        done.store(true, Relaxed);
        rounds.into_iter().flatten().for_each(|ran| drop(ran.ok()));
    });
    w.set("MANGROVE_STORE_DIR", &copy);
    assert_eq!(w.restarted()[0].published()[0]["object"], first.activity["object"]);
}

fn a_repeat_copies_only_what_is_new(w: &World) {
    let alice = w.alice();
    let copy = w.beside("backup");
    let backup = || {
        Ran::from(w.command(&[BINARY, "backup", &copy]).env_remove("MANGROVE_STORE_KEY_FILE")).ok()
    };
    alice.publish_file("a", vec![1; MIB], &[]);
    backup();
    assert!(backup().contains("; 0 bytes were new"));
    let before = fs::read(w.store.join(SHARD)).unwrap().len();
    alice.publish("b", "new", &[]);
    let log = fs::read(w.store.join(SHARD)).unwrap();
    assert!(backup().contains(&format!("; {} bytes were new", log.len() - before)));

    let mut copied = files_in(Path::new(&copy));
    let manifest: Value = serde_json::from_slice(&copied.remove("manifest.json").unwrap()).unwrap();
    let hash = sha256(&log);
    assert_eq!(manifest["shards"], json!([{ "path": SHARD, "length": log.len(), "sha256": hash }]));
    assert!(copied == files_in(&w.store));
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

fn gc_removes_only_old_uploads_that_no_post_ever_named(w: &World) {
    let alice = w.alice();
    let revoked = alice.publish_file("a", "revoked", &[]);
    alice.revoke(&revoked).ok();
    let [revoked, old, fresh] =
        [revoked.blob, w.upload("old"), w.upload("fresh")].map(|it| w.blob_path(&it));
    let [stale, in_use, foreign] =
        ["a".repeat(24), "b".repeat(24), "notes".into()].map(|it| w.store.join("tmp").join(it));
    for path in [&stale, &in_use, &foreign] {
        fs::write(path, "x").unwrap();
    }
    [&revoked, &old, &stale, &foreign].into_iter().for_each(|path| age(path));
    let log = fs::read(w.store.join(SHARD)).unwrap();
    assert_eq!(work(w, "worker_start", "gc")["state"], "succeeded");
    let exist = || [&revoked, &old, &fresh, &stale, &in_use, &foreign].map(|path| path.exists());
    assert_eq!(exist(), [true, false, true, false, true, true]);

    w.kill();
    age(&fresh);
    let damaged = [&log[..], b"damage\n"].concat();
    fs::write(w.store.join(SHARD), &damaged).unwrap();
    w.run(&["gc"]).failed_with(&format!("{SHARD}:3"));
    assert_eq!(exist(), [true, false, true, false, false, true]);
    w.run(&["gc", "--ignore-damage"]).ok();
    assert_eq!(
        (exist(), fs::read(w.store.join(SHARD)).unwrap()),
        ([true, false, false, false, false, true], damaged)
    );
}

fn gc_never_races_a_publish(w: &World) {
    for round in 0..20 {
        let digests: Vec<_> = (0..8).map(|number| w.upload(format!("{round}.{number}"))).collect();
        digests.iter().for_each(|digest| age(&w.blob_path(digest)));
        let statuses = thread::scope(|scope| {
            let alice = w.alice();
            let digests = &digests;
            let publishing = scope.spawn(move || {
                digests.iter().map(|it| alice.name_blob(it, it, "a", &[]).status).collect()
            });
            work(w, "worker_restart", "gc");
            publishing.join().unwrap_or_else(|_| Vec::new())
        });
        let kept: Vec<_> =
            digests.iter().map(|it| if w.blob_path(it).exists() { 200 } else { 400 }).collect();
        assert_eq!(statuses, kept);
    }
}

in_both_modes!(
    verify_names_each_fault,
    a_backup_is_a_consistent_store_while_writes_go_on,
    a_repeat_copies_only_what_is_new,
    a_removed_line_is_found_and_never_overwrites_the_backup,
    gc_removes_only_old_uploads_that_no_post_ever_named,
    gc_never_races_a_publish,
);

#[test]
fn a_damaged_blob_spares_its_copy_and_does_not_stop_the_backup() {
    let w = World::started(false);
    let copy = tempfile::tempdir().unwrap();
    let post = w.alice().publish_file("a", "bytes", &[]);
    let backup = ["backup", copy.path().to_str().unwrap()];
    w.run(&backup).ok();
    fs::write(w.blob_path(&post.blob), "cut").unwrap();
    w.alice().publish("b", "new", &[]);
    w.run(&backup).failed_with(&format!("blobs/{}: does not match its digest", post.blob));
    w.install(copy.path());
    assert!(w.run(&["verify"]).ok().starts_with("0 faults in 2 activities"));
}

#[test]
fn maintenance_refuses_a_wrong_folder() {
    let w = World::new(false);
    for arguments in [&["verify"][..], &["gc"], &["backup", &w.beside("backup")]] {
        w.run(arguments).failed_with("there is no store");
    }
    assert!(!w.store.exists());
    w.start();
    w.run(&["backup", &w.beside("store/blobs/copy")]).failed_with("inside the store");
    w.run(&["verify", "--against", BINARY]).failed_with("is not a manifest");
}
