//! How much one member may store: their quota, and their share of the disk.

use crate::{activity::Event, error::Refusal, query::View, reduce::size_on_disk};

/// For a write that adds. `lines` has the stored length and the meaning of each of its lines.
pub fn within_quota<'a>(
    view: View,
    lines: impl Iterator<Item = (u64, &'a Event)>,
    quota: u64,
) -> Result<(), Refusal> {
    let new_file = |event: &Event| event.file().filter(|(it, _)| !view.has_stored_file(*it));
    let file_bytes = |event| new_file(event).map_or(0, |(_, size)| size_on_disk(size));
    let adds = lines.map(|(len, event)| len + file_bytes(event)).sum();
    match view.stored_bytes() {
        used if used.saturating_add(adds) > quota => Err(Refusal::OverQuota { adds, used, quota }),
        _ => Ok(()),
    }
}

/// In no one tenant may a member hold more than would stay free, which is half of what there is.
pub fn within_share(
    would_hold: u64,
    would_stay_free: u64,
    unit: &'static str,
) -> Result<(), Refusal> {
    if would_hold > would_stay_free { Err(Refusal::OverShare { would_hold, unit }) } else { Ok(()) }
}
