//! The timers whose `at` is a datetime. Axiom takes only a number there.

use axiom_schema::graph::{Expr, NodeKind, StepDef, Type};
use axiom_schema::shape::{Part, Shape};
use axiom_syntax::graph::Graph;
use rustc_hash::FxHashMap;

use crate::checker::Notes;
use crate::db::Reader;
use crate::index::Index;
use crate::references::Reference;

pub(crate) fn datetime_timers(index: &Index) -> Vec<Reference> {
    let mut found = Vec::new();
    for node in index.nodes_of(NodeKind::Workflow) {
        let steps = node.as_workflow().into_iter().flat_map(|workflow| &workflow.steps);
        let moments = steps.filter_map(|step| match &step.def {
            StepDef::Timer { at, .. } => at.as_ref(),
            _ => None,
        });
        let mut moments: Vec<_> = moments.map(Part::of::<Expr>).collect();
        if moments.is_empty() {
            continue;
        }
        let notes = Notes::of(&Reader::direct(index), node);
        let types: FxHashMap<_, _> = notes.expressions.into_iter().collect();
        let is_text = |found: &Type| !found.clashes_with(&Type::STRING);
        moments.retain(|part| types.get(part).and_then(Option::as_ref).is_some_and(is_text));
        let pointers = node.pointers(moments.iter().copied());
        let pointers = moments.iter().filter_map(|part| pointers.get(part));
        found.extend(pointers.map(|pointer| Reference::at(index.graph(), node.key(), pointer)));
    }
    found
}

/// The place of each `at` of a timer that is a datetime.
pub fn places_of_datetime_timers(graph: &Graph) -> Vec<Reference> {
    if graph.nodes().all(|(_, node)| node.as_workflow().is_none()) {
        return Vec::new();
    }
    datetime_timers(&Index::new(graph))
}
