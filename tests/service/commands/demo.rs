//! `demo` tells its story on a store of its own.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::Stdio,
};

use crate::support::*;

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
