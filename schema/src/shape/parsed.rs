use std::borrow::Cow;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::{Shape, ShapeError, ShapeErrorKind, Unknown, decode_value};

/// A well-formed `T` with the JSON it was read from, which is also what it serializes to: unknown
/// keys survive.
#[derive(Clone, Debug, PartialEq)]
pub struct Parsed<T> {
    json: Value,
    typed: T,
}

impl<T: Shape> Parsed<T> {
    /// Refuses a malformed value, and one with a kind that does not exist.
    pub fn new(json: Value) -> Result<Self, ShapeError> {
        let (typed, errors) = decode_value(&json);
        let is_fatal = |error: &ShapeError| {
            matches!(
                error.kind,
                ShapeErrorKind::Malformed | ShapeErrorKind::UnknownWord(Unknown::Validated)
            )
        };
        errors.into_iter().find(is_fatal).map_or(Ok(Self { json, typed }), Err)
    }

    pub fn json(&self) -> &Value {
        &self.json
    }
}

impl<T> Deref for Parsed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.typed
    }
}

impl<T> Serialize for Parsed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

impl<'de, T: Shape> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(Value::deserialize(deserializer)?).map_err(|error| {
            let place = if error.pointer.is_empty() {
                String::new()
            } else {
                format!("at {}: ", error.pointer)
            };
            let hint = error
                .suggestion
                .map(|word| format!("; did you mean `{word}`?"))
                .unwrap_or_default();
            D::Error::custom(format!("{place}{}{hint}", error.message))
        })
    }
}

impl<T: JsonSchema> JsonSchema for Parsed<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}
