//! These helpers watch the processes that a test starts.

use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};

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
