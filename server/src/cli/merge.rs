//! `axiom merge`, git's merge driver.

use std::path::PathBuf;

use axiom_agent_api::{Change, Clash, Side, markers};
use axiom_schema::Finding;
use axiom_session::merge::{MergeError, Notice, Request, merge};
use axiom_session::wording::inert;
use clap::ValueEnum;

use super::diff::shortened;
use super::terminal::{complain, print_to_stderr};
use super::{CommandError, Status};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The common ancestor (git's %O), or git's REVISION:PATH. An empty file means that there is
    /// none
    base: PathBuf,
    /// Our version (%A), which the result replaces
    ours: PathBuf,
    /// Their version (%B), or REVISION:PATH
    theirs: PathBuf,
    /// The length of a conflict marker (%L)
    #[arg(default_value_t = markers::USUAL_SIZE as u16)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    marker_size: u16,
    /// Where both sides changed one value, take this side's. All else is merged as usual
    #[arg(long, value_enum)]
    prefer: Option<SideName>,
    /// Do not count errors that neither side has alone as conflicts
    #[arg(long)]
    allow_errors: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum SideName {
    Ours,
    Theirs,
}

pub(super) fn run(arguments: &Arguments) -> Result<Status, CommandError> {
    let request = Request {
        base: &arguments.base,
        ours: &arguments.ours,
        theirs: &arguments.theirs,
        marker_size: arguments.marker_size.into(),
        prefer: arguments.prefer.map(|side| match side {
            SideName::Ours => Side::Ours,
            SideName::Theirs => Side::Theirs,
        }),
        allows_errors: arguments.allow_errors,
    };
    let clash_level = if request.prefer.is_some() { "resolved" } else { "conflict" };
    let error_level = if request.allows_errors { "warning" } else { "conflict" };
    let merged = merge(&request, &|notice| match notice {
        Notice::Warning(message) => complain("warning", &message),
        Notice::Clash(clash) => tell(clash_level, clash),
        Notice::NewError(error @ Finding { code, message, .. }) => {
            complain(error_level, &format!("{code} at {}: {message}", error.place()));
        }
    });
    match merged {
        Ok(()) => Ok(Status::Success),
        Err(MergeError::File(error)) => Err(error.into()),
        Err(error) => Err(CommandError::wrong(error.to_string())),
    }
}

fn tell(level: &str, Clash { node_id, file, pointer, base, ours, theirs, .. }: &Clash) {
    let owner = match (node_id, file.included()) {
        (Some(id), Some(path)) => format!("`{id}` in {path}"),
        (Some(id), None) => format!("`{id}`"),
        (None, _) if file.is_policies() => "the policies".to_owned(),
        (None, _) => "the document".to_owned(),
    };
    complain(level, &if pointer.is_empty() { owner } else { format!("{owner} at {pointer}") });
    for (side, value) in [("base:  ", base), ("ours:  ", ours), ("theirs:", theirs)] {
        let shown = value
            .as_ref()
            .map_or_else(|| "(none)".to_owned(), |value| shortened(&Change::show(value)));
        print_to_stderr(&format!("    {side} {}\n", inert(&shown)));
    }
}
