//! The expression of a step: made independent of the graph, checked, and moved into a constructor.

use axiom_schema::graph::{Entity, Expr, Function, MigrationOp, ObjectEntry};
use axiom_schema::shape::{Shape, decode_value};
use axiom_schema::{FieldId, Id, reserved};
use axiom_syntax::compact::expand;
use axiom_syntax::graph::Graph;
use serde_json::Value;

use super::OperationError;
use super::operation::Object;
use crate::transform::{as_old_field, old_fields_read, reads_old};

/// Named expressions can use each other in a cycle, or so often that writing them out never ends.
const MAX_INLINED: usize = 1000;

pub(super) fn literal(value: Value) -> Expr {
    Expr::Literal { value: value.into() }
}

/// A parameter of an operation that is needed as a `T`, and so has to be a whole one.
pub(super) fn typed<T: Shape>(
    parameter: &str,
    written: Object,
) -> Result<(T, Value), OperationError> {
    let written = Value::from(written);
    let json = expand::<T>(&written).map_err(|bad| format!("in `{parameter}`, {bad}"))?;
    match decode_value::<T>(&json) {
        (typed, errors) if errors.is_empty() => Ok((typed, json.into_owned())),
        (_, errors) => {
            let (pointer, message) = (&errors[0].pointer, &errors[0].message);
            Err(format!("in `{parameter}{pointer}`, {message}").into())
        }
    }
}

fn binders(expr: &Expr) -> Vec<Id> {
    let mut found = Vec::new();
    expr.for_each(&mut |part| found.extend(part.iteration().map(|each| *each.scope_id)));
    found
}

/// `body` with a value in the place of each part for which `value_of` gives one. `None` if a scope
/// of `body` would capture a name in such a value.
fn substituted(body: &Expr, mut value_of: impl FnMut(&Expr) -> Option<Expr>) -> Option<Expr> {
    let (mut result, scopes, mut is_captured) = (body.clone(), binders(body), false);
    result.for_each_mut(|part: &mut Expr, _| {
        if let Some(value) = value_of(part) {
            is_captured |= scopes.iter().any(|scope| value.refers_to(*scope));
            *part = value;
        }
    });
    (!is_captured).then_some(result)
}

/// The operation with its constants and named expressions written out. A later change to a named
/// expression then does not change what the migration does.
pub(super) fn inlined(op: &MigrationOp, graph: &Graph) -> Result<MigrationOp, OperationError> {
    let (mut result, mut budget) = (op.clone(), MAX_INLINED);
    loop {
        let (budget_before, mut error) = (budget, None);
        result.change.for_each_mut(|part: &mut Expr, _| match part {
            Expr::Ref { target_id } => {
                if let Some(constant) = op.constants.iter().find(|it| it.id == *target_id) {
                    *part = literal(constant.value.clone());
                }
            }
            Expr::ExpressionRef { expression_id: id, arguments } => {
                let Some(definition) = graph.node(*id).and_then(|node| node.as_expression()) else {
                    return error = Some(format!("there is no named expression `{id}`"));
                };
                let argument = |part: &Expr| match part {
                    Expr::Ref { target_id } => arguments.get(*target_id).cloned(),
                    _ => None,
                };
                match substituted(&definition.expression, argument).filter(|_| budget > 0) {
                    Some(body) => (*part, budget) = (body, budget - 1),
                    None => {
                        error = Some(format!("`{id}` cannot be written out; spell it out here"))
                    }
                }
            }
            _ => {}
        });
        if let Some(reason) = error {
            return Err(reason.into());
        }
        if budget == budget_before {
            return Ok(result);
        }
    }
}

/// Refuses what could only fail, or give null, once the migration runs. `entity` is that of the old
/// record, if the step is about one.
pub(super) fn check(
    parameter: &str,
    value: &Expr,
    entity: Option<(Id, &Entity)>,
) -> Result<(), OperationError> {
    let (scopes, mut fault) = (binders(value), None);
    value.for_each(&mut |part| match part {
        Expr::Ref { target_id: id }
            if id.as_str() != reserved::MIGRATION_OLD && !scopes.contains(id) =>
        {
            fault = Some(format!("it names `{id}`, and sees only `{}`", reserved::MIGRATION_OLD));
        }
        Expr::Call { function: function @ (Function::Now | Function::Uuid), .. } => {
            fault = Some(format!("it calls `{function}`, and must give the same in every run"));
        }
        Expr::Call { function: Function::Unknown(name), .. } => {
            fault = Some(format!("there is no function `{name}`"));
        }
        Expr::Unknown(_) => fault = Some("a part of it has no `kind` of an expression".to_owned()),
        _ => {}
    });
    if let Some(fault) = fault {
        return Err(format!("in `{parameter}`, {fault}").into());
    }
    let Some((entity_id, entity)) = entity else { return Ok(()) };
    match old_fields_read(value).into_iter().find(|id| entity.field(*id).is_none()) {
        None => Ok(()),
        Some(id) => Err(OperationError::suggesting(
            format!("`{parameter}` reads `{id}`, which `{entity_id}` does not have at this point"),
            axiom_schema::nearest(id.as_str(), entity.fields.iter().map(|it| it.id.as_str())),
        )),
    }
}

/// What `value` gives for the record that `entries` build. `None` if that cannot be written down.
pub(super) fn for_constructor(value: &Expr, entries: &[ObjectEntry]) -> Option<Expr> {
    let entry = |id: FieldId| match entries.iter().find(|entry| entry.field_id == id) {
        Some(entry) => entry.value.clone(),
        None => literal(Value::Null),
    };
    let moved = substituted(value, |part| as_old_field(part).map(entry))?;
    // A second `uuid()` would not give what the first one did.
    let mut draws = false;
    moved
        .for_each(&mut |part| draws |= matches!(part, Expr::Call { function: Function::Uuid, .. }));
    (!draws && !reads_old(&moved)).then_some(moved)
}
