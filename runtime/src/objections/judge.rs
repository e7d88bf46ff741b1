//! The verdict on whole states, for a start, an import and a testbed alike. An action's own rows
//! pass the same [`TypeCheck`] and the same rules.

use std::collections::HashSet;
use std::sync::Arc;

use axiom_schema::shape::Path;

use super::Changes;
use crate::engine::{Breach, Caller, Dependence, Engine};
use crate::program::{Found, MisfitKind, TypeCheck};
use crate::value::Key;
use crate::{Program, RowId, StateWrite, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// An application may have committed it, so it is named and taken.
    Tolerated,
    Refused,
}

/// A part of a state that is not of its type.
pub(crate) struct StoredMisfit {
    /// Among the rows of the write. `None` for the state as a whole.
    pub position: Option<usize>,
    /// Within the row.
    pub pointer: String,
    pub message: String,
    pub verdict: Verdict,
    /// A foreign word in an enum that is no field's own type. Stores of format 1 took those.
    pub is_loose_word: bool,
}

/// `is_redeclared` is `None` if it is not known under which declarations the data was written.
fn verdict_on(kind: MisfitKind, is_redeclared: Option<bool>) -> Verdict {
    use MisfitKind::*;
    match (kind, is_redeclared) {
        (NotFinite | NoTime | TimeSpelling { .. } | RepeatedIdentity, _)
        | (Null, None)
        | (_, Some(false)) => Verdict::Tolerated,
        _ => Verdict::Refused,
    }
}

impl Program {
    /// `write` holds all of its state.
    pub(crate) fn judge_types(
        &self,
        write: &StateWrite,
        changes: Option<&Changes>,
        mut tell: impl FnMut(StoredMisfit),
    ) {
        let Some(state) = self.stored_state(write.state_id) else {
            if !matches!(write.rows[..], [] | [(RowId::WHOLE, Some(Value::Null))]) {
                let message = "holds data, but is not a stored state of the server".into();
                let (pointer, verdict) = (String::new(), Verdict::Refused);
                tell(StoredMisfit {
                    position: None,
                    pointer,
                    message,
                    verdict,
                    is_loose_word: false,
                });
            }
            return;
        };
        let node = &self.ir().states[state];
        // A draft need not be whole.
        if node.draft {
            return;
        }
        let position = std::cell::Cell::new(None);
        let is_state_redeclared = changes.map(|changes| changes.states.contains(&node.id));
        let mut note = |Found { kind, at, message, is_redeclared, .. }: Found| {
            if kind == (MisfitKind::TimeSpelling { is_too_fine: false }) {
                return;
            }
            let is_loose_word = kind == MisfitKind::OtherWord && !matches!(at, Path::Key(..));
            let verdict =
                verdict_on(kind, is_state_redeclared.map(|of_state| of_state || is_redeclared));
            let (pointer, message) = (at.to_string(), message.to_string());
            tell(StoredMisfit {
                position: position.get(),
                pointer,
                message,
                verdict,
                is_loose_word,
            });
        };
        let mut check = TypeCheck::of_stored(self, &mut note);
        check.redeclared = changes.map(|changes| &changes.fields);
        if !self.is_list(state) && !matches!(write.rows[..], [(RowId::WHOLE, _)]) {
            return check.list_in_place_of(&node.value_type);
        }
        #[expect(
            clippy::mutable_key_type,
            reason = "the index of a long list has no part in its hash"
        )]
        let mut identities = HashSet::new();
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
        }
    }

    /// `writes` hold all of their states, and are of their types.
    pub(crate) fn judge_rules(
        self: &Arc<Self>,
        writes: &[&StateWrite],
        changes: Option<&Changes>,
        caller: Caller,
        mut tell: impl FnMut(Breach, Verdict),
    ) {
        let mut engine = Engine::new(Arc::clone(self));
        writes.iter().for_each(|write| engine.apply(write));
        engine.find_breaches(caller, |breach| {
            let is_new = |changes: &Changes| {
                changes.constraints.iter().any(|id| breach.diagnostic.constraint_id == Some(*id))
            };
            match breach.dependence {
                // Nobody is calling, so such a verdict says nothing about the data.
                Dependence::Caller => {}
                // The rule may have held when the data was committed.
                Dependence::Moment if !changes.is_some_and(is_new) => {
                    tell(breach, Verdict::Tolerated)
                }
                _ => tell(breach, Verdict::Refused),
            }
        });
    }
}
