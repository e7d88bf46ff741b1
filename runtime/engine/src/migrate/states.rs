//! The operations on all the rows of a stored state. Each row is replaced where it lies, so a table
//! is never held twice.

use std::fmt;

use axiom_schema::graph::Change;
use axiom_schema::{Id, with_stack};

use super::owners::Entity;
use super::{RewriteError, Rewriter, Step, Trace};
use crate::program::{hidden_table_entity, hidden_table_of};
use crate::rows::keeping_lists_apart;
use crate::{RowId, StateWrite, Value};

/// An operation has failed on a stored row.
#[derive(Clone, Debug, PartialEq)]
pub struct RowError {
    /// Its state, its position and its identity, as the store has them.
    pub row: String,
    pub error: RewriteError,
}

impl fmt::Display for RowError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", self.row, self.error)
    }
}

impl Step {
    /// What a stored state is called after this step, or `None` if the step deletes it.
    fn state_after(&self, id: Id) -> Option<Id> {
        let entity = hidden_table_entity(id);
        match self.op.change {
            Change::RemoveState { state_id } if state_id == id => None,
            Change::RemoveEntity { entity_id, .. } if Some(entity_id) == entity => None,
            Change::RenameId { from, to } if Some(from) == entity => Some(hidden_table_of(to)),
            _ => Some(self.renamed(id)),
        }
    }
}

impl Rewriter {
    /// What a stored state is called after all operations, or `None` if one deletes it.
    pub fn state_after(&self, id: Id) -> Option<Id> {
        self.steps.iter().try_fold(id, |id, step| step.state_after(id))
    }

    /// The entity of the target that owns a key of this record.
    pub fn entity_of(&self, record: &Value) -> Option<Id> {
        let mut keys = record.as_record()?.iter().map(|(key, _)| key);
        keys.find_map(|key| self.owners.field(key, self.steps.len())).map(|it| it.owner.last_id)
    }

    /// Applies all operations to the rows of a replacing write, and says whether any row changed.
    /// The write keeps its id. If an operation deletes the state, it is left with no rows.
    ///
    /// `on_row` is called for each row of each pass. There is one pass, and one more after each
    /// `transform-state` of this state. After an error the rows are of no use.
    pub fn state(
        &self,
        write: &mut StateWrite,
        trace: &mut Trace,
        mut on_row: impl FnMut(),
    ) -> Result<bool, RowError> {
        let (mut id, mut pass, mut is_changed) = (write.state_id, Vec::new(), false);
        for step in &self.steps {
            let Some(next_id) = step.state_after(id) else {
                for row in write.rows.drain(..).filter_map(|(_, row)| row) {
                    trace.note(step, &row, None);
                }
                return Ok(true);
            };
            pass.push((step, id));
            id = next_id;
        }
        let place = match hidden_table_entity(id) {
            Some(entity) => Some(Entity::in_target(entity)),
            None => self.target.state(id).and_then(|it| Entity::held_in_target(&it.value_type)),
        };
        let is_on_whole = |(step, id): &(&Step, Id)| match step.op.change {
            Change::TransformState { state_id, .. } => state_id == *id,
            _ => false,
        };
        with_stack(|| {
            for part in pass.split_inclusive(is_on_whole) {
                let on_whole = part.last().filter(|last| is_on_whole(last));
                let on_rows = &part[..part.len() - usize::from(on_whole.is_some())];
                is_changed |= self.rows(on_rows, write, place, trace, &mut on_row)?;
                let Some(&(step, id)) = on_whole else { continue };
                let changed = self.apply(step, &write.value(), Some(id), place, trace);
                let row = write.state_id.to_string();
                if let Some(value) = changed.map_err(|error| RowError { row, error })? {
                    (*write, is_changed) = (StateWrite::whole(write.state_id, &value), true);
                }
            }
            Ok(is_changed)
        })
    }

    fn rows(
        &self,
        steps: &[(&Step, Id)],
        write: &mut StateWrite,
        place: Option<Entity>,
        trace: &mut Trace,
        on_row: &mut impl FnMut(),
    ) -> Result<bool, RowError> {
        let mut is_changed = false;
        for (position, (row, held)) in write.rows.iter_mut().enumerate() {
            let Some(old) = held else { continue };
            let mut changed = None;
            for &(step, id) in steps {
                match self.apply(step, changed.as_ref().unwrap_or(old), Some(id), place, trace) {
                    Ok(new) => changed = new.or(changed),
                    Err(error) => {
                        let position = (*row != RowId::WHOLE).then_some(position);
                        let row = self.row_name(write.state_id, position, old, place);
                        return Err(RowError { row, error });
                    }
                }
            }
            if let Some(new) = changed {
                (*old, is_changed) = (keeping_lists_apart(*row, new), true);
            }
            on_row();
        }
        Ok(is_changed)
    }

    fn row_name(
        &self,
        state_id: Id,
        position: Option<usize>,
        row: &Value,
        place: Option<Entity>,
    ) -> String {
        let entity = place.and_then(|entity| self.target.entity(entity.last_id));
        let mut identity = entity.and_then(|entity| entity.identity_field_id);
        for step in self.steps.iter().rev() {
            if let Change::RenameField { from, to, .. } = step.op.change
                && identity == Some(to)
                && row.get(to.as_str()).is_none()
            {
                identity = Some(from);
            }
        }
        crate::rows::row_name(state_id, position, identity.map(|id| id.as_str()), Some(row))
    }
}
