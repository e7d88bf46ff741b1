//! Whether the data of one application would suit another version of it.

use std::sync::Arc;

use axiom_schema::{Diagnostic, Id, with_stack};
use schemars::JsonSchema;
use serde::Serialize;

use super::Testbed;
use crate::adapter::{Clock, VirtualClock};
use crate::authority::Counters;
use crate::objections::{StoredMisfit, Verdict};
use crate::{Program, RowId, StateWrite, Value};

/// For each state, and for the rules together.
const MAX_LISTED: usize = 100;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct StateCheck {
    pub fits: bool,
    /// The values that are not of their type, or have no state to hold them.
    pub problems: Vec<StateError>,
    /// The rules that the data breaks, so that every action would fail. They are checked once the
    /// types fit.
    pub violations: Vec<Diagnostic>,
    /// The values that no action could write, such as a repeated identity, but that stop neither a
    /// start nor an import.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tolerated: Vec<StateError>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StateError {
    pub state_id: Id,
    /// Within the state's value.
    pub pointer: String,
    pub message: String,
}

impl Testbed {
    /// Judges the current data by the types and rules of `against`, as its start on this data
    /// would.
    pub fn check_state(&mut self, against: &Arc<Program>) -> StateCheck {
        with_stack(|| {
            let (writes, changes) =
                (self.held_data(against), against.changes_since(&self.program().seal_text()));
            let (mut problems, mut tolerated, mut violations) =
                (Vec::new(), Vec::new(), Vec::new());
            for write in &writes {
                let (mut refused, mut odd) = (Vec::new(), Vec::new());
                against.judge_types(write, changes.as_ref(), |misfit| {
                    let list =
                        if misfit.verdict == Verdict::Refused { &mut refused } else { &mut odd };
                    if list.len() < MAX_LISTED {
                        list.push(StateError::new(write, misfit));
                    }
                });
                problems.append(&mut refused);
                tolerated.append(&mut odd);
            }
            if problems.is_empty() {
                let (writes, mut counters) =
                    (Vec::from_iter(&writes), Counters::new(self.spare_clock()));
                against.judge_rules(
                    &writes,
                    changes.as_ref(),
                    counters.caller(&Value::Null),
                    |breach, verdict| {
                        if verdict == Verdict::Refused && violations.len() < MAX_LISTED {
                            violations.push(breach.diagnostic);
                        }
                    },
                );
            }
            StateCheck {
                fits: problems.is_empty() && violations.is_empty(),
                problems,
                violations,
                tolerated,
            }
        })
    }

    /// Every stored state, except one that is untouched and that `against` lacks or gives a first
    /// value.
    fn held_data(&mut self, against: &Program) -> Vec<StateWrite> {
        let (running, mut writes) = (Arc::clone(self.program()), Vec::new());
        for id in running.ir().states.iter().map(|state| state.id) {
            let Some(initial) = running.initial_value(id) else { continue };
            let value = self.authority.state(id.as_str()).unwrap_or_default();
            if value != initial || !value.is_null() && against.initial_value(id).is_some() {
                writes.push(StateWrite::whole(id, &value));
            }
        }
        writes
    }

    /// A clock that shows the authority's time, so that the check draws no id from the authority's
    /// own.
    fn spare_clock(&self) -> Arc<dyn Clock> {
        let clock = self.stage.adapters.timers.clock();
        if self.stage.virtual_clock.is_none() {
            return Arc::clone(clock);
        }
        let copy = VirtualClock::default();
        copy.move_to(clock.elapsed_ms());
        Arc::new(copy)
    }
}

impl StateError {
    fn new(
        write: &StateWrite,
        StoredMisfit { position, pointer, message, .. }: StoredMisfit,
    ) -> Self {
        let member = position.filter(|&position| write.rows[position].0 != RowId::WHOLE);
        let pointer = member.map(|position| format!("/{position}")).unwrap_or_default() + &pointer;
        Self {
            state_id: write.state_id,
            message: format!("`{}{pointer}` {message}.", write.state_id),
            pointer,
        }
    }
}
