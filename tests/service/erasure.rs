//! `erase`: what goes, what stays, and what readers are shown afterwards.

use std::{fs, io::Write};

use serde_json::{Value, json};

use crate::{custody::json_of, keeping::files_holding, support::*};

pub const SECRET: &str = "hunter2";

pub fn erase(w: &World, what: &[&str]) -> Ran {
    w.kill();
    w.run(&[&["erase", "--reason", "a password"], what].concat())
}

/// The files that hold any of the texts. It unseals the store to look, and seals it again.
fn traces(w: &World, texts: &[&str]) -> Vec<String> {
    w.is_sealed.then(|| w.run(&["unseal"]).ok());
    let found = texts.iter().flat_map(|text| files_holding(&w.store, text)).collect();
    w.is_sealed.then(|| w.run(&["seal"]).ok());
    found
}

fn append(w: &World, path: &str, bytes: &[u8]) {
    fs::OpenOptions::new().append(true).open(w.store.join(path)).unwrap().write_all(bytes).unwrap();
}

fn a_posts_whole_claim_goes_and_leaves_a_tombstone(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    let agent = alice.agent();
    let cell = "hunter2 is the code";
    alice.call("revoke", json!({ "objectId": "hunter2 missed", "cell": cell })).ok();
    let first = agent.with_key("once").publish(cell, SECRET, &[&bob.id]);
    bob.admit(&first).ok();
    bob.react("like", &first, false).ok();
    let [own, common] = ["hunter2's own bytes", "common bytes"].map(|it| w.upload(it));
    for digest in [&own, &common] {
        agent.name_blob(digest, cell, "hunter2.txt", &[&carol.id]).ok();
    }
    w.member("t2", "s1", "dave").publish_file("c", "common bytes", &[]);
    alice.publish("other", "kept", &[TENANT]);
    let cursor = bob.agent().call("changes", json!({})).ok()["next"].take();
    let before = fs::read_to_string(w.store.join(SHARD)).unwrap();

    let files = files_in(&w.store);
    let plan = w.run(&["erase", "--post", &first.id, "--dry-run"]).ok();
    assert!(
        plan.starts_with("would erase 3 versions and 1 files") && files_in(&w.store) == files,
        "{plan}"
    );
    assert!(plan.contains(&format!("{SHARD}:2: note: would erase the version {}", first.id)));
    assert!(!plan.contains(SECRET));
    assert!(
        erase(w, &["--post", &first.object_id]).ok().starts_with("erased 3 versions and 1 files")
    );

    let after = fs::read_to_string(w.store.join(SHARD)).unwrap();
    let changed =
        before.lines().zip(after.lines()).enumerate().filter(|(_, (old, new))| old != new);
    let ledger: Value = serde_json::from_str(&w.run(&["ledger"]).ok()).unwrap();
    assert_eq!(changed.map(|it| it.0 + 1).collect::<Vec<_>>(), [1, 2, 5, 6]);
    let entry = &ledger["logs"][0];
    assert_eq!(
        json!([entry["path"], entry["lines"], entry["added"]]),
        json!([SHARD, [1, 2, 5, 6], 1])
    );
    let named =
        (1..).zip(w.log()).filter(|it| entry["ids"].to_string().contains(&it.1["id"].to_string()));
    assert_eq!(named.map(|it| it.0).collect::<Vec<_>>(), [1, 2, 5, 6]);
    assert_eq!(ledger["reason"], "a password");
    assert_eq!(files_holding(&w.store, "a password").is_empty(), w.is_sealed);
    w.lines_of(SHARD).iter().for_each(|line| w.assert_signed(line));
    assert!(erase(w, &["--post", &first.id]).ok().starts_with("nothing was left"));
    assert_eq!(traces(w, &[SECRET, &own, &sha256(SECRET), &sha256(cell)]), [""; 0]);
    w.run(&["verify"]).ok();
    assert_eq!(json_of(w, &["inspect", &first.id])["posts"][0]["state"], "erased");

    let [alice, bob, carol, _] = w.restarted();
    for reader in [&bob, &bob.agent(), &carol] {
        assert_eq!(
            (texts(reader.claims()), reader.held()),
            (vec!["kept".into(), "revoked".into()], vec![])
        );
    }
    assert_eq!(texts(w.member("t1", &dave.subscription, "dave").claims()), ["kept"]);
    assert_eq!(bob.agent().call("changes", json!({ "since": cursor })).ok()["reset"], true);
    assert_eq!(w.member("t2", "s1", "dave").fetch(&common).text(), "common bytes");
    let lines = w.log().len();
    let retry = alice.agent().with_key("once").publish(cell, SECRET, &[&bob.id]);
    assert!(retry.id == first.id && !retry.activity.to_string().contains(SECRET));
    assert_eq!(w.log().len(), lines);
}

fn revoked_before_takes_only_what_was_withdrawn_by_then(w: &World) {
    let [alice, bob, ..] = w.people();
    let post = |cell, text| alice.publish(cell, text, &[SUBSCRIPTION]);
    alice.revoke(&post("hunter2's cell", SECRET)).ok();
    alice.revoke(&post("reused", SECRET)).ok();
    post("reused", "live again");
    post("updated", "superseded");
    post("updated", "current");
    let late = alice.revoke(&post("late", "revoked later")).ok();
    erase(w, &["--revoked-before", late["activity"]["published"].as_str().unwrap()]).ok();
    assert_eq!(traces(w, &[SECRET]), [""; 0]);
    assert_eq!(traces(w, &["superseded", "revoked later"]), [SHARD; 2]);
    w.start();
    let bob = w.member("t1", "s1", &bob.account);
    assert_eq!(texts(bob.claims()), ["current", "live again", "revoked", "revoked"]);
    assert!(erase(w, &["--revoked-before", "2001-01-01"]).ok().starts_with("nothing was left"));
}

fn an_account_or_a_tenant_loses_all_that_was_typed(w: &World) {
    for (tenant, account) in [("t1", "alice"), ("t2", "alice"), ("t1", "bob"), ("t3", "bob")] {
        let member = w.member(tenant, "s1", account);
        let text = format!("{account} in {tenant}");
        let object =
            json!({ "type": "MemoryNote", "cell": text, "content": text, "mediaType": text });
        member.agent().call("publish", json!({ "object": object })).ok();
        member.publish_file("file", &text, &[SUBSCRIPTION]);
        member.agent().call("react", json!({ "kind": "like", "ref": text })).ok();
        member.call("revoke", json!({ "objectId": text, "cell": format!("no {text}") })).ok();
    }
    erase(w, &["--account", "alice"]).ok();
    assert_eq!((traces(w, &["alice in"]).len(), traces(w, &["bob in"]).len()), (0, 4));
    erase(w, &["--tenant", "t1"]).ok();
    assert_eq!((traces(w, &["bob in t1"]).len(), traces(w, &["bob in t3"]).len()), (0, 2));
    w.run(&["verify"]).ok();
    let [alice, _, carol, _] = w.restarted();
    alice.publish("file", "new", &[SUBSCRIPTION]);
    assert_eq!(texts(carol.claims()), ["new"]);
}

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
    erase(w, &["--post", &post.id]).ok();
    assert!(strays.iter().all(|path| !w.store.join(path).exists()));
    assert_eq!((traces(w, &[SECRET]).len(), traces(w, &["mine"]).len()), (0, 1));
    assert_eq!(texts(w.restarted()[0].published()), ["kept", "revoked"]);
}

fn what_could_hide_a_copy_stops_the_erasure_until_it_is_forced(w: &World) {
    let post = w.alice().publish("c", SECRET, &[]);
    append(w, SHARD, &[w.stored(SHARD, "damaged hunter2"), vec![b'\n']].concat());
    let key = World::key_path(&w.alice().id);
    fs::remove_file(w.store.join(&key)).unwrap();
    let before = files_in(&w.store);
    let said =
        erase(w, &["--post", &post.id]).failed_with(&format!("{SHARD}:2: may hold the text"));
    assert!(said.contains(&format!("{key}: is missing")) && files_in(&w.store) == before);
    erase(w, &["--post", &post.id, "--force"]).ok();
    assert_eq!(traces(w, &[SECRET]), [""; 0]);
    assert_eq!(texts(w.restarted()[0].published()), ["revoked"]);
}

fn damage_in_another_tenant_keeps_a_file_that_it_may_name(w: &World) {
    let [file, note] = [w.alice().publish_file("f", SECRET, &[]), w.alice().publish("n", "", &[])];
    w.member("t2", "s1", "dave").publish_file("f", SECRET, &[]);
    w.kill();
    let log = w.store.join("log/t2/s1.jsonl");
    fs::write(&log, [b"!", &fs::read(&log).unwrap()[1..]].concat()).unwrap();
    erase(w, &["--post", &note.id]).ok();
    erase(w, &["--post", &file.id]).failed_with("log/t2/s1.jsonl:1: is damaged");
    assert!(w.blob_path(&file.blob).exists());
    erase(w, &["--post", &file.id, "--force"]).ok();
    assert!(!w.blob_path(&file.blob).exists());
}

fn a_copy_of_a_tenants_folder_stops_the_erasure(w: &World) {
    let post = w.alice().publish("c", SECRET, &[]);
    w.member("t2", "s1", "dave").publish("c", &post.id, &[]);
    fs::create_dir(w.store.join("log/t1.bak")).unwrap();
    fs::copy(w.store.join(SHARD), w.store.join("log/t1.bak/s1.jsonl")).unwrap();
    erase(w, &["--tenant", "t1"])
        .failed_with("log/t1.bak/s1.jsonl: has the same lines as a log of t1");
    fs::remove_dir_all(w.store.join("log/t1.bak")).unwrap();
    erase(w, &["--tenant", "t1"]).ok();
}

fn a_copy_goes_in_any_form_and_also_when_it_comes_back(w: &World) {
    let post = w.alice().publish_file("c", SECRET, &[]);
    let log = fs::read(w.store.join(SHARD)).unwrap();
    let goes = |path: &str, bytes: &[u8]| {
        fs::write(w.store.join(path), bytes).unwrap();
        erase(w, &["--post", &post.id]).ok();
        assert!(!w.store.join(path).exists(), "{path}");
    };
    goes(&format!("blobs/{}.bak", post.blob), SECRET.as_bytes());
    goes("log/t1/s1.jsonl~", &log);
    goes("pretty.json", format!("{:#}", post.activity).as_bytes());
}

in_both_modes!(
    damage_in_another_tenant_keeps_a_file_that_it_may_name,
    a_copy_of_a_tenants_folder_stops_the_erasure,
    a_copy_goes_in_any_form_and_also_when_it_comes_back,
    a_posts_whole_claim_goes_and_leaves_a_tombstone,
    revoked_before_takes_only_what_was_withdrawn_by_then,
    an_account_or_a_tenant_loses_all_that_was_typed,
    no_copy_is_left_in_a_temporary_set_aside_or_stray_file,
    what_could_hide_a_copy_stops_the_erasure_until_it_is_forced,
);

#[test]
fn a_log_is_not_removed_for_its_name_alone() {
    let w = World::started(false);
    w.member("t2", "s1", "alice").publish("c", "", &[]);
    let post = w.member("t1", "team-prod", "alice").publish("c", SECRET, &[]);
    let log = |name: &str| w.store.join(format!("log/t1/{name}.jsonl"));
    let older = fs::read_to_string(log("team-prod")).unwrap();
    fs::write(log("team"), &older).unwrap();
    erase(&w, &["--post", &post.id]).failed_with("nothing shows which");

    // Nor does it tell which is the longer.
    fs::remove_file(log("team")).unwrap();
    w.start();
    w.member("t1", "team-prod", "alice").publish("d", "kept", &[]);
    fs::write(log("team"), older + &"\n".repeat(9000)).unwrap();
    erase(&w, &["--post", &post.id]).failed_with("nothing shows which");
    assert!(log("team-prod").exists());
}

#[test]
fn a_wrong_or_ambiguous_order_erases_nothing() {
    let w = World::started(false);
    let object = json!({ "id": "chosen", "type": "MemoryNote", "cell": "c", "content": "text" });
    let [first, _] = ["t1", "t2"].map(|tenant| {
        Post::of(w.member(tenant, "s1", "alice").call("publish", json!({ "object": object })).ok()["activity"].take())
    });
    let before = files_in(&w.store);
    for (what, cause) in [
        (["--post", "chosen"], &*first.id),
        (["--post", "unknown"], "no post has"),
        (["--account", "alic"], "has written nothing"),
        (["--tenant", "t"], "no tenant"),
    ] {
        erase(&w, &what).failed_with(cause);
    }
    for arguments in [
        &["--post", &first.id][..],
        &["--post", &first.id, "--reason", " "],
        &["--reason", "r"],
        &["--tenant", "t1", "--account", "alice", "--reason", "r"],
        &["--tenant", "../t1", "--reason", "r"],
        &["--revoked-before", "01/02/2026", "--reason", "r"],
    ] {
        assert_eq!(w.run(&[&["erase"], arguments].concat()).code, Some(2), "{arguments:?}");
    }
    assert!(files_in(&w.store) == before);
}

/// Each reader's claims and held posts, as author, object id and text. A tombstone has no text.
fn readings(w: &World) -> Vec<Vec<[Value; 3]>> {
    let readers = w.restarted().into_iter().flat_map(|person| [person.agent(), person]);
    let brief = |it: Value| {
        let text =
            if it["deleted"] == true { Value::Null } else { json!([it["object"]["content"]]) };
        [json!([it["author"], it["from"]]), it["object"]["id"].clone(), text]
    };
    let entries = |reader: Caller| [reader.claims(), reader.held(), reader.published()].concat();
    readers.map(|reader| entries(reader).into_iter().map(brief).collect()).collect()
}

#[test]
fn after_any_history_an_erasure_shows_tombstones_and_changes_nothing_else() {
    for seed in 0..rounds("MANGROVE_TEST_ERASURES", 6) {
        let w = World::started(false);
        let mut random = fastrand::Rng::with_seed(seed);
        let people = w.people();
        let mut posts = vec![people[0].publish("0", "first", &[TENANT])];
        for step in 0..80 {
            let person = &people[random.usize(..4)];
            let actor = [person, &person.agent()][random.usize(..2)].clone();
            let to = [&*people[random.usize(..3)].id, SUBSCRIPTION, TENANT][random.usize(..3)];
            let post = &posts[random.usize(..posts.len())];
            let reply = match random.usize(..12) {
                0..=3 => {
                    actor.try_publish(&random.usize(..3).to_string(), &step.to_string(), &[to])
                }
                4 | 5 => actor.share(post, to),
                6 => person.unshare(post, to),
                7 => person.admit(post),
                8 => person.decide(post, random.bool()),
                9 => person.relate("block", to, random.bool()),
                _ => person.revoke(post),
            };
            if ["Create", "Update"].iter().any(|verb| reply.json()["activity"]["type"] == *verb) {
                posts.push(Post::of(reply.json()["activity"].take()));
            }
        }
        let before = readings(&w);
        erase(&w, &["--revoked-before", "2999-01-01"]).ok();
        assert_eq!(readings(&w), before, "seed {seed}");

        erase(&w, &["--account", "alice"]).ok();
        let is_hers = |entry: &[Value; 3]| entry[0].to_string().contains("alice");
        for (before, after) in before.into_iter().zip(readings(&w)) {
            let (had, others): (Vec<_>, Vec<_>) = before.into_iter().partition(is_hers);
            let (has, others_now): (Vec<_>, Vec<_>) = after.into_iter().partition(is_hers);
            let claims = had.iter().filter(|entry| !entry[0][0].is_null()).count();
            assert_eq!(others, others_now, "seed {seed}");
            assert!(has.len() >= claims && has.iter().all(|it| it[2].is_null()), "seed {seed}");
        }
        w.run(&["verify"]).ok();
    }
}

#[test]
fn where_the_go_service_reused_an_object_id_only_the_named_claim_goes() {
    let w = World::started(false);
    let kept = w.alice().publish("kept", "kept", &[]);
    let mut reuse = merged(kept.activity, json!({ "id": "mangrove:act:2" }));
    reuse["object"] = merged(reuse["object"].take(), json!({ "cell": SECRET, "content": SECRET }));
    w.plant(SHARD, [reuse]);
    erase(&w, &["--post", "mangrove:act:2"]).ok();
    assert_eq!(traces(&w, &[SECRET]), [""; 0]);
    assert_eq!(texts(w.restarted()[0].published()), ["kept", "revoked"]);
}

#[test]
fn an_unfinished_erasure_is_refused_until_the_boot_finishes_it() {
    let w = World::started(false);
    let post = w.alice().publish_file("c", SECRET, &[]);
    w.kill();
    // This is how a kill just after the commit leaves it.
    let entry = w.store.join("ledger/000001.json");
    let before = files_in(&w.store);
    erase(&w, &["--post", &post.id]).ok();
    let mut steps = String::new();
    for path in [SHARD, "ledger/000001.json"] {
        let staged = w.store.join("erasing").join(path);
        fs::create_dir_all(staged.parent().unwrap()).unwrap();
        fs::rename(w.store.join(path), staged).unwrap();
        steps += &format!("{}\n", json!({ "place": path }));
    }
    fs::write(w.store.join("erasing/steps.jsonl"), steps).unwrap();
    fs::write(w.store.join(SHARD), &before[SHARD]).unwrap();
    for arguments in [&["verify"][..], &["gc"], &["usage"], &["backup", &w.beside("copy")]] {
        w.run(arguments).failed_with("has not finished; run it again");
    }
    w.start();
    assert!(entry.is_file() && traces(&w, &[SECRET, &post.blob]).is_empty());
    assert_eq!(texts(w.restarted()[0].published()), ["revoked"]);
}
