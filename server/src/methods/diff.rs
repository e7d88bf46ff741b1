//! `graph/diff`.

use std::path::PathBuf;

use axiom_agent_api::{Diff, Graph, TransactionId};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::failure::Failure;
use crate::session::Session;
use crate::store::{GraphFile, parse_graph};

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

/// A version of a graph. Give one of the three.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "GraphVersion")]
struct Version {
    /// A graph file.
    path: Option<PathBuf>,
    /// The graph itself.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    document: Option<Box<RawValue>>,
    /// A revision of the open graph. It was opened as revision 0.
    revision: Option<u64>,
}

impl Version {
    fn graph(self, key: &str, session: &mut Session, relative: Option<&Graph>) -> Result<Graph, Failure> {
        match (self.path, self.document, self.revision) {
            (Some(path), None, None) => {
                GraphFile::read(&path, relative).map_err(|error| error.refusal("GRAPH_UNREADABLE", path.display()))
            }
            (None, Some(document), None) => parse_graph(document.get(), relative)
                .map_err(|error| error.refusal("GRAPH_UNREADABLE", format_args!("{key}.document"))),
            (None, None, Some(revision)) => Ok(session.graph()?.workspace().graph_at(revision)?.clone()),
            _ => Err(Failure::invalid_params(format!("in `{key}`, give one of `path`, `document` and `revision`"))),
        }
    }
}

pub(super) fn diff(session: &mut Session, Compare { from, to, transaction_id }: Compare) -> Result<Diff, Failure> {
    if to.is_some() && transaction_id.is_some() {
        return Err(Failure::invalid_params("give either `to` or `transactionId`"));
    }
    // Two files or documents are compared without the open graph, and need none.
    let (open, to) = match to {
        Some(to) if from.revision.or(to.revision).is_none() => {
            let old = from.graph("from", session, None)?;
            return Ok(Diff::between(&old, &to.graph("to", session, Some(&old))?));
        }
        to => (session.graph()?.current()?.graph(transaction_id.as_ref())?.clone(), to),
    };
    let old = from.graph("from", session, Some(&open))?;
    let new = to.map_or_else(|| Ok(open.clone()), |to| to.graph("to", session, Some(&open)))?;
    Ok(session.graph()?.workspace().diff(&old, &new))
}
