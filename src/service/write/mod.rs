//! A write: pass the gate, lock what the rule depends on, call the rule, sign, append.

mod files;
mod lock_key;
mod retry;
mod transaction;
mod uploads;

use std::{sync::Arc, time::Instant};

pub use files::Chunks;
pub use lock_key::LockKey;
pub use retry::Retry;
pub use transaction::Written;
pub use uploads::Uploads;

use super::Service;
use crate::{
    activity::{Action, CellHash, Event, EventKind, Relation, TextHash, canonical},
    error::{Error, Result},
    fields::{Fields, required},
    identity::{Caller, Digest},
    limits::OBJECT_BYTES,
    query::View,
    reduce::Span,
    rules::{
        self, Authorized, Dismissal, Effect, Upload,
        command::{Command, Dismiss, Publish, Revoke, Share},
    },
};
use transaction::WriteTransaction;

pub struct Answer {
    pub written: Written,
    /// If the write is a correction, the addresses that have only an earlier version.
    pub stale: Vec<Arc<str>>,
}

/// What a command leads to.
enum Plan {
    Write(Box<Authorized>),
    /// This stored line has carried out the command already.
    Repeat(Span),
}

impl From<Authorized> for Plan {
    fn from(authorized: Authorized) -> Self {
        Self::Write(Box::new(authorized))
    }
}

impl Service {
    /// Do not drop this future early: it holds the locks that keep dependent writes apart.
    pub async fn write(
        &self,
        caller: Caller,
        command: Command,
        retry: Option<Retry>,
    ) -> Result<Answer> {
        let member = caller.member.clone();
        let is_keyed = retry.is_some();
        let begun = self.begin(caller, &command, retry).await;
        // Even a refused publish takes ownership of its upload, so that nobody else can name it. A
        // retry does not: its first try took an upload, and the next upload may be another
        // member's.
        if let Command::Publish(Publish { object: Some(object), .. }) = &command
            && let Some(digest) = Digest::parse(&object.0.blob)
        {
            let is_retry = match &begun {
                Ok((_, first)) => first.is_some(),
                Err(Error::Refused(_)) => false,
                Err(_) => {
                    is_keyed && self.recent_uploads.is_owned_by(digest, &member, Instant::now())
                }
            };
            if !is_retry {
                self.recent_uploads.assign(digest, &member, Instant::now());
            }
        }
        let (mut transaction, first) = begun?;
        let written = match first {
            Some(first) => first,
            None => transaction.carry_out(command).await?,
        };
        Ok(Answer { stale: transaction.stale(&written.event).await?, written })
    }

    /// Begins the transaction. Also returns the line that the retry's key has written already, if
    /// any.
    async fn begin(
        &self,
        caller: Caller,
        command: &Command,
        retry: Option<Retry>,
    ) -> Result<(WriteTransaction<'_>, Option<Written>)> {
        let mut transaction = WriteTransaction::begin(self, caller).await?;
        let first = match retry {
            Some(retry) => transaction.recall(retry, command).await?,
            None => None,
        };
        Ok((transaction, first))
    }
}

impl WriteTransaction<'_> {
    async fn carry_out(&mut self, command: Command) -> Result<Written> {
        let block = if let Command::Block(it) = &command { Some(it.clone()) } else { None };
        let outcome = match self.plan(command).await? {
            Plan::Write(authorized) => self.commit(*authorized).await,
            Plan::Repeat(span) => {
                let (line, activity) = self.read(span).await?;
                Ok(Written { line, event: activity.into() })
            }
        };
        match (outcome, block) {
            (Err(refusal), Some(block)) if refusal.is_for_lack_of_room() => {
                // Only now is the proxy asked, so that no other block depends on it.
                let Ok(roll) = Box::pin(self.service.membership.members(&self.caller.member)).await
                else {
                    return Err(refusal);
                };
                let block = self
                    .rule(|view| rules::block_of_a_member(view, &block, |it| roll.contains(it)))
                    .await?;
                if block.effect() == Effect::Narrows {
                    self.commit(block).await
                } else {
                    Err(refusal)
                }
            }
            (outcome, _) => outcome,
        }
    }

    async fn stale(&self, event: &Event) -> Result<Vec<Arc<str>>> {
        let may_correct = match event.kind {
            EventKind::Wrote { action: Action::Updated, .. } => true,
            // A Create has no live version before it, unless the human's agent wrote that.
            EventKind::Wrote { action: Action::Published, .. } => self.caller.is_human(),
            _ => false,
        };
        if !may_correct {
            return Ok(Vec::new());
        }
        // The line is on disk, so the write must not fail because the tenant is folded again.
        let index = match self.tenant.index().await {
            Ok(index) => index,
            Err(_) => self.service.store.tenant(&self.tenant.id).await?.index().await?,
        };
        let post = View::new(&index, &self.caller).post_by_activity(&event.id);
        Ok(post.map(|post| post.stale_when_written()).unwrap_or_default())
    }

    async fn plan(&mut self, command: Command) -> Result<Plan> {
        let authorized = match command {
            Command::Publish(it) => self.publish(it).await,
            Command::Share(it) if it.undo => return self.unshare(&it).await,
            Command::Share(it) => {
                let target = vec![required("target", &it.target)?.to_owned()];
                let to = self.gate(it.licences(), target).await?;
                let id = &it.object_id;
                self.rule_on(|view| view.post_by_object(id), |view| rules::share(view, id, to))
                    .await
            }
            Command::Announce(it) => {
                let to = self.gate(it.licences(), it.to.checked()?).await?;
                let id = &it.object_id;
                self.rule_on(|view| view.post_by_object(id), |view| rules::announce(view, id, to))
                    .await
            }
            Command::React(it) => {
                if self.view(|view| view.post(&it.r#ref).is_none()).await? {
                    self.lock(LockKey::ObjectId(TextHash::of(&it.r#ref))).await;
                }
                self.rule(|view| rules::react(view, &it)).await
            }
            Command::Admit(it) => self.rule(|view| rules::admit(view, &it)).await,
            Command::Dismiss(it) => self.dismiss(it).await,
            Command::Decide(it) => {
                let id = &it.activity_id;
                self.rule_on(
                    |view| rules::post_to_decide(view, id),
                    |view| rules::decide(view, &it),
                )
                .await
            }
            Command::Revoke(it) => self.revoke(&it).await,
            Command::Follow(it) => {
                self.rule(|view| rules::relate(view, Relation::Follow, &it)).await
            }
            Command::Block(it) => self.rule(|view| rules::relate(view, Relation::Block, &it)).await,
        };
        authorized.map(Plan::from)
    }

    async fn unshare(&mut self, command: &Share) -> Result<Plan> {
        let plan = |view: View| match rules::repeated_unshare(view, command) {
            Some(earlier) => Ok(Plan::Repeat(earlier)),
            None => rules::unshare(view, command).map(Plan::from),
        };
        self.rule_on(|view| view.post_by_object(&command.object_id), plan).await
    }

    async fn revoke(&mut self, command: &Revoke) -> Result<Authorized> {
        let id = &command.object_id;
        if self.view(|view| view.post(id).is_some()).await? {
            return self.rule_on(|view| view.post(id), |view| rules::revoke(view, command)).await;
        }
        self.lock_own_cell(CellHash::of(&command.cell)).await;
        self.lock(LockKey::ObjectId(TextHash::of(id))).await;
        self.rule(|view| rules::revoke(view, command)).await
    }

    async fn publish(&mut self, command: Publish) -> Result<Authorized> {
        let to = self.gate(command.licences(), command.to.checked()?).await?;
        let object = command.object.map(|Fields(object)| object);
        let service = self.service;
        let is_own =
            |it| service.recent_uploads.is_owned_by(it, &self.caller.member, Instant::now());
        let digest = object.as_ref().and_then(|object| Digest::parse(&object.blob));
        let upload = if digest.is_some_and(is_own) { Upload::Own } else { Upload::NotOwn };
        let id = self.id.minted_object_id();
        let mut post = self.rule(|view| rules::compose(view, object, id, upload)).await?;
        if let Some(digest) = post.file() {
            self.lock_file(digest).await;
            let store = service.store.clone();
            let size =
                service.store.writing_threads.run(self.requester, move || store.pin_blob(digest));
            post = post.with_file_size(size.await?)?;
        }
        let check_size = post.object().content.len();
        let post = (service.compute(self.requester, check_size, move || {
            // An eighth of the limit fits however it is escaped, and the other fields are bounded.
            let fits =
                check_size < OBJECT_BYTES / 8 || canonical::fits(post.object(), OBJECT_BYTES);
            fits.then_some(post)
                .ok_or(Error::TooLarge { what: "the object", limit: OBJECT_BYTES as u64 })
        }))
        .await?;

        self.lock_own_cell(CellHash::of(&post.object().cell)).await;
        if let Some(id) = post.chosen_id() {
            self.lock(LockKey::ObjectId(TextHash::of(id))).await;
        }
        self.rule(|view| rules::publish(view, post, to)).await
    }

    /// Writes all dismissals but the last, which answers the request. So a retry key is used up
    /// only once they are all on disk.
    async fn dismiss(&mut self, command: Dismiss) -> Result<Authorized> {
        let actor = match self.rule(|view| rules::dismissal(view, &command)).await? {
            Dismissal::One(post) => return self.rule(|view| rules::dismiss(view, post)).await,
            Dismissal::AllFrom(actor) => actor,
        };
        let mut cursor = None;
        let mut last = None;
        loop {
            let mut step =
                self.view(|view| rules::dismiss_all(view, &actor, cursor.as_ref())).await?;
            step.entries.splice(..0, last.take());
            last = step.entries.pop();
            self.commit_extra(step.entries).await?;
            let Some(resume) = step.resume else { break };
            cursor = Some(resume);
            tokio::task::yield_now().await;
        }
        last.ok_or_else(|| {
            Error::invalid("nothing to dismiss: nothing from that actor is held for you")
        })
    }
}
