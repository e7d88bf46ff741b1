//! How nodes relate: the edges that follow from the nodes, merged with those that are stored.
//!
//! Only outgoing edges are derived, and only when asked for. The edges into a node are found by
//! asking the few nodes that the index says could have one.

mod derive;
#[cfg(test)]
pub(crate) mod sample;
#[cfg(test)]
mod tests;
mod trace;

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;

use axiom_schema::graph::{EdgeKind, NodeKind, Query, State};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::StoredEdge;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Serialize, Serializer};

use crate::database::Database;
use crate::db::{Db, Input, Reader};
use crate::index::{Index, Key, List};
use crate::walk::{Ids, closure};
use trace::Definitions;

/// The kinds of edge by which a node depends on a state's value.
pub(crate) const READ: &[EdgeKind] = &[EdgeKind::Reads, EdgeKind::Binds, EdgeKind::DerivesFrom];

/// A node that reaches more named expressions than this is not memoised: along a chain, each memo
/// would have to record all the rest of the chain.
const MEMOISED_DEFINITIONS: usize = 8;

/// Applications have one or two for each node.
const EDGES_FOR_EACH_NODE: usize = 32;
const EDGES_IN_ANY_ANSWER: usize = 1_000_000;

/// An answer would be too large. It holds the limit that was passed.
#[derive(Debug, thiserror::Error)]
#[error(
    "the answer would relate more than {0} pairs of nodes, which is the limit for a graph of this \
     size; look for a long chain of named expressions or actions that each touch a state of their \
     own"
)]
pub struct TooManyEdges(pub usize);

/// A derived edge, as the node that it leaves has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    kind: EdgeKind,
    to: Id,
    fields: Arc<[FieldId]>,
}

/// The edges that follow from a node, unless it is one that is not worth memoising.
#[salsa::tracked(returns(ref))]
fn links(db: &dyn Db, node: Input) -> Option<Box<[Link]>> {
    let mut definitions = Definitions::up_to(MEMOISED_DEFINITIONS);
    let links = derive::links(&Reader::tracked(db), &mut definitions, node.node(db)?, None);
    (!definitions.is_over_limit()).then_some(links)
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub from: Id,
    pub to: Id,
    pub kind: EdgeKind,
    pub fields: Arc<[FieldId]>,
    stored: Option<Arc<StoredEdge>>,
}

impl Edge {
    fn derived(from: Id, link: &Link) -> Self {
        Self { from, to: link.to, kind: link.kind, fields: link.fields.clone(), stored: None }
    }

    pub fn stored(edge: &Arc<StoredEdge>) -> Self {
        let fields =
            edge.metadata.iter().flat_map(|metadata| &metadata.field_ids).copied().collect();
        Self { from: edge.from, to: edge.to, kind: edge.kind, fields, stored: Some(edge.clone()) }
    }
}

/// A relation between two nodes. A stored edge is given as it is written, unknown keys included.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct WrittenEdge<'a> {
    /// `FROM:KIND:TO` if it is derived.
    id: String,
    from: Id,
    to: Id,
    /// A kind of edge, such as `reads`.
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<WrittenMetadata<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct WrittenMetadata<'a> {
    /// Whether it follows from the nodes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    derived: bool,
    /// The fields that it concerns.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    field_ids: &'a [FieldId],
}

impl Serialize for Edge {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { from, to, kind, ref fields, ref stored } = *self;
        if let Some(stored) = stored {
            return stored.serialize(serializer);
        }
        let metadata = Some(WrittenMetadata { derived: true, field_ids: fields });
        WrittenEdge { id: format!("{from}:{kind}:{to}"), from, to, kind: kind.as_str(), metadata }
            .serialize(serializer)
    }
}

impl JsonSchema for Edge {
    fn schema_name() -> Cow<'static, str> {
        "EffectiveEdge".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        WrittenEdge::json_schema(generator)
    }
}

/// One edge for each pair of ends and kind. A later one takes the place of an earlier one.
pub fn merged(edges: impl IntoIterator<Item = Edge>) -> Vec<Edge> {
    let keyed = edges.into_iter().map(|edge| ((edge.from, edge.to, edge.kind), edge));
    keyed.collect::<IndexMap<_, _, FxBuildHasher>>().into_values().collect()
}

/// The effective edges of the database's current graph. Wherever `kinds` is `None`, every kind is
/// meant.
pub(crate) struct Edges<'db> {
    pub database: &'db Database,
    pub index: &'db Index,
    /// Shared by the nodes that are not memoised.
    definitions: RefCell<Definitions>,
}

impl<'db> Edges<'db> {
    pub(crate) fn new(database: &'db Database) -> Self {
        Self {
            database,
            index: database.index(),
            definitions: RefCell::new(Definitions::up_to(usize::MAX)),
        }
    }

    fn add_derived(
        &self,
        from: Id,
        to: Option<Id>,
        kinds: Option<&[EdgeKind]>,
        edges: &mut Vec<Edge>,
    ) {
        let Some(node) = self.index.node(from) else { return };
        let is_wanted =
            |link: &&Link| to.is_none_or(|to| link.to == to) && is_among(link.kind, kinds);
        let mut add = |links: &[Link]| {
            edges.extend(links.iter().filter(is_wanted).map(|link| Edge::derived(from, link)));
        };
        let inputs = self.database.inputs();
        match links(inputs, inputs.input(Key::Node(from))) {
            Some(links) => add(links),
            None => add(&derive::links(
                &self.database.reader(),
                &mut self.definitions.borrow_mut(),
                node,
                to,
            )),
        }
    }

    fn with_stored(
        &self,
        derived: Vec<Edge>,
        at: Id,
        is_wanted: impl Fn(&StoredEdge) -> bool,
    ) -> Vec<Edge> {
        match self.index.stored_edges_at(at) {
            [] => derived,
            stored => merged(
                derived
                    .into_iter()
                    .chain(stored.iter().filter(|edge| is_wanted(edge)).map(Edge::stored)),
            ),
        }
    }

    /// Every edge: the derived ones in document order, then the stored ones that replace none.
    pub(crate) fn all(&self) -> Result<Vec<Edge>, TooManyEdges> {
        let (graph, mut derived) = (self.index.graph(), Vec::new());
        for (_, node) in graph.nodes() {
            self.add_derived(node.key(), None, None, &mut derived);
            self.check_count(derived.len())?;
        }
        Ok(merged(derived.into_iter().chain(graph.frame().edges.iter().map(Edge::stored))))
    }

    /// Refuses an answer that grows with the square of the graph, before it takes all memory.
    pub(crate) fn check_count(&self, count: usize) -> Result<(), TooManyEdges> {
        let limit = EDGES_IN_ANY_ANSWER + EDGES_FOR_EACH_NODE * self.index.graph().node_count();
        if count > limit { Err(TooManyEdges(limit)) } else { Ok(()) }
    }

    pub(crate) fn outgoing(&self, from: Id, kinds: Option<&[EdgeKind]>) -> Vec<Edge> {
        let mut derived = Vec::new();
        self.add_derived(from, None, kinds, &mut derived);
        self.with_stored(derived, from, |edge| edge.from == from && is_among(edge.kind, kinds))
    }

    pub(crate) fn incoming(&self, to: Id, kinds: Option<&[EdgeKind]>) -> Vec<Edge> {
        let mut derived = Vec::new();
        for from in self.candidates(to, kinds) {
            self.add_derived(from, Some(to), kinds, &mut derived);
        }
        self.with_stored(derived, to, |edge| edge.to == to && is_among(edge.kind, kinds))
    }

    /// The outgoing edges, then the incoming ones.
    pub(crate) fn around(&self, id: Id, kinds: Option<&[EdgeKind]>) -> Vec<Edge> {
        merged(self.outgoing(id, kinds).into_iter().chain(self.incoming(id, kinds)))
    }

    pub(crate) fn targets(&self, from: Id, kinds: &[EdgeKind]) -> impl Iterator<Item = Id> + use<> {
        self.outgoing(from, Some(kinds)).into_iter().map(|edge| edge.to)
    }

    pub(crate) fn sources(&self, to: Id, kinds: &[EdgeKind]) -> impl Iterator<Item = Id> + use<> {
        self.incoming(to, Some(kinds)).into_iter().map(|edge| edge.from)
    }

    /// Every node that may have a derived edge to `to`, in document order.
    fn candidates(&self, to: Id, kinds: Option<&[EdgeKind]>) -> Vec<Id> {
        let index = self.index;
        let state = index.node(to).and_then(|node| node.as_state());
        // A record location writes a declared table without naming it.
        let row_users =
            state.and_then(State::table_entity).map(|entity| index.list(List::UsingRowsOf(entity)));
        let Some(state) = state.filter(|_| READ.iter().any(|kind| is_among(*kind, kinds))) else {
            let mentioning = index.list(List::Mentioning(to));
            return match row_users {
                Some(users) => self.in_order(Ids::from_iter(mentioning.chain(users))),
                None => mentioning.collect(),
            };
        };
        // A state is also read without being named: through a named expression, as a repeat's
        // member, or as the holder of the records that a rule or a query is about.
        let passes_on =
            |id| id == to || matches!(self.kind(id), Some(NodeKind::Expression | NodeKind::Repeat));
        let mut found = closure([to], |id| {
            passes_on(id).then(|| index.list(List::Mentioning(id))).into_iter().flatten()
        });
        let is_holder = !state.draft && state.derivation.is_none();
        if is_holder || state.table {
            for entity in self.entities_within(state.value_type.core().entity()) {
                found.extend(index.list(List::RulesOn(entity)));
                found.extend(index.list(List::ReadPoliciesOf(entity)));
                found.extend(self.queries_reading(entity));
            }
        }
        found.extend(row_users.into_iter().flatten());
        self.in_order(found.into_iter().skip(1))
    }

    /// The queries that read the entity's rows, as their source or through a relationship.
    pub(crate) fn queries_reading(&self, entity: Id) -> Ids {
        let mut queries = Ids::default();
        for node in self.index.nodes_on(List::UsingRowsOf(entity)) {
            if node.as_query().is_some() {
                queries.insert(node.key());
            } else if node.as_relationship().is_some_and(|link| link.to.entity_id == entity) {
                let follows = |query: &Query| {
                    query.relationships.iter().any(|used| used.relationship_id == node.key())
                };
                let users = self.index.nodes_on(List::Mentioning(node.key()));
                let users = users.filter(|user| user.as_query().is_some_and(follows));
                queries.extend(users.map(|user| user.key()));
            }
        }
        queries
    }

    pub(crate) fn kind(&self, id: Id) -> Option<NodeKind> {
        self.index.node(id).map(|node| node.kind())
    }

    pub(crate) fn in_order(&self, ids: impl IntoIterator<Item = Id>) -> Vec<Id> {
        let mut placed: Vec<_> =
            ids.into_iter().filter_map(|id| Some((self.index.order(id)?, id))).collect();
        placed.sort_unstable_by_key(|(order, _)| *order);
        placed.into_iter().map(|(_, id)| id).collect()
    }

    /// These entities, and those whose records lie inside theirs at any depth.
    pub(crate) fn entities_within(&self, entities: impl IntoIterator<Item = Id>) -> Ids {
        closure(entities, |id| {
            let fields = self
                .index
                .node(id)
                .and_then(|node| node.as_entity())
                .into_iter()
                .flat_map(|def| &def.fields);
            fields.filter_map(|field| field.value_type.core().entity())
        })
    }

    /// These nodes, and the UI nodes that show them by any path, nearest first.
    pub(crate) fn with_ancestors(&self, ids: impl IntoIterator<Item = Id>) -> Ids {
        closure(ids, |id| {
            let stored = self.index.stored_edges_at(id).iter().filter(move |edge| {
                edge.to == id
                    && matches!(edge.kind, EdgeKind::Contains | EdgeKind::Renders)
                    && self.kind(edge.from).is_some_and(NodeKind::is_ui)
            });
            self.index.list(List::Parents(id)).chain(stored.map(|edge| edge.from))
        })
    }

    /// The views among these nodes, and those that show one of them.
    pub(crate) fn enclosing_views(&self, ids: impl IntoIterator<Item = Id>) -> Vec<Id> {
        self.with_ancestors(ids)
            .into_iter()
            .filter(|id| self.kind(*id) == Some(NodeKind::View))
            .collect()
    }
}

fn is_among(kind: EdgeKind, kinds: Option<&[EdgeKind]>) -> bool {
    kinds.is_none_or(|kinds| kinds.contains(&kind))
}
