//! `axiom query`.

use std::path::PathBuf;

use axiom_schema::json;
use serde_json::Value;
use serde_json::value::RawValue;

use super::terminal::print_json;
use super::{Status, Stop};
use crate::failure::{Failure, quoted};
use crate::methods::Table;
use crate::session::{OpenGraph, Session};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A graph file
    graph: PathBuf,
    /// The query, such as getServerActions; `axiom reference` lists them all
    name: String,
    /// Its parameters, such as '{"id": "state_tasks", "detail": "summary"}'
    #[arg(value_name = "PARAMS_JSON", default_value = "{}")]
    params: String,
}

pub(super) fn run(arguments: &Arguments) -> Result<Status, Stop> {
    let table = Table::new();
    let name = arguments.name.trim_start_matches("query/");
    let method = table.find(&format!("query/{name}")).map_err(|failure| {
        let suggestion = failure
            .data
            .get("suggestion")
            .and_then(|method| method.as_str()?.strip_prefix("query/"));
        let hint = if suggestion.is_none() { "; `axiom reference` lists them all" } else { "" };
        Failure::invalid_params(format!("unknown query {}{hint}", quoted(name)))
            .suggesting(suggestion)
    })?;
    let params = json::parse_shallow::<&RawValue>(&arguments.params)
        .map_err(|error| Stop::not_done(format!("the parameters are not JSON: {error}")))?;
    let mut session = Session::default();
    session.open(OpenGraph::from_file(&arguments.graph, false)?);
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    let runtime = runtime.map_err(|error| Stop::not_done(error.to_string()))?;
    let answer = runtime.block_on(method.call(&mut session, Some(params.get())))?;
    print_json(
        &json::parse_shallow::<Value>(answer.get())
            .map_err(|error| Stop::not_done(error.to_string()))?,
    )
}
