//! `gc`, and the service by itself, remove old uploads and nothing that a post names.

use std::{fs, thread};

use crate::support::*;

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
    assert_eq!(run_worker(w, "worker_start", "gc")["state"], "succeeded");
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
            run_worker(w, "worker_restart", "gc");
            publishing.join().unwrap_or_else(|_| Vec::new())
        });
        let kept: Vec<_> =
            digests.iter().map(|it| if w.blob_path(it).exists() { 200 } else { 400 }).collect();
        assert_eq!(statuses, kept);
    }
}

fn the_service_removes_old_uploads_unless_a_log_is_lost(w: &World) {
    let [unnamed, posted] = [w.upload("unnamed"), w.alice().publish_file("a", "posted", &[]).blob]
        .map(|it| w.blob_path(&it));
    w.member("t2", "s1", "bob").publish("b", "", &[]);
    [&unnamed, &posted].iter().for_each(|path| age(path));
    eventually("the upload to go", || (!unnamed.exists()).then_some(()));
    w.kill();
    fs::remove_file(w.store.join(SHARD)).unwrap();
    w.start();
    eventually("the refusal", || w.logged("a job failed").pop());
    assert!(posted.exists());
}

in_both_modes!(
    gc_removes_only_old_uploads_that_no_post_ever_named,
    gc_never_races_a_publish,
    the_service_removes_old_uploads_unless_a_log_is_lost,
);

#[test]
fn gc_keeps_posted_files_while_the_logs_folder_is_an_empty_mount_point() {
    let w = World::started(false);
    let blob = w.blob_path(&w.alice().publish_file("c", "a map", &[]).blob);
    w.kill();
    age(&blob);
    fs::remove_dir_all(w.store.join("log/t1")).unwrap();
    w.run(&["gc", "--ignore-damage"]).failed_with(SHARD);
    w.forget_lines();
    w.run(&["gc"]).failed_with("is its disk mounted?");
    assert!(blob.exists());
}
