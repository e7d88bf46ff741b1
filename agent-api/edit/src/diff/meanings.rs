//! Whether a part of the new graph means what a part of the old one did, in spite of renames.

use axiom_analysis::index::{Index, List};
use axiom_analysis::walk::{Ids, closure};
use axiom_schema::graph::{Kind, Node};
use axiom_schema::{Id, Role};
use axiom_syntax::graph::Graph;

use super::successors::Successors;
use super::wording::Wording;

pub(super) struct Meanings<'a> {
    successors: &'a Successors,
    /// The named expressions, derived states and queries that may give another value.
    altered: Ids,
}

/// What the node's value is computed by.
fn definition(node: &Node) -> Option<Wording> {
    match node.as_query() {
        Some(query) => {
            // The binders come first, so that every clause is read with them.
            let mut wording = Wording::default();
            wording.add_name(query.row_scope_id, Role::Binder);
            wording.add(&query.relationships);
            wording.add(query);
            Some(wording)
        }
        None => node.facts().formula.map(Wording::of),
    }
}

impl<'a> Meanings<'a> {
    /// `changed` has the nodes of the new graph that were added or may mean something else.
    pub(super) fn new(old: &Graph, new: &Index, successors: &'a Successors, changed: &Ids) -> Self {
        let mut meanings = Self { successors, altered: Ids::default() };
        let mut rewritten = Vec::new();
        for &id in changed {
            let Some(before) = old.node(successors.predecessor(id)) else { continue };
            let Some(after) = new.node(id) else { continue };
            match (definition(before), definition(after)) {
                (None, None) => {}
                (Some(before), Some(after)) if meanings.is_same(&before, &after) => {}
                _ => rewritten.push(id),
            }
        }
        meanings.altered = closure(rewritten, |id| {
            let users = new.nodes_on(List::Mentioning(id));
            users.filter(|user| user.facts().formula.is_some()).map(|user| user.key())
        });
        meanings
    }

    pub(super) fn is_same(&self, old: &Wording, new: &Wording) -> bool {
        old.is_like(new, |old, new| self.successors.is_kept(old, new))
            && !new.free_names().any(|id| self.altered.contains(&id))
    }

    /// The nodes that mention something whose value may differ, though their own text need not.
    pub(super) fn users(&self, index: &Index) -> Vec<Id> {
        self.altered.iter().flat_map(|id| index.list(List::Mentioning(*id))).collect()
    }
}
