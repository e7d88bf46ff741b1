//! The newest effects that this instance has taken up, each as it last stood.

use std::collections::VecDeque;

use crate::adapter::EffectRecord;

const LENGTH: usize = 1000;

#[derive(Default)]
pub(super) struct EffectLog {
    records: VecDeque<EffectRecord>,
    /// The number of the oldest record that is left.
    first_number: usize,
}

impl EffectLog {
    /// Returns the record's number.
    pub(super) fn push(&mut self, record: EffectRecord) -> usize {
        if self.records.len() == LENGTH {
            self.records.pop_front();
            self.first_number += 1;
        }
        self.records.push_back(record);
        self.first_number + self.records.len() - 1
    }

    /// Does nothing if the record with this number has made room for newer ones.
    pub(super) fn update(&mut self, number: usize, record: &EffectRecord) {
        let position = number.checked_sub(self.first_number);
        if let Some(logged) = position.and_then(|position| self.records.get_mut(position)) {
            logged.clone_from(record);
        }
    }

    /// Oldest first.
    pub(super) fn records(&self) -> impl Iterator<Item = &EffectRecord> {
        self.records.iter()
    }
}
