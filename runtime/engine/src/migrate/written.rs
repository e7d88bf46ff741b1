//! What the expressions of a migration write. Their results have no static type, so the data must
//! be checked there even if no declaration has changed.

use axiom_schema::graph::{Change, Expr};
use axiom_schema::{FieldId, Id};
use rustc_hash::FxHashSet;

use super::Rewriter;

/// Each id is the one in the target.
#[derive(Default)]
pub struct Written {
    pub(crate) states: FxHashSet<Id>,
    pub(crate) fields: FxHashSet<FieldId>,
    /// The entities whose records may have gained keys.
    pub(crate) reshaped: FxHashSet<Id>,
    /// The entities of which a collection has gained records.
    pub(crate) entities: FxHashSet<Id>,
}

impl Written {
    /// Notes that two collections of this entity have become one.
    pub fn merge_of(&mut self, entity_id: Id) {
        self.entities.insert(entity_id);
    }
}

impl Rewriter {
    pub fn written(&self) -> Written {
        let mut written = Written::default();
        for step in &self.steps {
            let change = &step.op.change;
            if let Change::RenameField { from, to, .. } = change
                && written.fields.remove(from)
            {
                written.fields.insert(*to);
            }
            let Some(expr) = change.transform() else { continue };
            written.fields.extend(change.field_ids());
            written.reshaped.extend(step.entity.map(|entity| entity.last_id));
            match (change, expr) {
                (Change::TransformRecord { .. }, Expr::Object { entries, .. }) => {
                    written.fields.extend(entries.iter().map(|entry| entry.field_id));
                }
                (Change::TransformState { state_id, .. }, _) => {
                    let later = &self.steps[step.position..];
                    let id = later.iter().fold(*state_id, |id, step| step.renamed(id));
                    written.states.insert(id);
                    let state = self.target.state(id);
                    written.entities.extend(state.and_then(|it| it.value_type.core().entity()));
                }
                _ => {}
            }
        }
        written
    }
}
