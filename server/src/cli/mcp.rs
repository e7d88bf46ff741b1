//! `axiom mcp`.

use std::env;
use std::path::PathBuf;

use axiom_session::store::fence;
use axiom_session::{OpenGraph, Session};

use super::{CommandError, Status};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A graph file to open at once
    graph: Option<PathBuf>,
    /// Leave out the tools that change files
    #[arg(long)]
    read_only: bool,
    /// Start in this folder. No path may lead out of it
    #[arg(long, value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

pub(super) fn run(arguments: &Arguments) -> Result<Status, CommandError> {
    let folder =
        env::set_current_dir(&arguments.folder).and_then(|()| env::current_dir()?.canonicalize());
    let folder = folder.map_err(|error| {
        CommandError::not_done(format!("cannot enter {}: {error}", arguments.folder.display()))
    })?;
    // Desktop clients start their servers there.
    if folder.parent().is_none() {
        return Err(CommandError::not_done(
            "started in /, which would open every file to the agent; give --folder DIR",
        ));
    }
    fence::confine_to(folder);
    let mut session = Session::default();
    if let Some(path) = &arguments.graph {
        session.open(OpenGraph::from_file(path, true)?);
    }
    axiom_mcp::serve_stdio(session, arguments.read_only)
        .map_err(|error| CommandError::not_done(format!("cannot serve: {error}")))?;
    Ok(Status::Success)
}
