//! The lists that the index keeps, and which of them a node is on.

use axiom_schema::graph::{Def, Kind, NodeKind, Op, Widget};
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::{Order, Placed, StoredNode};
use rustc_hash::FxHashSet;

/// A list of nodes, in document order. Whether a node is on a list depends on that node alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum List {
    Kind(NodeKind),
    /// The nodes that mention this id, of whatever sort, other than by declaring it or by being it.
    Mentioning(Id),
    /// The nodes that have a field, parameter or scope with this id.
    Declaring(Id),
    EntitiesDeclaring(FieldId),
    ActionsDeclaring(Id),
    RoutesDeclaring(Id),
    ExpressionsDeclaring(Id),
    /// The UI nodes that have this id as a child.
    Parents(Id),
    RoutesShowing(Id),
    /// The routes with this path.
    RoutesAt(Id),
    /// The states and entities with a type that is this entity under any collections and optionals.
    TypedBy(Id),
    /// The constraints and transition constraints on this entity.
    RulesOn(Id),
    /// The routes whose path is this one once every placeholder is written `:`.
    RoutesLike(Id),
    /// The routes with this first segment, a placeholder being written `:`.
    RoutesStarting(Id),
    /// The event triggers that run this action.
    EventTriggersOf(Id),
    /// The nodes that listen to this event.
    TriggersOn(Id),
    /// The buttons that run this action.
    ButtonsFor(Id),
    /// The states that say that they are this entity's table.
    TablesOf(Id),
    ReadPoliciesOf(Id),
    /// The queries of this entity, the relationships with an end at it, and the actions with a
    /// record location of it. With one of these it has a table, if only a hidden one.
    UsingRowsOf(Id),
    ServerStates,
    /// The nodes that give an application a server half: server states, and those that use rows.
    NeedingServer,
    /// The actions with `authorization` or an authorization policy.
    AuthorizedActions,
    /// The actions with a native operation that declares no effects.
    OpaqueActions,
}

fn without_name(segment: &str) -> &str {
    if segment.starts_with(':') { ":" } else { segment }
}

impl List {
    pub(crate) fn routes_like(route: &axiom_schema::graph::Route) -> Self {
        Self::RoutesLike(Id::new(&route.segments().map(without_name).collect::<Vec<_>>().join("/")))
    }

    pub(crate) fn routes_starting(segment: Option<&str>) -> Self {
        Self::RoutesStarting(Id::new(segment.map_or("", without_name)))
    }

    /// Calls `join` with each list that the node is on, perhaps more than once.
    pub(super) fn for_each_of(node: &StoredNode, mut join: impl FnMut(Self)) {
        join(Self::Kind(node.kind()));
        node.for_each_mention(|mention| {
            if mention.id == node.key() {
                return;
            }
            if mention.role.is_declaration() {
                join(Self::Declaring(mention.id));
            } else {
                join(Self::Mentioning(mention.id));
            }
        });

        let facts = node.facts();
        let (primary, alternative) = facts.children.unwrap_or_default();
        for child in primary.iter().chain(alternative) {
            join(Self::Parents(*child));
        }
        if let Some(event) = facts.listens_to {
            join(Self::TriggersOn(event));
            node.for_each_call(&mut |call| join(Self::EventTriggersOf(*call.callee)));
        }

        match &node.def {
            Def::Entity(entity) => {
                for field in &entity.fields {
                    join(Self::EntitiesDeclaring(field.id));
                    if let Some(held) = field.value_type.core().entity() {
                        join(Self::TypedBy(held));
                    }
                }
            }
            Def::State(state) => {
                if let Some(held) = state.value_type.core().entity() {
                    join(Self::TypedBy(held));
                }
                if state.is_server() {
                    join(Self::ServerStates);
                    join(Self::NeedingServer);
                }
                if let Some(entity) = state.table_entity() {
                    join(Self::TablesOf(entity));
                }
            }
            Def::Action(action) => {
                for parameter in facts.parameters {
                    join(Self::ActionsDeclaring(parameter.id));
                }
                if action.operations.iter().any(Op::is_opaque) {
                    join(Self::OpaqueActions);
                }
                if action.authorization.is_some() || action.authorization_policy.is_some() {
                    join(Self::AuthorizedActions);
                }
                for entity in action.record_entities() {
                    join(Self::UsingRowsOf(*entity));
                    join(Self::NeedingServer);
                }
            }
            Def::Constraint(rule) => {
                if let Some(entity) = rule.entity_id {
                    join(Self::RulesOn(entity));
                }
            }
            Def::TransitionConstraint(rule) => join(Self::RulesOn(rule.entity_id)),
            Def::Route(route) => {
                for parameter in facts.parameters {
                    join(Self::RoutesDeclaring(parameter.id));
                }
                join(Self::RoutesShowing(route.view_id));
                join(Self::RoutesAt(Id::new(&route.path)));
                join(Self::routes_like(route));
                join(Self::routes_starting(route.segments().next()));
            }
            Def::Expression(_) => {
                for parameter in facts.parameters {
                    join(Self::ExpressionsDeclaring(parameter.id));
                }
            }
            Def::Query(query) => {
                join(Self::UsingRowsOf(query.source));
                join(Self::NeedingServer);
            }
            Def::Relationship(relationship) => {
                join(Self::UsingRowsOf(relationship.from.entity_id));
                join(Self::UsingRowsOf(relationship.to.entity_id));
            }
            Def::ReadPolicy(policy) => join(Self::ReadPoliciesOf(policy.entity_id)),
            Def::Workflow(_) => join(Self::NeedingServer),
            Def::Ui(ui) => {
                if let Widget::Button(button) = &ui.widget {
                    join(Self::ButtonsFor(button.action_id));
                }
            }
            Def::Integration
            | Def::IntegrationOperation(_)
            | Def::Event(_)
            | Def::Trigger(_)
            | Def::Subscription(_)
            | Def::Storage(_)
            | Def::AuthorizationPolicy(_)
            | Def::Migration(_)
            | Def::Unknown(_) => {}
        }
    }

    pub(super) fn all_of(placed: Option<&Placed>) -> FxHashSet<(Self, Order)> {
        let mut lists = FxHashSet::default();
        if let Some(placed) = placed {
            Self::for_each_of(&placed.node, |list| _ = lists.insert((list, placed.order)));
        }
        lists
    }
}
