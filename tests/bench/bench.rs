//! The benchmark: `cargo bench`, or `cargo bench -- --help`.
//!
//! It drives a binary over HTTP on loopback, and measures every baseline in the same run.

mod chart;
#[allow(dead_code, reason = "shared with the tests, which use the rest")]
#[path = "../service/support/http.rs"]
mod http;
mod logs;
mod measure;
mod neighbours;
mod opening;
mod pages;
#[allow(dead_code, reason = "shared with the tests, which use the rest")]
#[path = "../service/support/proxy.rs"]
mod proxy;
mod reads;
mod recall;
mod service;
mod texts;
mod upkeep;
mod writes;

use std::path::PathBuf;

use clap::Parser;

#[derive(Clone, Parser)]
pub struct Options {
    /// Any binary that follows the contract [default: this one's release build]
    #[arg(long, default_value = env!("CARGO_BIN_EXE_crab-mangrove-network"), hide_default_value = true)]
    binary: PathBuf,
    /// Run each part on this binary too, straight afterwards
    #[arg(long, value_name = "BINARY")]
    against: Option<PathBuf>,
    /// The length of the long log. The large view and the hot cell are a tenth of it
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(20_000..))]
    activities: u64,
    /// Run only the parts whose names contain this
    #[arg(default_value = "", hide_default_value = true)]
    only: String,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

type Part = fn(&Options);

fn main() {
    let options = Options::parse();
    let parts: [(&str, Part); 29] = [
        ("throughput", writes::throughput),
        ("lone publish", writes::lone_publish),
        ("upload", writes::upload),
        ("log length", reads::log_length),
        ("mixed log", reads::mixed_log),
        ("view size", reads::view_size),
        ("query", reads::query),
        ("hot cell", reads::hot_cell),
        ("sealed store", writes::sealed),
        ("realistic mix", writes::realistic_mix),
        ("crowds", writes::crowds),
        ("full page", pages::full_page),
        ("tool", pages::tool_replies),
        ("page burst", pages::page_burst),
        ("opening", opening::opening),
        ("neighbours", neighbours::neighbours),
        ("search", recall::search),
        ("many notes", recall::search_size),
        ("texts: large files", texts::large_files),
        ("texts: long questions", texts::long_questions),
        ("texts: other posts", texts::other_posts),
        ("texts: many files", texts::many_files),
        ("texts: eviction", texts::eviction),
        ("changes", recall::changes),
        ("changes of one cell", recall::changes_of_one_cell),
        ("small upload", upkeep::small_upload),
        ("erasure", upkeep::erasure),
        ("idle tenants", upkeep::idle_tenants),
        ("recovery", upkeep::recovery),
    ];
    println!("| What | Measured | Against | Ratio | Target |\n|---|---|---|---|---|");
    for (number, (name, part)) in
        parts.iter().enumerate().filter(|(_, it)| it.0.contains(&options.only))
    {
        eprintln!("[{}/{}] {name}", number + 1, parts.len());
        for binary in [&options.binary].into_iter().chain(&options.against) {
            if options.against.is_some() {
                println!("| **{name}: {}** | | | | |", binary.display());
            }
            let options = Options { binary: binary.clone(), ..options.clone() };
            // Another binary may lack a feature or fail under a load. That costs only this part.
            if std::panic::catch_unwind(|| part(&options)).is_err() {
                println!("| {name} | failed; see above | | | |");
            }
        }
    }
}
