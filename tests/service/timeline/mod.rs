//! These are the tests of the `timeline` route.

mod agent_tool;
mod paging_and_filters;
mod post_by_id;
mod typed_input;
