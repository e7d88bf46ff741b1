//! Authorization policies and read policies that can never be enforced, or never be met.

use axiom_schema::graph::{BinaryOperator, Def, Expr, Function, Kind, NodeKind};
use axiom_schema::{FieldId, Id, reserved};
use serde_json::Value;

use crate::checker::{Check, listed};
use crate::index::List;
use crate::rule::{
    AUTHORIZATION_ADMITS_ANONYMOUS, AUTHORIZATION_NOT_ENFORCED, FIELD_OF_OTHER_ENTITY,
    MISSING_PRINCIPAL_ENTITY, UNKNOWN_RESOURCE, Wanted,
};
use crate::tables::{INVOKE_ACTION, READ_QUERY, USE_INSTANCE, allows_anonymous};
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
            let opens_workflow = || {
                let mut started = cx.read.all(List::WorkflowsStartedUnder(cx.id));
                started.any(|id| cx.read.admits_anonymous(cx.id, *id))
                    || (guards_instances(cx) && USE_INSTANCE.into_iter().any(is_open))
            };
            if reads_caller(allow)
                && ((is_open(INVOKE_ACTION) && is_open(READ_QUERY)) || opens_workflow())
            {
                let message = "this rule reads the caller, yet lets an anonymous one in";
                cx.report(&AUTHORIZATION_ADMITS_ANONYMOUS, allow, message);
            }
        }
        Def::Query(_) | Def::ReadPolicy(_) => needs_principal_entity(cx),
        _ => {}
    }
}

/// Whether the authorization policy is asked about the instances of some workflow.
fn guards_instances(cx: &Check) -> bool {
    cx.read.any(List::WorkflowsInspectedUnder(cx.id))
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
    match expr {
        Expr::Literal { value } => {
            let values = value.as_array().map_or(std::slice::from_ref(&**value), Vec::as_slice);
            for text in values.iter().filter_map(Value::as_str) {
                text_for_resource(cx, field, expr, text);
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

fn text_for_resource(cx: &mut Check, field: &str, literal: &Expr, text: &str) {
    const KINDS: &[&str] = &["action", "query", "workflow", "workflow-instance"];
    const STATUSES: &[&str] = &["running", "waiting", "completed", "failed", "cancelled"];
    let kind = || cx.read.kind(Id::new(text));
    let (message, help) = match field {
        "id" => match kind() {
            Some(NodeKind::Workflow)
                if guards_instances(cx) && !cx.read.any(List::WorkflowsStartedUnder(cx.id)) =>
            {
                let message = format!("an instance has an id of its own, which is never `{text}`");
                (message, Some("Compare its `workflowId`.".to_owned()))
            }
            Some(NodeKind::Action | NodeKind::Query | NodeKind::Workflow) => return,
            _ => (format!("no action, query or workflow has the id `{text}`"), None),
        },
        "workflowId" if kind() != Some(NodeKind::Workflow) => {
            (format!("no workflow has the id `{text}`"), None)
        }
        "kind" | "status" => {
            let words = if field == "kind" { KINDS } else { STATUSES };
            if words.contains(&text) {
                return;
            }
            let help = format!("Use one of {}.", listed(words));
            (format!("the resource's `{field}` is never `{text}`"), Some(help))
        }
        _ => return,
    };
    cx.report(&UNKNOWN_RESOURCE, literal, message).finding.help = help;
}

/// Validation does not look at the fields in an `allow`, and one that is missing denies everyone.
fn field_in_allow(cx: &mut Check, source: &Expr, id: &FieldId) {
    if matches!(source, Expr::Ref { target_id } if target_id.as_str() == reserved::RESOURCE) {
        field_of_resource(cx, id);
    } else if cx.read.field(*id).is_none() {
        cx.report(&FIELD_OF_OTHER_ENTITY, id, format!("no entity has a field `{id}`"))
            .field(*id)
            .unknown(id.0, Wanted::Field);
    }
}

fn field_of_resource(cx: &mut Check, id: &FieldId) {
    let is_of_instance = reserved::INSTANCE_FIELDS.contains(&id.as_str());
    if reserved::RESOURCE_FIELDS.contains(&id.as_str()) || (is_of_instance && guards_instances(cx))
    {
        return;
    }
    let (message, help) = if is_of_instance {
        (
            format!("only an instance of a workflow has `{id}`, and this rule is asked about none"),
            "Name it as a workflow's `instanceAccessPolicy`. A rule about a row belongs in a read \
             policy.",
        )
    } else if guards_instances(cx) {
        (
            format!("an instance of a workflow has no `{id}`"),
            "Read its `id`, `kind`, `workflowId`, `status` or `ownerFingerprint`.",
        )
    } else {
        (
            format!("the resource is an action, a query or a workflow, and has no `{id}`"),
            "Read its `id` or `kind`. A rule about a row belongs in a read policy.",
        )
    };
    // A rule that nothing names yet may still go to a workflow.
    let is_premature = is_of_instance && !cx.read.any(List::Mentioning(cx.id));
    let raw = cx.report(&FIELD_OF_OTHER_ENTITY, id, message).field(*id).help(help);
    if is_premature {
        raw.warning();
    }
}
