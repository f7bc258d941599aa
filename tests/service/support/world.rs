//! A world is the service, its store and its proxy, for one test.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    fs,
    io::Write,
    net::SocketAddr,
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{
    proxy::{Proxy, State},
    *,
};

pub struct World {
    pub scratch: tempfile::TempDir,
    pub store: PathBuf,
    pub proxy: Proxy,
    pub is_sealed: bool,
    settings: RefCell<BTreeMap<String, String>>,
    process: RefCell<Option<Child>>,
    address: Cell<Option<SocketAddr>>,
    ids: Cell<u32>,
}

/// The process.
impl World {
    /// Under `hold`, where a direct post is in one list at a time.
    pub fn new(is_sealed: bool) -> Self {
        let world = Self::with_defaults(is_sealed);
        world.set("MANGROVE_ADMISSION", "hold");
        world
    }

    pub fn with_defaults(is_sealed: bool) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let accounts = ["alice", "bob", "carol"].map(String::from).to_vec();
        let proxy = Proxy::start(State { accounts, asked: Some(Vec::new()), ..State::default() });
        let store = scratch.path().join("store");
        let world = Self {
            scratch,
            store,
            proxy,
            is_sealed,
            settings: RefCell::default(),
            process: RefCell::default(),
            address: Cell::default(),
            ids: Cell::default(),
        };
        world.set("MANGROVE_TOKEN", TOKEN);
        world.set("MANGROVE_STORE_DIR", world.store.to_str().unwrap());
        world.set("MANGROVE_LISTEN", "127.0.0.1:0");
        world.set("MANGROVE_PROXY_BASE_URL", &world.proxy.url);
        world.set("MANGROVE_LOG_FORMAT", "json");
        if is_sealed {
            world.set("MANGROVE_STORE_KEY_FILE", fixture("sealed-store.key").to_str().unwrap());
        }
        world
    }

    pub fn started(is_sealed: bool) -> Self {
        let world = Self::new(is_sealed);
        world.start();
        world
    }

    /// For every later process.
    pub fn set(&self, name: &str, value: &str) {
        self.settings.borrow_mut().insert(name.to_owned(), value.to_owned());
    }

    pub fn beside(&self, name: &str) -> String {
        self.scratch.path().join(name).to_str().unwrap().to_owned()
    }

    /// `words` are the program and its arguments.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).env_clear().env("PATH", std::env::var("PATH").unwrap());
        command.envs(self.settings.borrow().iter());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::from(&mut self.command(&[&["timeout", "120", BINARY], arguments].concat()))
    }

    pub fn start(&self) {
        self.start_under(&[]);
    }

    /// `wrapper` must end by becoming the binary, which is its last argument.
    pub fn start_under(&self, wrapper: &[&str]) {
        self.boot(wrapper).unwrap_or_else(|output| panic!("it did not start: {output}"));
    }

    /// The error is what the service said when it refused to boot.
    pub fn boot(&self, wrapper: &[&str]) -> Result<(), String> {
        self.kill();
        let output = fs::File::create(self.beside("output")).unwrap();
        let mut process =
            self.command(&[wrapper, &[BINARY]].concat()).stderr(output).spawn().unwrap();
        let listen = eventually("the service to listen", || match process.try_wait().unwrap() {
            Some(_) => Some(Err(self.output())),
            None => self.logged("serving").into_iter().find(|it| it["listen"].is_string()).map(Ok),
        })?;
        let mut address: SocketAddr = listen["listen"].as_str().unwrap().parse().unwrap();
        if address.ip().is_unspecified() {
            address.set_ip([127, 0, 0, 1].into());
        }
        self.address.set(Some(address));
        self.process.replace(Some(process));
        Ok(())
    }

    pub fn spawn(&self, arguments: &[&str]) -> Child {
        let mut command = self.command(&[&[BINARY], arguments].concat());
        command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }

    /// Whether a transaction is being staged or carried out in the store.
    pub fn is_in_transaction(&self) -> bool {
        let staged = fs::read_dir(self.store.join("tmp")).into_iter().flatten().flatten();
        let committed = ["erasing", "restoring", "converting"].map(|it| self.store.join(it));
        staged.map(|it| it.path()).chain(committed).any(|it| it.is_dir())
    }

    /// Waits until a transaction has begun, or the command has ended, and then for `delay`.
    pub fn wait_for_transaction(&self, command: &mut Child, delay: Duration) {
        while !self.is_in_transaction() && command.try_wait().unwrap().is_none() {
            thread::yield_now();
        }
        thread::sleep(delay);
    }

    /// Kills a command during or after its transaction. Returns whether it was during.
    pub fn kill_command(&self, arguments: &[&str], delay: Duration) -> bool {
        let mut command = self.spawn(arguments);
        self.wait_for_transaction(&mut command, delay);
        command.kill().unwrap();
        command.wait().unwrap();
        self.is_in_transaction()
    }

    pub fn kill(&self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            process.wait().unwrap();
        }
    }

    pub fn pid(&self) -> u32 {
        self.process.borrow().as_ref().unwrap().id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid() as i32).unwrap(), signal).unwrap();
    }

    pub fn exit_status(&self) -> ExitStatus {
        eventually("the service to exit", || {
            self.process.borrow_mut().as_mut()?.try_wait().unwrap()
        })
    }

    pub fn output(&self) -> String {
        fs::read_to_string(self.beside("output")).unwrap()
    }

    /// The log's lines whose message begins so.
    pub fn logged(&self, message: &str) -> Vec<Value> {
        let lines = self.output();
        let lines = lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        lines
            .filter(|line| line["message"].as_str().is_some_and(|it| it.starts_with(message)))
            .collect()
    }

    /// Replaces the store with a copy of a folder. The service is stopped.
    pub fn install(&self, folder: &Path) {
        self.kill();
        let _ = fs::remove_dir_all(&self.store);
        for (path, bytes) in files_in(folder) {
            fs::create_dir_all(self.store.join(&path).parent().unwrap()).unwrap();
            fs::write(self.store.join(path), bytes).unwrap();
        }
    }
}

/// Talking to it.
impl World {
    pub fn address(&self) -> SocketAddr {
        self.address.get().unwrap()
    }

    pub fn connect(&self) -> Connection {
        Connection::open(self.address()).unwrap()
    }

    /// A connection on which these bytes have been sent.
    pub fn sent(&self, bytes: &[u8]) -> Connection {
        let mut connection = self.connect();
        connection.send(bytes).unwrap();
        connection
    }

    pub fn raw(&self, request: impl AsRef<[u8]>) -> Reply {
        self.connect().exchange(request.as_ref()).unwrap()
    }

    pub fn post(&self, route: &str, body: impl AsRef<[u8]>) -> Reply {
        self.raw(http::request(route, "", body.as_ref()))
    }

    pub fn upload(&self, bytes: impl AsRef<[u8]>) -> String {
        self.post("blob", bytes).ok()["blob"].as_str().unwrap().to_owned()
    }

    /// A human. After a restart, ask for them again.
    pub fn member(&self, tenant: &str, subscription: &str, account: &str) -> Caller {
        Caller::new(self.address(), tenant, subscription, account)
    }

    /// Alice, Bob and Carol share a subscription, and Dave is in another of their tenant.
    pub fn people(&self) -> [Caller; 4] {
        [("s1", "alice"), ("s1", "bob"), ("s1", "carol"), ("s2", "dave")]
            .map(|(subscription, account)| self.member("t1", subscription, account))
    }

    pub fn alice(&self) -> Caller {
        self.member("t1", "s1", "alice")
    }

    pub fn restarted(&self) -> [Caller; 4] {
        self.start();
        self.people()
    }

    /// The page that a scraper gets. It needs `MANGROVE_METRICS_LISTEN`.
    pub fn metrics(&self) -> String {
        scrape(&self.logged("serving")[0])
    }

    pub fn send_control_line(&self, line: impl AsRef<[u8]>) -> UnixStream {
        let mut socket = UnixStream::connect(self.store.join("control/socket")).unwrap();
        socket.write_all(line.as_ref()).unwrap();
        socket.shutdown(std::net::Shutdown::Write).unwrap();
        socket
    }

    pub fn control_line(&self, line: impl AsRef<[u8]>) -> Value {
        control_reply(self.send_control_line(line))
    }

    /// With a fresh id, unless `fields` has one.
    pub fn control(&self, op: &str, fields: Value) -> Value {
        self.ids.set(self.ids.get() + 1);
        let request = json!({ "schema": 1, "id": format!("test-{}", self.ids.get()), "op": op });
        self.control_line(format!("{}\n", merged(request, fields)))
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.kill();
    }
}
