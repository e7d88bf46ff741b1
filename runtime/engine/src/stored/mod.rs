//! Whether stored data suits an application, which may be a later version of the one that wrote it.
//!
//! This is the one judge of whole states: a start, an import and a testbed all ask it. The rows
//! that an action writes pass the same [`TypeCheck`] and the same constraints.

mod migrated;
mod report;
mod seal;

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Arc;

use axiom_schema::shape::Path;
use axiom_schema::{Diagnostic, Id, with_stack};

pub use report::{StoredDataReport, StoredDataReports};
use seal::Changes;

use crate::program::{FitErrorKind, FitErrorRef, TypeCheck, hidden_table_entity};
use crate::run::{ConstraintError, Dependence};
use crate::value::Key;
use crate::{Draws, Program, RowId, State, StateWrite, Value};

/// Data that can be judged.
pub trait StoredData {
    /// One write for each state that holds data, with all of that state's rows in order.
    fn states(&self) -> impl Iterator<Item = &StateWrite>;

    /// The [seal](Program::seal) of the application that last accepted it, if that is known.
    fn seal(&self) -> Option<&str>;
}

/// A way in which stored data does not suit an application.
#[derive(Debug)]
pub enum StoredDataError<'a> {
    /// A part of a state is not of its type.
    Type {
        write: &'a StateWrite,
        /// Among the rows of `write`. `None` for the state as a whole.
        position: Option<usize>,
        /// Within the row.
        pointer: String,
        message: String,
    },
    /// A constraint does not hold.
    Constraint {
        /// `None` for a constraint without an entity. The row may be one of an initial value.
        row: Option<(Id, RowId)>,
        diagnostic: Diagnostic,
    },
}

/// What follows from a [`StoredDataError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tolerance {
    /// An application may once have committed such data, so it is taken with a warning.
    Tolerated,
    Refused,
}

impl Program {
    /// Tells of each error in the data. The types are checked first, and the constraints only if
    /// that refuses nothing.
    pub fn judge<'a>(
        self: &Arc<Self>,
        data: &'a impl StoredData,
        draws: &mut dyn Draws,
        tell: impl FnMut(Tolerance, StoredDataError<'a>),
    ) {
        let changes = data.seal().and_then(|seal| self.changes_since(seal));
        self.judge_after(changes.as_ref(), data, draws, tell);
    }

    fn judge_after<'a>(
        self: &Arc<Self>,
        changes: Option<&Changes>,
        data: &'a impl StoredData,
        draws: &mut dyn Draws,
        mut tell: impl FnMut(Tolerance, StoredDataError<'a>),
    ) {
        let mut is_refused = false;
        self.judge_types(data, changes, |tolerance, error| {
            is_refused |= tolerance == Tolerance::Refused;
            tell(tolerance, error);
        });
        if !is_refused {
            self.judge_constraints(data, changes, draws, tell);
        }
    }

    fn judge_types<'a>(
        &self,
        data: &'a impl StoredData,
        changes: Option<&Changes>,
        mut tell: impl FnMut(Tolerance, StoredDataError<'a>),
    ) {
        // Only a seal of format 1 fails to tell what has changed.
        let is_of_format_1 = changes.is_none() && data.seal().is_some();
        with_stack(|| {
            for write in data.states() {
                self.judge_state(write, changes, is_of_format_1, &mut tell);
            }
        });
    }

    fn judge_state<'a>(
        &self,
        write: &'a StateWrite,
        changes: Option<&Changes>,
        is_of_format_1: bool,
        tell: &mut impl FnMut(Tolerance, StoredDataError<'a>),
    ) {
        let Some(state) = self.stored_state(write.state_id) else {
            if !write.is_blank() {
                let mut message =
                    String::from("holds data, but is not a stored state of the server");
                let entity = hidden_table_entity(write.state_id);
                if let Some(table) = entity.and_then(|it| self.table_of(it)) {
                    message += &format!(
                        ". Its entity has the table `{table}`, to which a migration moves it"
                    );
                }
                let pointer = String::new();
                tell(
                    Tolerance::Refused,
                    StoredDataError::Type { write, position: None, pointer, message },
                );
            }
            return;
        };
        let node = &self.ir().states[state];
        // A draft need not be of its type.
        if node.draft {
            return;
        }
        let position = Cell::new(None);
        let is_state_redeclared = changes.map(|changes| changes.states.contains(&node.id));
        let rekeyed = changes.and_then(|changes| changes.rekeyed.as_ref());
        let mut note =
            |FitErrorRef { kind, at, message, is_redeclared, entity_id }: FitErrorRef| {
                let is_redeclared = is_state_redeclared.map(|it| it || is_redeclared);
                let tolerance = match kind {
                    FitErrorKind::TimeSpelling { is_too_fine: false } => return,
                    // Stores of format 1 took any word for an enum that is not a field's own type.
                    FitErrorKind::OtherWord if is_of_format_1 && !matches!(at, Path::Key(..)) => {
                        Tolerance::Tolerated
                    }
                    // What a migration has written is not of the past, and gets no allowance.
                    FitErrorKind::NotFinite | FitErrorKind::NoTime
                        if rekeyed.is_some() && is_redeclared == Some(true) =>
                    {
                        Tolerance::Refused
                    }
                    FitErrorKind::RepeatedIdentity
                        if rekeyed.zip(entity_id).is_some_and(|(all, id)| all.contains(&id)) =>
                    {
                        Tolerance::Refused
                    }
                    _ => tolerance_of(kind, is_redeclared),
                };
                let (pointer, message) = (at.to_string(), message.to_string());
                tell(
                    tolerance,
                    StoredDataError::Type { write, position: position.get(), pointer, message },
                );
            };
        let mut check = TypeCheck::of_stored(self, &mut note);
        check.redeclared = changes.map(|changes| &changes.fields);
        if !self.is_list(state) && !matches!(write.rows[..], [(RowId::WHOLE, _)]) {
            return check.list_in_place_of(&node.value_type);
        }
        let (mut identities, mut unique_values) = (HashSet::new(), HashSet::new());
        // A set that grew would read each of its rows again.
        identities.reserve(self.states[state].identity.map_or(0, |_| write.rows.len()));
        unique_values.reserve(self.states[state].unique.len() * write.rows.len());
        for (at, (row, value)) in write.rows.iter().enumerate() {
            let Some(value) = value else { continue };
            position.set(Some(at));
            check.row(state, *row, value);
            if let Some(identity @ (_, field)) = self.states[state].identity
                && !value.field(field).is_null()
                && !identities.insert(Key(value.field(field)))
            {
                check.repeated_identity(identity, Path::Root);
            }
            for &(entity_id, field, _) in &self.states[state].unique {
                let value = value.field(field.as_str());
                if !value.is_null() && !unique_values.insert((field, Key(value))) {
                    check.repeated_value(entity_id, field);
                }
            }
        }
    }

    fn judge_constraints<'a>(
        self: &Arc<Self>,
        data: &impl StoredData,
        changes: Option<&Changes>,
        draws: &mut dyn Draws,
        mut tell: impl FnMut(Tolerance, StoredDataError<'a>),
    ) {
        let mut state = State::new(Arc::clone(self));
        for write in data.states() {
            state.apply(write);
        }
        let mut note = |ConstraintError { row, dependence, diagnostic }| {
            let is_new = changes
                .zip(diagnostic.constraint_id)
                .is_some_and(|(changes, id)| changes.constraints.contains(&id));
            let tolerance = match dependence {
                // Nobody is calling, so such a result says nothing about the data.
                Dependence::Caller => return,
                // The constraint may have held when the data was committed.
                Dependence::Moment if !is_new => Tolerance::Tolerated,
                Dependence::Moment | Dependence::Data => Tolerance::Refused,
            };
            tell(tolerance, StoredDataError::Constraint { row, diagnostic });
        };
        state.with_run(&Value::Null, draws, &[], |run| run.find_constraint_errors(&mut note));
    }
}

/// `is_redeclared` is `None` if it is not known under which declarations the data was written.
fn tolerance_of(kind: FitErrorKind, is_redeclared: Option<bool>) -> Tolerance {
    use FitErrorKind::*;
    match (kind, is_redeclared) {
        (NotFinite | NoTime | TimeSpelling { .. } | RepeatedIdentity, _)
        | (Null, None)
        | (_, Some(false)) => Tolerance::Tolerated,
        _ => Tolerance::Refused,
    }
}
