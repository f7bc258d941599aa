//! Text as people type and look for it. Like the rest of the core, it is pure.

mod decode;
mod file;
mod printable;
mod simplify;
mod words;

pub use decode::{decoded, is_json};
pub use file::{EncodingGuess, FileMap};
pub use printable::{printable, printable_json, steers};
pub use simplify::{is_optional, simplify};
pub use words::Words;
