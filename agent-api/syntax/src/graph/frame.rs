//! All of a document but its nodes: the header, the stored edges, and the text around them.

use std::fmt;
use std::sync::Arc;

use axiom_schema::Id;
use axiom_schema::graph::{Edge, Header};
use axiom_schema::json::SyntaxError;
use axiom_schema::shape::{self, ShapeError, ShapeErrorKind};
use serde_json::Value;

use super::layout::{Closing, Member, Style};
use super::node::Stored;

pub type StoredEdge = Stored<Edge>;

#[derive(Clone)]
pub struct Frame {
    pub header: Arc<Header>,
    pub header_errors: Vec<ShapeError>,
    /// Only edges that were written by hand; derived ones are dropped on load.
    pub edges: Vec<Arc<StoredEdge>>,
    /// One entry for each key of `nodes` that repeats an earlier one.
    pub repeated_ids: Vec<Id>,
    pub(super) style: Style,
    /// The top-level members. Those for `nodes` and `edges` are hollow.
    pub(super) members: Vec<Member>,
    /// The BOM and whitespace before the opening brace.
    pub(super) opening: String,
    /// From the end of the last member to the end of the file.
    pub(super) ending: String,
    pub(super) nodes_closing: Closing,
    pub(super) edges_closing: Closing,
}

pub fn is_hollow(key: &str) -> bool {
    matches!(key, "nodes" | "edges")
}

pub(super) fn decode_header(members: &[Member]) -> Result<(Header, Vec<ShapeError>), SyntaxError> {
    let texts: Vec<_> =
        members.iter().filter(|member| !is_hollow(member.key.as_str())).map(Member::text).collect();
    shape::decode(&format!("{{{}}}", texts.join(",")))
}

impl Frame {
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// Each top-level member with this key, and its position. There is more than one only in a
    /// broken file.
    pub fn properties(&self, key: Id) -> impl Iterator<Item = (usize, &Member)> {
        self.members.iter().enumerate().filter(move |(_, member)| member.key == key)
    }

    /// A top-level value other than `nodes` and `edges`, as it is written.
    pub fn property(&self, key: &str) -> Option<Value> {
        self.members
            .iter()
            .rfind(|member| member.key.as_str() == key && !is_hollow(key))
            .map(Member::to_value)
    }

    /// The document without its `nodes`, with every digit of its numbers.
    pub fn to_exact_value(&self) -> Value {
        let edges = || {
            self.edges
                .iter()
                .map(|edge| (edge.key().as_str(), edge.member().to_exact_value()))
                .collect()
        };
        let members = self.members.iter().filter_map(|member| match member.key.as_str() {
            "nodes" => None,
            "edges" => Some(("edges", edges())),
            key => Some((key, member.to_exact_value())),
        });
        members.collect()
    }

    /// Sets or removes a top-level member other than `nodes` and `edges`. Fails only if it nests
    /// too deep.
    pub fn put_property(
        &mut self,
        key: Id,
        member: Option<Member>,
        position: usize,
    ) -> Result<(), SyntaxError> {
        assert!(!is_hollow(key.as_str()), "`{key}` is not a property");
        let mut members = self.members.clone();
        members.retain(|member| member.key != key);
        if let Some(member) = member {
            members.insert(position.min(members.len()), member);
        }
        let (header, shape_errors) = decode_header(&members)?;
        (self.header, self.header_errors, self.members) = (Arc::new(header), shape_errors, members);
        Ok(())
    }

    /// An edge written in this document's form. Fails only if it nests too deep.
    pub fn write_edge(&self, id: Id, value: &Value) -> Result<Arc<StoredEdge>, SyntaxError> {
        StoredEdge::new(self.style.member(id, value, 2)).map(Arc::new)
    }

    /// The key of each stored edge that repeats an earlier one.
    pub fn repeated_edge_ids(&self) -> impl Iterator<Item = Id> {
        let mut seen = rustc_hash::FxHashSet::default();
        self.edges.iter().map(|edge| edge.key()).filter(move |key| !seen.insert(*key))
    }

    pub(super) fn has_repeated_key(&self) -> bool {
        !self.repeated_ids.is_empty()
            || self.header_errors.iter().any(|error| error.kind == ShapeErrorKind::DuplicateKey)
            || self.edges.iter().any(|edge| edge.has_repeated_key())
            || self.repeated_edge_ids().next().is_some()
    }

    pub(super) fn write<'a>(
        &self,
        out: &mut fmt::Formatter,
        mut nodes: impl Iterator<Item = &'a Member>,
    ) -> fmt::Result {
        out.write_str(&self.opening)?;
        for (index, member) in self.members.iter().enumerate() {
            let (before, after) = member.surroundings();
            write!(out, "{}{before}", if index == 0 { '{' } else { ',' })?;
            match member.key.as_str() {
                "nodes" => self.nodes_closing.write_object(out, &mut nodes)?,
                "edges" => self
                    .edges_closing
                    .write_object(out, self.edges.iter().map(|edge| edge.member()))?,
                _ => out.write_str(member.value())?,
            }
            out.write_str(after)?;
        }
        out.write_str(&self.ending)
    }
}
