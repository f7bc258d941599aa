//! A stand-in for the proxy's membership route.

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex, mpsc},
    thread,
    time::Duration,
};

use serde_json::json;

/// A departure from the right answer.
pub enum Quirk {
    Reply(u16, Vec<u8>),
    HangUp,
    Silence,
    Delay(Duration),
    /// The right answer comes once the sender is dropped.
    Hold(mpsc::Receiver<()>),
}

#[derive(Default)]
pub struct State {
    /// The accounts of every subscription.
    pub accounts: Vec<String>,
    /// The head of each question, if they are being kept.
    pub asked: Option<Vec<String>>,
    /// The port that each of those came from.
    pub ports: Vec<u16>,
    /// For the next questions, in turn.
    pub quirks: VecDeque<Quirk>,
    /// Every question about this tenant is answered so late.
    pub slow_tenant: Option<(&'static str, Duration)>,
    /// No question about this tenant is answered.
    pub silent_tenant: Option<&'static str>,
}

pub struct Proxy {
    pub url: String,
    pub state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn start(state: State) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(state));
        let shared = Arc::downgrade(&state);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(state) = shared.upgrade() else { return };
                thread::spawn(move || answer(stream, &state));
            }
        });
        Self { url, state }
    }

    pub fn asked(&self) -> Vec<String> {
        self.state.lock().unwrap().asked.clone().unwrap()
    }

    pub fn next(&self, quirk: Quirk) {
        self.state.lock().unwrap().quirks.push_back(quirk);
    }

    /// Keeps back the next answer until the result is dropped.
    pub fn hold_next_answer(&self) -> mpsc::Sender<()> {
        let (held, release) = mpsc::channel();
        self.next(Quirk::Hold(release));
        held
    }
}

impl Drop for Proxy {
    /// Wakes the accepting thread, which then finds that nobody needs it.
    fn drop(&mut self) {
        self.state = Arc::default();
        let _ = TcpStream::connect(&self.url["http://".len()..]);
    }
}

fn answer(stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let port = stream.peer_addr()?.port();
    let mut stream = BufReader::new(stream);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if stream.read_line(&mut head)? == 0 {
                return Ok(());
            }
        }
        let (quirk, roll) = {
            let mut state = state.lock().unwrap();
            if let Some(asked) = &mut state.asked {
                asked.push(head.clone());
                state.ports.push(port);
            }
            let is_about = |tenant: &str| head.contains(&format!("tenant_id={tenant}&"));
            let quirk = match (state.silent_tenant, state.slow_tenant) {
                (Some(tenant), _) if is_about(tenant) => Some(Quirk::Silence),
                (_, Some((tenant, delay))) if is_about(tenant) => Some(Quirk::Delay(delay)),
                _ => state.quirks.pop_front(),
            };
            (quirk, json!({ "accIds": state.accounts, "members": [] }).to_string())
        };
        let (status, body) = match quirk {
            Some(Quirk::Reply(status, body)) => (status, body),
            Some(Quirk::HangUp) => return Ok(()),
            Some(Quirk::Silence) => return stream.read(&mut [0]).map(drop),
            Some(Quirk::Delay(delay)) => {
                thread::sleep(delay);
                (200, roll.into_bytes())
            }
            Some(Quirk::Hold(release)) => {
                let _ = release.recv();
                (200, roll.into_bytes())
            }
            None => (200, roll.into_bytes()),
        };
        let head = format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n", body.len());
        stream.get_mut().write_all(&[head.as_bytes(), &body].concat())?;
    }
}
