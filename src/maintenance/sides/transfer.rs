//! Plans the copies and removals that give the target side the union of both sides. The target is
//! the backup for `backup`, and the store for `restore`.

use std::collections::HashSet;

use super::{Inventory, Log, Plan, Side};
use crate::{
    maintenance::OnLoss,
    store::{
        layout::{ACTORS, PROOFS, SIGNERS, ledger_path, tenant_of},
        ledger::Erasure,
    },
};

pub struct Transfer {
    target: Side,
    pub on_loss: OnLoss,
    /// The files that the merged lines name. `erased` has the files that erased lines named.
    named: HashSet<String>,
    pub erased: HashSet<String>,
    copied: HashSet<String>,
}

impl Transfer {
    pub fn to(target: Side, on_loss: OnLoss) -> Self {
        let none = HashSet::new;
        Self { target, on_loss, named: none(), erased: none(), copied: none() }
    }

    /// Plans to mend keys and damaged blobs. `takes_all` adds every absent blob and torn file.
    pub fn start(&mut self, inventory: &Inventory, takes_all: bool) -> Plan<'static> {
        let own = &inventory.listings[self.target];
        let other = &inventory.listings[self.target.other()];
        let damaged = &inventory.damaged_files[self.target];
        let is_wanted = |it: &&str| takes_all || damaged.contains_key(*it);
        let files = other.blobs.iter().map(|it| it.path()).filter(is_wanted);
        let mut copies = inventory.actors.to_mend[self.target].clone();
        copies.extend(files.filter(|it| self.must_copy(inventory, it)).map(String::from));
        let has: HashSet<_> = own.data().map(|(path, _)| path).collect();
        let torn = other.torn.iter().filter(|it| takes_all && !has.contains(&*it.path));
        copies.extend(torn.map(|it| it.path.clone()));
        for path in copies.iter().filter(|it| has.contains(it.as_str())) {
            inventory.sides.report.note(path, 0, "was damaged, and is mended from the other side");
        }
        Plan { copies, ..Plan::default() }
    }

    fn must_copy(&mut self, inventory: &Inventory, path: &str) -> bool {
        !inventory.has_file(self.target, path)
            && inventory.has_file(self.target.other(), path)
            && self.copied.insert(path.to_owned())
    }

    /// Plans to copy the files that a log names, and then to write the log.
    pub fn log<'a>(&mut self, inventory: &Inventory, log: Log<'a>) -> Plan<'a> {
        self.erased.extend(log.erased_files().map(|it| log.path_of(it)));
        let named: Vec<_> = log.named_files().map(|(_, path)| path).collect();
        let copies = named.iter().filter(|it| self.must_copy(inventory, it)).cloned().collect();
        self.named.extend(named);
        Plan { copies, logs: vec![log], ..Plan::default() }
    }

    /// Plans the removals. A blob that no line names is removed if `goes` returns true for it.
    pub fn leftovers(&self, inventory: &Inventory, goes: impl Fn(&str) -> bool) -> Plan<'static> {
        let own = &inventory.listings[self.target];
        let other = &inventory.listings[self.target.other()];
        let files = own.blobs.iter().map(|it| it.path()).chain(self.copied.iter().map(|it| &**it));
        let files = files.filter(|path| !self.named.contains(*path) && goes(path));
        // A line that was set aside before an erasure may hold the text.
        let erased = inventory.sides.ledgers.lacking(self.target).flat_map(|it| &it.logs);
        let tenants: HashSet<_> = erased.map(|log| tenant_of(&log.path)).collect();
        let kept: HashSet<_> = other.torn.iter().map(|it| &*it.path).collect();
        let torn = own.torn.iter().map(|it| &*it.path);
        let torn = torn.filter(|it| tenants.contains(tenant_of(it)) && !kept.contains(it));
        // Given-up files are removed: a new upload restores a blob, and the next write a document.
        let damaged =
            inventory.damaged_files[self.target].keys().filter(|it| !self.copied.contains(*it));
        let documents =
            inventory.actors.faults.iter().map(|it| &it.0).filter(|it| it.starts_with(ACTORS));
        let given_up = damaged.chain(documents).filter(|_| self.on_loss == OnLoss::GiveUp);
        // `SIGNERS` and `PROOFS` describe the old logs, so they are stale.
        let removals = files.chain(torn).chain(given_up.map(|it| &**it)).chain([SIGNERS, PROOFS]);
        Plan { removals: removals.map(String::from).collect(), ..Plan::default() }
    }

    /// Plans the ledger entries to write: the other side's erasures, and then `new`.
    pub fn ledger(&self, inventory: &Inventory, new: Vec<Erasure>) -> Plan<'static> {
        let ledgers = &inventory.sides.ledgers;
        let mut plan = Plan::default();
        for entry in ledgers.entries_for(self.target, new) {
            match ledgers.stored[self.target.other()].get(entry.number as usize - 1) {
                // Copy the entry's file, because sealing it again would give different bytes.
                Some(Some(other)) if *other == entry => plan.copies.push(ledger_path(entry.number)),
                _ => plan.erasures.push(entry),
            }
        }
        plan
    }
}
