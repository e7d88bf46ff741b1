//! What the contents of a store say about themselves, and whether they suit an application.

use std::collections::HashSet;
use std::sync::Arc;

use axiom_engine::{StoredData, StoredDataReports};
use axiom_schema::{Id, reserved, with_stack};
use smol_str::SmolStr;

use super::{RevisedState, Stored};
use crate::adapter::schema::Status;
use crate::adapter::{EffectRecord, Entry, EntryKey, Fact, Profile, SealText, Table};
use crate::clock::{ClockDraws, SystemClock};
use crate::{Program, StateWrite, StoredDataReport, Value};

fn seal_key() -> EntryKey {
    EntryKey { table: Table::Seal, scope: SmolStr::default(), key: SmolStr::default() }
}

impl Entry {
    /// The entry that holds a [seal](Program::seal).
    pub fn of_seal(seal: &str) -> (EntryKey, Self) {
        (seal_key(), Self { serial: 0, fact: Fact::Seal(SealText(seal.into())) })
    }
}

impl Stored {
    /// The [seal](Program::seal) of the application that last accepted this data.
    pub fn seal(&self) -> Option<&str> {
        let key = seal_key();
        match &self.entries.iter().find(|(other, _)| *other == key)?.1.fact {
            Fact::Seal(text) => Some(&text.0),
            _ => None,
        }
    }

    /// Whether `program` can run on this data, and can finish its effects. Data that is taken comes
    /// with its odd rows: those that no action could write, but that an application may have
    /// committed in the past.
    pub fn judge(&self, program: &Arc<Program>) -> Result<StoredDataReport, StoredDataReport> {
        let mut draws = ClockDraws::new(Arc::new(SystemClock::default()));
        let StoredDataReports { tolerated, mut refused } = program.report_on(self, &mut draws);
        self.add_stranded_effects(program, &mut refused);
        if refused.count == 0 { Ok(tolerated) } else { Err(refused) }
    }

    pub(crate) fn add_stranded_effects(&self, program: &Program, refused: &mut StoredDataReport) {
        for effect in self.entries.iter().filter_map(|(_, entry)| entry.effect()) {
            if !effect.is_finished() && !can_carry_out(program, effect) {
                let (id, operation) = (&effect.id, effect.operation_id);
                refused.add(format_args!(
                    "the unfinished effect {id} needs `{operation}`, which the graph lacks"
                ));
            }
        }
    }

    /// Whether it holds anything that an application has put there, if only a seed.
    pub fn has_data(&self) -> bool {
        !self.states.is_empty() || self.entries.iter().any(|(key, _)| key.table.is_data())
    }

    /// Takes out the states that were retired, unless an instance of an older graph has written
    /// them since.
    pub fn drop_retired(&mut self) -> Vec<Id> {
        let retired = Profile::of(self).map(|it| it.retired_state_ids.clone()).unwrap_or_default();
        let is_retired = |state: &mut RevisedState| {
            state.revision == RevisedState::UNWRITTEN && retired.contains(&state.write.state_id)
        };
        self.states.extract_if(.., is_retired).map(|state| state.write.state_id).collect()
    }

    /// The seed of each state that a server stores and that this lacks.
    pub fn missing_seeds(&self, program: &Program) -> Vec<RevisedState> {
        let held: HashSet<_> = self.states.iter().map(|state| state.write.state_id).collect();
        let mut seeds = Vec::new();
        for state in &program.ir().states {
            if state.is_server()
                && !state.ephemeral
                && !held.contains(&state.id)
                && let Some(seed) = program.initial_value(state.id)
            {
                let write = StateWrite::whole(state.id, &seed);
                seeds.push(RevisedState { revision: RevisedState::UNWRITTEN, write });
            }
        }
        seeds
    }

    /// Visits the key of each reference to a file, with its state. They are found by their shape,
    /// since their entity may be gone.
    pub fn for_each_file<'a>(&'a self, mut visit: impl FnMut(Id, &'a str)) {
        fn within<'a>(value: &'a Value, found: &mut impl FnMut(&'a str)) {
            if let Some(key) = value.get(reserved::BLOB_KEY).and_then(Value::as_text) {
                found(key);
            } else if let Some(record) = value.as_record() {
                for (_, member) in record.iter() {
                    within(member, found);
                }
            } else if let Some(list) = value.as_list() {
                for member in list.iter() {
                    within(member, found);
                }
            }
        }
        with_stack(|| {
            for RevisedState { write, .. } in &self.states {
                for value in write.rows.iter().filter_map(|(_, value)| value.as_ref()) {
                    within(value, &mut |key| visit(write.state_id, key));
                }
            }
        });
    }
}

impl StoredData for Stored {
    fn states(&self) -> impl Iterator<Item = &StateWrite> {
        self.states.iter().map(|state| &state.write)
    }

    fn seal(&self) -> Option<&str> {
        self.seal()
    }
}

fn can_carry_out(program: &Program, effect: &EffectRecord) -> bool {
    match &effect.storage {
        Some(target) => program.ir().storages.iter().any(|storage| storage.id == target.storage_id),
        None => program.operation(effect.operation_id).is_some(),
    }
}

impl Status {
    pub fn of(stored: &Stored) -> Self {
        let mut status = Self::default();
        for (key, entry) in stored.entries.iter().filter(|(key, _)| key.table == Table::Schema) {
            status.set(key, Some(&entry.fact));
        }
        status
    }
}

impl Profile {
    /// `None` for a new store, and for one of format 1.
    pub fn of(stored: &Stored) -> Option<&Self> {
        stored.entries.iter().find_map(|(_, entry)| match &entry.fact {
            Fact::Profile(profile) => Some(&**profile),
            _ => None,
        })
    }
}
