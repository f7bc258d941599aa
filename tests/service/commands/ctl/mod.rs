//! These are the tests of `ctl` and the control socket.

mod pause_and_stop;
mod protocol;
mod status;
mod workers;
