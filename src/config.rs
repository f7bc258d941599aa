//! The settings, from the environment. A bad one is refused by name, and never echoed if secret.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use hyper::Uri;
use zeroize::Zeroizing;

use crate::{
    error::{about, bail},
    limits::KIB,
    reduce::Admission,
    store::{Files, Folder, cipher::StoreKey, disk::RealDisk},
};

pub const HELP: &str = "\
Environment (an empty variable counts as unset):
  MANGROVE_TOKEN           The secret shared with the proxy. Required to serve
  MANGROVE_TOKEN_FILE      A file to read that secret from instead
  MANGROVE_STORE_DIR       The store [default: /data/mangrove]
  MANGROVE_STORE_KEY_FILE  A key from `keygen`, to encrypt the store at rest
  MANGROVE_LISTEN          :port, host:port or [::1]:port [default: :8090]
  MANGROVE_PROXY_BASE_URL  Where membership is asked [default: http://crab-shell-proxy:8080]
  MANGROVE_MAX_BLOB_BYTES  The largest upload [default: 10485760]
  MANGROVE_ADMISSION       hold, or off for a proxy with no admit route [default: hold]
  MANGROVE_CONTROL_DIR     The control socket's folder [default: <store>/control]
  MANGROVE_BACKUP_DIR      Where the backup worker copies to
  MANGROVE_METRICS_LISTEN  An address that serves /metrics [default: none]
  MANGROVE_LOG_FORMAT      text or json [default: text]
  RUST_LOG                 error, warn, info or debug, also as target=level [default: info]";

/// No token or key file is larger.
const SECRET_BYTES: usize = 8 * KIB;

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
    pub max_blob_bytes: u64,
    pub admission: Admission,
    pub backup_dir: Option<PathBuf>,
    pub metrics_listen: Option<String>,
}

pub struct Environment(HashMap<OsString, OsString>);

impl Environment {
    pub fn of_process() -> Self {
        Self(std::env::vars_os().collect())
    }

    /// These variables and no others.
    pub fn of(variables: Vec<(&'static str, OsString)>) -> Self {
        Self(variables.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    fn path(&self, name: &str) -> Option<PathBuf> {
        self.0.get(OsStr::new(name)).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    pub fn text(&self, name: &str) -> io::Result<Option<String>> {
        match self.path(name).map(|value| value.into_os_string().into_string()).transpose() {
            Ok(text) => Ok(text),
            Err(_) => bail!("{name} is not UTF-8"),
        }
    }

    pub fn store(&self) -> Folder {
        let root = self.path("MANGROVE_STORE_DIR").unwrap_or_else(|| "/data/mangrove".into());
        Folder::new(Arc::new(RealDisk), &root)
    }

    pub fn control(&self) -> Folder {
        let root =
            self.path("MANGROVE_CONTROL_DIR").unwrap_or_else(|| self.store().path("control"));
        Folder::new(Arc::new(RealDisk), &root)
    }

    pub fn store_key(&self) -> io::Result<Option<StoreKey>> {
        let name = "MANGROVE_STORE_KEY_FILE";
        self.path(name).map(|path| self.key_in(name, &path)).transpose()
    }

    pub fn key_in(&self, name: &str, path: &Path) -> io::Result<StoreKey> {
        let Some(key) = StoreKey::parse(&read_secret(name, path)?) else {
            bail!(
                "{name}: {} must hold one line from `keygen`: the base64 of 32 bytes, \
                 with no byte order mark",
                path.display()
            );
        };
        // Sealing would encrypt the only copy of the key under itself.
        if self
            .store()
            .root()
            .canonicalize()
            .is_ok_and(|store| path.canonicalize().is_ok_and(|path| path.starts_with(store)))
        {
            bail!("{name}: {} is inside the store that it protects; move it", path.display());
        }
        Ok(key)
    }

    /// The store, with its key checked.
    pub fn files(&self) -> io::Result<Files> {
        Files::open(self.store(), self.store_key()?)
    }

    pub fn settings(&self) -> io::Result<Settings> {
        let max_blob_bytes = match self.text("MANGROVE_MAX_BLOB_BYTES")?.map(|it| it.trim().parse())
        {
            None => 10 << 20,
            Some(Ok(bytes)) if bytes > 0 => bytes,
            Some(_) => bail!("MANGROVE_MAX_BLOB_BYTES must be a positive whole number of bytes"),
        };
        let admission = match self.text("MANGROVE_ADMISSION")?.as_deref() {
            None | Some("hold") => Admission::Hold,
            Some("off") => Admission::Off,
            Some(_) => bail!("MANGROVE_ADMISSION must be `hold` or `off`"),
        };
        Ok(Settings {
            token: self.token()?,
            listen: self.text("MANGROVE_LISTEN")?.unwrap_or_else(|| ":8090".into()),
            proxy: self.proxy()?,
            max_blob_bytes,
            admission,
            backup_dir: self.path("MANGROVE_BACKUP_DIR"),
            metrics_listen: self.text("MANGROVE_METRICS_LISTEN")?,
        })
    }

    fn token(&self) -> io::Result<Token> {
        let (name, token) = match (self.text("MANGROVE_TOKEN")?, self.path("MANGROVE_TOKEN_FILE")) {
            (Some(token), None) => ("MANGROVE_TOKEN", token),
            (None, Some(path)) => {
                let name = "MANGROVE_TOKEN_FILE";
                let bytes = read_secret(name, &path)?;
                let Ok(text) = str::from_utf8(&bytes) else {
                    bail!("{name} names a file that is not UTF-8")
                };
                (name, text.trim_end_matches(['\r', '\n']).to_owned())
            }
            (Some(_), Some(_)) => bail!("set only one of MANGROVE_TOKEN and MANGROVE_TOKEN_FILE"),
            (None, None) => bail!(
                "MANGROVE_TOKEN is not set; give it the secret that the proxy has as \
                 CRAB_MANGROVE_TOKEN, or set MANGROVE_TOKEN_FILE"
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
        bail!("the secret in {name} {flaw}, so the proxy could not send it")
    }

    fn proxy(&self) -> io::Result<Uri> {
        let name = "MANGROVE_PROXY_BASE_URL";
        let text = self.text(name)?.unwrap_or_else(|| "http://crab-shell-proxy:8080".into());
        let is_plain = |uri: &Uri| {
            let (host, authority) =
                (uri.host().unwrap_or(""), uri.authority().map_or("", |it| it.as_str()));
            uri.scheme_str() == Some("http")
                && !host.is_empty()
                && (authority == host || uri.port().is_some() && !authority.contains('@'))
                && uri.query().is_none()
        };
        match text.parse().ok().filter(is_plain) {
            Some(uri) => Ok(uri),
            None => {
                bail!("{name} must be http://host[:port][/path], with no https, password or query")
            }
        }
    }
}

fn read_secret(name: &str, path: &Path) -> io::Result<Zeroizing<Vec<u8>>> {
    let mut bytes = Zeroizing::new(Vec::with_capacity(SECRET_BYTES + 1));
    File::open(path)
        .and_then(|file| file.take(SECRET_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| about(format!("{name}: {}", path.display()), error))?;
    Ok(bytes)
}
