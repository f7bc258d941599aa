//! Each of the operator's commands has a file or a folder of its own name here.

mod backup;
mod ctl;
mod demo;
mod erase;
mod export;
mod gc;
mod inspect;
mod keygen;
mod ledger;
mod manual;
mod restore;
mod seal;
mod usage;
mod verify;
mod wrong_folders;
