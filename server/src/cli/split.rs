//! `axiom split`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use axiom_session::split::{Split, split};
use axiom_session::store::path_of;
use axiom_session::wording::{counted, inert};

use super::compile::report;
use super::terminal::print;
use super::{CommandError, Status};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A graph file
    graph: PathBuf,
    /// The most nodes that any file may keep
    #[arg(long, value_name = "N", default_value = "200")]
    max_nodes: NonZeroUsize,
}

pub(super) fn run(Arguments { graph, max_nodes }: &Arguments) -> Result<Status, CommandError> {
    let Split { files, include } =
        split(graph, *max_nodes).map_err(|error| report(graph, "split", error))?;
    let name = inert(&graph.to_string_lossy());
    if files.is_empty() {
        let limit = counted(max_nodes.get(), "node");
        return print(&format!("Nothing to split: no file of {name} has more than {limit}.\n"));
    }
    let mut lines = String::new();
    for (file, count) in &files {
        let path = inert(&path_of(graph, *file).to_string_lossy());
        lines += &format!("Wrote {path}, with {}.\n", counted(*count, "node"));
    }
    let moved = counted(files.iter().map(|(_, count)| count).sum(), "node");
    lines += &format!("Moved {moved} into {}, in the same order.\n", counted(files.len(), "file"));
    match include.as_deref() {
        Some([glob]) => lines += &format!("{name} includes {}.\n", inert(glob)),
        Some(globs) => lines += &format!("The `include` of {name} has {} globs.\n", globs.len()),
        None => {}
    }
    print(&lines)
}
