//! The records of entities with transition constraints, by identity. Identities may repeat or be
//! missing.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use axiom_schema::times;
use smol_str::SmolStr;

use super::shared_map::SharedMap;
use crate::{Program, RowId, Value};

/// An entity's position, and the text of its identity field.
pub(crate) type Identity = (usize, SmolStr);
/// Where a record stands: its state, its row [in document order](RowId::in_document_order), and its
/// position among the records of that row.
type Place = (usize, (RowId, RowId), usize);

#[derive(Clone, Default)]
pub(crate) struct Identities {
    records: SharedMap<(Identity, Place), Value>,
    /// Covers every identity whose records are not all equal. To a transition constraint such
    /// records look changed by every action, since each is compared with the last.
    contested: BTreeSet<Identity>,
}

/// Visits the records in a row that transition constraints judge.
pub(crate) fn for_each_identified(
    program: &Program,
    row: (usize, RowId),
    value: &Value,
    mut visit: impl FnMut(Identity, &Value),
) {
    program.for_each_instance_in_row(row, value, |entity, record| {
        if !program.entities[entity].transition_constraints.is_empty()
            && let Some(field) = program.ir().entities[entity].identity_field_id
        {
            let text = record.field(field.as_str()).text_in(program.keys);
            visit((entity, times::comparable(&text).into_owned()), record);
        }
    });
}

fn all_places(identity: &Identity) -> RangeInclusive<(Identity, Place)> {
    (identity.clone(), (0, (RowId::WHOLE, RowId::WHOLE), 0))
        ..=(identity.clone(), (usize::MAX, (RowId::LAST, RowId::LAST), 0))
}

impl Identities {
    pub(crate) fn replace_row(
        &mut self,
        program: &Program,
        row: (usize, RowId),
        old: Option<&Value>,
        new: Option<&Value>,
    ) {
        for (value, is_new) in [(old, false), (new, true)] {
            let mut position = 0;
            for_each_identified(program, row, value.unwrap_or(&Value::Null), |identity, record| {
                let place = (row.0, row.1.in_document_order(), position);
                position += 1;
                if !is_new {
                    self.records.remove(&(identity, place));
                    return;
                }
                if self.last(&identity).is_some_and(|other| other != record) {
                    self.contested.insert(identity.clone());
                }
                self.records.insert((identity, place), record.clone());
            });
        }
    }

    pub(crate) fn last(&self, identity: &Identity) -> Option<&Value> {
        self.records.last_in(all_places(identity))
    }

    /// The rows that hold a record which differs from the last one of its identity.
    pub(crate) fn contested_rows(&mut self) -> BTreeSet<(usize, RowId)> {
        let mut rows = BTreeSet::new();
        self.contested.retain(|identity| {
            let last = self.records.last_in(all_places(identity));
            let records = self.records.range(all_places(identity));
            let mut differing = records.filter(|(_, record)| Some(*record) != last).peekable();
            let is_contested = differing.peek().is_some();
            for ((_, (state, (row, member), _)), _) in differing {
                rows.insert((*state, if member.is_member() { *member } else { *row }));
            }
            is_contested
        });
        rows
    }
}
