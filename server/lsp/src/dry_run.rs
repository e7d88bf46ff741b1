//! What `axiom apply --dry-run` and `axiom test` would say of a script or a scenario, with a place
//! for each finding.

use axiom_agent_api::editor::Application;
use axiom_agent_api::{AnyReport, Graph, ReportForm, Workspace, WorkspaceError};
use axiom_schema::json::{self, pointer_step};
use axiom_schema::{FileId, Finding, Severity};
use axiom_session::script::Script;
use axiom_session::store::ReadError;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

/// All but the last transaction of a list are committed. Their history is dropped when it gets this
/// long.
const MAX_HISTORY: usize = 256;

/// A copy of a graph to try scripts on.
#[derive(Default)]
pub(super) struct Sandbox {
    /// That of the application when it was copied.
    revision: Option<u64>,
    /// The graph, or why it cannot be read.
    graph: Option<Result<Graph, String>>,
    workspace: Option<Workspace>,
}

impl Sandbox {
    /// Brings the copy up to date.
    pub(super) fn follow(&mut self, application: &Application) {
        if self.revision.replace(application.revision()) == Some(application.revision()) {
            return;
        }
        self.graph = Some(match application.unreadable() {
            None => Ok(application.graph().clone()),
            Some(cause) => {
                let file = cause.finding.file;
                let error = ReadError::at(application.text(file), cause.offset, *cause.finding);
                Err(error.into_call_error("GRAPH_UNREADABLE", file).message)
            }
        });
    }

    fn workspace(&mut self) -> Result<&mut Workspace, String> {
        let graph = self.graph.clone().expect("a sandbox follows its application before use")?;
        self.workspace.take_if(|workspace| workspace.history().len() > MAX_HISTORY);
        let workspace = self.workspace.get_or_insert_with(|| Workspace::new(graph.clone()));
        workspace.adopt(graph);
        Ok(workspace)
    }

    /// Why no scenario can run on this graph.
    pub(super) fn obstacle(&mut self) -> Option<String> {
        match self.workspace().map(|workspace| workspace.validate(None, None, ReportForm::Full)) {
            Ok(Ok(AnyReport::Full(report))) if !report.valid => {
                Some(WorkspaceError::Invalid(report.errors).to_string())
            }
            Ok(_) => None,
            Err(read_error) => Some(read_error),
        }
    }

    /// What stops `script`, which was read from `text`. The pointers lead into the script.
    pub(super) fn dry_run(&mut self, script: Script, text: &str) -> Vec<Finding> {
        // Messages quote the ids that operations draw, and one text must always get the same ones.
        let outer_seed = fastrand::get_seed();
        fastrand::seed(xxh3_64(text.as_bytes()));
        let findings = self.run(script, text);
        fastrand::seed(outer_seed);
        findings
    }

    fn run(&mut self, script: Script, text: &str) -> Vec<Finding> {
        let workspace = match self.workspace() {
            Ok(workspace) => workspace,
            Err(read_error) => return vec![error("GRAPH_UNREADABLE", read_error, String::new())],
        };
        let count = script.transactions.len();
        for (number, transaction) in script.transactions.into_iter().enumerate() {
            let list = if script.is_list {
                format!("/{number}/operations")
            } else {
                "/operations".to_owned()
            };
            let (operations, mut options) = transaction.into_parts();
            (options.dry_run, options.commit.report) = (number + 1 == count, ReportForm::Delta);
            match workspace.run(operations, &options, &mut |_| Ok(())) {
                Ok(outcome) if outcome.accepted => {}
                Ok(outcome) => {
                    let written: Value = json::parse(text).unwrap_or_default();
                    let operations = written
                        .pointer(&list)
                        .and_then(Value::as_array)
                        .map_or(&[][..], Vec::as_slice);
                    let results = outcome.results.unwrap_or_default();
                    return outcome
                        .blocking
                        .into_iter()
                        .map(|it| blame(it, &list, operations, &results))
                        .collect();
                }
                Err(cause) => {
                    let pointer = match cause {
                        WorkspaceError::Operation { index, .. } => format!("{list}/{index}/op"),
                        _ => list,
                    };
                    return vec![error(cause.code(), cause.to_string(), pointer)];
                }
            }
        }
        Vec::new()
    }
}

pub(super) fn error(code: &'static str, message: String, pointer: String) -> Finding {
    Finding::new(code, Severity::Error, message, pointer)
}

/// Moves a finding about the changed graph to the operation that most likely caused it: the last
/// that wrote its node whole, or else named its subject or its node. One that no operation accounts
/// for goes on the list.
fn blame(mut finding: Finding, list: &str, operations: &[Value], results: &[Value]) -> Finding {
    let node = finding.node_id.map(|id| id.as_str());
    let latest_first = || operations.iter().enumerate().rev();
    let declared =
        finding.file.is_policies().then(|| in_set_policy(&finding.pointer, operations)).flatten();
    let written = node.and_then(|node| {
        let within = finding.pointer.strip_prefix(&format!("/nodes{}", pointer_step(node)))?;
        latest_first().find_map(|(index, operation)| {
            let (key, object) =
                operation.as_object()?.iter().find(|(_, member)| member.is_object())?;
            let is_node = object.get("id").or(results.get(index)).is_some_and(|id| id == node);
            is_node.then(|| format!("{list}/{index}/{key}{within}"))
        })
    });
    if let Some(pointer) = declared.map(|within| format!("{list}{within}")).or(written) {
        finding.pointer = pointer;
        return finding;
    }
    let naming = |is_it: &dyn Fn(&str) -> bool| {
        latest_first().find_map(|(index, operation)| {
            let members = operation
                .as_object()?
                .iter()
                .filter(|(key, _)| *key != "op")
                .map(|(_, member)| member);
            let mut ids = members
                .chain(results.get(index))
                .filter_map(|it| it.get("id").unwrap_or(it).as_str());
            ids.any(is_it).then(|| format!("{list}/{index}/op"))
        })
    };
    let is_subject = |id: &str| {
        finding.field_id.is_some_and(|field| field.as_str() == id)
            || finding.message.contains(&format!("`{id}`"))
    };
    let pointer = naming(&is_subject)
        .or_else(|| naming(&|id| Some(id) == node))
        .unwrap_or_else(|| list.to_owned());
    let file = match finding.file {
        FileId::Document(_) => "the graph",
        FileId::Nodes(path) => path.as_str(),
        FileId::Policies(_) => "the policies",
    };
    finding.message = format!("{} (at {} in {file})", finding.message, finding.pointer);
    finding.pointer = pointer;
    finding
}

/// Where in `operations` the part of the policies at `pointer` is written, if one `setPolicy` alone
/// has its key.
fn in_set_policy(pointer: &str, operations: &[Value]) -> Option<String> {
    let mut steps = pointer.split('/').skip(1).peekable();
    let key = steps.next()?;
    steps.next_if(|position| position.parse::<usize>().is_ok());
    let mut setting =
        operations.iter().enumerate().filter(|(_, it)| it["op"] == "setPolicy" && it["key"] == key);
    let (index, _) = setting.next().filter(|_| setting.next().is_none())?;
    Some(steps.fold(format!("/{index}/value"), |pointer, step| format!("{pointer}/{step}")))
}
