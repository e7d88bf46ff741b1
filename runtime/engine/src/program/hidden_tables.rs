//! The tables that no state declares.

use axiom_schema::graph::{Authority, NodeKind, State, Type};
use axiom_schema::ir::{ServerIr, StateNode};
use axiom_schema::{Id, reserved};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

/// Appends a state for each entity that needs a table and has none.
pub(super) fn add_to(ir: &mut ServerIr) {
    let mut named = IndexSet::new();
    named.extend(ir.queries.iter().map(|query| query.source));
    named.extend(ir.relationships.iter().flat_map(|it| [it.from.entity_id, it.to.entity_id]));
    named.extend(ir.actions.values().flat_map(|action| action.record_entities()));
    let declared: FxHashSet<Id> = ir.states.iter().filter_map(|it| it.table_entity()).collect();
    let entities: FxHashSet<Id> = ir.entities.iter().map(|entity| entity.id).collect();

    for entity_id in named {
        if entities.contains(&entity_id) && !declared.contains(&entity_id) {
            ir.states.push(table_of(entity_id));
        }
    }
}

fn table_of(entity_id: Id) -> StateNode {
    let def = State {
        value_type: Type::collection_of(Type::Entity { entity_id }),
        initial_value: None,
        derivation: None,
        draft: false,
        ephemeral: false,
        authority: Some(Authority::Server),
        server_only: true,
        table: false,
        persistence: None,
    };
    let id = Id::new(&format!("{}{entity_id}", reserved::HIDDEN_TABLE_PREFIX));
    StateNode { id, kind: Some(NodeKind::State), name: None, metadata: None, def }
}
