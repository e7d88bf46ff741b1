//! The `axiom` binary: it reads the arguments, calls a library, and prints what that returns.
//!
//! `axiom_session` has the work on graph files and JSON-RPC, `axiom_lsp` and `axiom_mcp` the other
//! two servers on standard input and output, and `axiom_host` the server for HTTP.

mod cli;

use std::process::ExitCode;

use axiom_session::{STACK_BYTES, huge_pages};

/// Reading JSON is mostly small allocations, which take a third of the time with the system's
/// allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // First, since memory that has been touched keeps its pages.
    huge_pages::suspend();

    // Unhandled, this signal ends the process where a write past `ulimit -f` should only fail a
    // save.
    #[cfg(unix)]
    if let Err(error) =
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Default::default())
    {
        eprintln!("warning: cannot handle SIGXFSZ: {error}");
    }

    match std::thread::Builder::new().name("axiom".into()).stack_size(STACK_BYTES).spawn(cli::run) {
        Ok(thread) => thread.join().unwrap_or(cli::Status::NotDone).into(),
        Err(error) => {
            eprintln!("error: cannot start a thread: {error}");
            cli::Status::NotDone.into()
        }
    }
}
