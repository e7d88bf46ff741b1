//! Authorization policies and read policies that can never be enforced, or never be met.

use axiom_schema::graph::{BinaryOperator, Def, Expr, Function, Kind, NodeKind};
use axiom_schema::{FieldId, Id, reserved};
use serde_json::Value;

use crate::checker::Check;
use crate::rule::{
    AUTHORIZATION_ADMITS_ANONYMOUS, AUTHORIZATION_NOT_ENFORCED, FIELD_OF_OTHER_ENTITY,
    MISSING_PRINCIPAL_ENTITY, UNKNOWN_RESOURCE, Wanted,
};
use crate::tables::{INVOKE_ACTION, READ_QUERY, allows_anonymous};
use crate::walk::reads_caller;

pub(super) fn node(cx: &mut Check) {
    match &cx.node.def {
        Def::Action(action) => {
            if let Some(id) = &action.authorization_policy
                && !cx.read.flow(cx.id).is_server_action
            {
                let message = format!("this action runs on the client, where nothing asks `{id}`");
                cx.report(&AUTHORIZATION_NOT_ENFORCED, id, message);
            }
        }
        Def::AuthorizationPolicy(policy) => {
            needs_principal_entity(cx);
            let Some(allow) = &policy.allow else { return };
            allow.for_each(&mut |expr| {
                if let Expr::Field { source, field_id } = expr {
                    field_in_allow(cx, source, field_id);
                }
                comparison_with_resource(cx, expr);
            });
            let is_open = |operation| allows_anonymous(Some(allow), operation, None);
            if reads_caller(allow) && is_open(INVOKE_ACTION) && is_open(READ_QUERY) {
                let message = "this rule reads the caller, yet lets an anonymous one in";
                cx.report(&AUTHORIZATION_ADMITS_ANONYMOUS, allow, message);
            }
        }
        Def::Query(_) | Def::ReadPolicy(_) => needs_principal_entity(cx),
        _ => {}
    }
}

fn needs_principal_entity(cx: &mut Check) {
    let mut first = None;
    cx.node.for_each_expression(&mut |root| {
        root.for_each_ref(|id| {
            first = first.or((id.as_str() == reserved::PRINCIPAL).then_some(id))
        });
    });
    if let Some(id) = first.filter(|_| cx.read.principal_entity_id().is_none()) {
        let message = "this reads the caller, but the graph does not say what a caller is";
        cx.report(&MISSING_PRINCIPAL_ENTITY, id, message);
    }
}

/// A text is no mention, so neither validation nor a rename follows it.
fn comparison_with_resource(cx: &mut Check, expr: &Expr) {
    let (one, others) = match expr {
        Expr::Binary { operator: BinaryOperator::Eq | BinaryOperator::Neq, left, right } => {
            if left.field_of_resource().is_some() {
                (&**left, std::slice::from_ref(&**right))
            } else {
                (&**right, std::slice::from_ref(&**left))
            }
        }
        Expr::Call { function, arguments } => match (function, &arguments[..]) {
            (Function::OneOf, [one, others @ ..]) => (one, others),
            // In a text, `contains` looks for a part.
            (_, [Expr::Literal { value }, _]) if value.is_string() => return,
            (Function::Contains | Function::Includes, [list, one]) => {
                (one, std::slice::from_ref(list))
            }
            _ => return,
        },
        _ => return,
    };
    if let Some(field) = one.field_of_resource() {
        for other in others {
            texts_for_resource(cx, field.as_str(), other);
        }
    }
}

/// Reports each text that `expr` can give, and that the resource's `field` never is.
fn texts_for_resource(cx: &mut Check, field: &str, expr: &Expr) {
    let kinds = [NodeKind::Action, NodeKind::Query];
    match expr {
        Expr::Literal { value } => {
            let values = value.as_array().map_or(std::slice::from_ref(&**value), Vec::as_slice);
            for text in values.iter().filter_map(Value::as_str) {
                let id = Id::new(text);
                if field == "id" && !cx.read.kind(id).is_some_and(|kind| kinds.contains(&kind)) {
                    let message = format!("no action or query has the id `{text}`");
                    cx.report(&UNKNOWN_RESOURCE, expr, message);
                } else if field == "kind" && kinds.iter().all(|kind| kind.as_str() != text) {
                    let message = format!("the resource's `kind` is never `{text}`");
                    cx.report(&UNKNOWN_RESOURCE, expr, message).help("Use `action` or `query`.");
                }
            }
        }
        Expr::Call { function: Function::List, arguments } => {
            for argument in arguments {
                texts_for_resource(cx, field, argument);
            }
        }
        Expr::Conditional { when_true, when_false, .. } => {
            texts_for_resource(cx, field, when_true);
            texts_for_resource(cx, field, when_false);
        }
        _ => {}
    }
}

/// Validation does not look at the fields in an `allow`, and one that is missing denies everyone.
fn field_in_allow(cx: &mut Check, source: &Expr, id: &FieldId) {
    if matches!(source, Expr::Ref { target_id } if target_id.as_str() == reserved::RESOURCE) {
        if !reserved::RESOURCE_FIELDS.contains(&id.as_str()) {
            let message = format!("the resource is an action or a query, and has no `{id}`");
            cx.report(&FIELD_OF_OTHER_ENTITY, id, message)
                .field(*id)
                .help("Read its `id` or `kind`. A rule about a row belongs in a read policy.");
        }
    } else if cx.read.field(*id).is_none() {
        cx.report(&FIELD_OF_OTHER_ENTITY, id, format!("no entity has a field `{id}`"))
            .field(*id)
            .unknown(id.0, Wanted::Field);
    }
}
