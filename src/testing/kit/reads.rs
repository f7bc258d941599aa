//! Readings, as words.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;

use super::{Statement, World, address, digest, words::words_for};
use crate::{
    activity::{Action, CellHash, Relation, TextHash},
    error::Refusal,
    query::{Amount, Claims, Filter, Item, List},
    reach::{self, Licences, Scope},
    reduce::Span,
    rules,
    visibility::{About, Text},
};

/// What a caller of `changes` keeps.
#[derive(Clone, Default)]
pub struct Mirror {
    cursor: Option<Vec<u32>>,
    claims: BTreeMap<TextHash, String>,
}

impl World {
    /// `None` if the verb is not a reading.
    pub(super) fn read(&mut self, it: &Statement) -> Option<Result<String, Refusal>> {
        let view = self.view(it);
        let words = match it.verb {
            "fetches" => {
                let grant = rules::fetch(
                    view,
                    digest(it.subject()),
                    reach::govern(it.licences, Scope::Subscription).ok(),
                );
                return Some(grant.map(|grant| self.name_at(grant.post())));
            }
            "following" => sorted_words(&view.related(Relation::Follow)),
            "blocking" => sorted_words(&view.related(Relation::Block)),
            "stored" => view.stored_bytes().to_string(),
            "remembers" => {
                let mut claims = crate::query::LiveClaims::default();
                while !view.update_live_claims(&mut claims) {}
                claims
                    .entries
                    .iter()
                    .collect_vec()
                    .into_iter()
                    .rev()
                    .map(|it| self.name_at(view.whole_line(it).unwrap()))
                    .join(" ")
            }
            "syncs" => self.sync(it),
            "mirror" => {
                let mirror = self.mirrors.get(&view.reader_name());
                mirror.into_iter().flat_map(|it| it.claims.values()).sorted().join(" ")
            }
            _ => {
                let notes = |shown| if it.has("fully") { self.notes(shown) } else { String::new() };
                self.list(it)?.iter().map(|shown| self.word(shown) + &notes(shown)).join(" ")
            }
        };
        Some(Ok(words))
    }

    /// With `step=0` each step takes one entry.
    pub fn list(&self, it: &Statement) -> Option<Vec<Item>> {
        let governor = Licences { subscription: true, tenant: false };
        let list = match it.verb {
            "published" => List::Published,
            "claims" => List::Claims(Claims::All),
            "let-in" => List::Claims(Claims::LetIn),
            "not-let-in" => List::Claims(Claims::NotLetIn),
            "held" => List::Held,
            "pending" => List::Pending,
            "flagged" => List::Flagged(reach::govern(governor, Scope::Subscription).unwrap()),
            "history" => List::History,
            _ => return None,
        };
        let filter = Filter {
            cell: it.option("cell").map(|cell| CellHash::of(cell).normal),
            author: it.option("author").map(address),
            object_id: it.option("id").map(String::from),
            has_words: it.has("words"),
        };
        let most = Amount { entries: number(it, "step"), bytes: usize::MAX };
        let mut entries = Vec::new();
        let mut cursor = None;
        loop {
            let picked = self.view(it).next_batch(list, &filter, cursor.as_ref(), most);
            assert!(cursor.is_none() || picked.resume < cursor, "the step went nowhere");
            entries.extend(picked.entries);
            let Some(resume) = picked.resume else { return Some(entries) };
            cursor = Some(resume);
        }
    }

    /// One page of `changes`. `~a1` says that `a1` has gone, and `more` that the page is full.
    fn sync(&mut self, it: &Statement) -> String {
        let reader = self.view(it).reader_name();
        let mut mirror = self.mirrors.remove(&reader).unwrap_or_default();
        let view = self.view(it);
        let limit = number(it, "limit");
        let mut words = Vec::new();
        let since = mirror.cursor.as_ref().and_then(|numbers| view.decode_cursor(numbers));
        if mirror.cursor.is_some() && since.is_none() {
            mirror.claims.clear();
            words.push("reset".to_owned());
        }
        let mut scan = view.changes_since(since);
        let mut found = Vec::new();
        while found.len() <= limit && !scan.is_done() {
            found.extend(view.next_changes(&mut scan, limit - found.len(), number(it, "bytes")));
        }
        for change in found.iter().take(limit) {
            let claim = change.claim.as_ref().map(|shown| self.word(shown));
            let old = mirror.claims.remove(&change.key).unwrap_or_default();
            mirror.claims.extend(claim.clone().map(|claim| (change.key, claim)));
            words.push(claim.unwrap_or(format!("~{old}")));
        }
        let next = scan.cursor(found.get(limit));
        words.extend(next.is_paging().then(|| "more".to_owned()));
        assert!(mirror.cursor.insert(view.encode_cursor(&next)).len() <= scan.longest_cursor());
        self.mirrors.insert(reader, mirror);
        words.join(" ")
    }

    fn name_at(&self, span: Span) -> String {
        self.lines[span.offset as usize].1.object().unwrap().id.clone()
    }

    fn word(&self, shown: &Item) -> String {
        let name = match shown.span() {
            Some(span) => self.name_at(span),
            None => self.name(&shown.position.id.to_string()).unwrap().to_owned(),
        };
        match &shown.about {
            About::Claim(claim) if claim.action == Action::Revoked => format!("-{name}"),
            _ => name,
        }
    }

    /// All that an entry says beside its line, and how much of the line it shows.
    fn notes(&self, shown: &Item) -> String {
        let when = |holds: bool, note: &str| holds.then(|| note.to_owned());
        let list = |name: &str, addresses: &[Arc<str>]| {
            (!addresses.is_empty()).then(|| format!("{name}={}", sorted_words(addresses)))
        };
        let mut notes = match shown.shown.text() {
            Text::Whole(_) => vec![],
            Text::Withheld => {
                let kind = shown.kind;
                let published = shown.position.stamp.format(shown.stamp_digits);
                vec![Some(format!("only {} {}", kind.name(), &published[17..]))]
            }
            Text::Label { cell_from, has_id, .. } => vec![
                Some("label".to_owned()),
                when(!has_id, "no-id"),
                cell_from.map(|span| format!("cell-of={}", self.name_at(span))),
            ],
        };
        notes.extend(match &shown.about {
            About::Held { shared_by } => vec![list("shared-by", shared_by)],
            About::Pending { scope, is_flagged } => {
                vec![list("scope", std::slice::from_ref(scope)), when(*is_flagged, "flagged")]
            }
            About::Flagged { flagged_by } => vec![list("flagged-by", flagged_by)],
            About::Claim(claim) => vec![
                when(claim.evidence > 0, &format!("likes={}", claim.evidence)),
                list("shared-to", claim.shared_to_and_known().0),
                claim.shared_to_and_known().1.map(|it| format!("knows={}", sorted_words(it))),
                list("read-by", &claim.read_by),
                when(claim.is_read, "read"),
                when(claim.is_withdrawn, "withdrawn"),
                when(claim.is_rejected, "rejected"),
                when(claim.is_superseded, "superseded"),
                list("stale", &claim.stale),
            ],
        });
        format!("({})", notes.into_iter().flatten().join(" "))
    }
}

fn number(statement: &Statement, option: &str) -> usize {
    statement.option(option).map_or(usize::MAX, |it| it.parse().unwrap())
}

fn sorted_words<'a>(addresses: impl IntoIterator<Item = &'a Arc<str>>) -> String {
    words_for(addresses.into_iter().sorted())
}
