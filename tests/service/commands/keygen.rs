//! `keygen` makes a store's key.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::*;

#[test]
fn keygen_never_overwrites_and_its_file_may_be_saved_again() {
    let w = World::new(false);
    let path = keygen(&w, "key");
    let key = fs::read_to_string(&path).unwrap();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    w.run(&["keygen", &path]).failed_with("exists");
    assert_eq!(fs::read_to_string(&path).unwrap(), key);
    w.set(KEY_FILE, &path);
    for end in ["\n", "", "\r\n\r\n"] {
        fs::write(&path, [key.trim(), end].concat()).unwrap();
        w.restarted()[0].publish("c", "", &[]);
    }
    w.kill();
    w.set(KEY_FILE, &keygen(&w, "store/keys/key"));
    w.run(&["seal"]).failed_with("inside the store");
}
