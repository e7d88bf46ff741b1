//! Who may reach each action, state and store, and what that lets them write or learn.

use std::ops::Not;

use axiom_schema::Id;
use axiom_schema::graph::{Def, EdgeKind, Expr, NodeKind, State, Storage};
use axiom_syntax::graph::a_kind;
use schemars::JsonSchema;
use serde::Serialize;

use super::QueryContext;
use super::reach::{effect_of, sets_work_off, table_query_of};
use super::search::Page;
use super::table_access::{AuthorizationPolicyAccess, QueryAccess, TableAccess};
use super::ways::{Way, Ways};
use crate::error::QueryError;
use crate::index::List;
use crate::walk::{Ids, closure, has_expression};

/// One page of the server's actions, states, stores, tables, queries and workflows, with the ways
/// to each.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct AccessMatrix {
    actions: Vec<Row<ActionAccess>>,
    states: Vec<Row<StateAccess>>,
    storages: Vec<Row<StorageAccess>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tables: Vec<Row<TableAccess>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    queries: Vec<Row<QueryAccess>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    workflows: Vec<Row<WorkflowAccess>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    authorization_policies: Vec<Row<AuthorizationPolicyAccess>>,
    /// The `cursor` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<Id>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "{T}Row")]
struct Row<T> {
    id: Id,
    #[serde(flatten)]
    access: T,
    /// Whether a limit has left some of its ways out.
    #[serde(default, skip_serializing_if = "Not::not")]
    ways_omitted: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ActionAccess {
    reached_by: Vec<Way>,
    /// The states and tables that it, or anything that it sets off, may write.
    writes: Vec<Id>,
    /// The queries that it may run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    queries: Vec<Id>,
    /// The `serverOnly` states that it reads, and so may give away.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    reveals: Vec<Id>,
    /// The integration effects that it may cause.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    effects: Vec<Id>,
    /// The stores that it may use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    storages: Vec<Id>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct WorkflowAccess {
    /// Its ways are those that start an instance, and those by which an event moves one on.
    #[serde(flatten)]
    access: ActionAccess,
    /// Who may inspect or cancel an instance. If null, only the caller who started it.
    instance_access_policy: Option<Id>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "visibility", rename_all = "kebab-case", rename_all_fields = "camelCase")]
enum Visibility {
    /// Sent to every client that may read state.
    Everyone {
        /// The `serverOnly` states that it is derived from.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        reveals: Vec<Id>,
    },
    /// Never sent to a client.
    ServerOnly {
        read_by: Vec<Way>,
        /// The states that are derived from it and are sent to clients.
        revealed_by: Vec<Id>,
    },
    /// Each client has its own.
    Client,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct StateAccess {
    #[serde(flatten)]
    visibility: Visibility,
    written_by: Vec<Way>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct StorageAccess {
    read_by: Vec<Way>,
    uploaded_by: Vec<Way>,
    used_by: Vec<Way>,
}

impl QueryContext<'_> {
    pub(super) fn access_matrix(
        &self,
        only: Option<Id>,
        limit: Option<u32>,
        cursor: Option<Id>,
    ) -> Result<AccessMatrix, QueryError> {
        let all = match only {
            Some(id) => self.edges.in_order([self.read.rows_of(id)]),
            None => {
                let mut all = Vec::from_iter(self.server_actions());
                all.extend(self.index.list(List::ServerStates));
                for kind in [
                    NodeKind::Storage,
                    NodeKind::Query,
                    NodeKind::Workflow,
                    NodeKind::AuthorizationPolicy,
                ] {
                    all.extend(self.index.list(List::Kind(kind)));
                }
                all.extend(self.hidden_tables());
                self.edges.in_order(all)
            }
        };
        let page = Page::of(self.index, &all, limit, cursor)?;
        let mut matrix = AccessMatrix { next_cursor: page.next_cursor, ..AccessMatrix::default() };
        for node in page.ids.iter().filter_map(|id| self.index.node(*id)) {
            let id = node.key();
            if let Some(entity_id) = self.read.entity_of_table(id) {
                matrix.tables.push(self.row(id, |ways| self.table_access(id, entity_id, ways)));
                continue;
            }
            match &node.def {
                Def::Query(query) => {
                    matrix.queries.push(self.row(id, |ways| self.query_access(id, query, ways)))
                }
                Def::AuthorizationPolicy(_) => matrix
                    .authorization_policies
                    .push(self.row(id, |_| self.authorization_policy_access(id))),
                Def::Action(_) => {
                    matrix.actions.push(self.row(id, |ways| self.action_access(id, ways)))
                }
                Def::Workflow(workflow) => {
                    matrix.workflows.push(self.row(id, |ways| WorkflowAccess {
                        access: self.action_access(id, ways),
                        instance_access_policy: workflow.instance_access_policy,
                    }))
                }
                Def::State(state) => {
                    matrix.states.push(self.row(id, |ways| self.state_access(id, state, ways)))
                }
                Def::Storage(storage) => matrix
                    .storages
                    .push(self.row(id, |ways| self.storage_access(id, storage, ways))),
                Def::Entity(_)
                | Def::Constraint(_)
                | Def::TransitionConstraint(_)
                | Def::Route(_)
                | Def::Expression(_)
                | Def::Integration
                | Def::IntegrationOperation(_)
                | Def::Event(_)
                | Def::Trigger(_)
                | Def::Subscription(_)
                | Def::Relationship(_)
                | Def::ReadPolicy(_)
                | Def::Ui(_)
                | Def::Migration(_)
                | Def::Unknown(_) => {
                    return Err(QueryError::Query(format!(
                        "`{id}` is {}, and the access matrix has rows for actions, states, \
                         stores, tables, queries, workflows and authorization policies; getReach \
                         tells what a subscription, event or trigger leads to",
                        a_kind(node.kind())
                    )));
                }
            }
        }
        Ok(matrix)
    }

    fn row<T>(&self, id: Id, fill: impl FnOnce(&mut Ways) -> T) -> Row<T> {
        let mut ways = Ways::new(self);
        Row { id, access: fill(&mut ways), ways_omitted: ways.is_cut }
    }

    fn action_access(&self, id: Id, ways: &mut Ways) -> ActionAccess {
        let reach = self.reach_from(id);
        let read = reach.ids().flat_map(|reader| {
            self.edges
                .targets(reader, &[EdgeKind::Reads])
                .filter(move |state| self.sees_all(reader, *state))
        });
        ActionAccess {
            reached_by: ways.to([id]),
            writes: self.touched(&reach, |op| self.read.written_by(op)).into_keys().collect(),
            queries: self.touched(&reach, table_query_of).into_keys().collect(),
            reveals: self.hidden_among(&self.with_origins(read)),
            effects: self.touched(&reach, effect_of).into_keys().collect(),
            storages: self.touched(&reach, |op| op.storage_id().copied()).into_keys().collect(),
        }
    }

    fn state_access(&self, id: Id, state: &State, ways: &mut Ways) -> StateAccess {
        let origins = self.with_origins([id]);
        let visibility = if !state.is_server() {
            Visibility::Client
        } else if state.is_observable() {
            Visibility::Everyone { reveals: self.hidden_among(&origins) }
        } else {
            let (read_by, revealed_by) = self.ways_to_learn(id, ways);
            Visibility::ServerOnly { read_by, revealed_by }
        };
        let writers = origins.into_iter().flat_map(|id| self.direct_writers(id));
        StateAccess { visibility, written_by: ways.to(Ids::from_iter(writers)) }
    }

    /// The ways to what reads a `serverOnly` state, and the observable states derived from it.
    pub(super) fn ways_to_learn(&self, id: Id, ways: &mut Ways) -> (Vec<Way>, Vec<Id>) {
        let derived = closure([id], |id| self.edges.sources(id, &[EdgeKind::DerivesFrom]));
        let mut readers = Ids::default();
        for &state in &derived {
            let found = self.edges.sources(state, &[EdgeKind::Reads]);
            readers.extend(found.filter(|reader| self.sees_all(*reader, state)));
        }
        // A trigger hands what it reads to its action, and a subscription to its provider.
        readers.retain(|id| {
            self.index
                .node(*id)
                .is_some_and(|node| sets_work_off(node) && node.as_event().is_none())
        });
        let is_observable = |id: &Id| self.state(*id).is_some_and(State::is_observable);
        (ways.to(readers), derived.into_iter().filter(is_observable).collect())
    }

    /// Whether a node with a `reads` edge sees all of that state. Selecting a row of a table to
    /// write makes such an edge too, but obeys the read policy.
    fn sees_all(&self, reader: Id, state: Id) -> bool {
        let reads = |expr: &Expr| match expr {
            Expr::Ref { target_id } => *target_id == state,
            Expr::ExpressionRef { expression_id, .. } => {
                self.edges.targets(*expression_id, &[EdgeKind::Reads]).any(|id| id == state)
            }
            _ => false,
        };
        self.read.entity_of_table(state).is_none()
            || self.index.node(reader).is_some_and(|node| has_expression(node, reads))
    }

    fn storage_access(&self, id: Id, storage: &Storage, ways: &mut Ways) -> StorageAccess {
        StorageAccess {
            read_by: ways.to_store(id, storage.read_authorization.as_ref()),
            uploaded_by: ways.to_store(id, storage.upload_authorization.as_ref()),
            used_by: ways.to(self.storage_users(id)),
        }
    }

    /// These states, and all that they are derived from.
    fn with_origins(&self, states: impl IntoIterator<Item = Id>) -> Ids {
        closure(states, |id| self.edges.targets(id, &[EdgeKind::DerivesFrom]))
    }

    fn hidden_among(&self, states: &Ids) -> Vec<Id> {
        states
            .iter()
            .copied()
            .filter(|id| self.state(*id).is_some_and(|state| state.server_only))
            .collect()
    }
}
