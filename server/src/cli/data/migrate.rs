//! `axiom data migrate`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use axiom_providers::{Context, DataError, StorageConfig, check_files};
use axiom_runtime::adapter::{AdapterError, BlobStores, Persistence, Stored, SystemClock};
use axiom_runtime::migration::{self, MigrationError, Options, Outcome, Progress};
use axiom_runtime::{KeyOrder, Program};
use serde_json::json;

use super::{Format, StoreArguments, migration_text};
use crate::cli::terminal::{complain, print, print_json, shell_word};
use crate::cli::{CommandError, Status, compile, deployment, progress};

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The graph that will run on the data
    graph: PathBuf,
    #[command(flatten)]
    place: StoreArguments,
    /// Write nothing: show what each step would do to some rows, and give the verdict. A server may
    /// be running on the store
    #[arg(long)]
    dry_run: bool,
    /// Allow a loss of data: the id of a destructive operation, or of a state that is dropped
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    approve: Vec<String>,
    /// Give up a run that was interrupted, so that the old graph starts again. No data changes
    #[arg(long, conflicts_with_all = ["dry_run", "approve"])]
    abandon: bool,
    #[arg(long, value_enum, default_value = "human")]
    format: Format,
    /// Go on in spite of a lint that says the application could not run or would leak
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    allow: Vec<String>,
}

/// An application and its store, as a command was given them.
#[derive(Clone, Copy)]
pub(in crate::cli) struct Subject<'a> {
    pub graph: &'a Path,
    pub data: &'a Path,
    pub deployment: Option<&'a Path>,
    pub allow: &'a [String],
}

impl Subject<'_> {
    /// The command that migrates it.
    pub(super) fn command(&self) -> String {
        let word = |path: &Path| shell_word(&path.to_string_lossy());
        let mut command = format!("axiom data migrate {}", word(self.graph));
        if self.data != Path::new(super::USUAL_FOLDER) {
            command += &format!(" --data {}", word(self.data));
        }
        if let Some(deployment) = self.deployment {
            command += &format!(" --deployment {}", word(deployment));
        }
        for code in self.allow {
            command += &format!(" --allow {}", shell_word(code));
        }
        command
    }

    /// The command that gets past the error, if one does.
    fn remedy(&self, error: &MigrationError) -> Option<String> {
        let mut command = self.command();
        if error.code == MigrationError::CHECKPOINT_INVALID {
            return Some(command + " --abandon");
        }
        for approval in &error.report.as_ref()?.approvals {
            command += &format!(" --approve {}", shell_word(approval.id.as_str()));
        }
        Some(command)
    }

    /// Prints the rows that would not fit, if any, and adds to the message what to do.
    pub(super) fn refuse(&self, error: &MigrationError) -> CommandError {
        for problem in &error.problems {
            complain("error", problem);
        }
        let message = format!("{error} ({})", error.code);
        if error.is_of_store {
            let command = self.command();
            return CommandError::not_done(format!(
                "{message}. The store holds the old data or the new; to finish, run `{command}`"
            ));
        }
        let remedy = self.remedy(error).map(|it| format!("; to go on, run `{it}`"));
        CommandError::wrong(format!("{message}. Nothing was changed{}", remedy.unwrap_or_default()))
    }

    /// Calls `work` with the options of a run. `open_files` is called only if a storage is gone.
    pub(super) fn with_options<T>(
        &self,
        program: &Program,
        approvals: &[String],
        open_files: impl Fn() -> Result<BlobStores, AdapterError>,
        work: impl FnOnce(&Options) -> T,
    ) -> T {
        let check_files = |stored: &Stored| {
            check_files(stored, program, self.data, &open_files).map_err(|error| match error {
                DataError::Store(error) => error.into(),
                other => MigrationError::new(MigrationError::VALIDATION_FAILED, other.to_string()),
            })
        };
        let mut options = Options::new(Arc::new(SystemClock::default()));
        options.holder = format!("process {}", std::process::id());
        options.approvals = approvals.to_vec();
        options.on_progress = Some(&show);
        options.check_files = Some(&check_files);
        work(&options)
    }
}

fn show(progress: Progress) {
    match progress {
        Progress::Reading => progress::set_activity("Reading the store".into()),
        Progress::Transforming { done, rows } => progress::set_share("Migrating", done, rows),
        Progress::Checking => progress::set_activity("Checking the new data".into()),
        Progress::Writing => progress::set_activity("Writing the new data".into()),
    }
}

pub(super) fn run(arguments: &Arguments) -> Result<Status, CommandError> {
    let Arguments { graph, place, dry_run, approve, format, allow, .. } = arguments;
    let subject =
        Subject { graph, data: &place.data, deployment: place.deployment.as_deref(), allow };
    if arguments.abandon {
        return place
            .with(|store, context| abandon(&*store.open_existing(context)?, subject, *format));
    }
    let compiled = compile::for_server(graph, allow)?;
    let program = compiled.admit(KeyOrder::Written)?;
    let outcome = place.with(|store, context| {
        let open_files = || open_files(subject, &program, context);
        subject.with_options(&program, approve, open_files, |options| {
            Ok(if *dry_run {
                migration::preview(store.read(context)?, &program, options)
            } else {
                migration::migrate(&*store.open_existing(context)?, &program, options)
            })
        })
    })?;
    match (&outcome, format) {
        (_, Format::Json) => print_json(&Answer {
            outcome: Outcome::new(outcome.clone(), *dry_run),
            command: outcome.as_ref().err().and_then(|error| subject.remedy(error)),
        })?,
        (Ok(report), Format::Human) => print(&migration_text::of(report, *dry_run))?,
        (Err(MigrationError { report: Some(report), .. }), Format::Human) => {
            print(&migration_text::steps(report, true))?
        }
        (Err(_), Format::Human) => Status::Wrong,
    };
    let report = outcome.map_err(|error| subject.refuse(&error))?;
    if let Some(path) = subject.deployment.filter(|_| !dry_run && !report.already_at_target) {
        deployment::follow_migration(path, graph, allow, &compiled);
    }
    Ok(Status::Success)
}

#[derive(serde::Serialize)]
struct Answer {
    #[serde(flatten)]
    outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
}

fn open_files(
    subject: Subject,
    program: &Program,
    context: &Context,
) -> Result<BlobStores, AdapterError> {
    let failed = |message| AdapterError::new("BLOB_STORE_UNAVAILABLE", message);
    let mut stores = BlobStores::new();
    for id in program.ir().storages.iter().map(|storage| storage.id) {
        let config = match subject.deployment {
            Some(path) => deployment::storage(path, id).map_err(|error| failed(error.message))?,
            None => Some(StorageConfig::default()),
        };
        // A storage that is not bound yet is a new one, and holds no file.
        if let Some(config) = config {
            let store = config.open(context, program.first_id(id));
            stores.insert(id, store.map_err(|error| failed(error.0))?);
        }
    }
    Ok(stores)
}

fn abandon(
    store: &dyn Persistence,
    subject: Subject,
    format: Format,
) -> Result<Status, CommandError> {
    let options = Options::new(Arc::new(SystemClock::default()));
    let was_interrupted =
        migration::abandon(store, &options).map_err(|error| subject.refuse(&error))?;
    match format {
        Format::Json => print_json(&json!({"ok": true, "abandoned": was_interrupted})),
        Format::Human if was_interrupted => {
            print("Gave up the interrupted migration. The data is as it was before it.\n")
        }
        Format::Human => print("No migration was interrupted.\n"),
    }
}
