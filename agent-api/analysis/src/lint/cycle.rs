//! Cycles of derivations, `invoke`s and UI children.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use axiom_schema::Id;
use axiom_schema::graph::{Def, Expr, Node, NodeKind};
use rustc_hash::FxHashMap;
use serde_json::json;

use crate::checker::Check;
use crate::db::Reader;
use crate::rule::DEPENDENCY_CYCLE;

/// The message names this many nodes. `details` has them all.
const NAMED: usize = 12;

pub(super) fn node(cx: &mut Check) {
    let (verb, help) = match cx.node.def {
        Def::State(_) | Def::Expression(_) => {
            ("is computed from", "Store one of these states, or derive it from something else.")
        }
        Def::Action(_) => ("invokes", "Remove one `invoke`. To repeat work, use `for-each`."),
        Def::Ui(_) => ("contains", "Remove one of these nodes from its parent's children."),
        Def::Entity(_)
        | Def::Constraint(_)
        | Def::TransitionConstraint(_)
        | Def::Route(_)
        | Def::Integration
        | Def::IntegrationOperation(_)
        | Def::Event(_)
        | Def::Trigger(_)
        | Def::Subscription(_)
        | Def::Storage(_)
        | Def::Query(_)
        | Def::Relationship(_)
        | Def::ReadPolicy(_)
        | Def::AuthorizationPolicy(_)
        | Def::Migration(_)
        | Def::Workflow(_)
        | Def::Unknown(_) => return,
    };
    if !cx.read.flow(cx.id).leads_cycle {
        return;
    }
    let Some(cycle) = shortest_cycle(cx.read, cx.id) else { return };
    let Some(first_link) = links(cx.read, cx.node).into_iter().find(|id| **id == cycle[1]) else {
        return;
    };
    let mut names: Vec<_> = cycle.iter().take(NAMED).map(|id| format!("`{id}`")).collect();
    if cycle.len() > NAMED {
        names.push(format!("{} more", cycle.len() - NAMED));
    }
    cx.report(
        &DEPENDENCY_CYCLE,
        first_link,
        format!("`{}` {verb} itself: {}", cx.id, names.join(" → ")),
    )
    .details(json!({"cycle": cycle}))
    .help(help);
}

/// The mentions by which a cycle can leave this node.
fn links<'n>(read: &Reader, node: &'n Node) -> Vec<&'n Id> {
    match &node.def {
        Def::Ui(ui) => {
            ui.children().filter(|id| read.kind(**id).is_some_and(NodeKind::is_ui)).collect()
        }
        Def::Action(action) => action.callees().filter(|id| read.action(**id).is_some()).collect(),
        Def::Entity(_)
        | Def::State(_)
        | Def::Constraint(_)
        | Def::TransitionConstraint(_)
        | Def::Route(_)
        | Def::Expression(_)
        | Def::Integration
        | Def::IntegrationOperation(_)
        | Def::Event(_)
        | Def::Trigger(_)
        | Def::Subscription(_)
        | Def::Storage(_)
        | Def::Query(_)
        | Def::Relationship(_)
        | Def::ReadPolicy(_)
        | Def::AuthorizationPolicy(_)
        | Def::Migration(_)
        | Def::Workflow(_)
        | Def::Unknown(_) => {
            let mut found = Vec::new();
            for root in node.expressions() {
                root.for_each(&mut |expr| match expr {
                    Expr::Ref { target_id: id } if read.state(*id).is_some() => found.push(id),
                    Expr::ExpressionRef { expression_id: id, .. }
                        if read.kind(*id) == Some(NodeKind::Expression) =>
                    {
                        found.push(id)
                    }
                    _ => {}
                });
            }
            found
        }
    }
}

/// From `start` back to it. A cycle of named expressions alone is validation's, so each step of the
/// search also remembers whether it has passed any other node.
fn shortest_cycle(read: &Reader, start: Id) -> Option<Vec<Id>> {
    let (origin, goal) = ((start, false), (start, true));
    let mut came_from = FxHashMap::default();
    let mut pending = VecDeque::from([origin]);
    while !came_from.contains_key(&goal) {
        let step @ (id, has_passed) = pending.pop_front()?;
        let node = read.body(id)?;
        for next in links(read, node).into_iter().filter(|next| read.flow(**next).is_on_cycle) {
            let next = (*next, has_passed || node.as_expression().is_none());
            if let Entry::Vacant(entry) = came_from.entry(next)
                && next != origin
            {
                entry.insert(step);
                pending.push_back(next);
            }
        }
    }
    let mut cycle: Vec<_> =
        std::iter::successors(Some(&goal), |step| came_from.get(step)).map(|step| step.0).collect();
    cycle.reverse();
    Some(cycle)
}
