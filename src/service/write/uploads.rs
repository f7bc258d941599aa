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
    by_digest: HashMap<Digest, Upload>,
    /// Every upload and claim, oldest first, so that they can be forgotten in turn.
    events: VecDeque<(Instant, Digest)>,
}

#[derive(Default)]
struct Upload {
    unclaimed: VecDeque<Instant>,
    claims: VecDeque<(Instant, Member)>,
}

impl Recent {
    fn forget_old(&mut self, now: Instant) -> &mut Self {
        while let Some(&(at, digest)) = self.events.front()
            && (now.duration_since(at) >= UPLOAD_MEMORY || self.events.len() > RECENT_UPLOADS)
        {
            self.events.pop_front();
            let Some(upload) = self.by_digest.get_mut(&digest) else { continue };
            while upload.unclaimed.pop_front_if(|since| *since <= at).is_some() {}
            while upload.claims.pop_front_if(|(since, _)| *since <= at).is_some() {}
            if upload.unclaimed.is_empty() && upload.claims.is_empty() {
                self.by_digest.remove(&digest);
            }
        }
        self
    }
}

impl Uploads {
    pub fn record(&self, digest: Digest, now: Instant) {
        let mut recent = self.0.lock();
        recent.forget_old(now).by_digest.entry(digest).or_default().unclaimed.push_back(now);
        recent.events.push_back((now, digest));
    }

    /// Takes one upload of these bytes, if one is unclaimed.
    pub fn claim(&self, digest: Digest, member: &Member, now: Instant) {
        let mut recent = self.0.lock();
        if let Some(upload) = recent.forget_old(now).by_digest.get_mut(&digest)
            && upload.unclaimed.pop_front().is_some()
        {
            upload.claims.push_back((now, member.clone()));
            recent.events.push_back((now, digest));
        }
    }

    pub fn is_claimed(&self, digest: Digest, member: &Member, now: Instant) -> bool {
        let mut recent = self.0.lock();
        let upload = recent.forget_old(now).by_digest.get(&digest);
        upload.is_some_and(|upload| upload.claims.iter().rev().any(|(_, by)| by == member))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::identity::Id;

    #[test]
    fn uploads_and_claims_are_each_remembered_for_ten_minutes() {
        let id = |text| Id::parse(text).unwrap();
        let member = |name| Member { tenant: id("t"), subscription: id("s"), account: id(name) };
        let (uploads, digest, start) = (Uploads::default(), Digest([7; 32]), Instant::now());
        let minute = |minutes: u64| start + Duration::from_secs(60 * minutes);
        uploads.record(digest, minute(0));
        uploads.record(digest, minute(0));
        uploads.claim(digest, &member("alice"), minute(9));
        uploads.claim(digest, &member("bob"), minute(10));
        assert!(!uploads.is_claimed(digest, &member("bob"), minute(10)));
        assert!(uploads.is_claimed(digest, &member("alice"), minute(18)));
        assert!(!uploads.is_claimed(digest, &member("alice"), minute(19)));
        assert!(uploads.0.lock().by_digest.is_empty());
    }
}
