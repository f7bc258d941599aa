//! The table of environment variables. `--help`, every read and the warning about an unknown
//! variable all come from it.

use std::fmt;

pub struct Variable {
    pub name: &'static str,
    pub default: Option<&'static str>,
    help: &'static str,
}

macro_rules! table {
    ($($name:ident, $default:expr, $help:literal;)*) => {
        $(pub const $name: &Variable =
            &Variable { name: stringify!($name), default: $default, help: $help };)*
        pub const ALL: &[&Variable] = &[$($name),*];
    };
}

table! {
    MANGROVE_TOKEN, None, "The secret shared with the proxy. Required to serve";
    MANGROVE_TOKEN_FILE, None, "A file to read that secret from instead";
    MANGROVE_STORE_DIR, Some("/data/mangrove"), "The store";
    MANGROVE_STORE_KEY_FILE, None, "A key from `keygen`, to encrypt the store at rest";
    MANGROVE_LISTEN, Some(":8090"), ":port, host:port or [::1]:port";
    MANGROVE_PROXY_BASE_URL, Some("http://crab-shell-proxy:8080"), "Where membership is asked";
    MANGROVE_ADMISSION, Some("receipt"), "What admits a direct post: receipt, hold or off";
    MANGROVE_MAX_BLOB_BYTES, Some("10485760"), "The largest upload";
    MANGROVE_MEMBER_QUOTA_BYTES, None, "What one member may store in a tenant; unset, no limit";
    MANGROVE_KEEP_DAYS, None, "Erase revoked and replaced versions after this many days; unset, never";
    MANGROVE_IDLE_SECONDS, Some("900"), "Close a tenant that has had no request for this long";
    MANGROVE_SEARCH_BYTES, Some("268435456"), "Memory for all search indexes; may be 0";
    MANGROVE_CONTROL_DIR, None, "The control socket's folder; unset, <store>/control";
    MANGROVE_BACKUP_DIR, None, "The backup, which the service renews every hour";
    MANGROVE_METRICS_LISTEN, None, "An address that serves /metrics";
    MANGROVE_LOG_FORMAT, Some("text"), "text or json";
    RUST_LOG, Some("info"), "error, warn, info or debug, also as target=level";
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// The end of `--help`.
pub fn help() -> String {
    let width = ALL.iter().map(|variable| variable.name.len()).max().unwrap_or(0);
    let rows = ALL.iter().map(|Variable { name, default, help }| {
        let default = default.map(|value| format!(" [default: {value}]")).unwrap_or_default();
        format!("\n  {name:width$}  {help}{default}")
    });
    format!("Environment (an empty variable counts as unset):{}", rows.collect::<String>())
}

/// Whether a name looks meant for this program, and is not in the table.
pub fn is_unknown(name: &str) -> bool {
    // An env file that was saved with a byte order mark puts it in front of its first name.
    let meant = name.trim_start_matches(['\u{feff}', ' ']).to_ascii_uppercase();
    meant.starts_with("MANGROVE_")
        && !meant.starts_with("MANGROVE_SMOKE_")
        && ALL.iter().all(|variable| variable.name != name)
}
