//! `transaction/*` and `graph/revert`: everything that changes the graph.

use axiom_agent_api::{
    CommitOptions, Gate, Operation, Outcome, ReportForm, RunOptions, TransactionId, Workspace,
    WorkspaceError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Table;
use crate::error::CallError;
use crate::params::check_wide_integers;
use crate::session::{Save, Session};

pub(super) fn register(table: &mut Table) {
    table.add("graph/revert", revert);
    table.add("transaction/begin", begin);
    table.add_checked("transaction/apply", check_wide_integers, apply);
    table.add("transaction/commit", commit);
    table.add("transaction/rollback", rollback);
    table.add_checked("transaction/run", check_wide_integers, run);
}

/// Declares parameters that end with the options of a commit. This is a macro because serde's
/// `flatten` would let unknown keys through.
macro_rules! committing {
    ($(#[$doc:meta])* struct $name:ident { $($fields:tt)* }) => {
        $(#[$doc])*
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, rename_all = "camelCase")]
        struct $name {
            $($fields)*
            /// Why the change is made, for the history.
            reason: Option<String>,
            /// Who makes it, for the history.
            actor: Option<String>,
            /// What the result must satisfy; `strict` if left out.
            gate: Option<Gate>,
            /// `delta` keeps the answer small: only the findings that changed, and change records
            /// without their nodes.
            report: Option<ReportForm>,
            /// `true` raises `schemaVersion`, and adds the migration that takes stored data along.
            /// `false` adds none, even where a graph with migrations needs one.
            migrate: Option<bool>,
        }

        impl $name {
            fn commit_options(&mut self) -> CommitOptions {
                let mut options = CommitOptions::default();
                (options.reason, options.actor) = (self.reason.take(), self.actor.take());
                options.gate = self.gate.unwrap_or_default();
                options.report = self.report.unwrap_or_default();
                options.migrate = self.migrate;
                options
            }
        }
    };
}

/// Starts a transaction. Any number may be open.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Begin {}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Begun {
    transaction_id: TransactionId,
}

fn begin(session: &mut Session, Begin {}: Begin) -> Result<Begun, CallError> {
    Ok(Begun { transaction_id: session.graph()?.current()?.begin()? })
}

/// Stages operations, all or none. A refusal leaves the transaction open and as it was.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Apply {
    /// From `transaction/begin`.
    transaction_id: TransactionId,
    /// Run in order.
    operations: Vec<Operation>,
}

#[derive(Serialize, JsonSchema)]
struct Applied {
    /// One for each operation: what it returns, or `null`.
    results: Vec<Value>,
}

fn apply(session: &mut Session, params: Apply) -> Result<Applied, CallError> {
    Ok(Applied {
        results: session.graph()?.workspace().apply(&params.transaction_id, params.operations)?,
    })
}

committing! {
    /// Validates a transaction on the newest graph, and commits it if the gate passes. Otherwise it
    /// stays open.
    struct Commit {
        /// From `transaction/begin`.
        transaction_id: TransactionId,
        /// Reports what would happen, and commits nothing. The staged graph then has the migration.
        dry_run: Option<bool>,
    }
}

fn commit(session: &mut Session, mut params: Commit) -> Result<Outcome, CallError> {
    let options = params.commit_options();
    if params.dry_run == Some(true) {
        return Ok(session.graph()?.current()?.rehearse(&params.transaction_id, &options)?);
    }
    session
        .graph()?
        .commit(|workspace, save| workspace.commit(&params.transaction_id, &options, save))
}

/// Discards a transaction.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Rollback {
    /// From `transaction/begin`.
    transaction_id: TransactionId,
}

fn rollback(session: &mut Session, params: Rollback) -> Result<(), CallError> {
    Ok(session.graph()?.workspace().rollback(&params.transaction_id)?)
}

committing! {
    /// Begins, applies and commits in one call.
    struct Run {
        /// Run in order.
        operations: Vec<Operation>,
        /// Reports what would happen, and commits nothing.
        dry_run: Option<bool>,
        /// If it does not commit, leaves the transaction open and returns its id.
        keep_open: Option<bool>,
    }
}

fn run(session: &mut Session, mut params: Run) -> Result<Outcome, CallError> {
    let options = run_options(params.commit_options(), params.dry_run, params.keep_open);
    attempt(session, &options, |workspace, save| workspace.run(params.operations, &options, save))
}

committing! {
    /// Commits the inverse of an earlier change. Its migration stays and another one leads back,
    /// unless `migrate` is `false`, which takes it away.
    struct Revert {
        /// The `id` of a change in `graph/history`.
        change_id: String,
        /// Reports what would happen, and commits nothing.
        dry_run: Option<bool>,
        /// If it does not commit, leaves the transaction open and returns its id.
        keep_open: Option<bool>,
    }
}

fn revert(session: &mut Session, mut params: Revert) -> Result<Outcome, CallError> {
    let options = run_options(params.commit_options(), params.dry_run, params.keep_open);
    let change = session.graph()?.change(&params.change_id)?;
    attempt(session, &options, |workspace, save| workspace.undo(&change, &options, save))
}

fn run_options(
    commit: CommitOptions,
    dry_run: Option<bool>,
    keep_open: Option<bool>,
) -> RunOptions {
    let mut options = RunOptions::default();
    (options.commit, options.dry_run, options.keep_open) =
        (commit, dry_run == Some(true), keep_open == Some(true));
    options
}

/// Runs `work` as a commit. A dry run only reads, so it does not take the file's lock.
fn attempt(
    session: &mut Session,
    options: &RunOptions,
    work: impl FnOnce(&mut Workspace, Save) -> Result<Outcome, WorkspaceError>,
) -> Result<Outcome, CallError> {
    let graph = session.graph()?;
    if options.dry_run {
        Ok(work(graph.current()?, &mut |_| Err("a dry run saves nothing".to_owned()))?)
    } else {
        graph.commit(work)
    }
}
