//! The rows of the access matrix for tables, queries and authorization policies.

use axiom_schema::Id;
use axiom_schema::graph::{InvocationSource, Query};
use axiom_syntax::graph::StoredNode;
use schemars::JsonSchema;
use serde::Serialize;

use super::QueryContext;
use super::ways::{Way, Ways};
use crate::index::List;
use crate::tables::authorization_policy_of;
use crate::walk::{Ids, closure};

/// Which rows of a table each caller can read and write. Its `id` is the state's, or for a table
/// that no state declares the entity's.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct TableAccess {
    entity_id: Id,
    /// Null if it has none, and a caller who may run a query then gets every row.
    read_policy: Option<RowRule>,
    /// The queries that give a caller the rows which the read policy shows.
    queries: Vec<ExposingQuery>,
    /// The actions that write it, themselves or through `invoke`.
    writers: Vec<RowWriter>,
    /// The ways to the actions, triggers and subscriptions whose expressions see every row.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    read_whole_by: Vec<Way>,
    /// The states that are derived from it and are sent to clients.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    revealed_by: Vec<Id>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(inline)]
struct RowRule {
    id: Id,
    /// As compact text.
    predicate: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct ExposingQuery {
    query_id: Id,
    /// The relationships by which it joins this table.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    joined_by: Vec<Id>,
    reached_by: Vec<Way>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct RowWriter {
    action_id: Id,
    /// False if it writes only through `invoke`.
    direct: bool,
    guard: WriteGuard,
    reached_by: Vec<Way>,
}

/// Which rows an action can write.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum WriteGuard {
    /// Only those that the read policy shows to the caller.
    ReadPolicy,
    /// Any, since `bypassReadPolicy` lifts the read policy for some of its writes.
    Bypassed,
    /// Any, since a read policy guards only the writes to a declared table.
    HiddenTable,
    /// Any, since the table has no read policy.
    NoReadPolicy,
    /// Any, since no client's call leads to it, other than through a trigger.
    System,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct QueryAccess {
    reached_by: Vec<Way>,
    /// Whether a server lets a caller without a credential run it.
    admits_anonymous: bool,
    /// The tables that it reads, its source first.
    tables: Vec<Id>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(super) struct AuthorizationPolicyAccess {
    /// As compact text.
    allow: Option<String>,
    /// The actions, queries and workflows that name it.
    protects: Vec<Id>,
}

impl QueryContext<'_> {
    pub(super) fn table_access(&self, id: Id, entity_id: Id, ways: &mut Ways) -> TableAccess {
        let read_policy = self.read.read_policy_of(entity_id).and_then(|id| {
            let predicate = &self.index.node(id)?.as_read_policy()?.predicate;
            Some(RowRule { id, predicate: self.rule_text(id, predicate)? })
        });
        let mut queries = Vec::new();
        for query_id in self.edges.in_order(self.edges.queries_reading(entity_id)) {
            let uses = self.query(query_id).into_iter().flat_map(|query| &query.relationships);
            let leads_here = |id: &Id| {
                self.read.relationship(*id).is_some_and(|it| it.to.entity_id == entity_id)
            };
            let joined_by = uses.map(|used| used.relationship_id).filter(leads_here).collect();
            queries.push(ExposingQuery { query_id, joined_by, reached_by: ways.to([query_id]) });
        }
        let guard = match read_policy {
            None => WriteGuard::NoReadPolicy,
            Some(_) if id == entity_id => WriteGuard::HiddenTable,
            Some(_) => WriteGuard::ReadPolicy,
        };
        let writers = self.row_writers(id, guard, ways);
        let (read_whole_by, revealed_by) =
            if id == entity_id { Default::default() } else { self.ways_to_learn(id, ways) };
        TableAccess { entity_id, read_policy, queries, writers, read_whole_by, revealed_by }
    }

    /// `usual` is what holds for a client's call that bypasses nothing.
    fn row_writers(&self, table: Id, usual: WriteGuard, ways: &mut Ways) -> Vec<RowWriter> {
        let mut direct = self.direct_writers(table);
        direct.retain(|id| self.action(*id).is_some());
        let all = self.with_callers(direct.iter().copied());
        let with_callees = |ids: Vec<Id>| -> Ids {
            closure(ids, |id| self.callees(id).filter(|callee| all.contains(callee)))
        };
        // A step of a workflow that a client has started is guarded as that client's own call is.
        let is_open = |id: &Id| {
            let mut workflows = self.index.list(List::WorkflowsRunning(*id));
            self.action(*id).is_some_and(|it| it.allows(InvocationSource::Client))
                || workflows.any(|workflow| self.read.runs_for_client(workflow))
        };
        let bypasses = |id: &Id| self.action(*id).is_some_and(|it| it.bypass_read_policy);
        let of_clients = with_callees(all.iter().copied().filter(is_open).collect());
        let above_bypass = self.with_callers(all.iter().copied().filter(bypasses));
        let below_bypass = with_callees(of_clients.iter().copied().filter(bypasses).collect());

        let mut writers = Vec::new();
        for action_id in self.edges.in_order(all.iter().copied()) {
            // An action that clients may call is judged as that call. Its callers have entries of
            // their own.
            let is_bypassed = above_bypass.contains(&action_id)
                || (!is_open(&action_id) && below_bypass.contains(&action_id));
            let guard = match usual {
                _ if !of_clients.contains(&action_id) => WriteGuard::System,
                WriteGuard::ReadPolicy if is_bypassed => WriteGuard::Bypassed,
                usual => usual,
            };
            let (direct, reached_by) = (direct.contains(&action_id), ways.to([action_id]));
            writers.push(RowWriter { action_id, direct, guard, reached_by });
        }
        writers
    }

    pub(super) fn query_access(&self, id: Id, query: &Query, ways: &mut Ways) -> QueryAccess {
        let entities = self.read.entities_of(query).into_iter();
        QueryAccess {
            reached_by: ways.to([id]),
            admits_anonymous: match query.authorization_policy {
                Some(policy) => self.read.admits_anonymous(policy, id),
                None => self.read.principal_entity_id().is_none(),
            },
            tables: entities.map(|entity| self.read.rows_of(entity)).collect(),
        }
    }

    pub(super) fn authorization_policy_access(&self, id: Id) -> AuthorizationPolicyAccess {
        let names_it = |node: &StoredNode| {
            authorization_policy_of(node) == Some(id)
                || node.as_workflow().is_some_and(|it| it.policy_ids().any(|named| *named == id))
        };
        AuthorizationPolicyAccess {
            allow: self.read.allow_of(id).and_then(|allow| self.rule_text(id, allow)),
            protects: self.mentioning(id, names_it).collect(),
        }
    }
}
