//! The Server IR.

use std::sync::Arc;

use axiom_schema::Id;
use axiom_schema::graph::{self, Def, Expr, NodeKind, Op, State};
use axiom_schema::ir::{self, Contract, ServerIr};
use axiom_syntax::graph::StoredNode;

use super::document::document;
use super::node::{CompiledNode, Form, by_id, fields_by_id};
use crate::database::Database;
use crate::index::Index;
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
        #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "by_id")]
        expression_defs: Vec<CompiledNode>,
    }
}

/// The nodes that the server has in any case, each list in graph order.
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
                // These are chosen afterwards, by what the others use.
                Def::State(_) | Def::Expression(_) => continue,
                Def::Action(_) | Def::Trigger(_) | Def::Route(_) | Def::Ui(_) | Def::Unknown(_) => {
                    continue;
                }
            };
            list.push(node);
        }
        nodes
    }
}

impl ServerDocument {
    pub(super) fn of(database: &Database) -> Self {
        let index = database.index();
        let ServerNodes {
            entities,
            actions,
            constraints,
            transitions,
            integrations,
            operations,
            events,
            triggers,
            subscriptions,
            storages,
            queries,
            relationships,
            read_policies,
            authorization_policies,
        } = ServerNodes::of(index);
        let evaluated = [
            &actions[..],
            &constraints,
            &transitions,
            &triggers,
            &subscriptions,
            &storages,
            &queries,
            &read_policies,
            &authorization_policies,
        ]
        .concat();
        let states = needed_states(index, &evaluated);
        let definitions = used_definitions(index, states.iter().chain(&evaluated).copied());
        let others = [&entities[..], &integrations, &operations, &events, &relationships].concat();
        let contract = contract([&states, &evaluated, &definitions, &others]);
        let observable =
            states.iter().filter(|node| node.as_state().is_some_and(State::is_observable));

        let compile = |nodes: &Nodes| -> Vec<_> {
            nodes
                .iter()
                .map(|node| CompiledNode::new(database.inputs(), node, Form::Whole))
                .collect()
        };
        let entities = compile(&entities);
        let header = index.graph().header();
        Self {
            contract: contract.label(),
            id: header.id.clone(),
            name: header.name.clone(),
            version: header.version.clone(),
            fields: entities.clone(),
            entities,
            states: compile(&states),
            actions: compile(&actions),
            constraints: compile(&constraints),
            transition_constraints: compile(&transitions),
            principal_entity_id: header.principal_entity_id,
            observable_state_ids: observable.map(|node| node.key()).collect(),
            integrations: compile(&integrations),
            integration_operations: compile(&operations),
            events: compile(&events),
            triggers: compile(&triggers),
            subscriptions: compile(&subscriptions),
            storages: compile(&storages),
            queries: compile(&queries),
            relationships: compile(&relationships),
            read_policies: compile(&read_policies),
            authorization_policies: compile(&authorization_policies),
            expression_defs: compile(&definitions),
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
        for root in node.expressions() {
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

/// Asks [`ServerIr`] for the label, as a runtime does, so that the two cannot disagree about it.
/// The members that have no bearing on the label are left empty.
fn contract(nodes: [&Nodes; 4]) -> Contract {
    macro_rules! typed {
        ($name:ident, $case:ident) => {
            typed!($name, $case, $case)
        };
        ($name:ident, $case:ident, $typed:ident) => {
            nodes.into_iter().flatten().filter_map(|node| {
                let Def::$case(def) = &node.def else { return None };
                Some(ir::$name {
                    id: node.key(),
                    kind: None,
                    name: None,
                    metadata: None,
                    def: graph::$typed::clone(def),
                })
            })
        };
    }
    let integrations =
        nodes.into_iter().flatten().filter(|node| node.kind() == NodeKind::Integration);
    let definitions: Vec<_> =
        typed!(ExpressionNode, Expression, ExpressionDef).map(|node| (node.id, node)).collect();
    let document = ServerIr {
        contract: String::new(),
        id: String::new(),
        name: String::new(),
        version: String::new(),
        entities: typed!(EntityNode, Entity).collect(),
        fields: Default::default(),
        principal_entity_id: None,
        observable_state_ids: Vec::new(),
        states: typed!(StateNode, State).collect(),
        actions: typed!(ActionNode, Action).map(|node| (node.id, node)).collect(),
        constraints: typed!(ConstraintNode, Constraint).collect(),
        transition_constraints: typed!(TransitionConstraintNode, TransitionConstraint).collect(),
        integrations: integrations
            .map(|node| ir::IntegrationNode { id: node.key(), name: None })
            .collect(),
        integration_operations: typed!(IntegrationOperationNode, IntegrationOperation)
            .map(|it| (it.id, it))
            .collect(),
        events: typed!(EventNode, Event).collect(),
        triggers: typed!(TriggerNode, Trigger).collect(),
        subscriptions: typed!(SubscriptionNode, Subscription).collect(),
        storages: typed!(StorageNode, Storage).collect(),
        queries: typed!(QueryNode, Query).collect(),
        relationships: typed!(RelationshipNode, Relationship).collect(),
        read_policies: typed!(ReadPolicyNode, ReadPolicy).collect(),
        authorization_policies: typed!(AuthorizationPolicyNode, AuthorizationPolicy).collect(),
        expression_defs: (!definitions.is_empty()).then(|| definitions.into_iter().collect()),
    };
    document.contract_to_declare()
}
