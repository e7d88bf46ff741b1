//! Which files a merged application has, and which of them gets each node.

use std::sync::Arc;

use axiom_schema::Id;
use axiom_syntax::equality::is_same;
use axiom_syntax::graph::{Frame, Graph, IncludedFile, NodesFile, Shell, StoredNode, Style};
use axiom_syntax::markers::Side;
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::{Branches, MergeError};

pub(super) struct Files<'a> {
    branches: Branches<'a>,
    /// The merged one.
    frame: &'a Frame,
    own_nodes: Vec<Arc<StoredNode>>,
    /// The file that got the latest node.
    last_file: Option<Id>,
    /// Those of either side that the merged `include` matches.
    included: IndexMap<Id, (Arc<Shell>, Vec<Arc<StoredNode>>)>,
}

impl<'a> Files<'a> {
    pub(super) fn new(branches: Branches<'a>, frame: &'a Frame) -> Result<Self, MergeError> {
        let mut included = IndexMap::new();
        for side in [branches.ours, branches.theirs] {
            for file in side.frame().included.iter() {
                let is_included = frame.includes.matches(file.path.as_str());
                if is_included && !included.contains_key(&file.path) {
                    included.insert(file.path, (merged_shell(branches, file)?, Vec::new()));
                }
            }
        }
        Ok(Self { branches, frame, own_nodes: Vec::new(), last_file: None, included })
    }

    /// The side that moved the node decides; if both did, ours. `None` is the document, which also
    /// takes a node whose file is not included any more, so that no node is lost.
    pub(super) fn file_for(&self, id: Id) -> Option<Id> {
        let Branches { ancestors, ours, theirs, .. } = self.branches;
        let file_in = |graph: &Graph| graph.placed(id).map(|placed| placed.file);
        let stayed_with_us = ancestors.first().and_then(file_in) == file_in(ours);
        let sides = if stayed_with_us { [theirs, ours] } else { [ours, theirs] };
        let mut files = sides.into_iter().filter_map(file_in);
        let file = files.find(|file| file.is_none_or(|path| self.included.contains_key(&path)));
        let file = file.flatten();
        if self.was_left_behind(id, file) { self.last_file } else { file }
    }

    /// Whether one side added the node after others that the other side has all moved out of the
    /// file, as a split does. Staying would put it ahead of them, and triggers fire in order.
    fn was_left_behind(&self, id: Id, file: Option<Id>) -> bool {
        let Branches { ancestors, ours, theirs, .. } = self.branches;
        let is_first = file.map_or(&self.own_nodes, |path| &self.included[&path].1).is_empty();
        if !is_first || ancestors.iter().any(|base| base.node(id).is_some()) {
            return false;
        }
        let (adder, other) = if ours.node(id).is_some() { (ours, theirs) } else { (theirs, ours) };
        let neighbours = adder.nodes_in(file);
        let mut earlier = neighbours.iter().map(|node| node.key()).take_while(|key| *key != id);
        earlier.any(|key| other.placed(key).is_some_and(|placed| placed.file != file))
    }

    pub(super) fn style_of(&self, file: Option<Id>) -> &Style {
        file.map_or(self.branches.ours.style(), |path| self.included[&path].0.style())
    }

    pub(super) fn add(&mut self, file: Option<Id>, node: Arc<StoredNode>) {
        self.last_file = file;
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

/// What an included file holds beside its nodes, such as `$schema`, merges as one value. `file` is
/// ours, if we have it.
fn merged_shell(branches: Branches, file: &IncludedFile) -> Result<Arc<Shell>, MergeError> {
    let Some(their_file) = branches.theirs.frame().included_file(file.path) else {
        return Ok(file.shell.clone());
    };
    let (ours, theirs) = (other_members(&file.shell), other_members(&their_file.shell));
    let was = |members: &Value| {
        let is_in = |graph: &Graph| match graph.frame().included_file(file.path) {
            Some(old) => is_same(&other_members(&old.shell), members),
            None => members.as_object().is_some_and(Map::is_empty),
        };
        !branches.ancestors.is_empty() && branches.ancestors.iter().all(is_in)
    };
    let winner = if is_same(&ours, &theirs) || was(&theirs) {
        Side::Ours
    } else if was(&ours) {
        Side::Theirs
    } else {
        branches.prefer.ok_or(MergeError::BesideNodes)?
    };
    Ok(if winner == Side::Ours { &file.shell } else { &their_file.shell }.clone())
}

fn other_members(shell: &Shell) -> Value {
    let members = shell.members().iter().filter(|member| member.key.as_str() != "nodes");
    members.map(|member| (member.key.as_str(), member.to_exact_value())).collect()
}
