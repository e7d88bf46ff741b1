//! The steps that validation accepts and that cannot work, and workflows that nothing starts.

use axiom_schema::graph::{Arguments, Expr, Primitive, StepDef, Type, Workflow, WorkflowStep};
use axiom_schema::{Id, reserved};
use rustc_hash::FxHashSet;

use super::fit::{self, Slot};
use super::{arguments, bindings, operands, restarts};
use crate::checker::{Check, stray_arguments};
use crate::index::List;
use crate::rule::{
    AUTHORITY_MISMATCH, INCOMPLETE_STEP, INEFFECTIVE_SETTING, MISSING_PRINCIPAL_ENTITY,
    NAME_COLLISION, TYPE_CONFUSION, UNKNOWN_ARGUMENT, UNUSED_NODE,
};
use crate::steps::Steps;

const DATETIME: Type = Type::Primitive { primitive: Primitive::Datetime };

pub(super) fn node(cx: &mut Check) {
    let Some(workflow) = cx.node.as_workflow() else { return };
    names(cx, workflow);
    if workflow.start_policy.is_none() && !cx.read.any(List::ActionsStarting(cx.id)) {
        let message = format!("no action starts `{}`, and no client may", cx.id);
        cx.report(&UNUSED_NODE, &cx.node.id, message)
            .help("Give an action a `start-workflow`, or give the workflow a `startPolicy`.");
    }
    let steps = Steps::of(workflow);
    bindings::workflow(cx, workflow, &steps);
    restarts::workflow(cx, &steps);
}

fn names(cx: &mut Check, workflow: &Workflow) {
    let inputs: FxHashSet<_> = workflow.inputs.iter().map(|input| input.id).collect();
    let bindings = || workflow.bindings.iter().map(|binding| &binding.id);
    for id in bindings().filter(|id| inputs.contains(id)) {
        cx.report(&NAME_COLLISION, id, format!("`{id}` is already the id of an input"));
    }
    for id in workflow.inputs.iter().map(|input| &input.id).chain(bindings()) {
        if [reserved::WORKFLOW_PRINCIPAL, reserved::WORKFLOW_EVENT].contains(&id.as_str()) {
            cx.report(&NAME_COLLISION, id, format!("`{id}` already has a meaning in a step"));
        }
    }
    let mut first = None;
    for root in workflow.steps.iter().flat_map(WorkflowStep::expressions) {
        root.for_each_ref(|id| {
            first = first.or((id.as_str() == reserved::WORKFLOW_PRINCIPAL).then_some(id))
        });
    }
    if let Some(id) = first.filter(|_| cx.read.principal_entity_id().is_none()) {
        let message = "this reads the starter, but the graph does not say what a caller is";
        cx.report(&MISSING_PRINCIPAL_ENTITY, id, message).warning();
    }
}

/// Called for each step, with the names that it reads in scope.
pub(crate) fn step<'w>(
    cx: &mut Check,
    step: &WorkflowStep,
    type_of_binding: impl Fn(Id) -> Option<&'w Type>,
) {
    let mut needs = |key: &str, is_there: bool| {
        if !is_there {
            let message = format!("`{}` has no `{key}`, so no server accepts the graph", step.id);
            cx.report(&INCOMPLETE_STEP, step, message);
        }
    };
    match &step.def {
        StepDef::Action { action, arguments, next, .. } => {
            needs("next", next.is_some());
            if let Some(id) = action {
                call(cx, id, arguments);
            }
        }
        StepDef::WaitEvent { r#where, bind, timeout, next, on_timeout, .. } => {
            needs("next", next.is_some());
            if let Some(condition) = r#where {
                operands::condition(cx, condition);
            }
            for (id, value) in bind.iter() {
                if let Some(wanted) = type_of_binding(*id) {
                    fit::expression(cx, value, wanted, Slot::Loose);
                }
            }
            if let Some(id) = on_timeout.as_ref().filter(|_| timeout.is_none()) {
                cx.report(
                    &INEFFECTIVE_SETTING,
                    id,
                    "this wait has no `timeout`, and never ends so",
                )
                .help("Add a `timeout`, or remove `onTimeout`.");
            }
        }
        StepDef::Timer { at, next, .. } => {
            needs("next", next.is_some());
            if let Some(at) = at {
                moment(cx, at);
            }
        }
        StepDef::Branch { when, then, r#else } => {
            needs("when", when.is_some());
            needs("then", then.is_some());
            needs("else", r#else.is_some());
            if let Some(condition) = when {
                operands::condition(cx, condition);
            }
        }
        StepDef::Complete { .. } | StepDef::Fail { .. } | StepDef::Unknown(_) => {}
    }
}

fn call(cx: &mut Check, id: &Id, given: &Arguments) {
    let Some(action) = cx.read.action(*id) else { return };
    if !cx.read.flow(*id).is_server_action {
        let message = format!("`{id}` is a client action, which the server does not have");
        cx.report(&AUTHORITY_MISMATCH, id, message).help("Aim the step at a server action.");
    } else if !action.allows_system {
        let message = format!("a step runs as `system`, which `{id}` does not allow");
        cx.report(&AUTHORITY_MISMATCH, id, message)
            .help("Add `system` to the action's `allowedSources`.");
    }
    arguments::required(cx, id, given, "Add each to `arguments`, under the parameter's id.");
    arguments::types(cx, *id, given);
    for key in stray_arguments(action.parameters, given) {
        cx.stray_argument(&UNKNOWN_ARGUMENT, *id, action.parameters, key);
    }
}

/// Checks the `at` of a timer. A text may spell a datetime.
fn moment(cx: &mut Check, at: &Expr) {
    let found = cx.infer_precisely(at).filter(|found| !fit::is_unknown(found));
    let found = match found.as_ref().map(Type::bare) {
        None if fit::is_null(at) => "null".to_owned(),
        None => return,
        Some(found) if *found == Type::NUMBER => return,
        Some(found) if [Type::STRING, DATETIME].contains(found) => {
            return fit::expression(cx, at, &DATETIME, Slot::Loose);
        }
        Some(found) => found.to_string(),
    };
    cx.report(&TYPE_CONFUSION, at, format!("expected a datetime or a number, but this is {found}"))
        .help("Give a datetime, or the milliseconds since 1970.");
}
