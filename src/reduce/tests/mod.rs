//! The fold, in the language of [`crate::kit`]: above all of lines that no rule would write.

mod facts;
mod lines;
mod old_logs;
