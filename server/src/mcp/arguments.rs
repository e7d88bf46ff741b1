//! From what a model sent to a method's parameters.

use axiom_schema::json;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::catalog::{Catalog, Entry};
use crate::failure::Failure;
use crate::methods::mismatch::{choices, referenced, types};
use crate::methods::parse;

/// The queries that ask for one thing by its id, which a summary would only repeat.
const LOOKUPS: [&str; 5] =
    ["getNode", "getField", "getExpressionDefinition", "getIntegrationOperation", "getAuthorizationForAction"];

/// The arguments of a tool that stands for no method.
pub(super) fn own<P: DeserializeOwned + JsonSchema>(arguments: Map<String, Value>) -> Result<P, Failure> {
    let mut arguments = arguments.into();
    unquote(&mut arguments, schemars::schema_for!(P).as_value(), &Value::Null, "")?;
    parse(&arguments.to_string())
}

/// Splits `{method, params}`. Parameters that stand beside `params` count too.
pub(super) fn routed(mut arguments: Map<String, Value>) -> Result<(String, Map<String, Value>), Failure> {
    let Some(Value::String(method)) = arguments.shift_remove("method") else {
        return Err(Failure::invalid_params("give `method`, a string"));
    };
    let params = match arguments.shift_remove("params").unwrap_or_default() {
        Value::String(text) if text.trim().is_empty() => Value::Null,
        Value::String(text) => from_text(&text, "/params")?,
        params => params,
    };
    match params {
        Value::Object(params) => arguments.extend(params),
        Value::Null => {}
        _ => return Err(Failure::invalid_params("/params: expected an object")),
    }
    Ok((method, arguments))
}

/// The parameters as JSON text, with the defaults that keep an answer small.
pub(super) fn for_method(method: &Entry, mut params: Map<String, Value>, catalog: &Catalog) -> Result<String, Failure> {
    // The committed graph does not differ from itself, so its delta would list nothing.
    let is_staged = params.get("transactionId").is_some_and(Value::is_string);
    let report = if method.name == "graph/validate" && !is_staged { "full" } else { "delta" };
    let detail = if LOOKUPS.contains(&method.last_word()) { "compact" } else { "summary" };
    for (key, default) in [("report", report), ("detail", detail)] {
        if method.takes(key) && params.get(key).is_none_or(Value::is_null) {
            params.insert(key.to_owned(), default.into());
        }
    }
    let mut params = params.into();
    unquote(&mut params, &method.params, &catalog.definitions, "")?;
    Ok(params.to_string())
}

/// Reads a string as JSON wherever the schema rules out a string. Where one is allowed, text stays text.
fn unquote(value: &mut Value, schema: &Value, definitions: &Value, pointer: &str) -> Result<(), Failure> {
    let forms = forms(schema, definitions);
    let allows_text = |form: &&Value| types(form).is_empty() || types(form).contains(&"string");
    if let Value::String(text) = value
        && !forms.iter().any(allows_text)
    {
        match from_text(text, pointer) {
            Ok(parsed) => *value = parsed,
            Err(failure) if text.trim_start().starts_with(['{', '[']) => return Err(failure),
            // The method says what it expected.
            Err(_) => {}
        }
    }
    match value {
        Value::Array(items) => {
            let Some(schema) = forms.iter().find_map(|form| form.get("items")) else { return Ok(()) };
            let mut items = items.iter_mut().enumerate();
            items.try_for_each(|(index, item)| unquote(item, schema, definitions, &format!("{pointer}/{index}")))
        }
        Value::Object(members) => {
            // The graph's own objects are open, and are passed on as they are.
            let fitting: Vec<_> = (forms.into_iter())
                .filter(|form| form.get("additionalProperties").is_some_and(|others| others != true))
                .filter(|form| form.pointer("/properties/op/const").is_none_or(|op| members.get("op") == Some(op)))
                .collect();
            members.iter_mut().try_for_each(|(key, member)| {
                let named = fitting.iter().find_map(|form| form["properties"].get(key));
                let schema = named.or(fitting.first().map(|form| &form["additionalProperties"]));
                let pointer = format!("{pointer}{}", json::pointer_step(key));
                schema.map_or(Ok(()), |schema| unquote(member, schema, definitions, &pointer))
            })
        }
        _ => Ok(()),
    }
}

/// The alternatives that a schema allows, with references followed.
fn forms<'a>(schema: &'a Value, definitions: &'a Value) -> Vec<&'a Value> {
    match (referenced(schema), choices(schema)) {
        (Some(name), _) => forms(&definitions[name], definitions),
        (_, Some(choices)) => choices.iter().flat_map(|choice| forms(choice, definitions)).collect(),
        _ => vec![schema],
    }
}

fn from_text(text: &str, pointer: &str) -> Result<Value, Failure> {
    json::parse(&json::well_formed(text))
        .map_err(|error| Failure::invalid_params(format!("{pointer}: this string is not JSON: {error}")))
}
