//! The service checks its settings and its store at boot, and names what it refuses.

use std::{
    fs,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    process::Command,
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
#[ignore = "needs root"]
fn a_store_that_cannot_be_written_is_refused_with_its_chown() {
    let w = World::new(false);
    fs::create_dir(&w.store).unwrap();
    fs::set_permissions(w.scratch.path(), fs::Permissions::from_mode(0o755)).unwrap();
    fs::copy(BINARY, w.beside("binary")).unwrap();
    let chown = format!("chown -R 10001:10001 {}", w.store.display());
    Ran::from(w.command(&[&w.beside("binary")]).uid(10001).gid(10001)).failed_with(&chown);
}
