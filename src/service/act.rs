//! One write in progress, and the steps that all verbs share.

use std::{io, sync::Arc};

use tokio::sync::OwnedMutexGuard;

use super::{Service, compute, draft::Draft};
use crate::{
    activity::{Activity, ActivityId, Record, RetryTag, Signed, Stamp, Verb},
    error::{Error, Result},
    identity::{Caller, Id, Kind, Member},
    limits::WRITTEN_LINE_BYTES,
    reach::{self, Cleared, Licences},
    reduce::{Key, Span},
    store::{Tenant, blocking},
    visibility::View,
};

/// What two writes may both depend on. They are locked in this order, so no two wait for each other.
#[derive(PartialEq, Eq, Hash)]
pub enum Subject {
    Retry(Member, RetryTag),
    /// The slots of one member's two actors on a cell, with their posts' shares.
    Cell {
        subscription: Id,
        person: Key,
        cell: Key,
    },
    ObjectId(Key),
}

pub struct Act<'a> {
    pub service: &'a Service,
    pub tenant: Arc<Tenant>,
    pub caller: Caller,
    pub id: ActivityId,
    /// Held until the write is synced and in the index.
    locks: Vec<OwnedMutexGuard<()>>,
}

impl<'a> Act<'a> {
    pub async fn begin(service: &'a Service, caller: Caller) -> Result<Self> {
        let tenant = service.store.tenant(&caller.member.tenant).await?;
        Ok(Self { service, tenant, caller, id: ActivityId::random()?, locks: Vec::new() })
    }

    pub async fn view<T>(&self, look: impl FnOnce(View) -> T) -> T {
        look(View::new(&*self.tenant.index().await, &self.caller))
    }

    pub fn require_human(&self, otherwise: &'static str) -> Result<()> {
        if self.caller.is_human() { Ok(()) } else { Err(Error::Forbidden(otherwise)) }
    }

    pub async fn gate(&self, licences: Licences, to: Vec<String>) -> Result<Cleared> {
        let member = &self.caller.member;
        // Boxed, because most writes never ask and should not carry room for it.
        let roll = async { Box::pin(self.service.membership.roll(member)).await };
        reach::gate(member, licences, to, roll).await
    }

    pub async fn lock(&mut self, subject: Subject) {
        let key = (self.caller.member.tenant.clone(), subject);
        self.locks.push(self.service.locks.lock(key).await);
    }

    pub async fn lock_cell(&mut self, person: Key, cell: Key) {
        let subscription = self.caller.member.subscription.clone();
        self.lock(Subject::Cell { subscription, person, cell }).await;
    }

    pub async fn lock_own_cell(&mut self, cell: Key) {
        self.lock_cell(Key::of(&self.caller.member.actor(Kind::Person)), cell).await;
    }

    pub async fn read(&self, span: Span) -> Result<Activity> {
        let tenant = self.tenant.clone();
        let damaged = || io::Error::other("a line that this write needs is damaged");
        Ok(blocking(move || tenant.reader().read(span)?.ok_or_else(damaged)).await?)
    }

    /// A post to a group is accepted at source, in the same write.
    fn activities(&self, draft: Draft) -> io::Result<Vec<Activity>> {
        let first = draft.into_activity(&self.id, self.caller.actor(), Stamp::now());
        let (Verb::Create | Verb::Update, Some(group)) = (first.verb, first.first_group()) else {
            return Ok(vec![first]);
        };
        let accept = Draft::decision(&first.id, group, true).after(Some(first.published.stamp()));
        let accept =
            accept.into_activity(&ActivityId::random()?, first.actor.clone(), Stamp::now());
        Ok(vec![first, accept])
    }

    /// Signs and appends.
    pub async fn commit(&self, draft: Draft) -> Result<Record> {
        let Caller { member, kind } = &self.caller;
        let key = self.service.store.key(&self.tenant, member, *kind).await?;
        let activities = self.activities(draft)?;
        let bytes = activities.iter().flat_map(|it| &it.object).map(|it| it.content.len()).sum();
        let sign = move || {
            let signed = activities.into_iter().map(|activity| Signed::new(activity, &key));
            Ok(signed.collect::<io::Result<Vec<_>>>()?)
        };
        let records = compute(bytes, sign).await?;
        if records.iter().any(|record| record.line().len() + 1 >= WRITTEN_LINE_BYTES) {
            return Err(Error::TooLarge { what: "the activity", limit: WRITTEN_LINE_BYTES as u64 });
        }
        let written = self.tenant.append(&member.subscription, records).await?.into_iter().next();
        Ok(written.ok_or_else(|| io::Error::other("the log lost a record"))?.into_record())
    }
}
