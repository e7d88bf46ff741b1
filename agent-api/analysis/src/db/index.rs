//! Who mentions, declares or contains what, kept up as the database moves from one graph to
//! another.

use std::sync::Arc;

use axiom_schema::graph::{Def, NodeKind, Op, Widget};
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::{
    DeclarationChange, DeclarationId, Graph, Listed, NodeChange, Order, Placed, StoredEdge,
    StoredNode,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::{self, Flow};
use super::key::Key;
use super::members::{Members, Turnover};
use crate::references::is_declaration;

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
    fn for_each_of(node: &StoredNode, mut join: impl FnMut(Self)) {
        join(Self::Kind(node.kind()));
        node.for_each_mention(|mention| {
            if mention.id != node.key() {
                join(
                    if is_declaration(mention.role) { Self::Declaring } else { Self::Mentioning }(
                        mention.id,
                    ),
                );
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

    fn all_of(placed: Option<&Placed>) -> FxHashSet<(Self, Order)> {
        let mut lists = FxHashSet::default();
        if let Some(placed) = placed {
            Self::for_each_of(&placed.node, |list| _ = lists.insert((list, placed.order)));
        }
        lists
    }
}

/// The facts of one graph, as plain data. Queries read it freely; checks read it through a
/// `Reader`, which records.
pub struct Index {
    graph: Graph,
    /// The graph's nodes again, in a map that is faster to read than a persistent one.
    nodes: FxHashMap<Id, Placed>,
    lists: FxHashMap<List, Members>,
    pub(super) flows: FxHashMap<Id, Flow>,
    pub(super) server_action_count: usize,
    edges_at: FxHashMap<Id, Vec<Arc<StoredEdge>>>,
    edges_mentioning: FxHashMap<Id, Vec<Arc<StoredEdge>>>,
    /// The declarations in which an id is written.
    policies_mentioning: FxHashMap<Id, FxHashSet<DeclarationId>>,
}

impl Index {
    pub(super) fn new(graph: &Graph) -> Self {
        let count = graph.node_count();
        let mut index = Self {
            graph: graph.clone(),
            nodes: FxHashMap::with_capacity_and_hasher(count, Default::default()),
            lists: FxHashMap::with_capacity_and_hasher(3 * count, Default::default()),
            flows: FxHashMap::default(),
            server_action_count: 0,
            edges_at: FxHashMap::default(),
            edges_mentioning: FxHashMap::default(),
            policies_mentioning: FxHashMap::default(),
        };
        for (order, node) in graph.nodes() {
            index.nodes.insert(node.key(), Placed { order, node: node.clone() });
            List::for_each_of(node, |list| {
                let members = index.lists.entry(list).or_default();
                if members.last() != Some(&(order, node.key())) {
                    members.push((order, node.key()));
                }
            });
        }
        index.index_edges();
        let all = graph.declarations().map(|(id, listed)| DeclarationChange {
            id,
            before: None,
            after: Some(listed),
        });
        index.update_policies(&all.collect::<Vec<_>>(), &mut Vec::new());
        flow::settle(
            &mut index,
            graph
                .nodes()
                .filter(|(_, node)| flow::has_flow(node))
                .map(|(_, node)| node.key())
                .collect(),
        );
        index
    }

    /// Moves to `graph`, which differs by `changes`. Returns each key whose fact may have changed.
    pub(super) fn update(&mut self, graph: &Graph, changes: &[NodeChange]) -> Vec<Key> {
        let (mut touched, mut seeds) = (Vec::new(), Vec::new());
        let mut turnovers = FxHashMap::<List, Turnover>::default();
        for &NodeChange { id, before, after } in changes {
            let (old_lists, new_lists) = (List::all_of(before), List::all_of(after));
            for &(list, order) in old_lists.difference(&new_lists) {
                turnovers.entry(list).or_default().left.push(order);
            }
            for &(list, order) in new_lists.difference(&old_lists) {
                turnovers.entry(list).or_default().joined.push((order, id));
            }
            touched.extend([Key::Node(id), Key::Body(id), Key::Signature(id), Key::Children(id)]);
            let entities = before.iter().chain(&after).filter_map(|placed| placed.node.as_entity());
            touched.extend(
                entities.flat_map(|entity| &entity.fields).map(|field| Key::Field(field.id)),
            );
            flow::add_seeds(
                id,
                before.map(|placed| &*placed.node),
                after.map(|placed| &*placed.node),
                &mut seeds,
            );
            match after {
                Some(placed) => self.nodes.insert(id, placed.clone()),
                None => self.nodes.remove(&id),
            };
        }
        for (list, turnover) in turnovers {
            touched.extend([Key::All(list), Key::Any(list), Key::First(list), Key::Last(list)]);
            let members = self.lists.entry(list).or_default();
            turnover.apply(members);
            if members.is_empty() {
                self.lists.remove(&list);
            }
        }

        let frame_changed = !Arc::ptr_eq(self.graph.frame(), graph.frame());
        self.graph = graph.clone();
        if frame_changed {
            self.index_edges();
            touched.extend([Key::Frame, Key::Principal, Key::Theme]);
        }
        touched.extend(flow::settle(self, seeds).into_iter().map(Key::Flow));
        touched.push(Key::ServerActionCount);
        touched
    }

    /// Takes in the declarations that differ, and adds each key whose fact may have changed.
    pub(super) fn update_policies(
        &mut self,
        changes: &[DeclarationChange],
        touched: &mut Vec<Key>,
    ) {
        for &DeclarationChange { id, before, after } in changes {
            touched.push(Key::TransportPolicy(id));
            for (listed, is_new) in [(before, false), (after, true)] {
                let Some(listed) = listed else { continue };
                listed.declaration.policy.for_each_mention(|mention| {
                    touched.push(Key::InPolicies(mention.id));
                    let holders = self.policies_mentioning.entry(mention.id).or_default();
                    _ = if is_new { holders.insert(id) } else { holders.remove(&id) };
                    if holders.is_empty() {
                        self.policies_mentioning.remove(&mention.id);
                    }
                });
            }
        }
    }

    fn index_edges(&mut self) {
        self.edges_at.clear();
        self.edges_mentioning.clear();
        for edge in &self.graph.frame().edges {
            edge.for_each_mention(|mention| {
                let edges = self.edges_mentioning.entry(mention.id).or_default();
                if edges.last().is_none_or(|last| !Arc::ptr_eq(last, edge)) {
                    edges.push(edge.clone());
                }
            });
            for end in
                [Some(edge.from), (edge.to != edge.from).then_some(edge.to)].into_iter().flatten()
            {
                self.edges_at.entry(end).or_default().push(edge.clone());
            }
        }
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    pub fn node(&self, id: Id) -> Option<&Arc<StoredNode>> {
        self.nodes.get(&id).map(|placed| &placed.node)
    }

    /// Sorts nodes into document order.
    pub fn order(&self, id: Id) -> Option<Order> {
        self.nodes.get(&id).map(|placed| placed.order)
    }

    pub fn list(
        &self,
        list: List,
    ) -> impl DoubleEndedIterator<Item = Id> + ExactSizeIterator + use<'_> {
        self.lists.get(&list).map_or(&[][..], |members| members).iter().map(|(_, id)| *id)
    }

    pub fn nodes_on(&self, list: List) -> impl DoubleEndedIterator<Item = &Arc<StoredNode>> {
        self.list(list).filter_map(|id| self.node(id))
    }

    pub fn nodes_of(&self, kind: NodeKind) -> impl DoubleEndedIterator<Item = &Arc<StoredNode>> {
        self.nodes_on(List::Kind(kind))
    }

    pub fn flow(&self, id: Id) -> Flow {
        self.flows.get(&id).copied().unwrap_or_default()
    }

    pub fn is_in_policies(&self, id: Id) -> bool {
        self.policies_mentioning.contains_key(&id)
    }

    /// The declarations in which this id is written anywhere, in the order of their file.
    pub fn declarations_mentioning(
        &self,
        id: Id,
    ) -> impl Iterator<Item = (DeclarationId, &Listed)> {
        let holders = self.policies_mentioning.get(&id).into_iter().flatten();
        let mut found: Vec<_> =
            holders.filter_map(|id| Some((*id, self.graph.declaration(*id)?))).collect();
        found.sort_by_key(|(_, listed)| listed.offset());
        found.into_iter()
    }

    /// The stored edges in which this id is written anywhere, in stored order.
    pub(crate) fn stored_edges_mentioning(&self, id: Id) -> &[Arc<StoredEdge>] {
        self.edges_mentioning.get(&id).map_or(&[], |edges| edges)
    }

    /// The stored edges with this id at either end, in stored order.
    pub fn stored_edges_at(&self, id: Id) -> &[Arc<StoredEdge>] {
        self.edges_at.get(&id).map_or(&[], |edges| edges)
    }
}
