//! Which state is an entity's table, which read policy governs it, and which tables a query reads.
//!
//! An entity whose rows no state declares has a *hidden* table. That has no node, so the entity's
//! id stands for it.

use axiom_schema::Id;
use axiom_schema::graph::{Location, Node, NodeKind, Op, Query, Relationship};

use crate::db::Reader;
use crate::index::List;
use crate::signature::Signature;
use crate::walk::Ids;

/// The authorization policy that an action or a query names.
pub(crate) fn authorization_policy_of(node: &Node) -> Option<Id> {
    let of_query = || node.as_query()?.authorization_policy;
    node.as_action().and_then(|action| action.authorization_policy).or_else(of_query)
}

impl<'db> Reader<'db> {
    /// The state that is declared to be the entity's table.
    pub fn table_of(&self, entity_id: Id) -> Option<Id> {
        self.first(List::TablesOf(entity_id))
    }

    /// The entity's declared table, or the entity itself for a hidden one.
    pub fn rows_of(&self, entity_id: Id) -> Id {
        self.table_of(entity_id).unwrap_or(entity_id)
    }

    pub(crate) fn has_hidden_table(&self, entity_id: Id) -> bool {
        self.any(List::UsingRowsOf(entity_id)) && self.table_of(entity_id).is_none()
    }

    /// The inverse of [`Self::rows_of`]. `None` if the id stands for no table.
    pub(crate) fn entity_of_table(&self, id: Id) -> Option<Id> {
        match self.signature(id)? {
            Signature::State(state) => state.table_entity.filter(|it| self.rows_of(*it) == id),
            Signature::Entity { .. } => self.has_hidden_table(id).then_some(id),
            _ => None,
        }
    }

    pub fn read_policy_of(&self, entity_id: Id) -> Option<Id> {
        self.first(List::ReadPoliciesOf(entity_id))
    }

    /// The read policy that the query names, or else that of its source.
    pub(crate) fn read_policy_for(&self, query: &Query) -> Option<Id> {
        match query.read_policy_id {
            Some(id) => (self.kind(id) == Some(NodeKind::ReadPolicy)).then_some(id),
            None => self.read_policy_of(query.source),
        }
    }

    pub(crate) fn relationship(&self, id: Id) -> Option<&'db Relationship> {
        if let Signature::Relationship(link) = self.signature(id)? { Some(link) } else { None }
    }

    /// The query's source, then the target of each relationship that it uses.
    pub(crate) fn entities_of(&self, query: &Query) -> Ids {
        let mut entities = Ids::from_iter([query.source]);
        for used in &query.relationships {
            entities.extend(self.relationship(used.relationship_id).map(|link| link.to.entity_id));
        }
        entities
    }

    /// The state that a location lies in, or the entity for a row of a hidden table.
    pub(crate) fn holder_of(&self, location: &Location) -> Option<Id> {
        match location.record_entity() {
            Some(entity_id) => Some(self.rows_of(*entity_id)),
            None => location.root().copied(),
        }
    }

    /// What the operation writes itself: states, and the entities of hidden tables.
    pub(crate) fn written_by(&self, op: &Op) -> Vec<Id> {
        let target = op.target().and_then(|target| self.holder_of(target));
        let declared = op.written_states().skip(usize::from(target.is_some()));
        target.into_iter().chain(declared.copied()).collect()
    }
}
