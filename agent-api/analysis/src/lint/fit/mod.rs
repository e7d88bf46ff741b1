//! Whether a value fits the place that it goes to.

pub(super) mod records;

use axiom_schema::graph::{Expr, Function, Kind, Primitive, Type};
use axiom_schema::json::pointer_step;
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Id, reserved};
use serde_json::Value;

use super::{dates, outside};
use crate::checker::Check;
use crate::rule::{BYTES_IN_STATE, FIELD_OF_OTHER_ENTITY, RawFinding, TYPE_CONFUSION};
use crate::types::Local;

/// The sort of place that a value goes to, which decides how strictly it is checked.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Slot {
    /// In canonical state, where every record must be complete.
    Canonical,
    /// As `Canonical`, in a state of the server, which also checks the form of dates.
    OnServer,
    /// Anywhere else: the types must agree, and a record may lack fields.
    Loose,
    /// Converted or never read, so a value that does not fit is only a warning.
    Lenient,
}

impl Slot {
    pub(super) fn is_canonical(self) -> bool {
        matches!(self, Self::Canonical | Self::OnServer)
    }
}

pub(super) fn node(cx: &mut Check) {
    let facts = cx.node.facts();
    if let Some((formula, wanted)) = facts.formula.zip(facts.value_type) {
        expression(cx, formula, wanted, Slot::Loose);
    }
    if let Some(entity) = cx.node.as_entity() {
        for field in &entity.fields {
            if let Some(value) = &field.default_value {
                constant(cx, value, &field.value_type, Slot::Lenient);
            }
        }
    }
    if let Some(storage) = cx.node.as_storage() {
        blob_fields(cx, &storage.blob_entity_id);
    }
}

fn blob_fields(cx: &mut Check, entity_id: &Id) {
    for name in reserved::BLOB_FIELDS {
        let wanted = if name == reserved::BLOB_SIZE { Type::NUMBER } else { Type::STRING };
        let id = FieldId::new(name);
        if let Some(field) =
            cx.read.field_of(*entity_id, id).filter(|field| differ(&field.value_type, &wanted))
        {
            let message = format!(
                "a store fills `{id}` with a {wanted}, but `{entity_id}` declares {}",
                field.value_type
            );
            cx.report(&TYPE_CONFUSION, entity_id, message)
                .field(id)
                .help(format!("Declare the field as a {wanted}."));
        }
    }
}

pub(super) fn is_null(expr: &Expr) -> bool {
    matches!(expr, Expr::Literal { value } if value.is_null())
}

/// Whether the type is reported where it is declared, so that nothing can be said of its values.
pub(super) fn is_unknown(found: &Type) -> bool {
    match found.core() {
        Type::Unknown(_) | Type::Primitive { primitive: Primitive::Unknown(_) } => true,
        Type::Enum { values } => values.is_empty(),
        _ => false,
    }
}

/// Whether no value has both types. Unlike a clash, this lets any text stand for any other.
pub(super) fn differ(one: &Type, other: &Type) -> bool {
    let is_text = |found: &Type| match found.bare() {
        Type::Primitive { primitive } => {
            !matches!(primitive, Primitive::Number | Primitive::Boolean)
        }
        found => matches!(found, Type::Enum { .. }),
    };
    match (one.item(), other.item()) {
        (Some(one), Some(other)) => differ(one, other),
        _ if is_unknown(one) || is_unknown(other) || (is_text(one) && is_text(other)) => false,
        _ => one.clashes_with(other),
    }
}

pub(super) fn expression(cx: &mut Check, expr: &Expr, wanted: &Type, slot: Slot) {
    match (expr, wanted.bare()) {
        (Expr::Literal { value }, _) if value.is_array() || value.is_object() => {
            constant(cx, value, wanted, slot)
        }
        (Expr::Literal { value }, _) => scalar(cx, expr, value, wanted, slot),
        (Expr::Conditional { when_true, when_false, .. }, _) => {
            for branch in [when_true, when_false] {
                expression(cx, branch, wanted, slot);
            }
        }
        (Expr::Call { function: Function::Coalesce, arguments }, _) => {
            for argument in arguments {
                expression(cx, argument, wanted, slot);
            }
        }
        (Expr::Call { function: Function::List, arguments }, Type::Collection { item_type }) => {
            for argument in arguments {
                if is_null(argument) {
                    null(cx, argument, item_type);
                }
                expression(cx, argument, item_type, slot);
            }
        }
        (Expr::Map { source, scope_id, projection }, Type::Collection { item_type }) => {
            let member = cx.infer_precisely(source).and_then(|source| source.item().cloned());
            cx.locals.push(Local::new(*scope_id, member));
            expression(cx, projection, item_type, slot);
            cx.locals.pop();
        }
        (Expr::Object { entity_id: named, entries }, Type::Entity { entity_id })
            if named.is_none_or(|id| id == *entity_id) =>
        {
            cx.note_record(expr, *entity_id);
            // An object that names its entity has its entries checked wherever it stands.
            if named.is_none() || slot.is_canonical() {
                records::entries(cx, *entity_id, entries, slot);
            }
            if slot.is_canonical() {
                records::complete_object(cx, expr, *entity_id, entries);
            }
        }
        (
            Expr::Object { entity_id: None, .. },
            Type::Primitive { .. } | Type::Enum { .. } | Type::Collection { .. },
        ) => {
            mismatch(cx, expr, wanted, "a record");
        }
        _ => match cx.infer_precisely(expr).filter(|found| differ(found, wanted)) {
            Some(found) => _ = mismatch(cx, expr, wanted, &found.to_string()),
            None if slot.is_canonical() => {
                records::complete_named(cx, expr, wanted);
                if slot == Slot::OnServer {
                    dates::other_kind(cx, expr, wanted);
                }
            }
            None => {}
        },
    }
}

fn mismatch<'c>(
    cx: &'c mut Check,
    part: &impl Shape,
    wanted: &Type,
    found: &str,
) -> &'c mut RawFinding {
    cx.report(&TYPE_CONFUSION, part, format!("expected {wanted}, but this is {found}"))
        .help(format!("Give a value of type {wanted}, or change the declared type."))
}

fn constant(cx: &mut Check, value: &Value, wanted: &Type, slot: Slot) {
    match (value, wanted.bare()) {
        (Value::Array(items), Type::Collection { item_type }) => {
            for item in items {
                if item.is_null() {
                    null(cx, item, item_type);
                }
                constant(cx, item, item_type, slot);
            }
        }
        (Value::Object(members), Type::Entity { entity_id }) => {
            let Some(entity) = cx.read.body(*entity_id).and_then(|node| node.as_entity()) else {
                return;
            };
            cx.note_record(value, *entity_id);
            for (key, member) in members {
                if let Some(field) = entity.field(FieldId::new(key)) {
                    constant(cx, member, &field.value_type, slot);
                } else if slot != Slot::Lenient {
                    cx.report(
                        &FIELD_OF_OTHER_ENTITY,
                        value,
                        format!("`{entity_id}` has no field `{key}`"),
                    )
                    .below(&pointer_step(key))
                    .suggest(key, entity.fields.iter().map(|field| field.id.as_str()));
                }
            }
            if slot.is_canonical() {
                records::complete(cx, value, *entity_id, |id| !value[id.as_str()].is_null());
            }
        }
        (Value::Object(_), Type::Group { .. }) => {}
        _ => scalar(cx, value, value, wanted, slot),
    }
}

fn scalar(cx: &mut Check, part: &impl Shape, value: &Value, wanted: &Type, slot: Slot) {
    let (found, has_type) = match value {
        Value::Null => return,
        Value::Bool(_) => ("a boolean", !differ(&Type::BOOLEAN, wanted)),
        Value::Number(_) => ("a number", !differ(&Type::NUMBER, wanted)),
        Value::String(_) => ("a string", !differ(&Type::STRING, wanted)),
        Value::Array(_) => ("a collection", is_unknown(wanted)),
        Value::Object(_) => ("a record", is_unknown(wanted)),
    };
    let raw = match (value, wanted.bare()) {
        _ if !has_type => mismatch(cx, part, wanted, found),
        (Value::String(word), Type::Enum { values })
            if !values.is_empty() && !values.contains(word) =>
        {
            cx.report(&TYPE_CONFUSION, part, format!("{value} is not a value of {}", wanted.bare()))
                .help("Use one of the enum's values, or add this one to it.")
                .suggest(word, values.iter().map(String::as_str))
        }
        (Value::String(text), Type::Primitive { primitive: Primitive::Binary })
            if outside::is_raw_content(text) =>
        {
            cx.report(&BYTES_IN_STATE, part, "this literal holds binary content")
        }
        (Value::String(text), _) if text.is_empty() && slot == Slot::OnServer => {
            return dates::blank(cx, part, wanted);
        }
        (Value::String(text), _) => match dates::form(cx, part, text, wanted) {
            Some(raw) => raw,
            None => return,
        },
        _ => return,
    };
    // Empty text is how a form says "nothing chosen yet".
    if slot == Slot::Lenient || (slot == Slot::Loose && value == "") {
        raw.warning();
    }
}

/// Reports a null where the type promises a value. A place that holds a record starts as null, so
/// null is allowed there.
pub(super) fn null(cx: &mut Check, part: &impl Shape, wanted: &Type) {
    if matches!(wanted, Type::Primitive { .. } | Type::Enum { .. } | Type::Collection { .. }) {
        mismatch(cx, part, wanted, "null")
            .warning()
            .help("Give a value, or make the type `optional`.");
    }
}
