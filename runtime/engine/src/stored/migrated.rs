//! Judging data that a migration has rewritten.

use std::sync::Arc;

use super::{StoredData, StoredDataReport, StoredDataReports};
use crate::migrate::Written;
use crate::{Draws, Program};

impl Program {
    /// All that a start would refuse in the data, which still bears the seal of its old
    /// application. What the migration has `written` counts as newly declared, so only an oddity
    /// that it has left alone is tolerated.
    pub fn refusals_of_migrated(
        self: &Arc<Self>,
        data: &impl StoredData,
        written: &Written,
        draws: &mut dyn Draws,
    ) -> StoredDataReport {
        // Without a seal nothing is known to be old, and an empty list of digests says just that.
        let mut changes = self.changes_since(data.seal().unwrap_or(" "));
        let mut rekeyed = Vec::new();
        for entity in &self.ir().entities {
            let is_rekeyed =
                entity.identity_field_id.is_some_and(|id| written.fields.contains(&id));
            if is_rekeyed || written.entities.contains(&entity.id) {
                rekeyed.push(entity.id);
            }
            let fields = entity.fields.iter().filter(|field| written.fields.contains(&field.id));
            if let Some(changes) = &mut changes {
                changes.fields.extend(fields.map(|field| (entity.id, field.id.0)));
                if written.reshaped.contains(&entity.id) {
                    changes.fields.insert((entity.id, entity.id));
                }
            }
        }
        if let Some(changes) = &mut changes {
            changes.states.extend(&written.states);
            changes.rekeyed = Some(rekeyed.iter().copied().collect());
        }
        let mut reports = StoredDataReports::default();
        self.judge_after(changes.as_ref(), data, draws, |tolerance, error| {
            self.describe(data, tolerance, error, &mut reports);
        });
        let mut refused = reports.refused;
        if refused.count > 0 {
            return refused;
        }
        for write in data.states() {
            let state = self.stored_state(write.state_id);
            let identity = state.and_then(|state| self.states[state].identity);
            let Some((_, field)) = identity.filter(|(entity, _)| rekeyed.contains(entity)) else {
                continue;
            };
            for (position, (_, row)) in write.rows.iter().enumerate() {
                if row.as_ref().is_some_and(|row| !row.is_null() && row.field(field).is_null()) {
                    let row = self.row_name(write, position);
                    refused.add(format_args!("{row} has no value for its identity `{field}`"));
                }
            }
        }
        refused
    }
}
