//! A staged graph, and the primitive edits that every change comes down to.

use std::sync::Arc;

use axiom_schema::Id;
use axiom_schema::json::SyntaxError;
use axiom_syntax::graph::{FileLimitError, Graph, Member, Shell, StoredEdge, StoredNode, restyled};

use super::companions::{CompanionEdit, Refactoring};
use super::record::{Place, Record};
use super::step::{Origin, Step};

/// A graph with the records that lead to it. The graph changes only through methods that log.
#[derive(Clone)]
pub(crate) struct Draft {
    graph: Graph,
    pub(super) records: Vec<Record>,
    /// What its operations mean for data of the old shape, in order.
    pub(super) steps: Vec<Step>,
    /// What the change that it reverts did to the files beside the graph.
    pub(super) reverted: Arc<[CompanionEdit]>,
}

impl Draft {
    pub(crate) fn new(graph: &Graph) -> Self {
        Self {
            graph: graph.clone(),
            records: Vec::new(),
            steps: Vec::new(),
            reverted: Arc::default(),
        }
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Takes on a draft that was started from this one's graph.
    pub(crate) fn append(&mut self, later: Self) {
        self.graph = later.graph;
        self.records.extend(later.records);
        self.steps.extend(later.steps);
    }

    /// What the files beside the graph must follow, if anything. The draft was started from `base`.
    pub(crate) fn refactoring(&self, base: &Graph) -> Option<Refactoring> {
        Refactoring::of(base, &self.graph, &self.data_steps(), &self.reverted)
    }

    pub(super) fn data_steps(&self) -> Vec<Step> {
        self.steps.iter().filter(|step| !matches!(step.origin, Origin::Node(_))).cloned().collect()
    }

    /// The ids that it has renamed, in order, each with its new spelling.
    pub(crate) fn renames(&self) -> Vec<(Id, Id)> {
        let rename = |record: &Record| {
            if let Record::Rename { from, to } = record { Some((*from, *to)) } else { None }
        };
        self.records.iter().filter_map(rename).collect()
    }

    /// Whether the file has two nodes with this id. An edit could not say which of them it means.
    pub(super) fn is_repeated(&self, id: Id) -> bool {
        self.graph.frame().is_repeated(id)
    }

    /// Each stored edge with this id, and its position. There is more than one only in a broken
    /// file.
    pub(super) fn edges_named(&self, id: Id) -> impl Iterator<Item = (usize, &Arc<StoredEdge>)> {
        self.graph.frame().edges.iter().enumerate().filter(move |(_, edge)| edge.key() == id)
    }

    /// The stored edge with the same ends and kind.
    pub(super) fn edge_like(&self, edge: &StoredEdge) -> Option<&Arc<StoredEdge>> {
        let mut edges = self.graph.frame().edges.iter();
        edges.find(|other| (other.from, other.to, other.kind) == (edge.from, edge.to, edge.kind))
    }

    pub(super) fn add_node(&mut self, node: Arc<StoredNode>, place: Place) {
        match place.spot {
            Some((order, next)) => self.graph.insert_node(node.clone(), place.file, order, next),
            None => self.graph.append_node(node.clone(), place.file),
        }
        let file = self.graph.file_of(node.key()).included();
        let was_only_file = self.graph.frame().included.is_empty();
        self.records.push(Record::AddNode { node, place: Place { file, was_only_file, ..place } });
    }

    /// `include` must match the path.
    pub(super) fn add_file(&mut self, path: Id) -> Result<(), FileLimitError> {
        self.graph.add_file(path, Arc::new(Shell::for_nodes(self.graph.style())))?;
        self.records.push(Record::AddFile(path));
        Ok(())
    }

    /// It must have no nodes.
    pub(super) fn remove_file(&mut self, path: Id) {
        self.graph.remove_file(path);
        self.records.push(Record::RemoveFile(path));
    }

    pub(super) fn update_node(&mut self, before: Arc<StoredNode>, after: Arc<StoredNode>) {
        self.graph.put_node(after.clone());
        self.records.push(Record::UpdateNode { before, after });
    }

    pub(super) fn place_of(&self, id: Id) -> Option<Place> {
        let placed = self.graph.placed(id)?;
        Some(Place {
            file: placed.file,
            spot: Some((placed.order, self.graph.node_after(id))),
            was_only_file: self.graph.frame().included.is_empty(),
        })
    }

    /// Puts a node with another id where this one stands.
    pub(super) fn replace_node(&mut self, id: Id, node: Arc<StoredNode>) {
        let place = self.remove_node(id).unwrap_or(Place::end_of(None));
        self.add_node(node, place);
    }

    /// Puts a node into a file: just ahead of another of its nodes, or at the end.
    pub(super) fn move_node(&mut self, node: Arc<StoredNode>, file: Option<Id>, next: Option<Id>) {
        let from = self.remove_node(node.key()).and_then(|place| place.file);
        let node = restyled(&node, self.graph.style_of(from), self.graph.style_of(file));
        let spot = next.and_then(|id| self.graph.placed(id)).map(|placed| (placed.order, next));
        self.add_node(node, Place { spot, ..Place::end_of(file) });
    }

    /// Returns where it stood.
    pub(super) fn remove_node(&mut self, id: Id) -> Option<Place> {
        let place = self.place_of(id)?;
        let node = self.graph.remove_node(id)?;
        self.records.push(Record::RemoveNode { node, place });
        Some(place)
    }

    pub(super) fn add_edge(&mut self, edge: Arc<StoredEdge>, position: Option<usize>) {
        let edges = &mut self.graph.frame_mut().edges;
        edges.insert(position.unwrap_or(usize::MAX).min(edges.len()), edge.clone());
        self.records.push(Record::AddEdge { edge, position });
    }

    pub(super) fn remove_edge(&mut self, position: usize) {
        let edge = self.graph.frame_mut().edges.remove(position);
        self.records.push(Record::RemoveEdge { edge, position: Some(position) });
    }

    /// `graph` is this one's with the edit that `record` tells of.
    pub(super) fn set_policies(&mut self, graph: Graph, record: Record) {
        self.graph = graph;
        self.records.push(record);
    }

    /// A key that is there keeps its position; a new one takes `position`.
    pub(super) fn set_property(
        &mut self,
        key: Id,
        after: Option<Member>,
        position: Option<usize>,
    ) -> Result<(), SyntaxError> {
        let (found, before) = self
            .graph
            .frame()
            .properties(key)
            .next()
            .map(|(at, member)| (at, member.clone()))
            .unzip();
        let position = found.or(position);
        self.graph.frame_mut().put_property(key, after.clone(), position.unwrap_or(usize::MAX))?;
        self.records.push(Record::SetProperty { key, before, after, position });
        Ok(())
    }
}
