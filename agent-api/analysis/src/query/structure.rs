//! Queries that follow the shape of the graph.

use axiom_schema::graph::{EdgeKind, Expr, Kind, NodeKind, Widget};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::StoredNode;
use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::QueryContext;
use super::parts::{AsWritten, Nodes};
use crate::edges::{Edge, READ, TooManyEdges, merged};
use crate::index::List;
use crate::walk::Ids;

/// A field, and the entity that declares it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct FoundField {
    entity_id: Id,
    /// The field as it is written. `axiom schema graph` describes it.
    field: AsWritten,
}

/// The neighbourhood of a node.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Subgraph {
    /// Nearest first, starting with the root.
    nodes: Nodes,
    edges: Vec<Edge>,
}

impl QueryContext<'_> {
    pub(super) fn dependencies(&self, id: Id, kinds: Option<&[EdgeKind]>) -> Nodes {
        self.nodes(self.edges.outgoing(id, kinds).iter().map(|edge| edge.to))
    }

    pub(super) fn dependents(&self, id: Id, kinds: Option<&[EdgeKind]>) -> Nodes {
        self.nodes(self.edges.incoming(id, kinds).iter().map(|edge| edge.from))
    }

    pub(super) fn expression_consumers(&self, id: Id) -> Nodes {
        let linked = self.edges.sources(id, &[EdgeKind::References]).filter(|user| *user != id);
        // The expressions of these two kinds give no edges.
        let has_no_edges =
            |node: &StoredNode| matches!(node.kind(), NodeKind::Workflow | NodeKind::Migration);
        let definition = self.of_kind(NodeKind::Expression, [id]);
        self.nodes(linked.chain(definition.flat_map(|id| self.mentioning(id, has_no_edges))))
    }

    pub(super) fn expression_dependencies(&self, id: Id) -> Nodes {
        let read =
            self.of_kind(NodeKind::Expression, [id]).flat_map(|id| self.edges.targets(id, READ));
        self.only(NodeKind::State, read)
    }

    pub(super) fn forms_for(&self, entity: Id) -> Nodes {
        let inputs = self.of_kind(NodeKind::Input, self.ui_nodes_for(entity));
        self.only(NodeKind::Form, self.edges.with_ancestors(inputs))
    }

    /// Of two declarations of one field id, the later counts.
    pub(super) fn field(&self, id: FieldId) -> Option<FoundField> {
        let entity = self.index.nodes_on(List::EntitiesDeclaring(id)).next_back()?;
        let position = entity.as_entity()?.fields.iter().rposition(|field| field.id == id)?;
        let field = entity.to_value()["fields"][position].take().into();
        Some(FoundField { entity_id: entity.key(), field })
    }

    pub(super) fn states_for(&self, entity: Id) -> impl Iterator<Item = Id> {
        self.of_kind(NodeKind::State, self.edges.sources(entity, &[EdgeKind::References]))
    }

    pub(super) fn ui_nodes_for(&self, entity: Id) -> Vec<Id> {
        let fields = self
            .index
            .node(entity)
            .and_then(|node| node.as_entity())
            .into_iter()
            .flat_map(|def| &def.fields);
        self.edges.in_order(fields.flat_map(|field| {
            self.mentioning(field.id.into(), |node| match node.as_widget() {
                Some(Widget::FieldDisplay { field_id, .. }) => *field_id == field.id,
                _ => node
                    .facts()
                    .binding
                    .is_some_and(|location| location.written_fields().any(|id| id == field.id)),
            })
        }))
    }

    pub(super) fn subgraph(
        &self,
        root: Id,
        depth: u32,
        kinds: Option<&[EdgeKind]>,
    ) -> Result<Subgraph, TooManyEdges> {
        let mut nodes = Ids::from_iter(self.index.node(root).map(|_| root));
        let (mut edges, mut expanded) = (Vec::new(), 0);
        for _ in 0..depth {
            let frontier = std::mem::replace(&mut expanded, nodes.len())..nodes.len();
            if frontier.is_empty() {
                break;
            }
            for position in frontier {
                let around = self.edges.around(nodes[position], kinds);
                let ends = around.iter().flat_map(|edge| [edge.from, edge.to]);
                nodes.extend(ends.filter(|id| self.index.node(*id).is_some()));
                edges.extend(around);
                // Each is found from both of its ends at most.
                self.edges.check_count(edges.len() / 2)?;
            }
        }
        Ok(Subgraph { nodes: self.nodes(nodes), edges: merged(edges) })
    }

    /// A named expression's body counts at its first use, ahead of that use's arguments.
    pub(super) fn referenced_by(&self, root: &Expr) -> Vec<Id> {
        let (mut found, mut entered, mut pending) = (Vec::new(), FxHashSet::default(), vec![root]);
        while let Some(expr) = pending.pop() {
            let start = pending.len();
            match expr {
                Expr::Ref { target_id } => found.push(*target_id),
                Expr::ExpressionRef { expression_id, .. } if entered.insert(*expression_id) => {
                    let definition =
                        self.index.node(*expression_id).and_then(|node| node.as_expression());
                    pending.extend(definition.map(|def| &def.expression));
                }
                _ => {}
            }
            expr.for_each_operand(|operand| pending.push(operand));
            pending[start..].reverse();
        }
        found
    }
}
