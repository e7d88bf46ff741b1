//! Authorization policies and read policies that can never be enforced, or never be met.

use axiom_schema::graph::{Def, Expr, Kind};
use axiom_schema::{FieldId, reserved};

use crate::checker::Check;
use crate::rule::{
    AUTHORIZATION_ADMITS_ANONYMOUS, AUTHORIZATION_NOT_ENFORCED, FIELD_OF_OTHER_ENTITY,
    MISSING_PRINCIPAL_ENTITY, Wanted,
};
use crate::tables::{INVOKE_ACTION, READ_QUERY, allows_anonymous};
use crate::walk::reads_caller;

const RESOURCE_FIELDS: [&str; 2] = ["id", "kind"];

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

/// Validation does not look at the fields in an `allow`, and one that is missing denies everyone.
fn field_in_allow(cx: &mut Check, source: &Expr, id: &FieldId) {
    if matches!(source, Expr::Ref { target_id } if target_id.as_str() == reserved::RESOURCE) {
        if !RESOURCE_FIELDS.contains(&id.as_str()) {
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
