//! How much one member may store in a tenant.

use crate::{
    activity::{Event, EventKind},
    error::Refusal,
    query::View,
};

/// For a write that adds. `lines` has the stored length and the meaning of each of its lines.
pub fn within_quota<'a>(
    view: View,
    lines: impl Iterator<Item = (u64, &'a Event)>,
    quota: u64,
) -> Result<(), Refusal> {
    let new_file = |event: &Event| match &event.kind {
        EventKind::Wrote { object, .. } => object.file.filter(|(it, _)| !view.has_stored_file(*it)),
        _ => None,
    };
    let adds = lines.map(|(len, event)| len + new_file(event).map_or(0, |(_, size)| size)).sum();
    match view.stored_bytes() {
        used if used.saturating_add(adds) > quota => Err(Refusal::OverQuota { adds, used, quota }),
        _ => Ok(()),
    }
}
