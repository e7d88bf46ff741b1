//! What actions reach and what reaches them: other actions, server state, integrations, stores and
//! events.

use axiom_schema::Id;
use axiom_schema::graph::{Action, EdgeKind, InvocationSource, Kind, NodeKind, Op, OperationMode};
use axiom_syntax::graph::StoredNode;
use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Serialize;

use super::QueryContext;
use super::parts::{FoundNode, Nodes};
use crate::edges::TooManyEdges;
use crate::index::List;
use crate::walk::{Ids, closure, post_order};

/// A server action, and what it writes.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ActionWrites {
    action: FoundNode,
    /// The stored server states that it writes, in the order of their first write.
    state_ids: Vec<Id>,
}

/// All that the application declares of the outside world.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ExternalDependencies {
    integrations: Nodes,
    /// The operations of the integrations.
    operations: Nodes,
    storages: Nodes,
}

/// Where outside data comes in.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ExternalEventSources {
    subscriptions: Nodes,
    /// The events that the subscriptions raise.
    events: Nodes,
    /// The integrations that they listen to.
    integrations: Nodes,
    storages: Nodes,
    /// The workflows that wait for one of the events.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    workflows: Nodes,
}

fn has_operation(node: &StoredNode, test: impl Fn(&Op) -> bool) -> bool {
    node.as_action().is_some_and(|action| action.all_operations().any(test))
}

impl<'db> QueryContext<'db> {
    pub(super) fn action(&self, id: Id) -> Option<&'db Action> {
        self.index.node(id)?.as_action()
    }

    pub(super) fn operations(&self, action: Id) -> impl Iterator<Item = &'db Op> + use<'db> {
        self.action(action).into_iter().flat_map(Action::all_operations)
    }

    pub(super) fn callees(&self, action: Id) -> impl Iterator<Item = Id> {
        self.of_kind(
            NodeKind::Action,
            self.action(action).into_iter().flat_map(Action::callees).copied(),
        )
    }

    fn callers(&self, id: Id) -> impl Iterator<Item = Id> {
        self.mentioning(id, move |node| {
            node.as_action().is_some_and(|def| def.callees().any(|to| *to == id))
        })
    }

    /// These nodes, and the actions that invoke one of them, however indirectly.
    pub(super) fn with_callers(&self, ids: impl IntoIterator<Item = Id>) -> Ids {
        closure(ids, |id| self.callers(id))
    }

    /// As [`Self::with_callers`], and also the workflows that run one and the actions that start
    /// those.
    pub(super) fn with_starters(&self, ids: impl IntoIterator<Item = Id>) -> Ids {
        closure(ids, |id| {
            let lists = [List::WorkflowsRunning(id), List::ActionsStarting(id)];
            self.callers(id).chain(lists.into_iter().flat_map(|list| self.index.list(list)))
        })
    }

    /// The actions among [`Self::with_starters`].
    pub(super) fn actions_leading_to(&self, ids: impl IntoIterator<Item = Id>) -> Ids {
        self.of_kind(NodeKind::Action, self.with_starters(ids)).collect()
    }

    /// What an action invokes or starts, or a workflow runs.
    fn followers(&self, id: Id) -> impl Iterator<Item = Id> {
        self.callees(id).chain(self.workflows_started_by(id)).chain(self.step_actions(id))
    }

    /// The actions with a `query` operation for this query.
    pub(super) fn actions_running(&self, query: Id) -> impl Iterator<Item = Id> {
        let runs = move |op: &Op| matches!(op, Op::Query { query_id, .. } if *query_id == query);
        self.mentioning(query, move |node| has_operation(node, runs))
    }

    /// The actions and inputs that write a state or a hidden table themselves.
    pub(super) fn direct_writers(&self, id: Id) -> Ids {
        let writes = |node: &StoredNode| {
            node.facts().binding.and_then(|at| self.read.holder_of(at)) == Some(id)
                || has_operation(node, |op| self.read.written_by(op).contains(&id))
        };
        let names = std::iter::once(id).chain(self.read.entity_of_table(id));
        names.flat_map(|name| self.mentioning(name, writes)).collect()
    }

    pub(super) fn is_system_only(&self, id: Id) -> bool {
        self.action(id).is_some_and(|def| {
            def.allows(InvocationSource::System) && !def.allows(InvocationSource::Client)
        })
    }

    pub(super) fn server_actions(&self) -> impl Iterator<Item = Id> {
        self.index
            .list(List::Kind(NodeKind::Action))
            .filter(|id| self.index.flow(*id).is_server_action)
    }

    pub(super) fn destructive_actions(&self) -> Ids {
        let destructive = self.index.nodes_of(NodeKind::Action).filter(|node| {
            node.as_action().is_some_and(|action| action.destructive)
                || has_operation(node, |op| matches!(op, Op::Remove { .. }))
        });
        self.actions_leading_to(destructive.map(|node| node.key()))
    }

    pub(super) fn actions_affecting_server_state(&self) -> Result<Vec<ActionWrites>, TooManyEdges> {
        let (mut written, mut pairs) = (FxHashMap::default(), 0);
        for action in post_order(self.server_actions(), |id| self.callees(id).collect()) {
            let states = self.server_states_written(action, &written);
            pairs += states.len();
            self.edges.check_count(pairs)?;
            written.insert(action, states);
        }
        let mut entries = Vec::new();
        for action in self.server_actions().filter_map(|id| self.index.node(id)) {
            let state_ids = written.remove(&action.key()).into_iter().flatten().collect();
            entries.push(ActionWrites { action: self.found(action), state_ids });
        }
        Ok(entries)
    }

    /// In the order of their first write. A callee that is not `known` yet lies on a cycle, and is
    /// walked.
    fn server_states_written(&self, action: Id, known: &FxHashMap<Id, Ids>) -> Ids {
        let is_writable = |id: &Id| {
            self.state(*id).is_some_and(|def| def.is_server() && def.derivation.is_none())
        };
        let (mut states, mut entered) = (Ids::default(), FxHashSet::from_iter([action]));
        let mut running = vec![self.operations(action)];
        while let Some(operations) = running.last_mut() {
            match operations.next() {
                Some(Op::Invoke { action_id, .. }) if entered.insert(*action_id) => {
                    match known.get(action_id) {
                        Some(written) => states.extend(written),
                        None => running.push(self.operations(*action_id)),
                    }
                }
                Some(op) => states.extend(self.read.written_by(op).into_iter().filter(is_writable)),
                None => _ = running.pop(),
            }
        }
        states
    }

    pub(super) fn operations_of(&self, integration: Option<Id>) -> Vec<Id> {
        let Some(id) = integration.filter(|id| !id.as_str().is_empty()) else {
            return self.index.list(List::Kind(NodeKind::IntegrationOperation)).collect();
        };
        self.mentioning(id, |node| {
            node.as_integration_operation().is_some_and(|def| def.integration_id == id)
        })
        .collect()
    }

    pub(super) fn actions_using_integration(&self, integration: Id) -> Ids {
        let operations = self.operations_of(Some(integration)).into_iter();
        let users =
            operations.flat_map(|operation| self.edges.sources(operation, &[EdgeKind::References]));
        self.actions_leading_to(self.of_kind(NodeKind::Action, users))
    }

    pub(super) fn actions_using_storage(&self, storage: Id) -> Ids {
        self.actions_leading_to(self.storage_users(storage))
    }

    pub(super) fn storage_users(&self, storage: Id) -> impl Iterator<Item = Id> {
        self.mentioning(storage, move |node| {
            has_operation(node, |op| op.storage_id() == Some(&storage))
        })
    }

    pub(super) fn effects_of(&self, action: Id) -> impl Iterator<Item = Id> {
        let actions = closure([action], |id| self.followers(id)).into_iter();
        actions.flat_map(|id| self.edges.targets(id, &[EdgeKind::References])).filter(|id| {
            let operation = self.index.node(*id).and_then(|node| node.as_integration_operation());
            operation.is_some_and(|operation| operation.mode == OperationMode::Effect)
        })
    }

    pub(super) fn triggered_by(&self, event: Id) -> impl Iterator<Item = Id> {
        let listeners = self.index.nodes_on(List::TriggersOn(event));
        let triggered = listeners.flat_map(|node| node.started_actions());
        self.of_kind(NodeKind::Action, triggered.chain(self.resumed_by(event)))
    }

    pub(super) fn triggered_events(&self) -> Nodes {
        self.matching(NodeKind::Event, |event| {
            self.read.any(List::TriggersOn(event.key()))
                || self.read.any(List::WorkflowsWaitingFor(event.key()))
        })
    }

    pub(super) fn triggers_for(&self, action: Id) -> Nodes {
        self.nodes(self.mentioning(action, |node| {
            node.as_trigger().is_some_and(|trigger| trigger.action_id == action)
        }))
    }

    pub(super) fn triggers_of_client_only_actions(&self) -> Nodes {
        self.matching(NodeKind::Trigger, |node| {
            let action = node.as_trigger().and_then(|trigger| self.action(trigger.action_id));
            action.is_some_and(|action| !action.allows(InvocationSource::System))
        })
    }

    pub(super) fn unauthorized_server_actions(&self) -> Nodes {
        let has_no_rule = |id: &Id| {
            self.action(*id)
                .is_some_and(|it| it.authorization.is_none() && it.authorization_policy.is_none())
        };
        self.nodes(self.server_actions().filter(has_no_rule))
    }

    pub(super) fn subscriptions_to(&self, integration: Id) -> Nodes {
        self.nodes(self.mentioning(integration, |node| {
            node.as_subscription().is_some_and(|feed| feed.integration_id == integration)
        }))
    }

    pub(super) fn storages_without_access_rules(&self) -> Nodes {
        self.matching(NodeKind::Storage, |node| {
            node.as_storage().is_some_and(|storage| {
                storage.read_authorization.is_none() && storage.upload_authorization.is_none()
            })
        })
    }

    pub(super) fn external_dependencies(&self) -> ExternalDependencies {
        ExternalDependencies {
            integrations: self.all(NodeKind::Integration),
            operations: self.all(NodeKind::IntegrationOperation),
            storages: self.all(NodeKind::Storage),
        }
    }

    pub(super) fn event_of(&self, subscription: Id) -> Option<FoundNode> {
        self.node_of(NodeKind::Event, self.index.node(subscription)?.as_subscription()?.event_id)
    }

    pub(super) fn reachable_from(&self, subscription: Id) -> Ids {
        let event = self.event_of(subscription).map(|event| event.node.key());
        let reached = closure(event, |id| {
            let outcomes = self.operations(id).filter_map(Op::outcome_events);
            let outcomes = outcomes.flat_map(|events| events.ids()).copied();
            self.followers(id).chain(outcomes).chain(self.triggered_by(id))
        });
        self.of_kind(NodeKind::Action, reached).collect()
    }

    pub(super) fn external_event_sources(&self) -> ExternalEventSources {
        let subscriptions = || {
            self.index.nodes_of(NodeKind::Subscription).filter_map(|node| node.as_subscription())
        };
        let events = self.of_kind(NodeKind::Event, subscriptions().map(|def| def.event_id));
        let integrations =
            self.of_kind(NodeKind::Integration, subscriptions().map(|def| def.integration_id));
        let waiting = subscriptions()
            .flat_map(|def| self.index.list(List::WorkflowsWaitingFor(def.event_id)));
        ExternalEventSources {
            subscriptions: self.all(NodeKind::Subscription),
            events: self.sorted(events),
            integrations: self.sorted(integrations),
            storages: self.all(NodeKind::Storage),
            workflows: self.sorted(waiting),
        }
    }
}
