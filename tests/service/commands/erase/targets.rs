//! `erase` removes all that its options name, and readers are shown tombstones in its place.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::support::*;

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
        stop_and_erase(w, &["--post", &first.object_id])
            .ok()
            .starts_with("erased 3 versions and 1 files")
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
    assert!(stop_and_erase(w, &["--post", &first.id]).ok().starts_with("nothing was left"));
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
    stop_and_erase(w, &["--revoked-before", late["activity"]["published"].as_str().unwrap()]).ok();
    assert_eq!(traces(w, &[SECRET]), [""; 0]);
    assert_eq!(traces(w, &["superseded", "revoked later"]), [SHARD; 2]);
    w.start();
    let bob = w.member("t1", "s1", &bob.account);
    assert_eq!(texts(bob.claims()), ["current", "live again", "revoked", "revoked"]);
    assert!(
        stop_and_erase(w, &["--revoked-before", "2001-01-01"]).ok().starts_with("nothing was left")
    );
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
    stop_and_erase(w, &["--account", "alice"]).ok();
    assert_eq!((traces(w, &["alice in"]).len(), traces(w, &["bob in"]).len()), (0, 4));
    stop_and_erase(w, &["--tenant", "t1"]).ok();
    assert_eq!((traces(w, &["bob in t1"]).len(), traces(w, &["bob in t3"]).len()), (0, 2));
    w.run(&["verify"]).ok();
    let [alice, _, carol, _] = w.restarted();
    alice.publish("file", "new", &[SUBSCRIPTION]);
    assert_eq!(texts(carol.claims()), ["new"]);
}

fn only_versions_that_nobody_has_or_waits_for_are_erased(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let unneeded = alice.publish_file("c", "0", &[&bob.id]);
    bob.admit(&alice.publish("c", "Bob's claim", &[&bob.id])).ok();
    alice.publish("c", "waits for Carol", &[&carol.id]);
    for text in ["private", "newest"] {
        alice.publish("c", text, &[]);
    }
    assert!(erase(w, &["--replaced-before", "2001-01-01"]).ok().contains("nothing was left"));
    let would_free = json_of(w, &["usage"])["eraseReplacedWouldFreeBytes"].to_string();
    let said = erase(w, &["--replaced-before", "2999-01-01"]).ok();
    assert!(
        said.contains("2 versions and 1 files") && said.contains(&format!(" {would_free} bytes")),
        "{said}"
    );
    assert!(!w.blob_path(&unneeded.blob).exists() && bob.held().is_empty());
    assert_eq!(
        [texts(bob.claims()), texts(carol.held()), texts(alice.published())],
        [["Bob's claim"], ["waits for Carol"], ["newest"]]
    );
}

fn an_erased_tenant_loses_its_logs_and_starts_afresh(w: &World) {
    w.alice().publish_file("a", SECRET, &[SUBSCRIPTION]);
    w.member("t2", "s1", "bob").publish("b", "kept", &[]);
    ["old", "copy"].iter().for_each(|it| drop(w.run(&["backup", &w.beside(it)]).ok()));
    erase(w, &["--tenant", "t1"]).ok();
    assert!(erase(w, &["--tenant", "t1"]).ok().contains("nothing was left"));
    assert!(!w.store.join("log/t1").exists() && w.alice().published().is_empty());
    w.run(&["backup", &w.beside("copy")]).ok();
    assert!(
        !Path::new(&w.beside("copy/log/t1")).exists()
            && files_in(Path::new(&w.beside("copy/blobs"))).is_empty()
    );

    w.alice().publish("a", "new", &[]);
    w.run(&["verify", "--against", &w.beside("old/manifest.json")]).ok();
    w.kill();
    w.run(&["restore", &w.beside("old")]).ok();
    w.run(&["backup", &w.beside("old")]).ok();
    assert_eq!(texts(w.restarted()[0].published()), ["new"]);
    assert!(files_holding(w.scratch.path(), SECRET).is_empty());
}

in_both_modes!(
    a_posts_whole_claim_goes_and_leaves_a_tombstone,
    revoked_before_takes_only_what_was_withdrawn_by_then,
    an_account_or_a_tenant_loses_all_that_was_typed,
    only_versions_that_nobody_has_or_waits_for_are_erased,
    an_erased_tenant_loses_its_logs_and_starts_afresh,
);

#[test]
fn keep_days_erases_only_what_is_older() {
    let w = World::started(false);
    let line = w.alice().publish("c", "newest", &[]).activity;
    w.alice().revoke(&w.alice().publish("d", "revoked today", &[])).ok();
    let old = |(year, text): (u32, &str)| {
        let object =
            merged(line["object"].clone(), json!({ "id": format!("o{year}"), "content": text }));
        merged(
            line.clone(),
            json!({ "id": format!("mangrove:act:{year}"), "published": format!("{year}-01-01T00:00:00Z"), "object": object }),
        )
    };
    w.plant(SHARD, [(2001, SECRET), (2002, "replaced today")].map(old));
    for bad in ["0", "-1", "1.5", "a week"] {
        w.set("MANGROVE_KEEP_DAYS", bad);
        w.run(&[]).failed_with("MANGROVE_KEEP_DAYS");
    }
    w.set("MANGROVE_KEEP_DAYS", "30");
    w.start();
    eventually("both erasures", || w.logged("a job ended").get(1).cloned());
    let counts =
        [SECRET, "replaced today", "revoked today"].map(|it| files_holding(&w.store, it).len());
    assert_eq!(
        (counts, w.run(&["ledger"]).ok().matches("MANGROVE_KEEP_DAYS=30").count()),
        ([0, 1, 1], 1)
    );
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
        stop_and_erase(&w, &["--revoked-before", "2999-01-01"]).ok();
        assert_eq!(readings(&w), before, "seed {seed}");

        stop_and_erase(&w, &["--account", "alice"]).ok();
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
