//! Which added node took the place of a removed one. Without this, giving a node a new id would
//! hide that it also lost a rule.

use axiom_schema::Id;
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::Change;

type Nodes<'a> = FxHashMap<&'static str, (Id, &'a Value)>;

pub(super) struct Successors(FxHashMap<Id, Id>);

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
            return Self(found);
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
        Self(found)
    }

    /// The id that a node has in the new graph: its own, unless another took its place.
    pub(super) fn of(&self, id: Id) -> Id {
        self.0.get(&id).copied().unwrap_or(id)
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
