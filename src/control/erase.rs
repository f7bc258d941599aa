//! What `erase` is told. The comments on the fields are the text of `--help`.

use clap::{ArgGroup, Args};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{
    activity::Stamp,
    identity::Id,
    maintenance::{OnLoss, Order, Target},
    reduce::Admission,
};

// It is the same on the command line and in a request.
#[derive(Clone, Debug, Args, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[group(skip)]
#[command(group = ArgGroup::new("what").required(true))]
pub struct Erase {
    /// Every version of one claim, by an object or activity id
    #[arg(long, group = "what", value_name = "ID")]
    post: Option<String>,
    /// All that a member and their agent wrote, in every tenant
    #[arg(long, group = "what", value_parser = checked(id))]
    account: Option<String>,
    /// A tenant's logs, and the files that only they name
    #[arg(long, group = "what", value_parser = checked(id))]
    tenant: Option<String>,
    /// The versions that were revoked before 2026-03-01 (midnight UTC) or 2026-03-01T12:00:00+01:00
    #[arg(long, group = "what", value_name = "DATE", value_parser = checked(date))]
    revoked_before: Option<String>,
    /// The versions that a later one replaced before then, and that nobody has or waits for
    #[arg(long, group = "what", value_name = "DATE", value_parser = checked(date))]
    replaced_before: Option<String>,
    /// Why, for the ledger. Do not repeat what is erased
    #[arg(long, required_unless_present = "dry_run", value_parser = checked(reason))]
    reason: Option<String>,
    /// Give up damaged lines that may hold the text, and go on where a signing key is lost
    #[arg(long)]
    #[serde(default)]
    force: bool,
}

impl Erase {
    pub fn order(&self, admission: Admission) -> Result<Order, String> {
        let targets = [
            self.post.clone().map(|it| Ok(Target::Post(it))),
            self.account.as_deref().map(|it| id(it).map(Target::Account)),
            self.tenant.as_deref().map(|it| id(it).map(Target::Tenant)),
            self.revoked_before.as_deref().map(|it| date(it).map(Target::RevokedBefore)),
            self.replaced_before.as_deref().map(|it| date(it).map(Target::ReplacedBefore)),
        ];
        let target = targets
            .into_iter()
            .flatten()
            .exactly_one()
            .map_err(|_| "name exactly one thing to erase")??;
        let on_loss = OnLoss::give_up_if(self.force);
        Ok(Order { target, reason: self.reason.clone().unwrap_or_default(), on_loss, admission })
    }
}

fn checked<T>(
    parse: fn(&str) -> Result<T, String>,
) -> impl Fn(&str) -> Result<String, String> + Clone {
    move |text| parse(text).map(|_| text.to_owned())
}

pub fn id(text: &str) -> Result<Id, String> {
    Id::parse(text)
        .ok_or_else(|| format!("an id, without `mangrove:actor:`, must have {}", Id::RULE))
}

fn date(text: &str) -> Result<Stamp, String> {
    Stamp::parse_date_or_time(text).ok_or_else(|| {
        "write a date as 2026-03-01, or a time with its zone as 2026-03-01T12:00:00Z".into()
    })
}

pub fn reason(text: &str) -> Result<(), String> {
    if text.trim().is_empty() { Err("the ledger needs a reason".into()) } else { Ok(()) }
}
