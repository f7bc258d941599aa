//! Faults that need root or strace. `scripts/faults.sh` runs these.

use std::{fs, process::Command};

use serde_json::json;

use crate::support::*;

pub struct Tmpfs<'a>(&'a World);

impl<'a> Tmpfs<'a> {
    pub fn under(w: &'a World) -> Self {
        Self::sized(w, "2m")
    }

    pub fn sized(w: &'a World, size: &str) -> Self {
        fs::create_dir(&w.store).unwrap();
        Ran::from(
            Command::new("mount")
                .args(["-t", "tmpfs", "-o", &format!("size={size},mode=700"), "none"])
                .arg(&w.store),
        )
        .ok();
        Self(w)
    }

    fn fill(&self) {
        assert!(fs::write(self.0.store.join("ballast"), vec![1; 3 * MIB]).is_err());
    }

    fn free(&self) {
        fs::remove_file(self.0.store.join("ballast")).unwrap();
    }
}

impl Drop for Tmpfs<'_> {
    fn drop(&mut self) {
        self.0.kill();
        Ran::from(Command::new("umount").arg(&self.0.store));
    }
}

#[test]
#[ignore = "needs root"]
fn on_a_full_disk_reads_go_on_and_writes_resume_without_a_restart() {
    for w in [World::new(false), World::new(true)] {
        let disk = Tmpfs::under(&w);
        let [alice, bob, ..] = w.restarted();
        let file = alice.publish_file("file", "kept", &[]);
        let unnamed = w.blob_path(&w.upload("unnamed"));
        let (before, long) = (fs::read(w.store.join(SHARD)).unwrap(), "x".repeat(20_000));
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
        crate::maintenance::age(&unnamed);
        assert!(w.run(&["gc"]).ok().contains("1 uploads"));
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

#[test]
#[ignore = "needs root"]
fn a_store_that_cannot_be_written_is_refused_with_its_chown() {
    use std::os::unix::{fs::PermissionsExt, process::CommandExt};

    let w = World::new(false);
    fs::create_dir(&w.store).unwrap();
    fs::set_permissions(w.scratch.path(), fs::Permissions::from_mode(0o755)).unwrap();
    fs::copy(BINARY, w.beside("binary")).unwrap();
    let chown = format!("chown -R 10001:10001 {}", w.store.display());
    Ran::from(w.command(&[&w.beside("binary")]).uid(10001).gid(10001)).failed_with(&chown);
}

#[test]
#[ignore = "needs root"]
fn a_bind_mount_inside_the_store_is_found_before_anything_changes() {
    let w = World::started(false);
    let post = w.alice().publish("a", "kept", &[]);
    w.kill();
    let (log, before) = (w.store.join("log"), files_in(&w.store));
    Ran::from(Command::new("mount").arg("--bind").args([&log, &log])).ok();
    let erase = w.run(&["erase", "--post", &post.id, "--reason", "r"]);
    w.set("MANGROVE_STORE_KEY_FILE", fixture("sealed-store.key").to_str().unwrap());
    let seal = w.run(&["seal"]);
    Ran::from(Command::new("umount").arg(&log)).ok();
    erase.failed_with("mount");
    seal.failed_with("mount");
    assert!(files_in(&w.store) == before);
}

#[test]
#[ignore = "needs root"]
fn a_mounted_store_that_reports_no_size_is_restored_and_written() {
    let w = World::started(false);
    w.alice().publish("a", "old", &[]);
    w.run(&["backup", &w.beside("copy")]).ok();
    w.kill();
    fs::remove_dir_all(&w.store).unwrap();
    let _disk = Tmpfs::sized(&w, "0");
    w.run(&["restore", &w.beside("copy")]).ok();
    w.restarted()[0].publish("b", "new", &[]);
    assert_eq!(texts(w.alice().published()), ["new", "old"]);
}
