//! Earlier committed graphs, kept for comparing.

use std::collections::VecDeque;

use axiom_syntax::graph::Graph;

use crate::transaction::WorkspaceError;

const MAX_REVISIONS: usize = 1000;
/// A commit shares nearly all with the graph before it, but a graph that was read from text has a
/// list of its own.
const MAX_UNSHARED_NODES: usize = 1_000_000;

#[derive(Default)]
pub(crate) struct Revisions {
    /// The revision of the first graph that is kept.
    oldest: u64,
    /// Each graph, with the number of nodes for which it may not share memory with the next one.
    graphs: VecDeque<(Graph, usize)>,
    unshared: usize,
}

impl Revisions {
    /// Keeps the graph that has just been replaced.
    pub(crate) fn keep(&mut self, graph: Graph, unshared: usize) {
        self.graphs.push_back((graph, unshared));
        self.unshared += unshared;
        while self.graphs.len() > MAX_REVISIONS
            || (self.unshared > MAX_UNSHARED_NODES && self.graphs.len() > 1)
        {
            self.unshared -= self.graphs.pop_front().map_or(0, |(_, unshared)| unshared);
            self.oldest += 1;
        }
    }

    /// `current` is the graph that follows those kept.
    pub(crate) fn find<'a>(
        &'a self,
        revision: u64,
        current: &'a Graph,
    ) -> Result<&'a Graph, WorkspaceError> {
        let (oldest, newest) = (self.oldest, self.oldest + self.graphs.len() as u64);
        if !(oldest..=newest).contains(&revision) {
            return Err(WorkspaceError::UnknownRevision { revision, oldest, newest });
        }
        Ok(self.graphs.get((revision - oldest) as usize).map_or(current, |(graph, _)| graph))
    }
}
