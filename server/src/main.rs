//! The `axiom` binary: thin front ends over one workspace.
//!
//! `rpc`, `lsp` and `mcp` know the wire, `methods` the names and shapes of calls, `session` the
//! open graph, `authorities` the threads that run it, and `store` the disk.

mod authorities;
mod cli;
mod compiled;
mod failure;
mod interrupt;
mod locate;
mod lsp;
mod mcp;
mod methods;
mod rpc;
mod scenario;
mod script;
mod session;
mod store;

use std::process::ExitCode;

/// Reading JSON is mostly small allocations, which take a third of the time with the system's
/// allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Room to recurse over the deepest JSON that we accept. Only the pages that get touched cost
/// memory.
const STACK_BYTES: usize = 256 << 20;

fn main() -> ExitCode {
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
