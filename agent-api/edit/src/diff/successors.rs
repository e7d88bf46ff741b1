//! Which added node took the place of a removed one. Without this, giving a node a new id would
//! hide that it also lost a rule.

use axiom_schema::graph::{Field, Kind, Node};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::{Graph, NodeChange};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use super::Change;
use super::migrated::Migrated;
use super::wording::Wording;

type Nodes<'a> = FxHashMap<&'static str, (Id, &'a Value)>;

#[derive(Default)]
pub(super) struct Successors {
    nodes: FxHashMap<Id, Id>,
    /// `nodes`, the other way round.
    predecessors: FxHashMap<Id, Id>,
    fields: FxHashMap<FieldId, FieldId>,
    /// The old and the new name of each renamed parameter and aggregate.
    members: FxHashSet<(Id, Id)>,
}

impl Successors {
    /// A successor is recognised by mentions of the old id that became mentions of the new one.
    /// Failing that it is the one added node with the same content, and then the one with the same
    /// name.
    pub(super) fn among(changes: &[Change]) -> Self {
        let whole = || changes.iter().filter(|change| change.pointer.is_empty());
        let entry = |id: Option<Id>, node| id.zip(node).map(|(id, node)| (id.as_str(), (id, node)));
        let removed: Nodes = whole()
            .filter(|it| it.after.is_none())
            .filter_map(|it| entry(it.node_id, it.before.as_ref()))
            .collect();
        let added: Nodes = whole()
            .filter(|it| it.before.is_none())
            .filter_map(|it| entry(it.node_id, it.after.as_ref()))
            .collect();
        let mut found = FxHashMap::default();
        if removed.is_empty() || added.is_empty() {
            return Self::default();
        }

        let turned = changes.iter().filter_map(|change| {
            removed
                .get(change.before.as_ref()?.as_str()?)
                .zip(added.get(change.after.as_ref()?.as_str()?))
        });
        for ((old, _), (new, _)) in turned.filter(|((_, old), (_, new))| old["kind"] == new["kind"])
        {
            found.entry(*old).or_insert(*new);
        }
        for sign in [content, name] {
            // A sign that two added nodes share points at neither.
            let mut bearers = FxHashMap::<String, Option<Id>>::default();
            for (sign, id) in added.values().filter_map(|(id, node)| Some((sign(node)?, *id))) {
                bearers.entry(sign).and_modify(|bearer| *bearer = None).or_insert(Some(id));
            }
            for (old, new) in removed
                .values()
                .filter_map(|(id, node)| Some((*id, (*bearers.get(&sign(node)?)?)?)))
            {
                found.entry(old).or_insert(new);
            }
        }
        // Of two nodes with one successor, the first in the document counts.
        let mut predecessors = FxHashMap::default();
        for old in whole().filter_map(|change| change.node_id) {
            if let Some(new) = found.get(&old) {
                predecessors.entry(*new).or_insert(old);
            }
        }
        Self { nodes: found, predecessors, ..Self::default() }
    }

    /// A rename that a migration declares is no guess, so it overrules one.
    pub(super) fn with_declared(mut self, migrated: &Migrated, old: &Graph, new: &Graph) -> Self {
        for change in migrated.changes() {
            let Some((from, _)) = change.renaming() else { continue };
            let to = migrated.new_id(from);
            if from == to {
                continue;
            }
            if change.entity_id().is_some() {
                self.fields.insert(FieldId(from), FieldId(to));
            } else if old.node(from).is_some() && new.node(to).is_some() {
                self.nodes.retain(|_, successor| *successor != to);
                self.predecessors.retain(|_, predecessor| *predecessor != from);
                self.nodes.insert(from, to);
                self.predecessors.insert(to, from);
            } else {
                self.members.insert((from, to));
            }
        }
        self
    }

    /// A node that was renamed along with what it mentions is recognised by the rest of its logic.
    pub(super) fn with_lookalikes(mut self, changes: &[NodeChange]) -> Self {
        let (mut removed, mut added) = (Vec::new(), Vec::new());
        for change in changes {
            match (change.before, change.after) {
                (Some(old), None) if !self.nodes.contains_key(&change.id) => {
                    removed.push(&old.node)
                }
                (None, Some(new)) if !self.predecessors.contains_key(&change.id) => {
                    added.push(&new.node);
                }
                _ => {}
            }
        }
        if removed.is_empty() || added.is_empty() {
            return self;
        }
        let mut alike = FxHashMap::<String, [Vec<Id>; 2]>::default();
        for (side, nodes) in [removed, added].into_iter().enumerate() {
            for node in nodes {
                if let Some(logic) = logic(node) {
                    alike.entry(logic).or_default()[side].push(node.key());
                }
            }
        }
        for [old, new] in alike.values() {
            if let ([old], [new]) = (&old[..], &new[..]) {
                self.nodes.insert(*old, *new);
                self.predecessors.insert(*new, *old);
            }
        }
        self
    }

    pub(super) fn with_members(mut self, changes: &[NodeChange], new: &Graph) -> Self {
        for change in changes {
            let Some((old, new)) = change.before.zip(new.node(self.of(change.id))) else {
                continue;
            };
            let (before, after) = (member_names(&old.node), member_names(new));
            for (old, new) in before.iter().zip(&after) {
                if !after.contains(old) && !before.contains(new) {
                    self.members.insert((*old, *new));
                }
            }
        }
        self.with_fields(changes, new)
    }

    /// A field's successor stands in its place, and differs from it only by an id that is new to
    /// the entity.
    fn with_fields(mut self, changes: &[NodeChange], new: &Graph) -> Self {
        for change in changes {
            let old = change.before.and_then(|placed| placed.node.as_entity());
            let new = new.node(self.of(change.id)).and_then(|node| node.as_entity());
            let Some((old, new)) = old.zip(new) else { continue };
            for (before, after) in old.fields.iter().zip(&new.fields) {
                if before.id != after.id
                    && new.field(before.id).is_none()
                    && old.field(after.id).is_none()
                    && *after == (Field { id: after.id, unique: after.unique, ..before.clone() })
                {
                    self.fields.entry(before.id).or_insert(after.id);
                }
            }
        }
        self
    }

    /// The id that a node has in the new graph: its own, unless another took its place.
    pub(super) fn of(&self, id: Id) -> Id {
        self.nodes.get(&id).copied().unwrap_or(id)
    }

    pub(super) fn of_field(&self, id: FieldId) -> FieldId {
        self.fields.get(&id).copied().unwrap_or(id)
    }

    /// Whether an id of the old graph and one of the new stand for the same thing, of any sort.
    pub(super) fn is_kept(&self, old: Id, new: Id) -> bool {
        old == new
            || self.of(old) == new
            || self.of_field(FieldId(old)).0 == new
            || self.members.contains(&(old, new))
    }

    /// The id that a node of the new graph had in the old one.
    pub(super) fn predecessor(&self, id: Id) -> Id {
        self.predecessors.get(&id).copied().unwrap_or(id)
    }
}

/// The ids of a node's parameters, and then the names of its aggregates or its bindings.
fn member_names(node: &Node) -> Vec<Id> {
    let aggregates = node.as_query().into_iter().flat_map(|query| &query.aggregate);
    let totals = aggregates.filter_map(|aggregate| Some(aggregate.r#as?.0));
    let bindings = node.as_workflow().into_iter().flat_map(|workflow| workflow.bindings.iter());
    let parameters = node.parameters().iter().map(|parameter| parameter.id);
    parameters.chain(totals).chain(bindings.map(|binding| binding.id)).collect()
}

/// An action, a trigger, a query, a workflow or a formula, without its ids.
fn logic(node: &Node) -> Option<String> {
    let wording = (node.as_action().map(Wording::of))
        .or_else(|| node.as_trigger().map(Wording::of))
        .or_else(|| node.as_query().map(Wording::of))
        .or_else(|| node.as_workflow().map(Wording::of))
        .or_else(|| node.facts().formula.map(Wording::of))?;
    Some(format!("{} {}", node.kind(), wording.skeleton))
}

fn content(node: &Value) -> Option<String> {
    let members =
        node.as_object()?.iter().filter(|(key, _)| !matches!(key.as_str(), "id" | "name"));
    let mut content: Value = members.map(|(key, value)| (key.clone(), value.clone())).collect();
    content.sort_all_objects();
    Some(content.to_string())
}

fn name(node: &Value) -> Option<String> {
    Some(format!("{} {}", node["kind"], node.get("name")?.as_str()?))
}
