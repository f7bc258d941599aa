//! Who may name freshly uploaded bytes. An upload carries no identity, so each goes to the first
//! member whose publish names it.

use std::{
    collections::{HashMap, VecDeque},
    time::Instant,
};

use parking_lot::Mutex;

use crate::{
    identity::{Digest, Member},
    limits::{RECENT_UPLOADS, UPLOAD_MEMORY},
};

#[derive(Default)]
pub struct Uploads(Mutex<Recent>);

#[derive(Default)]
struct Recent {
    by_digest: HashMap<Digest, Uploaded>,
    /// Every upload and assignment, oldest first, which is the order in which they are forgotten.
    events: VecDeque<(Instant, Digest)>,
}

#[derive(Default)]
struct Uploaded {
    unowned: VecDeque<Instant>,
    owners: VecDeque<(Instant, Member)>,
}

impl Recent {
    fn forget_old(&mut self, now: Instant) -> &mut Self {
        while let Some(&(at, digest)) = self.events.front()
            && (now.duration_since(at) >= UPLOAD_MEMORY || self.events.len() > RECENT_UPLOADS)
        {
            self.events.pop_front();
            let Some(upload) = self.by_digest.get_mut(&digest) else { continue };
            while upload.unowned.pop_front_if(|since| *since <= at).is_some() {}
            while upload.owners.pop_front_if(|(since, _)| *since <= at).is_some() {}
            if upload.unowned.is_empty() && upload.owners.is_empty() {
                self.by_digest.remove(&digest);
            }
        }
        self
    }
}

impl Uploads {
    pub fn record(&self, digest: Digest, now: Instant) {
        let mut recent = self.0.lock();
        recent.forget_old(now).by_digest.entry(digest).or_default().unowned.push_back(now);
        recent.events.push_back((now, digest));
    }

    /// Gives the member one upload of these bytes, if one has no owner yet.
    pub fn assign(&self, digest: Digest, member: &Member, now: Instant) {
        let mut recent = self.0.lock();
        if let Some(upload) = recent.forget_old(now).by_digest.get_mut(&digest)
            && upload.unowned.pop_front().is_some()
        {
            upload.owners.push_back((now, member.clone()));
            recent.events.push_back((now, digest));
        }
    }

    pub fn is_owned_by(&self, digest: Digest, member: &Member, now: Instant) -> bool {
        let mut recent = self.0.lock();
        let upload = recent.forget_old(now).by_digest.get(&digest);
        upload.is_some_and(|upload| upload.owners.iter().rev().any(|(_, by)| by == member))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::identity::Id;

    #[test]
    fn uploads_and_their_owners_are_each_remembered_for_ten_minutes() {
        let id = |text| Id::parse(text).unwrap();
        let member = |name| Member { tenant: id("t"), subscription: id("s"), account: id(name) };
        let uploads = Uploads::default();
        let digest = Digest([7; 32]);
        let start = Instant::now();
        let minute = |minutes: u64| start + Duration::from_secs(60 * minutes);
        uploads.record(digest, minute(0));
        uploads.record(digest, minute(0));
        uploads.assign(digest, &member("alice"), minute(9));
        uploads.assign(digest, &member("bob"), minute(10));
        assert!(!uploads.is_owned_by(digest, &member("bob"), minute(10)));
        assert!(uploads.is_owned_by(digest, &member("alice"), minute(18)));
        assert!(!uploads.is_owned_by(digest, &member("alice"), minute(19)));
        assert!(uploads.0.lock().by_digest.is_empty());
    }
}
