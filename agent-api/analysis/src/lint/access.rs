//! Who can get in, and who cannot.

use axiom_schema::Id;
use axiom_schema::graph::{Action, Def, Expr, InvocationSource, Storage, Workflow};
use serde_json::json;

use super::anonymous::verdict_without_principal;
use crate::checker::Check;
use crate::db::Reader;
use crate::index::List;
use crate::rule::{
    AUTHORIZATION_ADMITS_ANONYMOUS, FORGEABLE_SYSTEM_ACTION, STORAGE_WITHOUT_ACCESS_RULE,
};
use crate::steps::Steps;
use crate::walk::reads_caller;

pub(super) fn node(cx: &mut Check) {
    match &cx.node.def {
        Def::Action(action) => {
            if let Some(rule) = &action.authorization {
                admits_anonymous(cx, rule);
            }
            forgeable(cx, action);
        }
        Def::Storage(storage) => store(cx, storage),
        Def::Workflow(workflow) => open_to_handlers(cx, workflow),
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
        | Def::Query(_)
        | Def::Relationship(_)
        | Def::ReadPolicy(_)
        | Def::AuthorizationPolicy(_)
        | Def::Ui(_)
        | Def::Migration(_)
        | Def::Unknown(_) => {}
    }
}

pub(super) fn admits_anonymous(cx: &mut Check, rule: &Expr) {
    if reads_caller(rule) && verdict_without_principal(cx.read, rule) == Some(true) {
        let message = "this rule reads the caller, yet holds when the caller is null: Axiom \
             0.9 lets anonymous callers in";
        cx.report(&AUTHORIZATION_ADMITS_ANONYMOUS, rule, message);
    }
}

fn lets_anyone_in(read: &Reader, id: Id, action: &Action) -> bool {
    let holds = |rule: &Expr| verdict_without_principal(read, rule) == Some(true);
    action.authorization.as_deref().is_none_or(holds)
        && action.authorization_policy.is_none_or(|policy| read.admits_anonymous(policy, id))
}

fn forgeable(cx: &mut Check, action: &Action) {
    if !action.allows(InvocationSource::Client) || !cx.read.flow(cx.id).is_server_action {
        return;
    }
    let trigger = cx.read.first(List::EventTriggersOf(cx.id)).map(|id| ("triggerId", id));
    let workflow = || Some(("workflowId", cx.read.first(List::WorkflowsRunningOnEvent(cx.id))?));
    if let Some((key, runner)) = trigger.or_else(workflow)
        && lets_anyone_in(cx.read, cx.id, action)
    {
        let message = format!(
            "`{runner}` runs this action on an event, but a client can run it with made-up \
             arguments"
        );
        cx.report(&FORGEABLE_SYSTEM_ACTION, &cx.node.id, message).details(json!({key: runner}));
    }
}

/// Reports each step by which any client runs the handler of an event, with no event at all.
fn open_to_handlers(cx: &mut Check, workflow: &Workflow) {
    let read = cx.read;
    if !workflow.start_policy.is_some_and(|policy| read.admits_anonymous(policy, cx.id)) {
        return;
    }
    for id in Steps::of(workflow).actions_at_once() {
        if let Some(trigger_id) = read.first(List::EventTriggersOf(*id))
            && let Some(action) = read.body(*id).and_then(|node| node.as_action())
            && lets_anyone_in(read, *id, action)
        {
            let message = format!(
                "`{trigger_id}` runs `{id}` on an event, but any client can run it by starting \
                 this workflow"
            );
            cx.report(&FORGEABLE_SYSTEM_ACTION, id, message)
                .details(json!({"triggerId": trigger_id}))
                .help("Let the `startPolicy` ask who the caller is.");
        }
    }
}

fn store(cx: &mut Check, storage: &Storage) {
    let lint = &STORAGE_WITHOUT_ACCESS_RULE;
    for (rule, key, verb) in [
        (&storage.read_authorization, "readAuthorization", "serves"),
        (&storage.upload_authorization, "uploadAuthorization", "accepts"),
    ] {
        match rule {
            None => {
                cx.report(
                    lint,
                    &cx.node.id,
                    format!("this store has no `{key}`, so it {verb} nothing"),
                )
                .help(format!("Add `{key}`. The literal `true` admits everyone."));
            }
            Some(rule @ Expr::Literal { .. })
                if verdict_without_principal(cx.read, rule) == Some(false) =>
            {
                cx.report(
                    lint,
                    rule,
                    format!("`{key}` is never true, so this store {verb} nothing"),
                );
            }
            Some(rule) => admits_anonymous(cx, rule),
        }
    }
    if let Some(types) = storage.accepted_media_types.as_ref().filter(|types| types.is_empty()) {
        cx.report(lint, types, "no media type is listed, so this store accepts nothing")
            .help("List the media types, or leave the key out to accept any.");
    }
    if let Some(size) = storage.max_size_bytes.as_ref().filter(|size| **size <= 0.0) {
        cx.report(lint, size, format!("a limit of {size} bytes leaves room for nothing"))
            .help("Raise the limit, or leave the key out to have none.");
    }
}
