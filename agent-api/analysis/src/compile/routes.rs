//! Routes, in the order in which a client tries them.

use axiom_schema::Id;
use axiom_schema::graph::{NodeKind, Route};
use feruca::{Collator, Tailoring};
use serde::Serialize;
use serde_json::{Value, json};

use crate::index::Index;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CompiledRoute<'a> {
    id: Id,
    path: &'a str,
    view_id: Id,
    segments: Vec<Segment<'a>>,
    parameters: Value,
    /// How many segments are parameters.
    specificity: usize,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum Segment<'a> {
    Static {
        value: &'a str,
    },
    Parameter {
        value: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        parameter_id: Option<Id>,
    },
}

impl<'a> Segment<'a> {
    fn new(piece: &'a str, route: &Route) -> Self {
        let Some(value) = piece.strip_prefix(':') else { return Self::Static { value: piece } };
        let parameter =
            route.parameters.iter().find(|parameter| parameter.name.as_deref() == Some(value));
        Self::Parameter { value, parameter_id: parameter.map(|parameter| parameter.id) }
    }
}

pub(super) fn compile(index: &Index) -> Vec<CompiledRoute<'_>> {
    let compiled = index.nodes_of(NodeKind::Route).filter_map(|node| {
        let route = node.as_route()?;
        let segments: Vec<_> = route.segments().map(|piece| Segment::new(piece, route)).collect();
        Some(CompiledRoute {
            id: node.key(),
            path: &route.path,
            view_id: route.view_id,
            parameters: if route.parameters.is_empty() {
                json!([])
            } else {
                node.to_value()["parameters"].take()
            },
            specificity: segments
                .iter()
                .filter(|segment| matches!(segment, Segment::Parameter { .. }))
                .count(),
            segments,
        })
    });
    let mut routes: Vec<_> = compiled.collect();
    // Punctuation counts, and paths that collate alike keep their order: JavaScript's
    // `localeCompare`.
    let mut collator = Collator::new(Tailoring::default(), false, false);
    routes.sort_by(|a, b| {
        a.specificity.cmp(&b.specificity).then_with(|| collator.collate(a.path, b.path))
    });
    routes
}
