//! `graph/*`: opening, saving and judging the graph.

use std::path::PathBuf;

use axiom_agent_api::{
    AnyReport, ChangeSet, CompileTarget, Graph, Ir, ReportForm, Target, TransactionId,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Table;
use super::inline_policies::{OWN_POLICIES, policies_file};
use crate::error::CallError;
use crate::session::{OpenGraph, Session};

pub(super) fn register(table: &mut Table) {
    table.add("graph/open", open);
    table.add("graph/new", new);
    table.add("graph/save", save);
    table.add("graph/document", document);
    table.add("graph/validate", validate);
    table.add("graph/compile", compile);
    table.add("graph/diff", super::diff::diff);
    table.add("graph/history", history);
}

/// Opens a graph, valid or not, in place of the previous one, its transactions and all authorities.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Open {
    /// A graph file. Give this or `document`.
    path: Option<PathBuf>,
    /// The graph itself. It has no folder, so its `include` matches no file.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    document: Option<Box<RawValue>>,
    /// The policies of `document`, as in a policies file. A file brings those beside it.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    policies: Option<Box<RawValue>>,
    /// Whether each commit saves the file before it answers; `true` if left out.
    autosave: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Opened {
    graph_id: String,
    name: String,
    node_count: usize,
    /// Rises with each commit and each outside change to the file.
    revision: u64,
}

fn open(session: &mut Session, params: Open) -> Result<Opened, CallError> {
    let autosave = params.autosave.unwrap_or(true);
    let opened = match (params.path, params.document) {
        (Some(_), None) if params.policies.is_some() => {
            return Err(CallError::invalid_params(OWN_POLICIES));
        }
        (Some(path), None) => OpenGraph::from_file(&path, autosave)?,
        (None, Some(document)) => {
            let policies = params.policies.as_deref().map(policies_file).transpose()?.flatten();
            OpenGraph::from_document(document.get(), policies.as_deref(), autosave)?
        }
        _ => return Err(CallError::invalid_params("give either `path` or `document`")),
    };
    switch_to(session, opened)
}

/// Opens an empty graph in place of the previous one, its transactions and all authorities.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct New {
    /// The application's id.
    id: String,
    /// Its name; the id if left out.
    name: Option<String>,
    /// A file to create, which each commit then saves. It must not exist yet. If left out, the
    /// graph has no file.
    path: Option<PathBuf>,
}

fn new(session: &mut Session, New { id, name, path }: New) -> Result<Opened, CallError> {
    if id.is_empty() {
        return Err(CallError::invalid_params("`id` cannot be empty"));
    }
    switch_to(session, OpenGraph::empty(&id, name.as_deref().unwrap_or(&id), path.as_deref())?)
}

fn switch_to(session: &mut Session, opened: OpenGraph) -> Result<Opened, CallError> {
    let workspace = session.open(opened).workspace();
    let graph = workspace.graph(None)?;
    Ok(Opened {
        graph_id: graph.id().to_owned(),
        name: graph.name().to_owned(),
        node_count: graph.node_count(),
        revision: workspace.revision(),
    })
}

/// Writes the committed graph to its files.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Save {
    /// Where to write a copy instead, as one document with its policies beside it. For a graph
    /// opened from a document, this becomes its file.
    path: Option<PathBuf>,
    /// Allows `path` to replace another file, and the policies beside it.
    overwrite: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Saved {
    path: PathBuf,
}

fn save(session: &mut Session, Save { path, overwrite }: Save) -> Result<Saved, CallError> {
    Ok(Saved { path: session.graph()?.save(path, overwrite.unwrap_or_default())? })
}

/// The whole application as one document, with the nodes of every included file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct GetDocument {
    /// Answers from this transaction's staged graph.
    transaction_id: Option<TransactionId>,
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(description = "A graph. `axiom schema graph` describes a valid one.")]
struct Document(#[schemars(with = "serde_json::Map<String, serde_json::Value>")] Graph);

fn document(session: &mut Session, params: GetDocument) -> Result<Document, CallError> {
    Ok(Document(session.graph()?.current()?.graph(params.transaction_id.as_ref())?.clone()))
}

/// The errors, warnings and lints.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Validate {
    /// Answers from this transaction's staged graph.
    transaction_id: Option<TransactionId>,
    /// Also checks what this target cannot run.
    target: Option<Target>,
    /// `delta` gives counts, and only the findings that differ from the committed graph's.
    report: Option<ReportForm>,
}

fn validate(session: &mut Session, params: Validate) -> Result<AnyReport, CallError> {
    let form = params.report.unwrap_or(ReportForm::Full);
    Ok(session.graph()?.current()?.validate(params.transaction_id.as_ref(), params.target, form)?)
}

/// The Server IR or the client IR of a valid graph. No lint refuses it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Compile {
    /// Which half of the application.
    target: CompileTarget,
    /// Answers from this transaction's staged graph.
    transaction_id: Option<TransactionId>,
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(
    rename = "IR",
    description = "A compiled document. `axiom schema server-ir` and `client-ir` describe the two."
)]
struct Compiled(#[schemars(with = "serde_json::Map<String, serde_json::Value>")] Ir);

fn compile(session: &mut Session, params: Compile) -> Result<Compiled, CallError> {
    Ok(Compiled(
        session.graph()?.current()?.compile(params.transaction_id.as_ref(), params.target)?,
    ))
}

/// The committed changes, oldest first: those that any process saved to the file, then any unsaved
/// ones.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct History {
    /// Gives only the newest so many.
    limit: Option<usize>,
    /// Gives only those older than the change with this id. The first id of one page leads to the
    /// page before.
    before: Option<String>,
    /// `delta` gives the change records without their nodes.
    report: Option<ReportForm>,
}

fn history(session: &mut Session, params: History) -> Result<Vec<ChangeSet>, CallError> {
    let changes = session.graph()?.history(params.limit, params.before.as_deref())?;
    Ok(changes.iter().map(|change| change.in_form(params.report.unwrap_or_default())).collect())
}
