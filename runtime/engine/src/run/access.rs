//! Access rules: who may invoke an action or run a query, and which rows a client may write.

use axiom_schema::Diagnostic;

use super::{Mode, Run};
use crate::decision::{Decision, RuleResult};
use crate::error::{EvaluationError, Outcome, within_limits};
use crate::program::{Code, Rules};
use crate::{RowId, Value};

impl Run<'_> {
    /// Whether a rule of a storage or a stream lets the principal in. It sees the current locals.
    pub(crate) fn admits(&mut self, rule: &Code) -> Outcome<bool> {
        self.as_access_rule(|run| run.holds(rule))
    }

    /// `policy_locals` are the operation and the resource. They are made only if there is a policy.
    pub(crate) fn decide(
        &mut self,
        rules: &Rules,
        policy_locals: impl FnOnce() -> [Value; 2],
    ) -> Outcome<Decision> {
        let mut decision = Decision::default();
        if let Some(allow) = &rules.policy {
            let outcome = self.in_frame(policy_locals().map(Some), |run| {
                run.in_mode(Mode::AuthorizationPolicy, |run| run.evaluate(allow))
            });
            decision.policy = Some(rule_result(outcome)?);
        }
        if let Some(rule) = &rules.authorization {
            let outcome = self.in_frame([], |run| run.as_access_rule(|run| run.evaluate(rule)));
            decision.authorization = Some(rule_result(outcome)?);
        }
        Ok(decision)
    }

    /// Whether the predicate of a read policy shows this row to the principal.
    pub(crate) fn shows(&mut self, predicate: &Code, row: &Value) -> Outcome<bool> {
        self.in_frame([Some(row.clone())], |run| run.shows_bound(predicate))
    }

    /// The same, for the row that is the first local.
    pub(crate) fn shows_bound(&mut self, predicate: &Code) -> Outcome<bool> {
        let holds = self.in_mode(Mode::ReadPolicy, |run| run.holds(predicate));
        Ok(within_limits(holds)?.unwrap_or(false))
    }

    /// Whether a read policy keeps the current operation from some rows of this state.
    pub(super) fn is_guarded(&self, state: usize) -> bool {
        self.guards_writes && self.program.states[state].write_guard.is_some()
    }

    /// Whether the current operation must treat this row as missing. A row that the action has
    /// written itself is judged later, so that it may be filled in step by step.
    pub(super) fn is_hidden(&mut self, state: usize, row: RowId) -> Outcome<bool> {
        Ok(self.is_guarded(state)
            && !self.transaction.guarded_rows.contains(&(state, row))
            && !self.is_shown_or_gone(state, row)?)
    }

    /// Notes that a row of a guarded table is about to be written.
    pub(super) fn guard_write(&mut self, state: usize, row: RowId) -> Outcome<()> {
        if self.is_guarded(state) {
            self.transaction.guarded_rows.insert((state, row));
        } else if self.transaction.guarded_rows.remove(&(state, row))
            && !self.is_shown_or_gone(state, row)?
        {
            // An action that bypasses the policy must not make good what a guarded one has done.
            return Err(self.write_denied(state).into());
        }
        Ok(())
    }

    /// Fails if a row that was written under a read policy is now hidden from the caller.
    pub(super) fn check_guarded_rows(&mut self) -> Outcome<()> {
        for (state, row) in std::mem::take(&mut self.transaction.guarded_rows) {
            if !self.is_shown_or_gone(state, row)? {
                return Err(self.write_denied(state).into());
            }
        }
        Ok(())
    }

    fn is_shown_or_gone(&mut self, state: usize, row: RowId) -> Outcome<bool> {
        let program = self.program;
        match (&program.states[state].write_guard, self.store.states[state].rows.get(row).cloned())
        {
            (Some(predicate), Some(value)) => self.shows(predicate, &value),
            _ => Ok(true),
        }
    }

    fn write_denied(&self, state: usize) -> Diagnostic {
        let id = self.program.ir().states[state].id;
        let message =
            format!("The read policy of `{id}` would hide a written row from the caller.");
        Diagnostic::error("AUTHORIZATION_DENIED", message)
            .with("stateId", id)
            .with("operation", "record.mutate")
            .with("reason", "read-policy")
    }

    fn as_access_rule<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        // A derived state that reads the principal can have another value inside a rule, where
        // what the principal lacks is unknown. So no cached value may pass in or out.
        self.store.drop_volatile();
        let result = self.in_mode(Mode::AccessRule, work);
        self.store.drop_volatile();
        result
    }
}

fn rule_result(outcome: Outcome) -> Outcome<RuleResult> {
    Ok(match within_limits(outcome)? {
        Ok(value) => RuleResult::Value(value),
        Err(EvaluationError::Unknown) => RuleResult::Unknown,
        Err(error) => RuleResult::Error(error.into_diagnostic().into()),
    })
}
