//! Fields against the records that they are read from or put into.

use axiom_schema::graph::{Expr, Location, NodeKind, ObjectEntry, Op, Type};
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Id};
use rustc_hash::FxHashSet;
use serde_json::json;

use crate::checker::{Check, listed};
use crate::lint::fit::{self, Slot};
use crate::rule::{FIELD_OF_OTHER_ENTITY, INCOMPLETE_RECORD, REPEATED_ENTRY};

/// How many named expressions are followed to find the `object` that they build.
const NAMED_DEPTH: usize = 16;

pub(in crate::lint) fn read(cx: &mut Check, source: &Expr, id: &FieldId) {
    if let Some(found) = cx.infer_precisely(source) {
        field_of(cx, &found, id);
    }
}

/// Reports a field that exists, but not on `holder`.
pub(in crate::lint) fn field_of(cx: &mut Check, holder: &Type, id: &FieldId) {
    let (has_it, help) = match holder.bare() {
        Type::Entity { entity_id } => (
            cx.read.field_of(*entity_id, *id).is_some() || !is_entity(cx, *entity_id),
            "Use one of that entity's own fields.",
        ),
        Type::Group { .. } => {
            (id.is_group_field(), "Read `field_group_key` or `field_group_items`.")
        }
        Type::Collection { .. } => {
            (false, "Pick one member with `find`, or read the field of each with `map`.")
        }
        _ => (fit::is_unknown(holder), "Read the field from a record."),
    };
    if has_it {
        return;
    }
    let owner = match cx.read.field(*id) {
        Some(field) => format!("`{}`", field.entity_id),
        None if id.is_group_field() => "a group".into(),
        None => return,
    };
    cx.report(
        &FIELD_OF_OTHER_ENTITY,
        id,
        format!("`{id}` belongs to {owner}, but the value is {holder}"),
    )
    .field(*id)
    .help(help);
}

fn is_entity(cx: &Check, id: Id) -> bool {
    cx.read.kind(id) == Some(NodeKind::Entity)
}

pub(in crate::lint) fn object(cx: &mut Check, entity_id: Option<Id>, all: &[ObjectEntry]) {
    let mut seen = FxHashSet::default();
    for id in all.iter().rev().map(|entry| &entry.field_id).filter(|id| !seen.insert(**id)) {
        cx.report(&REPEATED_ENTRY, id, format!("a later entry for `{id}` replaces this one"))
            .field(*id);
    }
    if let Some(entity_id) = entity_id {
        entries(cx, entity_id, all, Slot::Loose);
    }
}

pub(in crate::lint) fn entries(cx: &mut Check, entity_id: Id, all: &[ObjectEntry], slot: Slot) {
    for entry in all {
        match cx.read.field_of(entity_id, entry.field_id) {
            Some(field) => fit::expression(cx, &entry.value, &field.value_type, slot),
            None => field_of(cx, &Type::Entity { entity_id }, &entry.field_id),
        }
    }
}

pub(in crate::lint) fn complete_object(
    cx: &mut Check,
    part: &Expr,
    entity_id: Id,
    all: &[ObjectEntry],
) {
    complete(cx, part, entity_id, |id| {
        all.iter().any(|entry| entry.field_id == id && !fit::is_null(&entry.value))
    });
}

/// A use of a named expression whose body is an `object`.
pub(in crate::lint) fn complete_named(cx: &mut Check, part: &Expr, wanted: &Type) {
    let Some(entity_id) = wanted.bare().entity() else { return };
    let read = cx.read;
    let bodies = std::iter::successors(Some(part), |expr| match expr {
        Expr::ExpressionRef { expression_id, .. } => {
            Some(&read.body(*expression_id)?.as_expression()?.expression)
        }
        _ => None,
    });
    if let Some(Expr::Object { entries, .. }) = bodies.take(NAMED_DEPTH).last() {
        complete_object(cx, part, entity_id, entries);
    }
}

/// Reports the required fields that a record bound for canonical state lacks.
pub(in crate::lint) fn complete(
    cx: &mut Check,
    part: &impl Shape,
    entity_id: Id,
    has: impl Fn(FieldId) -> bool,
) {
    let Some(entity) = cx.read.body(entity_id).and_then(|node| node.as_entity()) else { return };
    let required = entity.fields.iter().filter(|field| field.required).map(|field| field.id);
    let missing: Vec<_> = required.filter(|id| !has(*id) && !is_filled_in(cx, *id)).collect();
    if let Some(first) = missing.first() {
        let message = format!(
            "this record of `{entity_id}` lacks the required {}, so the action is refused",
            listed(&missing)
        );
        cx.report(&INCOMPLETE_RECORD, part, message)
            .field(*first)
            .details(json!({"entityId": entity_id, "missing": missing}));
    }
}

/// Records are checked when the action ends, so another of its operations may still supply the
/// field.
pub(in crate::lint) fn is_filled_in(cx: &Check, id: FieldId) -> bool {
    let sets_field = |op: &Op| {
        let Some(at @ Location::Field { field_id, .. }) = op.target() else { return false };
        // Clearing a form's draft sets the same field, and completes nothing.
        *field_id == id
            && cx.read.is_canonical(at)
            && !matches!(op, Op::Set { value, .. } if fit::is_null(value))
    };
    let operations = || cx.node.as_action().into_iter().flat_map(|action| action.all_operations());
    operations().any(|op| match op {
        Op::Invoke { action_id, .. } => {
            let callee = cx.read.body(*action_id).and_then(|node| node.as_action());
            callee.is_some_and(|callee| callee.all_operations().any(sets_field))
        }
        _ => sets_field(op),
    })
}
