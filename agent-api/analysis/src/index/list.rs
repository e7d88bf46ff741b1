//! The lists that the index keeps, and which of them a node is on.

use axiom_schema::graph::{Def, NodeKind, Op, Widget};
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
    TriggersOn(Id),
    ButtonsFor(Id),
    ServerStates,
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
            if mention.id != node.key() {
                join(if mention.role.is_declaration() {
                    Self::Declaring
                } else {
                    Self::Mentioning
                }(mention.id));
            }
        });
        let parameters = node.parameters().iter().map(|parameter| parameter.id);
        match &node.def {
            Def::Entity(entity) => {
                for field in &entity.fields {
                    join(Self::EntitiesDeclaring(field.id));
                    field
                        .value_type
                        .core()
                        .entity()
                        .map(Self::TypedBy)
                        .into_iter()
                        .for_each(&mut join);
                }
            }
            Def::State(state) => {
                let typed_by = state.value_type.core().entity().map(Self::TypedBy);
                typed_by
                    .into_iter()
                    .chain(state.is_server().then_some(Self::ServerStates))
                    .for_each(join);
            }
            Def::Action(action) => {
                let opaque =
                    action.operations.iter().any(Op::is_opaque).then_some(Self::OpaqueActions);
                let authorized = action.authorization.is_some().then_some(Self::AuthorizedActions);
                parameters
                    .map(Self::ActionsDeclaring)
                    .chain(opaque)
                    .chain(authorized)
                    .for_each(join);
            }
            Def::Constraint(rule) => rule.entity_id.map(Self::RulesOn).into_iter().for_each(join),
            Def::TransitionConstraint(rule) => join(Self::RulesOn(rule.entity_id)),
            Def::Route(route) => {
                let own = [
                    Self::RoutesShowing(route.view_id),
                    Self::RoutesAt(Id::new(&route.path)),
                    Self::routes_like(route),
                    Self::routes_starting(route.segments().next()),
                ];
                parameters.map(Self::RoutesDeclaring).chain(own).for_each(join);
            }
            Def::Expression(_) => parameters.map(Self::ExpressionsDeclaring).for_each(join),
            Def::Trigger(trigger) => {
                let lists = trigger
                    .event_id()
                    .map(|id| [Self::TriggersOn(id), Self::EventTriggersOf(trigger.action_id)]);
                lists.into_iter().flatten().for_each(join);
            }
            Def::Ui(ui) => {
                if let Widget::Button(button) = &ui.widget {
                    join(Self::ButtonsFor(button.action_id));
                }
                ui.children().copied().map(Self::Parents).for_each(join);
            }
            _ => {}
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
