//! The question to the proxy: who is in this subscription? The answer is never cached.

use std::{collections::HashSet, io, sync::Arc};

use bytes::Bytes;
use hyper::{Method, StatusCode};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{
    activity::nullable,
    clock,
    error::{Error, Result, bail},
    identity::Member,
    limits::STALL,
    metrics::Metrics,
    net::Client,
    sync::{Budget, Requester},
};

pub const ROUTE: &str = "/v1/mangrove/subscription-members";

#[derive(Deserialize)]
struct MemberList {
    /// The proxy sends `null` for an empty list. A reply without the field is no answer.
    #[serde(rename = "accIds", deserialize_with = "nullable")]
    accounts: HashSet<String>,
}

#[derive(Clone, Serialize)]
pub struct LastQuestion {
    at: String,
    ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub struct Membership {
    proxy: Client,
    questions: Budget,
    metrics: Arc<Metrics>,
    last: Mutex<Option<LastQuestion>>,
}

impl Membership {
    pub fn new(proxy: Client, questions: usize, metrics: Arc<Metrics>) -> Self {
        let questions = Budget::new("membership questions", questions);
        Self { proxy, questions, metrics, last: Mutex::new(None) }
    }

    /// The accounts of the member's subscription. Any failure fails closed.
    pub async fn members(&self, member: &Member) -> Result<HashSet<String>> {
        let _turn = self.questions.take(Requester::of(member), 1).await?;
        let silence = |_| Err(io::Error::other("the proxy did not answer in time"));
        let members = tokio::time::timeout(STALL, self.ask(member)).await.unwrap_or_else(silence);
        let error = members.as_ref().err().map(io::Error::to_string);
        *self.last.lock() =
            Some(LastQuestion { at: clock::now().coarse(), ok: error.is_none(), error });
        self.metrics.membership_failures.inc_by(u64::from(members.is_err()));
        members.map_err(Error::Membership)
    }

    async fn ask(&self, member: &Member) -> io::Result<HashSet<String>> {
        // An id has no character that a URL would need escaped.
        let path =
            format!("{ROUTE}?tenant_id={}&subs_acc_id={}", member.tenant, member.subscription);
        let (status, body) =
            self.proxy.send(Requester::of(member), Method::GET, &path, Bytes::new()).await?;
        if status != StatusCode::OK {
            bail!("the proxy answered {status}");
        }
        match serde_json::from_slice::<MemberList>(&body) {
            Ok(reply) if body.trim_ascii_start().starts_with(b"{") => Ok(reply.accounts),
            _ => bail!("the proxy's reply is not a list of members"),
        }
    }

    pub fn last_outcome(&self) -> Option<LastQuestion> {
        self.last.lock().clone()
    }
}
