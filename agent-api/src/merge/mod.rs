//! The three-way merge of graphs: by node, then by key. The result is written over our text.

mod order;
mod policies;
mod value;

use std::sync::Arc;

use axiom_schema::json::SyntaxError;
use axiom_schema::shape::Path;
use axiom_schema::{Finding, Id, with_stack};
use serde_json::Value;

use crate::align::{Aligner, is_same};
use crate::db::Database;
use crate::graph::{Graph, StoredNode};
use crate::transaction::errors_of_neither;
use value::Merger;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Ours,
    Theirs,
}

/// A value that the two sides changed in different ways. `None` is absent.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Clash {
    /// None in the header, the stored edges and the policies.
    pub node_id: Option<Id>,
    /// From the node, or without one from the document. In the policies it starts with `policies#`.
    pub pointer: String,
    pub base: Option<Value>,
    pub ours: Option<Value>,
    pub theirs: Option<Value>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Unmergeable {
    /// A merge would drop one of the two values.
    #[error("{} graph has a key twice; `axiom check` shows where", if *.0 == Side::Ours { "our" } else { "their" })]
    RepeatedKey(Side),
    /// Both sides changed the policies, and those of this side are too broken to take apart.
    #[error("{} policies cannot be merged: {}", if *.0 == Side::Ours { "our" } else { "their" }, .1)]
    Policies(Side, String),
    #[error("{}", .0.message)]
    TooDeep(#[from] SyntaxError),
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Merge {
    /// Where the sides clash it has the preferred side's value, or without one ours.
    pub graph: Graph,
    pub clashes: Vec<Clash>,
    /// The errors and error lints of `graph` that neither side has alone.
    pub errors: Vec<Finding>,
}

impl Merge {
    pub fn of(base: &Graph, ours: &Graph, theirs: &Graph, prefer: Option<Side>) -> Result<Self, Unmergeable> {
        if let Some((side, _)) = [(Side::Ours, ours), (Side::Theirs, theirs)].iter().find(|it| it.1.has_repeated_key())
        {
            return Err(Unmergeable::RepeatedKey(*side));
        }
        with_stack(|| {
            let mut merge = Self { graph: ours.clone(), clashes: Vec::new(), errors: Vec::new() };
            let graphs = [base, ours, theirs];
            merge.frame(graphs, prefer)?;
            let [base_ids, our_ids, their_ids] =
                graphs.map(|graph| graph.nodes().map(|(_, node)| node.key()).collect::<Vec<_>>());
            let mut nodes = Vec::new();
            for id in order::merged(&base_ids, &our_ids, &their_ids) {
                nodes.extend(merge.node(id, graphs, prefer)?);
            }
            merge.graph = ours.with_nodes(&merge.graph, nodes);
            merge.policies(graphs, prefer)?;
            merge.errors = errors_of_neither(&mut Database::new(ours), [ours, theirs], &merge.graph, &[]);
            Ok(merge)
        })
    }

    fn node(
        &mut self,
        id: Id,
        graphs: [&Graph; 3],
        prefer: Option<Side>,
    ) -> Result<Option<Arc<StoredNode>>, SyntaxError> {
        let ([_, our_graph, their_graph], nodes) = (graphs, graphs.map(|graph| graph.node(id)));
        let [base, ours, theirs] = nodes;
        if base.zip(theirs).is_some_and(|(base, theirs)| base.same_as(theirs)) {
            return Ok(ours.cloned());
        }
        let values = nodes.map(|node| node.map(|node| node.to_value()));
        let aligner = Aligner::for_node(our_graph, id);
        let mut merger = Merger { node_id: Some(id), aligner, prefer, clashes: &mut self.clashes };
        let Some(merged) = merger.value(&Path::Root, values.each_ref().map(Option::as_ref)) else { return Ok(None) };
        match ours {
            Some(ours) => our_graph.rewrite_node(ours, &merged).map(Some),
            None if our_graph.style() == their_graph.style() => Ok(theirs.cloned()),
            None => our_graph.write_node(id, &merged).map(Some),
        }
    }

    fn frame(&mut self, graphs: [&Graph; 3], prefer: Option<Side>) -> Result<(), SyntaxError> {
        let values = graphs.map(|graph| graph.frame().to_value());
        let mut merger = Merger { node_id: None, aligner: Aligner::default(), prefer, clashes: &mut self.clashes };
        let merged = merger.value(&Path::Root, values.each_ref().map(Some)).unwrap_or_default();
        let (ours, style, frame) = (&values[1], graphs[1].style(), self.graph.frame_mut());
        fn members(object: &Value) -> impl Iterator<Item = (Id, &Value)> {
            object.as_object().into_iter().flatten().map(|(key, value)| (Id::new(key), value))
        }

        for (key, _) in members(ours).filter(|(key, _)| merged.get(key.as_str()).is_none()) {
            frame.put_property(key, None, 0)?;
        }
        for (key, value) in members(&merged).filter(|(key, _)| key.as_str() != "edges") {
            let (position, member) = match frame.properties(key).next() {
                Some((position, old)) => (position, style.rewritten(old, value)),
                None => (usize::MAX, style.member(key, value, 1)),
            };
            frame.put_property(key, Some(member), position)?;
        }
        let old: rustc_hash::FxHashMap<_, _> = frame.edges.iter().map(|edge| (edge.key(), edge)).collect();
        let edges = members(&merged["edges"]).map(|(id, value)| match old.get(&id) {
            Some(edge) if is_same(&edge.to_value(), value) => Ok(Arc::clone(edge)),
            _ => frame.write_edge(id, value),
        });
        frame.edges = edges.collect::<Result<_, _>>()?;
        Ok(())
    }
}
