//! From what a model sent to a method's parameters.

use axiom_json_schema::{forms, is_required, tag, types};
use axiom_schema::json;
use axiom_session::CallError;
use axiom_session::params::{check_integers, parse};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::catalog::{Catalog, Entry};
use super::pages::PageSize;

/// The queries that ask for one thing by its id, which a summary would only repeat.
const LOOKUPS: [&str; 5] = [
    "getNode",
    "getField",
    "getExpressionDefinition",
    "getIntegrationOperation",
    "getAuthorizationForAction",
];

/// The arguments of a tool that stands for no method.
pub(super) fn own<P: DeserializeOwned + JsonSchema>(
    arguments: Map<String, Value>,
) -> Result<P, CallError> {
    let mut arguments = arguments.into();
    tidy(&mut arguments, schemars::schema_for!(P).as_value(), &Value::Null, "")?;
    parse(&arguments.to_string())
}

/// Removes the argument that sets the size of the answer's pages.
pub(super) fn take_page_size(arguments: &mut Map<String, Value>) -> Result<PageSize, CallError> {
    let bytes = match arguments.shift_remove(PageSize::ARGUMENT).filter(|given| !is_blank(given)) {
        None => return Ok(PageSize::DEFAULT),
        Some(Value::String(text)) => text.trim().parse().ok(),
        Some(given) => given.as_f64(),
    };
    let not_a_number =
        || CallError::invalid_params(format!("/{}: expected an integer", PageSize::ARGUMENT));
    bytes.map(|bytes| PageSize::nearest_to(bytes as usize)).ok_or_else(not_a_number)
}

/// Splits `{method, params}`. Parameters that stand beside `params` count too.
pub(super) fn routed(
    mut arguments: Map<String, Value>,
) -> Result<(String, Map<String, Value>), CallError> {
    let Some(Value::String(method)) = arguments.shift_remove("method") else {
        return Err(CallError::invalid_params("give `method`, a string"));
    };
    let params = match arguments.shift_remove("params").unwrap_or_default() {
        Value::String(text) if text.trim().is_empty() => Value::Null,
        Value::String(text) => from_text(&text, "/params")?,
        params => params,
    };
    match params {
        Value::Object(params) => arguments.extend(params),
        Value::Null => {}
        _ => return Err(CallError::invalid_params("/params: expected an object")),
    }
    Ok((method, arguments))
}

/// The parameters as JSON text, with the defaults that keep an answer small.
pub(super) fn for_method(
    method: &Entry,
    params: Map<String, Value>,
    catalog: &Catalog,
) -> Result<String, CallError> {
    let is_empty_upload = method.name == "authority/stageBlob"
        && ["text", "base64"]
            .iter()
            .any(|key| params.get(*key).is_some_and(|content| content == ""));
    let mut params = Value::from(params);
    tidy(&mut params, &method.params, &catalog.definitions, "")?;
    // An upload needs one of its two optional forms of content, so there an empty one is meant.
    if is_empty_upload && params["text"].is_null() && params["base64"].is_null() {
        params["text"] = "".into();
    }
    // A delta is taken against the committed graph, so validating that graph itself needs the full
    // report.
    let is_staged = params["transactionId"].is_string();
    let report = if method.name == "graph/validate" && !is_staged { "full" } else { "delta" };
    let detail = if LOOKUPS.contains(&method.last_word()) { "compact" } else { "summary" };
    for (key, default) in [("report", report), ("detail", detail)] {
        if method.takes(key) && params[key].is_null() {
            params[key] = default.into();
        }
    }
    Ok(params.to_string())
}

/// Mends two habits of models. A string is read as JSON wherever the schema rules out a string, and
/// an optional argument that is blank is left out.
fn tidy(
    value: &mut Value,
    schema: &Value,
    definitions: &Value,
    pointer: &str,
) -> Result<(), CallError> {
    let forms = forms(schema, definitions);
    let allows_text = |form: &&Value| types(form).is_empty() || types(form).contains(&"string");
    if let Value::String(text) = value
        && !forms.iter().any(allows_text)
    {
        match from_text(text, pointer) {
            Ok(parsed) => *value = parsed,
            Err(error) if text.trim_start().starts_with(['{', '[']) => return Err(error),
            // The string is passed on, and the method then says what it expected.
            Err(_) => {}
        }
    }
    match value {
        Value::Array(items) => {
            let Some(schema) = forms.iter().find_map(|form| form.get("items")) else {
                return Ok(());
            };
            let mut items = items.iter_mut().enumerate();
            items.try_for_each(|(index, item)| {
                tidy(item, schema, definitions, &format!("{pointer}/{index}"))
            })
        }
        Value::Object(members) => {
            // The graph's own objects are open, and are passed on as they are.
            let fitting: Vec<_> = (forms.into_iter())
                .filter(|form| {
                    form.get("additionalProperties").is_some_and(|others| others != true)
                })
                .filter(|form| match tag(form) {
                    Some(tag) if tag.key == "op" => {
                        members.get("op").is_some_and(|op| op == tag.word)
                    }
                    _ => true,
                })
                .collect();
            let mut blank_keys = Vec::new();
            for (key, member) in members.iter_mut() {
                let owner = fitting.iter().find(|form| form["properties"].get(key).is_some());
                let named = owner.map(|form| &form["properties"][key]);
                let Some(schema) =
                    named.or(fitting.first().map(|form| &form["additionalProperties"]))
                else {
                    continue;
                };
                tidy(
                    member,
                    schema,
                    definitions,
                    &format!("{pointer}{}", json::pointer_step(key)),
                )?;
                let is_optional = owner.is_some_and(|form| !is_required(form, key));
                if is_optional && is_blank(member) && !takes_any_value(schema) {
                    blank_keys.push(key.clone());
                }
            }
            members.retain(|key, _| !blank_keys.contains(key));
            Ok(())
        }
        _ => Ok(()),
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_object().is_some_and(Map::is_empty)
}

/// Where any JSON goes, as in the `value` of `patchNode`, a blank is data. Leaving that one out
/// would delete the part.
fn takes_any_value(schema: &Value) -> bool {
    let is_annotation = |key: &String| matches!(key.as_str(), "description" | "default");
    schema.as_object().is_none_or(|keywords| keywords.keys().all(is_annotation))
}

fn from_text(text: &str, pointer: &str) -> Result<Value, CallError> {
    let value = json::parse(&json::well_formed(text)).map_err(|error| {
        CallError::invalid_params(format!("{pointer}: this string is not JSON: {error}"))
    })?;
    check_integers(text, pointer)?;
    Ok(value)
}
