//! The service outlasts a full disk and failed syncs, in tests that `scripts/faults.sh` runs.

use std::{fs, process::Command};

use serde_json::json;

use crate::support::*;

#[test]
#[ignore = "needs root"]
fn on_a_full_disk_reads_go_on_and_writes_resume_without_a_restart() {
    for w in [World::new(false), World::new(true)] {
        let disk = Tmpfs::under(&w);
        let [alice, bob, ..] = w.restarted();
        let file = alice.publish_file("file", "kept", &[]);
        let unnamed = w.blob_path(&w.upload("unnamed"));
        let before = fs::read(w.store.join(SHARD)).unwrap();
        let long = "x".repeat(20_000);
        disk.fill();
        for reply in [
            alice.try_publish("c", &long, &[]),
            bob.try_publish("c", "", &[]),
            w.post("blob", "new"),
        ] {
            reply.refused(507);
        }
        assert_eq!(fs::read(w.store.join(SHARD)).unwrap(), before);
        assert_eq!(w.control("status", json!({}))["ok"], true);
        assert_eq!(w.control("pause", json!({}))["error"]["code"], "journal_unavailable");

        // It also boots, with a torn line that it has no room to set aside, and `gc` runs.
        w.kill();
        fs::OpenOptions::new()
            .write(true)
            .open(w.store.join(SHARD))
            .unwrap()
            .set_len(before.len() as u64 + 9)
            .unwrap();
        let [alice, bob, ..] = w.restarted();
        assert_eq!((alice.published().len(), alice.fetch(&file.blob).text()), (1, "kept".into()));
        alice.try_publish("c", "", &[]).refused(507);
        disk.free();
        alice.publish("c", &long, &[]);
        bob.publish_file("c", "new", &[]);
        assert_eq!(w.log().len(), 3);
        w.run(&["verify"]).ok();

        w.kill();
        disk.fill();
        age(&unnamed);
        assert!(w.run(&["gc"]).ok().contains("1 uploads"));
    }
}

#[test]
#[ignore = "needs root"]
fn gc_and_a_tenants_erasure_work_on_a_full_disk_live_or_stopped() {
    for (is_sealed, is_live) in [(false, false), (false, true), (true, false), (true, true)] {
        let w = World::new(is_sealed);
        let disk = Tmpfs::under(&w);
        w.restarted()[0].publish_file("a", "erased", &[]);
        w.member("t2", "s1", "bob").publish("b", "kept", &[]);
        let unnamed = w.blob_path(&w.upload("unnamed"));
        if !is_live {
            w.kill();
        }
        disk.fill();
        w.run(&["erase", "--tenant", "t1", "--reason", "r"]).ok();
        disk.fill();
        age(&unnamed);
        w.run(&["gc"]).ok();
        assert!(files_in(&w.store.join("blobs")).is_empty() && !w.store.join(SHARD).exists());
        assert!(w.restarted()[0].published().is_empty());
        assert_eq!(texts(w.member("t2", "s1", "bob").published()), ["kept"]);
    }
}

#[test]
#[ignore = "needs root"]
fn one_members_tiny_files_leave_others_blocks_and_inodes() {
    for options in ["size=2m", "size=64m,nr_inodes=400"] {
        let w = World::new(false);
        let disk = Tmpfs::with_options(&w, options);
        let [alice, bob, ..] = w.restarted();
        let post = |number: &u32| {
            let cell = number.to_string();
            alice.name_blob(&w.upload(&cell), &cell, "a", &[]).status == 200
        };
        assert!((0..2000).take_while(post).count() > 50);
        assert!(disk.free_shares().iter().all(|it| *it > 0.35), "{:?}", disk.free_shares());
        bob.publish_file("a", "bytes", &[]);
    }
}

/// Makes some system calls of the running service fail, until it is dropped.
struct Injection(std::process::Child);

impl Injection {
    fn of(w: &World, calls: &str) -> Self {
        let said = w.beside("strace");
        let mut strace = Command::new("strace");
        strace.args([
            "-f",
            "-e",
            &format!("trace={calls}"),
            "-e",
            &format!("inject={calls}:error=EIO"),
        ]);
        let strace =
            strace.args(["-p", &w.pid().to_string()]).stderr(fs::File::create(&said).unwrap());
        let injection = Self(strace.spawn().unwrap());
        eventually("strace to attach", || {
            fs::read_to_string(&said).unwrap().contains("attached").then_some(())
        });
        injection
    }
}

impl Drop for Injection {
    fn drop(&mut self) {
        Ran::from(Command::new("kill").arg(self.0.id().to_string()));
        self.0.wait().unwrap();
    }
}

#[test]
#[ignore = "needs strace"]
fn a_failed_sync_is_never_shown_and_its_shard_waits_for_recovery() {
    for w in [World::started(false), World::started(true)] {
        let alice = w.alice();
        alice.publish("a", "kept", &[]);
        w.control("pause", json!({}));
        w.control("resume", json!({}));
        for calls in ["fsync,fdatasync", "fsync,fdatasync,ftruncate"] {
            let injection = Injection::of(&w, calls);
            for _ in 0..2 {
                alice.try_publish("b", "refused", &[]).refused(500);
            }
            w.post("blob", "refused").refused(500);
            assert!(!texts(alice.published()).contains(&"refused".into()));
            assert_eq!(
                w.control("status", json!({}))["result"]["open"]["failedShards"],
                json!([SHARD])
            );
            drop(injection);
            alice.publish(calls, "kept", &[]);
        }
        assert_eq!(texts(w.restarted()[0].published()), ["kept"; 3]);
        assert!(files_in(&w.store.join("blobs")).is_empty());
        w.run(&["verify"]).ok();
    }
}
