//! The commands and their arguments. The comments here are the text of `--help`.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::{
    config,
    control::{
        erase::{Erase, id},
        protocol::{Op, Worker},
    },
    identity::Id,
};

/// Shared, signed memory for AI agents that otherwise stay isolated. With no command, it serves.
#[derive(Parser)]
#[command(version, after_help = config::help())]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Invocation>,
}

#[derive(Subcommand)]
pub enum Invocation {
    /// Play a short story against a temporary mangrove on loopback
    Demo {
        /// Stay up afterwards, and print curl lines to try
        #[arg(long)]
        keep: bool,
    },
    /// Send one operation to the running service's control socket
    Ctl {
        op: Op,
        /// For the worker operations
        worker: Option<Worker>,
        /// The same, as a flag
        #[arg(long = "worker", value_name = "WORKER", conflicts_with = "worker")]
        worker_flag: Option<Worker>,
        /// Repeating an id gets the first reply again and does nothing [default: a new one]
        #[arg(long)]
        id: Option<String>,
        /// Print the whole reply as JSON
        #[arg(long)]
        json: bool,
    },
    /// Check every signature, key and blob; safe beside a running service
    Verify {
        /// A backup to check instead of the store
        dir: Option<PathBuf>,
        /// Also prove that each log has only grown, or been erased, since this backup manifest
        #[arg(long, value_name = "MANIFEST")]
        against: Option<PathBuf>,
    },
    /// Check the store and copy what is new in it to a folder; safe beside a running service
    Backup {
        /// [default: MANGROVE_BACKUP_DIR]
        dir: Option<PathBuf>,
        /// Begin again in MANGROVE_BACKUP_DIR although the backup that it held is gone
        #[arg(long)]
        new: bool,
    },
    /// Give the store all that it or its backup has, undoing nothing; the service must be stopped
    Restore {
        /// [default: MANGROVE_BACKUP_DIR]
        dir: Option<PathBuf>,
        /// Give up what neither the store nor the backup has whole; it needs no backup
        #[arg(long)]
        drop_damaged: bool,
    },
    /// Remove temporary files and old uploads that no post names
    Gc {
        /// Go on although a damaged line may name an upload
        #[arg(long)]
        ignore_damage: bool,
    },
    /// Tell who wrote, shared, read or revoked a post, and who can see it; shows no content
    Inspect {
        /// An object or activity id
        id: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write all that a member and their agent wrote to a new folder, in the clear
    Export {
        /// The member's account id
        #[arg(long, value_parser = id)]
        account: Id,
        dir: PathBuf,
    },
    /// Remove text and files for good, from the store and from MANGROVE_BACKUP_DIR
    Erase {
        #[command(flatten)]
        options: Erase,
        /// Only show what would go
        #[arg(long)]
        dry_run: bool,
    },
    /// Print each erasure as a line of JSON: when, why and which lines
    Ledger,
    /// List the bytes and posts of each tenant, subscription and member, and what could be freed
    Usage {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write a new store key; never overwrites
    Keygen { path: PathBuf },
    /// Encrypt a plain store with MANGROVE_STORE_KEY_FILE; the service must be stopped
    Seal,
    /// Decrypt a sealed store; the service must be stopped
    Unseal,
    /// Encrypt a sealed store with another key; the service must be stopped
    Rekey { new_key_file: PathBuf },
}
