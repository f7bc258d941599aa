//! These are the tests of the `search` route, beside the random ones in `histories`.

mod indexes;
mod results;
mod snippets;
