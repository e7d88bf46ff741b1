//! Versions of an application that are to be compared or merged.

use std::path::Path;

use axiom_agent_api::Graph;
use axiom_schema::FileId;

use super::ReadError;
use super::policies::is_named_as_graph;

pub(crate) struct Compared {
    pub graph: Graph,
    /// False for a pipe, a document or a temporary file. Those come without policies, which does
    /// not mean that the application has none.
    pub(crate) knows_policies: bool,
}

impl Compared {
    pub(crate) fn whole(graph: Graph) -> Self {
        Self { graph, knows_policies: true }
    }

    /// `graph` was read from `path`, with any policies beside it.
    pub(crate) fn at(path: &Path, graph: Graph) -> Self {
        Self { knows_policies: graph.policies_text().is_some() || is_named_as_graph(path), graph }
    }

    /// The text of a policies file, on a graph without nodes.
    pub(crate) fn policies_alone(name: &str, text: &str) -> Result<Self, ReadError> {
        let graph =
            Graph::blank().named(FileId::unnamed_document().path(), name).with_policies(Some(text));
        ReadError::check_policies(&graph).map(|()| Self::whole(graph))
    }

    /// If the policies of any version are unknown, gives every version those of the last, so that
    /// no difference in policies is made up.
    pub(crate) fn align_policies(all: &mut [Self]) {
        if all.iter().all(|version| version.knows_policies) {
            return;
        }
        if let Some((last, others)) = all.split_last_mut() {
            for version in others {
                version.graph = version.graph.with_policies(last.graph.policies_text());
            }
        }
    }

    /// The graphs, after [`Self::align_policies`].
    pub(crate) fn with_aligned_policies<const N: usize>(mut all: [Self; N]) -> [Graph; N] {
        Self::align_policies(&mut all);
        all.map(|version| version.graph)
    }
}
