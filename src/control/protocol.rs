//! One JSON line in, and one out.

use std::io;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::erase::Erase;
use crate::{activity::is_default, limits::KIB};

pub const SCHEMA: u64 = 1;
/// Both count the newline.
pub const REQUEST_BYTES: usize = 16 * KIB;
pub const REPLY_BYTES: usize = 64 * KIB;
pub const ID_RULE: &str = "`id` must be 1 to 64 of A-Z a-z 0-9 . _ -";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Op {
    /// Version, uptime, pause, sizes, damage, membership and workers
    Status,
    /// Refuse writes, also after a restart
    Pause,
    /// Take writes again
    Resume,
    /// Shut down, and refuse to boot until the STOP marker is removed
    Stop,
    WorkerStart,
    WorkerStop,
    WorkerRestart,
    WorkerStatus,
    /// The beginning of each worker's last report
    ReadReports,
    /// These three are what the commands `erase` and `gc` send.
    #[value(skip)]
    Erase,
    #[value(skip)]
    Gc,
    #[value(skip)]
    JobStatus,
}

impl Op {
    pub fn is_observation(self) -> bool {
        matches!(self, Self::Status | Self::WorkerStatus | Self::ReadReports | Self::JobStatus)
    }

    fn needs_worker(self) -> bool {
        matches!(
            self,
            Self::WorkerStart | Self::WorkerStop | Self::WorkerRestart | Self::WorkerStatus
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Worker {
    Verify,
    Backup,
    Gc,
}

impl Worker {
    pub const ALL: [Self; 3] = [Self::Verify, Self::Backup, Self::Gc];

    pub fn name(self) -> &'static str {
        match self {
            Self::Verify => "verify",
            Self::Backup => "backup",
            Self::Gc => "gc",
        }
    }
}

/// Its serialization is the canonical form, which the journal hashes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub schema: u64,
    pub id: String,
    pub op: Op,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker: Option<Worker>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub erase: Option<Erase>,
    #[serde(default, rename = "ignoreDamage", skip_serializing_if = "is_default")]
    pub ignore_damage: bool,
    /// For `job_status`: the id of the request that started the job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Failure {
    pub code: &'static str,
    pub message: String,
}

impl Failure {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::new("storage", error.to_string())
    }
}

pub fn is_id(id: &str) -> bool {
    (1..=64).contains(&id.len())
        && id.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

impl Request {
    pub fn new(id: String, op: Op) -> Self {
        Self { schema: SCHEMA, id, op, worker: None, erase: None, ignore_damage: false, job: None }
    }

    /// The error is the whole reply, with the request's id if it had a valid one.
    pub fn parse(line: &[u8]) -> Result<Self, Vec<u8>> {
        let loose = serde_json::from_slice::<Value>(line).unwrap_or_default();
        let id = loose["id"].as_str().filter(|id| is_id(id));
        let refuse = |code, message: &str| Err(reply(id, Err(Failure::new(code, message))));
        if line.len() > REQUEST_BYTES {
            return refuse(
                "request_limit",
                &format!("a request has at most {REQUEST_BYTES} bytes"),
            );
        }
        let flaw = match serde_json::from_slice::<Self>(line) {
            _ if !line.ends_with(b"\n") => "a request ends with a newline",
            Err(error) => &error.to_string(),
            Ok(_) if id.is_none() => ID_RULE,
            Ok(request) if request.schema != SCHEMA => "`schema` must be 1",
            Ok(request)
                if !loose["op"].is_string()
                    || request.op.needs_worker() != loose["worker"].is_string() =>
            {
                "`worker` is required by the worker operations, and refused by the others"
            }
            Ok(Self { op, erase, job, ignore_damage, .. })
                if (op == Op::Erase) != erase.is_some()
                    || (op == Op::JobStatus) != job.is_some()
                    || ignore_damage && op != Op::Gc =>
            {
                "`erase` goes with the operation erase, `job` with job_status, and `ignoreDamage` with gc"
            }
            Ok(request) => return Ok(request),
        };
        refuse("invalid_request", flaw)
    }
}

/// The reply's line. The limit applies after escaping, which can grow text sixfold.
pub fn reply(id: Option<&str>, outcome: Result<Value, Failure>) -> Vec<u8> {
    let reply = match outcome {
        Ok(result) => json!({ "schema": SCHEMA, "id": id, "ok": true, "result": result }),
        Err(error) => json!({ "schema": SCHEMA, "id": id, "ok": false, "error": error }),
    };
    let line = format!("{reply}\n");
    if line.len() <= REPLY_BYTES {
        return line.into_bytes();
    }
    let message = format!("the reply would have had more than {REPLY_BYTES} bytes");
    self::reply(id, Err(Failure::new("response_limit", message)))
}
