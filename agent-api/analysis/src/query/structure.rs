//! Queries that follow the shape of the graph.

use axiom_schema::graph::{EdgeKind, Expr, NodeKind, Widget};
use axiom_schema::{FieldId, Id};
use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::{Inquiry, Reply};
use crate::edges::{TooManyEdges, merged};
use crate::index::List;
use crate::walk::Ids;

impl Inquiry<'_> {
    /// Of two declarations of one field id, the later counts.
    pub(super) fn field(&self, id: FieldId) -> Option<Value> {
        let entity = self.index.nodes_on(List::EntitiesDeclaring(id)).next_back()?;
        let position = entity.as_entity()?.fields.iter().rposition(|field| field.id == id)?;
        Some(json!({"entityId": entity.key(), "field": entity.to_value()["fields"][position]}))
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
                Some(Widget::Input(input)) => input
                    .location()
                    .is_some_and(|location| location.written_fields().any(|id| id == field.id)),
                _ => false,
            })
        }))
    }

    pub(super) fn subgraph(
        &self,
        root: Id,
        depth: u32,
        kinds: Option<&[EdgeKind]>,
    ) -> Result<Reply, TooManyEdges> {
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
        Ok(Reply::Record(vec![
            ("nodes", self.nodes(nodes)),
            ("edges", Reply::Edges(merged(edges))),
        ]))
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
