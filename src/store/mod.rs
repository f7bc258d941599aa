//! The store: logs, keys and blobs. Its disk work runs on the runtime's blocking threads.

pub mod actors;
pub mod blobs;
pub mod cipher;
pub mod copies;
pub mod disk;
pub mod durable;
pub mod files;
mod intake;
mod lease;
pub mod lines;
pub mod listing;
mod queue;
mod shard;
mod signers;
mod tenant;

use std::{collections::HashMap, io, sync::Arc, time::Instant};

use ed25519_dalek::SigningKey;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{OnceCell, Semaphore};

pub use durable::Folder;
pub use files::Files;
pub use intake::Intake;
pub use lease::Lease;
pub use tenant::{LogReader, Tenant};

use crate::{
    error::{Error, Result},
    identity::{Digest, Id, Kind, Member},
    limits::OPENING_TENANTS,
    metrics::Metrics,
    reduce::Admission,
    sync::{Locks, Swept},
    visibility::FileGrant,
};
use blobs::{BlobReader, BlobWriter};
use disk::if_present;

pub struct Store {
    pub files: Arc<Files>,
    pub intake: Intake,
    /// `gc` holds this alone while it looks at a blob's age and removes it. Whoever makes a blob
    /// young again shares it.
    pub blob_ages: RwLock<()>,
    admission: Admission,
    metrics: Arc<Metrics>,
    tenants: Mutex<Swept<Id, Arc<OnceCell<Arc<Tenant>>>>>,
    opening: Semaphore,
    keys: RwLock<HashMap<(Id, Kind), Arc<SigningKey>>>,
    accounts: Locks<Id>,
}

/// Runs disk work, or long computing, off the async workers.
pub async fn blocking<T, E>(
    work: impl FnOnce() -> std::result::Result<T, E> + Send + 'static,
) -> std::result::Result<T, E>
where
    T: Send + 'static,
    E: From<io::Error> + Send + 'static,
{
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other)?
}

impl Store {
    pub fn new(files: Files, admission: Admission, metrics: Arc<Metrics>) -> Arc<Self> {
        Arc::new(Self {
            files: Arc::new(files),
            intake: Intake::default(),
            blob_ages: RwLock::default(),
            admission,
            metrics,
            tenants: Mutex::default(),
            opening: Semaphore::new(OPENING_TENANTS),
            keys: RwLock::default(),
            accounts: Locks::default(),
        })
    }

    /// Opens a tenant on its first use. A failure is not remembered.
    pub async fn tenant(self: &Arc<Self>, id: &Id) -> io::Result<Arc<Tenant>> {
        // An id that was only ever asked about must not cost memory for good.
        let is_needed = |cell: &mut Arc<OnceCell<Arc<Tenant>>>| {
            Arc::strong_count(cell) > 1
                || cell.get().is_some_and(|it| Arc::strong_count(it) > 1 || !it.has_no_shards())
        };
        let cell = self.tenants.lock().entry(id.clone(), is_needed).clone();
        if let Some(tenant) = cell.get() {
            return Ok(tenant.clone());
        }
        // A task of its own: were it cancelled, a second open would run beside its disk work.
        let (store, id) = (self.clone(), id.clone());
        let open = async move { cell.get_or_try_init(|| store.open_tenant(id)).await.cloned() };
        tokio::spawn(open).await.map_err(io::Error::other)?
    }

    async fn open_tenant(&self, id: Id) -> io::Result<Arc<Tenant>> {
        let _turn = self.opening.acquire().await;
        let (files, metrics, admission) =
            (self.files.clone(), self.metrics.clone(), self.admission);
        let intake = self.intake.clone();
        blocking(move || {
            let started = Instant::now();
            let tenant = Tenant::open(id.clone(), files, metrics, admission)?;
            if let Ok(_writing) = intake.enter() {
                tenant.mend();
            }
            let (activities, took) = (tenant.tally().activities, started.elapsed());
            tracing::debug!(tenant = %id, activities, ?took, "opened");
            Ok(Arc::new(tenant))
        })
        .await
    }

    pub fn open_tenants(&self) -> Vec<Arc<Tenant>> {
        let tenants = self.tenants.lock();
        let open = tenants.values().filter_map(|cell| cell.get());
        open.filter(|tenant| !tenant.has_no_shards()).cloned().collect()
    }

    /// An actor's key. An account's first write makes both of its actors, once.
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
        let index = tenant.index().await;
        let has_signed = [kind, other].map(|it| index.has_lines_by(&member.actor(it)).into());
        drop(index);
        let (files, member) = (self.files.clone(), member.clone());
        let key = blocking(move || {
            let key = files.load_or_make_key(&member, kind, has_signed[0])?;
            match files.load_or_make_key(&member, other, has_signed[1]) {
                // A lost key stops only its own actor.
                Ok(_) | Err(Error::Key { .. }) => Ok(Arc::new(key)),
                Err(error) => Err(error),
            }
        })
        .await?;
        self.keys.write().insert(wanted, key.clone());
        Ok(key)
    }

    /// Equal bytes replace their earlier copy, which also mends a damaged one. It blocks.
    pub fn keep_blob(&self, writer: BlobWriter) -> Result<Digest> {
        let digest = writer.digest();
        let finished = writer.finish(digest)?;
        let (_writing, _young) = (self.intake.enter()?, self.blob_ages.read());
        self.files.folder.place(finished, self.files.blob(digest).path())?;
        Ok(digest)
    }

    /// The size of stored bytes, which `gc` then leaves alone for an hour. It blocks.
    pub fn pin_blob(&self, digest: Digest) -> io::Result<Option<u64>> {
        let (blob, _young) = (self.files.blob(digest), self.blob_ages.read());
        let size = |()| Ok(BlobReader::open(&self.files, &blob)?.size);
        if_present(self.files.folder.touch(blob.path()).and_then(size))
    }

    /// It blocks.
    pub fn open_blob(&self, grant: &FileGrant) -> io::Result<Option<BlobReader>> {
        if_present(BlobReader::open(&self.files, &self.files.blob(grant.digest())))
    }
}
