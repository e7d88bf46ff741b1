//! Refusing an integer that would be rounded, and saying where it is.

use axiom_schema::json::{self, pointer_step};
use serde_json::value::RawValue;

use crate::error::CallError;

/// How deep a pointer is followed. It is bounded because each step reads its part of the text
/// again.
const MAX_STEPS: usize = 32;

/// Refuses the first integer that a double would round. `text` is JSON, and lies at the pointer
/// `within`.
pub fn check_integers(text: &str, within: &str) -> Result<(), CallError> {
    json::check_integers(text).map_err(|error| rounded(text, error.offset, within))
}

/// The check for operations. They get an integer that fits in 64 bits exactly, and judge it by
/// where it stands. A wider one, or one written with a point, would reach them already rounded, so
/// it is refused here.
pub(crate) fn check_wide_integers(text: &str) -> Result<(), CallError> {
    let is_wide =
        |literal: &str| literal.parse::<i64>().is_err() && literal.parse::<u64>().is_err();
    let found = json::number_literals(text)
        .find(|(_, literal)| json::is_rounded_integer(literal) && is_wide(literal));
    found.map_or(Ok(()), |(offset, _)| Err(rounded(text, offset, "")))
}

fn rounded(text: &str, offset: usize, within: &str) -> CallError {
    let pointer = format!("{within}{}", pointer_to(text, offset));
    CallError::invalid_params(format!("{pointer}: {}", json::ROUNDED_INTEGER))
        .with("pointer", pointer)
}

/// The pointer to the value of `text` that holds the byte at `offset`.
fn pointer_to(text: &str, offset: usize) -> String {
    let byte = text[offset..].as_ptr();
    let holds_it = |part: &str| part.as_bytes().as_ptr_range().contains(&byte);
    let (mut pointer, mut value) = (String::new(), text);
    for _ in 0..MAX_STEPS {
        let found = if let Ok(items) = json::parse_shallow::<Vec<&RawValue>>(value) {
            let item =
                items.into_iter().map(RawValue::get).enumerate().find(|(_, item)| holds_it(item));
            item.map(|(index, item)| (format!("/{index}"), item))
        } else {
            let member = json::members(value)
                .unwrap_or_default()
                .into_iter()
                .find(|(_, member)| holds_it(member));
            member.map(|(key, member)| (pointer_step(&key), member))
        };
        let Some((step, part)) = found else { break };
        pointer += &step;
        value = part;
    }
    pointer
}
