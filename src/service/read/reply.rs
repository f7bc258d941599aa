//! A reply of `timeline` that is serialised at once. A page is instead written entry by entry.

use std::sync::Arc;

use serde::Serialize;

use super::entry::Entry;

/// Empty fields are left out.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    #[serde(skip_serializing_if = "str::is_empty")]
    pub hint: &'static str,
    pub reading: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub note: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<Entry>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<Entry>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<Entry>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub follows: Vec<Arc<str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<Arc<str>>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub next: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub next_reading: String,
}
