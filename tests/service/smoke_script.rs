//! `scripts/smoke.sh` passes against a sound service, and fails against any other.

use std::process::Command;

use crate::support::*;

/// Runs the script with busybox as all that it has.
fn smoke(w: &World, settings: &[(&str, &str)]) -> Ran {
    let path = std::env::var_os("PATH").unwrap();
    let mut candidates = std::env::split_paths(&path).map(|dir| dir.join("busybox"));
    let busybox = candidates.find(|it| it.exists()).expect("busybox must be on the PATH");
    let _ = std::os::unix::fs::symlink(&busybox, w.beside("wget"));
    let mut command = Command::new(busybox);
    command.args(["sh", concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/smoke.sh")]).env_clear();
    command.env("PATH", w.scratch.path()).env("MANGROVE_URL", format!("http://{}/", w.address()));
    Ran::from(command.env("MANGROVE_TOKEN", TOKEN).envs(settings.iter().copied()))
}

const REAL_MEMBERS: [(&str, &str); 4] = [
    ("MANGROVE_SMOKE_TENANT", "t1"),
    ("MANGROVE_SMOKE_SUBSCRIPTION", "s1"),
    ("MANGROVE_SMOKE_SENDER", "alice"),
    ("MANGROVE_SMOKE_RECIPIENT", "bob"),
];

#[test]
#[ignore = "needs busybox"]
fn the_smoke_script_passes_again_and_again_and_says_what_it_skips() {
    let w = World::with_defaults(false);
    w.start();
    for _ in 0..2 {
        let alone = smoke(&w, &[]);
        assert!(alone.ok().ends_with("14 passed, 0 failed, 2 skipped\n"));
    }
    assert!(w.proxy.asked().is_empty() && w.log().is_empty());
    for _ in 0..2 {
        assert!(smoke(&w, &REAL_MEMBERS).ok().ends_with("21 passed, 0 failed, 0 skipped\n"));
    }
}

#[test]
#[ignore = "needs busybox"]
fn the_smoke_script_can_fail() {
    let w = World::new(false);
    w.set("MANGROVE_ADMISSION", "off");
    w.start();
    let no_hold = smoke(&w, &REAL_MEMBERS);
    no_hold.failed_with("FAIL  the agent cannot read what is held");
    smoke(&w, &[("MANGROVE_TOKEN", "wrong")]).failed_with("got 401");
    w.kill();
    smoke(&w, &[]).failed_with("got no reply");
}
