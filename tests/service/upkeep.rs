//! `erase` and `gc` beside the running service, and what the service tidies by itself.

use std::{
    fs,
    path::Path,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
};

use serde_json::json;

use crate::{
    custody::json_of, erasure::SECRET, keeping::files_holding, maintenance::age, support::*,
};

pub fn erase(w: &World, what: &[&str]) -> Ran {
    w.run(&[&["erase", "--reason", "r"], what].concat())
}

/// Runs `work` while `write` is called again and again. Answers with all that `write` made.
pub fn beside<T: Send>(
    mut write: impl FnMut(usize) -> Option<T> + Send,
    work: impl FnOnce(),
) -> Vec<T> {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            (0..20_000).take_while(|_| !is_done.load(SeqCst)).map_while(&mut write).collect()
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        is_done.store(true, SeqCst);
        outcome.unwrap();
        writer.join().unwrap()
    })
}

fn a_live_erasure_loses_no_write_and_reaches_the_backup(w: &World) {
    w.set("MANGROVE_BACKUP_DIR", &w.beside("copy"));
    let [alice, bob, ..] = &w.restarted();
    w.member("t2", "s1", "bob").publish_file("other", "other", &[]);
    let secrets = ["a", "b", "c", "d"]
        .map(|it| alice.publish_file(it, format!("{SECRET}{it}"), &[SUBSCRIPTION]));
    alice.publish("d", SECRET, &[SUBSCRIPTION]);
    assert_eq!(bob.search(json!({ "query": SECRET })).len(), 4);
    let write = |number: usize| {
        bob.call("timeline", json!({ "limit": 1 })).ok();
        Some(bob.publish(&number.to_string(), "kept", &[]))
    };
    let written = beside(write, || {
        for secret in &secrets {
            w.run(&["backup"]).ok();
            assert!(erase(w, &["--post", &secret.object_id]).ok().contains("has every erasure"));
        }
    });
    assert!(bob.search(json!({ "query": SECRET })).is_empty());
    assert_eq!(
        (bob.published().len(), texts(bob.claims())),
        (written.len(), vec!["revoked".to_owned(); 4])
    );
    assert!(
        files_holding(w.scratch.path(), SECRET).is_empty()
            && files_holding(w.scratch.path(), &secrets[0].blob).is_empty()
    );
    assert_eq!(files_in(&Path::new(&w.beside("copy")).join("blobs")).len(), 1);
    w.run(&["verify", &w.beside("copy")]).ok();
    w.run(&["verify", "--against", &w.beside("copy/manifest.json")]).ok();
}

fn a_claim_that_is_being_rewritten_is_erased_up_to_one_moment(w: &World) {
    let alice = &w.alice();
    let first = alice.publish("c", "0", &[]);
    let rewrite = |number: usize| Some(alice.publish("c", &(number + 1).to_string(), &[]));
    let written = beside(rewrite, || drop(erase(w, &["--post", &first.id]).ok()));
    let kept = w.log().iter().filter(|it| it["object"]["cell"] == "c").count();
    let log = w.log();
    assert_eq!(log.len(), written.len() + 2);
    assert_eq!(log[log.len() - kept - 1]["type"], "Delete");
    assert!(kept == 0 || log[log.len() - kept]["type"] == "Create");
}

fn a_kill_during_a_live_erasure_loses_nothing(w: &World) {
    let mut random = fastrand::Rng::with_seed(9);
    let mut promised = 0;
    let mut inside = false;
    for round in 0..rounds("MANGROVE_TEST_KILLS", 10) {
        let bob = w.member("t1", "s1", "bob");
        let secret = w.alice().publish(&round.to_string(), SECRET, &[]);
        let write = |number| {
            bob.try_call("publish", Caller::note(&format!("{round}.{number}"), "", &[]))
                .ok()
                .map(|it| it.ok())
        };
        let mut erasing = w.spawn(&["erase", "--reason", "r", "--post", &secret.id]);
        let kill = || {
            w.wait_for_transaction(&mut erasing, kill_delay(&mut random, round));
            w.kill();
            inside |= w.is_in_transaction();
        };
        promised += beside(write, kill).len();
        erasing.wait().unwrap();
        assert!(w.restarted()[1].published().len() >= promised);
        erase(w, &["--post", &secret.id]).ok();
    }
    assert!(inside, "no kill landed inside the work");
    assert!(texts(w.alice().published()).iter().all(|it| it == "revoked"));
    w.run(&["verify"]).ok();
}

fn an_erased_tenant_loses_its_logs_and_starts_afresh(w: &World) {
    w.alice().publish_file("a", SECRET, &[SUBSCRIPTION]);
    w.member("t2", "s1", "bob").publish("b", "kept", &[]);
    ["old", "copy"].iter().for_each(|it| drop(w.run(&["backup", &w.beside(it)]).ok()));
    erase(w, &["--tenant", "t1"]).ok();
    assert!(erase(w, &["--tenant", "t1"]).ok().contains("nothing was left"));
    assert!(!w.store.join("log/t1").exists() && w.alice().published().is_empty());
    w.run(&["backup", &w.beside("copy")]).ok();
    assert!(
        !Path::new(&w.beside("copy/log/t1")).exists()
            && files_in(Path::new(&w.beside("copy/blobs"))).is_empty()
    );

    w.alice().publish("a", "new", &[]);
    w.run(&["verify", "--against", &w.beside("old/manifest.json")]).ok();
    w.kill();
    w.run(&["restore", &w.beside("old")]).ok();
    w.run(&["backup", &w.beside("old")]).ok();
    assert_eq!(texts(w.restarted()[0].published()), ["new"]);
    assert!(files_holding(w.scratch.path(), SECRET).is_empty());
}

fn only_versions_that_nobody_has_or_waits_for_are_erased(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let unneeded = alice.publish_file("c", "0", &[&bob.id]);
    bob.admit(&alice.publish("c", "Bob's claim", &[&bob.id])).ok();
    alice.publish("c", "waits for Carol", &[&carol.id]);
    for text in ["private", "newest"] {
        alice.publish("c", text, &[]);
    }
    assert!(erase(w, &["--replaced-before", "2001-01-01"]).ok().contains("nothing was left"));
    let would_free = json_of(w, &["usage"])["eraseReplacedWouldFreeBytes"].to_string();
    let said = erase(w, &["--replaced-before", "2999-01-01"]).ok();
    assert!(
        said.contains("2 versions and 1 files") && said.contains(&format!(" {would_free} bytes")),
        "{said}"
    );
    assert!(!w.blob_path(&unneeded.blob).exists() && bob.held().is_empty());
    assert_eq!(
        [texts(bob.claims()), texts(carol.held()), texts(alice.published())],
        [["Bob's claim"], ["waits for Carol"], ["newest"]]
    );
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
    a_live_erasure_loses_no_write_and_reaches_the_backup,
    a_claim_that_is_being_rewritten_is_erased_up_to_one_moment,
    a_kill_during_a_live_erasure_loses_nothing,
    an_erased_tenant_loses_its_logs_and_starts_afresh,
    only_versions_that_nobody_has_or_waits_for_are_erased,
    the_service_removes_old_uploads_unless_a_log_is_lost,
);

#[test]
fn keep_days_erases_only_what_is_older() {
    let w = World::started(false);
    let line = w.alice().publish("c", "newest", &[]).activity;
    w.alice().revoke(&w.alice().publish("d", "revoked today", &[])).ok();
    let old = |(year, text): (u32, &str)| {
        let object =
            merged(line["object"].clone(), json!({ "id": format!("o{year}"), "content": text }));
        merged(
            line.clone(),
            json!({ "id": format!("mangrove:act:{year}"), "published": format!("{year}-01-01T00:00:00Z"), "object": object }),
        )
    };
    w.plant(SHARD, [(2001, SECRET), (2002, "replaced today")].map(old));
    for bad in ["0", "-1", "1.5", "a week"] {
        w.set("MANGROVE_KEEP_DAYS", bad);
        w.run(&[]).failed_with("MANGROVE_KEEP_DAYS");
    }
    w.set("MANGROVE_KEEP_DAYS", "30");
    w.start();
    eventually("both erasures", || w.logged("a job ended").get(1).cloned());
    let counts =
        [SECRET, "replaced today", "revoked today"].map(|it| files_holding(&w.store, it).len());
    assert_eq!(
        (counts, w.run(&["ledger"]).ok().matches("MANGROVE_KEEP_DAYS=30").count()),
        ([0, 1, 1], 1)
    );
}

#[test]
fn a_backup_that_cannot_be_reached_fails_the_erasure_until_it_can() {
    let w = World::started(false);
    let post = w.alice().publish("c", SECRET, &[]);
    w.set("MANGROVE_BACKUP_DIR", &w.beside("copy"));
    w.run(&["backup"]).ok();
    fs::rename(w.beside("copy"), w.beside("away")).unwrap();
    fs::write(w.beside("copy"), "").unwrap();
    erase(&w, &["--post", &post.id]).failed_with("may still have what was erased");
    fs::remove_file(w.beside("copy")).unwrap();
    fs::rename(w.beside("away"), w.beside("copy")).unwrap();
    erase(&w, &["--post", &post.id]).ok();
    assert!(files_holding(w.scratch.path(), SECRET).is_empty());
}

#[test]
fn an_idle_tenant_is_closed_and_opens_again() {
    let w = World::new(false);
    w.set("MANGROVE_IDLE_SECONDS", "1");
    w.restarted()[0].publish("c", "kept", &[]);
    eventually("the tenant to close", || {
        (w.control("status", json!({}))["result"]["open"]["tenants"] == 0).then_some(())
    });
    assert_eq!(texts(w.alice().published()), ["kept"]);
}

#[test]
fn a_request_to_erase_is_checked_like_the_command() {
    let w = World::started(false);
    w.alice().publish("c", "", &[]);
    for options in [
        json!({ "reason": "r" }),
        json!({ "tenant": "t1" }),
        json!({ "tenant": "../t1", "reason": "r" }),
        json!({ "tenant": "t1", "account": "alice", "reason": "r" }),
        json!({ "replacedBefore": "yesterday", "reason": "r" }),
        json!({ "tenant": "t1", "reason": "r", "backupDir": "/tmp" }),
    ] {
        assert_eq!(
            w.control("erase", json!({ "erase": options }))["error"]["code"],
            "invalid_request"
        );
    }
    assert_eq!(w.alice().published().len(), 1);
}
