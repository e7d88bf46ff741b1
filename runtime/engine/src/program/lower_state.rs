//! From the IR's states to code.

use super::lower_expression::Lowering;
use super::{StateCode, key_of};

impl Lowering<'_> {
    /// `observable` is its place among the observable states.
    pub(super) fn state_code(&mut self, position: usize, observable: Option<usize>) -> StateCode {
        let (ir, names) = (self.ir, self.names);
        let state = &ir.states[position];
        let members =
            state.value_type.item().filter(|_| state.derivation.is_none() && !state.draft);
        let entity = members
            .and_then(|item| names.entities.get(&item.bare().entity()?))
            .map(|&at| &ir.entities[at]);
        let identity = entity.and_then(|entity| Some((entity.id, entity.identity_field_id?)));

        let mut unique = Vec::new();
        if let Some(entity) = entity {
            for field in entity.fields.iter().filter(|field| field.unique) {
                if Some(field.id) != entity.identity_field_id {
                    unique.push((
                        entity.id,
                        field.id,
                        self.index(position, Some(&key_of(field.id))),
                    ));
                }
            }
        }
        let read_policy = state.table_entity().and_then(|entity| ir.read_policy_of(entity));
        StateCode {
            derivation: state.derivation.as_ref().map(|derivation| self.root([], derivation)),
            is_volatile: !self.shortcuts.are_taken || self.purity.of_state(position).is_volatile(),
            observable,
            has_instances: state.is_canonical() && state.value_type.core().entity().is_some(),
            identity: identity.map(|(entity, field)| (entity, field.as_str())),
            identity_index: identity.and_then(|(_, it)| self.index(position, Some(&key_of(it)))),
            unique,
            is_table: state.table || position >= names.declared_states,
            write_guard: read_policy.map(|policy| self.predicate(policy)),
        }
    }
}
