//! A link inside the store is refused, and what other programs leave there is ignored.

use std::{fs, os::unix::fs::symlink};

use crate::support::*;

fn a_link_is_refused_by_all_and_costs_no_file(w: &World) {
    let blob = w.blob_path(&w.alice().publish_file("c", "a map", &[]).blob);
    w.kill();
    age(&blob);
    let key = World::key_path("mangrove:actor:alice:person");
    for part in ["log", "log/t1", SHARD, "blobs", &key, "tmp"] {
        let place = w.store.join(part);
        let away = w.beside("away");
        fs::rename(&place, &away).unwrap();
        for (target, cause) in
            [(&away, "is a link, and"), (&w.beside("gone"), "is a link that leads")]
        {
            symlink(target, &place).unwrap();
            assert_all_refuse(w, |arguments| w.run(arguments), &format!("{part} {cause}"));
            fs::remove_file(&place).unwrap();
        }
        fs::rename(&away, &place).unwrap();
    }
    assert!(blob.exists());

    // The store as a whole may be behind a link.
    w.set("MANGROVE_STORE_DIR", &w.beside("link"));
    symlink(w.beside("gone"), w.beside("link")).unwrap();
    w.run(&[]).failed_with("link is a link that leads nowhere");
    fs::rename(&w.store, w.beside("gone")).unwrap();
    assert_eq!(w.restarted()[0].published().len(), 1);
    w.run(&["verify"]).ok();
}

fn litter_and_leftovers_change_nothing(w: &World) {
    w.alice().publish_file("c", "a map", &[SUBSCRIPTION]);
    w.kill();
    let log = fs::read(w.store.join(SHARD)).unwrap();
    let copy = w.beside("copy");
    for path in files_in(&w.store).into_keys() {
        let (dir, name) = path.rsplit_once('/').unwrap_or((".", &path));
        // This is the length of a sealed key.
        fs::write(w.store.join(format!("{dir}/._{name}")), [5; 156]).unwrap();
    }
    for leftover in ["log/t1/s1.jsonl~", "log/t1/.s1.jsonl.swp", "log/t1/#s1.jsonl#"] {
        fs::write(w.store.join(leftover), &log).unwrap();
    }
    symlink("somebody@host.1234", w.store.join("log/t1/.#s1.jsonl")).unwrap();
    let dirs =
        ["", "actors", "keys", "log", "log/t1", "blobs", "control"].map(|it| w.store.join(it));
    for night in ["1", "22"] {
        for dir in &dirs {
            fs::create_dir_all(dir.join("lost+found")).unwrap();
            for name in [".DS_Store", "lost+found/1.jsonl", "notes.txt~"] {
                fs::write(dir.join(name), night).unwrap();
                age(&dir.join(name));
            }
        }
        assert!(w.run(&["verify"]).ok().starts_with("0 faults in 2 activities, 1 logs, 2 actors"));
        assert!(w.run(&["backup", &copy]).ok().contains("1 logs and 5 other files"));
        assert!(w.run(&["gc"]).ok().starts_with("removed 0 temporary files and 0 uploads"));
    }
    assert_eq!(w.restarted()[1].claims().len(), 1);
    w.kill();

    let before = files_in(&w.store);
    w.set(KEY_FILE, fixture("sealed-store.key").to_str().unwrap());
    if !w.is_sealed {
        w.run(&["seal"]).ok();
        assert!(files_holding(&w.store, "MemoryFile").is_empty());
    }
    w.run(&["unseal"]).ok();
    assert!(w.is_sealed || files_in(&w.store) == before);
    w.set(KEY_FILE, "");
    assert_eq!(w.restarted()[1].claims().len(), 1);
}

in_both_modes!(a_link_is_refused_by_all_and_costs_no_file, litter_and_leftovers_change_nothing);
