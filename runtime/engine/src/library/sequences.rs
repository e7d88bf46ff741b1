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

pub(super) fn item(members: &List, position: i64) -> Value {
    let member = usize::try_from(position).ok().and_then(|position| members.iter().nth(position));
    member.cloned().unwrap_or_default()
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
