//! `erase` loses no write of the running service, even when it is cut short.

use std::{fs, path::Path, thread};

use serde_json::json;

use crate::support::*;

/// Erases a post that has a file, and makes two writes and a read of one member overlap the
/// erasure. Returns what the command said.
///
/// The first write is in flight when the erasure begins, because the proxy keeps its answer back.
/// The second write and the read arrive after the erasure has read the logs and before it replaces
/// them. Between those steps it looks whether tenant `t2` names the file, and that log is locked
/// here.
fn erase_during_writes(w: &World, id: &str, member: &Caller, cells: [&str; 2]) -> String {
    let ledger = || files_in(&w.store.join("ledger"));
    let ledger_before = ledger();
    let claims_before = member.claims();
    let publish = |cell, to| w.sent(&member.request("publish", Caller::note(cell, "kept", to)));

    let questions = w.proxy.asked().len();
    let answer = w.proxy.hold_next_answer();
    let mut in_flight = publish(cells[0], &["mangrove:actor:carol:person"]);
    eventually("the first write to begin", || w.proxy.asked().get(questions).cloned());
    let mut command = w.command(&[BINARY, "erase", "--reason", "r", "--post", id]);
    let erasing = thread::spawn(move || Ran::from(&mut command));
    eventually("the erasure to begin", || {
        fs::File::open(w.store.join("logs.lock")).unwrap().try_lock_shared().err()
    });
    wait_until_idle(w.pid());
    assert!(ledger() == ledger_before, "the erasure did not wait for the write in flight");

    let other_log = fs::File::open(w.store.join("log/t2/s1.jsonl")).unwrap();
    other_log.lock().unwrap();
    drop(answer);
    in_flight.reply().unwrap().ok();
    wait_until_idle(w.pid());
    let mut arriving = publish(cells[1], &[]);
    assert_eq!(member.claims(), claims_before);
    wait_until_idle(w.pid());
    assert!(ledger() == ledger_before, "the erasure ended before the second write and the read");
    assert!(arriving.is_silent(), "the second write did not wait for the erasure");

    drop(other_log);
    arriving.reply().unwrap().ok();
    erasing.join().unwrap().ok()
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
    let written = while_writing(write, || {
        for secret in &secrets {
            w.run(&["backup"]).ok();
            let [first, second] = [1, 2].map(|number| format!("{}{number}", secret.cell));
            let said = erase_during_writes(w, &secret.object_id, bob, [&first, &second]);
            assert!(said.contains("has every erasure"));
        }
    });
    assert!(bob.search(json!({ "query": SECRET })).is_empty());
    assert_eq!(
        (bob.published().len(), texts(bob.claims())),
        (written.len() + 2 * secrets.len(), vec!["revoked".to_owned(); 4])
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
    w.member("t2", "s1", "bob").publish("other", "other", &[]);
    let first = alice.publish_file("c", "0", &[]);
    let rewrite = |number: usize| Some(alice.publish("c", &(number + 1).to_string(), &[]));
    let written =
        while_writing(rewrite, || drop(erase_during_writes(w, &first.id, alice, ["c"; 2])));
    let kept = w.log().iter().filter(|it| it["object"]["cell"] == "c").count();
    let log = w.log();
    // The other lines are the first version, the tombstone, and the two writes that overlap.
    assert_eq!(log.len(), written.len() + 4);
    assert_eq!(log[log.len() - kept - 1]["type"], "Delete");
    assert!(kept > 0 && log[log.len() - kept]["type"] == "Create");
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
        promised += while_writing(write, kill).len();
        erasing.wait().unwrap();
        assert!(w.restarted()[1].published().len() >= promised);
        erase(w, &["--post", &secret.id]).ok();
    }
    assert!(inside, "no kill landed inside the work");
    assert!(texts(w.alice().published()).iter().all(|it| it == "revoked"));
    w.run(&["verify"]).ok();
}

fn newcomers_can_write_after_a_live_erasure_of_a_tenant(w: &World) {
    w.alice().publish("a", "", &[]);
    // Bob's first write looks for earlier lines of his in every other tenant, and leaves this one.
    w.restarted()[1].publish("a", "", &[]);
    erase(w, &["--tenant", "t1"]).ok();
    w.member("t2", "s1", "carol").publish("a", "", &[]);
}

in_both_modes!(
    newcomers_can_write_after_a_live_erasure_of_a_tenant,
    a_live_erasure_loses_no_write_and_reaches_the_backup,
    a_claim_that_is_being_rewritten_is_erased_up_to_one_moment,
    a_kill_during_a_live_erasure_loses_nothing,
);

#[test]
fn an_unfinished_erasure_is_refused_until_the_boot_finishes_it() {
    let w = World::started(false);
    let post = w.alice().publish_file("c", SECRET, &[]);
    w.kill();
    // This is how a kill just after the commit leaves it.
    let entry = w.store.join("ledger/000001.json");
    let before = files_in(&w.store);
    stop_and_erase(&w, &["--post", &post.id]).ok();
    let mut steps = String::new();
    for path in [SHARD, "ledger/000001.json"] {
        let staged = w.store.join("erasing").join(path);
        fs::create_dir_all(staged.parent().unwrap()).unwrap();
        fs::rename(w.store.join(path), staged).unwrap();
        steps += &format!("{}\n", json!({ "place": path }));
    }
    fs::write(w.store.join("erasing/steps.jsonl"), steps).unwrap();
    fs::write(w.store.join(SHARD), &before[SHARD]).unwrap();
    for arguments in [&["verify"][..], &["gc"], &["usage"], &["backup", &w.beside("copy")]] {
        w.run(arguments).failed_with("has not finished; run it again");
    }
    w.start();
    assert!(entry.is_file() && traces(&w, &[SECRET, &post.blob]).is_empty());
    assert_eq!(texts(w.restarted()[0].published()), ["revoked"]);
}
