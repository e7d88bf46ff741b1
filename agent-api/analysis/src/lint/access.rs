//! Who can get in, and who cannot.

use axiom_schema::graph::{Action, Def, Expr, InvocationSource, Storage};
use serde_json::json;

use super::anonymous::verdict_without_principal;
use crate::checker::Check;
use crate::index::List;
use crate::rule::{
    AUTHORIZATION_ADMITS_ANONYMOUS, FORGEABLE_SYSTEM_ACTION, STORAGE_WITHOUT_ACCESS_RULE,
};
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
        | Def::Workflow(_)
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

fn forgeable(cx: &mut Check, action: &Action) {
    if action.allows(InvocationSource::Client)
        && cx.read.flow(cx.id).is_server_action
        && let Some(trigger_id) = cx.read.first(List::EventTriggersOf(cx.id))
        && action
            .authorization
            .as_ref()
            .is_none_or(|rule| verdict_without_principal(cx.read, rule) == Some(true))
        && action.authorization_policy.is_none_or(|id| cx.read.admits_anonymous(id, cx.id))
    {
        let message = format!(
            "`{trigger_id}` runs this action on an event, but a client can run it with made-up \
             arguments"
        );
        cx.report(&FORGEABLE_SYSTEM_ACTION, &cx.node.id, message)
            .details(json!({"triggerId": trigger_id}));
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
