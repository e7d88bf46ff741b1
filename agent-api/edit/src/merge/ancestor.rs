//! What a value was before the branches parted, when the ancestor is not one known version.
//!
//! A part that is not known becomes a stand-in which equals nothing. Both sides then count as
//! having changed it, so neither wins over the other by seeming to be the only one that did.

use axiom_syntax::equality::agree;
use axiom_syntax::exact;
use serde_json::{Map, Value};

use crate::align::is_same_kind;

const UNKNOWN: &str = "(not known)";

pub(super) fn is_unknown(value: &Value) -> bool {
    value.as_str().and_then(exact::content_of) == Some(UNKNOWN)
}

/// The member of an ancestor's value. Each member of an unknown value is unknown.
pub(super) fn member<'a>(value: Option<&'a Value>, key: &str) -> Option<&'a Value> {
    value.and_then(|value| if is_unknown(value) { Some(value) } else { value.get(key) })
}

/// What all the versions have in common. `None` is absent.
pub(super) fn agreed(versions: impl Iterator<Item = Option<Value>>) -> Option<Value> {
    let common = versions.reduce(|one, other| common(one.as_ref(), other.as_ref()));
    common.unwrap_or_else(|| Some(exact::stand_in(UNKNOWN)))
}

fn common(one: Option<&Value>, other: Option<&Value>) -> Option<Value> {
    match (one, other) {
        _ if agree(one, other) => one.cloned(),
        (Some(one @ Value::Object(first)), Some(other @ Value::Object(second)))
            if is_same_kind(one, other) =>
        {
            let mut members = Map::new();
            for key in first.keys().chain(second.keys().filter(|key| !first.contains_key(*key))) {
                members.extend(
                    common(first.get(key), second.get(key)).map(|value| (key.clone(), value)),
                );
            }
            Some(members.into())
        }
        _ => Some(exact::stand_in(UNKNOWN)),
    }
}
