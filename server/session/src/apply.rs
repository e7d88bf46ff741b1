//! Running a transaction script on a graph file, all or nothing.

use std::path::Path;

use axiom_agent_api::{Graph, Outcome, Unsaved, Workspace, WorkspaceError};

use crate::error::CallError;
use crate::locate::{Position, position, without_bom};
use crate::scenario::{Suite, Verdict};
use crate::script::{Script, Transaction};
use crate::session::OpenGraph;
use crate::store::{read_text, unsaved_texts};

/// A script with its name and its text, by which an error is given a line and a column.
pub struct ScriptFile {
    name: String,
    text: String,
    script: Script,
}

/// How far a script got.
#[derive(Default)]
pub struct Applied {
    /// One for each transaction that ran. Only the last can have been refused by its gate.
    pub outcomes: Vec<Outcome>,
    /// The graph that a gate refused.
    pub refused: Option<Graph>,
    /// What the scenarios gave, if any were asked for and every gate passed.
    pub verdicts: Option<Vec<Verdict>>,
    /// Whether the script was written as a list of transactions.
    pub is_list: bool,
}

impl ScriptFile {
    /// The path `-` is standard input.
    pub fn read(path: &Path) -> Result<Self, CallError> {
        let is_stdin = path.as_os_str() == "-";
        let name = if is_stdin { "<stdin>".to_owned() } else { path.display().to_string() };
        let text =
            read_text(path).map_err(|error| error.into_call_error("SCRIPT_UNREADABLE", &name))?;
        match Script::parse(without_bom(&text)) {
            Ok(script) => Ok(Self { name, text, script }),
            Err((cause, position)) => {
                let mut error = CallError::refused("SCRIPT_UNREADABLE", cause.message);
                error.data.extend(cause.data.into_iter().filter(|(key, _)| key != "code"));
                Err(placed(error, &name, position))
            }
        }
    }

    /// As if each transaction had `migrate: true`, unless it says otherwise.
    pub fn migrate(&mut self) {
        for transaction in &mut self.script.transactions {
            transaction.migrate.get_or_insert(true);
        }
    }

    /// Saves the result to the file `graph` if every gate accepts it and it passes the `suite`,
    /// unless this is a dry run.
    pub fn apply(
        self,
        graph: &Path,
        is_dry_run: bool,
        suite: Option<Suite>,
    ) -> Result<Applied, CallError> {
        let Script { transactions, is_list } = self.script;
        let mut applied = Applied { is_list, ..Applied::default() };
        // The transactions commit in memory, one by one, and the file is written once at the end.
        let done = OpenGraph::from_file(graph, !is_dry_run)?.commit(|workspace, save| {
            applied.run(workspace, transactions)?;
            // The scenarios run while the file is locked, so that what is tested is what is saved.
            if let Some(suite) = suite.filter(|_| applied.is_accepted()) {
                let Unsaved { graph: staged, changes } = workspace.unsaved();
                match suite.run(staged, unsaved_texts(graph, changes)) {
                    Ok(verdicts) => applied.verdicts = Some(verdicts),
                    Err(error) => return Ok(Err(error.into())),
                }
            }
            if applied.is_accepted() {
                save(workspace.unsaved()).map_err(WorkspaceError::SaveFailed)?;
            }
            Ok(Ok(()))
        });
        let Err(error) = done.flatten() else { return Ok(applied) };
        let Some(index) = error.data.get("index") else { return Err(error) };
        let mut pointer = format!("/operations/{index}");
        if is_list {
            pointer = format!("/{}{pointer}", applied.outcomes.len());
        }
        let position = position(without_bom(&self.text), &pointer);
        Err(placed(error, &self.name, position).with("pointer", pointer))
    }
}

fn placed(mut error: CallError, name: &str, Position { line, column }: Position) -> CallError {
    error.message = format!("{name}:{line}:{column}: {}", error.message);
    error.with("line", line).with("column", column)
}

impl Applied {
    pub fn is_accepted(&self) -> bool {
        self.refused.is_none() && self.verdicts.iter().flatten().all(|verdict| verdict.ok)
    }

    /// Commits the transactions in memory, up to the first that its gate refuses.
    fn run(
        &mut self,
        workspace: &mut Workspace,
        transactions: Vec<Transaction>,
    ) -> Result<(), WorkspaceError> {
        for transaction in transactions {
            let (operations, mut options) = transaction.into_parts();
            // A refused transaction stays open, so that its findings can be shown in its own graph.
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
