//! SIGTERM and SIGINT end the service cleanly, and a command at once.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::Stdio,
};

use rustix::process::Signal;

use crate::support::*;

#[test]
fn a_signal_finishes_the_writes_in_flight_and_leaves_no_draft() {
    let w = World::started(false);
    let [alice, bob, ..] = w.people();
    let mut upload = stalled_upload(&w);
    let _idle = w.connect();
    let mut write = w.connect();
    let answer = w.proxy.hold_next_answer();
    write.send(&alice.request("publish", Caller::note("c", "", &[&bob.id]))).unwrap();
    eventually("both to be under way", || w.proxy.asked().pop().filter(|_| drafts(&w) == 1));
    w.signal(Signal::TERM);
    eventually("the shutdown to begin", || w.logged("shutting down").pop());
    wait_until_idle(w.pid());
    // From this byte on, the upload may be silent for as long as a whole shutdown may take.
    upload.send(&[7]).unwrap();
    drop(answer);
    write.reply().unwrap().ok();
    assert!(w.exit_status().success());
    assert!(upload.reply().is_err(), "the shutdown waited for the upload to time out");
    assert_eq!((drafts(&w), w.log().len()), (0, 1));
    assert!(!fs::exists(w.store.join("control/socket")).unwrap());

    w.start();
    w.signal(Signal::INT);
    assert!(w.exit_status().success());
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
