//! The store: logs, keys and blobs. Its disk work runs on the runtime's blocking threads.

pub mod actors;
pub mod blobs;
pub mod checked;
pub mod cipher;
pub mod copies;
pub mod disk;
pub mod durable;
pub mod files;
pub mod layout;
mod lease;
pub mod ledger;
pub mod lines;
pub mod listing;
mod opening;
mod pause;
mod queue;
mod reader;
pub mod record;
pub mod room;
mod shard;
mod signers;
mod tenant;
mod tenant_state;
mod tenants;
pub mod transaction;

use std::{io, sync::Arc};

use ed25519_dalek::SigningKey;
use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock};

pub use checked::{Content, LineChecker, Snapshot};
pub use durable::Folder;
pub use files::Files;
pub use lease::{Lease, LogsLock};
pub use listing::Listing;
pub use opening::lost_lines;
pub use pause::PauseSwitch;
pub use reader::LogReader;
pub use tenant::{IndexGuard, Tenant};
pub use tenants::{Hold, Writing};

use crate::{
    error::{Error, Result},
    identity::{Digest, Id, Kind, Member},
    limits::Capacity,
    metrics::Metrics,
    reduce::Admission,
    rules::FileGrant,
    sync::{Locks, PrunedMap, Requester, Threads},
};
use blobs::{BlobReader, BlobWriter};
use disk::if_present;

pub struct Store {
    pub files: Arc<Files>,
    pub pause: PauseSwitch,
    /// `gc` takes the write lock while it checks a blob's age and removes the blob. Uploads and
    /// publishes take the read lock while they update a blob's mtime.
    pub blob_ages: RwLock<()>,
    /// A publish locks its blob until its line is on disk. An erasure locks a blob to remove it.
    pub blob_locks: Locks<Digest>,
    pub unnamed_uploads: Arc<room::UnnamedUploads>,
    pub admission: Admission,
    pub metrics: Arc<Metrics>,
    pub writing_threads: Threads,
    pub reading_threads: Threads,
    tenants: Mutex<PrunedMap<Id, Arc<tenant_state::TenantState>>>,
    keys: RwLock<HashMap<(Id, Kind), Arc<SigningKey>>>,
    /// A cache of the ledger, filled when a tenant opens and cleared by an erasure.
    erased: Mutex<Option<Arc<ledger::Erased>>>,
    has_unfinished_erasure: Mutex<bool>,
    signers: Arc<signers::SignerSearch>,
    accounts: Locks<Id>,
}

impl Store {
    pub fn new(
        files: Files,
        admission: Admission,
        capacity: Capacity,
        metrics: Arc<Metrics>,
    ) -> Arc<Self> {
        Arc::new(Self {
            files: Arc::new(files),
            pause: PauseSwitch::default(),
            blob_ages: RwLock::default(),
            blob_locks: Locks::default(),
            unnamed_uploads: Arc::default(),
            has_unfinished_erasure: Mutex::default(),
            admission,
            metrics,
            tenants: Mutex::default(),
            writing_threads: Threads::new("writes", capacity.writing_threads),
            reading_threads: Threads::new("reads", capacity.reading_threads),
            keys: RwLock::default(),
            erased: Mutex::default(),
            signers: Arc::default(),
            accounts: Locks::default(),
        })
    }

    /// Returns an actor's signing key. An account's first write creates both of its actors.
    pub async fn key(
        &self,
        tenant: &Tenant,
        member: &Member,
        kind: Kind,
    ) -> Result<Arc<SigningKey>> {
        let wanted = (member.account.clone(), kind);
        let cached = || self.keys.read().get(&wanted).cloned();
        if let Some(key) = cached() {
            return Ok(key);
        }
        let _alone = self.accounts.lock(member.account.clone()).await;
        if let Some(key) = cached() {
            return Ok(key);
        }
        let other = if kind == Kind::Person { Kind::Agent } else { Kind::Person };
        let index = tenant.index().await?;
        let has_signed_here = [kind, other].map(|it| index.facts.has_lines_by(&member.actor(it)));
        drop(index);
        let files = self.files.clone();
        let signers = self.signers.clone();
        let member = member.clone();
        let key = self
            .writing_threads
            .run(Requester::of(&member), move || {
                let load = |kind, has_signed_here: bool| {
                    let has_signed = || {
                        Ok(has_signed_here
                            || signers.finds(&files, &member.actor(kind), &member.tenant)?)
                    };
                    files.load_or_make_key(&member, kind, has_signed)
                };
                let key = load(kind, has_signed_here[0])?;
                match load(other, has_signed_here[1]) {
                    // A lost key stops only its own actor.
                    Ok(_) | Err(Error::Key { .. }) => Ok(Arc::new(key)),
                    Err(error) => Err(error),
                }
            })
            .await?;
        self.keys.write().insert(wanted, key.clone());
        Ok(key)
    }

    /// Stores an upload. It replaces any blob with that digest, which repairs damage. It blocks.
    pub fn keep_blob(&self, writer: BlobWriter, arrived: room::UploadInProgress) -> Result<Digest> {
        let digest = writer.digest();
        let finished = writer.finish(digest)?;
        let _writing = self.pause.enter()?;
        let _young = self.blob_ages.read();
        let blob = self.files.blob(digest);
        let is_new = self.files.folder.stat(blob.path())?.is_none();
        self.files.folder.place(finished, blob.path())?;
        if is_new {
            self.unnamed_uploads.add(blob.path(), arrived.bytes());
        }
        Ok(digest)
    }

    /// Touches a blob, so that `gc` spares it for an hour, and returns its size. It blocks.
    pub fn pin_blob(&self, digest: Digest) -> io::Result<Option<u64>> {
        self.finish_erasure()?;
        let blob = self.files.blob(digest);
        let _young = self.blob_ages.read();
        let size = |()| Ok(BlobReader::open(&self.files, &blob)?.size);
        if_present(self.files.folder.touch(blob.path()).and_then(size))
    }

    /// It blocks.
    pub fn open_blob(&self, grant: &FileGrant) -> io::Result<Option<BlobReader>> {
        if_present(BlobReader::open(&self.files, &self.files.blob(grant.digest())))
    }
}
