//! What a seed holds, given that validation has judged its types.

use axiom_schema::FieldId;
use axiom_schema::graph::{Primitive, Type};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::{dates, integers, outside};
use crate::checker::Check;
use crate::rule::{BYTES_IN_STATE, DUPLICATE_IDENTITY, DUPLICATE_VALUE};

pub(super) fn node(cx: &mut Check) {
    if let Some(state) = cx.node.as_state()
        && let Some(value) = &state.initial_value
    {
        outside::data_urls(cx, value);
        integers::constant(cx, value);
        part(cx, value, &state.value_type);
        unique_values(cx, value);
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
    for (first, identity) in repeats(items, field_id) {
        let message = format!(
            "member {first} has the identity {identity} too, so no selector reaches this one"
        );
        let raw = cx.report(&DUPLICATE_IDENTITY, identity, message).field(field_id);
        if !is_stored_by_server {
            raw.warning();
        }
    }
}

fn unique_values(cx: &mut Check, seed: &Value) {
    let Some(rows) = seed.as_array().filter(|rows| rows.len() > 1) else { return };
    let entity_id = cx.read.state(cx.id).and_then(|state| state.stored_rows_entity());
    let Some(entity) = entity_id.and_then(|id| cx.read.body(id)?.as_entity()) else { return };
    for field in &entity.fields {
        if field.unique && entity.identity_field_id != Some(field.id) {
            for (first, value) in repeats(rows, field.id) {
                let message = format!("`{}` is unique, and row {first} has {value} too", field.id);
                cx.report(&DUPLICATE_VALUE, value, message).field(field.id);
            }
        }
    }
}

/// Each value of the field, other than null, that an earlier record has too, after the position of
/// that record.
fn repeats(records: &[Value], field_id: FieldId) -> Vec<(usize, &Value)> {
    let (mut positions, mut found) = (FxHashMap::default(), Vec::new());
    for (position, record) in records.iter().enumerate() {
        if let Some(value) = record.get(field_id.as_str()).filter(|value| !value.is_null()) {
            let first = *positions.entry(value).or_insert(position);
            if first != position {
                found.push((first, value));
            }
        }
    }
    found
}
