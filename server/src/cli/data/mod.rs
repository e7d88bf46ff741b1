//! `axiom data`, and judging a store before a server starts on it.

mod adopt;
mod dead_letters;
mod migrate;
mod migration_text;
mod status;

use std::path::{Path, PathBuf};

use axiom_providers::{Context, DataError, Export, PersistenceConfig, Replacing};
use axiom_runtime::adapter::Purpose;
use axiom_runtime::{KeyOrder, StoredDataReport};
use axiom_session::locate::without_bom;
use axiom_session::store::read_text;
use axiom_session::wording::{counted, inert};
use clap::{Subcommand, ValueEnum};

use super::terminal::{complain, print, print_json_text};
use super::{CommandError, Status, compile, deployment};
pub(super) use adopt::adopt;
pub(super) use migrate::Subject;

const USUAL_FOLDER: &str = ".axiom-data";

#[derive(Subcommand)]
pub(super) enum Command {
    /// Print all that a store holds, as JSON. A server may be running on it
    Export(StoreArguments),
    /// Check an export against a graph, and write it to a store, all or nothing
    Import(Import),
    /// Take a store's data to the graph's schema version, all or nothing
    Migrate(migrate::Arguments),
    /// Show a store's schema version, the migrations that led there, and any that is under way
    Status(status::Arguments),
    /// List, retry or drop the messages and effects that could not be carried through
    #[command(subcommand)]
    DeadLetters(dead_letters::Command),
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Human,
    Json,
}

#[derive(clap::Args)]
pub(super) struct StoreArguments {
    /// The folder of the SQLite file
    #[arg(long, value_name = "DIR", default_value = USUAL_FOLDER)]
    data: PathBuf,
    /// Use the store that this file names, whatever plan it is for
    #[arg(long, value_name = "FILE")]
    deployment: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(super) struct Import {
    /// The graph that will run on the data
    graph: PathBuf,
    /// What `axiom data export` printed, or - for stdin
    file: PathBuf,
    #[command(flatten)]
    place: StoreArguments,
    /// Discard what the store holds, unless it has commits that the export lacks
    #[arg(long)]
    replace: bool,
    /// With --replace, discard those commits too
    #[arg(long, requires = "replace")]
    discard_newer: bool,
    /// Write nothing: check the file against the graph, and with --replace against the store
    #[arg(long)]
    dry_run: bool,
    /// Go on in spite of a lint that says the application could not run or would leak
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    allow: Vec<String>,
}

pub(super) fn run(command: &Command) -> Result<Status, CommandError> {
    match command {
        Command::Export(place) => place
            .with(|store, context| print_json_text(&Export::of(store.read(context)?).to_json())),
        Command::Import(arguments) => import(arguments),
        Command::Migrate(arguments) => migrate::run(arguments),
        Command::Status(arguments) => status::run(arguments),
        Command::DeadLetters(command) => dead_letters::run(command),
    }
}

impl StoreArguments {
    fn with<T>(
        &self,
        work: impl FnOnce(PersistenceConfig, &Context) -> Result<T, CommandError>,
    ) -> Result<T, CommandError> {
        let store = self
            .deployment
            .as_deref()
            .map(deployment::persistence)
            .transpose()?
            .unwrap_or_default();
        if let PersistenceConfig::Memory {} = store {
            return Err(CommandError::not_done(
                "the deployment's `memory` store exists only inside its server",
            ));
        }
        let tokio = axiom_host::runtime()?;
        work(store, &Context::new(tokio.handle().clone(), self.data.clone()))
    }
}

fn import(
    Import { graph, file, place, replace, discard_newer, dry_run, allow }: &Import,
) -> Result<Status, CommandError> {
    let program = compile::for_server(graph, allow)?.admit(KeyOrder::Written)?;
    let export = read(file)?.for_program(&program);
    let refuse = |error| report(error, &format!("mend {}, and import it again", file.display()));
    for warning in odd_row_warnings(&export.check(&program).map_err(refuse)?) {
        complain("warning", &warning);
    }
    let (states, rows) = export.size();
    let size = format!("{} in {}", counted(rows, "row"), counted(states, "state"));
    let subject =
        Subject { graph, data: &place.data, deployment: place.deployment.as_deref(), allow };
    let older = export.other_schema(&program);
    let replacing = match (replace, discard_newer) {
        (false, _) => Replacing::Nothing,
        (true, false) => Replacing::Older,
        (true, true) => Replacing::Anything,
    };
    if *dry_run {
        if replacing == Replacing::Older {
            place.with(|store, context| match store.read_if_any(context)? {
                Some(held) => export.may_replace(&held, replacing).map_err(refuse),
                None => Ok(()),
            })?;
        }
        return print(&match older {
            Some(version) => {
                format!("The data is at schema {version}, and would need a migration: {size}.\n")
            }
            None => format!("The data fits the graph: {size}.\n"),
        });
    }
    let purpose = place.deployment.as_ref().map(|_| Purpose::Deployment);
    place.with(|store, context| {
        export
            .import(&*store.open_to_restore(context)?, &program, replacing, purpose)
            .map_err(refuse)
    })?;
    print(&match older {
        Some(version) => {
            let command = inert(&subject.command());
            format!("Imported {size} at schema {version}. To migrate them, run `{command}`.\n")
        }
        None => format!("Imported {size}.\n"),
    })
}

fn read(path: &Path) -> Result<Export, CommandError> {
    let text = read_text(path)
        .map_err(|error| error.into_call_error("GRAPH_UNREADABLE", path.display()))?;
    Export::parse(without_bom(&text)).map_err(|error| CommandError {
        status: Status::Wrong,
        message: format!("{}:{}:{}: {}", path.display(), error.line, error.column, error.message),
    })
}

/// Names each row, and then says what follows from them.
fn odd_row_warnings(odd_rows: &StoredDataReport) -> Vec<String> {
    let mut warnings = odd_rows.listed.clone();
    if odd_rows.count > 0 {
        let oddities = counted(odd_rows.count, "problem");
        warnings.push(format!(
            "the data is taken with {oddities}; an action that writes such a row must mend it"
        ));
    }
    warnings
}

/// Prints the rows that do not fit, if any, and adds to the message what to do about the error.
fn report(error: DataError, way_out: &str) -> CommandError {
    match &error {
        DataError::Unfit(unfit) => {
            for row in unfit.listed.iter() {
                complain("error", row);
            }
            let count = counted(unfit.count, "problem");
            CommandError {
                status: Status::Wrong,
                message: format!("{error} ({count}), and nothing was changed; {way_out}"),
            }
        }
        DataError::Schema(verdict) => CommandError::wrong(format!(
            "{error} ({}), and nothing was changed",
            verdict.code.unwrap_or_default()
        )),
        DataError::Orphans(_) => CommandError {
            status: Status::Wrong,
            message: format!(
                "{error}, so nothing was started. If a storage was renamed, add a migration with \
                 a `rename-id`, or move its objects to the folder or prefix of the new id. If the \
                 files are to go, add a migration that takes their references out"
            ),
        },
        DataError::Deployed => CommandError {
            status: Status::Wrong,
            message: format!(
                "{error}; add --deployment. To develop on a copy, `axiom data export` it, and \
                 `axiom data import` that into another --data folder"
            ),
        },
        DataError::Newer { commits, dead_letters } => {
            let losses = [(*commits as usize, "later commit"), (*dead_letters, "dead letter")];
            let losses: Vec<_> = losses
                .iter()
                .filter(|it| it.0 > 0)
                .map(|(count, noun)| counted(*count, noun))
                .collect();
            let message = format!(
                "{error}: importing it would discard {}, so nothing was changed; export again, or \
                 add --discard-newer",
                losses.join(" and ")
            );
            CommandError::wrong(message)
        }
        DataError::Occupied => {
            CommandError::not_done(format!("{error}; to discard it, add --replace"))
        }
        DataError::Busy => {
            CommandError::not_done(format!("{error}, and nothing was changed; stop it first"))
        }
        DataError::Store(_) => CommandError::not_done(error.to_string()),
    }
}
