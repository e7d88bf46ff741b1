//! Triggers and routes that a merge of one file at a time puts out of order.
//!
//! A node that one side adds stays in its file. If the other side has moved its neighbours to other
//! files, it may end up on the wrong side of them.

use axiom_agent_api::{Branches, Graph};
use axiom_schema::Id;
use axiom_schema::graph::NodeKind;

use super::surroundings::Surroundings;

/// A sentence for each such node. `branches` hold the one file. Without `surroundings` a removal
/// cannot be told from a move, so a neighbour that left the file counts as moved.
pub(super) fn displaced(
    branches: Branches,
    is_document: bool,
    surroundings: Option<&Surroundings>,
) -> Vec<String> {
    let is_old = |id| branches.ancestors.iter().any(|ancestor| ancestor.node(id).is_some());
    let mut sentences = Vec::new();
    for (adding, moving, whole_moving) in [
        (branches.ours, branches.theirs, surroundings.map(|it| (&it.theirs, it.file))),
        (branches.theirs, branches.ours, surroundings.map(|it| (&it.ours, it.file))),
    ] {
        let is_past = |neighbour: Id, was_earlier: bool| match whole_moving {
            Some((whole, file)) => whole.placed(neighbour).is_some_and(|placed| {
                let is_earlier = position(whole, placed.file) < position(whole, file.included());
                is_earlier != was_earlier
            }),
            // No file comes before the document.
            None => was_earlier || !is_document,
        };
        for kind in [NodeKind::Trigger, NodeKind::Route] {
            let (mut added, mut left) = (Vec::new(), Vec::new());
            for (order, node) in adding.nodes() {
                if node.kind() == kind && moving.node(node.key()).is_none() {
                    let list = if is_old(node.key()) { &mut left } else { &mut added };
                    list.push((order, node.key()));
                }
            }
            for (order, id) in added {
                let passed = left.iter().rfind(|(at, neighbour)| is_past(*neighbour, *at < order));
                if let Some((at, neighbour)) = passed {
                    let place = if *at < order { "after" } else { "before" };
                    sentences.push(format!(
                        "one side added `{id}` {place} `{neighbour}`, which the other took out of \
                         this file; if it was moved, move `{id}` to stay {place} it"
                    ));
                }
            }
        }
    }
    sentences
}

/// Where a file comes in the order of nodes. The document is `None`, which sorts first.
fn position(graph: &Graph, included: Option<Id>) -> Option<usize> {
    graph.frame().included.iter().position(|file| Some(file.path) == included)
}
