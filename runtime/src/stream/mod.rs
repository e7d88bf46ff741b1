//! What a stream tells its listeners.
//!
//! A commit does nothing for a stream. A listener holds the [`View`] that it was last told of,
//! which shares its rows with the engine, and its next [`Frames`] are the difference to a later
//! one: however many commits lie between.

mod events;
mod frames;
mod states;
#[cfg(test)]
mod tests;

use axiom_schema::Id;

pub(crate) use events::Recent;
pub use frames::{Frame, Frames};
pub(crate) use states::{Change, Touched};

use crate::Value;

/// All that a stream shows at one durable moment. It is cheap to take and to keep.
#[derive(Clone)]
pub struct View {
    pub(crate) revision: u64,
    pub(crate) subject: Subject,
    pub(crate) max_frame_bytes: usize,
}

#[derive(Clone)]
pub(crate) enum Subject {
    States(Vec<ShownState>),
    Event(Recent),
}

#[derive(Clone)]
pub(crate) struct ShownState {
    pub id: Id,
    /// `None` for a derivation that fails.
    pub value: Option<Value>,
    /// `None` for a state that is derived, or still has its initial value.
    pub written_in: Option<u64>,
}

impl View {
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn is_later_than(&self, other: &Self) -> bool {
        match (&self.subject, &other.subject) {
            (Subject::Event(recent), Subject::Event(other)) => recent.end() > other.end(),
            _ => self.revision > other.revision,
        }
    }

    /// What brings a listener here from an earlier view of the same stream.
    pub fn since(&self, earlier: &Self) -> Frames {
        match (&self.subject, &earlier.subject) {
            (Subject::States(states), Subject::States(earlier)) => {
                let changed = |(new, old): (&ShownState, &ShownState)| {
                    Change::between(new.id, old.value.as_ref(), new.value.as_ref())
                };
                Frames::of_states(
                    self,
                    states.iter().zip(earlier).filter_map(changed).collect(),
                    false,
                )
            }
            (Subject::Event(recent), Subject::Event(earlier)) => {
                Frames::of_events(self, recent, Some(earlier.end()))
            }
            _ => self.opening(None, &Touched::default()),
        }
    }

    /// The revision that a listener has, if its last id names one that the store has reached.
    pub(crate) fn resumes_from(&self, last_id: Option<&str>) -> Option<u64> {
        last_id?.parse().ok().filter(|revision| *revision <= self.revision)
    }

    /// The first frames of a connection.
    pub(crate) fn opening(&self, last_id: Option<&str>, touched: &Touched) -> Frames {
        match &self.subject {
            Subject::States(states) => {
                let since = self.resumes_from(last_id);
                let missed = states
                    .iter()
                    .filter(|state| state.written_in.is_none_or(|at| Some(at) > since));
                Frames::of_states(self, missed.map(|state| touched.change(state)).collect(), true)
            }
            Subject::Event(recent) => Frames::of_events(
                self,
                recent,
                last_id.map_or(Some(recent.end()), |id| recent.after(id)),
            ),
        }
    }

    /// Whether the store's log could spare a listener at this revision a whole collection.
    pub(crate) fn has_rows_written_after(&self, revision: u64) -> bool {
        let is_written = |state: &ShownState| {
            state.written_in > Some(revision)
                && state.value.as_ref().is_some_and(|value| value.as_list().is_some())
        };
        matches!(&self.subject, Subject::States(states) if states.iter().any(is_written))
    }
}
