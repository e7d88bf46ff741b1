//! Reverting a commit. A store may have run the commit's migration, and nothing here can tell.

use std::sync::Arc;

use axiom_analysis::database::Database;
use axiom_schema::Id;
use axiom_schema::graph::{Change, Def};
use axiom_syntax::graph::{Graph, StoredNode};

use super::companions::renamed_by;
use super::edit::Editor;
use super::record::Record;
use super::step::{Step, keeps_every_value};
use super::{ChangeSet, Draft, WorkspaceError};

impl ChangeSet {
    /// The migrations that it added.
    fn migrations(&self) -> Vec<&Arc<StoredNode>> {
        let mut added = Vec::new();
        for record in self.operations.records.iter() {
            match record {
                Record::AddNode { node, .. } if node.as_migration().is_some() => added.push(node),
                Record::RemoveNode { node, .. } => added.retain(|it| it.key() != node.key()),
                Record::UpdateNode { after, .. } => {
                    added
                        .iter_mut()
                        .filter(|it| it.key() == after.key())
                        .for_each(|it| *it = after);
                }
                _ => {}
            }
        }
        let raises_version = self.operations.records.iter().any(sets_version);
        added.retain(|_| raises_version);
        added
    }

    /// `graph` with this change undone, and what `migrate` is for its commit.
    ///
    /// A migration stays, and another one leads back, which is right whether or not it has run.
    /// Only `migrate: false` takes it away.
    pub(crate) fn undo(
        &self,
        graph: &Graph,
        mut migrate: Option<bool>,
        database: &mut Database,
    ) -> Result<(Draft, Option<bool>), WorkspaceError> {
        let mut staying = self.migrations();
        staying.retain(|_| migrate != Some(false));
        if !staying.is_empty() && migrate.is_none() {
            let mut operations =
                staying.iter().filter_map(|it| it.as_migration()).flat_map(|it| &it.operations);
            if let Some(op) = operations.find(|op| !keeps_every_value(op)) {
                return Err(WorkspaceError::IrreversibleStep(op.id));
            }
            migrate = Some(true);
        }
        let stays = |id: Id| staying.iter().any(|node| node.key() == id);
        let is_undone = |record: &&Record| match record {
            Record::AddNode { node, .. }
            | Record::RemoveNode { node, .. }
            | Record::UpdateNode { after: node, .. } => !stays(node.key()),
            _ => staying.is_empty() || !sets_version(record),
        };
        let records = self.operations.records.iter().rev().filter(is_undone);
        let mut draft =
            Draft::replay(graph, records.filter_map(Record::inverse), &self.operations.style)?;
        draft.steps = self.steps.iter().rev().filter_map(Step::inverse).collect();
        let removals = removals(graph, draft.graph(), &draft.steps);
        draft.steps.extend(removals.into_iter().map(Step::implied));
        draft.reverted = self.companions.clone();

        let mut editor = Editor::new(draft, database);
        editor
            .keep_transforms_valid(graph)
            .map_err(|it| WorkspaceError::Migration(it.to_string()))?;
        Ok((editor.draft, migrate))
    }
}

fn sets_version(record: &Record) -> bool {
    matches!(record, Record::SetProperty { key, .. } if key.as_str() == "schemaVersion")
}

/// The states and entities that the reverted change had added, in the order of the document.
fn removals(before: &Graph, after: &Graph, steps: &[Step]) -> Vec<Change> {
    let mut old: Vec<_> = before.changes_to(after).filter_map(|change| change.before).collect();
    old.sort_by_key(|placed| placed.order);
    let mut changes = Vec::new();
    for placed in old {
        let id = renamed_by(steps, placed.node.key());
        match &placed.node.def {
            _ if after.node(id).is_some() => {}
            Def::State(_) => changes.push(Change::RemoveState { state_id: id }),
            Def::Entity(entity) => {
                let fields = entity.fields.iter().map(|it| renamed_by(steps, it.id.0));
                let field_ids = fields.map(axiom_schema::FieldId).collect();
                changes.push(Change::RemoveEntity { entity_id: id, field_ids });
            }
            _ => {}
        }
    }
    changes
}
