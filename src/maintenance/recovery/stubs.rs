//! The lines that a merge has to make itself: stubs that were lost, and tombstones.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    io,
};

use super::{
    Side,
    erasures::Erasures,
    merge::{Merged, Piece},
};
use crate::{
    activity::{
        Activity, ActivityId, Intent, Renaming, Stamp, StandIn, Suspicion, canonical, signed_line,
    },
    identity::Digest,
    maintenance::{Report, scan::State},
    random,
    store::{actors::key_path, ledger::Erased},
};

/// An author and a cell.
type SlotName = (String, String);

/// A slot's lines in one log, up to some point.
#[derive(Default)]
struct Slot {
    /// The time and id of its oldest version, and the time and object id of its newest.
    oldest: Option<(Stamp, ActivityId)>,
    newest: Option<(Stamp, String)>,
    addresses: BTreeSet<String>,
    is_live: bool,
}

#[derive(Default)]
struct Slots {
    by_name: HashMap<SlotName, Slot>,
    /// By either id of each version.
    by_id: HashMap<String, SlotName>,
}

impl Slots {
    fn add(&mut self, activity: &Activity) {
        let Some(object) = activity.object() else { return };
        let name = self.name_of(activity);
        let slot = self.by_name.entry(name.clone()).or_default();
        slot.is_live = activity.is_version();
        if activity.is_version() {
            slot.oldest = slot.oldest.take().into_iter().chain([activity.stamp_and_id()]).min();
            slot.newest = slot.newest.take().max(Some((activity.stamp(), object.id.clone())));
            slot.addresses.extend(activity.addresses().map(String::from));
            self.by_id.extend([&*object.id, activity.id()].map(|id| (id.to_owned(), name.clone())));
        }
    }

    /// A Delete belongs to the slot of the post that it names.
    fn name_of(&self, activity: &Activity) -> SlotName {
        let named = self.by_id.get(activity.subject()).filter(|_| !activity.is_version());
        let cell = || activity.object().map(|it| it.cell.clone()).unwrap_or_default();
        named.cloned().unwrap_or_else(|| (activity.actor().to_owned(), cell()))
    }

    /// A Delete just after a live slot's newest version.
    fn tombstone(&self, name: &SlotName) -> io::Result<Option<Activity>> {
        let Some(Slot { newest: Some((stamp, object_id)), addresses, is_live: true, .. }) =
            self.by_name.get(name)
        else {
            return Ok(None);
        };
        let intent = Intent::Revoke {
            object_id: object_id.clone(),
            cell: name.1.clone(),
            to: addresses.iter().cloned().collect(),
        };
        Ok(Some(Activity::new(
            &random::activity_id()?,
            name.0.clone(),
            stamp.after(Some(*stamp)),
            intent,
        )))
    }
}

impl Merged<'_> {
    fn activity(&self, at: usize) -> io::Result<Option<Activity>> {
        let piece = &self.pieces[at];
        (self.state(piece) == State::Sound).then(|| self.parse(&self.bytes(piece)?)).transpose()
    }

    fn slots(&self) -> io::Result<Slots> {
        let mut slots = Slots::default();
        for at in 0..self.pieces.len() {
            self.activity(at)?.iter().for_each(|activity| slots.add(activity));
        }
        Ok(slots)
    }

    /// It stays unsigned only if neither side has its author's key.
    fn sign(&self, mut activity: Activity) -> io::Result<Piece> {
        let (path, mut key) = (key_path(activity.actor()), None);
        for files in self.files.0 {
            key = key.or(files.folder.read(&path)?.and_then(|it| files.parse_key(&path, &it)));
        }
        let line = match key {
            Some(key) => signed_line(&mut activity, &key)?,
            None => canonical::encode(&activity.without_signature())?,
        };
        Ok(Piece::New(self.files[Side::Store].codec(&self.path).encode(&line)?.into_owned()))
    }
}

/// One side has erased these lines and then lost their stubs, and the other side has the old text.
pub fn erase_again(merged: &mut Merged, places: &[usize], erasures: &Erasures) -> io::Result<()> {
    // A stand-in cell comes from the oldest line of its slot, so it is looked for on the unerased side.
    let mut before = Slots::default();
    for side in
        Side::BOTH.into_iter().filter(|it| erasures.erased_by_own[it.other()].has_log(&merged.path))
    {
        for place in 0..merged.logs[side].lines.len() {
            if merged.logs[side].lines[place].state == State::Sound {
                before.add(&merged.activity_at(side, place)?);
            }
        }
    }
    let cells: HashSet<_> = merged.slots()?.by_name.into_keys().map(|(_, cell)| cell).collect();
    // Only an erasure by date can leave a cell its name.
    let whole = erasures.own.0.iter().flatten().filter(|it| !it.what.contains("-before "));
    let erased_whole = Erased::by(whole);

    let mut renamed = BTreeSet::new();
    for &at in places {
        let Some(activity) = merged.activity(at)? else { continue };
        merged.erased_files.extend(activity.object().and_then(|it| Digest::parse(&it.blob)));
        let name = before.name_of(&activity);
        let oldest = before.by_name.get(&name).and_then(|it| it.oldest.clone());
        let stand_in = StandIn::for_line(oldest.map_or(activity.stamp_and_id().1, |(_, id)| id));
        let is_whole = erased_whole.has_line(&merged.path, at as u64 + 1)
            || !activity.is_version()
            || cells.contains(&stand_in.cell());
        let is_post = |id: &str| before.by_id.contains_key(id);
        let stub = if activity.object().is_some() {
            let object_id =
                (!is_post(activity.subject())).then(|| StandIn::for_line(activity.id()));
            activity.without_content(Renaming { cell: is_whole.then_some(stand_in), object_id })
        } else {
            activity.without_free_text(is_post)
        };
        renamed.extend((is_whole && stub.is_version()).then(|| (name.0, stand_in.cell())));
        merged.pieces[at] = merged.sign(stub)?;
    }
    let after = merged.slots()?;
    for name in renamed {
        let tombstone = after.tombstone(&name)?.map(|it| merged.sign(it)).transpose()?;
        merged.pieces.extend(tombstone);
    }
    Ok(())
}

/// Gives up the lines that neither side has whole. A post that such a line may have taken back is
/// revoked in its place, since emptying the line would show that post again.
pub fn drop_damaged(merged: &mut Merged, report: &Report) -> io::Result<()> {
    let is_damaged = |merged: &Merged, at| merged.state(&merged.pieces[at]) == State::Damaged;
    let Some(last) = (0..merged.pieces.len()).rfind(|at| is_damaged(merged, *at)) else {
        return Ok(());
    };
    let (codec, mut slots) = (merged.files[Side::Store].codec(&merged.path), Slots::default());
    let mut revokes = Vec::new();
    for at in 0..=last {
        if !is_damaged(merged, at) {
            merged.activity(at)?.iter().for_each(|activity| slots.add(activity));
            continue;
        }
        let suspicion = Suspicion::of(&codec.salvage(&merged.bytes(&merged.pieces[at])?));
        let names: BTreeSet<_> =
            suspicion.posts.iter().filter_map(|id| slots.by_id.get(id).cloned()).collect();
        report.note(&merged.path, at as u64 + 1, "was given up");
        for name in names {
            let Some(tombstone) = slots.tombstone(&name)? else { continue };
            report.note(
                &merged.path,
                at as u64 + 1,
                "may have taken a post back, so that post was revoked",
            );
            slots.add(&tombstone);
            revokes.push(merged.sign(tombstone)?);
        }
        merged.pieces[at] = Piece::New(Vec::new());
    }
    merged.pieces.extend(revokes);
    Ok(())
}
