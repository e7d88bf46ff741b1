//! The tables that no state declares.

use axiom_schema::graph::{Authority, NodeKind, State, Type};
use axiom_schema::ir::{ServerIr, StateNode};
use axiom_schema::{Id, reserved, with_stack};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::Program;

impl Program {
    /// The same application, with a place for the rows of each entity that has no table.
    pub fn with_a_table_for_each_entity(&self) -> Self {
        let mut ir = self.ir.clone();
        ir.states.truncate(self.names.declared_states);
        let lacking = self.ir.entities.iter().filter(|entity| self.table_of(entity.id).is_none());
        ir.states.extend(lacking.map(|entity| table_of(entity.id)));
        with_stack(|| Self::lower(ir, self.policies.clone(), self.digests.clone(), self.keys, true))
    }
}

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

/// The id of the table that an entity has if no state declares one.
pub fn hidden_table_of(entity_id: Id) -> Id {
    Id::new(&format!("{}{entity_id}", reserved::HIDDEN_TABLE_PREFIX))
}

/// The entity, if this is the id of a hidden table.
pub fn hidden_table_entity(state_id: Id) -> Option<Id> {
    state_id.as_str().strip_prefix(reserved::HIDDEN_TABLE_PREFIX).map(Id::new)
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
    let id = hidden_table_of(entity_id);
    StateNode { id, kind: Some(NodeKind::State), name: None, metadata: None, def }
}
