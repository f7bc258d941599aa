//! Stores as operators really keep them: linked, copied, edited, restored and littered.

use std::{
    fs,
    os::unix::{
        fs::{PermissionsExt, symlink},
        process::CommandExt,
    },
    path::Path,
    process::Command,
};

use serde_json::json;

use crate::{maintenance::age, support::*};

const KEY: &str = "MANGROVE_STORE_KEY_FILE";

/// Runs the boot and each command that lists the store, and expects all to fail with `cause`.
fn assert_all_refuse(w: &World, run: impl Fn(&[&str]) -> Ran, cause: &str) {
    let conversion = if w.is_sealed { "unseal" } else { "gc" };
    for arguments in [&[][..], &["gc"], &["verify"], &["backup", &w.beside("copy")], &[conversion]]
    {
        run(arguments).failed_with(cause);
    }
}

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
    w.set(KEY, fixture("sealed-store.key").to_str().unwrap());
    if !w.is_sealed {
        w.run(&["seal"]).ok();
        assert!(files_holding(&w.store, "MemoryFile").is_empty());
    }
    w.run(&["unseal"]).ok();
    assert!(w.is_sealed || files_in(&w.store) == before);
    w.set(KEY, "");
    assert_eq!(w.restarted()[1].claims().len(), 1);
}

/// The files below a folder whose name or bytes have this text.
pub fn files_holding(folder: &Path, text: &str) -> Vec<String> {
    let holds = |(path, bytes): &(String, Vec<u8>)| {
        path.contains(text) || String::from_utf8_lossy(bytes).contains(text)
    };
    files_in(folder).into_iter().filter(holds).map(|(path, _)| path).collect()
}

fn a_copy_of_a_log_revives_nothing_under_any_name(w: &World) {
    let alice = w.alice();
    for number in 0..20 {
        alice.publish(&number.to_string(), "", &[]);
    }
    let post = alice.publish("rule", "no fires", &[TENANT]);
    let older = fs::read_to_string(w.store.join(SHARD)).unwrap();
    alice.revoke(&post).ok();
    let equal = fs::read_to_string(w.store.join(SHARD)).unwrap();
    let without_its_head: String = older.split_inclusive('\n').skip(19).collect();
    let longer = older.replace('\n', "\r\n") + &"\n".repeat(9000);
    for name in ["s1.bak", "s1-old", "a", "s", "s1 (copy)"] {
        let path = format!("log/t1/{name}.jsonl");
        for copy in [&older, &equal, &without_its_head, &longer] {
            fs::write(w.store.join(&path), copy).unwrap();
            let [alice, .., dave] = w.restarted();
            assert_eq!(texts(dave.claims()), ["revoked"], "{name}");
            assert_eq!((alice.published().len(), w.logged("ignored a copy").len()), (21, 1));
        }
        assert!(w.run(&["verify"]).ok().contains(&format!("{path}: note: is a copy of {SHARD}")));
        assert!(w.run(&["backup", &w.beside("copy")]).ok().contains("backed up 1 logs"));
        fs::remove_file(w.store.join(path)).unwrap();
    }

    w.kill();
    fs::write(w.store.join("log/t1/a.jsonl"), older).unwrap();
    let key = fixture("sealed-store.key");
    w.set(KEY, key.to_str().unwrap());
    w.run(&[if w.is_sealed { "unseal" } else { "seal" }]).ok();
    w.set(KEY, if w.is_sealed { "" } else { key.to_str().unwrap() });
    assert_eq!(texts(w.restarted()[3].claims()), ["revoked"]);
    assert!(w.run(&["verify"]).ok().contains("a.jsonl: note: is a copy"));
}

fn a_subscription_that_is_named_like_a_copy_is_kept(w: &World) {
    // Alice first wrote elsewhere, so no actor document names the later ones.
    let names = ["s1", "s1.bak", "s1-old"];
    for name in names {
        w.member("t1", name, "alice").publish("c", name, &[TENANT]);
    }
    assert_eq!(texts(w.restarted()[3].claims()), ["s1", "s1-old", "s1.bak"]);
    assert!(!w.run(&["verify"]).ok().contains("copy"));
}

fn a_damaged_blob_is_never_served_whole(w: &World) {
    for size in [5, 128 << 10, 300_000] {
        let post = w.alice().publish_file("c", vec![1; size], &[]);
        let whole = fs::read(w.blob_path(&post.blob)).unwrap();
        let mut altered = whole.clone();
        altered[size - 1] ^= 1;
        for wrong in [altered, whole[..size - 1].to_vec(), vec![]] {
            fs::write(w.blob_path(&post.blob), wrong).unwrap();
            let reply = w.alice().try_call("blob/fetch", json!({ "blob": post.blob }));
            assert!(reply.is_err() && size > 128 << 10 || reply.unwrap().status == 500);
        }
    }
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

fn a_byte_order_mark_costs_no_line(w: &World) {
    w.alice().publish("a", "first", &[]);
    w.kill();
    let log = fs::read_to_string(w.store.join(SHARD)).unwrap();
    let utf16 =
        format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    fs::write(w.store.join(SHARD), &utf16).unwrap();
    w.run(&["verify"]).failed_with("s1.jsonl:1: it has the byte order mark of UTF-16");
    w.restarted()[0].call("timeline", json!({})).refused(500);
    assert_eq!(fs::read(w.store.join(SHARD)).unwrap(), utf16);

    fs::write(w.store.join(SHARD), log).unwrap();
    for (path, bytes) in files_in(&w.store) {
        fs::write(w.store.join(path), ["\u{feff}".as_bytes(), &bytes].concat()).unwrap();
    }
    w.restarted()[0].publish("b", "second", &[]);
    assert_eq!(texts(w.restarted()[0].published()), ["first", "second"]);
    assert!(w.run(&["verify"]).ok().contains("s1.jsonl:1: note: begins with a byte order mark"));
}

in_both_modes!(
    a_link_is_refused_by_all_and_costs_no_file,
    litter_and_leftovers_change_nothing,
    a_copy_of_a_log_revives_nothing_under_any_name,
    a_subscription_that_is_named_like_a_copy_is_kept,
    a_damaged_blob_is_never_served_whole,
    a_key_is_not_replaced_from_another_tenant,
    a_byte_order_mark_costs_no_line,
);

#[test]
fn where_nothing_shows_the_original_log_the_tenant_fails_and_both_are_named() {
    let w = World::started(false);
    w.member("t2", "s1", "alice").publish("c", "", &[]);
    w.alice().publish("c", "kept", &[]);
    fs::copy(w.store.join(SHARD), w.store.join("log/t1/other.jsonl")).unwrap();
    w.restarted()[0].call("timeline", json!({})).refused(500);
    assert!(w.output().contains("log/t1/other.jsonl and log/t1/s1.jsonl hold the same lines"));
    w.run(&["verify"]).failed_with("other.jsonl: holds the same lines");
    let said = w.run(&["backup", &w.beside("copy")]).failed_with("holds the same lines");
    assert!(said.contains("backed up 2 logs") && Path::new(&w.beside("copy")).join(SHARD).exists());

    // A name is no evidence.
    fs::rename(w.store.join("log/t1/other.jsonl"), w.store.join("log/t1/old-s1.jsonl")).unwrap();
    w.alice().call("timeline", json!({})).refused(500);
    fs::remove_file(w.store.join("log/t1/old-s1.jsonl")).unwrap();
    assert_eq!(texts(w.alice().published()), ["kept"]);
}

#[test]
fn gc_keeps_posted_files_while_the_logs_folder_is_an_empty_mount_point() {
    let w = World::started(false);
    let blob = w.blob_path(&w.alice().publish_file("c", "a map", &[]).blob);
    w.kill();
    age(&blob);
    fs::remove_dir_all(w.store.join("log/t1")).unwrap();
    w.run(&["gc", "--ignore-damage"]).failed_with(SHARD);
    w.forget_lines();
    w.run(&["gc"]).failed_with("is its disk mounted?");
    assert!(blob.exists());
}

#[test]
fn what_this_user_cannot_use_is_named_at_boot_with_the_command_that_mends_it() {
    let w = World::started(false);
    w.alice().publish_file("c", "a map", &[]);
    w.kill();
    // Root may use anything, so it runs the binary as nobody.
    let is_root = rustix::process::getuid().is_root();
    let binary = w.beside("binary");
    Ran::from(Command::new("cp").args([BINARY, &binary])).ok();
    if is_root {
        Ran::from(Command::new("chown").args(["-R", "65534:65534"]).arg(w.scratch.path())).ok();
    }
    let run = |arguments: &[&str]| {
        let mut command = w.command(&[&[&*binary], arguments].concat());
        Ran::from(if is_root { command.uid(65534).gid(65534) } else { &mut command })
    };
    let chmod = |path: &str, mode| {
        fs::set_permissions(w.store.join(path), fs::Permissions::from_mode(mode)).unwrap();
    };
    let key = World::key_path("mangrove:actor:alice:person");
    for (path, mode) in [(SHARD, 0o400), (&key, 0), ("log/t1", 0o500), ("blobs", 0), ("control", 0)]
    {
        chmod(path, mode);
        let refusal = run(&[]).failed_with(&format!("{}/{path}", w.store.display()));
        if mode == 0 && w.store.join(path).is_dir() {
            assert_all_refuse(&w, run, path);
        }
        Ran::from(Command::new("sh").args(["-c", refusal.split('`').nth(1).unwrap()])).ok();
        run(&["gc"]).ok();
    }
}

#[test]
fn a_marker_that_cannot_be_checked_counts_as_there() {
    let w = World::new(false);
    let control = tempfile::tempdir().unwrap();
    w.set("MANGROVE_CONTROL_DIR", &w.beside("unmounted"));
    symlink(w.beside("gone"), w.beside("unmounted")).unwrap();
    w.run(&[]).failed_with("cannot check for the STOP marker");

    w.set("MANGROVE_CONTROL_DIR", control.path().to_str().unwrap());
    let pause = control.path().join("PAUSE");
    symlink("PAUSE", &pause).unwrap();
    w.run(&[]).failed_with("cannot check for the PAUSE marker");
    fs::remove_file(&pause).unwrap();
    let [alice, ..] = w.restarted();
    let wait_for = |status| {
        eventually("the pause", || {
            (alice.try_publish("c", "", &[]).status == status).then_some(())
        });
    };
    symlink("PAUSE", &pause).unwrap();
    wait_for(503);
    fs::remove_file(&pause).unwrap();
    wait_for(200);
}

#[test]
fn verify_accepts_the_escapes_of_go_before_1_22() {
    use base64_simd::STANDARD as BASE64;
    use ed25519_dalek::{Signer, SigningKey};

    let w = World::started(false);
    let mut post = w.alice().publish("c", "a\u{8}b\u{c}", &[]).activity;
    let signature = post.as_object_mut().unwrap().remove("signature").unwrap();
    let respell = |line: String| line.replace(r"\b", r"\u0008").replace(r"\f", r"\u000c");
    let key = BASE64.decode_to_vec(&w.lines_of(&World::key_path(&w.alice().id))[0]).unwrap();
    let key = SigningKey::from_bytes(key.first_chunk().unwrap());
    let value = BASE64.encode_to_string(key.sign(respell(go_json(&post)).as_bytes()).to_bytes());
    post["signature"] = merged(signature, json!({ "value": value }));
    let line = respell(go_json(&post)) + "\n";
    fs::write(w.store.join(SHARD), &line).unwrap();
    w.forget_lines();
    w.run(&["verify"]).ok();
    fs::write(w.store.join(SHARD), line.replace(r"\u0008", r"\u0009")).unwrap();
    w.run(&["verify"]).failed_with("the signature does not verify");
}
