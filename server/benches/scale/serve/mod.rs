//! `axiom serve` over HTTP, beside its bare stores.

mod actions;
mod connection;
#[path = "../../../../runtime/providers/tests/providers/outside/peer.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod peer;
pub mod reads;
pub mod server;
pub mod streams;
pub mod tables;
mod transfers;
pub mod workflows;

/// The usual million rows come with a file of 1 GiB.
const MIB_PER_MILLION_ROWS: usize = 1024;

pub fn run(sizes: &[usize]) {
    actions::run(sizes);
    println!();
    let rows = sizes.iter().max().unwrap();
    transfers::run((rows * MIB_PER_MILLION_ROWS).div_ceil(1_000_000) as u64);
}

pub fn is_installed(service: &str, program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_found = std::env::split_paths(&path).any(|folder| folder.join(program).is_file());
    if !is_found {
        eprintln!("Skipping {service}: `{program}` is not on the path.");
    }
    is_found
}

/// On the disk of the build, since the usual temporary folder may be in memory.
fn scratch() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}
