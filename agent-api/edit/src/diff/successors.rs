//! Which added node took the place of a removed one. Without this, giving a node a new id would
//! hide that it also lost a rule.

use axiom_schema::graph::Field;
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::{Graph, NodeChange};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::Change;

type Nodes<'a> = FxHashMap<&'static str, (Id, &'a Value)>;

#[derive(Default)]
pub(super) struct Successors {
    nodes: FxHashMap<Id, Id>,
    /// `nodes`, the other way round.
    predecessors: FxHashMap<Id, Id>,
    fields: FxHashMap<FieldId, FieldId>,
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
        Self { nodes: found, predecessors, fields: FxHashMap::default() }
    }

    /// A field's successor stands in its place, and differs from it only by an id that is new to
    /// the entity.
    pub(super) fn with_fields(mut self, changes: &[NodeChange], new: &Graph) -> Self {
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
                    self.fields.insert(before.id, after.id);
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

    /// The id that a node of the new graph had in the old one.
    pub(super) fn predecessor(&self, id: Id) -> Id {
        self.predecessors.get(&id).copied().unwrap_or(id)
    }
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
