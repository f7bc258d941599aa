//! These helpers set up a store beside its backup, which is in the folder `copy`.

use std::fs;

use super::*;

pub fn back_up(w: &World) -> Ran {
    w.run(&["backup", &w.beside("copy")])
}

/// Starts the service again with `MANGROVE_BACKUP_DIR`.
pub fn with_backup(w: &World) -> [Caller; 4] {
    w.set("MANGROVE_BACKUP_DIR", &w.beside("copy"));
    w.restarted()
}

/// The writes reach the backup, and the store is then rolled back to before them. It starts again
/// without knowing its backup, and later commands know it.
pub fn roll_back(w: &World, writes: impl FnOnce(&Caller)) {
    w.kill();
    copy_folder(&w.store, w.beside("snapshot"));
    writes(&with_backup(w)[0]);
    w.run(&["backup"]).ok();
    w.kill();
    copy_folder(w.beside("snapshot"), &w.store);
    w.set("MANGROVE_BACKUP_DIR", "");
    w.start();
    w.set("MANGROVE_BACKUP_DIR", &w.beside("copy"));
}

/// Restores the store, starts it, and answers with the texts that Alice has published.
pub fn restored(w: &World) -> Vec<String> {
    w.kill();
    w.run(&["restore"]).ok();
    texts(w.restarted()[0].published())
}

pub fn backups_log(w: &World) -> String {
    let file = fs::read_to_string(w.beside(&format!("copy/{SHARD}"))).unwrap();
    file.lines().map(|line| w.opened(SHARD, line.as_bytes()).unwrap()).collect()
}

pub fn back_up_without_key(w: &World, arguments: &[&str]) -> Ran {
    Ran::from(w.command(&[&[BINARY, "backup"], arguments].concat()).env_remove(KEY_FILE))
}
