//! `axiom merge`, git's merge driver.

use std::path::{Path, PathBuf};

use axiom_agent_api::{Change, Clash, Graph, Merge, PolicyKey, Side, Unsaved, in_policies, validate};
use axiom_schema::{Finding, json};
use clap::ValueEnum;

use super::diff::shortened;
use super::terminal::{complain, counted, inert, print_to_stderr};
use super::{Status, Stop};
use crate::store::{Compared, GraphFile, ReadError, Texts, read_text, without_bom, write_text};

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
    let of_ours = |error| unreadable("ours", &arguments.ours, error);
    let mut file = match GraphFile::open(&arguments.ours) {
        Err(ReadError::Content(..)) if holds_policies(&arguments.ours) => None,
        opened => Some(opened.map_err(of_ours)?),
    };
    let ours = match &file {
        Some(file) => Compared::at(&arguments.ours, file.graph().clone()),
        None => read_text(&arguments.ours).and_then(|text| Compared::policies_alone(&text)).map_err(of_ours)?,
    };
    let parse = |path: &Path, texts: Texts| match file {
        Some(_) => Ok(Compared::at(path, texts.parse(Some(&ours.graph))?)),
        None => Compared::policies_alone(&texts.graph),
    };
    let base = Texts::read(&arguments.base)
        .and_then(|texts| {
            if texts.graph.is_empty() { Ok(Compared::whole(Graph::blank())) } else { parse(&arguments.base, texts) }
        })
        .map_err(|error| unreadable("base", &arguments.base, error))?;
    let theirs = Texts::read(&arguments.theirs)
        .and_then(|texts| parse(&arguments.theirs, texts))
        .map_err(|error| unreadable("theirs", &arguments.theirs, error))?;
    let [base, theirs, ours] = Compared::alike([base, theirs, ours]);
    let prefer = arguments.prefer.map(|side| match side {
        SideName::Ours => Side::Ours,
        SideName::Theirs => Side::Theirs,
    });
    let refuse = |reason: String| Stop { status: Status::Wrong, message: format!("nothing was merged: {reason}") };
    let mut merge = Merge::of(&base, &ours, &theirs, prefer).map_err(|cause| refuse(cause.to_string()))?;
    if file.is_none() {
        // Without their graph every id is unknown, so only a new kind of error tells anything.
        let known: Vec<_> = [&ours, &theirs].into_iter().flat_map(|side| validate(side, None).errors).collect();
        merge.errors.retain(|error| known.iter().all(|known| known.code != error.code));
    }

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
    let saved = match &mut file {
        Some(file) => file.lock().and_then(|lock| file.save(&lock, Unsaved { graph: &merge.graph, changes: &[] })),
        None => write_text(&arguments.ours, merge.graph.policies_text().unwrap_or("{}\n")),
    };
    saved.map_err(|error| Stop::not_done(format!("cannot save {}: {error}", arguments.ours.display())))?;
    Ok(Status::Success)
}

/// Git's temporary files are known by their keys alone.
fn holds_policies(path: &Path) -> bool {
    let text = read_text(path).unwrap_or_default();
    json::members(without_bom(&text)).is_ok_and(|members| {
        let mut keys = members.iter().map(|(key, _)| key).filter(|key| *key != "$schema").peekable();
        keys.peek().is_none() || keys.any(|key| serde_json::from_value::<PolicyKey>(key.as_ref().into()).is_ok())
    })
}

fn tell(level: &str, Clash { node_id, pointer, base, ours, theirs, .. }: &Clash) {
    let (file, pointer) = in_policies(pointer).map_or(("the document", &**pointer), |it| ("the policies", it));
    let owner = node_id.map_or_else(|| file.to_owned(), |id| format!("`{id}`"));
    complain(level, &if pointer.is_empty() { owner } else { format!("{owner} at {pointer}") });
    for (side, value) in [("base:  ", base), ("ours:  ", ours), ("theirs:", theirs)] {
        let shown = value.as_ref().map_or_else(|| "(none)".to_owned(), |value| shortened(&Change::show(value)));
        print_to_stderr(&format!("    {side} {}\n", inert(&shown)));
    }
}
