//! What makes a state a table, and what a table needs around it.

use axiom_schema::graph::{Def, Entity, Query, State};
use axiom_schema::{Id, reserved};
use serde_json::json;

use crate::checker::Check;
use crate::index::List;
use crate::rule::{INEFFECTIVE_SETTING, INVALID_TABLE, MISSING_READ_POLICY, UNDECLARED_TABLE};
use crate::signature::Signature;

pub(super) fn node(cx: &mut Check) {
    match &cx.node.def {
        Def::State(state) => {
            if cx.id.as_str().starts_with(reserved::HIDDEN_TABLE_PREFIX) {
                let message = format!("`{}` is reserved for a table that no state declares", cx.id);
                cx.report(&INVALID_TABLE, &cx.node.id, message).help("Rename the state.");
            }
            if state.table { declared(cx, state) } else { undeclared(cx, state) }
        }
        Def::Entity(entity) => unique_fields(cx, entity),
        Def::Query(query) => read_policies(cx, query),
        Def::ReadPolicy(policy) => {
            let id = &policy.entity_id;
            if cx.read.table_of(*id).is_none() && !cx.read.has_hidden_table(*id) {
                let message = format!("`{id}` has no table, so this read policy hides nothing");
                cx.report(&INEFFECTIVE_SETTING, id, message).help(
                    "Make the state that holds the records a `serverOnly` one with `table: true`.",
                );
            }
        }
        _ => {}
    }
}

fn declared(cx: &mut Check, state: &State) {
    let mut report = |message: String, help: &str| {
        cx.findings.report(&INVALID_TABLE, &state.table, message).help(help);
    };
    if !state.is_canonical() {
        report(
            "a table is stored, so it cannot be derived, a draft or ephemeral".into(),
            "Remove `derivation`, `draft` and `ephemeral`, or remove `table`.",
        );
    }
    if !state.is_server() || !state.server_only {
        report(
            "a table is the server's alone, and clients read it through queries".into(),
            r#"Give it `"authority": "server"` and `"serverOnly": true`."#,
        );
    }
    let Some(entity_id) = state.table_entity() else {
        return report(
            format!("a table is a collection of an entity, but this is {}", state.value_type),
            "Change the type, or remove `table`.",
        );
    };
    if cx.read.signature(entity_id) == Some(Signature::Entity { identity: None }) {
        report(
            format!("the rows of a table need an identity, and `{entity_id}` has no such field"),
            "Give the entity an `identityFieldId`.",
        );
    }
    if let Some(first) = cx.read.table_of(entity_id).filter(|first| *first != cx.id) {
        report(
            format!("`{first}` is already the table of `{entity_id}`"),
            "Keep all the rows in one table, or give these an entity of their own.",
        );
    }
}

fn undeclared(cx: &mut Check, state: &State) {
    let held = state.value_type.item().and_then(|item| item.entity());
    if let Some(entity_id) = held.filter(|_| state.is_server() && state.is_canonical())
        && cx.read.has_hidden_table(entity_id)
    {
        let message = format!(
            "queries and record locations of `{entity_id}` do not see this state, since it is no \
             table"
        );
        cx.report(&UNDECLARED_TABLE, &cx.node.id, message).details(json!({"entityId": entity_id}));
    }
}

fn read_policies(cx: &mut Check, query: &Query) {
    if cx.read.principal_entity_id().is_none() {
        return;
    }
    // Validation reports a `readPolicyId` that is not the source's.
    if query.read_policy_id.is_none() {
        read_policy(cx, &query.source, query.source);
    }
    for used in &query.relationships {
        if let Some(link) = cx.read.relationship(used.relationship_id) {
            read_policy(cx, &used.relationship_id, link.to.entity_id);
        }
    }
}

/// `mention` is where the query comes by the rows of the entity.
fn read_policy(cx: &mut Check, mention: &Id, entity_id: Id) {
    if let Some(table) = cx.read.table_of(entity_id)
        && cx.read.read_policy_of(entity_id).is_none()
    {
        let message =
            format!("`{entity_id}` has no read policy, so every caller gets all rows of `{table}`");
        cx.report(&MISSING_READ_POLICY, mention, message)
            .details(json!({"entityId": entity_id, "stateId": table}));
    }
}

fn unique_fields(cx: &mut Check, entity: &Entity) {
    for field in entity.fields.iter().filter(|field| field.unique) {
        let message = if entity.identity_field_id == Some(field.id) {
            "an identity field is unique already".to_owned()
        } else if !has_stored_rows(cx) {
            format!(
                "`unique` holds among the rows of a stored collection, and there is none of `{}`",
                cx.id
            )
        } else {
            continue;
        };
        cx.report(&INEFFECTIVE_SETTING, &field.unique, message).field(field.id);
    }
}

/// Whether a table or another state holds records of this entity as its rows.
fn has_stored_rows(cx: &Check) -> bool {
    cx.read.has_hidden_table(cx.id)
        || cx.read.all(List::TypedBy(cx.id)).any(|id| {
            cx.read.state(*id).is_some_and(|state| state.stored_rows_entity() == Some(cx.id))
        })
}
