//! An actor's key is made once, and never replaced.

use std::{fs, thread};

use crate::support::*;

fn racing_first_writes_make_one_key_and_one_create(w: &World) {
    thread::scope(|scope| {
        for number in 0..64 {
            let caller = w.member("t1", "s1", &format!("new{}", number / 16));
            scope.spawn(move || {
                if number % 2 == 0 { caller } else { caller.agent() }.publish("c", "", &[])
            });
        }
    });
    w.lines_of(SHARD).iter().for_each(|line| w.assert_signed(line));
    assert_eq!(w.log().iter().filter(|line| line["type"] == "Create").count(), 8);
}

fn a_lost_key_is_named_and_never_replaced(w: &World) {
    let [alice, bob, ..] = w.people();
    alice.publish("c", "kept", &[]);
    bob.publish("c", "", &[]);
    let key = w.store.join(World::key_path(&alice.id));
    let document = w.store.join("actors/mangrove-actor-alice-person.json");
    let right = fs::read(&key).unwrap();
    let public = w.document(&alice.id)["publicKey"].take();
    let anothers = w.stored(&World::key_path(&alice.id), &w.lines_of(&World::key_path(&bob.id))[0]);
    let assert_refused = || {
        let before = fs::read(&key).ok();
        let [alice, ..] = w.restarted();
        assert!(alice.try_publish("c", "", &[]).refused(500).contains(&alice.id));
        assert_eq!(fs::read(&key).ok(), before);
        alice.agent().publish("c", "kept", &[]);
        assert_eq!(texts(alice.published()), ["kept", "kept"]);
    };
    for wrong in [vec![], right[..40].to_vec(), anothers] {
        fs::write(&key, wrong).unwrap();
        assert_refused();
    }
    for lost in [&key, &document] {
        fs::remove_file(lost).unwrap();
        assert_refused();
    }
    fs::write(&key, [&right[..], b"\r\n\r\n"].concat()).unwrap();
    w.alice().publish("c", "", &[]);
    assert_eq!(w.document(&alice.id)["publicKey"], public);
}

fn a_key_is_not_replaced_from_another_tenant(w: &World) {
    // A log this long is searched once, and the result kept.
    let long = "x".repeat(2 * MIB);
    (0..9).for_each(|_| drop(w.alice().publish("c", &long, &[])));
    w.start();
    w.member("t2", "s1", "newcomer").publish("c", "", &[]);
    assert!(w.store.join("signers.json").exists());
    w.people()[1].publish("c", "", &[]);
    w.kill();
    for path in files_in(&w.store).into_keys().filter(|path| path.contains("mangrove-actor-")) {
        fs::remove_file(w.store.join(path)).unwrap();
    }
    for kept_list in ["as it was", "damaged"] {
        w.start();
        for account in ["alice", "bob"] {
            let member = w.member("t3", "s1", account);
            assert!(member.try_publish("c", "", &[]).refused(500).contains(&member.id));
            assert!(!w.store.join(World::key_path(&member.id)).exists(), "{kept_list}");
        }
        w.member("t3", "s1", "carol").publish("c", "", &[]);
        fs::write(w.store.join("signers.json"), "{").unwrap();
    }
}

in_both_modes!(
    racing_first_writes_make_one_key_and_one_create,
    a_lost_key_is_named_and_never_replaced,
    a_key_is_not_replaced_from_another_tenant,
);
