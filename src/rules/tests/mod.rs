//! Each verb's row, in the language of [`crate::kit`]. A statement with `at=0` shows the floor
//! under its line's time.

mod gate;
mod governing;
mod inbox;
mod posting;
mod reacting;
mod room;
mod sharing;
