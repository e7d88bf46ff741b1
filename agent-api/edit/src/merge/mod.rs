//! The three-way merge of graphs: by node, then by key. The result is written over our text.

mod ancestor;
mod disputes;
mod files;
mod marking;
mod order;
mod policies;
mod value;
mod wholes;

use std::sync::Arc;

use axiom_analysis::database::Database;
use axiom_schema::graph::Node;
use axiom_schema::json::{SyntaxError, pointer_keys};
use axiom_schema::shape::Path;
use axiom_schema::{Finding, Id, with_stack};
use axiom_syntax::equality::is_same;
use axiom_syntax::graph::{DeclarationId, Graph, StoredEdge, StoredNode, Style, restyled};
use axiom_syntax::markers::Side;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use crate::align::Aligner;
use crate::transaction::errors_of_neither;
use disputes::Disputes;
use files::Files;
use value::Merger;
use wholes::Wholes;

pub use disputes::Clash;

#[derive(Clone, Debug, thiserror::Error)]
pub enum MergeError {
    /// A merge would drop one of the two values.
    #[error("{} graph has a key twice; `axiom check` shows where", if *.0 == Side::Ours { "our" } else { "their" })]
    RepeatedKey(Side),
    /// Both sides changed the policies, and those of this side are too broken to take apart.
    #[error("{} policies cannot be merged: {}", if *.0 == Side::Ours { "our" } else { "their" }, .1)]
    Policies(Side, String),
    #[error("the sides differ in what an included file holds beside its `nodes`")]
    BesideNodes,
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
    /// The usual case of [`Branches::merge`], with one ancestor.
    pub fn of(
        base: &Graph,
        ours: &Graph,
        theirs: &Graph,
        prefer: Option<Side>,
    ) -> Result<Self, MergeError> {
        Branches { ancestors: std::slice::from_ref(base), ours, theirs, prefer }.merge()
    }
}

/// The texts of a merge that is not finished: all that merged, and conflict markers around the
/// rest.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Marked {
    pub graph: String,
    /// Each included file, by its path.
    pub included: Vec<(Id, String)>,
    pub policies: Option<String>,
}

/// What is to be merged.
#[derive(Clone, Copy)]
pub struct Branches<'a> {
    /// Each version that the common ancestor may be. After a criss-cross it is itself in conflict,
    /// and so there are two; if it cannot be read, there is none. Where they do not settle what a
    /// value was, the sides must agree on it.
    pub ancestors: &'a [Graph],
    pub ours: &'a Graph,
    pub theirs: &'a Graph,
    /// The side that decides each clash.
    pub prefer: Option<Side>,
}

impl Branches<'_> {
    pub fn merge(self) -> Result<Merge, MergeError> {
        with_stack(|| {
            let disputes = Disputes::decided_for(self.prefer.unwrap_or(Side::Ours));
            let mut run = Run { branches: self, disputes, blamed: Blamed::default() };
            let graph = run.graph()?;
            let errors = errors_of_neither(
                &mut Database::new(self.ours),
                [self.ours, self.theirs],
                &graph,
                &[],
            );
            Ok(Merge { graph, clashes: run.disputes.clashes, errors })
        })
    }

    /// Marks the clashes that no preferred side decides, and whatever holds one of the errors of
    /// `merge`, which must come from [`Self::merge`]. Any choice between the sides of the markers
    /// gives JSON.
    pub fn marked(self, merge: &Merge, marker_size: usize) -> Result<Marked, MergeError> {
        with_stack(|| {
            let disputes = self.prefer.map_or_else(Disputes::left_open, Disputes::decided_for);
            let mut run = Run { branches: self, disputes, blamed: Blamed::for_errors_of(merge) };
            let graph = run.graph()?;
            let mark = |text: &str| marking::with_markers(text, &run.disputes.open, marker_size);
            let mut included = Vec::new();
            for file in graph.files() {
                if let Some((path, text)) = file.included().zip(graph.text_of(file)) {
                    included.push((path, mark(&text.to_string())));
                }
            }
            Ok(Marked {
                included,
                graph: mark(&graph.to_string()),
                policies: graph.policies_text().map(mark),
            })
        })
    }
}

/// The parts that hold an error which only the two sides together have. Each is left open as a
/// whole.
#[derive(Default)]
struct Blamed {
    nodes: FxHashSet<Id>,
    edges: FxHashSet<String>,
    header_keys: FxHashSet<String>,
    declarations: FxHashSet<DeclarationId>,
}

impl Blamed {
    fn for_errors_of(merge: &Merge) -> Self {
        let mut blamed = Self::default();
        for Finding { file, pointer, .. } in &merge.errors {
            if file.is_policies() {
                let place = format!("{pointer}/");
                let mut declarations = merge.graph.declarations();
                let holder =
                    declarations.find(|(_, listed)| place.starts_with(&(listed.pointer() + "/")));
                blamed.declarations.extend(holder.map(|(id, _)| id));
                continue;
            }
            let mut keys = pointer_keys(pointer);
            match (keys.next(), keys.next()) {
                (Some(key), id) if key == "nodes" => {
                    blamed.nodes.extend(id.as_deref().map(Id::new))
                }
                (Some(key), id) if key == "edges" => blamed.edges.extend(id),
                (key, _) => blamed.header_keys.extend(key),
            }
        }
        blamed
    }
}

/// One pass over all that the branches hold.
struct Run<'a> {
    branches: Branches<'a>,
    disputes: Disputes,
    blamed: Blamed,
}

impl<'a> Run<'a> {
    fn graph(&mut self) -> Result<Graph, MergeError> {
        let Branches { ancestors, ours, theirs, .. } = self.branches;
        for (side, graph) in [(Side::Ours, ours), (Side::Theirs, theirs)] {
            if graph.has_repeated_key() {
                return Err(MergeError::RepeatedKey(side));
            }
        }
        let around_nodes = self.frame()?;
        let [base_ids, our_ids, their_ids] = [ancestors.first().unwrap_or(ours), ours, theirs]
            .map(|graph| graph.nodes().map(|(_, node)| node.key()).collect::<Vec<_>>());
        let mut files = Files::new(self.branches, around_nodes.frame())?;
        for id in order::merged(&base_ids, &our_ids, &their_ids) {
            let file = files.file_for(id);
            if let Some(node) = self.node(id, files.style_of(file))? {
                files.add(file, node);
            }
        }
        self.with_policies(files.into_graph())
    }

    /// `style` is that of the file that gets the node.
    fn node(&mut self, id: Id, style: &Style) -> Result<Option<Arc<StoredNode>>, SyntaxError> {
        let Branches { ancestors, ours: our_graph, theirs: their_graph, .. } = self.branches;
        let (ours, theirs) = (our_graph.node(id), their_graph.node(id));
        let style_in = |graph: &'a Graph| graph.style_of(graph.file_of(id).included());
        let is_blamed = self.blamed.nodes.contains(&id);
        let is_as_theirs = |graph: &Graph| {
            graph.node(id).zip(theirs).is_some_and(|(node, theirs)| node.same_as(theirs))
        };
        let is_unchanged_by_them = !ancestors.is_empty() && ancestors.iter().all(is_as_theirs);
        if !is_blamed && (is_unchanged_by_them || is_as_theirs(our_graph)) {
            return Ok(ours.map(|node| restyled(node, style_in(our_graph), style)));
        }
        let value_in = |graph: &Graph| graph.node(id).map(|node| node.member().to_exact_value());
        let values = [
            ancestor::agreed(ancestors.iter().map(value_in)),
            value_in(our_graph),
            value_in(their_graph),
        ];
        let versions = values.each_ref().map(Option::as_ref);
        let merged = if is_blamed {
            Some(self.disputes.leave_open([values[1].clone(), values[2].clone()]))
        } else {
            let (aligner, wholes) =
                (&Aligner::for_node(our_graph, id), &Wholes::of::<Node>(versions));
            let file = if ours.is_some() { our_graph } else { their_graph }.file_of(id);
            Merger { node_id: Some(id), file, aligner, wholes, disputes: &mut self.disputes }
                .root(versions)
        };
        let Some(merged) = merged else { return Ok(None) };
        let member = match ours {
            Some(ours) if style_in(our_graph) == style => {
                style.rewritten_exactly(ours.member(), &merged)
            }
            None if style_in(their_graph) == style && versions[2] == Some(&merged) => {
                return Ok(theirs.cloned());
            }
            _ => style.member(id, &merged, 2),
        };
        Ok(Some(Arc::new(StoredNode::new(member)?)))
    }

    /// Our graph with the merged header and stored edges.
    fn frame(&mut self) -> Result<Graph, SyntaxError> {
        fn members(object: &Value) -> impl Iterator<Item = (Id, &Value)> {
            object.as_object().into_iter().flatten().map(|(key, value)| (Id::new(key), value))
        }
        let Branches { ancestors, ours: our_graph, theirs: their_graph, .. } = self.branches;
        let base =
            ancestor::agreed(ancestors.iter().map(|graph| Some(graph.frame().to_exact_value())));
        let [ours, theirs] = [our_graph, their_graph].map(|graph| graph.frame().to_exact_value());
        let (aligner, wholes) = (&Aligner::default(), &Wholes::default());
        let file = our_graph.frame().document_file;
        let mut merger =
            Merger { node_id: None, file, aligner, wholes, disputes: &mut self.disputes };
        let mut merged = merger.object(&Path::Root, base.as_ref(), &ours, &theirs);
        for key in &self.blamed.header_keys {
            if merged.get(key).is_some() {
                merged[key] =
                    self.disputes.leave_open([&ours, &theirs].map(|side| side.get(key).cloned()));
            }
        }
        for id in &self.blamed.edges {
            if let Some(edge) = merged["edges"].get_mut(id) {
                *edge = self
                    .disputes
                    .leave_open([&ours, &theirs].map(|side| side["edges"].get(id).cloned()));
            }
        }

        let mut graph = our_graph.clone();
        let (style, frame) = (our_graph.style(), graph.frame_mut());
        for (key, _) in members(&ours).filter(|(key, _)| merged.get(key.as_str()).is_none()) {
            frame.put_property(key, None, 0)?;
        }
        for (key, value) in members(&merged).filter(|(key, _)| key.as_str() != "edges") {
            let (position, member) = match frame.properties(key).next() {
                Some((position, old)) => (position, style.rewritten_exactly(old, value)),
                None => (usize::MAX, style.member(key, value, 1)),
            };
            frame.put_property(key, Some(member), position)?;
        }
        let old: FxHashMap<_, _> = frame.edges.iter().map(|edge| (edge.key(), edge)).collect();
        let edges = members(&merged["edges"]).map(|(id, value)| match old.get(&id) {
            Some(edge) if is_same(&edge.member().to_exact_value(), value) => {
                Ok(Arc::<StoredEdge>::clone(edge))
            }
            _ => frame.write_edge(id, value),
        });
        frame.edges = edges.collect::<Result<_, _>>()?;
        Ok(graph)
    }
}

/// Base, ours, theirs. `None` is absent.
type Versions<'a> = [Option<&'a Value>; 3];
