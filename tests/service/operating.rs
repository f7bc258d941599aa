//! The process among its neighbours: signals, locks, its log's reader, alerts and the manual's tasks.

use std::{
    fs,
    io::{BufRead, BufReader, Read},
    net::SocketAddr,
    os::unix::fs::symlink,
    process::Stdio,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::*;

fn metric(address: &Value, name: &str) -> f64 {
    let mut scrape = Connection::open(address.as_str().unwrap().parse().unwrap()).unwrap();
    let page = scrape.exchange(b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n").unwrap().text();
    let value = page.lines().find_map(|line| line.strip_prefix(&format!("mangrove_{name} ")));
    value.expect(name).parse().unwrap()
}

#[test]
fn the_metrics_have_what_an_operator_alerts_on() {
    let w = World::new(false);
    w.set("MANGROVE_METRICS_LISTEN", "127.0.0.1:0");
    w.restarted()[0].publish_file("c", vec![1; 100_000], &[]);
    let metric = |name| metric(&w.logged("serving")[0]["metrics"], name);
    let stored: usize = files_in(&w.store).values().map(Vec::len).sum();
    assert_eq!(metric("store_bytes"), stored as f64);
    assert!(0.0 < metric("disk_free_bytes") && metric("disk_free_bytes") < metric("disk_bytes"));
    let states = || ["paused", "store_readable"].map(metric);
    assert_eq!((states(), metric("last_backup_age_seconds")), ([0.0, 1.0], f64::INFINITY));

    w.run(&["backup", &w.beside("copy")]).ok();
    assert!(metric("last_backup_age_seconds") < 600.0);
    crate::maintenance::age(&w.store.join("control/last-backup"));
    w.run(&["backup", &w.beside("store/inside")]).failed_with("inside the store");
    assert!(metric("last_backup_age_seconds") >= 7200.0);
    w.run(&["ctl", "pause"]).ok();
    symlink("gone", w.store.join("log/t2")).unwrap();
    eventually("the next listing", || (states() == [1.0, 0.0]).then_some(()));
}

#[test]
fn a_reader_that_stops_reading_the_log_costs_lines_and_no_request() {
    let w = World::new(false);
    w.set("MANGROVE_METRICS_LISTEN", "127.0.0.1:0");
    let mut process = Running(w.command(&[BINARY]).stderr(Stdio::piped()).spawn().unwrap());
    let mut log = BufReader::new(process.0.stderr.take().unwrap());
    let serving: Value =
        serde_json::from_str(&(&mut log).lines().next().unwrap().unwrap()).unwrap();
    let address: SocketAddr = serving["listen"].as_str().unwrap().parse().unwrap();
    let alice = Caller::new(address, "t1", "s1", "alice");
    let refused = alice.request("publish", Caller::note("c", "", &["*"]));
    let mut connection = Connection::open(address).unwrap();
    for _ in 0..6000 {
        connection.exchange(&refused).unwrap().refused(403);
    }
    alice.publish("c", "", &[]);
    let dropped = metric(&serving["metrics"], "log_lines_dropped_total") as usize;
    let kept = (&mut log).lines().take(6000 - dropped).map(Result::unwrap);
    assert!(dropped > 0 && kept.filter(|line| line.contains("refused")).count() == 6000 - dropped);

    process.signal(Signal::TERM);
    let mut rest = String::new();
    log.read_to_string(&mut rest).unwrap();
    assert!(rest.lines().count() == 1 && rest.contains("shutting down"), "{rest}");
}

struct Running(std::process::Child);

impl Running {
    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// The first process of a container gets only the signals that it handles, and a handler shows
/// as an exit code.
#[test]
fn a_command_handles_sigterm_and_sigint() {
    let w = World::started(false);
    w.alice().publish("c", "", &[]);
    w.set("MANGROVE_UNKNOWN", "makes it say that it has begun");
    let log = fs::File::options().append(true).open(w.store.join(SHARD)).unwrap();
    log.lock().unwrap();
    for (signal, code) in [(Signal::TERM, 143), (Signal::INT, 130)] {
        let mut verify =
            Running(w.command(&[BINARY, "verify"]).stderr(Stdio::piped()).spawn().unwrap());
        BufReader::new(verify.0.stderr.take().unwrap()).lines().next();
        verify.signal(signal);
        assert_eq!(verify.0.wait().unwrap().code(), Some(code));
    }
}

#[test]
fn a_reader_shares_its_lock_and_the_lease_excludes_the_first_release() {
    let w = World::started(false);
    w.alice().publish("c", "", &[]);
    let log = fs::File::open(w.store.join(SHARD)).unwrap();
    log.lock_shared().unwrap();
    Ran::from(&mut w.command(&["timeout", "60", BINARY, "backup", &w.beside("copy")])).ok();

    // That release locks the folder.
    let folder = fs::File::open(&w.store).unwrap();
    assert!(folder.try_lock().is_err());
    w.kill();
    folder.lock().unwrap();
    w.run(&[]).failed_with("another process holds the store");
}

/// Runs the command that the manual gives for a task, as compose would: with the variables of
/// `compose.yaml` alone, and in no particular folder.
pub fn run_task(w: &World, task: &str, id: &str) -> Ran {
    let row =
        include_str!("../../.specs/operations.md").lines().find(|it| it.contains(task)).unwrap();
    let line = row.split('`').find_map(|it| it.strip_prefix("mangrove ")).unwrap();
    let script = format!("exec {BINARY} {}", line.replace("ID", id));
    Ran::from(w.command(&["sh", "-c", &script]).current_dir("/"))
}

#[test]
fn each_task_of_the_manual_is_one_line_that_needs_nothing_from_outside() {
    assert!(include_str!("../../compose.yaml").contains("\n      MANGROVE_BACKUP_DIR: /backup\n"));
    for w in [World::new(false), World::new(true)] {
        w.set("MANGROVE_BACKUP_DIR", &w.beside("backup"));
        let [alice, ..] = w.restarted();
        let [secret, revoked, _] =
            ["hunter2", "revoked", "kept"].map(|it| alice.publish(it, it, &[]));
        for task in [
            "| see whether it is well?",
            "| check the store?",
            "| back up now?",
            "| check the backup?",
            "| find out who saw",
            "| see who fills",
        ] {
            run_task(&w, task, &secret.object_id).ok();
        }
        alice.revoke(&revoked).ok();
        run_task(&w, "| mend damage", "").failed_with("holds the store");
        w.kill();
        let log = w.store.join(SHARD);
        fs::write(&log, [b"!", &fs::read(&log).unwrap()[1..]].concat()).unwrap();
        run_task(&w, "| back up now?", "").failed_with(SHARD);
        for task in ["| mend damage", "| give up what", "| remove a password", "| back up now?"] {
            run_task(&w, task, &secret.object_id).ok();
        }
        assert!(crate::keeping::files_holding(w.scratch.path(), "hunter2").is_empty());
        fs::remove_dir_all(&w.store).unwrap();
        assert!(run_task(&w, "| mend damage", "").ok().contains("Later revokes"));
        assert_eq!(texts(w.restarted()[0].published()), ["kept", "revoked", "revoked"]);
    }
}
