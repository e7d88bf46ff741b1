//! Whether the workflows of a Server IR can be run. No action need exist: a step without its action
//! fails when it is reached.

use axiom_schema::graph::{Duration, Expr, Function, StepDef, Workflow, WorkflowStep};
use axiom_schema::ir::ServerIr;
use axiom_schema::{Diagnostic, Id, reserved};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::structure::diagnostic_at;

const MAX_PROBLEMS: usize = 100;

#[derive(Serialize)]
struct Problem {
    code: String,
    message: String,
}

/// `pointer` is that of the first problem.
fn refusal(pointer: &str, mut problems: Vec<Problem>) -> Option<Diagnostic> {
    problems.truncate(MAX_PROBLEMS);
    let message = &problems.first()?.message;
    Some(diagnostic_at("WORKFLOW_INVALID_IR", pointer, message).with("problems", &problems))
}

/// Sums up those of `errors` that are about the shape of a workflow.
pub(super) fn of_malformed(errors: &[Diagnostic]) -> Option<Diagnostic> {
    let is_of_workflow = |error: &&Diagnostic| {
        let pointer = error.details.as_ref().and_then(|it| it.get("pointer")?.as_str());
        pointer.is_some_and(|pointer| pointer.starts_with("/workflows"))
    };
    let problem = |error: &Diagnostic| Problem {
        code: "WORKFLOW_INVALID_STEP".into(),
        message: error.message.clone(),
    };
    refusal("", errors.iter().filter(is_of_workflow).map(problem).collect())
}

pub(super) fn check(ir: &ServerIr) -> impl Iterator<Item = Diagnostic> {
    ir.workflows.iter().enumerate().filter_map(|(index, workflow)| {
        refusal(&format!("/workflows/{index}"), problems_of(workflow))
    })
}

fn problems_of(workflow: &Workflow) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut note = |code: &str, message| problems.push(Problem { code: code.into(), message });
    let mut steps = FxHashMap::default();
    for step in &workflow.steps {
        if steps.insert(step.id, step).is_some() {
            note("WORKFLOW_DUPLICATE_STEP_ID", format!("two steps are called `{}`", step.id));
        }
    }
    if !workflow.entry.is_some_and(|entry| steps.contains_key(&entry)) {
        note("WORKFLOW_ENTRY_NOT_FOUND", "`entry` is no step".into());
    }
    for binding in workflow.bindings.iter() {
        if !binding.produced_by.is_some_and(|step| steps.contains_key(&step)) {
            note("WORKFLOW_STEP_NOT_FOUND", format!("no step produces `{}`", binding.id));
        }
    }
    let bindings: FxHashSet<Id> = workflow.bindings.iter().map(|binding| binding.id).collect();
    let inputs: FxHashSet<Id> = workflow.inputs.iter().map(|input| input.id).collect();
    for step in &workflow.steps {
        let mut note =
            |code: &str, what: &str| note(code, format!("the step `{}` {what}", step.id));
        if let Some((code, what)) = lack_of(&step.def) {
            note(code, what);
        }
        for next in step.successors().filter(|next| !steps.contains_key(next)) {
            note("WORKFLOW_STEP_NOT_FOUND", &format!("leads to `{next}`, which is no step"));
        }
        if let StepDef::WaitEvent { bind, .. } = &step.def {
            for (id, _) in bind.iter().filter(|(id, _)| !bindings.contains(id)) {
                note("WORKFLOW_BINDING_NOT_FOUND", &format!("binds `{id}`, which is no binding"));
            }
        }
        let sees = |id: &Id| match id.as_str() {
            reserved::WORKFLOW_PRINCIPAL => true,
            reserved::WORKFLOW_EVENT if matches!(step.def, StepDef::WaitEvent { .. }) => true,
            _ => inputs.contains(id) || bindings.contains(id),
        };
        for root in step.expressions() {
            root.for_each(&mut |expr| match expr {
                Expr::Ref { target_id } if !sees(target_id) => {
                    note("WORKFLOW_EXPRESSION_SCOPE", &format!("cannot see `{target_id}`"));
                }
                Expr::Call { function: function @ (Function::Now | Function::Uuid), .. } => {
                    note("WORKFLOW_NONDETERMINISTIC", &format!("calls `{function}`"));
                }
                _ => {}
            });
        }
    }
    if has_cycle(&steps) {
        note("WORKFLOW_CYCLE_NOT_ALLOWED", "its steps form a cycle".into());
    }
    problems
}

/// What is wrong with a step, whatever the other steps are.
fn lack_of(def: &StepDef) -> Option<(&'static str, &'static str)> {
    let is_empty = |duration: &Duration| !duration.seconds.is_some_and(|seconds| seconds > 0.0);
    Some(match def {
        StepDef::Unknown(_) => ("WORKFLOW_INVALID_STEP", "is of no known type"),
        StepDef::Action { action: None, .. } => ("WORKFLOW_INVALID_STEP", "has no `action`"),
        StepDef::WaitEvent { event: None, .. } => ("WORKFLOW_INVALID_STEP", "has no `event`"),
        StepDef::Branch { when: None, .. } => ("WORKFLOW_INVALID_STEP", "has no `when`"),
        StepDef::Action { next: None, .. }
        | StepDef::WaitEvent { next: None, .. }
        | StepDef::Timer { next: None, .. }
        | StepDef::Branch { then: None, .. }
        | StepDef::Branch { r#else: None, .. } => ("WORKFLOW_STEP_NOT_FOUND", "lacks a successor"),
        StepDef::Action { retry: Some(retry), .. } if !retry.is_valid() => {
            ("WORKFLOW_INVALID_RETRY_POLICY", "has a `retry` whose numbers do not agree")
        }
        StepDef::Timer { after, at, .. } if after.is_some() == at.is_some() => {
            ("WORKFLOW_INVALID_TIMER", "must have either `after` or `at`")
        }
        StepDef::Timer { after: Some(wait), .. }
        | StepDef::WaitEvent { timeout: Some(wait), .. }
            if is_empty(wait) =>
        {
            ("WORKFLOW_INVALID_TIMER", "must wait for more than 0 seconds")
        }
        _ => return None,
    })
}

/// Takes away the steps that nothing leads to, until none is left or only cycles and their tails.
fn has_cycle(steps: &FxHashMap<Id, &WorkflowStep>) -> bool {
    let mut ways_in: FxHashMap<Id, usize> = steps.keys().map(|id| (*id, 0)).collect();
    for next in steps.values().flat_map(|step| step.successors()) {
        ways_in.entry(*next).and_modify(|count| *count += 1);
    }
    let mut free: Vec<Id> = ways_in.extract_if(|_, count| *count == 0).map(|it| it.0).collect();
    while let Some(id) = free.pop() {
        for next in steps[&id].successors() {
            let Some(count) = ways_in.get_mut(next) else { continue };
            *count -= 1;
            if *count == 0 {
                ways_in.remove(next);
                free.push(*next);
            }
        }
    }
    !ways_in.is_empty()
}
