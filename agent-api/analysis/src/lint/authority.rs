//! What crosses between the server and the client by ways that validation does not follow.

use axiom_schema::graph::{DeclaredEffect, Def, Expr, Op, State, Widget};
use axiom_schema::{Id, reserved};
use serde_json::json;

use crate::checker::Check;
use crate::index::List;
use crate::rule::{
    AUTHORITY_MISMATCH, CLIENT_STATE_ON_SERVER, PRINCIPAL_READ_ON_CLIENT, SERVER_ONLY_CLIENT_STATE,
    SERVER_ONLY_LEAK,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Client,
    Server,
}

/// Where the node's expressions are evaluated, if that is certain.
pub(super) fn side(cx: &Check) -> Option<Side> {
    let is_server = match &cx.node.def {
        Def::Ui(_) => false,
        Def::State(state) => state.is_server(),
        Def::Action(_) => cx.read.flow(cx.id).is_server_action,
        Def::Trigger(trigger) => {
            cx.read.action(trigger.action_id)?;
            trigger.event_id().is_some() || cx.read.flow(trigger.action_id).is_server_action
        }
        Def::Subscription(_) | Def::Storage(_) => true,
        // A server checks every rule. Without one, the client does.
        Def::Constraint(_) | Def::TransitionConstraint(_) => {
            return cx.read.any(List::ServerStates).then_some(Side::Server);
        }
        Def::Entity(_)
        | Def::Route(_)
        | Def::Expression(_)
        | Def::Integration
        | Def::IntegrationOperation(_)
        | Def::Event(_)
        | Def::Unknown(_) => return None,
    };
    Some(if is_server { Side::Server } else { Side::Client })
}

pub(super) fn node(cx: &mut Check) {
    if side(cx) == Some(Side::Client) {
        client_reads(cx);
    }
    match &cx.node.def {
        Def::State(state) => self::state(cx, state),
        Def::Ui(ui) => match &ui.widget {
            Widget::Button(button) => control(cx, &button.action_id),
            Widget::Form(form) => form.submit_action_id.iter().for_each(|id| control(cx, id)),
            Widget::Dialog(dialog) => control(cx, &dialog.close_action_id),
            _ => {}
        },
        _ => {}
    }
}

fn client_reads(cx: &mut Check) {
    // Validation refuses the whole `authorization` of a client action.
    let rule = cx.node.as_action().and_then(|action| action.authorization.as_ref());
    let mut principal = None;
    for root in cx
        .node
        .expressions()
        .into_iter()
        .filter(|root| rule.is_none_or(|rule| !std::ptr::eq(rule, *root)))
    {
        root.for_each(&mut |expr| match expr {
            Expr::Ref { target_id } if target_id.as_str() == reserved::PRINCIPAL => {
                _ = principal.get_or_insert(target_id)
            }
            Expr::Ref { target_id } if !cx.is_local(*target_id) => hidden_state(cx, target_id),
            Expr::ExpressionRef { expression_id: id, .. }
                if cx.read.flow(*id).names_hidden_state =>
            {
                cx.report(
                    &SERVER_ONLY_LEAK,
                    id,
                    format!("this runs on the client, and `{id}` reads `serverOnly` state"),
                )
                .details(json!({"expressionId": id}));
            }
            _ => {}
        });
    }
    if let Some(id) = principal {
        cx.report(
            &PRINCIPAL_READ_ON_CLIENT,
            id,
            "this runs on the client, which has no `axiom_principal`",
        );
    }
}

fn hidden_state(cx: &mut Check, id: &Id) {
    if cx.read.state(*id).is_some_and(|state| state.is_server_only) {
        cx.report(
            &SERVER_ONLY_LEAK,
            id,
            format!("this runs on the client, and `{id}` is `serverOnly`"),
        )
        .details(json!({"stateId": id}));
    }
}

fn state(cx: &mut Check, state: &State) {
    if !state.is_server() {
        if state.server_only {
            cx.report(
                &SERVER_ONLY_CLIENT_STATE,
                &state.server_only,
                "this state is hidden from the client that owns it",
            );
        }
    } else if let Some(derivation) = &state.derivation {
        derivation.for_each(&mut |expr| {
            if let Expr::ExpressionRef { expression_id: id, .. } = expr
                && cx.read.flow(*id).reads_client_state
            {
                cx.report(
                    &CLIENT_STATE_ON_SERVER,
                    id,
                    format!("this server state is derived from client state, through `{id}`"),
                );
            }
        });
    }
}

fn control(cx: &mut Check, id: &Id) {
    // With no source at all, validation has already refused the action.
    if cx.read.action(*id).is_some_and(|action| !action.allows_client && action.allows_system) {
        let is_enforced = cx.read.flow(*id).is_server_action;
        let raw = cx.report(
            &AUTHORITY_MISMATCH,
            id,
            format!("this control runs `{id}`, which does not allow clients"),
        );
        raw.help(
            "Add `client` to the action's `allowedSources`, or aim the control at another action.",
        );
        if !is_enforced {
            raw.warning();
        }
    }
}

pub(super) fn operation(cx: &mut Check, op: &Op) {
    let is_server = cx.read.flow(cx.id).is_server_action;
    if is_server {
        for id in op.written_states() {
            if cx.read.state(*id).is_some_and(|state| !state.is_server && !state.is_derived) {
                let message = format!(
                    "this server action writes the client state `{id}`, and no client sees that write"
                );
                cx.report(&CLIENT_STATE_ON_SERVER, id, message).details(json!({"stateId": id}));
            }
        }
    }
    match op {
        Op::Invoke { action_id: id, .. } if cx.read.action(*id).is_some() => {
            let callee = cx.read.flow(*id);
            if is_server && !callee.is_server_action {
                let message = format!(
                    "this server action invokes the client action `{id}`, which the server does not have"
                );
                cx.report(&AUTHORITY_MISMATCH, id, message)
                    .help("Move the callee's operations here, or run it from the client.");
            } else if !is_server && callee.reaches_outside {
                let message =
                    format!("this client action reaches an integration or a store through `{id}`");
                cx.report(&AUTHORITY_MISMATCH, id, message).help(format!(
                    "Run `{id}` directly, or move its operations here to make this a server action."
                ));
            }
        }
        Op::Native { declared_effects, .. } if !is_server => {
            for effect in declared_effects {
                if let DeclaredEffect::ReadsState { state_id } = effect {
                    hidden_state(cx, state_id);
                }
            }
        }
        _ => {}
    }
}
