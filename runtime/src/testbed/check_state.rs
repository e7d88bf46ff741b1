//! Whether the data of one application would suit another version of it.

use std::sync::Arc;

use axiom_engine::{StoredData, StoredDataError, Tolerance};
use axiom_schema::{Diagnostic, Id, with_stack};
use schemars::JsonSchema;
use serde::Serialize;

use super::Testbed;
use crate::clock::{Clock, ClockDraws, VirtualClock};
use crate::{Program, RowId, StateWrite};

/// How many errors of one sort are listed for each state, and for all constraints together.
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

/// The data that a testbed holds, as a store would have it.
struct HeldData {
    writes: Vec<StateWrite>,
    seal: String,
}

impl StoredData for HeldData {
    fn states(&self) -> impl Iterator<Item = &StateWrite> {
        self.writes.iter()
    }

    fn seal(&self) -> Option<&str> {
        Some(&self.seal)
    }
}

impl Testbed {
    /// Judges the current data by the types and rules of `against`, as its start on this data
    /// would.
    pub fn check_state(&mut self, against: &Arc<Program>) -> StateCheck {
        let data = with_stack(|| self.held_data(against));
        let (mut refused, mut tolerated, mut violations) = (Vec::new(), Vec::new(), Vec::new());
        let mut draws = ClockDraws::new(self.spare_clock());
        against.judge(&data, &mut draws, |tolerance, error| match error {
            StoredDataError::Type { write, position, pointer, message } => {
                let list =
                    if tolerance == Tolerance::Refused { &mut refused } else { &mut tolerated };
                if has_room_for(list, write.state_id) {
                    list.push(StateError::new(write, position, &pointer, &message));
                }
            }
            StoredDataError::Constraint { diagnostic, .. } => {
                if tolerance == Tolerance::Refused && violations.len() < MAX_LISTED {
                    violations.push(diagnostic);
                }
            }
        });
        let fits = refused.is_empty() && violations.is_empty();
        StateCheck { fits, problems: refused, violations, tolerated }
    }

    /// Every stored state, except one that still has its initial value and that is null or is not
    /// stored by `against`.
    fn held_data(&mut self, against: &Program) -> HeldData {
        let (running, mut writes) = (Arc::clone(self.program()), Vec::new());
        for id in running.ir().states.iter().map(|state| state.id) {
            let Some(initial) = running.initial_value(id) else { continue };
            let value = self.authority.state(id.as_str()).unwrap_or_default();
            if value != initial || !value.is_null() && against.initial_value(id).is_some() {
                writes.push(StateWrite::whole(id, &value));
            }
        }
        HeldData { writes, seal: running.seal() }
    }

    /// A clock that shows the authority's time, so that the check draws no id from the authority's
    /// own.
    pub(super) fn spare_clock(&self) -> Arc<dyn Clock> {
        let clock = self.environment.adapters.timers.clock();
        if self.environment.virtual_clock.is_none() {
            return Arc::clone(clock);
        }
        let copy = VirtualClock::default();
        copy.move_to(clock.elapsed_ms());
        Arc::new(copy)
    }
}

/// The errors of one state come together, so they are the last in the list.
fn has_room_for(list: &[StateError], state_id: Id) -> bool {
    list.len().checked_sub(MAX_LISTED).is_none_or(|first| list[first].state_id != state_id)
}

impl StateError {
    /// `pointer` is within the row at `position`.
    fn new(write: &StateWrite, position: Option<usize>, pointer: &str, message: &str) -> Self {
        let state_id = write.state_id;
        let pointer = match position {
            Some(position) if write.rows[position].0 != RowId::WHOLE => {
                format!("/{position}{pointer}")
            }
            _ => pointer.to_owned(),
        };
        Self { state_id, message: format!("`{state_id}{pointer}` {message}."), pointer }
    }
}
