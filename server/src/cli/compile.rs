//! `axiom compile`.

use std::path::{Path, PathBuf};

use axiom_agent_api::{CompileTarget, Graph, Ir, Workspace, WorkspaceError};
use axiom_host::deployment::Plan;
use axiom_schema::Finding;
use clap::ValueEnum;
use serde_json::value::to_raw_value;

use super::terminal::{counted, print_json, print_to_stderr};
use super::{Status, Stop, excerpt, explain};
use crate::compiled::Compiled;
use crate::failure::Failure;
use crate::locate;
use crate::store::{ReadError, Texts};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A graph file, or - for stdin
    graph: PathBuf,
    /// Which half of the application, or its plan
    #[arg(long, value_enum)]
    target: TargetName,
    /// Compile in spite of AUTHORITY_MISMATCH, SERVER_ONLY_LEAK, DEPENDENCY_CYCLE or
    /// ROUNDED_INTEGER
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    allow: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum TargetName {
    /// What an authority runs
    Server,
    /// What a browser renders
    Client,
    /// The Server IR with its policies, and the hash that a deployment names
    Plan,
}

pub(super) fn run(Arguments { graph, target, allow }: &Arguments) -> Result<Status, Stop> {
    match target {
        TargetName::Server => print_json(&compile(graph, CompileTarget::Server, allow)?.0),
        TargetName::Client => print_json(&compile(graph, CompileTarget::Client, allow)?.0),
        TargetName::Plan => print_json(&plan(&for_server(graph, allow)?)?),
    }
}

pub(super) fn for_server(path: &Path, allow: &[String]) -> Result<Compiled, Stop> {
    let (ir, graph) = compile(path, CompileTarget::Server, allow)?;
    Ok(Compiled::new(to_raw_value(&ir).map_err(Failure::from)?, graph.policies_text()))
}

pub(super) fn plan(Compiled { ir, policies, .. }: &Compiled) -> Result<Plan, Stop> {
    Plan::new(ir.get(), policies)
        .map_err(|error| Stop::not_done(format!("cannot make the plan: {error}")))
}

/// Shows the findings that refuse it.
fn compile(path: &Path, target: CompileTarget, allow: &[String]) -> Result<(Ir, Graph), Stop> {
    let allowed = allow.iter().map(|word| explain::find(word).map(|entry| entry.code));
    let allowed = allowed.collect::<Result<Vec<_>, _>>()?;
    let name = path.to_string_lossy();
    let unreadable = |error: ReadError| error.refusal("GRAPH_UNREADABLE", &name);
    let texts = Texts::read(path).map_err(unreadable)?;
    let graph = texts.parse(None).map_err(unreadable)?;
    let refuse = |findings: Vec<&Finding>, way_out: &str| {
        let places = locate::places_in_both(&graph, &texts.graph, findings.iter().copied());
        print_to_stderr(&excerpt::render_all(
            &graph,
            (path, &texts.graph),
            "",
            findings.iter().copied().zip(&places),
        ));
        let message =
            format!("{name} was not compiled: {}{way_out}", counted(findings.len(), "error"));
        Err(Stop { status: Status::Wrong, message })
    };
    let ir = match Workspace::new(graph.clone()).compile(None, target) {
        Err(WorkspaceError::Invalid(errors)) => return refuse(errors.iter().collect(), ""),
        compiled => compiled.map_err(Failure::from)?,
    };
    let hazards: Vec<_> =
        ir.hazards().iter().filter(|finding| !allowed.contains(&finding.code)).collect();
    let mut codes: Vec<_> = hazards.iter().map(|finding| finding.code).collect();
    codes.sort_unstable();
    codes.dedup();
    if codes.is_empty() {
        return Ok((ir, graph));
    }
    refuse(hazards, &format!(". To compile it anyway, add --allow {}", codes.join(",")))
}
