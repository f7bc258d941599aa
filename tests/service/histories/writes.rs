//! Random writes, each with the status that the rules give it. Every text holds a marker.

use fastrand::Rng;
use serde_json::{Value, json};

use super::naive::{Line, Naive, account};
use crate::support::{Caller, World, merged};

pub const CELLS: [&str; 3] = ["«cell0»", "«cell1»", "«cell2»"];

pub fn pick<T: Clone>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())].clone()
}

pub fn actor(random: &mut Rng) -> String {
    format!(
        "mangrove:actor:{}:{}",
        pick(random, &["alice", "bob", "carol"]),
        pick(random, &["person", "service"])
    )
}

pub fn address(random: &mut Rng, caller: &Caller) -> String {
    match random.u8(..6) {
        0 => format!("mangrove:group:tenant:{}", caller.tenant),
        1 | 2 => format!("mangrove:group:subscription:{}", caller.subscription),
        _ => actor(random),
    }
}

/// A route, its fields, and the status that it must get.
pub type Write = (&'static str, Value, u16);

fn status(is_forbidden: bool, is_invalid: bool) -> u16 {
    if is_forbidden {
        403
    } else if is_invalid {
        400
    } else {
        200
    }
}

pub fn random_write(random: &mut Rng, w: &World, naive: &Naive, step: usize) -> Write {
    let caller = naive.reader;
    let is_licensed = random.u8(..5) > 0;
    let to: Vec<_> = (0..random.usize(..4)).map(|_| address(random, caller)).collect();
    let is_gated = |to: &[String]| !is_licensed && to.iter().any(|it| it.contains(":group:"));
    let posts: Vec<_> =
        naive.versions().filter(|it| naive.sees(it) || random.u8(..4) == 0).collect();
    let (undo, target) = (random.u8(..4) == 0, address(random, caller));

    let (route, fields, expected) = match (random.u8(..20), random.choice(posts)) {
        (0..=5, _) | (_, None) => {
            let (cell, marker) = (pick(random, &CELLS), format!("«text{step}»"));
            let mut object = match random.u8(..4) {
                0 => {
                    json!({ "type": "MemoryFile", "cell": cell, "blob": w.upload(&marker), "fileName": marker })
                }
                _ => {
                    json!({ "type": "MemoryNote", "cell": cell, "content": marker, "mediaType": marker })
                }
            };
            if random.u8(..4) == 0 {
                object["id"] = format!("«id{step}»").into();
            }
            ("publish", json!({ "object": object, "to": to }), status(is_gated(&to), false))
        }
        (6..=7, Some(post)) => {
            let to = [target];
            let fields = json!({ "objectId": post.text("/object/id"), "target": to[0] });
            ("share", fields, status(is_gated(&to) || !may_add(naive, post, &to), false))
        }
        (8, Some(post)) => {
            let fields = json!({ "objectId": post.text("/object/id"), "to": to });
            ("announce", fields, status(is_gated(&to) || !may_add(naive, post, &to), to.is_empty()))
        }
        (9..=10, Some(post)) => {
            let earlier = random.choice(naive.all(&["Add", "Announce"]).collect::<Vec<_>>());
            let (post, target) = earlier.map_or((post, &*target), |it| {
                (naive.post(it.text("/inReplyTo")).unwrap(), it.to()[0])
            });
            let added_by =
                naive.adds(post, target).first().map(|add| add.text("/actor")).unwrap_or_default();
            let has_a_say = match caller.is_human {
                true => {
                    naive.is_mine(post.text("/actor"))
                        || naive.is_mine(added_by)
                        || is_licensed && target.contains(":group:")
                }
                false => added_by == caller.id,
            };
            let fields =
                json!({ "objectId": post.text("/object/id"), "target": target, "undo": true });
            (
                "share",
                fields,
                status(!is_shareable(naive, post) || !has_a_say, post.to().contains(&target)),
            )
        }
        (11..=13, Some(post)) => {
            let tombstone = naive.claim(naive.slot(post)).filter(|claim| claim.is(&["Delete"]));
            let is_told =
                tombstone.is_some_and(|it| it.text("/object/id") == post.text("/object/id"));
            let reference = post.text(pick(random, &["/id", "/object/id"]));
            let fields = json!({ "kind": pick(random, &["read", "like", "flag"]), "ref": reference, "undo": undo });
            ("react", fields, status(!(undo || is_told || naive.sees(post)), false))
        }
        (14..=15, Some(post)) => {
            let post = random
                .choice(
                    naive
                        .versions()
                        .filter(|it| naive.names_me(it))
                        .chain([post])
                        .collect::<Vec<_>>(),
                )
                .unwrap();
            (
                "admit",
                json!({ "activityId": post.text("/id") }),
                status(!caller.is_human, !naive.names_me(post)),
            )
        }
        (16, Some(post)) => {
            let accept = random.bool();
            let widens = accept && post.to().iter().any(|it| it.contains(":tenant:"));
            let is_forbidden = widens && !is_licensed && !naive.is_mine(post.text("/actor"));
            let fields =
                json!({ "activityId": post.text("/id"), "accept": accept, "governs": true });
            (
                "decide",
                fields,
                status(is_forbidden, !naive.is_local(post) || post.group().is_none()),
            )
        }
        (17..=18, Some(post)) => {
            let is_own = naive.is_local(post) && naive.is_mine(post.text("/actor"));
            let is_anothers = !undo && !is_own;
            let id =
                if undo { format!("«typed{step}»") } else { post.text("/object/id").to_owned() };
            (
                "revoke",
                json!({ "objectId": id, "cell": post.text("/object/cell") }),
                status(!caller.is_human || is_anothers, false),
            )
        }
        _ => {
            let (route, target) = (pick(random, &["follow", "follow", "block"]), actor(random));
            let standing = random.choice(
                naive
                    .related(if route == "block" { "Block" } else { "Follow" })
                    .into_iter()
                    .collect::<Vec<_>>(),
            );
            let fields =
                json!({ "target": standing.unwrap_or(&target), "undo": standing.is_some() });
            (route, fields, status(!caller.is_human, standing.is_none() && naive.is_mine(&target)))
        }
    };
    (
        route,
        merged(fields, json!({ "groupsLicensed": is_licensed, "tenantLicensed": is_licensed })),
        expected,
    )
}

fn is_shareable<'a>(naive: &Naive<'a>, post: &'a Line) -> bool {
    naive.is_local(post) && naive.sees(post) && naive.tombstone_after(post).is_none()
}

fn may_add<'a>(naive: &Naive<'a>, post: &'a Line, to: &[String]) -> bool {
    let is_vetoed = |target: &str| {
        let about = naive.all(&["Add", "Announce", "Remove"]).filter(|it| {
            it.text("/inReplyTo") == post.text("/object/id")
                && it.to().iter().any(|to| account(to) == account(target))
        });
        about
            .filter(|it| it.text("/actor").ends_with(":person"))
            .last()
            .is_some_and(|it| it.is(&["Remove"]))
    };
    let is_allowed = |target: &String| {
        (!naive.is_mine(target) || naive.is_mine(post.text("/actor")))
            && (naive.reader.is_human || !is_vetoed(target))
    };
    is_shareable(naive, post) && to.iter().all(is_allowed)
}

/// A line that only the Go service would write: an undecided or copied-in post, at an old
/// instant, or a revoke with a typed id or the wrong cell.
pub fn legacy_line(random: &mut Rng, naive: &Naive, number: usize) -> Option<Value> {
    let posts: Vec<_> = naive.versions().filter(|it| naive.is_local(it)).collect();
    let (post, other) = (random.choice(&posts)?, random.choice(&posts)?);
    let (marker, to) = (format!("«old{number}»"), [address(random, naive.reader)]);
    let line = json!({
        "id": format!("mangrove:act:{:x}", random.u64(..)), "actor": post.json["actor"], "to": [], "cc": [],
        "published": post.order().max(other.order()).0,
    });
    let object = |id: &str, cell: &str| json!({ "id": id, "type": "MemoryNote", "cell": cell });
    let fields = match random.u8(..4) {
        0 => {
            json!({ "type": "Delete", "to": to, "object": object(post.text("/object/id"), &marker) })
        }
        1 => {
            json!({ "type": "Delete", "to": to, "object": object(&marker, post.text("/object/cell")) })
        }
        _ => {
            let object =
                merged(object(&marker, post.text("/object/cell")), json!({ "content": marker }));
            json!({ "type": "Update", "to": to, "cc": [address(random, naive.reader)], "object": object })
        }
    };
    Some(merged(line, fields))
}
