//! One version of a document: an immutable snapshot that shares all that it can with its relatives.
//!
//! Each node keeps the text it was read from, so printing a graph gives back its file, and an edit
//! changes the lines of one node.

mod frame;
mod layout;
mod node;
mod parse;
mod policies;
mod respell;
mod rewrite;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use axiom_schema::Id;
use axiom_schema::graph::{Header, NodeKind};
use axiom_schema::json::SyntaxError;
use imbl::OrdMap;
use imbl::ordmap::DiffItem;
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

pub use frame::{Frame, StoredEdge, is_hollow};
pub use layout::{Member, Slice, Style, offset_in, split_document};
pub use node::StoredNode;
pub use parse::Unreadable;
pub use parse::{in_chunks, in_parallel, nodes_span};
pub use policies::{
    Declaration, DeclarationChange, DeclarationId, Listed, POLICIES, PoliciesFile, Splice,
    TransportPolicy,
};
pub use policies::{PolicyKey, in_policies};
pub use respell::respelled;
pub use rewrite::line_of;

use crate::exact;

/// A node's place in the document. Keys leave gaps, so that inserting or removing a node moves no
/// other.
pub type Order = u64;

const ORDER_GAP: Order = 1 << 24;

/// Undoing a run of removals puts each node ahead of the one before, so it must leave most of the
/// gap to the rest.
const MAX_INSERTION_STEP: Order = 1 << 7;

/// A node and its place. Two are equal only if they are the same allocation, which is all that a
/// diff needs.
#[derive(Clone)]
pub struct Placed {
    pub order: Order,
    pub node: Arc<StoredNode>,
}

impl PartialEq for Placed {
    fn eq(&self, other: &Self) -> bool {
        self.order == other.order && Arc::ptr_eq(&self.node, &other.node)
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
    /// By [`Id::address`]. Of a repeated key, this holds the first.
    by_id: OrdMap<usize, Placed>,
    /// Repeats too, so that saving loses nothing.
    in_order: OrdMap<Order, Arc<StoredNode>>,
    frame: Arc<Frame>,
    policies: Option<Arc<PoliciesFile>>,
}

impl Graph {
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
            self.frame.repeated_ids.is_empty()
                || self.placed(id).is_some_and(|first| first.order == order)
        };
        self.in_order
            .iter()
            .map(|(order, node)| (*order, node))
            .filter(move |(order, node)| is_first(*order, node.key()))
    }

    /// The id of the node that follows this one.
    pub fn node_after(&self, id: Id) -> Option<Id> {
        self.in_order.get_next(&(self.placed(id)?.order + 1)).map(|(_, node)| node.key())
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

    /// A node written in this document's form, to be stored under `id`. Fails only if it nests too
    /// deep.
    pub fn write_node(&self, id: Id, value: &Value) -> Result<Arc<StoredNode>, SyntaxError> {
        StoredNode::new(self.frame.style.member(id, value, 2)).map(Arc::new)
    }

    /// Like [`Self::write_node`], but what `node` already has keeps its text.
    pub fn rewrite_node(
        &self,
        node: &StoredNode,
        value: &Value,
    ) -> Result<Arc<StoredNode>, SyntaxError> {
        match node.has_repeated_key() {
            true => self.write_node(node.key(), value),
            false => {
                StoredNode::new(self.frame.style.rewritten(node.member(), value)).map(Arc::new)
            }
        }
    }

    /// Replaces the node with the same key where it stands, or adds this one at the end.
    pub fn put_node(&mut self, node: Arc<StoredNode>) {
        let end = || self.in_order.get_max().map_or(0, |(order, _)| *order) + ORDER_GAP;
        let order = self.placed(node.key()).map_or_else(end, |placed| placed.order);
        self.place(Placed { order, node });
    }

    /// Puts the node just ahead of `next`, or at the end if there is no such node.
    pub(crate) fn put_node_before(&mut self, node: Arc<StoredNode>, next: Option<Id>) {
        self.remove_node(node.key());
        let Some(next) = next.and_then(|next| self.placed(next)).map(|placed| placed.order) else {
            return self.put_node(node);
        };
        let previous = self.in_order.get_prev(&(next - 1)).map_or(0, |(order, _)| *order);
        // Where the gap is used up, each follower in the way moves along by one.
        let (mut order, mut moving) =
            (next - ((next - previous) / 2).min(MAX_INSERTION_STEP), Some(node));
        let mut is_first = true;
        while let Some(node) = moving {
            if is_first {
                self.by_id.insert(node.key().address(), Placed { order, node: node.clone() });
            }
            moving = self.in_order.insert(order, node);
            is_first = moving
                .as_ref()
                .and_then(|node| self.placed(node.key()))
                .is_some_and(|first| first.order == order);
            order += 1;
        }
    }

    /// Puts a removed node back ahead of `next`, or failing that about where it stood. It regains
    /// its old `order` if that still fits, so undoing many removals moves no other node.
    pub fn restore_node(&mut self, node: Arc<StoredNode>, order: Order, next: Option<Id>) {
        let follower = self.in_order.get_next(&order).map(|(_, node)| node.key());
        let next = next.filter(|next| self.placed(*next).is_some()).or(follower);
        match next == follower && !self.in_order.contains_key(&order) {
            true => self.place(Placed { order, node }),
            false => self.put_node_before(node, next),
        }
    }

    pub fn style(&self) -> &Style {
        &self.frame.style
    }

    pub fn remove_node(&mut self, id: Id) -> Option<Arc<StoredNode>> {
        let placed = self.by_id.remove(&id.address())?;
        self.in_order.remove(&placed.order)
    }

    /// For edits to the header and the stored edges.
    pub fn frame_mut(&mut self) -> &mut Frame {
        Arc::make_mut(&mut self.frame)
    }

    fn place(&mut self, placed: Placed) {
        self.in_order.insert(placed.order, placed.node.clone());
        self.by_id.insert(placed.node.key().address(), placed);
    }

    pub fn has_repeated_key(&self) -> bool {
        self.frame.has_repeated_key() || self.in_order.values().any(|node| node.has_repeated_key())
    }

    /// The same document, indented by two spaces. One with a repeated key is left as it is, since
    /// printing it anew would drop a value.
    pub fn reformatted(&self) -> Self {
        let pretty =
            |graph: &Self| axiom_schema::with_stack(|| serde_json::to_string_pretty(graph)).ok();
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
        self.frame.write(formatter, self.in_order.values().map(|node| node.member()))
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Graph({:?}, {} nodes)", self.id(), self.node_count())
    }
}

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
        axiom_schema::with_stack(|| {
            let mut map = serializer.serialize_map(None)?;
            for member in self.frame.members() {
                match member.key.as_str() {
                    "nodes" => map.serialize_entry("nodes", &Nodes(self))?,
                    "edges" => map.serialize_entry("edges", &Edges(&self.frame.edges))?,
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
