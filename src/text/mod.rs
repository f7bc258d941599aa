//! Text as people type and look for it. Like the rest of the core, it is pure.

mod decode;
mod fold;
mod words;

pub use decode::{GraphFields, decoded};
pub use fold::fold;
pub use words::Words;
