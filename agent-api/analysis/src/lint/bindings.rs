//! Bindings that are read where they may still be null.

use axiom_schema::Id;
use axiom_schema::graph::{Expr, Function, StepDef, Type, Workflow, WorkflowBinding};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::checker::Check;
use crate::rule::UNASSIGNED_BINDING;
use crate::steps::Steps;

pub(super) fn workflow(cx: &mut Check, workflow: &Workflow, steps: &Steps) {
    if workflow.bindings.is_empty() {
        return;
    }
    let mut assigned = FxHashSet::default();
    for step in &workflow.steps {
        if let StepDef::WaitEvent { bind, .. } = &step.def {
            assigned.extend(bind.iter().map(|(id, _)| *id));
        }
    }
    // The bindings whose type promises a value, each with its step.
    let mut producers = FxHashMap::default();
    for WorkflowBinding { id, value_type, produced_by } in workflow.bindings.iter() {
        if !assigned.contains(id) {
            let message = format!("no `bind` assigns `{id}`, so it is always null");
            cx.report(&UNASSIGNED_BINDING, id, message)
                .help("Assign it in the `bind` of the `wait-event` step that `producedBy` names.");
        } else if !value_type.as_ref().is_some_and(Type::is_optional) {
            producers.extend(produced_by.map(|step| (*id, step)));
        }
    }
    let passed = Passed::of(steps);
    for step in &workflow.steps {
        for root in step.expressions() {
            for_each_use(root, &mut |id| {
                if let Some(producer) = producers.get(id)
                    && passed.can_reach_without_event(step.id, *producer)
                {
                    let message = format!(
                        "`{id}` may be null here: an instance can come this far without the event \
                         of `{producer}`"
                    );
                    cx.report(&UNASSIGNED_BINDING, id, message);
                }
            });
        }
    }
}

/// Visits each `ref` but those that are only tested for null, or have a value to fall back on.
fn for_each_use<'e>(expr: &'e Expr, visit: &mut impl FnMut(&'e Id)) {
    use Function::{Coalesce, IsEmpty, NonEmpty, Required};
    match expr {
        Expr::Ref { target_id } => visit(target_id),
        Expr::Call { function: Required | IsEmpty | NonEmpty, .. } => {}
        Expr::Call { function: Coalesce, arguments } => {
            if let Some(last) = arguments.last() {
                for_each_use(last, visit);
            }
        }
        _ => expr.for_each_operand(|operand| for_each_use(operand, visit)),
    }
}

/// The events that every path to a step has got. They form a tree, in which the parent of a match
/// is the last match that is certain to come before it.
struct Passed {
    /// The first is the start of the instance.
    matches: Vec<Match>,
    /// For each reachable step, the last match that is certain to come before it.
    before: FxHashMap<Id, usize>,
    /// For each reachable `wait-event`, its own match.
    of_wait: FxHashMap<Id, usize>,
}

#[derive(Clone, Copy, Default)]
struct Match {
    parent: usize,
    /// An ancestor, chosen so that any other is a logarithmic number of jumps away.
    jump: usize,
    depth: usize,
}

impl Passed {
    fn of(steps: &Steps) -> Self {
        let before = steps.entry().map(|entry| (entry, 0)).into_iter().collect();
        let mut tree =
            Self { matches: vec![Match::default()], before, of_wait: Default::default() };
        for step in steps.last_first().into_iter().rev().filter_map(|id| steps.get(id)) {
            let own = tree.before.get(&step.id).copied().unwrap_or_default();
            for successor in step.successors() {
                let mut certain = own;
                if let StepDef::WaitEvent { next: Some(next), .. } = &step.def
                    && std::ptr::eq(next, successor)
                {
                    certain = tree.add(own);
                    tree.of_wait.insert(step.id, certain);
                }
                if let Some(other) = tree.before.get(successor) {
                    certain = tree.common_ancestor(certain, *other);
                }
                tree.before.insert(*successor, certain);
            }
        }
        tree
    }

    fn add(&mut self, parent: usize) -> usize {
        let Match { jump: near, depth, .. } = self.matches[parent];
        let far = self.matches[near].jump;
        let [near_depth, far_depth] = [near, far].map(|at| self.matches[at].depth);
        let jump = if depth - near_depth == near_depth - far_depth { far } else { parent };
        self.matches.push(Match { parent, jump, depth: depth + 1 });
        self.matches.len() - 1
    }

    fn ancestor(&self, mut at: usize, depth: usize) -> usize {
        while self.matches[at].depth > depth {
            let Match { parent, jump, .. } = self.matches[at];
            at = if self.matches[jump].depth < depth { parent } else { jump };
        }
        at
    }

    fn common_ancestor(&self, one: usize, other: usize) -> usize {
        let depth = self.matches[one].depth.min(self.matches[other].depth);
        let [mut one, mut other] = [one, other].map(|at| self.ancestor(at, depth));
        while one != other {
            let [left, right] = [one, other].map(|at| self.matches[at]);
            (one, other) = if left.jump == right.jump {
                (left.parent, right.parent)
            } else {
                (left.jump, right.jump)
            };
        }
        one
    }

    fn can_reach_without_event(&self, step: Id, wait: Id) -> bool {
        match (self.before.get(&step), self.of_wait.get(&wait)) {
            (Some(&last), Some(&wanted)) => self.common_ancestor(last, wanted) != wanted,
            _ => false,
        }
    }
}
