//! `erase` leaves no copy of the text anywhere in the store.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt, path::Path};

use crate::support::*;

fn no_copy_is_left_in_a_temporary_set_aside_or_stray_file(w: &World) {
    let post = w.alice().publish("c", SECRET, &[]);
    w.kill();
    let log = fs::read(w.store.join(SHARD)).unwrap();
    let torn = w.stored(SHARD, r#"{"content":"hunter2"#);
    append(w, SHARD, &torn);
    w.restarted()[0].publish("d", "kept", &[]);
    w.kill();
    append(w, SHARD, &[&log[..], &torn].concat());
    fs::create_dir(w.store.join("old")).unwrap();
    let strays = ["log/t1/s1.bak.jsonl", "log/t1/.s1.jsonl.swp", "old/s1", "tmp/anything"];
    strays.iter().for_each(|path| fs::write(w.store.join(path), &log).unwrap());
    fs::write(w.store.join("log/t1/notes.txt"), "mine").unwrap();
    stop_and_erase(w, &["--post", &post.id]).ok();
    assert!(strays.iter().all(|path| !w.store.join(path).exists()));
    assert_eq!((traces(w, &[SECRET]).len(), traces(w, &["mine"]).len()), (0, 1));
    assert_eq!(texts(w.restarted()[0].published()), ["kept", "revoked"]);
}

fn a_copy_of_a_tenants_folder_stops_the_erasure(w: &World) {
    let post = w.alice().publish("c", SECRET, &[]);
    w.member("t2", "s1", "dave").publish("c", &post.id, &[]);
    fs::create_dir(w.store.join("log/t1.bak")).unwrap();
    fs::copy(w.store.join(SHARD), w.store.join("log/t1.bak/s1.jsonl")).unwrap();
    stop_and_erase(w, &["--tenant", "t1"])
        .failed_with("log/t1.bak/s1.jsonl: has the same lines as a log of t1");
    fs::remove_dir_all(w.store.join("log/t1.bak")).unwrap();
    stop_and_erase(w, &["--tenant", "t1"]).ok();
}

fn a_copy_goes_in_any_form_and_also_when_it_comes_back(w: &World) {
    let post = w.alice().publish_file("c", SECRET, &[]);
    let log = fs::read(w.store.join(SHARD)).unwrap();
    let goes = |path: &str, bytes: &[u8]| {
        fs::write(w.store.join(path), bytes).unwrap();
        stop_and_erase(w, &["--post", &post.id]).ok();
        assert!(!w.store.join(path).exists(), "{path}");
    };
    goes(&format!("blobs/{}.bak", post.blob), SECRET.as_bytes());
    goes("log/t1/s1.jsonl~", &log);
    goes("pretty.json", format!("{:#}", post.activity).as_bytes());
}

fn no_valid_id_is_litter_and_no_stray_is_invisible(w: &World) {
    let file = w.member("desktop.ini", "s1", "alice").publish_file("a", "bytes", &[]);
    let secret = w.alice().publish("a", SECRET, &[]);
    w.kill();
    age(&w.blob_path(&file.blob));
    w.run(&["gc"]).ok();
    back_up(w).ok();
    assert!(
        w.blob_path(&file.blob).exists() && Path::new(&w.beside("copy/log/desktop.ini")).exists()
    );

    let stray = w.store.join("log/t1").join(OsStr::from_bytes(b"caf\xe9.bak"));
    fs::copy(w.store.join(SHARD), &stray).unwrap();
    stop_and_erase(w, &["--post", &secret.id]).ok();
    assert!(!stray.exists());
}

in_both_modes!(
    no_copy_is_left_in_a_temporary_set_aside_or_stray_file,
    a_copy_of_a_tenants_folder_stops_the_erasure,
    a_copy_goes_in_any_form_and_also_when_it_comes_back,
    no_valid_id_is_litter_and_no_stray_is_invisible,
);

#[test]
fn a_log_is_not_removed_for_its_name_alone() {
    let w = World::started(false);
    w.member("t2", "s1", "alice").publish("c", "", &[]);
    let post = w.member("t1", "team-prod", "alice").publish("c", SECRET, &[]);
    let log = |name: &str| w.store.join(format!("log/t1/{name}.jsonl"));
    let older = fs::read_to_string(log("team-prod")).unwrap();
    fs::write(log("team"), &older).unwrap();
    stop_and_erase(&w, &["--post", &post.id]).failed_with("nothing shows which");

    // Nor does it tell which is the longer.
    fs::remove_file(log("team")).unwrap();
    w.start();
    w.member("t1", "team-prod", "alice").publish("d", "kept", &[]);
    fs::write(log("team"), older + &"\n".repeat(9000)).unwrap();
    stop_and_erase(&w, &["--post", &post.id]).failed_with("nothing shows which");
    assert!(log("team-prod").exists());
}
