//! At-most-once dispatch: sync a reservation, act, sync the receipt.

use std::io;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::protocol::{Failure, Op, Request, reply};
use crate::store::Folder;

/// Returns the reply's line. It blocks, and no two may run at once.
pub fn dispatch(
    control: &Folder,
    request: &Request,
    act: impl FnOnce() -> Result<Value, Failure>,
) -> Vec<u8> {
    let fail = |code, message: String| reply(Some(&request.id), Err(Failure::new(code, message)));
    let makes_room = |error: &io::Error| {
        matches!(request.op, Op::Erase | Op::Gc) && error.kind() == io::ErrorKind::StorageFull
    };
    let receipt_path = format!("journal/{}.receipt", request.id);
    match reserve(control, request, &receipt_path) {
        Ok(None) => {}
        Ok(Some(answer)) => return answer,
        // These two make room, so they must work where there is none. The job's id then stands in.
        Err(error) if makes_room(&error) => return reply(Some(&request.id), act()),
        Err(error) => return fail("journal_unavailable", format!("nothing was done: {error}")),
    }
    let receipt = reply(Some(&request.id), act());
    match control.put(&receipt_path, &receipt) {
        Ok(()) => receipt,
        Err(error) if makes_room(&error) => receipt,
        Err(error) => fail("uncertain", format!("it ran, but its receipt was not stored: {error}")),
    }
}

/// Reserves the request's id. If the id was used before, returns the line to reply with instead.
fn reserve(control: &Folder, request: &Request, receipt_path: &str) -> io::Result<Option<Vec<u8>>> {
    let path = format!("journal/{}.reservation", request.id);
    let hash = base16ct::lower::encode_string(&Sha256::digest(serde_json::to_vec(request)?));
    let Some(reserved) = control.read(&path)? else {
        return control.put(&path, hash.as_bytes()).map(|()| None);
    };
    let failure = if reserved != hash.as_bytes() {
        Failure::new("id_conflict", "that id was used for another request")
    } else if let Some(receipt) = control.read(receipt_path)? {
        return Ok(Some(receipt));
    } else {
        let advice = "it may or may not have run, and will not run again; look at `status`";
        Failure::new("uncertain", format!("that id has no receipt, so {advice}"))
    };
    Ok(Some(reply(Some(&request.id), Err(failure))))
}
