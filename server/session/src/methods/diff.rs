//! `graph/diff`.

use std::path::PathBuf;

use axiom_agent_api::{Diff, Graph, TransactionId};
use axiom_schema::FileId;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::inline_policies::{OWN_POLICIES, policies_file};
use crate::error::CallError;
use crate::session::Session;
use crate::store::{Compared, Texts, is_alone};

/// What differs between two versions of a graph, and the risks of going from one to the other.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Compare {
    /// The old version: `{path}`, `{document}` or `{revision}`.
    from: Version,
    /// The new version; the open graph if left out.
    to: Option<Version>,
    /// In place of `to`: the new version is this transaction's staged graph.
    transaction_id: Option<TransactionId>,
}

/// A version of a graph. Give one of `path`, `document` and `revision`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "GraphVersion")]
pub(super) struct Version {
    /// A graph file.
    path: Option<PathBuf>,
    /// The graph itself.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    document: Option<Box<RawValue>>,
    /// The policies of `document`. If left out, policies are not compared.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    policies: Option<Box<RawValue>>,
    /// A revision of the open graph. It was opened as revision 0.
    revision: Option<u64>,
}

impl Version {
    pub(super) fn graph(
        self,
        key: &str,
        session: &mut Session,
        relative: Option<&Graph>,
    ) -> Result<Compared, CallError> {
        match (self.path, self.document, self.revision) {
            (_, None, _) if self.policies.is_some() => {
                Err(CallError::invalid_params(format!("in `{key}`, {OWN_POLICIES}")))
            }
            (Some(path), None, None) => {
                let graph = Texts::of_file(&path).and_then(|mut texts| texts.parse(relative));
                Ok(Compared::at(
                    &path,
                    graph.map_err(|error| {
                        error.into_call_error("GRAPH_UNREADABLE", path.display())
                    })?,
                ))
            }
            (None, Some(document), None) => {
                let graph = Texts::of_document(document.get().to_owned()).parse(relative).map_err(
                    |error| {
                        error.into_call_error("GRAPH_UNREADABLE", format_args!("{key}.document"))
                    },
                )?;
                let policies = self.policies.as_deref().map(policies_file).transpose()?;
                Ok(Compared {
                    knows_policies: policies.is_some(),
                    graph: graph.with_policies(policies.flatten().as_deref()),
                })
            }
            (None, None, Some(revision)) => {
                Ok(Compared::whole(session.graph()?.workspace().graph_at(revision)?.clone()))
            }
            _ => Err(CallError::invalid_params(format!(
                "in `{key}`, give one of `path`, `document` and `revision`"
            ))),
        }
    }
}

pub(super) fn diff(
    session: &mut Session,
    Compare { from, to, transaction_id }: Compare,
) -> Result<Diff, CallError> {
    if to.is_some() && transaction_id.is_some() {
        return Err(CallError::invalid_params("give either `to` or `transactionId`"));
    }
    // Two files or documents are compared without the open graph, and need none.
    let (open, to) = match to {
        Some(to) if from.revision.or(to.revision).is_none() => {
            let old = from.graph("from", session, None)?;
            let new = to.graph("to", session, Some(&old.graph))?;
            let [old, new] = comparable([old, new])?;
            return Ok(Diff::between(&old, &new));
        }
        to => (session.graph()?.current()?.graph(transaction_id.as_ref())?.clone(), to),
    };
    let old = from.graph("from", session, Some(&open))?;
    let new = to.map_or_else(
        || Ok(Compared::whole(open.clone())),
        |to| to.graph("to", session, Some(&open)),
    )?;
    let [old, new] = comparable([old, new])?;
    Ok(session.graph()?.workspace().diff(&old, &new))
}

/// Refuses a document without its included files beside a version that has them, since all their
/// nodes would show as added or removed.
fn comparable(versions: [Compared; 2]) -> Result<[Graph; 2], CallError> {
    let has_files = versions.iter().any(|it| !it.graph.frame().included.is_empty());
    let is_inline = |graph: &Graph| graph.frame().document_file == FileId::unnamed_document();
    if has_files && versions.iter().any(|it| is_inline(&it.graph) && is_alone(&it.graph)) {
        return Err(CallError::invalid_params(
            "`document` has `include`, and brings no files; give a `path`, or the whole document as \
             graph/document answers it",
        ));
    }
    Ok(Compared::with_aligned_policies(versions))
}
