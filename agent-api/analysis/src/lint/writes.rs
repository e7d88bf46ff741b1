//! Mutations and their targets.

use axiom_schema::graph::{DeclaredEffect, Expr, Location, Op, Selector, Type};

use super::fit::{self, Slot, records};
use super::operands;
use crate::checker::Check;
use crate::rule::{IMPOSSIBLE_WRITE, INCOMPLETE_RECORD, SELECTOR_NOT_IDENTITY};
use crate::signature::Signature;

pub(super) fn operation(cx: &mut Check, op: &Op) {
    match op {
        Op::Set { target, value } => {
            change_of_identity(cx, target, value);
            let wanted = cx.location_type(target);
            match target {
                Location::Field { field_id, .. } if fit::is_null(value) => {
                    if slot(cx, target).is_canonical()
                        && cx.read.field(*field_id).is_some_and(|field| field.required)
                        && !records::is_filled_in(cx, *field_id)
                    {
                        cx.report(
                            &INCOMPLETE_RECORD,
                            value,
                            format!("`{field_id}` is required, so setting it to null is refused"),
                        )
                        .field(*field_id)
                        .help("Give it a value, or let the field not be `required`.");
                    }
                }
                _ => assignment(cx, target, wanted.as_ref(), value),
            }
        }
        Op::Insert { target, value, .. } => {
            assignment(cx, target, cx.location_type(target).as_ref().and_then(Type::item), value)
        }
        Op::Remove { target: target @ (Location::State { .. } | Location::Field { .. }) } => {
            cx.report(
                &IMPOSSIBLE_WRITE,
                target,
                "`remove` takes a member out of a collection, and this target selects none",
            )
            .help("Aim it at a `collection-item`, or clear the value with `set`.");
        }
        Op::ForEach { collection, .. } => _ = operands::member_type(cx, collection),
        Op::Native { declared_effects, .. } => {
            for effect in declared_effects {
                if let DeclaredEffect::WritesState { state_id: id } = effect
                    && cx.read.state(*id).is_some_and(|state| state.is_derived)
                {
                    cx.report(
                        &IMPOSSIBLE_WRITE,
                        id,
                        format!("`{id}` is derived, so nothing can write it"),
                    )
                    .help("Name the stored state that it is derived from.");
                }
            }
        }
        _ => {}
    }
}

fn change_of_identity(cx: &mut Check, target: &Location, value: &Expr) {
    if let Location::Field { target: row, field_id } = target
        && let Location::ProviderRecord { identity_field_id, identity_value, .. } = &**row
        && field_id == identity_field_id
        && value != identity_value
    {
        cx.report(&IMPOSSIBLE_WRITE, field_id, "a record location cannot change a row's identity")
            .field(*field_id)
            .help("Insert a row with the new identity, and remove this one.");
    }
}

fn slot(cx: &Check, target: &Location) -> Slot {
    match target.root().and_then(|id| cx.read.state(*id)).filter(|state| state.is_canonical) {
        Some(state) if state.is_server => Slot::OnServer,
        Some(_) => Slot::Canonical,
        None if target.record_entity().is_some() => Slot::OnServer,
        None => Slot::Loose,
    }
}

fn assignment(cx: &mut Check, target: &Location, wanted: Option<&Type>, value: &Expr) {
    let Some(wanted) = wanted else { return };
    if fit::is_null(value) {
        fit::null(cx, value, wanted);
    } else if cx.infer(value).is_none_or(|found| !found.clashes_with(wanted)) {
        // A whole state may go back to the empty text that it started with.
        let is_reset = matches!(target, Location::State { .. })
            && matches!(value, Expr::Literal { value } if **value == "")
            && cx.location_type(target).is_some_and(|whole| whole.item().is_none());
        fit::expression(cx, value, wanted, if is_reset { Slot::Loose } else { slot(cx, target) });
    }
}

pub(super) fn selectors(cx: &mut Check, location: &Location) {
    for step in location.steps() {
        match step {
            Location::CollectionItem { selector: Selector::Index { index }, .. } => {
                fit::expression(cx, index, &Type::NUMBER, Slot::Loose);
            }
            Location::CollectionItem {
                collection,
                selector: Selector::Identity { field_id, value },
            } => {
                let Some(member) = cx.location_type(step) else { continue };
                records::field_of(cx, &member, field_id);
                let Some(entity_id) = member.bare().entity() else { continue };
                let Some(field) = cx.read.field_of(entity_id, *field_id) else { continue };
                fit::expression(cx, value, &field.value_type, Slot::Loose);
                if let Some(Signature::Entity { identity: Some(identity) }) =
                    cx.read.signature(entity_id)
                    && identity != *field_id
                    && !(field.unique && is_stored_collection(cx, collection))
                {
                    let message = format!(
                        "`{field_id}` is not the identity of `{entity_id}`, so only the first \
                         match is taken"
                    );
                    cx.report(&SELECTOR_NOT_IDENTITY, field_id, message).field(*field_id).help(
                        format!(
                            "Select by `{identity}`, or reach every match with `for-each` over a \
                             `filter`."
                        ),
                    );
                }
            }
            Location::ProviderRecord { source_entity_id, identity_field_id, identity_value } => {
                if let Some(field) = cx.read.field_of(*source_entity_id, *identity_field_id) {
                    fit::expression(cx, identity_value, &field.value_type, Slot::Loose);
                }
            }
            _ => {}
        }
    }
}

/// Whether `unique` holds among the members, which it does not in a list inside a row.
fn is_stored_collection(cx: &Check, collection: &Location) -> bool {
    let Location::State { state_id } = collection else { return false };
    cx.read.state(*state_id).is_some_and(|state| state.stored_rows_entity().is_some())
}
