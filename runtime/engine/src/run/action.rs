//! Running an action: parameters, guards, operations, checks, and then commit or rollback.

use axiom_schema::graph::OutcomeEvents;
use axiom_schema::{Diagnostic, Id};
use smol_str::SmolStr;

use super::collections::list_for;
use super::{MAX_RESULT_WEIGHT, Run};
use crate::caller::Access;
use crate::error::{EvaluationError, Outcome, within_limits};
use crate::program::{ActionCode, Arguments, Code, Instruction};
use crate::{Applied, Detail, Intent, KeyOrder, Record, StorageIntent, Undo, Value};

/// An invocation takes about as much stack as this many expressions.
const NESTING_OF_INVOKE: u32 = 4;

fn about(action: Id, mut diagnostic: Diagnostic) -> Diagnostic {
    diagnostic.node_id.get_or_insert(action);
    diagnostic.action_id = Some(action);
    diagnostic
}

impl Run<'_> {
    pub(crate) fn outermost(
        &mut self,
        action: &ActionCode,
        detail: Detail,
    ) -> Result<Applied, Vec<Diagnostic>> {
        // Conformance fixtures record the draws that observable derived states make, so for them
        // those states are read even if the caller is not told of them.
        let reads_views = detail != Detail::Nothing || self.program.keys == KeyOrder::JavaScript;
        if reads_views {
            self.refresh_views(detail);
        }
        let set_aside = if detail == Detail::Rows { self.set_lists_aside() } else { Vec::new() };
        let value = self.attempt_whole(action).unwrap_or_else(|error| {
            self.transaction.errors.push(about(action.id, error.into_diagnostic()));
            None
        });
        if !self.transaction.errors.is_empty() {
            self.roll_back();
        }
        let mut stale =
            if detail == Detail::Rows { self.stale_lists(set_aside) } else { Vec::new() };
        let (Some(transaction_id), true) =
            (self.transaction.id.clone(), self.transaction.errors.is_empty())
        else {
            return Err(self.stamped_errors(action.id));
        };
        let (writes, first_persisted) = self.writes();
        let is_commit = !(writes.is_empty()
            && self.transaction.intents.is_empty()
            && self.transaction.starts.is_empty());
        let changes = if reads_views && is_commit { self.changes(detail) } else { Vec::new() };
        let failed = if reads_views { self.failed_views(detail) } else { Vec::new() };
        stale.retain(|_| is_commit);
        if detail == Detail::Rows {
            stale.extend(self.huge_records());
        }
        let transaction = std::mem::take(&mut self.transaction);
        let undo = Undo { old_rows: transaction.old_rows, first_persisted };
        let (intents, invoked) = (transaction.intents, transaction.invoked);
        Ok(Applied {
            transaction_id,
            writes,
            intents,
            starts: transaction.starts,
            changes,
            failed,
            stale,
            invoked,
            value,
            undo,
        })
    }

    /// Runs the outermost action and its last checks, and gives its `result` if it has one.
    fn attempt_whole(&mut self, action: &ActionCode) -> Outcome<Option<Value>> {
        self.attempt(action)?;
        if self.transaction.errors.is_empty() {
            // This check comes last, so that any other error keeps its own diagnostics.
            self.judge_writes();
        }
        let (Some(result), true) = (&action.result, self.transaction.errors.is_empty()) else {
            return Ok(None);
        };
        let value = self.evaluate(result)?;
        if value.weight() > MAX_RESULT_WEIGHT {
            return Err(EvaluationError::Limit("the `result` is bigger than the limit of 2 MB"));
        }
        Ok(Some(value))
    }

    fn stamped_errors(&mut self, action: Id) -> Vec<Diagnostic> {
        let mut errors = std::mem::take(&mut self.transaction.errors);
        if self.transaction.has_missed_guarded_row {
            // A loop over a table fails once for each hidden row, and must not count those.
            let all = std::mem::take(&mut errors);
            for error in all {
                if !errors.contains(&error) {
                    errors.push(error);
                }
            }
        }
        if let Some(transaction_id) = &self.transaction.id {
            for error in &mut errors {
                (error.action_id, error.transaction_id) =
                    (Some(action), Some(transaction_id.to_string()));
            }
        }
        errors
    }

    /// Runs an action in the current frame. Its errors are added to the transaction, except a
    /// passed limit, which is returned.
    fn attempt(&mut self, action: &ActionCode) -> Outcome<()> {
        let errors_before = self.transaction.error_count;
        if !self.may_start(action)? {
            return Ok(());
        }
        self.transaction.id.get_or_insert_with(|| self.draws.transaction_id());
        let guards_writes = self.guards_writes;
        self.guards_writes &= !action.bypasses_read_policy;
        let performed = self.perform_all(action.id, &action.body);
        self.guards_writes = guards_writes;
        performed?;
        // What a constraint says about a row of someone else would tell of that one's other rows.
        let guarded = self.check_guarded_rows();
        if self.or_report(action.id, guarded)?.is_none() {
            self.roll_back();
            return Ok(());
        }
        self.check()?;
        for (index, condition) in action.postconditions.iter().enumerate() {
            let value = self.evaluate(condition);
            if !self.or_report(action.id, value)?.is_some_and(|value| value.is_truthy()) {
                let message = format!("postcondition {index} of `{}` does not hold", action.id);
                self.report(|| {
                    about(action.id, Diagnostic::error("POSTCONDITION_FAILED", message))
                });
            }
        }
        if self.transaction.error_count > errors_before {
            self.roll_back();
        }
        Ok(())
    }

    fn may_start(&mut self, action: &ActionCode) -> Outcome<bool> {
        let errors_before = self.transaction.error_count;
        for (slot, parameter) in action.parameters.iter().enumerate() {
            if parameter.required
                && self.stack[self.frame + slot].as_ref().is_none_or(|value| value.is_null())
            {
                let message = format!("`{}` needs an argument for `{}`", action.id, parameter.id);
                self.report(|| about(action.id, Diagnostic::error("PARAMETER_MISSING", message)));
            }
        }
        for (index, (condition, failure_mode)) in action.guards.iter().enumerate() {
            if self.transaction.error_count > errors_before {
                break;
            }
            let value = self.evaluate(condition);
            if self.or_report(action.id, value)?.is_some_and(|value| !value.is_truthy()) {
                let message = failure_mode.as_ref().and_then(|mode| mode.message.clone());
                let message = message
                    .unwrap_or_else(|| format!("guard {index} of `{}` does not hold", action.id));
                let mut error = Diagnostic::error("PRECONDITION_FAILED", message)
                    .with("preconditionIndex", index);
                if let Some(mode) = failure_mode.as_ref().filter(|mode| !mode.code.is_empty()) {
                    error = error.with("failureMode", &mode.code);
                }
                self.report(|| about(action.id, error));
            }
        }
        Ok(self.transaction.error_count == errors_before)
    }

    /// Returns to the state before the outermost action, even from a nested one.
    fn roll_back(&mut self) {
        self.store.restore(std::mem::take(&mut self.transaction.old_rows));
        self.transaction.written.clear();
        self.transaction.guarded_rows.clear();
        self.transaction.intents.clear();
        self.transaction.starts.clear();
    }

    fn or_report<T>(&mut self, action: Id, outcome: Outcome<T>) -> Outcome<Option<T>> {
        match within_limits(outcome)? {
            Ok(value) => Ok(Some(value)),
            Err(error) => {
                self.report(|| about(action, error.into_diagnostic()));
                Ok(None)
            }
        }
    }

    /// An error does not stop the operations after it.
    fn perform_all(&mut self, action: Id, body: &[Instruction]) -> Outcome<()> {
        for instruction in body {
            let outcome = self.nested(1, |run| run.perform(action, instruction));
            self.or_report(action, outcome)?;
        }
        Ok(())
    }

    fn perform(&mut self, action: Id, instruction: &Instruction) -> Outcome<()> {
        match instruction {
            Instruction::Set { target, value } => self.set(target, value),
            Instruction::Insert { target, value, at_start } => {
                self.insert(target, value, *at_start)
            }
            Instruction::Remove { collection, selector } => self.remove(collection, selector),
            Instruction::ForEach { collection, body } => {
                let members = self.evaluate(collection)?;
                for member in list_for("for-each", &members)?.iter() {
                    self.spend(1)?;
                    self.with_local(member.clone(), |run| run.perform_all(action, body))?;
                }
                Ok(())
            }
            Instruction::Invoke { action_id, arguments } => {
                self.nested(NESTING_OF_INVOKE, |run| run.invoke(*action_id, arguments))
            }
            Instruction::Effect { operation_id, arguments, idempotency_key, outcome } => {
                let arguments = self.record(arguments)?;
                let intent = self.intent(action, *operation_id, arguments, outcome);
                let idempotency_key =
                    idempotency_key.as_ref().map(|key| self.key(key)).transpose()?;
                self.intend(Intent { idempotency_key, ..intent })
            }
            Instruction::Blob { storage_id, operation, key, outcome } => {
                let intent = self.intent(action, *storage_id, Record::default(), outcome);
                let storage = StorageIntent {
                    storage_id: *storage_id,
                    operation: *operation,
                    key: self.key(key)?,
                };
                self.intend(Intent { storage: Some(storage), ..intent })
            }
            Instruction::StartWorkflow { workflow_id, arguments } => {
                let arguments = self.record(arguments)?;
                self.start_workflow(*workflow_id, &arguments.into())
            }
            Instruction::Navigate => {
                self.store.drop_volatile();
                Ok(())
            }
            Instruction::Error(diagnostic) => Err((**diagnostic).clone().into()),
        }
    }

    fn invoke(&mut self, id: Id, arguments: &Arguments) -> Outcome<()> {
        let arguments = self.record(arguments)?;
        let refuse = |code, why: &str| -> EvaluationError {
            Diagnostic::error(code, format!("`{id}` {why}")).with("actionId", id).into()
        };
        let callee = self.program.action(id.as_str());
        let callee =
            callee.ok_or_else(|| refuse("ACTION_NOT_FOUND", "is no action of this authority"))?;
        let access = Access::Invoke(id);
        let decision = self.decide(&callee.rules, || access.policy_locals())?;
        access.check(decision, self.program, self.principal)?;
        if !callee.queries.is_empty() {
            let error = "has queries, which run before a transaction opens, so another action \
                cannot invoke it";
            return Err(refuse("UNSUPPORTED_OPERATION", error));
        }
        self.transaction.invoked.insert(id);
        let argument = |id: Id| Some(arguments.get(id.as_str()).cloned().unwrap_or_default());
        self.in_frame(callee.parameters.iter().map(|parameter| argument(parameter.id)), |run| {
            run.attempt(callee)
        })
    }

    fn key(&mut self, code: &Code) -> Outcome<SmolStr> {
        let key = self.evaluate(code)?;
        self.text(&key)
    }

    fn intent(
        &mut self,
        action_id: Id,
        operation_id: Id,
        arguments: Record,
        outcome: &OutcomeEvents,
    ) -> Intent {
        Intent {
            id: self.draws.uuid(),
            action_id,
            operation_id,
            arguments,
            idempotency_key: None,
            storage: None,
            succeeded_event_id: outcome.succeeded_event_id,
            failed_event_id: outcome.failed_event_id,
        }
    }
}
