//! `axiom test`.

mod formats;
mod trial;

use std::path::{Path, PathBuf};
use std::time::Duration;

use axiom_providers::{Context, Env, ScratchStore};
use axiom_schema::json;
use clap::ValueEnum;

use super::terminal::{complain, print, print_json};
use super::{Status, Stop, files, progress};
use crate::scenario::{EXTENSION, Runner};
use crate::store::{read_text, without_bom};
pub(super) use trial::{Trial, described};

const MANIFEST: &str = "manifest.json";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Scenarios, conformance fixtures or folders of them, or - for stdin
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Where each scenario keeps its state
    #[arg(long, value_enum, default_value_t)]
    store: Store,
    #[command(flatten)]
    deadline: Deadline,
}

#[derive(clap::Args)]
pub(super) struct Deadline {
    /// Fail a scenario that takes longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    /// A line for each scenario; for each failure, expected beside actual
    #[default]
    Human,
    /// One result for each scenario
    Json,
    /// JUnit XML, for CI
    Junit,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Store {
    #[default]
    Memory,
    /// A temporary file
    Sqlite,
    /// A temporary schema of the database whose URL is in AXIOM_TEST_DATABASE
    Postgres,
}

impl Store {
    fn scratch(self, context: &Context) -> Result<Option<ScratchStore>, Stop> {
        Ok(match self {
            Self::Memory => None,
            Self::Sqlite => Some(ScratchStore::sqlite(context)?),
            Self::Postgres => {
                Some(ScratchStore::postgres(context, Env { env: "AXIOM_TEST_DATABASE".into() })?)
            }
        })
    }
}

fn cannot_run(error: std::io::Error) -> Stop {
    Stop::not_done(format!("cannot run scenarios: {error}"))
}

fn unreadable(path: &Path, error: std::io::Error) -> Stop {
    Stop::not_done(format!("cannot read {}: {error}", path.display()))
}

/// A runner, and the scenarios that `paths` lead to.
fn prepare(
    paths: &[PathBuf],
    deadline: &Deadline,
) -> Result<(Runner, Vec<Result<PathBuf, Stop>>), Stop> {
    let runner = Runner::new(Duration::from_secs(deadline.timeout.into())).map_err(cannot_run)?;
    let mut paths =
        files::find(paths, &format!("*{EXTENSION} file or conformance fixture"), is_scenario);
    // A shell's `suite/*.json` brings it along.
    paths.retain(|path| !path.as_ref().is_ok_and(|path| path.ends_with(MANIFEST) && path.exists()));
    if paths.is_empty() {
        return Err(Stop::not_done(format!("{MANIFEST} is not a scenario; give its folder")));
    }
    Ok((runner, paths))
}

pub(super) fn run(arguments: &Arguments) -> Result<Status, Stop> {
    let (mut runner, paths) = prepare(&arguments.paths, &arguments.deadline)?;
    let tokio = axiom_host::runtime()?;
    let context = Context::new(tokio.handle().clone(), PathBuf::new());
    let (mut status, mut verdicts) = (Status::Success, Vec::new());
    let total = paths.len();
    // One path that cannot be read hides nothing about the others.
    for (number, path) in (1..).zip(paths) {
        progress::now(format!("Running scenario {number} of {total}"));
        // Ctrl-C would leave a scratch store behind.
        let _whole = (!matches!(arguments.store, Store::Memory)).then(crate::interrupt::postpone);
        let scratch = arguments.store.scratch(&context)?;
        let mut run = |path: &Path| match &scratch {
            Some(scratch) => runner.run_in(path, scratch.store()),
            None => runner.run(path),
        };
        match path.and_then(|path| run(&path).map_err(|error| unreadable(&path, error))) {
            Ok(verdict) => {
                if arguments.format == Format::Human {
                    print(&formats::human(&verdict))?;
                }
                status = status.max(if verdict.ok { Status::Success } else { Status::Wrong });
                verdicts.push(verdict);
            }
            Err(stop) => {
                complain("error", &stop.message);
                status = stop.status;
            }
        }
    }
    match arguments.format {
        Format::Human if verdicts.is_empty() => Status::Success,
        Format::Human => print(&formats::summary(&verdicts))?,
        Format::Json => print_json(&serde_json::json!({"results": verdicts}))?,
        Format::Junit => print(&formats::junit(&verdicts).map_err(cannot_run)?)?,
    };
    Ok(status)
}

/// A fixture has no extension of its own. It is known by its keys, or by lying beside a suite's
/// manifest.
fn is_scenario(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_another_kind =
        name == MANIFEST || name.ends_with(".axiom.json") || name.ends_with(".axiom-tx.json");
    let may_be_fixture = name.ends_with(".json") && !is_another_kind;
    name.ends_with(EXTENSION)
        || may_be_fixture
            && (has_fixture_keys(&path.with_file_name(MANIFEST)) || has_fixture_keys(path))
}

fn has_fixture_keys(path: &Path) -> bool {
    const KEYS: [&str; 2] = ["conformance", "serverIR"];
    let Some(text) = path.is_file().then(|| read_text(path).ok()).flatten() else { return false };
    let text = without_bom(&text);
    match json::members(text) {
        Ok(members) => members.iter().any(|(key, _)| KEYS.contains(&key.as_ref())),
        // A broken fixture is to be reported, not passed over.
        Err(_) => {
            text.trim_start().starts_with('{')
                && KEYS.iter().any(|key| text.contains(&format!("\"{key}\"")))
        }
    }
}
