//! The binary under test, by nothing but its contract.

use std::{
    fs,
    net::{SocketAddr, TcpListener},
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    Options,
    http::{self, Connection, HEALTH, TOKEN},
    logs::MEMBERS,
    proxy::{Proxy, State},
};

pub const GROUP: &str = "mangrove:group:subscription:s";

pub fn person(account: &str) -> String {
    format!("mangrove:actor:{account}:person")
}

/// A human's request in tenant `t`, unless `fields` has an `as` or a `tenant`.
pub fn request(account: &str, route: &str, mut fields: Value) -> Vec<u8> {
    let tenant = fields.as_object_mut().unwrap().remove("tenant").unwrap_or("t".into());
    fields["tuple"] =
        json!({ "tenantId": tenant, "subsAccId": "s", "role": "r", "userAccId": account });
    fields.as_object_mut().unwrap().entry("as").or_insert("person".into());
    fields["groupsLicensed"] = true.into();
    http::request(route, "", fields.to_string().as_bytes())
}

/// About 500 bytes of the Portuguese that members write.
pub fn content() -> String {
    "A adubação do talhão sete foi feita na terça, com a dose que o laudo pedia, e a chuva veio logo. ".repeat(5)
}

pub fn note(cell: &str, to: &[&str]) -> Value {
    json!({ "object": { "type": "MemoryNote", "cell": cell, "content": content() }, "to": to })
}

pub struct Service {
    binary: PathBuf,
    scratch: tempfile::TempDir,
    pub proxy: Proxy,
    key: Option<PathBuf>,
    /// For the next start.
    pub settings: Vec<(&'static str, &'static str)>,
    process: Option<Child>,
    pub address: SocketAddr,
}

impl Service {
    pub fn started(options: &Options) -> Self {
        let accounts = (0..MEMBERS).map(|number| format!("m{number}")).collect();
        let mut service = Self {
            binary: options.binary.clone(),
            // Beside the build, because /tmp may be in memory, where a sync costs nothing.
            scratch: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(),
            proxy: Proxy::start(State { accounts, ..State::default() }),
            key: None,
            settings: Vec::new(),
            process: None,
            address: ([127, 0, 0, 1], 0).into(),
        };
        service.start();
        service
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.scratch.path().join(path)
    }

    pub fn log(&self) -> PathBuf {
        self.path("store/log/t/s.jsonl")
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.binary);
        command.env_clear().env("MANGROVE_STORE_DIR", self.path("store"));
        command.env("MANGROVE_PROXY_BASE_URL", &self.proxy.url);
        // Its default differs between releases, and both binaries must do the same work.
        command.env("MANGROVE_ADMISSION", "hold");
        command.envs(self.key.iter().map(|key| ("MANGROVE_STORE_KEY_FILE", key)));
        command.envs(self.settings.iter().copied());
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    pub fn start(&mut self) {
        self.stop();
        self.address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut command = self.command();
        command.env("MANGROVE_TOKEN", TOKEN).env("MANGROVE_LISTEN", self.address.to_string());
        let process = self.process.insert(command.spawn().unwrap());
        while Connection::open(self.address).and_then(|mut it| it.exchange(HEALTH)).is_err() {
            assert!(process.try_wait().unwrap().is_none(), "the binary did not start");
            thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            process.wait().unwrap();
        }
    }

    pub fn seal(&mut self) {
        self.stop();
        let key = self.path("key");
        assert!(
            self.command().arg("keygen").arg(&key).status().unwrap().success(),
            "this binary cannot seal"
        );
        self.key = Some(key);
        assert!(self.command().arg("seal").status().unwrap().success());
        self.start();
    }

    pub fn connect(&self) -> Connection {
        Connection::open(self.address).unwrap()
    }

    pub fn call(&self, request: &[u8]) -> Value {
        self.connect().exchange(request).unwrap().ok()
    }

    /// One try on a new connection, with the proxy's patience. `None` unless it got a 200 in time.
    pub fn attempt(&self, request: &[u8]) -> Option<Duration> {
        self.attempt_within(request, Duration::from_secs(15))
    }

    pub fn attempt_within(&self, request: &[u8], patience: Duration) -> Option<Duration> {
        let started = Instant::now();
        let mut connection = Connection::open(self.address).ok()?;
        connection.0.get_ref().set_read_timeout(Some(patience)).unwrap();
        let status = connection.exchange(request).ok()?.status;
        assert!(status == 200 || status >= 500, "a request that gets {status} is no load");
        Some(started.elapsed()).filter(|taken| status == 200 && *taken < patience)
    }

    /// A job that sends one request again and again, on one connection.
    pub fn repeating(&self, request: Vec<u8>) -> impl FnMut() + use<> {
        let mut connection = self.connect();
        move || assert_eq!(connection.exchange(&request).unwrap().status, 200)
    }

    /// As [`Self::repeating`], for a reading that must have so many claims.
    pub fn reading(&self, account: &str, fields: Value, claims: usize) -> impl FnMut() + use<> {
        let request = request(account, "timeline", fields);
        assert_eq!(self.call(&request)["claims"].as_array().map_or(0, Vec::len), claims);
        self.repeating(request)
    }

    fn proc_file(&self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", self.process.as_ref().unwrap().id())).unwrap()
    }

    /// In user space and in the kernel, on all its threads. Linux counts it in hundredths.
    pub fn cpu_time(&self) -> Duration {
        let stat = self.proc_file("stat");
        let times = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        Duration::from_millis(times.map(|ticks| 10 * ticks.parse::<u64>().unwrap()).sum())
    }

    /// The most memory that it has had, in MiB.
    pub fn peak_memory(&self) -> f64 {
        self.mebibytes("VmHWM:")
    }

    pub fn memory(&self) -> f64 {
        self.mebibytes("VmRSS:")
    }

    fn mebibytes(&self, field: &str) -> f64 {
        let status = self.proc_file("status");
        let kibibytes = status.split(field).nth(1).unwrap().split_whitespace().next().unwrap();
        kibibytes.parse::<f64>().unwrap() / 1024.0
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.stop();
    }
}
