//! Settings, boot refusals, the demo and the smoke script.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use crate::support::{http::HEALTH, *};

#[test]
fn a_bad_setting_is_refused_by_name_without_showing_a_secret() {
    for (name, value) in [
        ("MANGROVE_TOKEN", ""),
        ("MANGROVE_TOKEN", "hunter2\n"),
        ("MANGROVE_TOKEN", "hunter2 "),
        ("MANGROVE_TOKEN_FILE", "/dev/null"),
        ("MANGROVE_MAX_BLOB_BYTES", "0"),
        ("MANGROVE_MAX_BLOB_BYTES", "10M"),
        ("MANGROVE_MEMBER_QUOTA_BYTES", "0"),
        ("MANGROVE_SEARCH_BYTES", "-1"),
        ("MANGROVE_ADMISSION", "maybe"),
        ("MANGROVE_LISTEN", "8090"),
        ("MANGROVE_METRICS_LISTEN", ":99999"),
        ("MANGROVE_LOG_FORMAT", "xml"),
        ("MANGROVE_PROXY_BASE_URL", "not a url"),
        ("MANGROVE_PROXY_BASE_URL", "https://127.0.0.1"),
        ("MANGROVE_PROXY_BASE_URL", "http://127.0.0.1:99999"),
        ("MANGROVE_PROXY_BASE_URL", "http://user:hunter2@127.0.0.1:9"),
        ("MANGROVE_STORE_KEY_FILE", "/nowhere/key"),
        ("MANGROVE_STORE_KEY_FILE", "/dev/zero"),
        ("RUST_LOG", "a=b=c"),
    ] {
        let w = World::new(false);
        w.set(name, value);
        assert!(!w.run(&[]).failed_with(name).contains("hunter2"));
        assert!(files_in(&w.store).is_empty());
    }
}

#[test]
fn the_token_can_come_from_a_file_however_it_was_saved() {
    let w = World::new(false);
    w.set("MANGROVE_TOKEN", "");
    w.set("MANGROVE_TOKEN_FILE", &w.beside("token"));
    for end in ["", "\n", "\r\n", "\n\n", " \n \n"] {
        fs::write(w.beside("token"), [TOKEN, end].concat()).unwrap();
        w.restarted()[0].publish("c", "", &[]);
    }
    for (text, cause) in [("\u{feff}a", "byte order mark"), ("\n", "empty"), ("a\nb", "line end")] {
        fs::write(w.beside("token"), text).unwrap();
        w.run(&[]).failed_with(cause);
    }
}

#[test]
fn a_value_as_an_env_file_leaves_it_is_understood_or_pointed_out() {
    let w = World::new(false);
    let store = w.store.to_str().unwrap();
    for (typed, cause) in [
        (format!("\"{store}\""), "quotes"),
        (format!("'{store}'"), "quotes"),
        (format!("{store}\r"), "carriage return"),
        (format!("{store} "), "space"),
        ("~/store".into(), "~"),
    ] {
        w.set("MANGROVE_STORE_DIR", &typed);
        for words in [&[BINARY][..], &[BINARY, "verify"]] {
            let said = Ran::from(w.command(words).current_dir(&w.scratch));
            assert!(said.failed_with("MANGROVE_STORE_DIR").contains(cause));
        }
    }
    assert_eq!(fs::read_dir(&w.scratch).unwrap().count(), 0);

    w.set("MANGROVE_STORE_DIR", store);
    w.set("MANGROVE_ADMISSION", "OFF\r");
    w.set("MANGROVE_LOG_FORMAT", "JSON ");
    w.set("MANGROVE_LISTEN", "127.0.0.1:0\r");
    let [alice, bob, ..] = w.restarted();
    alice.publish("c", "at once", &[&bob.id]);
    assert_eq!(texts(bob.claims()), ["at once"]);
    assert!(w.logged("the secret").is_empty());

    w.set("MANGROVE_TOKEN", "'hunter2'");
    w.start();
    assert!(w.logged("the secret")[0].to_string().contains("quotes"));
    assert!(!w.output().contains("hunter2"));
}

#[test]
fn what_is_off_by_default_can_be_set_to_off() {
    let w = World::new(false);
    w.set("MANGROVE_MEMBER_QUOTA_BYTES", "off");
    w.set("MANGROVE_METRICS_LISTEN", "OFF");
    w.restarted()[0].publish("c", "", &[]);
}

#[test]
fn a_second_process_is_refused_and_disturbs_nothing() {
    let w = World::started(false);
    w.run(&["backup", &w.beside("copy")]).ok();
    for arguments in [&[][..], &["restore", &w.beside("copy")]] {
        w.run(arguments).failed_with(&format!("holds the store {}", w.store.display()));
    }
    w.run(&["ctl", "status"]).ok();
}

#[test]
fn a_mistyped_log_level_does_not_silence_the_log() {
    let w = World::new(false);
    w.set("RUST_LOG", "warning");
    w.restarted()[0].try_publish("c", "", &["*"]).refused(403);
    assert_eq!(w.logged("refused").len(), 1);
}

#[test]
fn a_bare_port_listens_on_every_interface() {
    let w = World::new(false);
    w.set("MANGROVE_LISTEN", ":0");
    w.start();
    let listen: std::net::SocketAddr =
        w.logged("serving")[0]["listen"].as_str().unwrap().parse().unwrap();
    assert!(listen.ip().is_unspecified() && w.raw(HEALTH).status == 200);
}

#[test]
fn every_variable_in_the_help_is_read_and_no_other_is() {
    let w = World::new(false);
    let help = w.run(&["--help"]).ok();
    let rows = help.split_once("Environment").unwrap().1.lines().skip(1);
    let names: Vec<_> = rows.filter_map(|row| row.split_whitespace().next()).collect();
    assert_eq!(names.len(), 17);
    for name in names {
        let w = World::new(false);
        w.set(name, "=\n=");
        w.run(&[]).failed_with(name);
    }
    w.set("MANGROVE_STORE_KEYFILE", "hunter2");
    w.start();
    assert_eq!(w.logged("MANGROVE_").len(), 1);
    assert_eq!(w.logged("MANGROVE_STORE_KEYFILE is not a setting").len(), 1);
    assert!(!w.output().contains("hunter2"));
    assert_eq!(
        w.run(&["--version"]).ok(),
        format!("crab-mangrove-network {}\n", env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn the_demo_ignores_the_environment_and_leaves_nothing() {
    let w = World::new(false);
    w.set("MANGROVE_ADMISSION", "off");
    w.set("TMPDIR", w.scratch.path().to_str().unwrap());
    assert!(w.run(&["demo"]).ok().ends_with("Every step had the right outcome.\n"));
    assert_eq!((fs::read_dir(&w.scratch).unwrap().count(), w.proxy.asked()), (0, vec![]));
}

#[test]
fn the_demo_can_stay_up_for_the_requests_that_it_prints() {
    let w = World::new(false);
    w.set("TMPDIR", w.scratch.path().to_str().unwrap());
    let mut demo = w.command(&[BINARY, "demo", "--keep"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines().map(Result::unwrap);
    let curls: Vec<_> = lines.by_ref().filter(|line| line.starts_with("curl")).take(3).collect();
    let replies = curls.iter().map(|curl| {
        let [_, header, url, body, _] = curl.split('\'').collect::<Vec<_>>()[..] else {
            panic!("{curl}")
        };
        let (address, path) =
            url.trim_start_matches(" http://").trim_end_matches(" -d ").split_once('/').unwrap();
        let request = format!(
            "POST /{path} HTTP/1.1\r\n{header}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        Connection::open(address.parse().unwrap())
            .unwrap()
            .exchange(request.as_bytes())
            .unwrap()
            .status
    });
    let statuses: Vec<_> = replies.collect();
    demo.kill().unwrap();
    demo.wait().unwrap();
    assert_eq!(statuses, [200; 3]);
}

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
