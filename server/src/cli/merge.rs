//! `axiom merge`, git's merge driver.

use std::fs;
use std::path::{Path, PathBuf};

use axiom_agent_api::{
    Branches, Change, Clash, Graph, Marked, PolicyKey, Side, Unsaved, in_policies, markers,
    validate,
};
use axiom_schema::{Finding, json};
use clap::ValueEnum;

use super::diff::shortened;
use super::terminal::{complain, counted, inert, print_to_stderr};
use super::{Status, Stop};
use crate::store::{Compared, GraphFile, ReadError, Texts, policies, without_bom, write_text};

const NO_POLICIES: &str = "{}\n";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The common ancestor (git's %O). An empty file means that there is none
    base: PathBuf,
    /// Our version (%A), which the result replaces
    ours: PathBuf,
    /// Their version (%B)
    theirs: PathBuf,
    /// The length of a conflict marker (%L)
    #[arg(default_value_t = markers::USUAL_SIZE as u16, value_parser = clap::value_parser!(u16).range(1..))]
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

pub(super) fn run(arguments: &Arguments) -> Result<Status, Stop> {
    let base = read("base", &arguments.base)?;
    let theirs = read("theirs", &arguments.theirs)?;
    let ours = Texts::of_file(&arguments.ours)
        .map_err(|error| unreadable("ours", &arguments.ours, error))?;
    let give_up = |reason: String| {
        // Git keeps whatever its temporary file holds after a failure, so that must not be left
        // looking merged. A JSON file that was named by hand is left alone, as the cause may be a
        // mistyped argument.
        if arguments.ours.extension().is_none_or(|extension| extension != "json") {
            write_marked(
                &arguments.ours,
                &ours,
                &both_whole(&ours, &theirs, arguments.marker_size.into()),
            )?;
        }
        Err(Stop { status: Status::Wrong, message: format!("nothing was merged: {reason}") })
    };
    let mut inputs = match Inputs::parse(arguments, &base, &ours, &theirs) {
        Ok(inputs) => inputs,
        Err(stop) if stop.status == Status::Wrong => return give_up(stop.message),
        Err(stop) => return Err(stop),
    };
    let prefer = arguments.prefer.map(|side| match side {
        SideName::Ours => Side::Ours,
        SideName::Theirs => Side::Theirs,
    });
    let branches = Branches {
        ancestors: &inputs.ancestors,
        ours: &inputs.ours,
        theirs: &inputs.theirs,
        prefer,
    };
    let mut merge = match branches.merge() {
        Ok(merge) => merge,
        Err(cause) => return give_up(cause.to_string()),
    };
    if inputs.file.is_none() {
        // Without their graph every id is unknown, so only a new kind of error tells anything.
        let sides = [branches.ours, branches.theirs];
        let known: Vec<_> =
            sides.into_iter().flat_map(|side| validate(side, None).errors).collect();
        merge.errors.retain(|error| known.iter().all(|known| known.code != error.code));
    }

    merge
        .clashes
        .iter()
        .for_each(|clash| tell(if prefer.is_some() { "resolved" } else { "conflict" }, clash));
    let has_open_clashes = prefer.is_none() && !merge.clashes.is_empty();
    if has_open_clashes {
        // Which errors remain depends on how the clashes are settled.
        merge.errors.clear();
    }
    let level = if arguments.allow_errors { "warning" } else { "conflict" };
    for Finding { code, pointer, message, .. } in &merge.errors {
        complain(level, &format!("{code} at {pointer}: {message}"));
    }
    let summary = if has_open_clashes {
        counted(merge.clashes.len(), "conflict")
    } else if !arguments.allow_errors && !merge.errors.is_empty() {
        format!("together the sides have {} that neither has", counted(merge.errors.len(), "error"))
    } else {
        return save(&arguments.ours, inputs.file.as_mut(), &merge.graph);
    };

    let marked = match branches.marked(&merge, arguments.marker_size.into()) {
        Ok(Marked { graph, policies, .. }) if inputs.file.is_some() => Texts { graph, policies },
        Ok(Marked { policies, .. }) => {
            Texts { graph: policies.unwrap_or_default(), policies: ours.policies.clone() }
        }
        Err(cause) => return give_up(cause.to_string()),
    };
    // An error about a file as a whole has no part to mark.
    if !has_markers(&marked) {
        return give_up(summary);
    }
    write_marked(&arguments.ours, &ours, &marked)?;
    let message = format!(
        "{summary}. All else is merged: settle what the conflict markers hold, then run `axiom check`"
    );
    Err(Stop { status: Status::Wrong, message })
}

/// The versions to merge. For a policies file, each is a graph without nodes.
struct Inputs {
    /// `None` for a policies file.
    file: Option<GraphFile>,
    ancestors: Vec<Graph>,
    ours: Graph,
    theirs: Graph,
}

impl Inputs {
    fn parse(
        arguments: &Arguments,
        base: &Texts,
        ours: &Texts,
        theirs: &Texts,
    ) -> Result<Self, Stop> {
        let of_ours = |error| unreadable("ours", &arguments.ours, error);
        let file = match GraphFile::open(&arguments.ours) {
            Err(ReadError::Content(..)) if holds_policies(&ours.graph) => None,
            opened => Some(opened.map_err(of_ours)?),
        };
        let ours = match &file {
            Some(file) => Compared::at(&arguments.ours, file.graph().clone()),
            None => Compared::policies_alone(&ours.graph).map_err(of_ours)?,
        };
        let parse = |path: &Path, texts: &Texts| match file {
            Some(_) => Ok(Compared::at(path, texts.parse(Some(&ours.graph))?)),
            None => Compared::policies_alone(&texts.graph),
        };
        let theirs = parse(&arguments.theirs, theirs)
            .map_err(|error| unreadable("theirs", &arguments.theirs, error))?;
        let mut all =
            ancestors(base, |texts| parse(&arguments.base, texts)).unwrap_or_else(|error| {
                let cause = unreadable("base", &arguments.base, error).message;
                complain(
                    "warning",
                    &format!(
                        "every difference counts as a conflict, for want of an ancestor: {cause}"
                    ),
                );
                Vec::new()
            });
        all.extend([theirs, ours]);
        Compared::make_alike(&mut all);
        let mut ancestors: Vec<_> = all.into_iter().map(|version| version.graph).collect();
        let [theirs, ours] =
            ancestors.split_off(ancestors.len() - 2).try_into().expect("two were split off");
        Ok(Self { file, ancestors, ours, theirs })
    }
}

/// In a criss-cross merge git first merges the ancestors, and hands over the result with its
/// conflict markers.
fn ancestors(
    base: &Texts,
    parse: impl Fn(&Texts) -> Result<Compared, ReadError>,
) -> Result<Vec<Compared>, ReadError> {
    if base.graph.is_empty() {
        return Ok(vec![Compared::whole(Graph::blank())]);
    }
    if markers::find(&base.graph).is_empty() {
        return Ok(vec![parse(base)?]);
    }
    let resolved = |side| Texts {
        graph: markers::resolved(&base.graph, side),
        policies: base.policies.clone(),
    };
    Ok(vec![parse(&resolved(Side::Ours))?, parse(&resolved(Side::Theirs))?])
}

/// A version that is not UTF-8 is read as far as can be, behind a line that keeps it from being
/// taken for JSON.
fn read(side: &str, path: &Path) -> Result<Texts, Stop> {
    match Texts::read(path) {
        Err(ReadError::Content(finding, _)) if path.is_file() => {
            let bytes = fs::read(path).map_err(|error| unreadable(side, path, error.into()))?;
            complain("warning", &format!("({side}) {}: {}", path.display(), finding.message));
            Ok(Texts {
                graph: format!("({})\n{}", finding.message, String::from_utf8_lossy(&bytes)),
                policies: None,
            })
        }
        texts => texts.map_err(|error| unreadable(side, path, error)),
    }
}

/// Git's temporary files have names that tell nothing, so the side is named too.
fn unreadable(side: &str, path: &Path, error: ReadError) -> Stop {
    error.refusal("GRAPH_UNREADABLE", format_args!("({side}) {}", path.display())).into()
}

/// Git's temporary files are known by their keys alone.
fn holds_policies(text: &str) -> bool {
    json::members(without_bom(text)).is_ok_and(|members| {
        let mut keys =
            members.iter().map(|(key, _)| key).filter(|key| *key != "$schema").peekable();
        keys.peek().is_none()
            || keys.any(|key| serde_json::from_value::<PolicyKey>(key.as_ref().into()).is_ok())
    })
}

fn has_markers(texts: &Texts) -> bool {
    [&texts.graph].into_iter().chain(&texts.policies).any(|text| !markers::find(text).is_empty())
}

/// Each file in which the sides differ, as one conflict.
fn both_whole(ours: &Texts, theirs: &Texts, marker_size: usize) -> Texts {
    let both = |ours: &str, theirs: &str| {
        if ours == theirs {
            ours.to_owned()
        } else {
            markers::around_files(ours, theirs, marker_size)
        }
    };
    let policies = match &theirs.policies {
        Some(their_policies) => {
            Some(both(ours.policies.as_deref().unwrap_or(NO_POLICIES), their_policies))
        }
        None => ours.policies.clone(),
    };
    Texts { graph: both(&ours.graph, &theirs.graph), policies }
}

fn save(path: &Path, file: Option<&mut GraphFile>, graph: &Graph) -> Result<Status, Stop> {
    let saved = match file {
        Some(file) => {
            file.lock().and_then(|lock| file.save(&lock, Unsaved { graph, changes: &[] }))
        }
        None => write_text(path, graph.policies_text().unwrap_or(NO_POLICIES)),
    };
    saved.map(|()| Status::Success).map_err(|error| not_saved(path, &error))
}

/// A file with markers is written first, so that a failure in between leaves nothing that looks
/// merged.
fn write_marked(path: &Path, old: &Texts, new: &Texts) -> Result<(), Stop> {
    let beside = policies::path_beside(path);
    let mut files = Vec::new();
    if new.graph != old.graph {
        files.push((path, new.graph.as_str()));
    }
    if new.policies != old.policies {
        files.push((&beside, new.policies.as_deref().unwrap_or(NO_POLICIES)));
    }
    files.sort_by_key(|(_, text)| markers::find(text).is_empty());
    for (path, text) in files {
        write_text(path, text).map_err(|error| not_saved(path, &error))?;
    }
    Ok(())
}

fn not_saved(path: &Path, error: &std::io::Error) -> Stop {
    Stop::not_done(format!("cannot save {}: {error}", path.display()))
}

fn tell(level: &str, Clash { node_id, pointer, base, ours, theirs, .. }: &Clash) {
    let (file, pointer) =
        in_policies(pointer).map_or(("the document", &**pointer), |it| ("the policies", it));
    let owner = node_id.map_or_else(|| file.to_owned(), |id| format!("`{id}`"));
    complain(level, &if pointer.is_empty() { owner } else { format!("{owner} at {pointer}") });
    for (side, value) in [("base:  ", base), ("ours:  ", ours), ("theirs:", theirs)] {
        let shown = value
            .as_ref()
            .map_or_else(|| "(none)".to_owned(), |value| shortened(&Change::show(value)));
        print_to_stderr(&format!("    {side} {}\n", inert(&shown)));
    }
}
