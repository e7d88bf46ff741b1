//! `axiom compile`.

use std::path::PathBuf;

use axiom_agent_api::{CompileTarget, Graph, Refusal, Workspace};
use axiom_schema::Finding;
use clap::ValueEnum;

use super::terminal::{complain, counted, print_json, print_to_stderr};
use super::{Status, Stop, excerpt, explain};
use crate::failure::Failure;
use crate::locate;
use crate::store::{ReadError, read_text, without_bom};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A graph file, or - for stdin
    graph: PathBuf,
    /// Which half of the application
    #[arg(long, value_enum)]
    target: TargetName,
    /// Compile in spite of AUTHORITY_MISMATCH, SERVER_ONLY_LEAK or DEPENDENCY_CYCLE
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    allow: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum TargetName {
    /// What an authority runs
    Server,
    /// What a browser renders
    Client,
}

pub(super) fn run(arguments: &Arguments) -> Result<Status, Stop> {
    let allowed = arguments.allow.iter().map(|word| explain::find(word).map(|rule| rule.code()));
    let allowed = allowed.collect::<Result<Vec<_>, _>>()?;
    let name = arguments.graph.to_string_lossy();
    let unreadable = |error: ReadError| error.refusal("GRAPH_UNREADABLE", &name);
    let text = read_text(&arguments.graph).map_err(unreadable)?;
    let text = without_bom(&text);
    let graph = Graph::parse(text).map_err(|cause| unreadable(ReadError::at(text, cause.offset, *cause.finding)))?;
    let target = match arguments.target {
        TargetName::Server => CompileTarget::Server,
        TargetName::Client => CompileTarget::Client,
    };
    let refuse = |findings: Vec<&Finding>, way_out: &str| {
        for (finding, place) in findings.iter().zip(locate::places(text, findings.iter().copied())) {
            print_to_stderr(&excerpt::render(finding, &name, Some(text), &place));
        }
        complain("error", &format!("{name} was not compiled: {}{way_out}", counted(findings.len(), "error")));
        Ok(Status::Wrong)
    };
    let ir = match Workspace::new(graph).compile(None, target) {
        Err(Refusal::Invalid(errors)) => return refuse(errors.iter().collect(), ""),
        compiled => compiled.map_err(Failure::from)?,
    };
    let hazards: Vec<_> = ir.hazards().iter().filter(|finding| !allowed.contains(&finding.code)).collect();
    let mut codes: Vec<_> = hazards.iter().map(|finding| finding.code).collect();
    codes.sort_unstable();
    codes.dedup();
    if codes.is_empty() {
        return print_json(&ir);
    }
    refuse(hazards, &format!(". To compile it anyway, add --allow {}", codes.join(",")))
}
