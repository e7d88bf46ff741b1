//! Which differences of a schema the steps of a migration speak of. This is Axiom's loose rule, for
//! its queries. Only a run over the data shows that the data will fit.

use super::{DiffEntry, DiffKind, SchemaDiff};
use crate::graph::{Change, MigrationOp};

#[derive(Debug, Default)]
pub struct Coverage<'a> {
    /// The entries that need a migration, and that no operation matches.
    pub uncovered: Vec<&'a DiffEntry>,
    /// The operations that match no entry.
    pub unmatched: Vec<&'a MigrationOp>,
}

impl<'a> Coverage<'a> {
    pub fn of(diff: &'a SchemaDiff, operations: &'a [MigrationOp]) -> Self {
        let is_uncovered =
            |entry: &&DiffEntry| !operations.iter().any(|op| matches(&op.change, entry));
        let is_unmatched =
            |op: &&MigrationOp| !diff.entries.iter().any(|entry| matches(&op.change, entry));
        Self {
            uncovered: diff.needs_migration.iter().filter(is_uncovered).collect(),
            unmatched: operations.iter().filter(is_unmatched).collect(),
        }
    }

    pub fn is_whole(&self) -> bool {
        self.uncovered.is_empty() && self.unmatched.is_empty()
    }
}

fn matches(change: &Change, entry: &DiffEntry) -> bool {
    use DiffKind::*;
    if change.is_addition() {
        return matches_addition(change, entry);
    }
    if let (Some(own), Some(other)) = (change.entity_id(), entry.entity_id)
        && own != other
    {
        return false;
    }
    match entry.field_id {
        Some(field) => change.field_ids().contains(&field),
        None => {
            (entry.entity_id.is_some() && change.entity_id().is_some())
                || matches!(
                    entry.kind,
                    EntityAdded
                        | EntityRemoved
                        | RelationshipAdded
                        | RelationshipRemoved
                        | RelationshipChanged
                        | StateTypeChanged
                        | StateKindChanged
                )
        }
    }
}

/// A kind that Axiom lacks matches the entries that name one of its ids. A rename thus also matches
/// a type, an identity or a relationship that differs by it.
fn matches_addition(change: &Change, entry: &DiffEntry) -> bool {
    let subject = entry.field_id.map(|field| field.0);
    let subject = subject.or(entry.entity_id).or(entry.state_id).or(entry.relationship_id);
    let Some(subject) = subject.or(entry.read_policy_id) else { return false };
    if let Some((from, to)) = change.renaming() {
        let quoted = serde_json::Value::from(from.as_str()).to_string();
        let was_named = |details: &serde_json::Value| details["from"].to_string().contains(&quoted);
        return subject == from || subject == to || entry.details.as_ref().is_some_and(was_named);
    }
    match change {
        Change::RenameEnumValue { holder_ids, .. } => holder_ids.contains(&subject),
        Change::TransformState { state_id, .. } | Change::RemoveState { state_id } => {
            *state_id == subject
        }
        _ => false,
    }
}
