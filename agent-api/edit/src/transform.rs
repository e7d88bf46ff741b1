//! What the steps of a migration do, as far as refactorings and diffs must know.

use std::sync::Arc;

use axiom_schema::graph::{Change, Expr, Function, Type};
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Id, reserved};

/// `axiom_migration_old`
pub(crate) fn old_record() -> Expr {
    Expr::Ref { target_id: Id::new(reserved::MIGRATION_OLD) }
}

pub(crate) fn old_field(field_id: FieldId) -> Expr {
    Expr::Field { source: old_record().into(), field_id }
}

/// The field, if this very expression reads one off the old record.
pub(crate) fn as_old_field(expr: &Expr) -> Option<FieldId> {
    match expr {
        Expr::Field { source, field_id } if **source == old_record() => Some(*field_id),
        _ => None,
    }
}

pub(crate) fn reads_old(expr: &Expr) -> bool {
    expr.refers_to(Id::new(reserved::MIGRATION_OLD))
}

/// The fields that it reads straight off the old record.
pub(crate) fn old_fields_read(expr: &Expr) -> Vec<FieldId> {
    let mut fields = Vec::new();
    expr.for_each(&mut |part| fields.extend(as_old_field(part)));
    fields
}

pub(crate) fn coalesce(value: Expr, fallback: Expr) -> Expr {
    Expr::Call { function: Function::Coalesce, arguments: vec![value, fallback] }
}

/// Whether writing `value` to the field keeps every value that is there.
pub(crate) fn fills_gaps(field: FieldId, value: &Expr) -> bool {
    matches!(value, Expr::Call { function: Function::Coalesce, arguments }
        if arguments.len() > 1 && as_old_field(&arguments[0]) == Some(field))
}

/// Each field that the step sets in every record, with its value.
pub(crate) fn written_fields(change: &Change) -> Vec<(FieldId, &Expr)> {
    match change {
        Change::AddField { field, populate: Some(value), .. } => vec![(field.id, value)],
        Change::PopulateField { field_id, value, .. }
        | Change::TransformField { field_id, expression: value, .. } => vec![(*field_id, value)],
        Change::TransformRecord { produce: Some(Expr::Object { entries, .. }), .. } => {
            entries.iter().map(|entry| (entry.field_id, &entry.value)).collect()
        }
        _ => Vec::new(),
    }
}

/// Each field that the step deletes from every record.
pub(crate) fn removed_fields(change: &Change) -> &[FieldId] {
    match change {
        Change::RemoveField { field_id, .. } => std::slice::from_ref(field_id),
        Change::TransformRecord { removes_fields, .. } => removes_fields,
        _ => &[],
    }
}

pub(crate) fn rename_enum_value(value_type: &mut Type, from: &str, to: &str) {
    value_type.for_each_mut(|part: &mut Type, _| {
        if let Type::Enum { values } = part {
            for value in Arc::make_mut(values).iter_mut().filter(|value| *value == from) {
                to.clone_into(value);
            }
        }
    });
}
