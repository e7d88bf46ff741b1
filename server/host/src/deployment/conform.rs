//! Holds a file against its JSON Schema, and words what does not fit.

use std::collections::HashSet;

use axiom_providers::Context;
use axiom_schema::json::{self, pointer_keys, pointer_step};
use axiom_schema::nearest;
use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use serde_json::Value;
use serde_json::value::RawValue;

use super::problem::{Mend, Problem};

/// The JSON Schema of a deployment file.
pub fn schema() -> Value {
    schemars::schema_for!(super::file::File).to_value()
}

/// With a `context`, an environment reference must also name a variable that is set.
pub(super) fn problems(document: &Value, context: Option<&Context>) -> Vec<Problem> {
    let mut schema = schema();
    if let Some(context) = context {
        // Only the schema can tell a reference from data that looks like one.
        schema["$defs"]["Env"]["properties"]["env"]["enum"] =
            context.variables.keys().map(String::as_str).collect();
    }
    let validator = jsonschema::validator_for(&schema).expect("the generated schema is valid");
    let mut problems = Vec::new();
    validator.iter_errors(document).for_each(|error| explain(&error, &schema, &mut problems));
    problems
}

fn explain(error: &ValidationError, schema: &Value, problems: &mut Vec<Problem>) {
    let at = error.instance_path().as_str();
    let rule = error.schema_path().as_str();
    let (owner, _) = rule.rsplit_once('/').unwrap_or_default();
    let edit = |message: String| Problem::new(at, format!("{} {message}", named(at)), Mend::Edit);
    match error.kind() {
        Kind::OneOfNotValid { context: forms } | Kind::AnyOf { context: forms } => {
            let meant =
                forms.iter().filter(|errors| !errors.iter().any(|error| rules_out(error, at)));
            let fewest = meant.clone().map(Vec::len).min();
            match meant.filter(|errors| Some(errors.len()) == fewest).collect::<Vec<_>>()[..] {
                [errors] => errors.iter().for_each(|error| explain(error, schema, problems)),
                _ => problems.push(edit(format!(
                    "must be {}",
                    wanted(schema.pointer(owner), schema).join(", or ")
                ))),
            }
        }
        Kind::Enum { .. } if owner == "/$defs/Env/properties/env" => {
            let Some(name) = error.instance().as_str() else { return };
            let is_name = !name.is_empty()
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            problems.push(match is_name {
                true => Problem::new(
                    at,
                    format!("the environment variable {name} is not set"),
                    Mend::Export(name.into()),
                ),
                false => edit("must be the name of an environment variable, not its value".into()),
            });
        }
        Kind::Type { .. } if owner == "/$defs/Env" => {
            problems.push(edit(format!("must be {REFERENCE}")))
        }
        Kind::AdditionalProperties { unexpected } => {
            let known = schema.pointer(owner).and_then(|owner| owner["properties"].as_object());
            problems.extend(unexpected.iter().map(|key| {
                let guess = nearest(
                    key,
                    known.into_iter().flat_map(|known| known.keys().map(String::as_str)),
                );
                let guess =
                    guess.map(|guess| format!("; did you mean `{guess}`?")).unwrap_or_default();
                let message = format!("{} has no key `{key}`{guess}", named(at));
                Problem::new(format!("{at}{}", pointer_step(key)), message, Mend::Edit)
            }));
        }
        Kind::Required { property } => problems.push(edit(format!("lacks {property}"))),
        Kind::Enum { options } => problems.push(edit(format!("must be one of {options}"))),
        // A value in the wrong place may be a secret.
        _ => problems.push(Problem::new(at, error.masked_with(named(at)).to_string(), Mend::Edit)),
    }
}

const REFERENCE: &str = r#"a reference to an environment variable, {"env": "NAME"}"#;

/// Whether the error says that the value at `at` is of another form altogether.
fn rules_out(error: &ValidationError, at: &str) -> bool {
    match (error.kind(), error.instance_path().as_str().strip_prefix(at)) {
        (Kind::Type { .. } | Kind::Constant { .. }, Some(""))
        | (Kind::Constant { .. }, Some("/provider")) => true,
        (Kind::Required { property }, Some("")) => property == "provider",
        _ => false,
    }
}

/// The forms that `part` of the schema allows.
fn wanted(part: Option<&Value>, schema: &Value) -> Vec<String> {
    let Some(part) = part else { return Vec::new() };
    if let Some(forms) = part["oneOf"].as_array().or(part["anyOf"].as_array()) {
        let providers = forms.iter().map(|form| form["properties"]["provider"]["const"].as_str());
        return match providers.collect::<Option<Vec<_>>>() {
            Some(providers) => {
                vec![format!("an object whose `provider` is one of {}", providers.join(", "))]
            }
            None => forms.iter().flat_map(|form| wanted(Some(form), schema)).collect(),
        };
    }
    match (part["$ref"].as_str(), part["required"][0].as_str(), part["type"].as_str()) {
        (Some("#/$defs/Env"), ..) => vec![REFERENCE.into()],
        (Some(target), ..) => wanted(schema.pointer(target.trim_start_matches('#')), schema),
        _ if part.get("const").is_some() => vec![part["const"].to_string()],
        (_, Some(key), _) => vec![format!("an object with `{key}`")],
        (.., None | Some("null")) => Vec::new(),
        (.., Some(kind)) => vec![format!("a JSON {kind}")],
    }
}

pub(super) fn named(pointer: &str) -> String {
    if pointer.is_empty() {
        return "the deployment".into();
    }
    format!("`{}`", pointer_keys(pointer).collect::<Vec<_>>().join("."))
}

/// A reviewer may read the first of two keys, where a parser takes the last.
pub(super) fn repeated_keys(text: &str, at: &str, problems: &mut Vec<Problem>) {
    let mut seen = HashSet::new();
    for (key, value) in json::members(text).unwrap_or_default() {
        let at = format!("{at}{}", pointer_step(&key));
        if !seen.insert(key) {
            problems.push(Problem::new(
                &at,
                format!("{} is written twice; keep one", named(&at)),
                Mend::AsSaid,
            ));
        }
        repeated_keys(value, &at, problems);
    }
    for (index, item) in
        json::parse_shallow::<Vec<&RawValue>>(text).unwrap_or_default().iter().enumerate()
    {
        repeated_keys(item.get(), &format!("{at}/{index}"), problems);
    }
}
