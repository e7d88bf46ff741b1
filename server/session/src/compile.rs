//! Compiling a graph file, unless a finding shows that the result would be unsafe to run.

use std::path::Path;

use axiom_agent_api::{CompileTarget, Graph, Ir, Workspace, WorkspaceError};
use axiom_schema::Finding;
use serde_json::value::to_raw_value;

use crate::compiled::Compiled;
use crate::error::CallError;
use crate::locate::FileTexts;
use crate::rules;
use crate::store::{ReadError, Texts};

pub enum CompileError {
    /// The graph was read, and findings stand in the way.
    Blocked(Box<Blocked>),
    Other(CallError),
}

/// A graph that is not compiled, with what is needed to show why.
pub struct Blocked {
    pub graph: Graph,
    /// What `graph` was read from.
    pub texts: FileTexts,
    pub findings: Vec<Finding>,
    /// The codes that would have to be allowed. There are none if the graph is invalid.
    pub allowable: Vec<&'static str>,
}

impl From<CallError> for CompileError {
    fn from(error: CallError) -> Self {
        Self::Other(error)
    }
}

/// The IR of the graph at `path`, and the graph itself. Lints whose codes are `allowed` do not
/// stand in the way.
pub fn compile(
    path: &Path,
    target: CompileTarget,
    allowed: &[String],
) -> Result<(Ir, Graph), CompileError> {
    let mut allowed_codes = Vec::new();
    for word in allowed {
        allowed_codes.push(rules::find(word)?.code);
    }
    let unreadable = |error: ReadError| error.into_call_error("GRAPH_UNREADABLE", path.display());
    let mut texts = Texts::read(path).map_err(unreadable)?;
    let graph = texts.parse(None).map_err(unreadable)?;
    let (findings, allowable) = match Workspace::new(graph.clone()).compile(None, target) {
        Err(WorkspaceError::Invalid(errors)) => (errors, Vec::new()),
        Err(error) => return Err(CallError::from(error).into()),
        Ok(ir) => {
            let mut hazards = ir.hazards().to_vec();
            hazards.retain(|finding| !allowed_codes.contains(&finding.code));
            if hazards.is_empty() {
                return Ok((ir, graph));
            }
            let mut codes: Vec<_> = hazards.iter().map(|finding| finding.code).collect();
            codes.sort_unstable();
            codes.dedup();
            (hazards, codes)
        }
    };
    let texts = FileTexts::of_sources(&texts.sources);
    Err(CompileError::Blocked(Box::new(Blocked { graph, texts, findings, allowable })))
}

/// As [`compile`], to start an authority from.
pub fn for_server(path: &Path, allowed: &[String]) -> Result<Compiled, CompileError> {
    let (ir, graph) = compile(path, CompileTarget::Server, allowed)?;
    Ok(Compiled::of_graph(to_raw_value(&ir).map_err(CallError::from)?, &graph))
}
