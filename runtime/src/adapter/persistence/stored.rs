//! What the contents of a store say about themselves, and whether they suit an application.

use std::sync::Arc;

use axiom_engine::{StoredData, StoredDataReports};
use smol_str::SmolStr;

use super::Stored;
use crate::adapter::{EffectRecord, Entry, EntryKey, Fact, Profile, SealText, Table};
use crate::clock::{ClockDraws, SystemClock};
use crate::{Program, StateWrite, StoredDataReport};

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
        for effect in self.entries.iter().filter_map(|(_, entry)| entry.effect()) {
            if !effect.is_finished() && !can_carry_out(program, effect) {
                let (id, operation) = (&effect.id, effect.operation_id);
                refused.add(format_args!(
                    "the unfinished effect {id} needs `{operation}`, which the graph lacks"
                ));
            }
        }
        if refused.count == 0 { Ok(tolerated) } else { Err(refused) }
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

impl Profile {
    /// `None` for a new store, and for one of format 1.
    pub fn of(stored: &Stored) -> Option<&Self> {
        stored.entries.iter().find_map(|(_, entry)| match &entry.fact {
            Fact::Profile(profile) => Some(&**profile),
            _ => None,
        })
    }
}
