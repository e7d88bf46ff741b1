//! A query's expression or location, in which any part may be compact text.

use std::borrow::Cow;
use std::ops::Deref;

use axiom_schema::shape::{Parsed, Shape};
use axiom_schema::with_stack;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::{Form, expand};

/// A well-formed `T`, read from JSON that may hold `$expr`, `$loc` and `$type` forms.
#[derive(Clone, Debug)]
pub struct Expanded<T>(Parsed<T>);

impl<T> Deref for Expanded<T> {
    type Target = Parsed<T>;

    fn deref(&self) -> &Parsed<T> {
        &self.0
    }
}

impl<'de, T: Shape> Deserialize<'de> for Expanded<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = Value::deserialize(deserializer)?;
        with_stack(|| {
            let plain = expand::<T>(&written).map_err(D::Error::custom)?;
            Parsed::deserialize(&*plain).map(Self).map_err(D::Error::custom)
        })
    }
}

impl<T: JsonSchema> JsonSchema for Expanded<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    /// The definitions refer to each other, so one more choice in each admits its form at any
    /// depth.
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let schema = generator.subschema_for::<T>();
        for form in Form::ALL {
            let choice = json!({
                "description": format!("Compact text for {}.", form.noun()),
                "type": "object",
                "properties": {form.key(): {"type": "string"}},
                "required": [form.key()],
                "additionalProperties": false,
            });
            let definition = generator.definitions_mut().get_mut(form.schema_name().as_ref());
            let choices =
                definition.and_then(|definition| definition.get_mut("oneOf")?.as_array_mut());
            if let Some(choices) = choices.filter(|choices| !choices.contains(&choice)) {
                choices.push(choice);
            }
        }
        schema
    }
}
