//! `axiom compile`.

use std::path::{Path, PathBuf};

use axiom_agent_api::CompileTarget;
use axiom_host::deployment::Plan;
use axiom_session::Compiled;
use axiom_session::compile::{self, Blocked, CompileError};
use axiom_session::locate::without_bom;
use axiom_session::split;
use axiom_session::store::path_of;
use axiom_session::wording::counted;
use clap::ValueEnum;

use super::terminal::{print, print_json, print_to_stderr};
use super::{CommandError, Status, excerpt};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A graph file, or - for stdin
    graph: PathBuf,
    /// Which half of the application, its plan, or all of it in one document
    #[arg(long, value_enum)]
    target: TargetName,
    /// Compile in spite of a lint that says the application could not run or would leak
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
    /// One document with the nodes of every included file, which Axiom 0.9 opens
    Graph,
}

pub(super) fn run(Arguments { graph, target, allow }: &Arguments) -> Result<Status, CommandError> {
    let target = match target {
        TargetName::Server => CompileTarget::Server,
        TargetName::Client => CompileTarget::Client,
        TargetName::Plan => return print_json(&plan(&for_server(graph, allow)?)?),
        TargetName::Graph => {
            let joined = split::joined(graph).map_err(|error| report(graph, "compiled", error))?;
            // `JSON.parse`, with which Axiom 0.9 reads a document, refuses a BOM.
            return print(without_bom(&joined.to_string()));
        }
    };
    let (ir, _) =
        compile::compile(graph, target, allow).map_err(|error| report(graph, "compiled", error))?;
    print_json(&ir)
}

pub(super) fn for_server(path: &Path, allow: &[String]) -> Result<Compiled, CommandError> {
    compile::for_server(path, allow).map_err(|error| report(path, "compiled", error))
}

pub(super) fn plan(Compiled { ir, policies, .. }: &Compiled) -> Result<Plan, CommandError> {
    Plan::new(ir.get(), policies)
        .map_err(|error| CommandError::not_done(format!("cannot make the plan: {error}")))
}

/// Prints the findings that keep the graph at `path` from being compiled, or otherwise `done`.
pub(super) fn report(path: &Path, done: &str, error: CompileError) -> CommandError {
    let Blocked { graph, texts, findings, allowable } = match error {
        CompileError::Blocked(blocked) => *blocked,
        CompileError::Other(error) => return error.into(),
    };
    let places = texts.places(&graph, &findings);
    print_to_stderr(&excerpt::render_all(&texts, findings.iter().zip(&places), |finding| {
        path_of(path, finding.file).display().to_string()
    }));
    let errors = counted(findings.len(), "error");
    let mut message = format!("{} was not {done}: {errors}", path.display());
    if !allowable.is_empty() {
        message += &format!(". To compile it anyway, add --allow {}", allowable.join(","));
    }
    CommandError::wrong(message)
}
