//! Arguments against the parameters that they supply.

use axiom_schema::Id;
use axiom_schema::graph::{Arguments, Expr, Kind, Op, Parameter, Passes, Type, Widget};
use serde_json::json;

use super::fit::{self, Slot};
use crate::checker::{Check, listed, missing_arguments};
use crate::rule::MISSING_ARGUMENT;
use crate::signature::Signature;

pub(super) fn node(cx: &mut Check) {
    cx.node.for_each_call(&mut |call| match call.passes {
        Passes::Arguments(arguments) => types(cx, *call.callee, arguments),
        Passes::Nothing => {
            let help = match cx.node.as_widget() {
                Some(Widget::Dialog(_)) => {
                    "A dialog passes no arguments: close it with an action that requires none."
                }
                _ => "This node passes no arguments: give it an action that requires none.",
            };
            required(cx, call.callee, &Arguments::default(), help);
        }
        Passes::ThroughAnother => {}
    });
}

pub(super) fn operation(cx: &mut Check, op: &Op) {
    match op {
        Op::Invoke { action_id, arguments } => {
            required(
                cx,
                action_id,
                arguments,
                "Add each to `arguments`, under the parameter's id.",
            );
            types(cx, *action_id, arguments);
        }
        Op::IntegrationQuery { operation_id: callee, arguments, .. }
        | Op::IntegrationEffect { operation_id: callee, arguments, .. }
        | Op::StartWorkflow { workflow_id: callee, arguments }
        | Op::Query { query_id: callee, arguments, .. } => types(cx, *callee, arguments),
        Op::BlobMetadata { blob_key, .. } => {
            fit::expression(cx, blob_key, &Type::STRING, Slot::Loose)
        }
        Op::BlobCommit(effect) | Op::BlobDelete(effect) => {
            fit::expression(cx, &effect.blob_key, &Type::STRING, Slot::Loose)
        }
        _ => {}
    }
}

pub(super) fn required(cx: &mut Check, action_id: &Id, arguments: &Arguments, help: &str) {
    let Some(action) = cx.read.action(*action_id) else { return };
    let missing = missing_arguments(action.parameters, arguments);
    if !missing.is_empty() {
        cx.report(
            &MISSING_ARGUMENT,
            action_id,
            format!("`{action_id}` requires {}", listed(&missing)),
        )
        .details(json!({"actionId": action_id, "missing": missing}))
        .help(help);
    }
}

pub(super) fn types(cx: &mut Check, callee: Id, arguments: &Arguments) {
    if arguments.is_empty() {
        return;
    }
    let Some(signature) = cx.read.signature(callee) else { return };
    let refuses_null = matches!(signature, Signature::Action(_) | Signature::Workflow { .. });
    for parameter in signature.parameters() {
        let Some(argument) = arguments.get(parameter.id) else { continue };
        if fit::is_null(argument) && parameter.required && refuses_null {
            cx.report(
                &MISSING_ARGUMENT,
                argument,
                format!("`{callee}` requires `{}`, and null counts as missing", parameter.id),
            )
            .help("Pass a value, or let the parameter not be `required`.");
        } else if let Some(wanted) = &parameter.value_type {
            fit::expression(cx, argument, wanted, Slot::Loose);
        }
    }
}

/// A value that becomes a segment of a path. Any scalar does, as text.
pub(super) fn segment(cx: &mut Check, value: &Expr, parameter: &Parameter) {
    let is_scalar =
        |found: Type| matches!(found.bare(), Type::Primitive { .. } | Type::Enum { .. });
    match &parameter.value_type {
        Some(wanted)
            if cx.infer_precisely(value).is_some_and(is_scalar)
                && matches!(value, Expr::Literal { .. }) =>
        {
            fit::expression(cx, value, wanted, Slot::Lenient);
        }
        _ if cx.infer_precisely(value).is_some_and(is_scalar) => {}
        wanted => fit::expression(cx, value, wanted.as_ref().unwrap_or(&Type::STRING), Slot::Loose),
    }
}
