//! The tasks of `.specs/operations.md` work as they are written there.

use std::fs;

use crate::support::*;

/// Runs the command that the manual gives for a task, as compose would: with the variables of
/// `compose.yaml` alone, and in no particular folder.
fn run_task(w: &World, task: &str, id: &str) -> Ran {
    let row =
        include_str!("../../../.specs/operations.md").lines().find(|it| it.contains(task)).unwrap();
    let line = row.split('`').find_map(|it| it.strip_prefix("mangrove ")).unwrap();
    let script = format!("exec {BINARY} {}", line.replace("ID", id));
    Ran::from(w.command(&["sh", "-c", &script]).current_dir("/"))
}

#[test]
fn each_task_of_the_manual_is_one_line_that_needs_nothing_from_outside() {
    assert!(
        include_str!("../../../compose.yaml").contains("\n      MANGROVE_BACKUP_DIR: /backup\n")
    );
    for w in [World::new(false), World::new(true)] {
        w.set("MANGROVE_BACKUP_DIR", &w.beside("backup"));
        let [alice, ..] = w.restarted();
        let [secret, revoked, _] =
            ["hunter2", "revoked", "kept"].map(|it| alice.publish(it, it, &[]));
        for task in [
            "| see whether it is well?",
            "| check the store?",
            "| back up now?",
            "| check the backup?",
            "| find out who saw",
            "| see who fills",
        ] {
            run_task(&w, task, &secret.object_id).ok();
        }
        alice.revoke(&revoked).ok();
        run_task(&w, "| mend damage", "").failed_with("holds the store");
        w.kill();
        let log = w.store.join(SHARD);
        fs::write(&log, [b"!", &fs::read(&log).unwrap()[1..]].concat()).unwrap();
        run_task(&w, "| back up now?", "").failed_with(SHARD);
        for task in ["| mend damage", "| give up what", "| remove a password", "| back up now?"] {
            run_task(&w, task, &secret.object_id).ok();
        }
        assert!(files_holding(w.scratch.path(), "hunter2").is_empty());
        fs::remove_dir_all(&w.store).unwrap();
        assert!(run_task(&w, "| mend damage", "").ok().contains("Later revokes"));
        assert_eq!(texts(w.restarted()[0].published()), ["kept", "revoked", "revoked"]);
    }
}
