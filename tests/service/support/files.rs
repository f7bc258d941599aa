//! These helpers look into a store's files, and change them behind the service's back.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    path::Path,
    process::Command,
    time::{Duration, SystemTime},
};

use super::*;

/// Every file below a folder, by its relative path, but the records, locks, markers and spare room.
pub fn files_in(root: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        let name = entry.file_name().into_string().unwrap();
        if ["checked", "backups", "spare"].contains(&&*name) {
            continue;
        } else if entry.path().is_dir() {
            let below = files_in(&entry.path()).into_iter();
            files.extend(below.map(|(path, bytes)| (format!("{name}/{path}"), bytes)));
        } else if let Ok(bytes) = fs::read(entry.path())
            && !["lease", "logs.lock", "last-backup"].contains(&&*name)
        {
            files.insert(name, bytes);
        }
    }
    files
}

/// Makes `to` an exact copy of a folder, as a snapshot of its disk would be.
pub fn copy_folder(from: impl AsRef<Path>, to: impl AsRef<Path>) {
    let _ = fs::remove_dir_all(&to);
    Ran::from(Command::new("cp").arg("-a").args([from.as_ref(), to.as_ref()])).ok();
}

/// The files below a folder whose name or bytes have this text.
pub fn files_holding(folder: &Path, text: &str) -> Vec<String> {
    let holds = |(path, bytes): &(String, Vec<u8>)| {
        path.contains(text) || String::from_utf8_lossy(bytes).contains(text)
    };
    files_in(folder).into_iter().filter(holds).map(|(path, _)| path).collect()
}

/// Makes a file two hours old, if it is there.
pub fn age(path: &Path) {
    let _ = fs::File::open(path)
        .and_then(|file| file.set_modified(SystemTime::now() - Duration::from_secs(7200)));
}

pub fn append(w: &World, path: &str, bytes: &[u8]) {
    fs::OpenOptions::new().append(true).open(w.store.join(path)).unwrap().write_all(bytes).unwrap();
}

pub fn edit_file(w: &World, path: &str, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(w.store.join(path)).unwrap();
    edit(&mut bytes);
    fs::write(w.store.join(path), bytes).unwrap();
}

/// Stops the service, and changes the stored bytes of one line of the first shard.
pub fn edit_line(w: &World, at: usize, edit: impl FnOnce(&mut Vec<u8>)) {
    w.kill();
    let log = fs::read(w.store.join(SHARD)).unwrap();
    let mut lines: Vec<_> = log.split(|byte| *byte == b'\n').map(Vec::from).collect();
    edit(&mut lines[at]);
    fs::write(w.store.join(SHARD), lines.join(&b'\n')).unwrap();
}

/// The files that hold any of the texts. It unseals the store to look, and seals it again.
pub fn traces(w: &World, texts: &[&str]) -> Vec<String> {
    w.is_sealed.then(|| w.run(&["unseal"]).ok());
    let found = texts.iter().flat_map(|text| files_holding(&w.store, text)).collect();
    w.is_sealed.then(|| w.run(&["seal"]).ok());
    found
}
