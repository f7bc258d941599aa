//! Text as people type and look for it. Like the rest of the core, it is pure.

mod decode;
mod printable;
mod simplify;
mod words;

pub use decode::{GraphFields, decoded};
pub use printable::{printable, printable_json, steers};
pub use simplify::simplify;
pub use words::Words;
