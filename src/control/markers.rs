//! Marker files in the control folder, such as `PAUSE`. Only their presence matters. They outlive
//! the process, and anybody may make or remove one.

use std::io;

use serde::Serialize;
use serde_json::{Value, json};

use crate::{clock, error::about, store::Folder};

pub const PAUSE: &str = "PAUSE";
pub const STOP: &str = "STOP";
/// The owner of the markers that the control socket writes.
const OWNER: &str = "mangrove-control";

#[derive(Serialize)]
pub struct Marker {
    pub path: String,
    pub owner: String,
    pub since: Option<String>,
}

impl Marker {
    pub fn read(control: &Folder, name: &str) -> io::Result<Option<Self>> {
        let unknown = |error| about(format!("cannot check for the {name} marker"), error);
        match control.stat(name) {
            Ok(Some(_)) => {}
            Ok(None) => return Ok(None),
            // Nothing can be below a file.
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => return Ok(None),
            Err(error) => return Err(unknown(error)),
        }
        // Somebody else's marker may hold anything, or be unreadable, and still counts.
        let bytes = control.read(name).ok().flatten().unwrap_or_default();
        let fields = serde_json::from_slice::<Value>(&bytes).unwrap_or_default();
        let field = |name: &str| Some(fields[name].as_str()?.chars().take(200).collect());
        Ok(Some(Self {
            path: control.path(name).display().to_string(),
            owner: field("owner").unwrap_or_else(|| "somebody else".to_owned()),
            since: field("since"),
        }))
    }

    /// Leaves a marker that is there already as it is.
    pub fn set(control: &Folder, name: &str, request_id: &str) -> io::Result<()> {
        if control.stat(name)?.is_some() {
            return control.sync_name(name);
        }
        let marker = json!({ "owner": OWNER, "id": request_id, "since": clock::now().coarse() });
        control.put(name, format!("{marker}\n").as_bytes())
    }

    pub fn is_ours(&self) -> bool {
        self.owner == OWNER
    }
}
