//! `axiom test`.

mod formats;

use std::path::PathBuf;
use std::time::Duration;

use axiom_providers::{Context, Env, ScratchStore};
use axiom_session::files::FileError;
use axiom_session::interrupt;
use axiom_session::scenario::{self, Runner, SuiteError, Verdict};
use clap::ValueEnum;

use super::terminal::{complain, print, print_json};
use super::{CommandError, Status, progress};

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
    /// Rewrite the expectations that fail to what happens now, for you to review
    #[arg(long, conflicts_with = "store")]
    update: bool,
    #[command(flatten)]
    deadline: Deadline,
}

#[derive(clap::Args)]
pub(super) struct Deadline {
    /// Fail a scenario that takes longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

impl Deadline {
    pub(super) fn duration(&self) -> Duration {
        Duration::from_secs(self.timeout.into())
    }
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
    fn scratch(self, context: &Context) -> Result<Option<ScratchStore>, CommandError> {
        Ok(match self {
            Self::Memory => None,
            Self::Sqlite => Some(ScratchStore::sqlite(context)?),
            Self::Postgres => {
                Some(ScratchStore::postgres(context, Env { env: "AXIOM_TEST_DATABASE".into() })?)
            }
        })
    }
}

fn cannot_run(error: std::io::Error) -> CommandError {
    SuiteError::NoRunner(error).into()
}

/// The verdicts as `axiom test` prints them.
pub(super) fn described(verdicts: &[Verdict]) -> String {
    verdicts.iter().map(formats::human).collect::<String>() + &formats::summary(verdicts)
}

pub(super) fn run(arguments: &Arguments) -> Result<Status, CommandError> {
    let mut runner = Runner::new(arguments.deadline.duration()).map_err(cannot_run)?;
    let paths = scenario::find(&arguments.paths)?;
    let tokio = axiom_host::runtime()?;
    let context = Context::new(tokio.handle().clone(), PathBuf::new());
    let (mut status, mut verdicts) = (Status::Success, Vec::new());
    let total = paths.len();
    // One path that cannot be read hides nothing about the others.
    for (number, path) in (1..).zip(paths) {
        progress::set_activity(format!("Running scenario {number} of {total}"));
        // Ctrl-C would leave a scratch store behind.
        let _uninterrupted = (!matches!(arguments.store, Store::Memory)).then(interrupt::postpone);
        let scratch = arguments.store.scratch(&context)?;
        let ran = path.and_then(|path| {
            let verdict = match &scratch {
                Some(scratch) => runner.run_in(&path, scratch.store()),
                None if arguments.update => runner.update(&path),
                None => runner.run(&path),
            };
            verdict.map_err(|cause| FileError::unreadable(&path, cause))
        });
        match ran {
            Ok(verdict) => {
                if arguments.format == Format::Human {
                    print(&formats::human(&verdict))?;
                }
                status = status.max(if verdict.ok { Status::Success } else { Status::Wrong });
                verdicts.push(verdict);
            }
            Err(error) => {
                complain("error", &error.to_string());
                status = Status::NotDone;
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
