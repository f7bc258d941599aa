//! Takes a request to its rule, as the service does, and folds the lines that the rule allows.

use std::{
    pin::pin,
    task::{Context, Poll, Waker},
};

use super::{
    Statement, World, address,
    words::{stamp, word_for_stamp},
};
use crate::{
    activity::{ActivityId, Relation},
    error::Refusal,
    reach::{self, Cleared},
    rules::{self, Authorized, Dismissal, Upload, command::*},
};

impl Statement<'_> {
    /// Takes `to` through the gate. `roll` stands for the proxy's list of members.
    pub fn gate(&self, roll: impl FnOnce() -> Result<&'static str, Refusal>) -> Gated {
        let roll = async { Ok(roll()?.split(' ').map(String::from).collect()) };
        let gate = reach::gate(&self.caller.member, self.licences, self.addresses("to"), roll);
        match pin!(gate).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(answer) => answer,
            Poll::Pending => unreachable!("the gate waits only for the roll"),
        }
    }
}

type Gated = Result<Cleared, Refusal>;

impl World {
    /// What the statement's rule says. Nothing is written.
    pub fn rule(&self, it: &Statement) -> Result<Vec<Authorized>, Refusal> {
        let view = self.view(it);
        let id = self.id(it.subject());
        let undo = it.has("undo");
        let governs = it.licences.subscription;
        let tenant_licensed = it.licences.tenant;
        let to = || it.gate(|| Ok("ana bob cy dee"));
        let relate = || Relate { target: address(it.subject()), undo };
        let authorized = match it.verb {
            "posts" => {
                let to = to()?;
                let mut object = it.object();
                object.id = if it.has("chosen") { object.id } else { String::new() };
                let upload = if it.has("uploaded") { Upload::Own } else { Upload::NotOwn };
                rules::publish(view, rules::compose(view, Some(object), id, upload)?, to)
            }
            "shares" => rules::share(view, &id, to()?),
            "announces" => rules::announce(view, &id, to()?),
            "unshares" => {
                let object_id = id;
                let target = it.address("to");
                let groups_licensed = governs;
                let command = Share { object_id, target, undo, groups_licensed, tenant_licensed };
                rules::unshare(view, &command)
            }
            "reads" | "likes" | "flags" => {
                let kind = it.option("kind").unwrap_or(&it.verb[..4]).to_owned();
                rules::react(view, &React { kind, r#ref: id, undo })
            }
            "admits" => {
                let accept = it.option("accept").map(|word| word == "true");
                rules::admit(view, &Admit { activity_id: id, accept, undo })
            }
            "dismisses" => {
                let command = Dismiss { activity_id: id, from: it.address("from") };
                match rules::dismissal(view, &command)? {
                    Dismissal::One(post) => rules::dismiss(view, post),
                    Dismissal::AllFrom(actor) => {
                        return Ok(rules::dismiss_all(view, &actor, None).entries);
                    }
                }
            }
            "accepts" | "rejects" => {
                let accept = it.verb == "accepts";
                rules::decide(view, &Decide { activity_id: id, accept, governs, tenant_licensed })
            }
            "retries" => {
                return Ok(Vec::from_iter(rules::accept_at_source(view, &ActivityId::parse(&id))));
            }
            "revokes" => rules::revoke(view, &Revoke { object_id: id, cell: it.cell() }),
            "follows" => rules::relate(view, Relation::Follow, &relate()),
            "blocks" => rules::relate(view, Relation::Block, &relate()),
            verb => panic!("no verb is called `{verb}`"),
        };
        Ok(vec![authorized?])
    }

    /// Returns the lines. One has `in=` if it went to another log than the caller's, and
    /// `at=` if the statement set the clock.
    pub(super) fn write(&mut self, statement: &Statement) -> Result<String, Refusal> {
        let set_clock = statement.option("at").map(|second| second.parse().unwrap());
        let now = stamp(set_clock.unwrap_or(self.clock + 1));
        let own_log = statement.caller.member.subscription.as_str();
        if statement.verb.starts_with(char::is_uppercase) {
            let line = self.spelled_line(statement, now);
            self.append(own_log, line);
            self.clock += 1;
            return Ok(String::new());
        }
        let mut writes = Vec::new();
        let mut spelled = Vec::new();
        for mut write in self.rule(statement)? {
            if let Some(span) = write.copies_names_from() {
                write.copy_names(self.lines[span.offset as usize].1.object().unwrap().clone());
            }
            let id = self.next_id();
            let acceptance = write.acceptance(&id, now).map(|it| (self.next_id(), it));
            writes.extend([(id, write)].into_iter().chain(acceptance));
        }
        for (id, write) in writes {
            let log = self.shards.iter().find(|(_, shard)| Some(**shard) == write.shard());
            let log = log.map_or(own_log, |(log, _)| log).to_owned();
            let line = write.into_activity(&id, now);
            assert_eq!(line.actor(), statement.caller.actor());
            let mut words = vec![self.spell(&line)];
            words.extend((log != own_log).then(|| format!("in={log}")));
            words.extend(set_clock.map(|_| format!("at={}", word_for_stamp(line.stamp()))));
            spelled.push(words.join(" "));
            self.append(&log, line);
        }
        self.clock += 1;
        Ok(spelled.join(", "))
    }
}
