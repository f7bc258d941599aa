//! `demo`: the real service on loopback, with a temporary store and a stand-in for the proxy.

mod story;

use std::{
    io::{self, Write},
    sync::Arc,
};

use hyper::http::request::Parts;
use serde_json::json;
use tokio::{runtime::Runtime, sync::watch};

use crate::{
    config::Environment,
    error::{Error, bail},
    http::{
        Authenticator,
        reply::{self, Reply},
    },
    membership,
    net::{Client, Handler, Inbound, Listener, Peer},
    random,
    server::Server,
};

/// The proxy's membership route, with three members.
struct DemoProxy(Authenticator);

impl Handler for DemoProxy {
    async fn answer(&self, head: Parts, _: &mut Inbound, _: &Peer) -> Reply {
        let members = json!({ "accIds": ["alice", "bob", "carol"], "members": [] });
        match self.0.check(&head.headers) {
            Ok(()) if head.uri.path() == membership::ROUTE => reply::json(members.to_string()),
            Ok(()) => reply::failure(&Error::NoSuchRoute),
            Err(error) => reply::failure(&error),
        }
    }
}

pub fn run(keeps_serving: bool) -> io::Result<()> {
    let runtime = Runtime::new()?;
    let scratch = tempfile::tempdir()?;
    let secret = random::name()?;
    let stand_in = runtime.block_on(async { Listener::bind("127.0.0.1:0") })?;
    let store = scratch.path().join("store");
    let environment = Environment::of(vec![
        ("MANGROVE_TOKEN", secret.clone().into()),
        ("MANGROVE_STORE_DIR", store.clone().into()),
        ("MANGROVE_LISTEN", "127.0.0.1:0".into()),
        ("MANGROVE_PROXY_BASE_URL", format!("http://{}", stand_in.address()?).into()),
    ]);
    let token = environment.settings()?.token;
    let never = watch::Sender::new(false);
    runtime.spawn(stand_in.serve(
        Arc::new(DemoProxy(Authenticator::new(&token)?)),
        (64, 8),
        never.subscribe(),
    ));

    let mut server = Server::start(&environment)?;
    let url = format!("http://{}", server.address);
    let Ok(base) = url.parse() else { bail!("{url} is not a URL") };
    writeln!(
        io::stdout(),
        "A mangrove is serving at {url}. Alice, Bob and Carol share a subscription."
    )?;
    let mut outcome = runtime.block_on(story::play(&Client::new(base, token.expose())));
    if keeps_serving && outcome.is_ok() {
        outcome = invite(&url, &secret, &store.display().to_string()).map(|()| server.wait());
    }
    server.shut_down();
    outcome
}

fn invite(url: &str, secret: &str, store: &str) -> io::Result<()> {
    let mut out = io::stdout();
    writeln!(out, "\nIt stays up until Ctrl-C, with its store in {store}. Try:\n")?;
    let note = json!({ "type": "MemoryNote", "cell": "frost", "content": "expected on Friday" });
    for (account, route, fields) in [
        ("alice", "publish", json!({ "object": note, "to": ["mangrove:actor:bob:person"] })),
        ("bob", "timeline", json!({ "reading": "received" })),
        ("carol", "history", json!({ "cell": "soil-ph" })),
    ] {
        let body = story::request((account, "person"), fields);
        writeln!(
            out,
            "curl -H 'Authorization: Bearer {secret}' {url}/internal/v1/{route} -d '{body}'\n"
        )?;
    }
    Ok(())
}
