//! The settings, from the environment. A bad one is refused by name, and never echoed if secret.

mod variables;

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use hyper::Uri;
use tracing_subscriber::filter::Targets;
use zeroize::Zeroizing;

pub use variables::help;

use crate::{
    error::{about, bail},
    limits::KIB,
    logging::LogFormat,
    reduce::Admission,
    store::{Folder, cipher::StoreKey, disk::RealDisk},
};
use variables::*;

/// No token or key file is larger.
const SECRET_BYTES: usize = 8 * KIB;
/// Docker's `--env-file` keeps these as part of a value, and a word processor curls them.
const QUOTES: [char; 6] = ['"', '\'', '“', '”', '‘', '’'];

/// The secret shared with the proxy. It has no `Debug` or `Display`, so it cannot be logged.
#[derive(Clone)]
pub struct Token(Zeroizing<String>);

impl Token {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

/// What serving needs, beside the store.
pub struct Settings {
    pub token: Token,
    pub listen: String,
    pub proxy: Uri,
    pub admission: Admission,
    pub max_blob_bytes: u64,
    pub member_quota_bytes: Option<u64>,
    /// The budget of all search indexes together.
    pub search_bytes: u64,
    pub keep_days: Option<u16>,
    /// How long a tenant stays open after its last request.
    pub idle: Duration,
    pub metrics_listen: Option<String>,
}

pub struct Environment(BTreeMap<OsString, OsString>);

/// Reading one variable.
impl Environment {
    pub fn of_process() -> Self {
        Self(std::env::vars_os().collect())
    }

    /// These variables and no others.
    pub fn of(variables: Vec<(&'static str, OsString)>) -> Self {
        Self(variables.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    fn raw(&self, variable: &Variable) -> Option<&OsStr> {
        let value = self.0.get(OsStr::new(variable.name)).filter(|value| !value.is_empty());
        value.map(OsString::as_os_str).or(variable.default.map(OsStr::new))
    }

    fn exact_text(&self, variable: &Variable) -> io::Result<Option<&str>> {
        let not_text = || io::Error::other(format!("{variable} is not UTF-8"));
        self.raw(variable).map(|value| value.to_str().ok_or_else(not_text)).transpose()
    }

    /// Without the spaces or the carriage return that an env file may leave around it.
    fn text(&self, variable: &Variable) -> io::Result<Option<&str>> {
        let text = self.exact_text(variable)?.map(str::trim).filter(|text| !text.is_empty());
        if text.is_some_and(|text| text.starts_with(QUOTES)) {
            bail!("{variable} has quotes as part of its value; remove them");
        }
        Ok(text.or(variable.default))
    }

    /// Nearly any text is a valid path, so a slip is refused: it would name a new, empty store.
    fn path(&self, variable: &Variable) -> io::Result<Option<PathBuf>> {
        let Some(path) = self.raw(variable) else { return Ok(None) };
        let flaw = match &*path.to_string_lossy() {
            text if text.contains('\r') => "has a carriage return; save its file with LF line ends",
            text if text.contains(char::is_control) => "has a line end or a control character",
            text if text.trim() != text => "begins or ends with a space",
            text if text.starts_with(QUOTES) || text.ends_with(QUOTES) => {
                "has quotes as part of its value; remove them"
            }
            text if text.starts_with('~') => "begins with a ~ that no shell has expanded",
            _ => return Ok(Some(path.into())),
        };
        bail!("{variable} is {path:?}, which {flaw}")
    }

    fn word<T: Copy>(&self, variable: &Variable, words: &[(&str, T)]) -> io::Result<T> {
        let text = self.text(variable)?.unwrap_or_default();
        let Some((_, meaning)) = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text))
        else {
            let words: Vec<_> = words.iter().map(|(word, _)| *word).collect();
            bail!("{variable} must be one of: {}", words.join(", "));
        };
        Ok(*meaning)
    }

    fn bytes(&self, variable: &Variable, least: u64) -> io::Result<Option<u64>> {
        match self.text(variable)?.map(str::parse) {
            None => Ok(None),
            Some(Ok(bytes)) if bytes >= least => Ok(Some(bytes)),
            Some(_) => bail!("{variable} must be a whole number of bytes, {least} or more"),
        }
    }
}

/// What the variables mean.
impl Environment {
    pub fn store(&self) -> io::Result<Folder> {
        Ok(Folder::new(Arc::new(RealDisk), &self.path(MANGROVE_STORE_DIR)?.unwrap_or_default()))
    }

    pub fn control(&self) -> io::Result<Folder> {
        Ok(match self.path(MANGROVE_CONTROL_DIR)? {
            Some(root) => Folder::new(Arc::new(RealDisk), &root),
            None => self.store()?.at("control"),
        })
    }

    pub fn backup_dir(&self) -> io::Result<Option<PathBuf>> {
        self.path(MANGROVE_BACKUP_DIR)
    }

    pub fn store_key(&self) -> io::Result<Option<StoreKey>> {
        let path = self.path(MANGROVE_STORE_KEY_FILE)?;
        path.map(|path| self.key_in(MANGROVE_STORE_KEY_FILE.name, &path)).transpose()
    }

    /// `name` is the setting or argument that gave the path.
    pub fn key_in(&self, name: &str, path: &Path) -> io::Result<StoreKey> {
        let Some(key) = StoreKey::parse(&read_secret(name, path)?) else {
            bail!(
                "{name}: {} must hold one line from `keygen`: the base64 of 32 bytes, \
                 in UTF-8 with no byte order mark or quotes",
                path.display()
            );
        };
        // Sealing would encrypt the only copy of the key under itself.
        if self.store()?.contains(path) {
            bail!("{name}: {} is inside the store that it protects; move it", path.display());
        }
        Ok(key)
    }

    pub fn log_format(&self) -> io::Result<LogFormat> {
        self.word(MANGROVE_LOG_FORMAT, &[("text", LogFormat::Text), ("json", LogFormat::Json)])
    }

    pub fn log_filter(&self) -> io::Result<Targets> {
        let text = self.exact_text(RUST_LOG)?.unwrap_or_default().trim().trim_matches(QUOTES);
        text.parse().map_err(|error| io::Error::other(format!("{RUST_LOG}: {error}")))
    }

    pub fn admission(&self) -> io::Result<Admission> {
        let admissions =
            [("hold", Admission::Hold), ("receipt", Admission::Receipt), ("off", Admission::Off)];
        self.word(MANGROVE_ADMISSION, &admissions)
    }

    pub fn settings(&self) -> io::Result<Settings> {
        Ok(Settings {
            token: self.token()?,
            listen: self.text(MANGROVE_LISTEN)?.unwrap_or_default().to_owned(),
            proxy: self.proxy()?,
            admission: self.admission()?,
            max_blob_bytes: self.bytes(MANGROVE_MAX_BLOB_BYTES, 1)?.unwrap_or_default(),
            member_quota_bytes: match self.unless_off(MANGROVE_MEMBER_QUOTA_BYTES)? {
                Some(_) => self.bytes(MANGROVE_MEMBER_QUOTA_BYTES, 1)?,
                None => None,
            },
            search_bytes: self.bytes(MANGROVE_SEARCH_BYTES, 0)?.unwrap_or_default(),
            keep_days: match self.unless_off(MANGROVE_KEEP_DAYS)?.map(str::parse) {
                None => None,
                Some(Ok(days @ 1..)) => Some(days),
                Some(_) => bail!(
                    "{MANGROVE_KEEP_DAYS} must be a whole number of days from 1 to 65535, or off"
                ),
            },
            idle: match self.text(MANGROVE_IDLE_SECONDS)?.map(str::parse) {
                Some(Ok(seconds @ 1..)) => Duration::from_secs(seconds),
                _ => bail!("{MANGROVE_IDLE_SECONDS} must be a whole number of seconds, 1 or more"),
            },
            metrics_listen: self.unless_off(MANGROVE_METRICS_LISTEN)?.map(str::to_owned),
        })
    }

    fn unless_off(&self, variable: &Variable) -> io::Result<Option<&str>> {
        Ok(self.text(variable)?.filter(|text| !text.eq_ignore_ascii_case("off")))
    }

    /// What is probably a mistake, and may not be. No value is repeated.
    pub fn warnings(&self) -> Vec<String> {
        let names = self.0.keys().map(|name| name.to_string_lossy());
        let unknown = names.filter(|name| is_unknown(name)).map(|name| {
            format!("{} is not a setting, and is ignored; `--help` lists them", name.escape_debug())
        });
        // The proxy may have been given the same quotes, so this is no reason to refuse.
        let is_quoted = |Token(text): Token| text.starts_with(QUOTES) && text.ends_with(QUOTES);
        let quoted = self.token().is_ok_and(is_quoted).then(|| {
            format!(
                "the secret in {MANGROVE_TOKEN} or its file has quotes as part of its value; \
                 unless the proxy's has them too, every call gets 401"
            )
        });
        unknown.chain(quoted).collect()
    }

    fn token(&self) -> io::Result<Token> {
        let (variable, token) =
            match (self.exact_text(MANGROVE_TOKEN)?, self.path(MANGROVE_TOKEN_FILE)?) {
                (Some(token), None) => (MANGROVE_TOKEN, token.to_owned()),
                (None, Some(path)) => {
                    let bytes = read_secret(MANGROVE_TOKEN_FILE.name, &path)?;
                    let Ok(text) = str::from_utf8(&bytes) else {
                        bail!("{MANGROVE_TOKEN_FILE} names a file that is not UTF-8")
                    };
                    (MANGROVE_TOKEN_FILE, text.trim().to_owned())
                }
                (Some(_), Some(_)) => {
                    bail!("set only one of {MANGROVE_TOKEN} and {MANGROVE_TOKEN_FILE}")
                }
                (None, None) => bail!(
                    "{MANGROVE_TOKEN} is not set; give it the secret that the proxy has as \
                     CRAB_MANGROVE_TOKEN, or set {MANGROVE_TOKEN_FILE}"
                ),
            };
        let flaw = match token.as_str() {
            "" => "is empty",
            _ if token.len() > SECRET_BYTES => "is too long for a header",
            _ if token.starts_with('\u{feff}') => "begins with a byte order mark",
            _ if token.contains(char::is_control) => "has a line end or another control character",
            _ if token.trim() != token => "begins or ends with a space",
            _ => return Ok(Token(Zeroizing::new(token))),
        };
        bail!("the secret in {variable} {flaw}, so the proxy could not send it")
    }

    fn proxy(&self) -> io::Result<Uri> {
        let is_plain = |uri: &Uri| {
            let host = uri.host().unwrap_or("");
            let authority = uri.authority().map_or("", |it| it.as_str());
            uri.scheme_str() == Some("http")
                && !host.is_empty()
                && (authority == host || uri.port().is_some() && !authority.contains('@'))
                && uri.query().is_none()
        };
        let text = self.text(MANGROVE_PROXY_BASE_URL)?.unwrap_or_default();
        let Some(uri) = text.parse().ok().filter(is_plain) else {
            bail!(
                "{MANGROVE_PROXY_BASE_URL} must be http://host[:port][/path], \
                 with no https, password or query"
            )
        };
        Ok(uri)
    }
}

fn read_secret(name: &str, path: &Path) -> io::Result<Zeroizing<Vec<u8>>> {
    let mut bytes = Zeroizing::new(Vec::with_capacity(SECRET_BYTES + 1));
    File::open(path)
        .and_then(|file| file.take(SECRET_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| about(format!("{name}: {}", path.display()), error))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_variable_with_its_default() {
        let manual = include_str!("../../.specs/operations.md");
        for variable in ALL {
            let default = variable.default.map(|it| format!(" `{it}` |")).unwrap_or_default();
            assert!(manual.contains(&format!("| `{variable}` |{default}")), "{variable}");
        }
    }
}
