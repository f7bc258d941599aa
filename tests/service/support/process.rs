//! These helpers watch the processes that a test starts.

use std::{
    fs,
    process::{Child, Command},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};

use super::eventually;

/// Waits until every thread of a process is asleep at one moment. The process has then done all
/// that it can with what it was sent. Only Linux shows this, so other systems get half a second.
pub fn wait_until_idle(pid: u32) {
    if !cfg!(target_os = "linux") {
        return thread::sleep(Duration::from_millis(500));
    }
    // The threads are read one by one, so it takes two equal readings to show that none ran
    // between.
    eventually("the service to be idle", || {
        let first = switches_if_asleep(pid)?;
        (switches_if_asleep(pid)? == first).then_some(())
    });
}

/// Returns how often each thread has left its core, or `None` if any has work to do.
fn switches_if_asleep(pid: u32) -> Option<Vec<String>> {
    let mut switches = Vec::new();
    for task in fs::read_dir(format!("/proc/{pid}/task")).unwrap() {
        let status = fs::read_to_string(task.ok()?.path().join("status")).ok()?;
        if !status.contains("State:\tS") {
            return None;
        }
        let counts = status.lines().filter(|line| line.contains("ctxt_switches"));
        switches.extend(counts.map(String::from));
    }
    Some(switches)
}

/// What a finished command left.
pub struct Ran {
    pub code: Option<i32>,
    pub said: String,
}

impl Ran {
    pub fn from(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        Self { code: output.status.code(), said }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.said);
        self.said
    }

    #[track_caller]
    pub fn failed_with(self, text: &str) -> String {
        assert!(
            self.code == Some(1) && self.said.contains(text),
            "{:?}, not {text:?}: {}",
            self.code,
            self.said
        );
        self.said
    }
}

/// A process that is killed when the test ends.
pub struct Running(pub Child);

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}
