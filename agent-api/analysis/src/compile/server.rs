//! The Server IR.

use std::sync::Arc;

use axiom_schema::Id;
use axiom_schema::graph::{Def, Expr, NodeKind, Op, State};
use axiom_schema::ir::{self, Contract, ServerIr};
use axiom_syntax::graph::StoredNode;

use super::part::{Copied, Part};
use crate::index::Index;
use crate::walk::{Ids, closure, definitions_in};

type Nodes<'a> = Vec<&'a Arc<StoredNode>>;

pub(super) fn members(index: &Index) -> Vec<(&'static str, Part)> {
    let all = |kind| -> Nodes { index.nodes_of(kind).collect() };
    let is_server_action = |id| index.flow(id).is_server_action;
    let actions: Nodes =
        index.nodes_of(NodeKind::Action).filter(|node| is_server_action(node.key())).collect();
    let (constraints, transitions) =
        (all(NodeKind::Constraint), all(NodeKind::TransitionConstraint));
    let mut triggers = all(NodeKind::Trigger);
    triggers.retain(|node| {
        node.as_trigger().is_some_and(|trigger| is_server_action(trigger.action_id))
    });
    let (subscriptions, storages) = (all(NodeKind::Subscription), all(NodeKind::Storage));
    let evaluated =
        [&actions[..], &constraints, &transitions, &triggers, &subscriptions, &storages].concat();
    let states = needed_states(index, &evaluated);
    let definitions = used_definitions(index, states.iter().chain(&evaluated).copied());
    let (integrations, operations, events) =
        (all(NodeKind::Integration), all(NodeKind::IntegrationOperation), all(NodeKind::Event));

    let contract =
        contract([&states, &evaluated, &definitions, &integrations, &operations, &events]);
    let is_observable = |node: &StoredNode| node.as_state().is_some_and(State::is_observable);
    let observable: Vec<_> =
        states.iter().filter(|node| is_observable(node)).map(|node| node.key()).collect();
    let copies = |nodes: Nodes| nodes.into_iter().map(Copied::whole).collect();
    let mut members = vec![("contract", Part::of(contract.label()))];
    members.extend(super::identity(index));
    members.extend([
        ("entities", Part::List(copies(all(NodeKind::Entity)))),
        ("fields", Part::Fields(copies(all(NodeKind::Entity)))),
        ("states", Part::List(copies(states))),
        ("actions", Part::Map(copies(actions))),
        ("constraints", Part::List(copies(constraints))),
        ("transitionConstraints", Part::List(copies(transitions))),
    ]);
    members.extend(
        index.graph().header().principal_entity_id.map(|id| ("principalEntityId", Part::of(id))),
    );
    members.push(("observableStateIds", Part::of(observable)));
    let optional = [
        ("integrations", Part::List(copies(integrations))),
        ("integrationOperations", Part::Map(copies(operations))),
        ("events", Part::List(copies(events))),
        ("triggers", Part::List(copies(triggers))),
        ("subscriptions", Part::List(copies(subscriptions))),
        ("storages", Part::List(copies(storages))),
        ("expressionDefs", Part::Map(copies(definitions))),
    ];
    members.extend(optional.into_iter().filter(|(_, part)| !part.has_no_nodes()));
    members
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

fn scanned(node: &StoredNode) -> Vec<&Expr> {
    let Some(action) = node.as_action() else { return node.expressions() };
    let guards = action.guards.iter().map(|guard| &guard.condition);
    let rules = action
        .authorization
        .iter()
        .chain(action.conditions())
        .chain(&action.postconditions)
        .chain(guards);
    rules.chain(action.all_operations().flat_map(Op::expressions)).collect()
}

/// The label is the typed document's to decide, so that a compiler and a runtime cannot disagree
/// about it.
fn contract(nodes: [&Nodes; 6]) -> Contract {
    macro_rules! typed {
        ($name:ident, $case:ident) => {
            nodes.into_iter().flatten().filter_map(|node| {
                let Def::$case(def) = &node.def else { return None };
                Some(ir::$name {
                    id: node.key(),
                    kind: None,
                    name: None,
                    metadata: None,
                    def: def.clone(),
                })
            })
        };
    }
    let integrations =
        nodes.into_iter().flatten().filter(|node| node.kind() == NodeKind::Integration);
    let definitions: Vec<_> =
        typed!(ExpressionNode, Expression).map(|node| (node.id, node)).collect();
    let document = ServerIr {
        contract: String::new(),
        id: String::new(),
        name: String::new(),
        version: String::new(),
        entities: Vec::new(),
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
        expression_defs: (!definitions.is_empty()).then(|| definitions.into_iter().collect()),
    };
    document.contract_to_declare()
}
