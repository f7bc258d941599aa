//! `backup` mends its copy, and never spoils it with the store's damage.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn a_backup_mends_its_copy_and_one_tenants_damage_stops_no_other(w: &World) {
    let copy = w.scratch.path().join("copy");
    let unnamed = w.blob_path(&w.upload("unnamed"));
    let post = w.alice().publish_file("a", "bytes", &[]);
    back_up(w).ok();
    let whole = files_in(&copy);
    for path in
        whole.keys().filter(|it| ["log", "keys", "blobs"].iter().any(|dir| it.starts_with(dir)))
    {
        fs::write(copy.join(path), [b"!", &whole[path][1..]].concat()).unwrap();
    }
    w.run(&["verify", &w.beside("copy")]).failed_with(SHARD);
    fs::remove_file(&unnamed).unwrap();
    assert!(back_up(w).ok().contains("is mended"));
    w.run(&["verify", &w.beside("copy")]).ok();
    assert_eq!(files_in(&copy.join("blobs")).len(), 1);

    w.member("t2", "s1", "bob").publish("b", "", &[]);
    edit_line(w, 0, |line| line[5] ^= 1);
    fs::remove_file(w.blob_path(&post.blob)).unwrap();
    back_up(w).failed_with(&format!("{SHARD}:1"));
    assert!(w.run(&["verify", &w.beside("copy")]).ok().starts_with("0 faults in 2 activities"));
    w.run(&["backup", &w.beside("copy/inner")]).failed_with("inside the backup");
}

fn a_hole_in_lines_that_nobody_was_promised_fails_no_backup(w: &World) {
    w.alice().publish("a", "before", &[]);
    edit_line(w, 1, |end| end.extend([&[0; 300][..], b"\"}\n"].concat()));
    w.restarted()[0].publish("b", "after", &[]);
    for command in [&["backup", &w.beside("copy")][..], &["verify"], &["verify", &w.beside("copy")]]
    {
        w.run(command).ok();
    }
    // The same zeros in a line that was acknowledged are damage.
    edit_line(w, 0, |line| line[10..50].fill(0));
    w.run(&["backup", &w.beside("copy")]).failed_with(&format!("{SHARD}:1"));
}

fn a_failed_backup_keeps_the_manifests_date(w: &World) {
    with_backup(w)[0].publish("a", "", &[]);
    w.run(&["backup"]).ok();
    let path = w.beside("copy/manifest.json");
    let manifest = || serde_json::from_slice::<Value>(&fs::read(&path).unwrap()).unwrap();
    let old = json!({ "created": "2020-01-01T00:00:00Z" });
    fs::write(&path, merged(manifest(), old.clone()).to_string()).unwrap();
    w.alice().publish("b", "", &[]);
    edit_line(w, 1, |line| line[3] ^= 1);
    w.run(&["backup"]).failed_with(SHARD);
    assert_eq!(manifest()["created"], old["created"]);
}

in_both_modes!(
    a_backup_mends_its_copy_and_one_tenants_damage_stops_no_other,
    a_hole_in_lines_that_nobody_was_promised_fails_no_backup,
    a_failed_backup_keeps_the_manifests_date,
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
fn a_tenant_that_cannot_be_listed_stays_in_the_manifest() {
    let w = World::started(false);
    let backup = ["backup", &w.beside("copy")];
    w.alice().publish("a", "", &[]);
    w.member("t2", "s1", "bob").publish("a", "", &[]);
    w.run(&backup).ok();
    // Telling a log from a copy beside it takes reading, and this one cannot be read.
    fs::write(w.store.join("log/t2/s2.jsonl"), "x\n").unwrap();
    fs::create_dir(w.store.join("log/t2/s3.jsonl")).unwrap();
    w.run(&backup).failed_with("t2");
    let manifest = fs::read_to_string(w.beside("copy/manifest.json")).unwrap();
    assert!(manifest.contains(SHARD) && manifest.contains("log/t2/s1.jsonl"), "{manifest}");
}

#[test]
fn a_manifest_that_cannot_be_read_is_not_taken_for_none() {
    let w = &World::started(false);
    let copy = w.beside("copy");
    let manifest = w.beside("copy/manifest.json");
    w.alice().publish("a", "", &[]);
    w.run(&["backup", &copy]).ok();
    edit_line(w, 0, |line| line[3] ^= 1);
    // Reading a folder fails even for root.
    fs::remove_file(&manifest).unwrap();
    fs::create_dir(&manifest).unwrap();
    w.run(&["backup", &copy]).failed_with("manifest.json: was left as it is");
    assert!(fs::exists(&manifest).unwrap());
    let said = w.run(&["restore", &copy]).ok();
    assert!(said.contains("restored 1 lines") && said.contains("were not checked"), "{said}");
}
