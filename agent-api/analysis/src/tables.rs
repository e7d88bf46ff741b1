//! Which state is an entity's table, which rules govern it, and how a query reads it.
//!
//! An entity whose rows no state declares has a *hidden* table. That has no node, so the entity's
//! id stands for it.

use axiom_engine::constant::{self, AccessRules};
use axiom_engine::{IndexPlan, Scan, Value, plan_indexes};
use axiom_schema::Id;
use axiom_schema::graph::{Expr, Location, Node, NodeKind, Op, Query, Relationship};
use serde_json::json;

use crate::db::Reader;
use crate::index::List;
use crate::signature::Signature;
use crate::walk::Ids;

/// The values of `axiom_operation`.
pub(crate) const INVOKE_ACTION: &str = "action.invoke";
pub(crate) const READ_QUERY: &str = "query.read";
pub(crate) const START_WORKFLOW: &str = "workflow.start";
pub(crate) const USE_INSTANCE: [&str; 3] =
    ["workflow.cancel", "workflow.inspect", "workflow.history"];

/// Whether an `allow` lets a caller without a credential do this to the node `resource`.
pub(crate) fn allows_anonymous(
    allow: Option<&Expr>,
    operation: &str,
    resource: Option<(Id, NodeKind)>,
) -> bool {
    let rules = AccessRules { policy: Some(allow), authorization: None, definitions: Vec::new() };
    let resource = json!(resource.map(|(id, kind)| json!({"id": id, "kind": kind.as_str()})));
    constant::decision(rules, operation, &Value::Null, &(&resource).into()).is_allowed()
}

/// A word for programs, the reason for people, and what would mend it.
pub(crate) fn explain_scan(scan: Scan) -> (&'static str, &'static str, &'static str) {
    match scan {
        Scan::ReadPolicy => (
            "read-policy",
            "for some callers, its read policy compares no field of the row by equality",
            "In each branch of the read policy, test a field of the row with `==` or `one-of` \
             against a field of the caller or a constant.",
        ),
        Scan::Filter => (
            "filter",
            "no index narrows its filter",
            "Add a test of a field with `==` or `one-of` to the filter or the read policy, or \
             sort first by the field that the filter bounds.",
        ),
        Scan::Sort => (
            "sort",
            "a sort key reads more than the row, and nothing narrows the rows that are sorted",
            "Sort by the row alone, or narrow the rows by testing a field with `==`.",
        ),
    }
}

/// The authorization policy that an action or a query names.
pub fn authorization_policy_of(node: &Node) -> Option<Id> {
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

    /// Whether the entity has a read policy other than the literal `true`.
    pub(crate) fn hides_rows(&self, entity_id: Id) -> bool {
        let signature = self.read_policy_of(entity_id).and_then(|id| self.signature(id));
        matches!(signature, Some(Signature::ReadPolicy { shows_all: false, .. }))
    }

    pub(crate) fn allow_of(&self, authorization_policy: Id) -> Option<&'db Expr> {
        self.body(authorization_policy)?.as_authorization_policy()?.allow.as_ref()
    }

    /// Whether the authorization policy opens this action, query or workflow to a caller without a
    /// credential.
    pub(crate) fn admits_anonymous(&self, authorization_policy: Id, id: Id) -> bool {
        let kind = self.kind(id);
        let operation = match kind {
            Some(NodeKind::Query) => READ_QUERY,
            Some(NodeKind::Workflow) => START_WORKFLOW,
            _ => INVOKE_ACTION,
        };
        allows_anonymous(self.allow_of(authorization_policy), operation, kind.map(|it| (id, it)))
    }

    /// How the engine will find the query's rows. `None` if its source is no entity.
    pub(crate) fn index_plan(&self, query: &Query) -> Option<IndexPlan> {
        let source = self.body(query.source)?.as_entity()?;
        let policy = self.read_policy_for(query).and_then(|id| self.body(id)?.as_read_policy());
        Some(plan_indexes(query, source, policy))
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

    /// The entities of the tables that the operation writes itself.
    pub(crate) fn entities_written_by(&self, op: &Op) -> impl Iterator<Item = Id> {
        self.written_by(op).into_iter().filter_map(|id| self.entity_of_table(id))
    }

    /// Whether the rules check what is written to this location.
    pub(crate) fn is_canonical(&self, location: &Location) -> bool {
        let state = || location.root().and_then(|id| self.state(*id));
        location.record_entity().is_some() || state().is_some_and(|state| state.is_canonical)
    }
}
