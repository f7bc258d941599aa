//! A blocking HTTP client that shares no code with the service.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    os::fd::AsFd,
    time::Duration,
};

use rustix::{
    io::Errno,
    net::{RecvFlags, recv, sockopt::set_socket_linger},
};
use serde_json::Value;

pub const TOKEN: &str = "a-secret-for-tests";

#[derive(Debug, PartialEq)]
pub struct Reply {
    pub status: u16,
    headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1.as_str())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body)
            .unwrap_or_else(|_| panic!("not JSON: {:.300}", self.text()))
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{:.300}", self.text());
        self.json()
    }

    /// The error's sentence.
    #[track_caller]
    pub fn refused(&self, status: u16) -> String {
        assert_eq!(self.status, status, "{:.300}", self.text());
        self.json()["error"].as_str().expect("an error sentence").to_owned()
    }
}

/// The head of a request to a route. `headers` are whole lines.
pub fn head(route: &str, headers: &str) -> String {
    format!(
        "POST /internal/v1/{route} HTTP/1.1\r\nHost: m\r\nAuthorization: Bearer {TOKEN}\r\n{headers}\r\n"
    )
}

pub fn request(route: &str, headers: &str, body: &[u8]) -> Vec<u8> {
    [head(route, &format!("{headers}Content-Length: {}\r\n", body.len())).as_bytes(), body].concat()
}

pub const HEALTH: &[u8] = b"GET /healthz HTTP/1.1\r\nHost: m\r\n\r\n";

/// Whether nothing has come yet.
pub fn is_silent(socket: impl AsFd) -> bool {
    let flags = RecvFlags::PEEK | RecvFlags::DONTWAIT;
    recv(socket, &mut [0], flags).is_err_and(|error| error == Errno::AGAIN)
}

pub struct Connection(pub BufReader<TcpStream>);

impl Connection {
    pub fn open(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(Duration::from_secs(120)))?;
        Ok(Self(BufReader::new(stream)))
    }

    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes)
    }

    pub fn is_silent(&self) -> bool {
        is_silent(self.0.get_ref())
    }

    /// Hangs up so that the other end can tell. A plain close looks like a half-close to it.
    pub fn reset(self) {
        set_socket_linger(self.0.get_ref(), Some(Duration::ZERO)).unwrap();
    }

    pub fn exchange(&mut self, request: &[u8]) -> io::Result<Reply> {
        self.send(request)?;
        self.reply()
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        Ok(line.strip_suffix("\r\n").ok_or(io::ErrorKind::UnexpectedEof)?.to_owned())
    }

    pub fn reply(&mut self) -> io::Result<Reply> {
        let status = self.line()?[9..12].parse().map_err(io::Error::other)?;
        let mut reply = Reply { status, headers: Vec::new(), body: Vec::new() };
        while let Some((name, value)) = self.line()?.split_once(": ") {
            reply.headers.push((name.to_owned(), value.to_owned()));
        }
        if let Some(length) = reply.header("content-length") {
            reply.body = vec![0; length.parse().map_err(io::Error::other)?];
            self.0.read_exact(&mut reply.body)?;
            return Ok(reply);
        }
        loop {
            let length = u64::from_str_radix(&self.line()?, 16).map_err(io::Error::other)?;
            (&mut self.0).take(length).read_to_end(&mut reply.body)?;
            self.line()?;
            if length == 0 {
                return Ok(reply);
            }
        }
    }
}

pub const JSON_ROUTES: [&str; 15] = [
    "publish",
    "share",
    "announce",
    "react",
    "dismiss",
    "admit",
    "decide",
    "revoke",
    "follow",
    "block",
    "timeline",
    "history",
    "search",
    "changes",
    "blob/fetch",
];
