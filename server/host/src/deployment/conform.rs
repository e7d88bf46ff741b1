//! Holds a file against its JSON Schema, and words what does not fit.

use std::collections::HashSet;

use axiom_json_schema::validate::{Vocabulary, all_errors};
use axiom_providers::Context;
use axiom_schema::json::{self, pointer_step};
use serde_json::Value;
use serde_json::value::RawValue;

use super::error::{DeploymentError, Remedy};

const VOCABULARY: Vocabulary = Vocabulary {
    whole: "the deployment",
    tag: "provider",
    definitions: &[("Env", r#"a reference to an environment variable, {"env": "NAME"}"#)],
};

/// The keyword of the schema that lists the environment variables that are set.
const SET_VARIABLES: &str = "/$defs/Env/properties/env/enum";

/// The JSON Schema of a deployment file.
pub fn schema() -> Value {
    schemars::schema_for!(super::file::File).to_value()
}

/// Where `document` does not fit the schema. With a `context`, an environment reference must also
/// name a variable that is set.
pub(super) fn errors(document: &Value, context: Option<&Context>) -> Vec<DeploymentError> {
    let mut schema = schema();
    if let Some(context) = context {
        // Only the schema can tell a reference from data that looks like one.
        schema["$defs"]["Env"]["properties"]["env"]["enum"] =
            context.variables.keys().map(String::as_str).collect();
    }
    let mut errors = Vec::new();
    for error in all_errors(document, &schema, &VOCABULARY) {
        if error.keyword != SET_VARIABLES {
            errors.push(DeploymentError::new(&error.pointer, error.to_string(), Remedy::Edit));
        } else if let Some(name) = document.pointer(&error.pointer).and_then(Value::as_str) {
            errors.push(unset_variable(&error.pointer, name));
        }
    }
    errors
}

/// Quotes `name` only if it looks like one, since a secret may have been written in its place.
fn unset_variable(at: &str, name: &str) -> DeploymentError {
    if !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        let message = format!("the environment variable {name} is not set");
        return DeploymentError::new(at, message, Remedy::Export(name.into()));
    }
    let message =
        format!("{} must be the name of an environment variable, not its value", named(at));
    DeploymentError::new(at, message, Remedy::Edit)
}

/// What a message calls the part of the file at `pointer`.
pub(super) fn named(pointer: &str) -> String {
    VOCABULARY.name(pointer)
}

/// Adds an error for each key that is written twice. A reviewer may read the first of the two,
/// where a parser takes the last.
pub(super) fn repeated_keys(text: &str, at: &str, errors: &mut Vec<DeploymentError>) {
    let mut seen = HashSet::new();
    for (key, value) in json::members(text).unwrap_or_default() {
        let at = format!("{at}{}", pointer_step(&key));
        if !seen.insert(key) {
            errors.push(DeploymentError::new(
                &at,
                format!("{} is written twice; keep one", named(&at)),
                Remedy::InMessage,
            ));
        }
        repeated_keys(value, &at, errors);
    }
    for (index, item) in
        json::parse_shallow::<Vec<&RawValue>>(text).unwrap_or_default().iter().enumerate()
    {
        repeated_keys(item.get(), &format!("{at}/{index}"), errors);
    }
}
