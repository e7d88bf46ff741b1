//! `axiom apply`.

use std::path::PathBuf;

use axiom_agent_api::{Graph, Outcome, Workspace, WorkspaceError};
use clap::ValueEnum;
use serde_json::{Value, json};

use super::terminal::{counted, inert, opening, print, print_json};
use super::test::{Deadline, Trial, described};
use super::{Status, Stop, excerpt};
use crate::failure::Failure;
use crate::locate::{self, Position};
use crate::scenario::Verdict;
use crate::script::{self, Script, Transaction};
use crate::session::OpenGraph;
use crate::store::{read_text, without_bom};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A graph file
    graph: PathBuf,
    /// A transaction script, or - for stdin
    script: PathBuf,
    /// Report what would happen, and save nothing
    #[arg(long)]
    dry_run: bool,
    /// Save only if these scenarios, or those below this folder, pass on the changed graph
    #[arg(long = "test", value_name = "PATH")]
    tests: Vec<PathBuf>,
    #[command(flatten)]
    deadline: Deadline,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    Human,
    Json,
}

/// How far a script got.
struct Progress {
    /// Only the last can be a refusal by its gate.
    outcomes: Vec<Outcome>,
    /// What a gate refused.
    refused: Option<Graph>,
    /// Of the scenarios, if any were asked for and every gate passed.
    verdicts: Option<Vec<Verdict>>,
    is_list: bool,
}

pub(super) fn run(arguments: &Arguments) -> Result<Status, Stop> {
    let progress = match execute(arguments) {
        Ok(progress) => progress,
        Err(failure) => {
            if arguments.format == Format::Json {
                let error = failure.clone().with("message", &failure.message).data;
                print_json(&json!({"committed": false, "error": error}))?;
            }
            return Err(failure.into());
        }
    };
    match arguments.format {
        Format::Human => print(&human(arguments, &progress)?)?,
        Format::Json => print_json(&machine(arguments, &progress)?)?,
    };
    Ok(if progress.is_accepted() { Status::Success } else { Status::Wrong })
}

fn execute(arguments: &Arguments) -> Result<Progress, Failure> {
    let name = arguments.script.to_str().filter(|path| *path == "-").map(|_| "<stdin>".into());
    let name = name.unwrap_or_else(|| arguments.script.to_string_lossy());
    let text =
        read_text(&arguments.script).map_err(|error| error.refusal("SCRIPT_UNREADABLE", &name))?;
    let text = without_bom(&text);
    let placed = |mut failure: Failure, Position { line, column }| {
        failure.message = format!("{name}:{line}:{column}: {}", failure.message);
        failure.with("line", line).with("column", column)
    };
    let Script { transactions, is_list } = Script::parse(text).map_err(|(cause, position)| {
        let mut failure = Failure::refused("SCRIPT_UNREADABLE", cause.message);
        failure.data.extend(cause.data.into_iter().filter(|(key, _)| key != "code"));
        placed(failure, position)
    })?;

    let untested = |stop: Stop| Failure::refused("SCENARIOS_UNREADABLE", stop.message);
    let trial = (!arguments.tests.is_empty())
        .then(|| Trial::new(&arguments.tests, &arguments.graph, &arguments.deadline));
    let trial = trial.transpose().map_err(untested)?;

    let mut progress = Progress { outcomes: Vec::new(), refused: None, verdicts: None, is_list };
    // The transactions commit in memory, one by one, and the file is written once at the end.
    let done =
        OpenGraph::from_file(&arguments.graph, !arguments.dry_run)?.commit(|workspace, save| {
            progress.advance(workspace, transactions)?;
            // Under the lock, so that what is tested is what is saved.
            if let Some(trial) = trial.filter(|_| progress.is_accepted()) {
                match trial.run(workspace.graph(None)?) {
                    Ok(verdicts) => progress.verdicts = Some(verdicts),
                    Err(stop) => return Ok(Err(untested(stop))),
                }
            }
            if progress.is_accepted() {
                save(workspace.unsaved()).map_err(WorkspaceError::SaveFailed)?;
            }
            Ok(Ok(()))
        });
    match done.flatten() {
        Ok(()) => Ok(progress),
        Err(failure) => Err(match failure.data.get("index") {
            Some(index) => {
                let transaction =
                    if is_list { format!("/{}", progress.outcomes.len()) } else { String::new() };
                let pointer = format!("{transaction}/operations/{index}");
                placed(failure, script::position(text, &pointer)).with("pointer", pointer)
            }
            None => failure,
        }),
    }
}

impl Progress {
    fn is_accepted(&self) -> bool {
        self.refused.is_none() && self.verdicts.iter().flatten().all(|verdict| verdict.ok)
    }

    fn advance(
        &mut self,
        workspace: &mut Workspace,
        transactions: Vec<Transaction>,
    ) -> Result<(), WorkspaceError> {
        for (operations, mut options) in transactions.into_iter().map(Transaction::into_parts) {
            options.keep_open = true;
            let mut outcome = workspace.run(operations, &options, &mut |_| Ok(()))?;
            let refused = outcome.transaction_id.take();
            self.outcomes.push(outcome);
            if let Some(id) = refused {
                self.refused = Some(workspace.graph(Some(&id))?.clone());
                break;
            }
        }
        Ok(())
    }
}

/// As `transaction/run` answers; for a list, one such answer for each transaction that ran.
fn machine(arguments: &Arguments, progress: &Progress) -> Result<Value, Failure> {
    let accepted = progress.is_accepted();
    let committed = accepted && !arguments.dry_run;
    let mut outcomes: Vec<Value> =
        progress.outcomes.iter().map(serde_json::to_value).collect::<Result<_, _>>()?;
    for outcome in outcomes.iter_mut().filter_map(Value::as_object_mut) {
        outcome.insert("committed".into(), committed.into());
        // A revision means something only within one process.
        outcome.retain(|key, _| key != "revision" && (committed || key != "change"));
    }
    let mut answer = match progress.is_list {
        true => json!({"committed": committed, "accepted": accepted, "transactions": outcomes}),
        false => outcomes.remove(0),
    };
    if let Some(verdicts) = &progress.verdicts {
        (answer["accepted"], answer["scenarios"]) =
            (accepted.into(), serde_json::to_value(verdicts)?);
    }
    Ok(answer)
}

fn human(arguments: &Arguments, progress: &Progress) -> Result<String, Failure> {
    let path = inert(&arguments.graph.to_string_lossy());
    if let (Some(graph), Some(outcome)) = (&progress.refused, progress.outcomes.last()) {
        let text = graph.to_string();
        let places = locate::places_in_both(graph, &text, &outcome.blocking);
        let located = outcome.blocking.iter().zip(&places);
        let excerpts =
            excerpt::render_all(graph, (&arguments.graph, &text), " (after the script)", located);
        let which = if progress.is_list {
            format!("transaction {}", progress.outcomes.len())
        } else {
            "the script".into()
        };
        let errors = counted(outcome.blocking.len(), "error");
        return Ok(format!(
            "{excerpts}Refused: {which} would leave {errors}. {path} is unchanged.\n"
        ));
    }
    let tested = progress.verdicts.as_deref().map(described).unwrap_or_default();
    if !progress.is_accepted() {
        return Ok(format!(
            "{tested}Refused: not every scenario passes after the script. {path} is unchanged.\n"
        ));
    }
    let mut lines = String::new();
    let mut count = 0;
    for change in progress.outcomes.iter().filter_map(|outcome| outcome.change.as_ref()) {
        let change = serde_json::to_value(change)?;
        if let Some(reason) = change["reason"].as_str() {
            lines += &format!("{}\n", opening(reason));
        }
        for record in change["operations"].as_array().into_iter().flatten() {
            let subject = ["/fieldId", "/nodeId", "/edgeId", "/key"]
                .iter()
                .find_map(|key| record.pointer(key)?.as_str());
            let line = format!(
                "  {:13}{}",
                record["kind"].as_str().unwrap_or_default(),
                inert(subject.unwrap_or_default())
            );
            lines += &format!("{}\n", line.trim_end());
            count += 1;
        }
    }
    let changes = counted(count, "change");
    Ok(match arguments.dry_run {
        true => format!("{lines}{tested}Dry run: {changes} would be saved to {path}.\n"),
        false => format!("{lines}{tested}Saved {changes} to {path}.\n"),
    })
}
