//! Reading the parameters of a call, or a script or a scenario, and saying what is wrong with them.

mod integers;

use axiom_json_schema::validate::{SchemaError, first_error};
use axiom_schema::json::{self, SyntaxError, pointer_keys};
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::error::CallError;
pub use integers::check_integers;
pub(crate) use integers::check_wide_integers;

/// `params` is JSON text.
pub fn parse<P: DeserializeOwned + JsonSchema>(params: &str) -> Result<P, CallError> {
    json::parse(params)
        .map_err(|error| explain(params, &error, |generator| P::json_schema(generator).to_value()))
}

/// As [`parse`], for parameters that hold an application's values, in which no integer may be
/// rounded.
pub fn parse_exact<P: DeserializeOwned + JsonSchema>(params: &str) -> Result<P, CallError> {
    let parsed = parse(params)?;
    check_integers(params, "")?;
    Ok(parsed)
}

/// Improves on the `error` that serde gave for `text`, by holding the text against the schema that
/// `schema` makes. No schema or validator is built for a text that serde accepts.
pub fn explain(
    text: &str,
    error: &SyntaxError,
    schema: impl FnOnce(&mut SchemaGenerator) -> Value,
) -> CallError {
    explain_as("parameter", text, error, schema)
}

/// As [`explain`], where the message calls a member of an object a `noun`.
pub(crate) fn explain_as(
    noun: &str,
    text: &str,
    error: &SyntaxError,
    schema: impl FnOnce(&mut SchemaGenerator) -> Value,
) -> CallError {
    if let Err(too_deep) = json::parse::<IgnoredAny>(text) {
        return CallError::refused("LIMIT_EXCEEDED", too_deep.message);
    }
    if let Ok(value) = json::parse(text) {
        let mut generator = SchemaGenerator::default();
        let schema = schema(&mut generator);
        if let Some(found) = first_error(&value, &schema, generator.definitions(), noun) {
            return invalid_params(found);
        }
    }
    CallError::invalid_params(&error.message)
}

fn invalid_params(SchemaError { pointer, message, suggestion, .. }: SchemaError) -> CallError {
    let error = CallError::invalid_params(message)
        .with("pointer", &pointer)
        .suggesting(suggestion.as_deref());
    match operation_index(&pointer) {
        Some(index) => error.with("index", index),
        None => error,
    }
}

/// The position in its list of the operation that `pointer` leads into.
fn operation_index(pointer: &str) -> Option<usize> {
    pointer_keys(pointer).skip_while(|key| key != "operations").nth(1)?.parse().ok()
}
