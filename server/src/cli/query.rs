//! `axiom query`.

use std::path::PathBuf;

use axiom_session::query;

use super::terminal::print_json;
use super::{CommandError, Status};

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

pub(super) fn run(Arguments { graph, name, params }: &Arguments) -> Result<Status, CommandError> {
    print_json(&query::ask(graph, name, params)?)
}
