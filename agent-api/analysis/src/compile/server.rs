//! The Server IR.

use std::sync::Arc;

use axiom_schema::Id;
use axiom_schema::evolution;
use axiom_schema::graph::{Def, Expr, NodeKind, Op, State};
use axiom_schema::ir::{self, Contract, ServerIr};
use axiom_syntax::graph::StoredNode;

use super::document::document;
use super::fingerprint::{fingerprint_of, projection_of};
use super::node::{CompiledNode, Form, by_id, fields_by_id};
use crate::database::Database;
use crate::index::Index;
use crate::timers::datetime_timers;
use crate::walk::{Ids, closure, definitions_in};

type Nodes<'a> = Vec<&'a Arc<StoredNode>>;

document! {
    /// Serializes to what [`ServerIr`] decodes, and keeps the nodes' unknown keys. A deployment's
    /// plan hashes this JSON, so its keys and their order must not change.
    struct ServerDocument for ServerIr {
        contract: &'static str,
        id: String,
        name: String,
        version: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        schema_version: Option<u32>,
        #[serde(skip_serializing_if = "Option::is_none")]
        schema_fingerprint: Option<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        migrations: Vec<CompiledNode>,
        entities: Vec<CompiledNode>,
        #[serde(serialize_with = "fields_by_id")]
        fields: Vec<CompiledNode>,
        states: Vec<CompiledNode>,
        #[serde(serialize_with = "by_id")]
        actions: Vec<CompiledNode>,
        constraints: Vec<CompiledNode>,
        transition_constraints: Vec<CompiledNode>,
        #[serde(skip_serializing_if = "Option::is_none")]
        principal_entity_id: Option<Id>,
        observable_state_ids: Vec<Id>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        integrations: Vec<CompiledNode>,
        #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "by_id")]
        integration_operations: Vec<CompiledNode>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        events: Vec<CompiledNode>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        triggers: Vec<CompiledNode>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        subscriptions: Vec<CompiledNode>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        storages: Vec<CompiledNode>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        queries: Vec<CompiledNode>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        relationships: Vec<CompiledNode>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        read_policies: Vec<CompiledNode>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        authorization_policies: Vec<CompiledNode>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        workflows: Vec<CompiledNode>,
        #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "by_id")]
        expression_defs: Vec<CompiledNode>,
    }
}

/// The nodes that the server has. Each list but `definitions` is in graph order.
#[derive(Default)]
struct ServerNodes<'a> {
    entities: Nodes<'a>,
    actions: Nodes<'a>,
    constraints: Nodes<'a>,
    transitions: Nodes<'a>,
    integrations: Nodes<'a>,
    operations: Nodes<'a>,
    events: Nodes<'a>,
    triggers: Nodes<'a>,
    subscriptions: Nodes<'a>,
    storages: Nodes<'a>,
    queries: Nodes<'a>,
    relationships: Nodes<'a>,
    read_policies: Nodes<'a>,
    authorization_policies: Nodes<'a>,
    migrations: Nodes<'a>,
    workflows: Nodes<'a>,
    states: Nodes<'a>,
    definitions: Nodes<'a>,
}

impl<'a> ServerNodes<'a> {
    fn of(index: &'a Index) -> Self {
        let is_server_action = |id| index.flow(id).is_server_action;
        let mut nodes = Self::default();
        for (_, node) in index.graph().nodes() {
            let list = match &node.def {
                Def::Entity(_) => &mut nodes.entities,
                Def::Action(_) if is_server_action(node.key()) => &mut nodes.actions,
                Def::Constraint(_) => &mut nodes.constraints,
                Def::TransitionConstraint(_) => &mut nodes.transitions,
                Def::Integration => &mut nodes.integrations,
                Def::IntegrationOperation(_) => &mut nodes.operations,
                Def::Event(_) => &mut nodes.events,
                Def::Trigger(trigger) if is_server_action(trigger.action_id) => &mut nodes.triggers,
                Def::Subscription(_) => &mut nodes.subscriptions,
                Def::Storage(_) => &mut nodes.storages,
                Def::Query(_) => &mut nodes.queries,
                Def::Relationship(_) => &mut nodes.relationships,
                Def::ReadPolicy(_) => &mut nodes.read_policies,
                Def::AuthorizationPolicy(_) => &mut nodes.authorization_policies,
                Def::Migration(_) => &mut nodes.migrations,
                Def::Workflow(_) => &mut nodes.workflows,
                // These are chosen afterwards, by what the others use.
                Def::State(_) | Def::Expression(_) => continue,
                Def::Action(_) | Def::Trigger(_) | Def::Route(_) | Def::Ui(_) | Def::Unknown(_) => {
                    continue;
                }
            };
            list.push(node);
        }
        let evaluated = [
            &nodes.actions[..],
            &nodes.constraints,
            &nodes.transitions,
            &nodes.triggers,
            &nodes.subscriptions,
            &nodes.storages,
            &nodes.queries,
            &nodes.read_policies,
            &nodes.authorization_policies,
            &nodes.migrations,
            &nodes.workflows,
        ]
        .concat();
        nodes.states = needed_states(index, &evaluated);
        nodes.definitions = used_definitions(index, nodes.states.iter().chain(&evaluated).copied());
        nodes
    }

    /// Asks [`ServerIr`] for the label, as a runtime does, so that the two cannot disagree about
    /// it. The members that have no bearing on the label are left empty.
    fn contract(&self, index: &Index) -> Contract {
        // Only the types of the graph tell this addition from a timer that Axiom has.
        if !datetime_timers(index).is_empty() {
            return Contract::X1;
        }
        macro_rules! typed {
            ($list:ident, $name:ident, $view:ident) => {
                self.$list.iter().filter_map(|node| {
                    let (id, def) = (node.key(), node.$view()?.clone());
                    Some(ir::$name { id, kind: None, name: None, metadata: None, def })
                })
            };
        }
        let integration =
            |node: &&Arc<StoredNode>| ir::IntegrationNode { id: node.key(), name: None };
        let definitions = typed!(definitions, ExpressionNode, as_expression).map(|it| (it.id, it));
        let operations = typed!(operations, IntegrationOperationNode, as_integration_operation);
        let document = ServerIr {
            contract: String::new(),
            id: String::new(),
            name: String::new(),
            version: String::new(),
            schema_version: index.graph().header().schema_version,
            schema_fingerprint: None,
            migrations: typed!(migrations, MigrationNode, as_migration).collect(),
            workflows: typed!(workflows, WorkflowNode, as_workflow).collect(),
            fields: Default::default(),
            principal_entity_id: None,
            observable_state_ids: Vec::new(),
            entities: typed!(entities, EntityNode, as_entity).collect(),
            states: typed!(states, StateNode, as_state).collect(),
            actions: typed!(actions, ActionNode, as_action).map(|it| (it.id, it)).collect(),
            constraints: typed!(constraints, ConstraintNode, as_constraint).collect(),
            transition_constraints: typed!(
                transitions,
                TransitionConstraintNode,
                as_transition_constraint
            )
            .collect(),
            integrations: self.integrations.iter().map(integration).collect(),
            integration_operations: operations.map(|it| (it.id, it)).collect(),
            events: typed!(events, EventNode, as_event).collect(),
            triggers: typed!(triggers, TriggerNode, as_trigger).collect(),
            subscriptions: typed!(subscriptions, SubscriptionNode, as_subscription).collect(),
            storages: typed!(storages, StorageNode, as_storage).collect(),
            queries: typed!(queries, QueryNode, as_query).collect(),
            relationships: typed!(relationships, RelationshipNode, as_relationship).collect(),
            read_policies: typed!(read_policies, ReadPolicyNode, as_read_policy).collect(),
            authorization_policies: typed!(
                authorization_policies,
                AuthorizationPolicyNode,
                as_authorization_policy
            )
            .collect(),
            expression_defs: (!self.definitions.is_empty()).then(|| definitions.collect()),
        };
        document.contract_to_declare()
    }
}

/// The label of the graph's Server IR.
pub(crate) fn server_contract(index: &Index) -> Contract {
    ServerNodes::of(index).contract(index)
}

impl ServerDocument {
    pub(super) fn of(database: &Database) -> Self {
        let index = database.index();
        let nodes = ServerNodes::of(index);
        let observable =
            nodes.states.iter().filter(|node| node.as_state().is_some_and(State::is_observable));
        let compile = |nodes: &Nodes| -> Vec<_> {
            nodes
                .iter()
                .map(|node| CompiledNode::new(database.inputs(), node, Form::Whole))
                .collect()
        };
        let entities = compile(&nodes.entities);
        let header = index.graph().header();
        let version = evolution::version_of(header.schema_version);
        let declares_schema = version > 1 || !nodes.migrations.is_empty();
        let fingerprint = || fingerprint_of(index.graph(), &projection_of(index.graph()));
        Self {
            contract: nodes.contract(index).label(),
            id: header.id.clone(),
            name: header.name.clone(),
            version: header.version.clone(),
            schema_version: declares_schema.then_some(version),
            schema_fingerprint: declares_schema.then(fingerprint),
            migrations: compile(&nodes.migrations),
            workflows: compile(&nodes.workflows),
            fields: entities.clone(),
            entities,
            states: compile(&nodes.states),
            actions: compile(&nodes.actions),
            constraints: compile(&nodes.constraints),
            transition_constraints: compile(&nodes.transitions),
            principal_entity_id: header.principal_entity_id,
            observable_state_ids: observable.map(|node| node.key()).collect(),
            integrations: compile(&nodes.integrations),
            integration_operations: compile(&nodes.operations),
            events: compile(&nodes.events),
            triggers: compile(&nodes.triggers),
            subscriptions: compile(&nodes.subscriptions),
            storages: compile(&nodes.storages),
            queries: compile(&nodes.queries),
            relationships: compile(&nodes.relationships),
            read_policies: compile(&nodes.read_policies),
            authorization_policies: compile(&nodes.authorization_policies),
            expression_defs: compile(&nodes.definitions),
        }
    }
}

/// The server's states, and all that they and the `evaluated` nodes read or write, in graph order.
fn needed_states<'a>(index: &'a Index, evaluated: &Nodes) -> Nodes<'a> {
    let own = index
        .nodes_of(NodeKind::State)
        .filter(|node| node.as_state().is_some_and(|state| state.is_server()));
    let reached = closure(own.chain(evaluated.iter().copied()).map(|node| node.key()), |id| {
        let Some(node) = index.node(id) else { return Vec::new() };
        let mut next = Vec::new();
        let transforms = node.as_migration().map(|_| scanned(node));
        for root in transforms.unwrap_or_else(|| node.expressions()) {
            root.for_each(&mut |expr| match expr {
                Expr::Ref { target_id }
                    if index.node(*target_id).is_some_and(|node| node.as_state().is_some()) =>
                {
                    next.push(*target_id);
                }
                Expr::ExpressionRef { expression_id, .. } => next.push(*expression_id),
                _ => {}
            });
        }
        if let Some(action) = node.as_action() {
            next.extend(
                action.callees().chain(action.all_operations().flat_map(Op::written_states)),
            );
        }
        next
    });
    index.nodes_of(NodeKind::State).filter(|node| reached.contains(&node.key())).collect()
}

/// The named expressions that `users` need, in the order in which Axiom 0.9 lists them.
fn used_definitions<'a>(
    index: &'a Index,
    users: impl Iterator<Item = &'a Arc<StoredNode>>,
) -> Nodes<'a> {
    let mut pending: Vec<Id> =
        users.flat_map(|node| scanned(node)).flat_map(definitions_in).collect();
    let mut found = Ids::default();
    while let Some(id) = pending.pop() {
        if let Some(definition) = index.node(id).and_then(|node| node.as_expression())
            && found.insert(id)
        {
            pending.extend(definitions_in(&definition.expression));
        }
    }
    found.into_iter().filter_map(|id| index.node(id)).collect()
}

/// A node's expressions in the order in which Axiom 0.9 goes through them.
fn scanned(node: &StoredNode) -> Vec<&Expr> {
    if let Some(migration) = node.as_migration() {
        return migration.all_operations().filter_map(|op| op.change.transform()).collect();
    }
    let Some(action) = node.as_action() else { return node.expressions() };
    let guards = action.guards.iter().map(|guard| &guard.condition);
    let rules = action
        .authorization
        .as_deref()
        .into_iter()
        .chain(action.conditions())
        .chain(&action.postconditions)
        .chain(guards);
    rules
        .chain(action.all_operations().flat_map(Op::expressions))
        .chain(action.result.as_deref())
        .collect()
}
