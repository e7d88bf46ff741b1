//! The schema of a graph, and its fingerprint.

use axiom_schema::evolution::{Projection, version_of};
use axiom_schema::graph::{Def, Type};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::Graph;
use rustc_hash::FxHashMap;
use serde_json::Value;

pub(crate) fn projection_of(graph: &Graph) -> Projection {
    let nodes = graph.nodes().map(|(_, node)| &***node);
    Projection::of_nodes(version_of(graph.header().schema_version), nodes)
}

/// Axiom hashes a primitive or an entity type as it is written, unknown keys included. The typed
/// `projection` has lost those, so they are taken from the text of the nodes.
pub(crate) fn fingerprint_of(graph: &Graph, projection: &Projection) -> String {
    let mut json = projection.to_json();
    let mut restore_at = |pointer: String, typed, written: Option<&Value>| {
        if let Some(projected) = json.pointer_mut(&pointer) {
            restore(typed, written, projected);
        }
    };
    for (position, entity) in projection.entities.iter().enumerate() {
        let written = written_types(graph, entity.id);
        for (at, field) in entity.fields.iter().enumerate() {
            let pointer = format!("/entities/{position}/fields/{at}/type");
            restore_at(pointer, &field.value_type, written.get(&Some(field.id)));
        }
    }
    for (position, state) in projection.states.iter().enumerate() {
        let pointer = format!("/states/{position}/type");
        restore_at(pointer, &state.value_type, written_types(graph, state.id).get(&None));
    }
    Projection::fingerprint_of(json)
}

/// The type of each field of an entity, or under `None` that of a state.
fn written_types(graph: &Graph, id: Id) -> FxHashMap<Option<FieldId>, Value> {
    let mut types = FxHashMap::default();
    let Some(node) = graph.node(id) else { return types };
    node.with_written(|node| match &node.typed().def {
        Def::Entity(entity) => {
            for field in node.members().items(&entity.fields) {
                let written = field.members().get(&field.typed().value_type);
                types.extend(written.map(|it| (Some(field.id), it.to_value())));
            }
        }
        Def::State(state) => {
            types.extend(node.members().get(&state.value_type).map(|it| (None, it.to_value())));
        }
        _ => {}
    });
    types
}

fn restore(typed: &Type, written: Option<&Value>, projected: &mut Value) {
    let Some(written) = written else { return };
    let mut descend = |inner, key| restore(inner, written.get(key), &mut projected[key]);
    match typed {
        Type::Collection { item_type } => descend(item_type, "itemType"),
        Type::Optional { value_type } => descend(value_type, "valueType"),
        Type::Group { key_type, item_type } => {
            descend(key_type, "keyType");
            descend(item_type, "itemType");
        }
        Type::Primitive { .. } | Type::Entity { .. } => projected.clone_from(written),
        Type::Enum { .. } | Type::Unknown(_) => {}
    }
}
