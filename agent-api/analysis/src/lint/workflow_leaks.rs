//! What the `output` or `error` of a workflow shows to those who may inspect its instances.

use axiom_schema::Id;
use axiom_schema::graph::{Def, StepDef, Workflow, WorkflowStep};
use axiom_schema::reserved::WORKFLOW_EVENT;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::callers::{tells_callers_apart, tells_starters_apart};
use super::leaks::{self, ANSWERED, SHARED};
use super::row_flow::{Following, RowFlow, Source};
use crate::checker::Check;
use crate::db::Reader;
use crate::rule::{READ_POLICY_CIRCUMVENTED, SERVER_ONLY_LEAK};

const HELP: &str =
    "Leave it out of `output` and `error`, and let an action of the workflow store it.";

pub(super) fn node(cx: &mut Check) {
    let starts_workflow = |id| cx.read.flow(id).starts_workflow;
    match &cx.node.def {
        Def::Action(action) if starts_workflow(cx.id) => inputs(cx, |flow| flow.run(action)),
        Def::Trigger(trigger) if starts_workflow(trigger.action_id) => {
            inputs(cx, |flow| flow.invoke(&trigger.action_id, &trigger.arguments));
        }
        Def::Workflow(workflow) => payloads(cx, workflow),
        _ => {}
    }
}

/// Who gets to see the instances of a workflow.
#[derive(Clone, Copy, PartialEq)]
enum Audience {
    /// The starter, if that is a client.
    Owner,
    /// Those whom an `instanceAccessPolicy` picks by who they are.
    Chosen,
    /// Any caller who is signed in, or any at all.
    Everyone,
}

fn audience(read: &Reader, workflow: &Workflow) -> Audience {
    match workflow.instance_access_policy.and_then(|policy| read.allow_of(policy)) {
        None => Audience::Owner,
        Some(allow) if tells_callers_apart(read, allow) => Audience::Chosen,
        Some(_) => Audience::Everyone,
    }
}

fn inputs<'a>(cx: &mut Check<'a>, run: impl Fn(&mut RowFlow<'a>)) {
    let read = cx.read;
    // The items of a query are the starter's to see, so they count only if others see them too.
    for (following, is_for_all) in [(ANSWERED, false), (SHARED, true)] {
        let mut flow = RowFlow::new(read, Following { hidden_states: true, ..following });
        run(&mut flow);
        for (workflow_id, Source { mention, table }) in flow.shown {
            let workflow = read.body(workflow_id).and_then(|node| node.as_workflow());
            let (Some(mention), Some(workflow)) = (mention, workflow) else { continue };
            let is_seen = match audience(read, workflow) {
                Audience::Owner => !is_for_all && read.runs_for_client(cx.id),
                Audience::Chosen => !is_for_all,
                Audience::Everyone => is_for_all,
            };
            if is_seen {
                report(cx, mention, workflow_id, table);
            }
        }
    }
}

fn report(cx: &mut Check, mention: &Id, workflow_id: Id, source: Id) {
    let fate = format!("whoever may inspect an instance of `{workflow_id}` gets this at its end");
    if cx.read.entity_of_table(source).is_some_and(|entity| cx.read.hides_rows(entity)) {
        return leaks::report(cx, &READ_POLICY_CIRCUMVENTED, mention, source, &fate, HELP);
    }
    cx.report(&SERVER_ONLY_LEAK, mention, format!("{fate}, and `{source}` is `serverOnly`"))
        .warning()
        .details(json!({"stateId": source}))
        .help(HELP);
}

/// An event is offered to every instance that waits for it, whoever has started that.
fn payloads(cx: &mut Check, workflow: &Workflow) {
    let (read, payload) = (cx.read, Id::new(WORKFLOW_EVENT));
    let audience = audience(read, workflow);
    // The bindings that draw on a payload which may be another caller's, each with its event.
    let mut events = FxHashMap::default();
    for step in &workflow.steps {
        let StepDef::WaitEvent { event: Some(event), r#where, bind, .. } = &step.def else {
            continue;
        };
        let is_starters = r#where.as_ref().is_some_and(|it| tells_starters_apart(read, it));
        if is_starters && audience != Audience::Everyone {
            continue;
        }
        for (id, value) in bind.iter() {
            let mut source = None;
            value.for_each_ref(|name| {
                let own = (*name == payload).then_some(*event);
                source = source.or(own).or(events.get(name).copied());
            });
            events.extend(source.map(|event| (*id, event)));
        }
    }
    if events.is_empty() || (audience == Audience::Owner && !read.runs_for_client(cx.id)) {
        return;
    }
    for root in workflow.steps.iter().flat_map(WorkflowStep::shown) {
        root.for_each_ref(|id| {
            let Some(event) = events.get(id) else { return };
            let message = format!(
                "whoever may inspect the instance gets `{id}`, from a payload of `{event}` that \
                 need not be about them"
            );
            cx.report(&SERVER_ONLY_LEAK, id, message)
                .warning()
                .details(json!({"eventId": event}))
                .help("Compare the payload with `PRINCIPAL` in `where`, or do not show it.");
        });
    }
}
