//! Two branches that each add a migration from one version.
//!
//! They are not renumbered: a store may have run either under its number, and the steps of the
//! later one may name what the earlier has renamed. The merged graph is invalid, and so a conflict.

use axiom_agent_api::{Branches, Graph};
use axiom_schema::Id;
use axiom_schema::graph::Migration;

fn migrations(graph: &Graph) -> Vec<(Id, &Migration)> {
    graph.nodes().filter_map(|(_, node)| Some((node.key(), node.as_migration()?))).collect()
}

/// What to do about each such pair.
pub(super) fn rivals(branches: Branches) -> Vec<String> {
    let is_new = |id: Id| branches.ancestors.iter().all(|base| base.node(id).is_none());
    let (ours, mut advice) = (migrations(branches.ours), Vec::new());
    for (their_id, theirs) in migrations(branches.theirs) {
        let is_rival = |(id, ours): &&(Id, &Migration)| {
            ours.source() == theirs.source() && is_new(*id) && (*id, *ours) != (their_id, theirs)
        };
        if let Some(((our_id, _), from)) = ours.iter().find(is_rival).zip(theirs.source())
            && is_new(their_id)
        {
            advice.push(format!(
                "both sides add a migration from schema {from}: `{our_id}` and `{their_id}`. Keep \
                 the one that a store may have run. Put the other after it, by raising its \
                 `fromSchema` and `toSchema` and the graph's `schemaVersion`; or drop the other \
                 branch's change, and apply it again with `migrate: true`"
            ));
        }
    }
    advice
}
