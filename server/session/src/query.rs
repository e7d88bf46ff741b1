//! Asking a graph file one question.

use std::path::Path;

use axiom_schema::json;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::{CallError, CallErrorKind};
use crate::methods::Table;
use crate::session::{OpenGraph, Session};
use crate::wording::quoted;

/// The answer of the method `query/NAME`. `name` may have that prefix or not, and `params` is JSON.
pub fn ask(graph: &Path, name: &str, params: &str) -> Result<Value, CallError> {
    let table = Table::new();
    let name = name.trim_start_matches("query/");
    let method = table.find(&format!("query/{name}")).map_err(|error| unknown(name, &error))?;
    let params = json::parse_shallow::<&RawValue>(params).map_err(|error| {
        CallError::invalid_params(format!("the parameters are not JSON: {error}"))
    })?;
    let mut session = Session::default();
    session.open(OpenGraph::from_file(graph, false)?);
    let answer = futures::executor::block_on(method.call(&mut session, Some(params.get())))?;
    json::parse_shallow(answer.get())
        .map_err(|error| CallError::new(CallErrorKind::Internal, error.to_string()))
}

/// Rewords the error for an unknown method, so that it suggests only a query.
fn unknown(name: &str, error: &CallError) -> CallError {
    let method = error.data.get("suggestion").and_then(Value::as_str);
    let suggestion = method.and_then(|method| method.strip_prefix("query/"));
    let hint = if suggestion.is_none() { "; `axiom reference` lists them all" } else { "" };
    CallError::invalid_params(format!("unknown query {}{hint}", quoted(name)))
        .suggesting(suggestion)
}
