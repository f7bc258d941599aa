//! `ctl`: one request to the running service.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::net::UnixStream,
    time::Duration,
};

use serde_json::Value;

use super::{
    protocol::{ID_RULE, REPLY_BYTES, Request, SCHEMA, is_id},
    socket::SOCKET,
};
use crate::{
    error::{about, bail},
    store::Folder,
    text::printable,
};

/// A pause waits for writes that may each be waiting for the proxy.
const TIMEOUT: Duration = Duration::from_secs(60);

/// The whole reply, once its schema and id are checked.
pub fn ask(control: &Folder, request: &Request) -> io::Result<Value> {
    if !is_id(&request.id) {
        bail!("{ID_RULE}");
    }
    let path = control.path(SOCKET);
    let stream = UnixStream::connect(&path)
        .map_err(|error| about(format!("no service answers at {}", path.display()), error))?;
    let exchange = || {
        stream.set_read_timeout(Some(TIMEOUT))?;
        (&stream).write_all(&[serde_json::to_vec(request)?, vec![b'\n']].concat())?;
        let mut line = Vec::new();
        BufReader::new((&stream).take(REPLY_BYTES as u64)).read_until(b'\n', &mut line)?;
        Ok(serde_json::from_slice::<Value>(&line)?)
    };
    let advice =
        format!("no whole reply; to learn what happened, repeat with `--id {}`", request.id);
    let reply = exchange().map_err(|error| about(advice, error))?;
    if reply["schema"] != SCHEMA || reply["id"] != request.id || !reply["ok"].is_boolean() {
        bail!("the reply has another schema or id than the request");
    }
    Ok(reply)
}

/// Prints a result as indented `name: value` lines.
pub fn print(value: &Value, depth: usize, out: &mut impl Write) -> io::Result<()> {
    let indent = "  ".repeat(depth);
    for (name, value) in value.as_object().into_iter().flatten() {
        write!(out, "{indent}{}:", printable(name))?;
        match value {
            Value::Object(_) => writeln!(out).and_then(|()| print(value, depth + 1, out))?,
            Value::String(text) if text.contains('\n') => {
                writeln!(out)?;
                text.lines().try_for_each(|line| writeln!(out, "{indent}  {}", printable(line)))?;
            }
            Value::String(text) => writeln!(out, " {}", printable(text))?,
            Value::Null => writeln!(out, " none")?,
            _ => writeln!(out, " {}", printable(&value.to_string()))?,
        }
    }
    Ok(())
}
