//! What `docs/limits.md` promises, with the binary under a cap on memory and processor time.

mod chains;
mod endings;
mod memory;
mod refusals;
mod shapes;

use std::process::Command;

use crate::support::{AXIOM, Client, Folder, GRAPH, Ran};

/// 3 GiB, of which the stacks of a few threads reserve one. The time is far above what any test
/// takes, and unlike a deadline it does not depend on the machine's load.
const CAPS: &str = "ulimit -c 0; ulimit -d 3145728; ulimit -t 400";

fn under(caps: &str, folder: &Folder, arguments: &[&str]) -> Command {
    folder
        .command("sh", &[&["-c", &format!(r#"{caps}; exec "$0" "$@""#), AXIOM], arguments].concat())
}

fn capped(folder: &Folder, arguments: &[&str]) -> Command {
    under(CAPS, folder, arguments)
}

fn run(folder: &Folder, arguments: &[&str]) -> Ran {
    Ran::of(capped(folder, arguments), b"")
}

fn rpc(folder: &Folder) -> Client {
    Client::start(capped(folder, &["rpc", GRAPH]))
}
