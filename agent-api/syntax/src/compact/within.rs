//! Compact text inside JSON. The typed view says where expressions, locations and types stand, so
//! seeds, literals, metadata and unknown keys are never taken for them.

use std::any::Any;
use std::borrow::Cow;

use axiom_schema::graph::{Expr, Location, Node, Type};
use axiom_schema::shape::{Path, Shape, decode_value};
use axiom_schema::{Id, with_stack};
use serde_json::{Map, Value};

use super::Form;
use super::parse::parse;
use super::print::print;

/// A `$` form that does not spell what belongs in its place.
#[derive(Debug, thiserror::Error)]
#[error("at {pointer}, {reason}")]
pub struct CompactError {
    /// From the value that was being expanded.
    pointer: String,
    reason: String,
}

/// The node with each outermost expression, location and type as text, unless the text would lose
/// something.
pub fn node(node: &Value) -> Value {
    node_open_at(node, "")
}

/// Like [`node`], but whatever encloses `pointer` stays JSON, so that the pointer still leads
/// somewhere.
pub fn node_open_at(node: &Value, pointer: &str) -> Value {
    let encloses =
        |at: &Path| pointer.strip_prefix(&at.to_string()).is_some_and(|rest| rest.starts_with('/'));
    with_stack(|| {
        let mut texts = Vec::new();
        decode_value::<Node>(node).0.for_each_part(|part, at| {
            let Some((form, _)) = form_of(part).filter(|_| !encloses(at)) else { return true };
            if let Some(text) = at.find(node).and_then(|value| print(form, value)) {
                texts.push((
                    at.to_string(),
                    Map::from_iter([(form.key().into(), text.into())]).into(),
                ));
            }
            false
        });
        replaced(node, texts)
    })
}

/// The inverse of [`node`], for a node or any other `T`.
pub fn expand<T: Shape>(value: &Value) -> Result<Cow<'_, Value>, CompactError> {
    with_stack(|| {
        if !has_form_key(value) {
            return Ok(Cow::Borrowed(value));
        }
        let mut results = Vec::new();
        decode_value::<T>(value).0.for_each_part(|part, at| {
            // A `$` form has no `kind`, so it decodes as an unknown one.
            if let Some((form, false)) = form_of(part)
                && let Some(result) = at.find(value).and_then(|it| expanded(form, it, at))
            {
                results.push(result.map(|part| (at.to_string(), part)));
            }
            true
        });
        Ok(Cow::Owned(replaced(value, results.into_iter().collect::<Result<_, _>>()?)))
    })
}

/// What is stored for a node that an operation writes. Expanding here, and not in each operation,
/// covers them all.
pub fn plain_node(id: Id, node: &Value) -> Result<Cow<'_, Value>, String> {
    expand::<Node>(node).map_err(|error| format!("in `{id}`, {error}"))
}

/// Spares plain JSON the cost of being decoded twice.
fn has_form_key(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_form_key),
        Value::Object(members) => {
            members.iter().any(|(key, value)| key.starts_with('$') || has_form_key(value))
        }
        _ => false,
    }
}

/// Which of the three a part of the typed view is, and whether it has a known kind.
fn form_of(part: &dyn Any) -> Option<(Form, bool)> {
    if let Some(expression) = part.downcast_ref() {
        Some((Form::Expression, !matches!(expression, &Expr::Unknown(_))))
    } else if let Some(location) = part.downcast_ref() {
        Some((Form::Location, !matches!(location, &Location::Unknown(_))))
    } else {
        Some((Form::Type, !matches!(part.downcast_ref()?, &Type::Unknown(_))))
    }
}

/// `None` if `written` is no `$` form, which leaves it to validation.
fn expanded(form: Form, written: &Value, at: &Path) -> Option<Result<Value, CompactError>> {
    let members = written.as_object()?;
    let (key, text) = Form::ALL.into_iter().find_map(|any| members.get_key_value(any.key()))?;
    let parsed = match text.as_str() {
        _ if key != form.key() => {
            Err(format!("expected {}, which is written `{}`", form.noun(), form.key()))
        }
        _ if members.len() > 1 => Err("expected no other key beside this one".to_owned()),
        None => Err("expected a string".to_owned()),
        Some(text) => parse(form, text, at.depth()).map_err(|error| error.to_string()),
    };
    Some(parsed.map_err(|reason| CompactError { pointer: at.key(key).to_string(), reason }))
}

fn replaced(value: &Value, parts: Vec<(String, Value)>) -> Value {
    let mut value = value.clone();
    for (pointer, part) in parts {
        *value
            .pointer_mut(&pointer)
            .expect("the part was found there, and none lies inside another") = part;
    }
    value
}
