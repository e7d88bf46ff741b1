//! Who mentions, declares or contains what, kept up as the database moves from one graph to
//! another.

mod flow;
mod key;
mod list;
mod lists;
mod members;

use std::sync::Arc;

use axiom_schema::graph::{NodeKind, Type};
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::{
    DeclarationChange, DeclarationId, Graph, Listed, NodeChange, Order, StoredEdge, StoredNode,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::signature::Aspect;
use lists::Lists;
use members::Turnover;

pub use flow::Flow;
pub(crate) use key::{Fingerprint, Key};
pub use list::List;
pub(crate) use list::subjects_of;

/// One declaration of a field id.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FieldDeclaration {
    pub entity_id: Id,
    pub value_type: Type,
    pub required: bool,
    pub unique: bool,
}

/// The facts of one graph, as plain data. Queries read it freely; checks read it through a
/// `Reader`, which records what they read.
pub struct Index {
    graph: Graph,
    /// The graph's nodes again, in a map that is faster to read than a persistent one.
    nodes: FxHashMap<Id, (Order, Arc<StoredNode>)>,
    lists: Lists,
    fields: FxHashMap<FieldId, Box<[FieldDeclaration]>>,
    flows: FxHashMap<Id, Flow>,
    server_action_count: usize,
    edges_at: FxHashMap<Id, Vec<Arc<StoredEdge>>>,
    edges_mentioning: FxHashMap<Id, Vec<Arc<StoredEdge>>>,
    /// The declarations in which an id is written.
    policies_mentioning: FxHashMap<Id, FxHashSet<DeclarationId>>,
}

impl Index {
    pub(crate) fn new(graph: &Graph) -> Self {
        let mut nodes = Vec::with_capacity(graph.node_count());
        nodes.extend(graph.nodes());
        let mut index = Self {
            graph: graph.clone(),
            nodes: nodes
                .iter()
                .map(|(order, node)| (node.key(), (*order, Arc::clone(node))))
                .collect(),
            lists: Lists::of(&nodes),
            fields: FxHashMap::default(),
            flows: FxHashMap::with_capacity_and_hasher(nodes.len(), Default::default()),
            server_action_count: 0,
            edges_at: FxHashMap::default(),
            edges_mentioning: FxHashMap::default(),
            policies_mentioning: FxHashMap::default(),
        };
        for (_, node) in &nodes {
            for field in node.as_entity().map_or(&[][..], |entity| &entity.fields) {
                index.update_field(field.id);
            }
        }
        index.index_edges();
        for (id, listed) in graph.declarations() {
            let added = DeclarationChange { id, before: None, after: Some(listed) };
            index.update_declaration(&added, &mut Vec::new());
        }
        flow::settle_all(&mut index, nodes.iter().map(|(_, node)| &***node));
        index
    }

    /// Moves to `graph`. Returns the keys under which something has changed.
    pub(crate) fn switch_to(&mut self, graph: &Graph) -> Vec<Key> {
        let old = std::mem::replace(&mut self.graph, graph.clone());
        let mut changed = Vec::new();
        let (mut flow_seeds, mut fields) = (Vec::new(), FxHashSet::default());
        let mut turnovers = FxHashMap::<List, Turnover>::default();
        for NodeChange { id, before, after } in old.changes_to(graph) {
            let (old_lists, new_lists) = (List::all_of(before), List::all_of(after));
            for &(list, order) in old_lists.difference(&new_lists) {
                turnovers.entry(list).or_default().left.push(order);
            }
            for &(list, order) in new_lists.difference(&old_lists) {
                turnovers.entry(list).or_default().joined.push((order, id));
            }
            match after {
                Some(placed) => self.nodes.insert(id, (placed.order, placed.node.clone())),
                None => self.nodes.remove(&id),
            };

            let [before, after] = [before, after].map(|placed| placed.map(|it| &*it.node));
            changed.push(Key::Node(id));
            for aspect in Aspect::ALL {
                if !aspect.is_same(before.map(|it| &**it), after.map(|it| &**it)) {
                    changed.push(Key::Aspect(id, aspect));
                }
            }
            for entity in before.iter().chain(&after).filter_map(|node| node.as_entity()) {
                fields.extend(entity.fields.iter().map(|field| field.id));
            }
            flow::add_seeds(id, before, after, &mut flow_seeds);
        }
        for (list, turnover) in turnovers {
            self.update_list(list, turnover, &mut changed);
        }
        for field in fields {
            if self.update_field(field) {
                changed.push(Key::Field(field));
            }
        }
        let server_actions = self.server_action_count;
        changed.extend(flow::settle(self, flow_seeds).into_iter().map(Key::Flow));
        if self.server_action_count != server_actions {
            changed.push(Key::ServerActionCount);
        }
        self.update_frame(&old, &mut changed);
        for change in old.policy_changes_to(graph) {
            self.update_declaration(&change, &mut changed);
        }
        if !old.shares_policies_with(graph) {
            changed.push(Key::PoliciesFile);
        }
        changed
    }

    fn update_list(&mut self, list: List, turnover: Turnover, changed: &mut Vec<Key>) {
        let ends = |lists: &Lists| {
            let members = lists.get(list);
            [members.first(), members.last()].map(|member| member.map(|(_, id)| *id))
        };
        let [first, last] = ends(&self.lists);
        self.lists.update(list, |members| turnover.apply(members));
        let [new_first, new_last] = ends(&self.lists);
        changed.push(Key::All(list));
        if first.is_some() != new_first.is_some() {
            changed.push(Key::Any(list));
        }
        if first != new_first {
            changed.push(Key::First(list));
        }
        if last != new_last {
            changed.push(Key::Last(list));
        }
    }

    /// Returns whether the field's declarations have changed.
    fn update_field(&mut self, id: FieldId) -> bool {
        let mut declarations = Vec::new();
        for node in self.nodes_on(List::EntitiesDeclaring(id)) {
            let fields = node.as_entity().map_or(&[][..], |entity| &entity.fields);
            for field in fields.iter().filter(|field| field.id == id) {
                declarations.push(FieldDeclaration {
                    entity_id: node.key(),
                    value_type: field.value_type.clone(),
                    required: field.required,
                    unique: field.unique,
                });
            }
        }
        let has_changed = self.field_declarations(id) != declarations;
        if declarations.is_empty() {
            self.fields.remove(&id);
        } else {
            self.fields.insert(id, declarations.into());
        }
        has_changed
    }

    fn update_frame(&mut self, old: &Graph, changed: &mut Vec<Key>) {
        if Arc::ptr_eq(old.frame(), self.graph.frame()) {
            return;
        }
        self.index_edges();
        changed.push(Key::Frame);
        let (old, new) = (old.header(), self.graph.header());
        if old.principal_entity_id != new.principal_entity_id {
            changed.push(Key::Principal);
        }
        if old.schema_version != new.schema_version {
            changed.push(Key::SchemaVersion);
        }
        if old.theme != new.theme {
            changed.push(Key::Theme);
        }
    }

    fn update_declaration(&mut self, change: &DeclarationChange, changed: &mut Vec<Key>) {
        changed.push(Key::Declaration(change.id));
        let [before, after] = [change.before, change.after].map(|listed| {
            let mut mentioned = FxHashSet::default();
            if let Some(Listed { declaration, .. }) = listed {
                declaration.policy.for_each_mention(|mention| _ = mentioned.insert(mention.id));
            }
            mentioned
        });
        for id in before.symmetric_difference(&after) {
            let holders = self.policies_mentioning.entry(*id).or_default();
            let was_mentioned = !holders.is_empty();
            if after.contains(id) {
                holders.insert(change.id);
            } else {
                holders.remove(&change.id);
            }
            if was_mentioned == holders.is_empty() {
                changed.push(Key::InPolicies(*id));
            }
            if holders.is_empty() {
                self.policies_mentioning.remove(id);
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
        self.nodes.get(&id).map(|(_, node)| node)
    }

    /// Sorts nodes into document order.
    pub fn order(&self, id: Id) -> Option<Order> {
        self.nodes.get(&id).map(|(order, _)| *order)
    }

    pub fn list(
        &self,
        list: List,
    ) -> impl DoubleEndedIterator<Item = Id> + ExactSizeIterator + use<'_> {
        self.members(list).iter().map(|(_, id)| *id)
    }

    pub(crate) fn members(&self, list: List) -> &[(Order, Id)] {
        self.lists.get(list)
    }

    /// Every declaration of a field id, in document order. A valid graph has at most one.
    pub(crate) fn field_declarations(&self, id: FieldId) -> &[FieldDeclaration] {
        self.fields.get(&id).map_or(&[], |declarations| declarations)
    }

    pub(crate) fn server_action_count(&self) -> usize {
        self.server_action_count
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
