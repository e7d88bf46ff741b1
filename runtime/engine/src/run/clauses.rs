//! What queries ask of the evaluator. Their clauses read no state, so they run without one.

use std::sync::Arc;

use axiom_schema::with_stack;

use super::{Mode, Run};
use crate::draws::NoDraws;
use crate::error::Outcome;
use crate::program::Code;
use crate::store::Store;
use crate::{Program, Value};

impl Run<'_> {
    /// Runs code that reads no state and draws nothing, in the mode of a query. Its limits do not
    /// depend on how much is stored, so they tell a caller nothing about the rows of others.
    pub(crate) fn without_states<T>(
        program: &Arc<Program>,
        principal: &Value,
        locals: &[Value],
        work: impl FnOnce(&mut Run) -> T,
    ) -> T {
        let (mut store, mut draws) = (Store::without_states(Arc::clone(program)), NoDraws);
        let mut run = Run::new(program, &mut store, principal, &mut draws, locals);
        run.mode = Mode::Query;
        with_stack(|| work(&mut run))
    }

    pub(crate) fn set_local(&mut self, slot: usize, value: Value) {
        self.stack[self.frame + slot] = Some(value);
    }

    pub(crate) fn holds(&mut self, condition: &Code) -> Outcome<bool> {
        Ok(self.verdict(condition)? == Some(true))
    }

    /// All that a clause can depend on besides rows.
    pub(crate) fn inputs(&self) -> (&Value, &[Option<Value>]) {
        (self.principal, &self.stack)
    }

    pub(crate) fn steps_left(&mut self) -> &mut u64 {
        &mut self.steps_left
    }

    /// The value of a sort key that reads only the row. An index relies on getting the same one
    /// each time, so it has a budget of its own, and is null if it passes that.
    pub(crate) fn key_of_row(&mut self, key: &Code, row: Value) -> Value {
        let steps_left = std::mem::replace(&mut self.steps_left, self.budget);
        let value = self.in_frame([Some(row)], |run| run.evaluate(key));
        self.steps_left = steps_left;
        value.unwrap_or_default()
    }
}
