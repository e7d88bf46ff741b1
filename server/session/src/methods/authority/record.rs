//! `authority/record`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use serde_json::{Map, Value};

use super::{addressed, deferred};
use crate::error::CallError;
use crate::methods::{Reply, Table};
use crate::params::parse;
use crate::recording::Application;
use crate::session::Session;

pub(super) fn register(table: &mut Table) {
    table.add_addressed::<Record, Recorded>("authority/record", deferred(record));
}

/// The calls so far as a scenario that expects their outcomes. Save it beside the graph as
/// `NAME.axiom-test.json`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Record {
    /// What reports call the scenario.
    name: Option<String>,
    /// The graph file to test, relative to the scenario. If left out, it is the open file if that
    /// is what the authority runs; otherwise the scenario holds a compiled copy.
    graph: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(rename = "Scenario", description = "A scenario. `axiom schema scenario` describes it.")]
struct Recorded(Map<String, Value>);

fn record(session: &mut Session, params: &str) -> Result<Reply, CallError> {
    let (id, own) = addressed::<Record>(params)?;
    let Record { name, graph } = parse(&own)?;
    let recording = session.authorities.recording(&id)?;
    let application = graph
        .map(Application::File)
        .or_else(|| open_file(session))
        .unwrap_or(Application::Embedded);
    Ok(Box::pin(session.authorities.submit(&id, 0, move |testbed| {
        Ok(to_raw_value(&Recorded(recording.lock().scenario(testbed, name, application)?))?)
    })?))
}

fn open_file(session: &mut Session) -> Option<Application> {
    let graph = session.graph().ok()?;
    let name = graph.saved_at()?.file_name()?.to_str()?.to_owned();
    Some(Application::FileIfSame(name, super::start::compile(session, None).ok()?))
}
