//! A state's `initialValue` against its type.

use std::fmt;

use axiom_schema::graph::{Primitive, Type};
use axiom_schema::json::pointer_step;
use axiom_schema::{Id, reserved};
use serde_json::{Map, Value, json};

use crate::checker::{Check, listed};
use crate::rule::{self, RawFinding};

/// A place in a seed, which displays as `state[0].field`.
#[derive(Clone, Copy)]
enum SeedPath<'a> {
    State(Id),
    Item(&'a SeedPath<'a>, usize),
    Field(&'a SeedPath<'a>, &'a str),
}

impl fmt::Display for SeedPath<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::State(id) => id.fmt(formatter),
            Self::Item(parent, index) => write!(formatter, "{parent}[{index}]"),
            Self::Field(parent, field) => write!(formatter, "{parent}.{field}"),
        }
    }
}

fn description(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "a collection",
        Value::Object(_) => "object",
    }
}

impl Check<'_> {
    pub(super) fn seed(&mut self, value: &Value, declared: &Type) {
        self.seed_part(value, declared, SeedPath::State(self.id));
    }

    fn seed_part(&mut self, value: &Value, declared: &Type, path: SeedPath) {
        match (declared, value) {
            (Type::Optional { .. }, Value::Null) => {}
            (Type::Optional { value_type }, _) => self.seed_part(value, value_type, path),
            (_, Value::Null) => _ = self.seed_mismatch(value, "null", declared, path),
            (Type::Primitive { primitive }, _) => {
                let fits = match primitive {
                    Primitive::Number => value.is_number(),
                    Primitive::Boolean => value.is_boolean(),
                    _ => value.is_string(),
                };
                if !fits {
                    let actual = description(value);
                    let details = json!({"expected": primitive, "actual": actual, "value": value});
                    self.seed_mismatch(value, actual, declared, path).details(details);
                }
            }
            (Type::Enum { values }, _) if values.iter().any(|allowed| value == allowed) => {}
            (Type::Enum { values }, _) => {
                let found =
                    value.as_str().map_or_else(|| description(value).into(), |_| value.to_string());
                self.seed_mismatch(value, &found, declared, path)
                    .details(json!({"expected": values, "value": value}))
                    .suggest(value.as_str().unwrap_or_default(), values.iter().map(String::as_str));
            }
            (Type::Collection { item_type }, Value::Array(items)) => {
                for (index, item) in items.iter().enumerate() {
                    self.seed_part(item, item_type, SeedPath::Item(&path, index));
                }
            }
            (Type::Group { key_type, item_type }, Value::Object(members)) => {
                let items_type = Type::Collection { item_type: item_type.clone() };
                for (key, member_type) in
                    [(reserved::GROUP_KEY, &**key_type), (reserved::GROUP_ITEMS, &items_type)]
                {
                    let path = SeedPath::Field(&path, key);
                    match members.get(key) {
                        Some(member) => self.seed_part(member, member_type, path),
                        None if member_type.is_optional() => {}
                        None => _ = self.seed_mismatch(value, "undefined", member_type, path),
                    }
                }
            }
            (Type::Collection { .. } | Type::Group { .. }, _) => {
                _ = self.seed_mismatch(value, description(value), declared, path)
            }
            (Type::Entity { entity_id }, _) => self.seed_record(value, *entity_id, path),
            (Type::Unknown(_), _) => {}
        }
    }

    fn seed_mismatch(
        &mut self,
        at: &Value,
        actual: &str,
        declared: &Type,
        path: SeedPath,
    ) -> &mut RawFinding {
        self.report(
            &rule::INITIAL_VALUE_TYPE_MISMATCH,
            at,
            format!("`{path}` should be {declared}, but is {actual}"),
        )
        .path(path)
        .details(json!({"expected": declared.to_string(), "actual": actual}))
    }

    fn seed_record(&mut self, value: &Value, entity_id: Id, path: SeedPath) {
        let Some(entity) = self.read.body(entity_id).and_then(|node| node.as_entity()) else {
            return;
        };
        let Some::<&Map<_, _>>(record) = value.as_object() else {
            let actual = description(value);
            self.report(
                &rule::INITIAL_VALUE_INVALID_ENTITY,
                value,
                format!("`{path}` should be a record of `{entity_id}`, but is {actual}"),
            )
            .path(path)
            .details(json!({"entityId": entity_id, "actual": actual}));
            return;
        };
        self.note_record(value, entity_id);
        let field_ids = || entity.fields.iter().map(|field| field.id.as_str());
        for key in record.keys().filter(|key| field_ids().all(|id| id != *key)) {
            let message = format!("`{entity_id}` has no field `{key}`");
            let expected: Vec<_> = field_ids().collect();
            self.report(&rule::INITIAL_VALUE_UNKNOWN_FIELD, value, message)
                .below(&pointer_step(key))
                .path(path)
                .details(json!({"entityId": entity_id, "key": key, "expected": expected}))
                .help(format!("Records are keyed by field id: {}.", listed(field_ids())))
                .suggest(key, field_ids());
        }
        let is_draft = self.node.as_state().is_some_and(|state| state.draft);
        for field in &entity.fields {
            match record.get(field.id.as_str()) {
                Some(member) => self.seed_part(
                    member,
                    &field.value_type,
                    SeedPath::Field(&path, field.id.as_str()),
                ),
                None if field.required && !field.value_type.is_optional() && !is_draft => {
                    self.report(
                        &rule::INITIAL_VALUE_MISSING_REQUIRED_FIELD,
                        value,
                        format!("`{path}` lacks the required field `{}`", field.id),
                    )
                    .field(field.id)
                    .path(path)
                    .details(json!({"entityId": entity_id, "fieldId": field.id}));
                }
                None => {}
            }
        }
    }
}
