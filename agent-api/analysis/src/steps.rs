//! The steps of a workflow as a graph. A workflow can have very many steps, so nothing here
//! recurses or searches their list.

use axiom_schema::Id;
use axiom_schema::graph::{StepDef, Workflow, WorkflowStep};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::walk::{Ids, closure, post_order};

pub(crate) struct Steps<'a> {
    entry: Option<Id>,
    /// Of a repeated id the first counts.
    by_id: FxHashMap<Id, &'a WorkflowStep>,
}

/// Whether it was written as an object with an id. Anything else decodes to a step without one.
pub(crate) fn has_id(step: &WorkflowStep) -> bool {
    !step.id.as_str().is_empty()
}

impl<'a> Steps<'a> {
    pub(crate) fn of(workflow: &'a Workflow) -> Self {
        let steps = workflow.steps.iter().rev().filter(|step| has_id(step));
        Self { entry: workflow.entry, by_id: steps.map(|step| (step.id, step)).collect() }
    }

    pub(crate) fn get(&self, id: Id) -> Option<&'a WorkflowStep> {
        self.by_id.get(&id).copied()
    }

    /// Whether no earlier step has its id.
    pub(crate) fn is_first(&self, step: &WorkflowStep) -> bool {
        self.get(step.id).is_some_and(|first| std::ptr::eq(first, step))
    }

    pub(crate) fn entry(&self) -> Option<Id> {
        self.entry.filter(|id| self.by_id.contains_key(id))
    }

    /// Those that exist.
    pub(crate) fn successors(&self, id: Id) -> impl Iterator<Item = Id> {
        let written = self.get(id).into_iter().flat_map(WorkflowStep::successors);
        written.copied().filter(|id| self.by_id.contains_key(id))
    }

    pub(crate) fn reachable(&self) -> Ids {
        closure(self.entry(), |id| self.successors(id))
    }

    /// The reachable steps. Cycles aside, each comes after all that it leads to.
    pub(crate) fn last_first(&self) -> Vec<Id> {
        post_order(self.entry(), |id| self.successors(id).collect())
    }

    /// A step on a reachable cycle, with its successor that closes the cycle.
    pub(crate) fn link_back(&self) -> Option<(Id, &'a Id)> {
        let mut finished = FxHashSet::default();
        for id in self.last_first() {
            let is_open = |next: &&Id| self.by_id.contains_key(*next) && !finished.contains(*next);
            if let Some(next) = self.get(id)?.successors().find(is_open) {
                return Some((id, next));
            }
            finished.insert(id);
        }
        None
    }

    /// The actions that an instance can run before it first waits.
    pub(crate) fn actions_at_once(&self) -> impl Iterator<Item = &'a Id> {
        let waits = |step: &WorkflowStep| {
            matches!(step.def, StepDef::Timer { .. } | StepDef::WaitEvent { .. })
        };
        let passed = closure(self.entry(), |id| {
            self.successors(id).filter(move |_| !self.get(id).is_some_and(waits))
        });
        passed.into_iter().filter_map(|id| self.get(id)?.action_id())
    }

    /// The actions that can follow once one of these `wait-event` steps has got its event.
    pub(crate) fn actions_after(
        &self,
        waits: impl Iterator<Item = &'a WorkflowStep>,
    ) -> impl Iterator<Item = Id> {
        let first = waits.filter_map(|step| match step.def {
            StepDef::WaitEvent { next, .. } => next,
            _ => None,
        });
        let later = closure(first, |id| self.successors(id));
        later.into_iter().filter_map(|id| self.get(id)?.action_id().copied())
    }
}

/// The actions of its steps, in the order of the steps, repeats kept.
pub(crate) fn actions_of(workflow: &Workflow) -> impl Iterator<Item = Id> {
    workflow.steps.iter().filter_map(|step| step.action_id().copied())
}

/// The events that its steps wait for, likewise.
pub(crate) fn events_of(workflow: &Workflow) -> impl Iterator<Item = Id> {
    workflow.steps.iter().filter_map(|step| step.event_id().copied())
}
