//! `restore --drop-damaged` gives up what no side has whole, and shows nobody more than before.

use std::fs;

use crate::support::*;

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

fn giving_up_a_line_writes_down_what_was_inferred_from_it(w: &World) {
    let places = narrow_in_every_way(w);
    let unrelated = w.alice().publish("unrelated", "", &[]);
    for place in places {
        edit_line(w, place, |line| line[3] ^= 1);
    }
    copy_folder(&w.store, w.beside("damaged"));
    let force = ["erase", "--reason", "r", "--force", "--post", &unrelated.id];
    for command in [&["restore", "--drop-damaged"][..], &force] {
        copy_folder(w.beside("damaged"), &w.store);
        let said = w.run(command).ok();
        assert!(["revoked", "a take-back", "a block"].iter().all(|it| said.contains(it)), "{said}");
        w.run(&["verify"]).ok();
        let shown = shown_to(&w.restarted()[1]).unwrap();
        assert!(shown.contains(&"other".into()) && !shown.contains(&"secret".into()), "{shown:?}");
        w.kill();
    }
}

fn giving_up_an_unfollow_does_not_follow_again(w: &World) {
    let [alice, bob, ..] = w.people();
    alice.publish("a", "", &[]);
    bob.relate("follow", &alice.id, false).ok();
    let following = bob.ask("relations");
    bob.relate("follow", &alice.id, true).ok();
    let after = bob.ask("relations");
    assert_ne!(following, after);
    edit_line(w, 2, |line| line[3] ^= 1);
    assert!(w.run(&["restore", "--drop-damaged"]).ok().contains("an unfollow"));
    assert_eq!(w.restarted()[1].ask("relations"), after);
}

fn where_nothing_can_be_inferred_the_report_says_what_may_be_undone(w: &World) {
    let places = narrow_in_every_way(w);
    edit_line(w, places[0], Vec::clear);
    w.run(&["restore"]).failed_with("--drop-damaged");
    assert!(w.run(&["restore", "--drop-damaged"]).ok().contains("may have been undone"));
    assert!(shown_to(&w.restarted()[1]).unwrap().contains(&"other".into()));
}

fn a_lost_ledger_entry_key_or_file_can_be_given_up(w: &World) {
    let file = w.people()[1].publish_file("file", "bytes", &[]);
    stop_and_erase(w, &["--post", &w.alice().publish("a", "", &[]).id]).ok();
    edit_file(w, "ledger/000001.json", |entry| entry.truncate(20));
    fs::remove_file(w.blob_path(&file.blob)).unwrap();
    fs::remove_file(w.store.join(World::key_path(&w.alice().id))).unwrap();
    w.run(&["verify"]).failed_with("3 faults");
    w.run(&["restore", "--drop-damaged"]).ok();
    for command in [&["verify"][..], &["ledger"], &["backup", &w.beside("copy")]] {
        w.run(command).ok();
    }
}

fn junk_in_the_backups_record_stops_no_tenant(w: &World) {
    with_backup(w)[0].publish("a", "kept", &[]);
    w.run(&["backup"]).ok();
    let record = w.beside("copy/checked/t1/s1.jsonl.sums");
    fs::write(&record, [fs::read(&record).unwrap(), vec![7; 8]].concat()).unwrap();
    w.kill();
    w.run(&["restore"]).failed_with("is missing in the backup");
    assert_eq!(texts(w.restarted()[0].published()), ["kept"]);
    w.kill();
    w.run(&["restore", "--drop-damaged"]).ok();
    w.run(&["backup"]).ok();
}

in_both_modes!(
    giving_up_a_damaged_revoke_does_not_bring_its_post_back,
    giving_up_a_line_writes_down_what_was_inferred_from_it,
    giving_up_an_unfollow_does_not_follow_again,
    where_nothing_can_be_inferred_the_report_says_what_may_be_undone,
    a_lost_ledger_entry_key_or_file_can_be_given_up,
    junk_in_the_backups_record_stops_no_tenant,
);
