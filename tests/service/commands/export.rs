//! `export` writes out all that one member wrote.

use std::{fs, path::Path};

use crate::support::*;

fn export_has_all_that_a_member_wrote_and_nothing_else(w: &World) {
    let [alice, bob, ..] = w.people();
    let out = w.beside("out");
    alice.publish("c", "first draft\u{1b}", &[]);
    alice.revoke(&alice.publish("c", "second\ndraft", &[])).ok();
    let file = w.upload("her file");
    alice.agent().name_blob(&file, "file", "../../escaped", &[]).ok();
    w.member("t2", "s9", "alice").publish("c", "in another tenant", &[]);
    w.member("t1", "s1", "alice2").publish("c", "others' words", &[]);
    let his = bob.publish_file("others' cell", "others' file", &[&alice.id]);
    alice.react("like", &his, false).ok();
    assert!(
        w.run(&["export", "--account", "alice", &out])
            .ok()
            .starts_with("exported 6 lines and 1 files")
    );

    let files = files_in(Path::new(&out));
    let documents =
        ["person", "service"].map(|it| format!("public-keys/mangrove-actor-alice-{it}.json"));
    let expected =
        [&format!("files/{file}"), "index.txt", "lines/t1/s1.jsonl", "lines/t2/s9.jsonl"];
    assert!(files.keys().eq(expected.into_iter().chain(documents.iter().map(|it| &**it))));
    let hers =
        w.lines_of(SHARD).into_iter().filter(|it| it.contains(r#""actor":"mangrove:actor:alice:"#));
    assert_eq!(
        files["lines/t1/s1.jsonl"],
        hers.map(|line| line + "\n").collect::<String>().as_bytes()
    );
    assert_eq!(files[expected[0]], b"her file");
    let index = str::from_utf8(&files["index.txt"]).unwrap();
    for text in [
        "first draft\u{fffd}",
        "second\n            draft",
        "Delete",
        "../../escaped",
        "another tenant",
    ] {
        assert!(index.contains(text), "{text} in {index}");
    }
    for secret in ["others'", &w.lines_of(&World::key_path(&alice.id))[0][..40]] {
        assert!(files_holding(Path::new(&out), secret).is_empty());
    }

    w.run(&["export", "--account", "bob", &out]).failed_with("is not empty");
    w.run(&["export", "--account", "bob", &w.beside("store/out")]).failed_with("inside the store");
    w.run(&["export", "--account", "nobody", &w.beside("none")]).failed_with("has written nothing");
    assert!(!Path::new(&w.beside("none")).exists());
    fs::remove_file(w.blob_path(&his.blob)).unwrap();
    w.run(&["export", "--account", "bob", &w.beside("bobs")]).failed_with("is missing");
}

in_both_modes!(export_has_all_that_a_member_wrote_and_nothing_else);

#[test]
fn an_export_may_go_to_a_fresh_volume() {
    let w = World::started(false);
    w.alice().publish("a", "", &[]);
    fs::create_dir_all(w.beside("out/lost+found")).unwrap();
    w.run(&["export", "--account", "alice", &w.beside("out")]).ok();
}
