//! Versions of an application that are to be compared or merged.

use std::path::Path;

use axiom_agent_api::Graph;

use super::ReadError;
use super::policies::is_named_as_graph;

pub(crate) struct Compared {
    pub graph: Graph,
    /// A pipe, a document or a temporary file comes without policies, which does not say that there
    /// are none.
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
    pub(crate) fn make_alike(all: &mut [Self]) {
        if all.iter().all(|version| version.tells_policies) {
            return;
        }
        if let Some((last, others)) = all.split_last_mut() {
            for version in others {
                version.graph = version.graph.with_policies(last.graph.policies_text());
            }
        }
    }

    /// The graphs, after [`Self::make_alike`].
    pub(crate) fn alike<const N: usize>(mut all: [Self; N]) -> [Graph; N] {
        Self::make_alike(&mut all);
        all.map(|version| version.graph)
    }
}
