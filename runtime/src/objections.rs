//! Whether what a store holds suits an application, which may be a later version of the one that
//! wrote it.

mod judge;
mod seal;

use std::fmt::Arguments;
use std::sync::Arc;

use axiom_schema::{Id, with_stack};

pub(crate) use judge::{StoredMisfit, Verdict};
pub(crate) use seal::{Changes, Digests};

use crate::adapter::{EffectRecord, Stored, SystemClock};
use crate::authority::Counters;
use crate::engine::Breach;
use crate::{Program, RowId, StateWrite, Value};

const MAX_LISTED: usize = 20;

/// The ways in which stored data does not suit an application.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct StoredDataReport {
    /// The first few. Each names its row by position and identity, and quotes no other value.
    pub listed: Vec<String>,
    pub count: usize,
}

impl StoredDataReport {
    fn add(&mut self, objection: Arguments) {
        self.count += 1;
        if self.listed.len() < MAX_LISTED {
            self.listed.push(objection.to_string());
        }
    }
}

#[derive(Default)]
struct Judgement {
    tolerated: StoredDataReport,
    refused: StoredDataReport,
}

impl Judgement {
    fn add(&mut self, verdict: Verdict, objection: Arguments) {
        if verdict == Verdict::Refused {
            self.refused.add(objection)
        } else {
            self.tolerated.add(objection)
        }
    }
}

impl Program {
    /// Judges the data by the types, and once they fit, by the rules. Data that is taken comes with
    /// its odd rows: those that no action could write, but that an application may have committed
    /// in the past.
    pub fn judge_stored(
        self: &Arc<Self>,
        stored: &Stored,
    ) -> Result<StoredDataReport, StoredDataReport> {
        let (seal, mut judgement) = (stored.seal(), Judgement::default());
        let changes = seal.and_then(|seal| self.changes_since(seal));
        with_stack(|| {
            self.check_types(stored, changes.as_ref(), &mut judgement);
            let has_rows = stored.states.iter().any(|state| !state.write.rows.is_empty());
            if judgement.refused.count == 0
                && has_rows
                && !seal.is_some_and(|seal| self.is_sealed_by(seal))
            {
                self.check_rules(stored, changes.as_ref(), &mut judgement);
            }
        });
        let Judgement { tolerated, mut refused } = judgement;
        for effect in stored.entries.iter().filter_map(|(_, entry)| entry.effect()) {
            if !effect.is_finished() && !self.can_carry_out(effect) {
                let (id, operation) = (&effect.id, effect.operation_id);
                refused.add(format_args!(
                    "the unfinished effect {id} needs `{operation}`, which the graph lacks"
                ));
            }
        }
        if refused.count == 0 { Ok(tolerated) } else { Err(refused) }
    }

    /// The odd rows of a store that this application [has sealed](Self::has_sealed). No rule is
    /// evaluated.
    pub fn odd_rows(&self, stored: &Stored) -> StoredDataReport {
        let mut judgement = Judgement::default();
        with_stack(|| self.check_types(stored, Some(&Changes::default()), &mut judgement));
        judgement.tolerated
    }

    /// What a state holds before anything is written to it, unless it is no stored state.
    pub fn initial_value(&self, state_id: Id) -> Option<Value> {
        self.stored_state(state_id).map(|state| with_stack(|| self.initial(state)))
    }

    fn stored_state(&self, id: Id) -> Option<usize> {
        self.state_position(id.as_str()).filter(|&state| self.states[state].derivation.is_none())
    }

    fn can_carry_out(&self, effect: &EffectRecord) -> bool {
        match &effect.storage {
            Some(target) => {
                self.ir().storages.iter().any(|storage| storage.id == target.storage_id)
            }
            None => {
                self.ir().integration_operations.iter().any(|(id, _)| *id == effect.operation_id)
            }
        }
    }

    fn check_types(&self, stored: &Stored, changes: Option<&Changes>, judgement: &mut Judgement) {
        // Only a seal of format 1 fails to tell what has changed.
        let is_of_first_format = changes.is_none() && stored.seal().is_some();
        for write in stored.states.iter().map(|state| &state.write) {
            self.judge_types(
                write,
                changes,
                |StoredMisfit { position, pointer, message, verdict, is_loose_word }| {
                    let verdict = if is_loose_word && is_of_first_format {
                        Verdict::Tolerated
                    } else {
                        verdict
                    };
                    let row = position
                        .map_or_else(|| write.state_id.to_string(), |at| self.row_name(write, at));
                    match pointer.strip_prefix('/') {
                        Some(part) => {
                            judgement.add(verdict, format_args!("{row}: `{part}` {message}"))
                        }
                        None => judgement.add(verdict, format_args!("{row} {message}")),
                    }
                },
            );
        }
    }

    fn check_rules(
        self: &Arc<Self>,
        stored: &Stored,
        changes: Option<&Changes>,
        judgement: &mut Judgement,
    ) {
        let writes: Vec<_> = stored.states.iter().map(|state| &state.write).collect();
        let mut counters = Counters::new(Arc::new(SystemClock::default()));
        self.judge_rules(
            &writes,
            changes,
            counters.caller(&Value::Null),
            |Breach { row, diagnostic, .. }, verdict| {
                let rule = diagnostic.constraint_id.map_or("a rule".into(), |id| format!("`{id}`"));
                let Some((state_id, row)) = row else {
                    return judgement.add(
                        verdict,
                        format_args!("the data breaks {rule}: {}", diagnostic.message),
                    );
                };
                // Any other row is of an initial value, which is no fault of the data.
                if let Some(write) = writes.iter().find(|write| write.state_id == state_id) {
                    let row =
                        self.row_name(write, write.rows.partition_point(|(other, _)| *other < row));
                    judgement
                        .add(verdict, format_args!("{row} breaks {rule}: {}", diagnostic.message));
                }
            },
        );
    }

    /// Such as `state_tasks/17 (field_task_id "t-18")`.
    fn row_name(&self, write: &StateWrite, position: usize) -> String {
        let (row, value) = &write.rows[position];
        let place = if *row == RowId::WHOLE { String::new() } else { format!("/{position}") };
        let identity = || {
            let (_, field) = self.identity_of(
                self.ir().states[self.stored_state(write.state_id)?].value_type.core(),
            )?;
            Some(format!(" ({field} {:.100})", value.as_ref()?.get(field)?.canonical()))
        };
        format!("{}{place}{}", write.state_id, identity().unwrap_or_default())
    }
}
