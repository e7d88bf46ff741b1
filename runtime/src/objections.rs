//! Whether what a store holds suits an application, which may be a later version of the one that wrote it.

use std::fmt::Arguments;
use std::sync::Arc;

use axiom_schema::ir::StateNode;
use axiom_schema::{Id, json, with_stack};
use smol_str::{SmolStr, format_smolstr};
use xxhash_rust::xxh3::Xxh3;

use crate::adapter::{EffectRecord, Entry, EntryKey, Fact, Stored, SystemClock, Table};
use crate::authority::Counters;
use crate::engine::Engine;
use crate::program::initial_value;
use crate::{Program, RowId, StateWrite, Value};

const MAX_LISTED: usize = 20;

/// The ways in which stored data does not suit an application.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Objections {
    /// The first few. Each names its row by position and identity, and quotes no other value.
    pub listed: Vec<String>,
    pub count: usize,
}

impl Objections {
    fn add(&mut self, objection: Arguments) {
        self.count += 1;
        if self.listed.len() < MAX_LISTED {
            self.listed.push(objection.to_string());
        }
    }
}

/// Of the parts of a Server IR that stored data is judged by.
pub(crate) fn data_digest(ir_text: &str) -> u128 {
    const PARTS: [&str; 6] =
        ["entities", "states", "constraints", "expressionDefs", "integrationOperations", "storages"];
    let (members, mut digest) = (json::members(ir_text).unwrap_or_default(), Xxh3::new());
    members
        .iter()
        .filter(|(key, _)| PARTS.contains(&key.as_ref()))
        .for_each(|(_, part)| digest.update(part.as_bytes()));
    digest.digest128()
}

impl Program {
    /// Judges the data by the types, and once they fit, by the rules.
    pub fn check_stored(self: &Arc<Self>, stored: &Stored) -> Result<(), Objections> {
        let mut objections = Objections::default();
        with_stack(|| {
            stored.states.iter().for_each(|state| self.check_types(&state.write, &mut objections));
            if objections.count == 0 && stored.states.iter().any(|state| !state.write.rows.is_empty()) {
                self.check_rules(stored, &mut objections);
            }
        });
        for effect in stored.entries.iter().filter_map(|(_, entry)| entry.effect()) {
            if !effect.is_finished() && !self.can_carry_out(effect) {
                let (id, operation) = (&effect.id, effect.operation_id);
                objections.add(format_args!("the unfinished effect {id} needs `{operation}`, which the graph lacks"));
            }
        }
        if objections.count == 0 { Ok(()) } else { Err(objections) }
    }

    /// The entry which says that a store's data was accepted under these types and rules. What such an application
    /// then writes is not judged again: a rule that reads the clock must not keep it from restarting.
    pub fn seal(&self) -> (EntryKey, Entry) {
        let key = EntryKey { table: Table::Seal, scope: SmolStr::default(), key: SmolStr::default() };
        (key, Entry { serial: 0, fact: Fact::Seal(format_smolstr!("{:032x}", self.data_digest)) })
    }

    pub fn has_sealed(&self, stored: &Stored) -> bool {
        let (key, own) = self.seal();
        let found = stored.entries.iter().find(|(other, _)| *other == key).map(|(_, entry)| &entry.fact);
        matches!((found, &own.fact), (Some(Fact::Seal(found)), Fact::Seal(own)) if found == own)
    }

    /// What a state holds before anything is written to it, unless it is no stored state.
    pub fn initial_value(&self, state_id: Id) -> Option<Value> {
        self.stored_state(state_id).map(initial_value)
    }

    fn stored_state(&self, id: Id) -> Option<&StateNode> {
        self.state_position(id.as_str()).map(|at| &self.ir().states[at]).filter(|state| state.derivation.is_none())
    }

    fn can_carry_out(&self, effect: &EffectRecord) -> bool {
        match &effect.storage {
            Some(target) => self.ir().storages.iter().any(|storage| storage.id == target.storage_id),
            None => self.ir().integration_operations.iter().any(|(id, _)| *id == effect.operation_id),
        }
    }

    fn check_types(&self, write: &StateWrite, objections: &mut Objections) {
        let id = write.state_id;
        let Some(state) = self.stored_state(id) else {
            if !matches!(write.rows[..], [] | [(RowId::WHOLE, Some(Value::Null))]) {
                objections.add(format_args!("{id} holds data, but is not a stored state of the server"));
            }
            return;
        };
        let declared = match (&write.rows[..], state.value_type.item()) {
            // A draft need not be whole, and an entity's state starts as null.
            _ if state.draft => return,
            ([(RowId::WHOLE, Some(Value::Null))], _) if initial_value(state).is_null() => return,
            ([(RowId::WHOLE, _)], _) => &state.value_type,
            (_, Some(item)) => item,
            (_, None) => return objections.add(format_args!("{id} should be {}, but is a list", state.value_type)),
        };
        for (position, (_, value)) in write.rows.iter().enumerate() {
            for misfit in value.iter().flat_map(|value| self.stored_misfits(value, declared)) {
                let (row, part) = (self.row_name(write, position), misfit.pointer.strip_prefix('/'));
                match part {
                    Some(part) => objections.add(format_args!("{row}: `{part}` {}", misfit.message)),
                    None => objections.add(format_args!("{row} {}", misfit.message)),
                }
            }
        }
    }

    fn check_rules(self: &Arc<Self>, stored: &Stored, objections: &mut Objections) {
        let mut engine = Engine::new(Arc::clone(self));
        stored.states.iter().for_each(|state| engine.apply(&state.write));
        let mut counters = Counters::new(Arc::new(SystemClock::default()));
        engine.find_breaches(counters.caller(&Value::Null), |row, breach| {
            let rule = breach.constraint_id.map_or("a rule".into(), |id| format!("`{id}`"));
            let Some((state_id, row)) = row else {
                return objections.add(format_args!("the data breaks {rule}: {}", breach.message));
            };
            // Any other row is of an initial value, which is no fault of the data.
            if let Some(write) = stored.states.iter().map(|state| &state.write).find(|it| it.state_id == state_id) {
                let row = self.row_name(write, write.rows.partition_point(|(other, _)| *other < row));
                objections.add(format_args!("{row} breaks {rule}: {}", breach.message));
            }
        });
    }

    /// Such as `state_tasks/17 (field_task_id "t-18")`.
    fn row_name(&self, write: &StateWrite, position: usize) -> String {
        let (row, value) = &write.rows[position];
        let place = if *row == RowId::WHOLE { String::new() } else { format!("/{position}") };
        let identity = || {
            let entity = self.stored_state(write.state_id)?.value_type.core().entity()?;
            let field = self.entity(entity)?.1.identity_field_id?;
            Some(format!(" ({field} {:.100})", value.as_ref()?.get(field.as_str())?.canonical()))
        };
        format!("{}{place}{}", write.state_id, identity().unwrap_or_default())
    }
}
