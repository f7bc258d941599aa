//! At-most-once dispatch: sync a reservation, act, sync the receipt.

use std::io;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::protocol::{Failure, Op, Request, reply};
use crate::store::Folder;

/// Answers with the reply's line. It blocks, and no two may run at once.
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
        Ok(Reservation::New) => {}
        Ok(Reservation::Done(receipt)) => return receipt,
        Ok(Reservation::Conflict) => {
            return fail("id_conflict", "that id was used for another request".into());
        }
        Ok(Reservation::Uncertain) => {
            let advice = "it may or may not have run, and will not run again; look at `status`";
            return fail("uncertain", format!("that id has no receipt, so {advice}"));
        }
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

enum Reservation {
    New,
    Done(Vec<u8>),
    Conflict,
    Uncertain,
}

fn reserve(control: &Folder, request: &Request, receipt_path: &str) -> io::Result<Reservation> {
    let path = format!("journal/{}.reservation", request.id);
    let hash = base16ct::lower::encode_string(&Sha256::digest(serde_json::to_vec(request)?));
    Ok(match control.read(&path)? {
        None => control.put(&path, hash.as_bytes()).map(|()| Reservation::New)?,
        Some(reserved) if reserved != hash.as_bytes() => Reservation::Conflict,
        Some(_) => control.read(receipt_path)?.map_or(Reservation::Uncertain, Reservation::Done),
    })
}
