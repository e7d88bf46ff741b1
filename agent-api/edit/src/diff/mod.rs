//! What differs between two graphs, and which of the differences deserve a second look.

mod affected;
mod bypass;
mod callers;
mod changes;
mod clients;
mod exposure;
mod meanings;
mod migrated;
mod migrations;
mod outlets;
mod outside;
mod policies;
mod revelations;
mod risks;
mod spelling;
mod states;
mod successors;
mod tables;
mod types;
mod wording;
mod workflows;

use axiom_analysis::database::Database;
use axiom_analysis::index::{Index, List};
use axiom_analysis::walk::Ids;
use axiom_schema::graph::NodeKind;
use axiom_schema::{Id, with_stack};
use axiom_syntax::graph::{Graph, NodeChange};
use schemars::JsonSchema;
use serde::Serialize;

use crate::align::displaced;
use affected::Affected;
use meanings::Meanings;
use migrated::Migrated;
use successors::Successors;
use tables::OldTables;

pub use changes::{Change, ChangeKind};
pub use risks::{Risk, RiskCode};
pub(crate) use types::holds_all_of;

/// The difference between two graphs. Layout, key order and the spelling of numbers are no part of
/// it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Diff {
    /// Those outside the nodes, then those to old nodes in their order, then the added nodes, then
    /// the policies.
    pub changes: Vec<Change>,
    pub risks: Vec<Risk>,
    /// The triggers and routes that moved past others of their kind, which changes which comes
    /// first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reordered: Vec<Id>,
}

impl Diff {
    /// Neither graph need be valid. [`crate::Workspace::diff`] is quicker for a graph that is open.
    pub fn between(old: &Graph, new: &Graph) -> Self {
        Self::through(&mut Database::new(old), old, new)
    }

    pub(crate) fn through(database: &mut Database, old: &Graph, new: &Graph) -> Self {
        with_stack(|| {
            let mut nodes: Vec<_> = old.changes_to(new).collect();
            nodes.sort_by_key(|node| {
                (node.before.is_none(), node.before.or(node.after).map(|placed| placed.order))
            });
            let moved: Vec<_> = nodes.iter().filter_map(moved_kind).collect();
            let kinds = [NodeKind::Trigger, NodeKind::Route]
                .into_iter()
                .filter(|kind| moved.contains(kind));
            nodes.retain(|node| {
                !node.before.zip(node.after).is_some_and(|(old, new)| old.node.same_as(&new.node))
            });

            let changes = changes::all(old, new, &nodes);
            let migrated = Migrated::between(old, new, &nodes);
            let successors = Successors::among(&changes)
                .with_declared(&migrated, old, new)
                .with_lookalikes(&nodes)
                .with_members(&nodes, new);
            database.switch_to(old);
            let affected = Affected::by(&nodes, database.index());
            let tables =
                OldTables::concerned(&nodes, database.index(), new, &affected, &successors);
            let orders: Vec<_> =
                kinds.map(|kind| (kind, in_both(database.index(), kind, new))).collect();
            database.switch_to(new);
            let reordered = orders
                .iter()
                .flat_map(|(kind, ids)| displaced(ids, &in_both(database.index(), *kind, old)));
            let mut changed: Ids = affected.nodes.iter().map(|id| successors.of(*id)).collect();
            changed.extend(nodes.iter().map(|node| node.id));
            let risks =
                risks::all(old, database.index(), &affected, &successors, &migrated, |finder| {
                    finder.tables_and_queries(database.index(), &tables, &changed);
                    let meanings = Meanings::new(old, database.index(), &successors, &changed);
                    changed.extend(meanings.users(database.index()));
                    finder.bypasses(database.index(), &meanings, &changed);
                    finder.revelations(database.index(), &meanings, &changed);
                    finder.workflow_access(database.index(), &meanings, &changed);
                });
            Self { changes, risks, reordered: reordered.collect() }
        })
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.reordered.is_empty()
    }
}

fn moved_kind(node: &NodeChange) -> Option<NodeKind> {
    node.before
        .zip(node.after)
        .filter(|(old, new)| old.order != new.order)
        .map(|(_, new)| new.node.kind())
}

fn in_both(index: &Index, kind: NodeKind, other: &Graph) -> Vec<Id> {
    index
        .list(List::Kind(kind))
        .filter(|id| other.node(*id).is_some_and(|node| node.kind() == kind))
        .collect()
}
