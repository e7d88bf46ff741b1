//! `axiom deployment`, and deployment files for the commands that take one.

use std::path::{Path, PathBuf};

use axiom_agent_api::{Side, markers};
use axiom_host::Setup;
use axiom_host::deployment::{Deployment, Mend, Problem};
use axiom_providers::{Context, PersistenceConfig};
use axiom_runtime::KeyOrder;
use axiom_schema::shape::Path as JsonPath;
use axiom_schema::{Finding, Severity, json, with_stack};
use serde_json::Value;

use super::init::shell_word;
use super::terminal::{complain, counted, inert, print, print_to_stderr};
use super::{Status, Stop, compile};
use crate::compiled::Compiled;
use crate::locate::{self, Position};
use crate::store::{read_text, without_bom, write_text};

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
    /// Go on in spite of AUTHORITY_MISMATCH, SERVER_ONLY_LEAK, DEPENDENCY_CYCLE or ROUNDED_INTEGER
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    allow: Vec<String>,
}

pub(super) fn run(arguments: &Arguments) -> Result<Status, Stop> {
    let compiled = compile::for_server(&arguments.graph, &arguments.allow)?;
    let (plan, program) = (compile::plan(&compiled)?, compiled.admit(KeyOrder::Written)?);
    let path = &arguments.deployment;
    let mut file =
        File { path, graph: &arguments.graph, allow: &arguments.allow, text: String::new() };
    let name = inert(&path.to_string_lossy());
    if arguments.check {
        let problems = file.read()?.check(&plan, &program, None);
        return if problems.is_empty() {
            print(&format!("{name} fits the plan.\n"))
        } else {
            Err(file.refuse(problems))
        };
    }
    let (mut deployment, mut changes, old) = if arguments.update {
        file.load()?;
        let had_conflict = file.drop_derived_conflicts()?;
        let mut deployment = file.parse()?;
        let old = if had_conflict { String::new() } else { deployment.text() };
        let mut changes =
            deployment.update(&plan, &program).map_err(|problems| file.refuse(problems))?;
        if had_conflict {
            changes.insert(
                0,
                "settled the merge conflict, which was only in what follows from the plan"
                    .to_owned(),
            );
        }
        (deployment, changes, Some(old))
    } else if path.symlink_metadata().is_ok() {
        return Err(Stop::not_done(format!("{name} already exists; add --update to change it")));
    } else {
        let (deployment, changes) = Deployment::scaffold(&plan, &program);
        (deployment, changes, None)
    };
    for word in &arguments.grant {
        changes.extend(deployment.grant(word, &program).map_err(Stop::not_done)?);
    }
    let outcome = if old == Some(deployment.text()) {
        format!("{name} is up to date.\n")
    } else {
        file.text = deployment.text();
        write_text(path, &file.text)
            .map_err(|error| Stop::not_done(format!("cannot write {name}: {error}")))?;
        format!(
            "{} {name}. Review it before you serve.\n",
            if old.is_some() { "Updated" } else { "Wrote" }
        )
    };
    print(
        &(changes.iter().map(|change| format!("- {}\n", inert(change))).collect::<String>()
            + &outcome),
    )?;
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
) -> Result<Setup, Stop> {
    let (plan, program) = (compile::plan(compiled)?, compiled.admit(KeyOrder::Written)?);
    let mut file = File { path, graph, allow, text: String::new() };
    file.read()?.open(&plan, program, context).map_err(|problems| file.refuse(problems))
}

/// Where the file at `path` keeps its state, whatever plan it is for.
pub(super) fn persistence(path: &Path) -> Result<PersistenceConfig, Stop> {
    let mut file = File { path, graph: Path::new("GRAPH"), allow: &[], text: String::new() };
    file.read()?.persistence().map_err(|problems| file.refuse(problems))
}

/// Collects the pointers at which two versions of a deployment differ, apart from what follows from
/// the plan. It gives no values, since a secret may have been written into the file.
fn differences(
    at: &JsonPath,
    ours: Option<&Value>,
    theirs: Option<&Value>,
    places: &mut Vec<String>,
) {
    match (ours, theirs) {
        _ if ours == theirs
            || matches!(at, JsonPath::Key(JsonPath::Root, "planHash" | "grantsNeeded")) => {}
        (Some(Value::Object(ours)), Some(Value::Object(theirs))) => {
            for key in ours.keys().chain(theirs.keys().filter(|key| !ours.contains_key(*key))) {
                differences(&at.key(key), ours.get(key), theirs.get(key), places);
            }
        }
        _ => places.push(format!("`{at}`")),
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
    fn read(&mut self) -> Result<Deployment, Stop> {
        self.load()?;
        if self.drop_derived_conflicts()? {
            let (name, command) = (self.path.display(), self.command());
            let message = format!(
                "{name} has a merge conflict over its plan; to settle it, run `{command} --update`"
            );
            return Err(Stop { status: Status::Wrong, message });
        }
        self.parse()
    }

    fn load(&mut self) -> Result<(), Stop> {
        let name = self.path.display();
        let text = read_text(self.path).map_err(|error| {
            let mut stop = Stop::from(error.refusal("GRAPH_UNREADABLE", &name));
            if !self.path.exists() {
                stop.message += &format!("; to write one, run `{}`", self.command());
            }
            stop
        })?;
        self.text = without_bom(&text).to_owned();
        Ok(())
    }

    /// Takes our side of the text's merge conflicts, if the sides differ only in keys that an
    /// update writes anew. Any other difference is for a person to settle, and is refused by name.
    /// Returns whether there was a conflict.
    fn drop_derived_conflicts(&mut self) -> Result<bool, Stop> {
        let Some(first) = markers::find(&self.text).into_iter().next() else { return Ok(false) };
        let [ours, theirs] =
            [Side::Ours, Side::Theirs].map(|side| markers::resolved(&self.text, side));
        let disputed = match [&ours, &theirs].map(|text| json::parse::<Value>(text)) {
            [Ok(ours), Ok(theirs)] => {
                let mut places = Vec::new();
                with_stack(|| {
                    differences(&JsonPath::Root, Some(&ours), Some(&theirs), &mut places)
                });
                if places.is_empty() {
                    None
                } else {
                    Some(format!("the sides of a merge conflict differ at {}", places.join(", ")))
                }
            }
            _ => {
                let line = Position::START.after(&self.text[..first.span.start]).line;
                Some(format!("a side of the merge conflicts from line {line} on is not JSON"))
            }
        };
        if let Some(disputed) = disputed {
            let (name, command) = (self.path.display(), self.command());
            let message =
                format!("{name}: {disputed}; settle that by hand, then run `{command} --update`");
            return Err(Stop { status: Status::Wrong, message });
        }
        self.text = ours;
        Ok(true)
    }

    fn parse(&self) -> Result<Deployment, Stop> {
        let name = self.path.display();
        let document = json::parse(&self.text).map_err(|error| Stop {
            status: Status::Wrong,
            message: format!("{name}:{}:{}: {}", error.line, error.column, error.message),
        })?;
        Deployment::new(document, &self.text).map_err(|problems| self.refuse(problems))
    }

    fn refuse(&self, problems: Vec<Problem>) -> Stop {
        self.tell("error", &problems);
        let message = format!("{} has {}", self.path.display(), counted(problems.len(), "problem"));
        Stop { status: Status::Wrong, message }
    }

    /// Shows no excerpt, since a secret may have been written into the file.
    fn tell(&self, level: &str, problems: &[Problem]) {
        let at = |problem: &Problem| {
            Finding::new("", Severity::Error, String::new(), problem.pointer.clone())
        };
        let findings: Vec<_> = problems.iter().map(at).collect();
        for (problem, place) in problems.iter().zip(locate::places(&self.text, &findings)) {
            let Position { line, column } = place.start;
            complain(
                level,
                &format!("{}:{line}:{column}: {}", self.path.display(), problem.message),
            );
            let help = match &problem.mend {
                Mend::AsSaid => continue,
                Mend::Edit => {
                    "edit the file; `axiom schema deployment` describes every key".to_owned()
                }
                Mend::Update => format!("run `{} --update`, and review the change", self.command()),
                Mend::Grant(words) => {
                    let options: String =
                        words.iter().map(|word| format!(" --grant {}", shell_word(word))).collect();
                    format!("to allow it, run `{} --update{options}`", self.command())
                }
                Mend::Export(name) => format!("run `export {name}=...`"),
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
