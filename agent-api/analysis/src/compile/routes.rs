//! Routes as the client IR lists them.

use axiom_schema::graph::{Node, Route};
use axiom_schema::ir::{CompiledRoute, Segment};
use axiom_schema::shape::{Encoder, Written};
use feruca::{Collator, Tailoring};
use serde_json::Value;

pub(super) fn compile<'a>(node: &Written<'a, Node>, route: &'a Route) -> Value {
    let mut encoder = Encoder::default();
    let written = node.members().get(&route.parameters);
    let compiled = CompiledRoute {
        id: node.id,
        path: route.path.clone(),
        view_id: route.view_id,
        segments: route.segments().map(|piece| segment(piece, route)).collect(),
        parameters: written.map(|list| encoder.quote(list.to_value())).unwrap_or_default(),
        specificity: specificity(route) as f64,
    };
    encoder.encode(&compiled)
}

fn segment(piece: &str, route: &Route) -> Segment {
    let Some(name) = piece.strip_prefix(':') else {
        return Segment::Static { value: piece.to_owned() };
    };
    let parameter =
        route.parameters.iter().find(|parameter| parameter.name.as_deref() == Some(name));
    Segment::Parameter { value: name.to_owned(), parameter_id: parameter.map(|it| it.id) }
}

fn specificity(route: &Route) -> usize {
    route.segments().filter(|piece| piece.starts_with(':')).count()
}

/// Puts routes in the order in which a client tries them.
pub(super) fn sort<T>(routes: &mut [(&Route, T)]) {
    // These settings match JavaScript's `localeCompare`: punctuation counts, and paths that collate
    // alike keep their order.
    let mut collator = Collator::new(Tailoring::default(), false, false);
    routes.sort_by(|(one, _), (other, _)| {
        let by_specificity = specificity(one).cmp(&specificity(other));
        by_specificity.then_with(|| collator.collate(one.path.as_str(), other.path.as_str()))
    });
}
