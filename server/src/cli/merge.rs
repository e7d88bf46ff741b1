//! `axiom merge`, git's merge driver.

use std::path::{Path, PathBuf};

use axiom_agent_api::{Change, Clash, Graph, Merge, Side, Unsaved};
use axiom_schema::Finding;
use clap::ValueEnum;

use super::diff::shortened;
use super::terminal::{complain, counted, inert, print_to_stderr};
use super::{Status, Stop};
use crate::store::{GraphFile, ReadError, parse_graph, read_text};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The common ancestor (git's %O). An empty file means that there is none
    base: PathBuf,
    /// Our version (%A), which the result replaces
    ours: PathBuf,
    /// Their version (%B)
    theirs: PathBuf,
    /// Where both sides changed one value, take this side's. All else is merged as usual
    #[arg(long, value_enum)]
    prefer: Option<SideName>,
    /// Write the result even if it has errors that neither side has
    #[arg(long)]
    allow_errors: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum SideName {
    Ours,
    Theirs,
}

pub(super) fn run(arguments: &Arguments) -> Result<Status, Stop> {
    // Git's temporary files have names that tell nothing.
    let unreadable = |side: &str, path: &Path, error: ReadError| {
        error.refusal("GRAPH_UNREADABLE", format_args!("({side}) {}", path.display()))
    };
    let mut file = GraphFile::open(&arguments.ours).map_err(|error| unreadable("ours", &arguments.ours, error))?;
    let ours = file.graph().clone();
    let base = read_text(&arguments.base)
        .and_then(|text| if text.is_empty() { Ok(Graph::blank()) } else { parse_graph(&text, Some(&ours)) })
        .map_err(|error| unreadable("base", &arguments.base, error))?;
    let theirs = read_text(&arguments.theirs)
        .and_then(|text| parse_graph(&text, Some(&ours)))
        .map_err(|error| unreadable("theirs", &arguments.theirs, error))?;
    let prefer = arguments.prefer.map(|side| match side {
        SideName::Ours => Side::Ours,
        SideName::Theirs => Side::Theirs,
    });
    let refuse = |reason: String| Stop { status: Status::Wrong, message: format!("nothing was merged: {reason}") };
    let merge = Merge::of(&base, &ours, &theirs, prefer).map_err(|cause| refuse(cause.to_string()))?;

    merge.clashes.iter().for_each(|clash| tell(if prefer.is_some() { "resolved" } else { "conflict" }, clash));
    if prefer.is_none() && !merge.clashes.is_empty() {
        let count = counted(merge.clashes.len(), "conflict");
        return Err(refuse(format!("{count}. To merge the rest, choose with --prefer ours or --prefer theirs")));
    }
    for Finding { code, pointer, message, .. } in &merge.errors {
        complain(
            if arguments.allow_errors { "warning" } else { "conflict" },
            &format!("{code} at {pointer}: {message}"),
        );
    }
    if !arguments.allow_errors && !merge.errors.is_empty() {
        let count = counted(merge.errors.len(), "error");
        return Err(refuse(format!(
            "together the sides have {count} that neither has. To merge anyway, add --allow-errors"
        )));
    }
    let saved = file.lock().and_then(|lock| file.save(&lock, Unsaved { graph: &merge.graph, changes: &[] }));
    saved.map_err(|error| Stop::not_done(format!("cannot save {}: {error}", arguments.ours.display())))?;
    Ok(Status::Success)
}

fn tell(level: &str, Clash { node_id, pointer, base, ours, theirs, .. }: &Clash) {
    let owner = node_id.map_or_else(|| "the document".to_owned(), |id| format!("`{id}`"));
    complain(level, &if pointer.is_empty() { owner } else { format!("{owner} at {pointer}") });
    for (side, value) in [("base:  ", base), ("ours:  ", ours), ("theirs:", theirs)] {
        let shown = value.as_ref().map_or_else(|| "(none)".to_owned(), |value| shortened(&Change::show(value)));
        print_to_stderr(&format!("    {side} {}\n", inert(&shown)));
    }
}
