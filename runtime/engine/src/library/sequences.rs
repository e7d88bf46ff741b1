//! Texts and lists. A position in a text counts Unicode scalar values.

use super::{ArgumentError, Computed, Operands};
use crate::{List, Value};

/// An empty separator gives each character by itself.
pub(super) fn split(text: &str, separator: &str) -> Value {
    let parts = text.split(separator).filter(|part| !separator.is_empty() || !part.is_empty());
    parts.map(Value::from).collect::<List>().into()
}

pub(super) fn join(members: &List, separator: &str) -> Computed {
    let texts: Option<Vec<&str>> = members.iter().map(Value::as_text).collect();
    let texts = texts.ok_or_else(|| ArgumentError("needs a collection of strings".into()))?;
    Ok(texts.join(separator).into())
}

/// With the number of members that were passed to reach it.
pub(super) fn item(operands: Operands<'_>) -> Computed<(&Value, usize)> {
    let (members, position) = (operands.list(0)?, usize::try_from(operands.integer(1)?));
    Ok(position.ok().and_then(|position| members.at(position)).unwrap_or((&Value::Null, 0)))
}

pub(super) fn size(operands: Operands) -> Computed<usize> {
    match operands.get(0) {
        Value::Text(text) => Ok(text.chars().count()),
        Value::List(list) => Ok(list.len()),
        _ => Err(operands.mismatch(0, "a string or a collection")),
    }
}

pub(super) fn slice(operands: Operands) -> Computed {
    let size = size(operands)? as i64;
    let from = operands.integer(1)?.clamp(0, size);
    let to = if operands.has(2) { operands.integer(2)?.clamp(from, size) } else { size };
    let (skipped, taken) = (from as usize, (to - from) as usize);
    Ok(match operands.get(0) {
        Value::List(list) => {
            list.iter().skip(skipped).take(taken).cloned().collect::<List>().into()
        }
        _ => operands.text(0)?.chars().skip(skipped).take(taken).collect::<String>().into(),
    })
}
