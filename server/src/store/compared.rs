//! Versions of an application that are to be compared or merged.

use std::path::Path;

use axiom_agent_api::Graph;

use super::ReadError;
use super::policies::is_named_as_graph;

pub(crate) struct Compared {
    pub(crate) graph: Graph,
    /// A pipe, a document or a temporary file comes without policies, which does not say that there are none.
    pub(crate) tells_policies: bool,
}

impl Compared {
    pub(crate) fn whole(graph: Graph) -> Self {
        Self { graph, tells_policies: true }
    }

    /// `graph` was read from `path`, with any policies beside it.
    pub(crate) fn at(path: &Path, graph: Graph) -> Self {
        Self { tells_policies: graph.policies_text().is_some() || is_named_as_graph(path), graph }
    }

    /// The text of a policies file, on a graph without nodes.
    pub(crate) fn policies_alone(text: &str) -> Result<Self, ReadError> {
        let graph = Graph::blank().with_policies(Some(text));
        ReadError::check_policies(&graph).map(|()| Self::whole(graph))
    }

    /// Unless each tells its policies, all get those of the last, so that they do not differ there.
    pub(crate) fn alike<const N: usize>(all: [Self; N]) -> [Graph; N] {
        if all.iter().all(|version| version.tells_policies) {
            return all.map(|version| version.graph);
        }
        let last = all[N - 1].graph.clone();
        all.map(|version| version.graph.with_policies(last.policies_text()))
    }
}
