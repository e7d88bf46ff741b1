//! The rows `{key, values}` that a `query` operation binds for a query with `aggregate`. No entity
//! declares their fields.

use std::cell::LazyCell;

use axiom_schema::graph::{AggregateFunction, Expr, Node, Op, Query, Type};
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::Graph;
use rustc_hash::FxHashSet;

const KEY: &str = "key";
pub(crate) const VALUES: &str = "values";

/// A field, with its type if that is known.
pub(crate) type TotalField = (FieldId, Option<Type>);

/// The fields of the totals that the node's `query` operations bind.
pub(crate) fn fields_of_totals<'q>(
    node: &Node,
    query: impl Fn(Id) -> Option<&'q Query>,
) -> Vec<TotalField> {
    use AggregateFunction::{Average, Count, Sum};
    let mut fields = Vec::new();
    for op in node.as_action().into_iter().flat_map(|action| &action.operations) {
        let Op::Query { query_id, .. } = op else { continue };
        let Some(query) = query(*query_id).filter(|query| query.is_aggregate()) else { continue };
        fields.extend([KEY, VALUES].map(|name| (FieldId(Id::new(name)), None)));
        for aggregate in &query.aggregate {
            let is_number = matches!(aggregate.function, Count | Sum | Average);
            fields.extend(aggregate.r#as.map(|name| (name, is_number.then_some(Type::NUMBER))));
        }
    }
    fields
}

/// Each read of such a field that Axiom 1.0 refuses: the action, the field, and the pointer from
/// the action.
pub fn reads_of_totals(graph: &Graph) -> Vec<(Id, FieldId, String)> {
    let declared = LazyCell::new(|| {
        let entities = graph.nodes().filter_map(|(_, node)| node.as_entity());
        entities.flat_map(|entity| &entity.fields).map(|field| field.id).collect::<FxHashSet<_>>()
    });
    let mut reads = Vec::new();
    for (_, stored) in graph.nodes() {
        let node: &Node = stored;
        let fields = fields_of_totals(node, |id| graph.node(id)?.as_query());
        if fields.is_empty() {
            continue;
        }
        node.for_each_part(|part, at| {
            if let Some(Expr::Field { field_id, .. }) = part.downcast_ref()
                && fields.iter().any(|(id, _)| id == field_id)
                && !declared.contains(field_id)
            {
                reads.push((stored.key(), *field_id, at.key("fieldId").to_string()));
            }
            true
        });
    }
    reads
}
