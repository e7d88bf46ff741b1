//! All of an application but its nodes and its policies: the header, the stored edges, the list of
//! included files, and the text around the nodes.

use std::fmt;
use std::sync::Arc;

use axiom_schema::graph::{Edge, Header};
use axiom_schema::json::SyntaxError;
use axiom_schema::shape::{self, ShapeError, ShapeErrorKind};
use axiom_schema::{FileId, Id};
use rustc_hash::FxHashSet;
use serde_json::Value;

use super::layout::{Closing, Member};
use super::node::Stored;
use super::order::Rank;
use super::shell::{Shell, is_hollow};
use crate::include::Includes;

pub type StoredEdge = Stored<Edge>;

#[derive(Clone)]
pub struct Frame {
    pub header: Arc<Header>,
    pub header_errors: Vec<ShapeError>,
    /// Only edges that were written by hand; derived ones are dropped on load.
    pub edges: Vec<Arc<StoredEdge>>,
    /// Each key of `nodes` that repeats an earlier one, in any file.
    pub repeats: Vec<Repeat>,
    /// The header's `include`, ready to match.
    pub includes: Arc<Includes>,
    /// In the order of their nodes.
    pub included: Arc<[IncludedFile]>,
    /// The files that a glob matches and that were not read.
    pub skipped: Vec<SkippedFile>,
    pub document_file: FileId,
    /// What the policies are called, whether or not there are any.
    pub policies_file: FileId,
    pub(super) shell: Arc<Shell>,
    pub(super) edges_closing: Closing,
}

#[derive(Clone, Copy)]
pub struct Repeat {
    pub id: Id,
    pub file: FileId,
    /// Where the node that counts is.
    pub first_file: FileId,
}

#[derive(Clone)]
pub struct IncludedFile {
    pub path: Id,
    pub shell: Arc<Shell>,
    pub(super) rank: Rank,
}

/// A file that must not be read, such as a link that leads out of the document's folder.
#[derive(Clone, Debug, PartialEq)]
pub struct SkippedFile {
    pub path: Id,
    /// The rest of a sentence that starts with the path.
    pub cause: String,
}

fn decode_header(members: &[Member]) -> Result<(Header, Vec<ShapeError>), SyntaxError> {
    let properties = members.iter().filter(|member| !is_hollow(member.key.as_str()));
    let texts: Vec<_> = properties.map(Member::text).collect();
    shape::decode(&format!("{{{}}}", texts.join(",")))
}

impl Frame {
    pub(super) fn new(
        shell: Shell,
        edges: Vec<Arc<StoredEdge>>,
        edges_closing: Closing,
    ) -> Result<Self, SyntaxError> {
        let (header, header_errors) = decode_header(&shell.members)?;
        Ok(Self {
            includes: Arc::new(Includes::new(&header.include)),
            header: Arc::new(header),
            header_errors,
            edges,
            repeats: Vec::new(),
            included: Arc::default(),
            skipped: Vec::new(),
            document_file: FileId::unnamed_document(),
            policies_file: FileId::unnamed_policies(),
            shell: Arc::new(shell),
            edges_closing,
        })
    }

    pub fn members(&self) -> &[Member] {
        &self.shell.members
    }

    /// Whether two nodes have this id. An edit could not say which of them it means.
    pub fn is_repeated(&self, id: Id) -> bool {
        self.repeats.iter().any(|repeat| repeat.id == id)
    }

    pub fn included_file(&self, path: Id) -> Option<&IncludedFile> {
        self.included.iter().find(|file| file.path == path)
    }

    /// The included file with this rank. `None` for the document.
    pub(super) fn path_at(&self, rank: Rank) -> Option<Id> {
        let at = self.included.binary_search_by_key(&rank, |file| file.rank).ok()?;
        Some(self.included[at].path)
    }

    /// The file at an included path, or without one the document.
    pub fn file(&self, included: Option<Id>) -> FileId {
        included.map_or(self.document_file, FileId::Nodes)
    }

    /// Each top-level member with this key, and its position. There is more than one only in a
    /// broken file.
    pub fn properties(&self, key: Id) -> impl Iterator<Item = (usize, &Member)> {
        self.members().iter().enumerate().filter(move |(_, member)| member.key == key)
    }

    /// A top-level value other than `nodes` and `edges`, as it is written.
    pub fn property(&self, key: &str) -> Option<Value> {
        self.members()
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
        let members = self.members().iter().filter_map(|member| match member.key.as_str() {
            "nodes" => None,
            "edges" => Some(("edges", edges())),
            key => Some((key, member.to_exact_value())),
        });
        members.collect()
    }

    /// An edge written in this document's form. Fails only if it nests too deep.
    pub fn write_edge(&self, id: Id, value: &Value) -> Result<Arc<StoredEdge>, SyntaxError> {
        StoredEdge::new(self.shell.style.member(id, value, 2)).map(Arc::new)
    }

    /// The key of each stored edge that repeats an earlier one.
    pub fn repeated_edge_ids(&self) -> impl Iterator<Item = Id> {
        let mut seen = FxHashSet::default();
        self.edges.iter().map(|edge| edge.key()).filter(move |key| !seen.insert(*key))
    }

    /// Sets or removes a top-level member other than `nodes` and `edges`. Fails only if it nests
    /// too deep. The included files stay as they are, whatever becomes of `include`.
    pub fn put_property(
        &mut self,
        key: Id,
        member: Option<Member>,
        position: usize,
    ) -> Result<(), SyntaxError> {
        assert!(!is_hollow(key.as_str()), "`{key}` is not a property");
        let mut members = self.members().to_vec();
        members.retain(|member| member.key != key);
        if let Some(member) = member {
            members.insert(position.min(members.len()), member);
        }
        let (header, errors) = decode_header(&members)?;
        if header.include != self.header.include {
            self.includes = Arc::new(Includes::new(&header.include));
        }
        (self.header, self.header_errors) = (Arc::new(header), errors);
        Arc::make_mut(&mut self.shell).members = members;
        Ok(())
    }

    pub(super) fn has_repeated_key(&self) -> bool {
        !self.repeats.is_empty()
            || self.header_errors.iter().any(|error| error.kind == ShapeErrorKind::DuplicateKey)
            || self.edges.iter().any(|edge| edge.has_repeated_key())
            || self.repeated_edge_ids().next().is_some()
    }

    /// Whether the two documents are sure to have the same text around their nodes.
    pub(super) fn shares_document_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shell, &other.shell)
            && self.edges.iter().map(Arc::as_ptr).eq(other.edges.iter().map(Arc::as_ptr))
    }

    pub(super) fn write_edges(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.edges_closing.write_object(out, self.edges.iter().map(|edge| edge.member()))
    }
}
