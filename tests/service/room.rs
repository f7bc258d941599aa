//! A member's quota and the disk's reserve: what adds is refused, and what narrows never is.

use std::fs;

use serde_json::json;

use crate::{root::Tmpfs, support::*};

const QUOTA: &str = "MANGROVE_MEMBER_QUOTA_BYTES";

/// Makes something for Alice to narrow in each way. What it answers with then does so.
fn prepare_narrowing(w: &World) -> impl Fn() {
    let [alice, bob, carol, _] = w.people();
    let (own, held) = (alice.publish("own", "", &[]), bob.publish("held", "", &[&alice.id]));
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
    let ([alice, ..], text) = (&w.restarted(), &"x".repeat(35_000));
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

in_both_modes!(
    undoing_a_reaction_narrows_only_while_it_stands,
    a_quota_counts_a_members_lines_and_files_in_one_tenant,
    writes_that_race_do_not_pass_the_quota_together,
    past_the_quota_a_member_can_still_narrow,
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
        let await_status = |status: u16| {
            let publish = || alice.call("publish", Caller::note("c", "", &[]));
            eventually("the free space to be noticed", || {
                std::thread::sleep(std::time::Duration::from_millis(100));
                (publish().status == status).then_some(())
            });
        };
        leave_percent(4);
        await_status(507);
        w.post("blob", "x").refused(507);
        narrow();

        // One large write must not eat the reserve either.
        leave_percent(8);
        await_status(200);
        let large = "x".repeat(2 * MIB * 5 / 100);
        alice.try_publish("c", &large, &[]).refused(507);
        w.post("blob", &large).refused(507);
        assert_eq!(w.post("blob", "x").ok()["size"], json!(1));
    }
}
