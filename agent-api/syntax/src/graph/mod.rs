//! One version of an application: an immutable snapshot that shares all that it can with its
//! relatives, the graphs that it was made from or that were made from it.
//!
//! Each node keeps the text it was read from, so printing a graph gives back its files, and an edit
//! changes the lines of one node.

mod assemble;
mod files;
mod frame;
mod layout;
mod lower;
mod node;
mod order;
mod placing;
mod policies;
mod respell;
mod shell;
mod skim;
mod split;
mod unreadable;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use axiom_schema::graph::{Header, NodeKind};
use axiom_schema::json::SyntaxError;
use axiom_schema::{Id, with_stack};
use imbl::OrdMap;
use imbl::ordmap::DiffItem;
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

pub use assemble::NodesFile;
pub use files::{FileLimitError, restyled};
pub use frame::{Frame, IncludedFile, Repeat, SkippedFile, StoredEdge};
pub use layout::rewrite::{line_of, rewritten_text};
pub use layout::{Member, SharedText, Slice, Style, offset_in, split_document};
pub use lower::{Around, NodeTexts, Nodes, Outline, nodes_span};
pub use node::StoredNode;
pub use order::Order;
use order::Rank;
pub use policies::{
    Declaration, DeclarationChange, DeclarationId, Listed, PoliciesFile, PolicyKey, Splice,
    TransportPolicy,
};
pub use respell::respelled;
pub use shell::{Shell, is_hollow};
pub use unreadable::UnreadableError;

use crate::exact;

/// A node and its place. Two are equal only if they are the same allocation, which is all that a
/// diff needs.
#[derive(Clone)]
pub struct Placed {
    pub order: Order,
    /// The path of the included file that holds it. `None` in the document.
    pub file: Option<Id>,
    pub node: Arc<StoredNode>,
}

impl PartialEq for Placed {
    fn eq(&self, other: &Self) -> bool {
        (self.order, self.file) == (other.order, other.file) && Arc::ptr_eq(&self.node, &other.node)
    }
}

/// A node as two graphs have it.
pub struct NodeChange<'a> {
    pub id: Id,
    pub before: Option<&'a Placed>,
    pub after: Option<&'a Placed>,
}

/// An application graph with its policies, valid or not. Cloning it is cheap, and `Display` gives
/// the text of the graph's file.
#[derive(Clone)]
pub struct Graph {
    /// By [`Id::address`]. If two nodes have one key, this holds the first.
    by_id: OrdMap<usize, Placed>,
    /// This also has the nodes whose key repeats an earlier one, so that saving loses nothing.
    in_order: OrdMap<Order, Arc<StoredNode>>,
    frame: Arc<Frame>,
    policies: Option<Arc<PoliciesFile>>,
}

impl Graph {
    /// Reads the text of a document, without the files that it includes. A graph with mistakes is
    /// read all the same; validation reports them.
    pub fn parse(text: &str) -> Result<Self, UnreadableError> {
        let (frame, nodes) = Outline::lower(text, None)?;
        Ok(Self::assemble(frame, &nodes, Vec::new(), None))
    }

    /// What stands in for a version that does not exist: no nodes, and no header.
    pub fn blank() -> Self {
        Self::parse(r#"{"nodes":{}}"#).expect("this is a graph")
    }

    /// Reads a later version of this graph's document. Nodes whose text is unchanged are neither
    /// decoded nor checked again. The other files stay, as far as they are still included.
    pub fn reparse(&self, text: &str) -> Result<Self, UnreadableError> {
        let Frame { document_file, policies_file, .. } = *self.frame;
        let lowered = Outline::lower(text, Some(self));
        let (frame, nodes) = lowered.map_err(|error| error.in_file(document_file))?;
        let frame =
            Frame { document_file, policies_file, skipped: self.frame.skipped.clone(), ..frame };
        Ok(Self::assemble(frame, &nodes, self.nodes_files(), Some(self)))
    }

    /// The application's id.
    pub fn id(&self) -> &str {
        &self.header().id
    }

    pub fn name(&self) -> &str {
        &self.header().name
    }

    pub fn node_count(&self) -> usize {
        self.by_id.len()
    }

    pub fn header(&self) -> &Header {
        &self.frame.header
    }

    pub fn frame(&self) -> &Arc<Frame> {
        &self.frame
    }

    pub fn placed(&self, id: Id) -> Option<&Placed> {
        self.by_id.get(&id.address())
    }

    pub fn node(&self, id: Id) -> Option<&Arc<StoredNode>> {
        self.placed(id).map(|placed| &placed.node)
    }

    /// Every node in document order.
    pub fn nodes(&self) -> impl Iterator<Item = (Order, &Arc<StoredNode>)> {
        let is_first = |order, id| {
            self.frame.repeats.is_empty()
                || self.placed(id).is_some_and(|first| first.order == order)
        };
        self.in_order
            .iter()
            .map(|(order, node)| (*order, node))
            .filter(move |(order, node)| is_first(*order, node.key()))
    }

    pub fn last_node(&self) -> Option<Id> {
        self.in_order.get_max().map(|(_, node)| node.key())
    }

    /// The id of the node that follows this one in its file.
    pub fn node_after(&self, id: Id) -> Option<Id> {
        let order = self.placed(id)?.order;
        let (next, node) = self.in_order.get_next(&(order + 1))?;
        (order::rank_of(*next) == order::rank_of(order)).then(|| node.key())
    }

    /// The rank of an included file. For any other path, or none, it is the document's.
    fn rank(&self, included: Option<Id>) -> Rank {
        included.and_then(|path| self.frame.included_file(path)).map_or(0, |file| file.rank)
    }

    fn shell(&self, included: Option<Id>) -> &Shell {
        let file = included.and_then(|path| self.frame.included_file(path));
        file.map_or(&self.frame.shell, |file| &file.shell)
    }

    fn nodes_at(&self, rank: Rank) -> impl DoubleEndedIterator<Item = (Order, &Arc<StoredNode>)> {
        self.in_order.range(order::keys_of(rank)).map(|(order, node)| (*order, node))
    }

    /// The nodes that differ, in no useful order. Between related graphs this costs what differs.
    pub fn changes_to<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = NodeChange<'a>> {
        self.by_id.diff(&other.by_id).map(|item| match item {
            DiffItem::Add(_, new) => {
                NodeChange { id: new.node.key(), before: None, after: Some(new) }
            }
            DiffItem::Remove(_, old) => {
                NodeChange { id: old.node.key(), before: Some(old), after: None }
            }
            DiffItem::Update { old: (_, old), new: (_, new) } => {
                NodeChange { id: new.node.key(), before: Some(old), after: Some(new) }
            }
        })
    }

    /// A node written in the form of a file, to be stored under `id`. Fails only if it nests too
    /// deep.
    pub fn write_node(
        &self,
        id: Id,
        value: &Value,
        included: Option<Id>,
    ) -> Result<Arc<StoredNode>, SyntaxError> {
        StoredNode::new(self.style_of(included).member(id, value, 2)).map(Arc::new)
    }

    /// Like [`Self::write_node`], but what `node` already has keeps its text.
    pub fn rewrite_node(
        &self,
        node: &StoredNode,
        value: &Value,
    ) -> Result<Arc<StoredNode>, SyntaxError> {
        let file = self.file_of(node.key()).included();
        if node.has_repeated_key() {
            return self.write_node(node.key(), value, file);
        }
        let member = self.style_of(file).rewritten_without_repeats(node.member(), value);
        StoredNode::new(member).map(Arc::new)
    }

    /// The layout of the document.
    pub fn style(&self) -> &Style {
        self.style_of(None)
    }

    pub fn style_of(&self, included: Option<Id>) -> &Style {
        &self.shell(included).style
    }

    /// For edits to the header and the stored edges.
    pub fn frame_mut(&mut self) -> &mut Frame {
        Arc::make_mut(&mut self.frame)
    }

    pub fn has_repeated_key(&self) -> bool {
        self.frame.has_repeated_key() || self.in_order.values().any(|node| node.has_repeated_key())
    }

    /// The same document, indented by two spaces. One with a repeated key is left as it is, since
    /// printing it anew would drop a value.
    pub fn reformatted(&self) -> Self {
        let pretty = |graph: &Self| with_stack(|| serde_json::to_string_pretty(graph)).ok();
        let reprinted = || {
            let text = match exact::with_stand_ins(&self.to_string()) {
                Cow::Borrowed(_) => pretty(self)?,
                Cow::Owned(text) => exact::with_numbers(pretty(&self.reparse(&text).ok()?)?),
            };
            Self::parse(&text).ok()
        };
        let graph =
            (!self.has_repeated_key()).then(reprinted).flatten().unwrap_or_else(|| self.clone());
        Self { policies: self.policies.clone(), ..graph }
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.write_file(None, formatter)
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Graph({:?}, {} nodes)", self.id(), self.node_count())
    }
}

/// One document with the nodes of every file.
impl Serialize for Graph {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Nodes<'a>(&'a Graph);
        impl Serialize for Nodes<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.nodes().map(|(_, node)| (node.key(), node)))
            }
        }
        struct Edges<'a>(&'a [Arc<StoredEdge>]);
        impl Serialize for Edges<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.iter().map(|edge| (edge.key(), edge)))
            }
        }
        with_stack(|| {
            let mut map = serializer.serialize_map(None)?;
            for member in self.frame.members() {
                match member.key.as_str() {
                    "nodes" => map.serialize_entry("nodes", &Nodes(self))?,
                    "edges" => map.serialize_entry("edges", &Edges(&self.frame.edges))?,
                    "include" if !self.frame.included.is_empty() => {}
                    key => map.serialize_entry(key, &member.to_value())?,
                }
            }
            map.end()
        })
    }
}

/// "a state", "an action".
pub fn a_kind(kind: NodeKind) -> String {
    match kind {
        NodeKind::Unknown(word) if word.as_str().is_empty() => "a node without a kind".to_owned(),
        NodeKind::Unknown(word) => format!("a node of the unknown kind `{word}`"),
        _ if kind.as_str().starts_with(['a', 'e', 'i', 'o']) => format!("an {kind}"),
        _ => format!("a {kind}"),
    }
}
