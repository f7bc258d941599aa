//! One write in progress, and the steps that all verbs share.

use std::{io, sync::Arc};

use tokio::sync::{OwnedMutexGuard, OwnedRwLockReadGuard};

use super::{LockKey, Service};
use crate::{
    activity::{Activity, ActivityId, CellHash, Event, Stamp, TextHash},
    clock,
    error::{Error, Refusal, Result},
    identity::{Address, Caller, Digest, Kind},
    limits::{SIGNATURE_WEIGHT, WRITTEN_LINE_BYTES},
    query::{Post, View},
    random,
    reach::{self, Cleared, Licences},
    reduce::{ShardNo, Span},
    rules::{self, Authorized, Effect},
    signing::Signed,
    store::{Tenant, Writing},
    sync::{Permit, Requester},
};

/// A line that is on disk, and what it means.
pub struct Written {
    pub line: Vec<u8>,
    pub event: Event,
}

pub struct WriteTransaction<'a> {
    pub service: &'a Service,
    pub tenant: Arc<Tenant>,
    pub caller: Caller,
    pub requester: Requester,
    /// The id of the line that answers the request.
    pub id: ActivityId,
    /// The locks are held until the write is synced and in the index.
    locks: Vec<OwnedMutexGuard<()>>,
    /// The file that the line names.
    file: Option<Digest>,
    _admitted: (Writing, Permit, OwnedRwLockReadGuard<()>),
}

impl<'a> WriteTransaction<'a> {
    pub async fn begin(service: &'a Service, caller: Caller) -> Result<Self> {
        let store = &service.store;
        let requester = Requester::of(&caller.member);
        let _admitted = (
            store.begin_writing(&caller.member.tenant).await?,
            service.writes.take(requester, 1).await?,
            store.pause.enter()?,
        );
        let tenant = store.tenant(&caller.member.tenant).await?;
        Ok(Self {
            service,
            tenant,
            caller,
            requester,
            id: random::activity_id()?,
            locks: Vec::new(),
            file: None,
            _admitted,
        })
    }

    pub async fn view<T>(&self, look: impl FnOnce(View) -> T) -> Result<T> {
        Ok(look(View::new(&*self.tenant.index().await?, &self.caller)))
    }

    pub async fn rule<T>(
        &self,
        rule: impl FnOnce(View) -> std::result::Result<T, Refusal>,
    ) -> Result<T> {
        Ok(self.view(rule).await??)
    }

    /// Calls a rule with a post's cell locked, so that no revoke, share or decision can come
    /// between its checks and the sync.
    pub async fn rule_on<T>(
        &mut self,
        post: impl Fn(View) -> Option<Post>,
        rule: impl FnOnce(View) -> std::result::Result<T, Refusal>,
    ) -> Result<T> {
        let subject = {
            let index = self.tenant.index().await?;
            let view = View::new(&index, &self.caller);
            let Some(post) = post(view) else { return Ok(rule(view)?) };
            LockKey::Cell { owner: post.owner(), cell: post.cell().normal }
        };
        self.lock(subject).await;
        self.rule(rule).await
    }

    pub async fn gate(&self, licences: Licences, to: Vec<String>) -> Result<Cleared> {
        let member = &self.caller.member;
        // Most writes never ask the proxy, and boxing keeps this large future out of theirs.
        let members = async { Box::pin(self.service.membership.members(member)).await };
        reach::gate(member, licences, to, members).await
    }

    pub async fn lock(&mut self, subject: LockKey) {
        let key = (self.caller.member.tenant.clone(), subject);
        self.locks.push(self.service.locks.lock(key).await);
    }

    /// Locks a file against erasure. Call it before taking any [`LockKey`] but `Retry`.
    pub async fn lock_file(&mut self, digest: Digest) {
        self.locks.push(self.service.store.blob_locks.lock(digest).await);
        self.file = Some(digest);
    }

    pub async fn lock_own_cell(&mut self, cell: CellHash) {
        let member = &self.caller.member;
        let owner = [
            Address::Subscription(member.subscription.as_str()).text(),
            member.actor(Kind::Person),
        ];
        self.lock(LockKey::Cell { owner: owner.map(TextHash::of), cell: cell.normal }).await;
    }

    /// A stored line, and its fields.
    pub async fn read(&self, span: Span) -> Result<(Vec<u8>, Activity)> {
        let tenant = self.tenant.clone();
        let read = move || {
            let line = tenant.reader().line(span, std::iter::empty())?.trim_ascii().to_vec();
            let activity = Activity::parse(&line).map_err(io::Error::other)?;
            Ok((line, activity))
        };
        self.service.store.writing_threads.run(self.requester, read).await
    }

    /// Signs and appends the line that answers the request.
    pub async fn commit(&mut self, mut write: Authorized) -> Result<Written> {
        if let Some(span) = write.copies_names_from() {
            write.copy_names(self.read(span).await?.1.into_shown().1);
        }
        let now = clock::now();
        let mut writes = Vec::with_capacity(2);
        let acceptance = write.acceptance(&self.id, now);
        writes.push((self.id.clone(), write));
        if let Some(acceptance) = acceptance {
            writes.push((random::activity_id()?, acceptance));
        }
        let first = self.append(writes, now).await?.into_iter().next();
        let (line, event) =
            first.ok_or_else(|| io::Error::other("the log lost a line"))?.into_parts();
        Ok(Written { line, event })
    }

    /// Signs and appends lines that the reply does not show.
    pub async fn commit_extra(&mut self, writes: Vec<Authorized>) -> Result<()> {
        let writes = writes.into_iter().map(|write| Ok((random::activity_id()?, write)));
        self.append(writes.collect::<io::Result<_>>()?, clock::now()).await.map(drop)
    }

    /// Signs lines, and appends them to one shard in one write.
    async fn append(
        &mut self,
        writes: Vec<(ActivityId, Authorized)>,
        now: Stamp,
    ) -> Result<Vec<Signed>> {
        let Some((shard, effect)) = writes.first().map(|(_, it)| (it.shard(), it.effect())) else {
            return Ok(Vec::new());
        };
        let key =
            self.service.store.key(&self.tenant, &self.caller.member, self.caller.kind).await?;
        let weight = writes.iter().map(|(_, write)| write.weight() + SIGNATURE_WEIGHT).sum();
        let sign = move || {
            let signed = writes.into_iter().map(|(id, write)| Signed::new(write, &id, now, &key));
            Ok(signed.collect::<io::Result<Vec<_>>>()?)
        };
        let lines = self.service.compute(self.requester, weight, sign).await?;
        if lines.iter().any(|it| it.line().len() + 1 >= WRITTEN_LINE_BYTES) {
            return Err(Error::TooLarge { what: "the activity", limit: WRITTEN_LINE_BYTES as u64 });
        }
        let outcome = self.store(shard, effect, lines).await;
        let store = &self.service.store;
        let account = &self.caller.member.account;
        match &outcome {
            Ok(_) if effect == Effect::Adds => {
                self.tenant.set_full(account, false);
                self.file
                    .iter()
                    .for_each(|it| store.unnamed_uploads.remove(store.files.blob(*it).path()));
            }
            Err(error @ Error::Refused(_)) if error.is_for_lack_of_room() => {
                self.tenant.set_full(account, true)
            }
            _ => {}
        }
        outcome
    }

    async fn store(
        &mut self,
        shard: Option<ShardNo>,
        effect: Effect,
        lines: Vec<Signed>,
    ) -> Result<Vec<Signed>> {
        if let (Effect::Adds, Some(quota)) = (effect, self.service.member_quota_bytes) {
            self.lock(LockKey::Quota(self.caller.member.account.clone())).await;
            let store = &self.service.store;
            let stored =
                lines.iter().map(|it| (store.files.stored_len(it.line().len()) + 1, it.event()));
            self.rule(|view| rules::within_quota(view, stored, quota)).await?;
        }
        let shard = match shard {
            Some(shard) => shard,
            None => self.tenant.shard_of(&self.caller.member.subscription).await,
        };
        self.tenant.append(shard, lines).await
    }
}
