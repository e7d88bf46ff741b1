//! The first error in a value that serde has refused.
//!
//! serde decides what is accepted, but its errors lose their place inside a tagged enum and suggest
//! nothing. The schema finds the place again.

use axiom_schema::json::pointer_step;
use axiom_schema::{nearest, shortened};
use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use serde_json::{Map, Value};

use super::simplify::{REQUIRED_KEYS, simplified};
use super::{SchemaError, owner_of};
use crate::{properties, types, words};

/// How many characters are quoted of a key or a word that the caller wrote.
const MAX_QUOTED_CHARACTERS: usize = 100;

/// The first thing that is wrong with `value`, if the schema shows any. The message calls a member
/// of an object a `noun`, such as "parameter" or "key".
pub fn first_error(
    value: &Value,
    schema: &Value,
    definitions: &Map<String, Value>,
    noun: &str,
) -> Option<SchemaError> {
    let schema = simplified(schema, definitions);
    let validator = jsonschema::validator_for(&schema).expect("a simplified schema is valid");
    let error = validator.validate(value).err()?;
    let owner = schema.pointer(owner_of(&error))?;
    let found = value.pointer(error.instance_path().as_str())?;
    match error.kind() {
        Kind::AdditionalProperties { .. } | Kind::FalseSchema => {
            unknown_key(&error, found.as_object()?, owner, noun)
        }
        Kind::Required { property } => {
            Some(placed(&error, format!("missing {noun} `{}`", property.as_str()?)))
        }
        Kind::Enum { .. } | Kind::Constant { .. } => {
            Some(unknown_word(&error, found, &words(owner)?))
        }
        Kind::Type { .. } => {
            let mut expected = types(owner);
            expected.retain(|name| *name != "null");
            let cause = format!("expected {}, found {}", expected.join(" or "), type_of(found));
            Some(placed(&error, cause))
        }
        Kind::Minimum { limit } => {
            Some(placed(&error, format!("expected at least {limit}, found {found}")))
        }
        _ => None,
    }
}

fn unknown_key(
    error: &ValidationError,
    object: &Map<String, Value>,
    schema: &Value,
    noun: &str,
) -> Option<SchemaError> {
    let known: Vec<_> = properties(schema).map(|(name, _)| name.as_str()).collect();
    let key = object.keys().find(|key| !known.contains(&key.as_str()))?;
    let required = schema[REQUIRED_KEYS].as_array()?.iter().filter_map(Value::as_str);
    let missing: Vec<_> = required.filter(|name| !object.contains_key(*name)).collect();
    let only_missing = if missing.len() == 1 { Some(missing[0]) } else { None };
    let suggestion = nearest(key, known.iter().copied()).or(only_missing);
    let hint = match suggestion {
        Some(_) => String::new(),
        None if known.is_empty() => "; there are none".to_owned(),
        None => format!("; expected {}", one_of(&known)),
    };
    let mut error = placed(error, format!("unknown {noun} {}{hint}", quoted(key)));
    error.pointer += &pointer_step(key);
    error.suggestion = suggestion.map(str::to_owned);
    Some(error)
}

fn unknown_word(error: &ValidationError, found: &Value, words: &[&str]) -> SchemaError {
    let Some(word) = found.as_str() else {
        return placed(error, format!("expected {}, found {}", one_of(words), type_of(found)));
    };
    let cause = format!("unknown value {}", quoted(word));
    match nearest(word, words.iter().copied()) {
        Some(meant) => SchemaError { suggestion: Some(meant.to_owned()), ..placed(error, cause) },
        None => placed(error, format!("{cause}; expected {}", one_of(words))),
    }
}

/// Starts the message with the pointer, unless the error is about the value as a whole.
fn placed(error: &ValidationError, cause: String) -> SchemaError {
    match error.instance_path().as_str() {
        "" => SchemaError::new(error, cause),
        pointer => SchemaError::new(error, format!("{pointer}: {cause}")),
    }
}

fn quoted(word: &str) -> String {
    format!("`{}`", shortened(word, MAX_QUOTED_CHARACTERS))
}

fn one_of(words: &[&str]) -> String {
    format!("one of `{}`", words.join("`, `"))
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn told(value: Value) -> Option<String> {
        let closed = |properties: Value, required: Value| {
            json!({
                "type": "object", "properties": properties, "required": required,
                "additionalProperties": false,
            })
        };
        let wait = json!({"op": {"const": "wait"}, "ms": {"type": "integer", "minimum": 0}});
        let add = json!({"op": {"const": "add"}, "node": {"$ref": "#/$defs/Open"}});
        let definitions = json!({
            "Step": {"oneOf": [closed(wait, json!(["op", "ms"])), closed(add, json!(["op"]))]},
            "Open": {"type": "object", "properties": {"id": {"type": "string"}}},
            "Empty": closed(json!({}), json!([])),
        });
        let members = json!({
            "steps": {"type": "array", "items": {"$ref": "#/$defs/Step"}},
            "extra": {"anyOf": [{"$ref": "#/$defs/Empty"}, {"type": "null"}]},
            "named": {"type": "object", "additionalProperties": {"enum": ["only"]}},
        });
        let schema = closed(members, json!([]));
        let error = first_error(&value, &schema, definitions.as_object().unwrap(), "key")?;
        Some(error.to_string())
    }

    #[test]
    fn only_the_form_that_the_tag_names_is_blamed() {
        for (step, message) in [
            (json!(1), ": expected object, found number"),
            (json!({"ms": 1}), ": missing key `op`"),
            (json!({"op": "wayt"}), "/op: unknown value `wayt`; did you mean `wait`?"),
            (json!({"op": 1}), "/op: expected one of `wait`, `add`, found number"),
            (json!({"op": "wait"}), ": missing key `ms`"),
            (json!({"op": "wait", "period": 1}), ": unknown key `period`; did you mean `ms`?"),
            (json!({"op": "wait", "ms": -1}), "/ms: expected at least 0, found -1"),
            (json!({"op": "wait", "ms": 0.5}), "/ms: expected integer, found number"),
        ] {
            let steps = json!({"steps": [{"op": "add"}, step]});
            assert_eq!(told(steps).unwrap(), format!("/steps/1{message}"));
        }
    }

    #[test]
    fn an_optional_value_and_a_map_are_looked_into() {
        assert_eq!(told(json!({"extra": null})), None);
        assert_eq!(
            told(json!({"extra": {"a": 1}})).unwrap(),
            "/extra: unknown key `a`; there are none"
        );
        assert_eq!(
            told(json!({"named": {"a/b": "something"}})).unwrap(),
            "/named/a~1b: unknown value `something`; expected one of `only`"
        );
    }

    #[test]
    fn an_open_object_is_not_looked_into() {
        assert_eq!(told(json!({"steps": [{"op": "add", "node": {"id": 1}}]})), None);
    }
}
