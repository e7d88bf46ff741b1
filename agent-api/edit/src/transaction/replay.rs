//! Plays records onto a graph other than the one they were made on: a rebase, or with inverse
//! records a revert.

use std::sync::Arc;

use axiom_schema::Id;
use axiom_syntax::graph::{Graph, Member, StoredNode, Style};

use super::record::{Place, Record};
use super::{Conflict, Draft, WorkspaceError};

impl Draft {
    /// The same change, made to `graph`.
    pub(crate) fn rebase(&self, graph: &Graph) -> Result<Self, WorkspaceError> {
        let mut draft = Self::replay(graph, self.records.iter().cloned(), self.graph().style())?;
        (draft.steps, draft.reverted) = (self.steps.clone(), self.reverted.clone());
        Ok(draft)
    }

    /// Each record must find what it found the first time. `style` is the one that their text was
    /// written in.
    pub(super) fn replay(
        graph: &Graph,
        records: impl Iterator<Item = Record>,
        style: &Style,
    ) -> Result<Self, WorkspaceError> {
        let restyle = style != graph.style();
        let mut replay = Replay {
            draft: Self::new(graph),
            conflict: Conflict::default(),
            restyle,
            vacated: None,
        };
        for record in records {
            replay.play(record);
        }
        if replay.conflict == Conflict::default() {
            Ok(replay.draft)
        } else {
            Err(WorkspaceError::Conflict(replay.conflict))
        }
    }
}

struct Replay {
    draft: Draft,
    conflict: Conflict,
    /// Whether the file has since been given other line ends or indentation, which new text has to
    /// follow.
    restyle: bool,
    /// If the last record removed a node: the place that the record gave for it, and the place that
    /// it had in this graph.
    vacated: Option<(Place, Place)>,
}

impl Replay {
    fn play(&mut self, record: Record) {
        let vacated = self.vacated.take();
        match record {
            Record::AddNode { node, place } => match self.draft.graph().node(node.key()) {
                None => {
                    // A node that replaces another takes its place, whatever has come to stand
                    // around that since.
                    let place = vacated
                        .filter(|(recorded, _)| *recorded == place)
                        .map_or_else(|| self.after_split(place), |(_, actual)| actual);
                    let node = self.styled(node, self.file_for(place));
                    self.draft.add_node(node, place)
                }
                Some(_) => _ = self.conflict.node_ids.insert(node.key()),
            },
            Record::RemoveNode { node, place } => {
                if self.expect_node(&node).is_some() {
                    self.vacated = self.draft.remove_node(node.key()).map(|actual| (place, actual));
                }
            }
            Record::UpdateNode { before, after } => {
                if let Some(current) = self.expect_node(&before) {
                    let after = if Arc::ptr_eq(&before, &after) {
                        current.clone()
                    } else {
                        let file = self.draft.graph().file_of(after.key()).included();
                        self.styled(after, file)
                    };
                    self.draft.update_node(current, after);
                }
            }
            Record::AddField(_) | Record::RemoveField(_) | Record::Rename { .. } => {
                self.draft.records.push(record)
            }
            Record::AddEdge { edge, position } => {
                // A file may hold two edges that are alike, and undoing their removal brings both
                // back.
                let twin = self.draft.edge_like(&edge).filter(|_| position.is_none());
                if let Some(taken) =
                    twin.or(self.draft.edges_named(edge.key()).next().map(|(_, edge)| edge))
                {
                    self.conflict.edge_ids.insert(taken.key());
                    return;
                }
                let restyled = (self.restyle && !edge.has_repeated_key()).then(|| {
                    self.draft.graph().frame().write_edge(edge.key(), &edge.to_value()).ok()
                });
                self.draft.add_edge(restyled.flatten().unwrap_or(edge), position);
            }
            Record::KeepEdge(ref edge) | Record::RemoveEdge { ref edge, .. } => {
                let found: Vec<_> = self.draft.edges_named(edge.key()).collect();
                match found[..] {
                    [(position, current)] if current.same_as(edge) => match record {
                        Record::KeepEdge(_) => self.draft.records.push(record),
                        _ => self.draft.remove_edge(position),
                    },
                    _ => _ = self.conflict.edge_ids.insert(edge.key()),
                }
            }
            Record::AddFile(path) => {
                let frame = self.draft.graph().frame();
                // Two transactions may each make the file that they both add to.
                let is_there = frame.included_file(path).is_some();
                let is_included = frame.includes.matches(path.as_str());
                if !is_there && (!is_included || self.draft.add_file(path).is_err()) {
                    self.conflict.keys.insert(Id::new("include"));
                }
            }
            Record::RemoveFile(path) => {
                let graph = self.draft.graph();
                if graph.frame().included_file(path).is_some() {
                    let newcomers = graph.nodes_in(Some(path));
                    self.conflict.node_ids.extend(newcomers.iter().map(|node| node.key()));
                    if newcomers.is_empty() {
                        self.draft.remove_file(path);
                    }
                }
            }
            Record::EditPolicy(edit) => {
                if self.draft.replay_policy(&edit).is_err() {
                    let ids =
                        edit.before.iter().chain(&edit.after).map(|declaration| declaration.id());
                    self.conflict.policies.extend(ids.map(|id| (id.key, id.target)));
                }
            }
            Record::SetProperty { key, before, after, position } => {
                let graph = self.draft.graph();
                let current = graph.frame().properties(key).map(|(_, member)| member.to_value());
                let is_expected = current.eq(before.iter().map(Member::to_value));
                let after = after.map(|member| {
                    if self.restyle {
                        graph.style().member(key, &member.to_value(), 1)
                    } else {
                        member
                    }
                });
                if !is_expected || self.draft.set_property(key, after, position).is_err() {
                    self.conflict.keys.insert(key);
                }
            }
        }
    }

    /// The graph's version of the node, unless that is a conflict. A new layout alone is none.
    fn expect_node(&mut self, expected: &Arc<StoredNode>) -> Option<Arc<StoredNode>> {
        let id = expected.key();
        let is_same = |node: &&Arc<StoredNode>| {
            node.same_as(expected) && node.has_repeated_key() == expected.has_repeated_key()
        };
        let found = self
            .draft
            .graph()
            .node(id)
            .filter(is_same)
            .filter(|_| !self.draft.is_repeated(id))
            .cloned();
        if found.is_none() {
            self.conflict.node_ids.insert(id);
        }
        found
    }

    /// A node that was last in the only file is last of all, even if the graph has been split
    /// since.
    fn after_split(&self, place: Place) -> Place {
        let graph = self.draft.graph();
        let had_follower = place.spot.is_some_and(|(_, next)| next.is_some());
        match graph.last_node().and_then(|last| graph.file_of(last).included()) {
            Some(last_file) if place.was_only_file && !had_follower => {
                Place::end_of(Some(last_file))
            }
            _ => place,
        }
    }

    /// A node follows the one that it stood ahead of, to whichever file that has gone.
    fn file_for(&self, place: Place) -> Option<Id> {
        let next = place.spot.and_then(|(_, next)| self.draft.graph().placed(next?));
        next.map_or(place.file, |next| next.file)
    }

    /// A record does not say how its own file was laid out, only how the document was.
    fn styled(&self, node: Arc<StoredNode>, file: Option<Id>) -> Arc<StoredNode> {
        let graph = self.draft.graph();
        if !self.restyle || node.has_repeated_key() {
            return node;
        }
        graph.write_node(node.key(), &node.to_value(), file).unwrap_or(node)
    }
}
