//! What a seed holds, given that validation has judged its types.

use axiom_schema::graph::{Primitive, Type};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::{dates, integers, outside};
use crate::checker::Check;
use crate::rule::{BYTES_IN_STATE, DUPLICATE_IDENTITY};

pub(super) fn node(cx: &mut Check) {
    if let Some(state) = cx.node.as_state()
        && let Some(value) = &state.initial_value
    {
        outside::data_urls(cx, value);
        integers::constant(cx, value);
        part(cx, value, &state.value_type);
    }
}

fn part(cx: &mut Check, value: &Value, declared: &Type) {
    match (value, declared.bare()) {
        (Value::String(text), Type::Primitive { primitive: Primitive::Binary })
            if outside::is_raw_content(text) =>
        {
            cx.report(&BYTES_IN_STATE, value, "this seed holds binary content");
        }
        (Value::String(text), _) => _ = dates::form(cx, value, text, declared),
        (Value::Array(items), Type::Collection { item_type }) => {
            identities(cx, items, item_type);
            for item in items {
                part(cx, item, item_type);
            }
        }
        (Value::Object(members), Type::Entity { entity_id }) => {
            let entity = cx.read.body(*entity_id).and_then(|node| node.as_entity());
            for field in entity.into_iter().flat_map(|entity| &entity.fields) {
                if let Some(member) = members.get(field.id.as_str()) {
                    part(cx, member, &field.value_type);
                }
            }
        }
        _ => {}
    }
}

fn identities(cx: &mut Check, items: &[Value], item_type: &Type) {
    let entity_id = item_type.bare().entity().filter(|_| items.len() > 1);
    let Some(field_id) = entity_id.and_then(|id| cx.read.body(id)?.as_entity()?.identity_field_id)
    else {
        return;
    };
    let is_stored_by_server =
        cx.node.as_state().is_some_and(|state| state.is_server() && state.is_canonical());
    let mut positions = FxHashMap::default();
    for (position, item) in items.iter().enumerate() {
        let Some(identity) = item.get(field_id.as_str()).filter(|identity| !identity.is_null())
        else {
            continue;
        };
        let first = *positions.entry(identity).or_insert(position);
        if first != position {
            let message = format!(
                "member {first} has the identity {identity} too, so no selector reaches this one"
            );
            let raw = cx.report(&DUPLICATE_IDENTITY, identity, message).field(field_id);
            if !is_stored_by_server {
                raw.warning();
            }
        }
    }
}
