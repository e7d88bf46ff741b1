//! Which files a merged application has, and which of them gets each node.

use std::sync::Arc;

use axiom_schema::Id;
use axiom_syntax::graph::{Frame, Graph, NodesFile, Shell, StoredNode, Style};
use indexmap::IndexMap;

use super::Branches;

pub(super) struct Files<'a> {
    branches: Branches<'a>,
    /// The merged one.
    frame: &'a Frame,
    own_nodes: Vec<Arc<StoredNode>>,
    /// Those of either side that the merged `include` matches.
    included: IndexMap<Id, (Arc<Shell>, Vec<Arc<StoredNode>>)>,
}

impl<'a> Files<'a> {
    pub(super) fn new(branches: Branches<'a>, frame: &'a Frame) -> Self {
        let mut included = IndexMap::new();
        for side in [branches.ours, branches.theirs] {
            for file in side.frame().included.iter() {
                if frame.includes.sort_key(file.path.as_str()).is_some() {
                    included.entry(file.path).or_insert_with(|| (file.shell.clone(), Vec::new()));
                }
            }
        }
        Self { branches, frame, own_nodes: Vec::new(), included }
    }

    /// The side that moved the node decides; if both did, ours. `None` is the document, which also
    /// takes a node whose file is not included any more, so that no node is lost.
    pub(super) fn file_for(&self, id: Id) -> Option<Id> {
        let Branches { ancestors, ours, theirs, .. } = self.branches;
        let file_in = |graph: &Graph| graph.placed(id).map(|placed| placed.file);
        let stayed_with_us = ancestors.first().and_then(file_in) == file_in(ours);
        let sides = if stayed_with_us { [theirs, ours] } else { [ours, theirs] };
        let mut files = sides.into_iter().filter_map(file_in);
        files.find(|file| file.is_none_or(|path| self.included.contains_key(&path))).flatten()
    }

    pub(super) fn style_of(&self, file: Option<Id>) -> &Style {
        file.map_or(self.branches.ours.style(), |path| self.included[&path].0.style())
    }

    pub(super) fn add(&mut self, file: Option<Id>, node: Arc<StoredNode>) {
        match file {
            Some(path) => self.included[&path].1.push(node),
            None => self.own_nodes.push(node),
        }
    }

    /// It has our policies.
    pub(super) fn into_graph(self) -> Graph {
        let Branches { ancestors, ours, theirs, .. } = self.branches;
        let mut files = Vec::new();
        for (path, (shell, nodes)) in self.included {
            let has_it = |graph: &Graph| graph.frame().included_file(path).is_some();
            let is_deleted = || ancestors.iter().any(has_it) && !(has_it(ours) && has_it(theirs));
            if !nodes.is_empty() || !is_deleted() {
                files.push(NodesFile { path, shell, nodes: nodes.into() });
            }
        }
        Graph::assemble(self.frame.clone(), &self.own_nodes, files, Some(ours))
    }
}
