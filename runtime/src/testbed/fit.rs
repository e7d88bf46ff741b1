//! Whether the data of one application would suit another version of it.

use std::sync::Arc;

use axiom_schema::{Diagnostic, Id};
use schemars::JsonSchema;
use serde::Serialize;

use super::Testbed;
use crate::adapter::VirtualClock;
use crate::authority::Counters;
use crate::engine::{Detail, Engine};
use crate::program::{ActionCode, initial_value};
use crate::{Program, StateWrite, Value};

const MAX_VIOLATIONS: usize = 100;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct StateCheck {
    pub fits: bool,
    /// The values that are not of their type, or have no state to hold them.
    pub problems: Vec<StateProblem>,
    /// The rules that the data breaks, so that every action would fail. They are checked once the types fit.
    pub violations: Vec<Diagnostic>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StateProblem {
    pub state_id: Id,
    /// Within the state's value.
    pub pointer: String,
    pub message: String,
}

impl Testbed {
    /// Judges the current data by the types and rules of `against`.
    pub fn check_state(&mut self, against: &Arc<Program>) -> StateCheck {
        let (running, mut engine, mut problems) =
            (Arc::clone(self.program()), Engine::new(Arc::clone(against)), Vec::new());
        for state in running.ir().states.iter().filter(|state| state.derivation.is_none()) {
            let (state_id, value) = (state.id, self.authority.state(state.id.as_str()).unwrap_or_default());
            let successor = against.state_position(state_id.as_str()).map(|at| &against.ir().states[at]);
            let is_untouched = value == initial_value(state);
            match successor.filter(|successor| successor.derivation.is_none()) {
                // A draft need not be whole, and an entity's state starts as null.
                Some(successor) if successor.draft || (is_untouched && value.is_null()) => {}
                Some(successor) => {
                    problems.extend(against.misfits(&value, &successor.value_type).into_iter().map(|misfit| {
                        let message = format!("`{state_id}{}` {}.", misfit.pointer, misfit.message);
                        StateProblem { state_id, pointer: misfit.pointer, message }
                    }));
                    engine.apply(&StateWrite::whole(state_id, &value));
                }
                None if is_untouched => {}
                None => {
                    let message = format!("`{state_id}` holds data, but is no longer a stored state of the server.");
                    problems.push(StateProblem { state_id, pointer: String::new(), message });
                }
            }
        }
        let violations = if problems.is_empty() { self.violations(&mut engine) } else { Vec::new() };
        StateCheck { fits: problems.is_empty() && violations.is_empty(), problems, violations }
    }

    /// Every action ends with a check of all the rules, so an empty one is run.
    fn violations(&self, engine: &mut Engine) -> Vec<Diagnostic> {
        let (parameters, allows_client, allows_system, authorization, queries, guards, body, postconditions) =
            Default::default();
        let id = Id::new("");
        let nothing = ActionCode {
            id,
            parameters,
            allows_client,
            allows_system,
            authorization,
            queries,
            guards,
            body,
            postconditions,
        };
        // A clock of its own, so that the check draws no id from the authority's.
        let clock = match &self.stage.virtual_clock {
            Some(_) => {
                let copy = VirtualClock::default();
                copy.move_to(self.stage.adapters.timers.clock().elapsed_ms());
                Arc::new(copy)
            }
            None => Arc::clone(self.stage.adapters.timers.clock()),
        };
        let mut violations = engine
            .run(&nothing, Vec::new(), Counters::new(clock).caller(&Value::Null), Detail::Nothing)
            .err()
            .unwrap_or_default();
        violations.truncate(MAX_VIOLATIONS);
        violations.iter_mut().for_each(|violation| (violation.action_id, violation.transaction_id) = (None, None));
        violations
    }
}
