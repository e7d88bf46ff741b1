//! Respells the expressions of both graphs alike, so that those which differ only by renames are
//! equal.

use axiom_schema::Id;
use axiom_schema::graph::{Expr, Query};
use axiom_schema::shape::Shape;
use axiom_syntax::graph::Graph;

use super::successors::Successors;
use crate::table::links;

pub(super) struct Spelling<'a> {
    successors: &'a Successors,
    /// Each local name, with a name that says what it stands for. Those start with a NUL, which
    /// keeps them apart from the graph's ids.
    locals: Vec<(Id, Id)>,
}

impl<'a> Spelling<'a> {
    pub(super) fn with_row(successors: &'a Successors, row: Id) -> Self {
        Self { successors, locals: vec![(row, Id::new("\0row"))] }
    }

    /// For the clauses of `query`, which is to be compared with `other`.
    pub(super) fn in_query(
        successors: &'a Successors,
        graph: &Graph,
        query: &Query,
        other: &Query,
    ) -> Self {
        let mut spelling = Self::with_row(successors, query.row_scope_id);
        let mut renamed = 0;
        for parameter in query.parameters.iter() {
            let name = if other.parameters.iter().any(|it| it.id == parameter.id) {
                format!("\0parameter {}", parameter.id)
            } else {
                renamed += 1;
                format!("\0renamed parameter {renamed}")
            };
            spelling.locals.push((parameter.id, Id::new(&name)));
        }
        for (bound, link) in links(graph, query) {
            let [from, to] = [&link.from, &link.to].map(|end| successors.of_field(end.field_id));
            let name = format!("\0{} {from} {to}", link.cardinality);
            spelling.locals.push((bound, Id::new(&name)));
        }
        spelling
    }

    pub(super) fn of_id(&self, id: Id) -> Id {
        match self.locals.iter().rfind(|(local, _)| *local == id) {
            Some((_, name)) => *name,
            None => self.successors.of(id),
        }
    }

    pub(super) fn of(&self, expr: &Expr) -> Expr {
        let mut respelled = expr.clone();
        respelled.for_each_mut(|part: &mut Expr, _| match part {
            Expr::Ref { target_id } => *target_id = self.of_id(*target_id),
            Expr::Field { field_id, .. } => *field_id = self.successors.of_field(*field_id),
            Expr::Object { entity_id, entries } => {
                *entity_id = entity_id.map(|id| self.successors.of(id));
                for entry in entries {
                    entry.field_id = self.successors.of_field(entry.field_id);
                }
            }
            _ => {}
        });
        respelled
    }
}
