//! Reading and writing a store by its documented format, with none of the service's code.

use std::{fs, io::Write, process::Command};

use aes_gcm::{Aes256Gcm, KeyInit, aead::Aead};
use base16ct::lower as hex;
use base64_simd::STANDARD as BASE64;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use hkdf::Hkdf;
use rustix::fs::{Mode, OFlags};
use serde_json::{Value, json};
use sha2::Sha256;

use super::{Ran, SHARD, World, fixture};

const ORDER: &str = "alg value id type actor to cc object cell content mediaType blob fileName size \
                     target inReplyTo published signature undoType";

/// JSON with the escapes that Go adds.
pub fn go_escaped(json: String) -> String {
    let escape = |text: String, c: char| text.replace(c, &format!("\\u{:04x}", c as u32));
    "<>&\u{2028}\u{2029}".chars().fold(json, escape)
}

/// An activity as Go encodes it.
pub fn go_json(value: &Value) -> String {
    let Some(object) = value.as_object() else { return go_escaped(value.to_string()) };
    let fields = ORDER
        .split(' ')
        .filter_map(|name| Some(format!("\"{name}\":{}", go_json(object.get(name)?))));
    format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
}

fn unsigned(activity: &Value) -> String {
    let mut activity = activity.clone();
    activity.as_object_mut().unwrap().remove("signature");
    go_json(&activity)
}

fn decode(text: &Value) -> Vec<u8> {
    BASE64.decode_to_vec(text.as_str().unwrap().as_bytes()).unwrap()
}

fn derive(purpose: &str, subject: &[u8]) -> [u8; 32] {
    let key =
        BASE64.decode_to_vec(fs::read(fixture("sealed-store.key")).unwrap().trim_ascii()).unwrap();
    let hkdf = Hkdf::<Sha256>::new(Some(b"crab-mangrove-network format 2"), &key);
    let mut derived = [0; 32];
    hkdf.expand(&[purpose.as_bytes(), b"\0", subject].concat(), &mut derived).unwrap();
    derived
}

impl World {
    fn cipher(&self, path: &str) -> Option<Aes256Gcm> {
        self.is_sealed.then(|| Aes256Gcm::new(&derive("lines", path.as_bytes()).into()))
    }

    /// A line as the file at `path` stores it.
    pub fn stored(&self, path: &str, line: &str) -> Vec<u8> {
        let Some(cipher) = self.cipher(path) else { return line.into() };
        let nonce: [u8; 12] = std::array::from_fn(|_| fastrand::u8(..));
        let sealed = cipher.encrypt(&nonce.into(), line.as_bytes()).unwrap();
        BASE64.encode_to_string([&sealed[..], &nonce].concat()).into_bytes()
    }

    /// `None` if a stored line does not open.
    pub fn opened(&self, path: &str, stored: &[u8]) -> Option<String> {
        let Some(cipher) = self.cipher(path) else { return String::from_utf8(stored.into()).ok() };
        let record = BASE64.decode_to_vec(stored).ok()?;
        let (sealed, nonce) = record.split_last_chunk::<12>()?;
        String::from_utf8(cipher.decrypt(nonce.into(), sealed).ok()?).ok()
    }

    pub fn lines_of(&self, path: &str) -> Vec<String> {
        let file = fs::read_to_string(self.store.join(path)).unwrap_or_default();
        file.lines().map(|line| self.opened(path, line.as_bytes()).unwrap()).collect()
    }

    /// The first shard's activities.
    pub fn log(&self) -> Vec<Value> {
        self.lines_of(SHARD).iter().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn blob_path(&self, digest: &str) -> std::path::PathBuf {
        let sealed = || hex::encode_string(&derive("blob name", &hex::decode_vec(digest).unwrap()));
        self.store.join("blobs").join(if self.is_sealed { sealed() } else { digest.to_owned() })
    }

    /// Makes the service wait when it opens a posted file. The answer lets it go on, and gives
    /// `None` unless it was waiting.
    pub fn stall_file(&self, digest: &str) -> impl Fn() -> Option<()> + use<> {
        let path = self.blob_path(digest);
        fs::remove_file(&path).unwrap();
        Ran::from(Command::new("mkfifo").arg(&path)).ok();
        move || {
            rustix::fs::open(&path, OFlags::WRONLY | OFlags::NONBLOCK, Mode::empty()).ok().map(drop)
        }
    }

    pub fn key_path(actor: &str) -> String {
        format!("keys/{}.ed25519", actor.replace(':', "-"))
    }

    pub fn document(&self, actor: &str) -> Value {
        let path = self.store.join(format!("actors/{}.json", actor.replace(':', "-")));
        serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
    }

    #[track_caller]
    pub fn assert_signed(&self, line: &str) {
        let activity: Value = serde_json::from_str(line).unwrap();
        assert_eq!(line, go_json(&activity), "not Go's encoding");
        let key = decode(&self.document(activity["actor"].as_str().unwrap())["publicKey"]);
        let signature = Signature::from_slice(&decode(&activity["signature"]["value"])).unwrap();
        let key = VerifyingKey::try_from(&key[..]).unwrap();
        key.verify_strict(unsigned(&activity).as_bytes(), &signature).unwrap();
    }

    /// Makes the logs ones that were never seen, so that a test may write them as it likes.
    pub fn forget_lines(&self) {
        fs::remove_dir_all(self.store.join("checked")).unwrap();
    }

    /// Stops the service and appends signed lines, as another implementation might have.
    pub fn plant(&self, path: &str, activities: impl IntoIterator<Item = Value>) {
        self.kill();
        let mut file =
            fs::OpenOptions::new().append(true).create(true).open(self.store.join(path)).unwrap();
        for mut activity in activities {
            let key = self.lines_of(&Self::key_path(activity["actor"].as_str().unwrap())).remove(0);
            let key = SigningKey::from_bytes(decode(&key.into()).first_chunk().unwrap());
            let value =
                BASE64.encode_to_string(key.sign(unsigned(&activity).as_bytes()).to_bytes());
            activity["signature"] = json!({ "alg": "ed25519", "value": value });
            file.write_all(&[self.stored(path, &go_json(&activity)), vec![b'\n']].concat())
                .unwrap();
        }
    }
}
