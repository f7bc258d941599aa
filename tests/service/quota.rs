//! Past a member's quota or the disk's reserve, a write that adds is refused, and one that narrows
//! is not.

use std::fs;

use serde_json::json;

use crate::support::*;

const QUOTA: &str = "MANGROVE_MEMBER_QUOTA_BYTES";

/// Makes something for Alice to narrow in each way. What it answers with then does so.
fn prepare_narrowing(w: &World) -> impl Fn() {
    let [alice, bob, carol, _] = w.people();
    let own = alice.publish("own", "", &[]);
    let held = bob.publish("held", "", &[&alice.id]);
    let groups = bob.publish("group's", "", &[SUBSCRIPTION]);
    alice.share(&own, &bob.id).ok();
    for sharer in [&alice, &bob] {
        sharer.share(&groups, &carol.id).ok();
    }
    alice.relate("follow", &carol.id, false).ok();
    move || {
        let alice = w.alice();
        assert_eq!(alice.unshare(&own, &bob.id).ok()["activity"]["type"], "Remove");
        assert_eq!(alice.unshare(&groups, &carol.id).ok()["activity"]["type"], "Undo");
        alice.revoke(&own).ok();
        alice.dismiss(&held).ok();
        alice.decide(&groups, false).ok();
        alice.relate("follow", &carol.id, true).ok();
        alice.relate("block", &bob.id, false).ok();
    }
}

fn a_quota_counts_a_members_lines_and_files_in_one_tenant(w: &World) {
    w.set(QUOTA, "100000");
    let [alice, ..] = w.restarted();
    let text = "x".repeat(25_000);
    alice.publish("note", &text, &[]);
    alice.agent().publish_file("file", &text, &[]);
    w.member("t1", "s2", "alice").publish("elsewhere", &text, &[]);
    let refusal = || {
        let alice = w.alice();
        assert!(
            alice
                .name_blob(&w.upload("y".repeat(25_000)), "c", "f", &[])
                .refused(403)
                .contains("quota")
        );
        alice.agent().try_publish("c", &text, &[]).refused(403)
    };
    let said = refusal();
    assert!(said.contains("quota") && said.contains("100000"), "{said}");
    let [alice, bob, ..] = w.restarted();
    assert_eq!(refusal(), said, "a restart must count the same bytes");
    alice.publish("small", "still fits", &[]);
    bob.publish("c", &text, &[]);
    w.member("t2", "s1", "alice").publish("c", &text, &[]);
}

fn writes_that_race_do_not_pass_the_quota_together(w: &World) {
    w.set(QUOTA, "100000");
    // Two fit and three do not, also when sealing makes each a third longer.
    let [alice, ..] = &w.restarted();
    let text = &"x".repeat(35_000);
    std::thread::scope(|scope| {
        for cell in 0..16 {
            scope.spawn(move || alice.try_publish(&cell.to_string(), text, &[]));
        }
    });
    assert_eq!(alice.published().len(), 2);
}

fn past_the_quota_a_member_can_still_narrow(w: &World) {
    let narrow = prepare_narrowing(w);
    let post = w.alice().with_key("k").publish("c", "", &[]);
    w.set(QUOTA, "1");
    let [alice, bob, ..] = w.restarted();
    for reply in [
        alice.try_publish("c", "", &[]),
        alice.share(&post, &bob.id),
        alice.announce(&post, &[SUBSCRIPTION]),
        alice.react("like", &post, false),
        alice.relate("follow", &bob.id, false),
    ] {
        assert!(reply.refused(403).contains("quota"));
    }
    assert_eq!(alice.with_key("k").publish("c", "", &[]).id, post.id);
    narrow();
}

fn undoing_a_reaction_narrows_only_while_it_stands(w: &World) {
    let post = w.alice().publish("c", "", &[]);
    w.alice().agent().react("like", &post, false).ok();
    w.set(QUOTA, "1");
    let agent = w.restarted()[0].agent();
    assert_eq!([(); 2].map(|()| agent.react("like", &post, true).status), [200, 403]);
}

fn a_write_that_changes_nothing_does_not_pass_the_quota(w: &World) {
    w.set(QUOTA, "10000");
    let [alice, bob, carol, _] = w.restarted();
    let post = alice.publish("c", "", &[]);
    for number in 0..50 {
        alice.call(
            "revoke",
            json!({ "objectId": format!("{number:x<900}"), "cell": "c".repeat(900) }),
        );
        alice.revoke(&post);
        alice.relate("block", &bob.id, false);
        alice.relate("block", &format!("mangrove:actor:nobody{number}:person"), false);
        alice.relate("follow", &carol.id, true);
    }
    assert!(fs::metadata(w.store.join(SHARD)).unwrap().len() < 12_000);
    // Carol has written nothing, but she is on the roll.
    assert_eq!([(); 2].map(|()| alice.relate("block", &carol.id, false).status), [200, 403]);
}

fn a_full_member_can_answer_each_post_once(w: &World) {
    let [alice, bob, ..] = w.people();
    let direct = alice.publish("a", "", &[&bob.id]);
    let groups = alice.publish("b", "", &[SUBSCRIPTION]);
    w.set(QUOTA, "1");
    let bob = &w.restarted()[1];
    for expected in [200, 403] {
        let replies = [
            bob.admit(&direct),
            bob.react("read", &direct, false),
            bob.react("flag", &groups, false),
            bob.decide(&groups, true),
        ];
        assert_eq!(replies.map(|it| it.status), [expected; 4]);
    }
    bob.decide(&groups, false).ok();
}

fn revoking_and_erasing_gives_all_the_room_back(w: &World) {
    let held = || json_of(w, &["usage"])["tenants"][0]["members"][0]["bytes"].take();
    let posts = ["a", "b"].map(|cell| w.alice().publish_file(cell, cell, &[SUBSCRIPTION]));
    let before = held();
    posts.iter().for_each(|post| drop(w.alice().revoke(post).ok()));
    assert_eq!(held(), before);
    w.alice().call("revoke", json!({ "objectId": "unknown", "cell": "c" })).ok();
    w.run(&["erase", "--revoked-before", "2999-01-01", "--reason", "room"]).ok();
    assert_eq!(held(), 0);
}

fn a_keyed_retry_leaves_another_members_upload_alone(w: &World) {
    let alice = w.alice().with_key("k");
    let digest = w.upload("the same bytes");
    alice.name_blob(&digest, "c", "f", &[]).ok();
    w.upload("the same bytes");
    alice.name_blob(&digest, "c", "f", &[]).ok();
    w.people()[1].name_blob(&digest, "c", "f", &[]).ok();
}

in_both_modes!(
    a_quota_counts_a_members_lines_and_files_in_one_tenant,
    writes_that_race_do_not_pass_the_quota_together,
    past_the_quota_a_member_can_still_narrow,
    undoing_a_reaction_narrows_only_while_it_stands,
    a_write_that_changes_nothing_does_not_pass_the_quota,
    a_full_member_can_answer_each_post_once,
    revoking_and_erasing_gives_all_the_room_back,
    a_keyed_retry_leaves_another_members_upload_alone,
);

#[test]
#[ignore = "needs root"]
fn the_disks_reserve_is_kept_for_writes_that_narrow() {
    for w in [World::new(false), World::new(true)] {
        let _disk = Tmpfs::under(&w);
        let [alice, ..] = w.restarted();
        let narrow = prepare_narrowing(&w);
        let leave_percent = |percent: u64| {
            let ballast = w.store.join("ballast");
            fs::write(&ballast, "").unwrap();
            let disk = rustix::fs::statvfs(&w.store).unwrap();
            let blocks = disk.f_bavail - disk.f_blocks * percent / 100;
            fs::write(ballast, vec![1; (blocks * disk.f_frsize) as usize]).unwrap();
        };
        leave_percent(4);
        wait_for_publish_status(&w, 507);
        w.post("blob", "x").refused(507);
        narrow();

        // One large write must not eat the reserve either.
        leave_percent(8);
        wait_for_publish_status(&w, 200);
        let large = "x".repeat(2 * MIB * 5 / 100);
        alice.try_publish("c", &large, &[]).refused(507);
        w.post("blob", &large).refused(507);
        assert_eq!(w.post("blob", "x").ok()["size"], json!(1));
    }
}

#[test]
#[ignore = "needs root"]
fn one_member_gets_at_most_half_and_the_way_out_works() {
    for w in [World::new(false), World::new(true)] {
        let _disk = Tmpfs::sized(&w, "8m");
        w.set("MANGROVE_METRICS_LISTEN", "127.0.0.1:0");
        let [alice, bob, ..] = &w.restarted();
        let text = &"x".repeat(100_000);
        std::thread::scope(|scope| {
            (0..32).for_each(|_| {
                drop(
                    scope
                        .spawn(|| while alice.agent().try_publish("c", text, &[]).status == 200 {}),
                )
            });
        });
        assert!(alice.try_publish("c", text, &[]).refused(403).contains("more than remains free"));
        assert!((3 << 20..4 << 20).contains(&fs::metadata(w.store.join(SHARD)).unwrap().len()));
        assert_eq!(
            w.control("status", json!({}))["result"]["room"]["fullMembers"][0]["account"],
            "alice"
        );
        assert!(w.metrics().contains("mangrove_full_members 1"));

        let refused =
            (0..100u8).map(|number| w.post("blob", [number; 100_000])).find(|it| it.status != 200);
        refused.unwrap().refused(507);
        let kept = bob.publish("c", &"x".repeat(500_000), &[]);
        let erase = ["erase", "--reason", "room", "--post", &kept.id];
        w.run(&erase).failed_with("bytes of room");
        w.run(&["erase", "--reason", "room", "--replaced-before", "2999-01-01"]).ok();
        w.run(&erase).ok();
        alice.publish("c", text, &[]);
    }
}
