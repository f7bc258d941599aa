//! Appends, new shards, first-time keys and blobs, through the whole service.

use std::{collections::BTreeSet, io, sync::Arc};

use fastrand::Rng;
use hyper::Method;
use serde_json::{Value, json};
use tokio::{runtime::Runtime, sync::watch};

use super::{Fault, SimulatedDisk, aftermaths, each_fault, key, run_job, site};
use crate::{
    config::Environment,
    http::{Api, Authenticator, routes::PREFIX},
    identity::Id,
    limits::Capacity,
    maintenance::Job,
    metrics::Metrics,
    net::{Client, Listener},
    reduce::Admission,
    service::Service,
    store::{Files, Store, cipher::StoreKey, disk::Mode, durable},
    sync::Requester,
};

pub const MEMBERS: [(&str, &str); 2] = [("s1", "alice"), ("s2", "bob")];

/// A service on a simulated disk.
pub struct Process {
    client: Client,
    _stop: watch::Sender<bool>,
    pub runtime: Runtime,
    pub store: Arc<Store>,
}

impl Process {
    pub fn boot(disk: &SimulatedDisk, key: &Option<StoreKey>) -> io::Result<Self> {
        let files = Files::open(disk.folder(), key.clone())?;
        files.prepare()?;
        let variables =
            [("MANGROVE_TOKEN", "secret"), ("MANGROVE_PROXY_BASE_URL", "http://127.0.0.1:9")];
        let settings = Environment::of(variables.map(|(name, value)| (name, value.into())).into())
            .settings()?;
        let metrics = Arc::new(Metrics::new());
        let stop = watch::Sender::new(false);
        let service = Service::new(files, &settings, Capacity::within(1024), &metrics);
        let store = service.store.clone();
        let api = Arc::new(Api::new(
            Authenticator::new(&settings.token)?,
            service,
            Capacity::within(1024),
        ));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { Listener::bind("127.0.0.1:0") }).unwrap();
        let client = Client::new(
            format!("http://{}", listener.address()?).parse().unwrap(),
            settings.token.expose(),
        );
        runtime.spawn(listener.serve(api, (8, 2), stop.subscribe()));
        Ok(Self { client, _stop: stop, runtime, store })
    }

    /// `None` for a 5xx, which is the only other answer that a fault may bring.
    fn send(&self, route: &str, body: String) -> Option<Value> {
        let path = [PREFIX, route].concat();
        let (status, body) = self
            .runtime
            .block_on(self.client.send(Requester::NOBODY, Method::POST, &path, body.into()))
            .unwrap();
        assert!(
            status == 200 || status.is_server_error(),
            "{route}: {}",
            String::from_utf8_lossy(&body)
        );
        (status == 200).then(|| serde_json::from_slice(&body).unwrap())
    }

    pub fn call(
        &self,
        (subscription, account): (&str, &str),
        route: &str,
        mut fields: Value,
    ) -> Option<Value> {
        fields["tuple"] = json!({ "tenantId": "t", "subsAccId": subscription, "role": "r", "userAccId": account });
        fields["tenantLicensed"] = true.into();
        self.send(route, fields.to_string())
    }

    pub fn cells(&self, member: (&str, &str), reading: &str) -> Option<BTreeSet<String>> {
        let page = self.call(member, "timeline", json!({ "reading": reading }))?;
        Some(
            page["claims"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|it| it["cell"].to_string())
                .collect(),
        )
    }

    /// Each post as its author sees it, and as the other member does.
    pub fn everything(&self) -> BTreeSet<(&'static str, String)> {
        let reading = |(member, name)| {
            self.cells(member, name).unwrap().into_iter().map(move |it| (name, it))
        };
        MEMBERS
            .into_iter()
            .flat_map(|it| [(it, "published"), (it, "received")])
            .flat_map(reading)
            .collect()
    }
}

#[derive(Default)]
struct Promises {
    /// Acknowledged, or shown.
    kept: BTreeSet<(&'static str, String)>,
    refused: Vec<String>,
}

/// Each post has a cell of its own, so that none hides another.
fn write_and_read(process: &Process, seed: u64, promises: &mut Promises) {
    let mut random = Rng::with_seed(seed);
    for step in 0..6 {
        let member = MEMBERS[if step < 2 { step } else { random.usize(..2) }];
        let cell = json!(format!("c{step}"));
        let to = &["mangrove:group:tenant:t"][..(step + seed as usize) % 2];
        let object = match step % 3 {
            1 => {
                let Some(upload) =
                    process.send("blob", "same bytes".repeat(1 + seed as usize * 7000))
                else {
                    continue;
                };
                json!({ "type": "MemoryFile", "cell": cell, "blob": upload["blob"], "fileName": "f" })
            }
            _ => {
                json!({ "type": "MemoryNote", "cell": cell, "content": "x".repeat(random.usize(..900)) })
            }
        };
        if process.call(member, "publish", json!({ "object": object, "to": to })).is_some() {
            promises.kept.insert(("published", cell.to_string()));
            promises.kept.extend(to.first().map(|_| ("received", cell.to_string())));
        } else {
            promises.refused.push(cell.to_string());
        }
        let shown = process.cells(member, "published").unwrap_or_default();
        assert!(
            promises.refused.iter().all(|cell| !shown.contains(cell)),
            "a refused write was shown"
        );
        promises.kept.extend(shown.into_iter().map(|cell| ("published", cell)));
    }
}

pub fn assert_intact(disk: &SimulatedDisk, key: &Option<StoreKey>) {
    run_job(&site(disk, key), Job::Verify { against: None }).unwrap();
}

/// A store with some posts, a file and a torn last line.
pub fn used_store(key: &Option<StoreKey>) -> SimulatedDisk {
    let disk = SimulatedDisk::new();
    let process = Process::boot(&disk, key).unwrap();
    let blob = process.send("blob", "old bytes".into()).unwrap()["blob"].take();
    let object = json!({ "type": "MemoryFile", "cell": "old", "blob": blob, "fileName": "f" });
    process.call(MEMBERS[0], "publish", json!({ "object": object })).unwrap();
    durable::append(&mut *disk.folder().open("log/t/s1.jsonl", Mode::Append).unwrap(), b"{\"torn")
        .unwrap();
    disk.after_power_cut(None)
}

fn survives_each_fault(name: &str, start: &SimulatedDisk, key: &Option<StoreKey>) {
    let before = Process::boot(&start.after_kill(None), key).unwrap().everything();
    let act = |disk: &SimulatedDisk, seed| {
        let mut promises = Promises { kept: before.clone(), refused: Vec::new() };
        if let Ok(process) = Process::boot(disk, key) {
            write_and_read(&process, seed, &mut promises);
        }
        promises
    };
    each_fault(name, start, act, |disk, promises, fault, luck| {
        let is_crash = fault == Some(Fault::Crash);
        assert!(
            is_crash || promises.refused.len() <= usize::from(fault.is_some()),
            "writes did not resume"
        );
        for disk in aftermaths(disk, luck) {
            let process = Process::boot(&disk, key).unwrap();
            let shown = process.everything();
            assert!(promises.kept.is_subset(&shown), "lost {:?}", promises.kept.difference(&shown));
            assert!(is_crash || shown.iter().all(|(_, cell)| !promises.refused.contains(cell)));
            assert_eq!(
                Process::boot(&disk.after_power_cut(None), key).unwrap().everything(),
                shown
            );

            // A lost or changed key would fail these, or the signatures before them.
            for member in MEMBERS {
                process.call(member, "react", json!({ "kind": "like", "ref": "x" })).unwrap();
            }
            assert_intact(&disk.after_power_cut(None), key);
        }
    });
}

#[test]
fn a_line_that_a_killed_process_never_synced_survives_each_fault() {
    // The fault may be a failed sync at open, which marks the line clean without writing it.
    let disk = used_store(&None);
    Process::boot(&disk, &None)
        .unwrap()
        .call(MEMBERS[0], "react", json!({ "kind": "read", "ref": "x" }))
        .unwrap();
    let folder = disk.folder();
    let path = "log/t/s1.jsonl";
    let log = folder.read(path).unwrap().unwrap();
    let first_line = log.iter().position(|byte| *byte == b'\n').unwrap() + 1;
    let mut file = folder.open(path, Mode::Append).unwrap();
    durable::truncate(&mut *file, first_line as u64).unwrap();
    file.append(&log[first_line..]).unwrap();
    // A line is recorded only once it is synced.
    let record = &mut *folder.open("checked/t/s1.jsonl.sums", Mode::Append).unwrap();
    durable::truncate(record, 8).unwrap();
    survives_each_fault("store with an unsynced line", &disk, &None);
}

#[test]
fn a_new_plain_store_survives_each_fault() {
    survives_each_fault("new plain store", &SimulatedDisk::new(), &None);
}

#[test]
fn a_new_sealed_store_survives_each_fault() {
    survives_each_fault("new sealed store", &SimulatedDisk::new(), &key("k"));
}

#[test]
fn a_used_plain_store_survives_each_fault() {
    survives_each_fault("used plain store", &used_store(&None), &None);
}

#[test]
fn a_used_sealed_store_survives_each_fault() {
    survives_each_fault("used sealed store", &used_store(&key("k")), &key("k"));
}

#[tokio::test]
async fn a_tenant_is_opened_once_although_its_first_caller_gives_up() {
    let disk = tokio::task::spawn_blocking(|| used_store(&None)).await.unwrap();
    let operations = async |gives_up: bool| {
        let disk = disk.after_kill(None);
        let id = Id::parse("t").unwrap();
        let files = Files::unchecked(disk.folder(), None);
        let store =
            Store::new(files, Admission::Hold, Capacity::within(1024), Arc::new(Metrics::new()));
        if gives_up {
            tokio::select! {
                biased;
                _ = store.tenant(&id) => {}
                () = async {} => {}
            }
        }
        store.tenant(&id).await.unwrap();
        disk.operations()
    };
    assert_eq!(operations(true).await, operations(false).await);
}
