//! What crosses between the server and the client by ways that validation does not follow.

use axiom_schema::graph::{DeclaredEffect, Expr, Kind, Location, Op, Runs, State};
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
    let facts = cx.node.facts();
    let is_server = match facts.runs {
        Runs::Anywhere => return None,
        Runs::OnClient => false,
        Runs::OnServer => true,
        Runs::OnServerIfAny => return cx.read.any(List::NeedingServer).then_some(Side::Server),
        Runs::ByItsOperations => cx.read.flow(cx.id).is_server_action,
        Runs::WithAction(action) => {
            cx.read.action(action)?;
            facts.listens_to.is_some() || cx.read.flow(action).is_server_action
        }
    };
    Some(if is_server { Side::Server } else { Side::Client })
}

pub(super) fn node(cx: &mut Check) {
    if side(cx) == Some(Side::Client) {
        client_reads(cx);
    }
    if let Some(state) = cx.node.as_state() {
        self::state(cx, state);
    }
    if let Some(ui) = cx.node.as_ui() {
        ui.for_each_call(&mut |call| control(cx, call.callee));
        if let Some(id) = ui.facts().binding.and_then(Location::record_entity) {
            let message = format!("an input cannot write a row of `{id}`, which the server holds");
            cx.report(&AUTHORITY_MISMATCH, id, message)
                .help("Bind it to client state, and pass that to an action that writes the row.");
        }
    }
}

fn client_reads(cx: &mut Check) {
    // Validation refuses the whole `authorization` of a client action.
    let rule = cx.node.as_action().and_then(|action| action.authorization.as_deref());
    let mut principal = None;
    cx.node.for_each_expression(&mut |root| {
        if rule.is_some_and(|rule| std::ptr::eq(rule, root)) {
            return;
        }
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
    });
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
                    "this server action writes the client state `{id}`, and no client sees that \
                     write"
                );
                cx.report(&CLIENT_STATE_ON_SERVER, id, message).details(json!({"stateId": id}));
            }
        }
    }
    match op {
        Op::Invoke { action_id: id, .. } if cx.read.action(*id).is_some() => {
            let callee = cx.read.flow(*id);
            if cx.read.action(*id).is_some_and(|callee| callee.has_query_operation) {
                let message = format!("`{id}` has a `query` operation, so no action can invoke it");
                cx.report(&AUTHORITY_MISMATCH, id, message)
                    .help("Run the query in this action, and pass its items as an argument.");
            } else if is_server && !callee.is_server_action {
                let message = format!(
                    "this server action invokes the client action `{id}`, which the server does \
                     not have"
                );
                cx.report(&AUTHORITY_MISMATCH, id, message)
                    .help("Move the callee's operations here, or run it from the client.");
            } else if !is_server && callee.reaches_outside {
                let message = format!(
                    "this client action reaches an integration, a store or a query through `{id}`"
                );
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
