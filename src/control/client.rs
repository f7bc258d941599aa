//! Requests to the running service.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::net::UnixStream,
    time::Duration,
};

use serde_json::Value;

use super::{
    protocol::{ID_RULE, Op, REPLY_BYTES, Request, SCHEMA, is_id},
    socket::SOCKET,
};
use crate::{
    error::{about, bail},
    maintenance::Progress,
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

/// The result, or the service's refusal as an error.
pub fn result(control: &Folder, request: &Request) -> io::Result<Value> {
    let mut reply = ask(control, request)?;
    if reply["ok"] != true {
        let error = |field: &str| reply["error"][field].as_str().unwrap_or("?");
        bail!("{}: {}", error("code"), error("message"));
    }
    Ok(reply["result"].take())
}

/// Has the service do a job, and waits for it. Returns whether it succeeded, and its report.
pub fn run_job(
    control: &Folder,
    request: &Request,
    progress: &Progress,
) -> io::Result<(bool, String)> {
    result(control, request)?;
    let question = Request {
        job: Some(request.id.clone()),
        ..Request::new(request.id.clone(), Op::JobStatus)
    };
    let mut pause = Duration::from_millis(2);
    progress.expect(100);
    loop {
        std::thread::sleep(pause);
        let status = result(control, &question).map_err(|error| {
            io::Error::other(format!(
                "the job may not have finished, so run the command again: {error}"
            ))
        })?;
        if let Some(report) = status["report"].as_str() {
            return Ok((status["state"] == "succeeded", report.to_owned()));
        }
        progress
            .advance(status["percent"].as_u64().unwrap_or(0).saturating_sub(progress.percent()))?;
        pause = (2 * pause).min(Duration::from_millis(100));
    }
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
