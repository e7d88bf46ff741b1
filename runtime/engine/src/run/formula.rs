//! Evaluating a formula.

use axiom_schema::Diagnostic;

use super::{Mode, Run};
use crate::error::EvaluationError;
use crate::{Formula, Value};

impl Formula {
    pub fn evaluate(&self, locals: &[Value]) -> Result<Value, Diagnostic> {
        let outcome = Run::without_states(&self.program, &Value::Null, locals, |run| {
            run.in_mode(Mode::Ordinary, |run| run.evaluate(&self.code))
        });
        outcome.map_err(EvaluationError::into_diagnostic)
    }
}
