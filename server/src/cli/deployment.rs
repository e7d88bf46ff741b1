//! `axiom deployment`, and deployment files for the commands that take one.

use std::path::{Path, PathBuf};

use axiom_host::Setup;
use axiom_host::deployment::{Deployment, DeploymentError, Remedy};
use axiom_providers::{Context, PersistenceConfig, StorageConfig};
use axiom_runtime::KeyOrder;
use axiom_schema::{Id, json};
use axiom_session::Compiled;
use axiom_session::locate::without_bom;
use axiom_session::locate::{self, Position};
use axiom_session::merge::derived;
use axiom_session::store::{read_text, write_text};
use axiom_session::wording::{counted, inert};

use super::terminal::{complain, print, print_to_stderr, shell_word};
use super::{CommandError, Status, compile};

const USUAL_FILE: &str = "deployment.json";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A graph file
    graph: PathBuf,
    /// The deployment file to write, update or check
    #[arg(long, value_name = "FILE", default_value = USUAL_FILE)]
    deployment: PathBuf,
    /// Carry the file over to the graph's present plan, and show what changed. Settles a merge
    /// conflict in `planHash`
    #[arg(long)]
    update: bool,
    /// Grant all that the plan needs of an integration, a storage or the cache, or one operation
    #[arg(long, value_name = "RESOURCE[:OPERATION]")]
    grant: Vec<String>,
    /// Write nothing; fail if the file does not fit the plan. The environment is not looked at
    #[arg(long, conflicts_with_all = ["update", "grant"])]
    check: bool,
    /// Go on in spite of a lint that says the application could not run or would leak
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    allow: Vec<String>,
}

pub(super) fn run(arguments: &Arguments) -> Result<Status, CommandError> {
    let compiled = compile::for_server(&arguments.graph, &arguments.allow)?;
    let (plan, program) = (compile::plan(&compiled)?, compiled.admit(KeyOrder::Written)?);
    let path = &arguments.deployment;
    let mut file =
        File { path, graph: &arguments.graph, allow: &arguments.allow, text: String::new() };
    let name = inert(&path.to_string_lossy());
    if arguments.check {
        let errors = file.read()?.check(&plan, &program, None);
        return if errors.is_empty() {
            print(&format!("{name} fits the plan.\n"))
        } else {
            Err(file.refuse(errors))
        };
    }
    let (mut deployment, mut changes, old) = if arguments.update {
        file.load()?;
        let had_conflict = file.drop_derived_conflicts()?;
        let mut deployment = file.parse()?;
        let old = if had_conflict { String::new() } else { deployment.text() };
        let mut changes =
            deployment.update(&plan, &program).map_err(|errors| file.refuse(errors))?;
        if had_conflict {
            changes.insert(
                0,
                "settled the merge conflict, which was only in what follows from the plan"
                    .to_owned(),
            );
        }
        (deployment, changes, Some(old))
    } else if path.symlink_metadata().is_ok() {
        return Err(CommandError::not_done(format!(
            "{name} already exists; add --update to change it"
        )));
    } else {
        let (deployment, changes) = Deployment::scaffold(&plan, &program);
        (deployment, changes, None)
    };
    for word in &arguments.grant {
        changes.extend(deployment.grant(word, &program).map_err(CommandError::not_done)?);
    }
    let outcome = if old == Some(deployment.text()) {
        format!("{name} is up to date.\n")
    } else {
        file.text = deployment.text();
        write_text(path, &file.text)
            .map_err(|error| CommandError::not_done(format!("cannot write {name}: {error}")))?;
        format!(
            "{} {name}. Review it before you serve.\n",
            if old.is_some() { "Updated" } else { "Wrote" }
        )
    };
    let list: String = changes.iter().map(|change| format!("- {}\n", inert(change))).collect();
    print(&(list + &outcome))?;
    file.tell("warning", &deployment.check(&plan, &program, None));
    Ok(Status::Success)
}

/// Opens the providers that the file at `path` binds to the plan of `graph`.
pub(super) fn setup(
    path: &Path,
    graph: &Path,
    allow: &[String],
    compiled: &Compiled,
    context: &Context,
) -> Result<Setup, CommandError> {
    let (plan, program) = (compile::plan(compiled)?, compiled.admit(KeyOrder::Written)?);
    let mut file = File { path, graph, allow, text: String::new() };
    file.read()?.open(&plan, program, context).map_err(|errors| file.refuse(errors))
}

/// Where the file at `path` keeps its state, whatever plan it is for.
pub(super) fn persistence(path: &Path) -> Result<PersistenceConfig, CommandError> {
    let mut file = File { path, graph: Path::new("GRAPH"), allow: &[], text: String::new() };
    file.read()?.persistence().map_err(|errors| file.refuse(errors))
}

/// The provider that the file at `path` binds to a storage, whatever plan it is for.
pub(super) fn storage(path: &Path, id: Id) -> Result<Option<StorageConfig>, CommandError> {
    let mut file = File { path, graph: Path::new("GRAPH"), allow: &[], text: String::new() };
    file.read()?.storage(id).map_err(|errors| file.refuse(errors))
}

/// Carries the file over to the plan that its store has just been migrated to, since no other can
/// start there now. If that takes a new provider or grant, it only warns: those need a review.
pub(super) fn follow_migration(path: &Path, graph: &Path, allow: &[String], compiled: &Compiled) {
    let mut file = File { path, graph, allow, text: String::new() };
    let name = path.display();
    let mut follow = || {
        let (plan, program) = (compile::plan(compiled)?, compiled.admit(KeyOrder::Written)?);
        let mut deployment = file.read()?;
        let errors = deployment.check(&plan, &program, None);
        if errors.iter().any(|error| error.pointer != "/planHash") {
            file.tell("warning", &errors);
        } else if !errors.is_empty() {
            deployment.update(&plan, &program).map_err(|errors| file.refuse(errors))?;
            write_text(path, &deployment.text())
                .map_err(|error| CommandError::not_done(format!("cannot write {name}: {error}")))?;
            complain("note", &format!("{name} is now for the graph's plan"));
        }
        Ok(())
    };
    if let Err(CommandError { message, .. }) = follow() {
        complain(
            "warning",
            &format!("{message}; before you serve, run `{} --update`", file.command()),
        );
    }
}

/// A deployment file, and what a command that mends it must be given.
struct File<'a> {
    path: &'a Path,
    graph: &'a Path,
    allow: &'a [String],
    text: String,
}

impl File<'_> {
    fn read(&mut self) -> Result<Deployment, CommandError> {
        self.load()?;
        if self.drop_derived_conflicts()? {
            let (name, command) = (self.path.display(), self.command());
            let message = format!(
                "{name} has a merge conflict over its plan; to settle it, run `{command} \
                 --update`"
            );
            return Err(CommandError::wrong(message));
        }
        self.parse()
    }

    fn load(&mut self) -> Result<(), CommandError> {
        let name = self.path.display();
        let text = read_text(self.path).map_err(|error| {
            let mut error = CommandError::from(error.into_call_error("GRAPH_UNREADABLE", &name));
            if !self.path.exists() {
                error.message += &format!("; to write one, run `{}`", self.command());
            }
            error
        })?;
        self.text = without_bom(&text).to_owned();
        Ok(())
    }

    /// Takes our side of the text's merge conflicts, if the sides differ only in keys that an
    /// update writes anew. Any other difference is for a person to settle, and is refused by name.
    /// Returns whether there was a conflict.
    fn drop_derived_conflicts(&mut self) -> Result<bool, CommandError> {
        match derived::our_side(&self.text, &Deployment::DERIVED_KEYS) {
            Ok(None) => Ok(false),
            Ok(Some(ours)) => {
                self.text = ours;
                Ok(true)
            }
            Err(error) => {
                let (name, command) = (self.path.display(), self.command());
                Err(CommandError::wrong(format!(
                    "{name}: {error}; settle that by hand, then run `{command} --update`"
                )))
            }
        }
    }

    fn parse(&self) -> Result<Deployment, CommandError> {
        let name = self.path.display();
        let document = json::parse(&self.text).map_err(|error| CommandError {
            status: Status::Wrong,
            message: format!("{name}:{}:{}: {}", error.line, error.column, error.message),
        })?;
        Deployment::new(document, &self.text).map_err(|errors| self.refuse(errors))
    }

    fn refuse(&self, errors: Vec<DeploymentError>) -> CommandError {
        self.tell("error", &errors);
        let message = format!("{} has {}", self.path.display(), counted(errors.len(), "problem"));
        CommandError::wrong(message)
    }

    /// Shows no excerpt, since a secret may have been written into the file.
    fn tell(&self, level: &str, errors: &[DeploymentError]) {
        let positions = locate::positions(&self.text, errors.iter().map(|it| it.pointer.clone()));
        for (error, Position { line, column }) in errors.iter().zip(positions) {
            complain(level, &format!("{}:{line}:{column}: {}", self.path.display(), error.message));
            let help = match &error.remedy {
                Remedy::InMessage => continue,
                Remedy::Edit => {
                    "edit the file; `axiom schema deployment` describes every key".to_owned()
                }
                Remedy::Update => {
                    format!("run `{} --update`, and review the change", self.command())
                }
                Remedy::Grant(words) => {
                    let options: String =
                        words.iter().map(|word| format!(" --grant {}", shell_word(word))).collect();
                    format!("to allow it, run `{} --update{options}`", self.command())
                }
                Remedy::Export(name) => format!("run `export {name}=...`"),
            };
            print_to_stderr(&format!("  help: {}\n", inert(&help)));
        }
    }

    fn command(&self) -> String {
        let word = |path: &Path| shell_word(&path.to_string_lossy());
        let mut command = format!("axiom deployment {}", word(self.graph));
        if self.path != Path::new(USUAL_FILE) {
            command += &format!(" --deployment {}", word(self.path));
        }
        self.allow
            .iter()
            .fold(command, |command, code| format!("{command} --allow {}", shell_word(code)))
    }
}
