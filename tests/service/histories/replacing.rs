//! Erasing replaced versions beside a writer changes nobody's claims.

use super::histories;
use crate::support::*;

#[test]
fn erasing_replaced_versions_changes_no_claim_and_loses_no_write() {
    let mut erasures = 0;
    for mut history in histories(6) {
        for round in 0..3 {
            for _ in 0..60 {
                let (caller, write) = history.random_write();
                history.send(&caller, &write);
            }
            let w = &history.w;
            let readers = [history.everybody_in("t1"), history.everybody_in("t2")].concat();
            let claims =
                || readers.iter().map(|it| [it.claims(), it.published()]).collect::<Vec<_>>();
            let before = claims();
            let writer = w.member("t1", "s1", &format!("writer{round}"));
            let write = |number: usize| Some(writer.publish(&number.to_string(), "", &[]));
            let written = while_writing(write, || {
                erasures += erase(w, &["--replaced-before", "2999-01-01"])
                    .ok()
                    .matches("in the ledger")
                    .count();
            });
            for (reader, (before, after)) in readers.iter().zip(before.into_iter().zip(claims())) {
                assert_eq!(before, after, "{}", history.context(reader));
            }
            assert_eq!(writer.published().len(), written.len());
        }
    }
    assert!(erasures > 6);
}
