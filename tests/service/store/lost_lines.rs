//! A store notices the lines that it has lost.

use std::fs;

use crate::support::*;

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
    wait_for_tenants_to_close(w);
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

in_both_modes!(
    a_lost_line_stops_its_tenant_alone_until_it_is_restored,
    a_loss_is_noticed_after_an_idle_close,
    a_cut_last_line_that_was_acknowledged_is_damage,
);
