//! The graphs that scenarios name. Each is read, validated and compiled once, however many
//! scenarios run on it.

use std::path::{Path, PathBuf};

use axiom_agent_api::Graph;
use indexmap::IndexMap;

use crate::error::CallError;
use crate::session::OpenGraph;
use crate::store::in_real_folder;

/// Past this many nodes in all, the graphs that were used longest ago are let go.
const MAX_KEPT_NODES: usize = 200_000;

#[derive(Default)]
pub(super) struct Graphs {
    /// With their node counts, the one that was used last at the end. A scenario takes its graph
    /// out while it runs.
    kept: IndexMap<PathBuf, (OpenGraph, usize)>,
    /// If set, scenarios run on this graph in place of the file that they name.
    staged: Option<Graph>,
}

impl Graphs {
    pub(super) fn staged(graph: Graph) -> Self {
        Self { staged: Some(graph), ..Self::default() }
    }

    pub(super) fn take(&mut self, path: &Path) -> Result<OpenGraph, CallError> {
        // A path that leads nowhere fails for a staged graph too, as it would after the save.
        if !path.exists() {
            return OpenGraph::from_file(path, false);
        }
        match (self.kept.shift_remove(&identity(path)), &self.staged) {
            (Some((graph, _)), _) => Ok(graph),
            (None, Some(staged)) => Ok(OpenGraph::in_memory(staged.clone(), false)),
            (None, None) => OpenGraph::from_file(path, false),
        }
    }

    pub(super) fn put_back(&mut self, path: &Path, mut graph: OpenGraph) {
        let node_count = graph.workspace().graph(None).map_or(0, Graph::node_count);
        self.kept.insert(identity(path), (graph, node_count));
        let mut total: usize = self.kept.values().map(|(_, count)| count).sum();
        while self.kept.len() > 1 && total > MAX_KEPT_NODES {
            total -= self.kept.shift_remove_index(0).map_or(0, |(_, (_, count))| count);
        }
    }
}

/// A key that is the same however the file's folder is reached. A link to the file itself is not
/// followed, since it may have policies of its own.
fn identity(path: &Path) -> PathBuf {
    in_real_folder(path).unwrap_or_else(|| path.to_owned())
}
