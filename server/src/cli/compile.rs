//! `axiom compile`.

use std::path::{Path, PathBuf};

use axiom_agent_api::CompileTarget;
use axiom_host::deployment::Plan;
use axiom_session::Compiled;
use axiom_session::compile::{self, Blocked, CompileError};
use axiom_session::locate::{self, Sources};
use axiom_session::wording::counted;
use clap::ValueEnum;

use super::terminal::{print_json, print_to_stderr};
use super::{CommandError, Status, excerpt};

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

pub(super) fn run(Arguments { graph, target, allow }: &Arguments) -> Result<Status, CommandError> {
    let target = match target {
        TargetName::Server => CompileTarget::Server,
        TargetName::Client => CompileTarget::Client,
        TargetName::Plan => return print_json(&plan(&for_server(graph, allow)?)?),
    };
    let (ir, _) = compile::compile(graph, target, allow).map_err(|error| report(graph, error))?;
    print_json(&ir)
}

pub(super) fn for_server(path: &Path, allow: &[String]) -> Result<Compiled, CommandError> {
    compile::for_server(path, allow).map_err(|error| report(path, error))
}

pub(super) fn plan(Compiled { ir, policies, .. }: &Compiled) -> Result<Plan, CommandError> {
    Plan::new(ir.get(), policies)
        .map_err(|error| CommandError::not_done(format!("cannot make the plan: {error}")))
}

/// Prints the findings that keep the graph at `path` from being compiled.
fn report(path: &Path, error: CompileError) -> CommandError {
    let Blocked { graph, text, findings, allowable } = match error {
        CompileError::Blocked(blocked) => *blocked,
        CompileError::Other(error) => return error.into(),
    };
    let places = locate::places_in_both(&graph, &text, &findings);
    let sources = Sources::of(path, &text, &graph);
    print_to_stderr(&excerpt::render_all(sources, "", findings.iter().zip(&places)));
    let errors = counted(findings.len(), "error");
    let mut message = format!("{} was not compiled: {errors}", path.display());
    if !allowable.is_empty() {
        message += &format!(". To compile it anyway, add --allow {}", allowable.join(","));
    }
    CommandError::wrong(message)
}
