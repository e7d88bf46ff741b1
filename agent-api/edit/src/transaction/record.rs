//! What a transaction logs. Records share their nodes with the graphs, and keep their text, so
//! undoing is exact.

use std::sync::Arc;

use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::{Declaration, Member, Order, Splice, StoredEdge, StoredNode};

/// Where a node stands, or stood.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Place {
    /// The path of an included file. `None` is the document.
    pub file: Option<Id>,
    /// Its key in the graph's order, and the node that follows it in its file. `None` is the end.
    pub spot: Option<(Order, Option<Id>)>,
    /// Whether the document was the only file of nodes, so that its end was the end of them all.
    pub was_only_file: bool,
}

impl Place {
    pub(super) fn end_of(file: Option<Id>) -> Self {
        Self { file, spot: None, was_only_file: false }
    }
}

/// A field, by way of a version of its entity that declares it.
#[derive(Clone)]
pub(super) struct DeclaredField {
    pub entity: Arc<StoredNode>,
    pub id: FieldId,
}

/// One declaration added, changed or removed.
#[derive(Clone)]
pub(super) struct PolicyEdit {
    pub before: Option<Arc<Declaration>>,
    pub after: Option<Arc<Declaration>>,
    /// In the list of its key.
    pub position: usize,
    pub splice: Splice,
}

/// A `position` of `None` is the end.
#[derive(Clone)]
pub(super) enum Record {
    AddNode {
        node: Arc<StoredNode>,
        place: Place,
    },
    RemoveNode {
        node: Arc<StoredNode>,
        place: Place,
    },
    UpdateNode {
        before: Arc<StoredNode>,
        after: Arc<StoredNode>,
    },
    /// Changes nothing itself. It tells a reader of the history that the next `UpdateNode` adds
    /// this field.
    AddField(DeclaredField),
    /// Likewise, for a field that is removed.
    RemoveField(DeclaredField),
    /// Changes nothing itself. It tells that the records after it carry out this rename.
    Rename {
        from: Id,
        to: Id,
    },
    AddEdge {
        edge: Arc<StoredEdge>,
        position: Option<usize>,
    },
    /// The edge to add was there already.
    KeepEdge(Arc<StoredEdge>),
    RemoveEdge {
        edge: Arc<StoredEdge>,
        position: Option<usize>,
    },
    SetProperty {
        key: Id,
        before: Option<Member>,
        after: Option<Member>,
        position: Option<usize>,
    },
    EditPolicy(PolicyEdit),
    /// An included file without nodes.
    AddFile(Id),
    RemoveFile(Id),
}

impl Record {
    /// The record that undoes this one, if this one did anything.
    pub(super) fn inverse(&self) -> Option<Self> {
        Some(match self.clone() {
            Self::AddNode { node, place } => Self::RemoveNode { node, place },
            Self::RemoveNode { node, place } => Self::AddNode { node, place },
            Self::UpdateNode { before, after } if Arc::ptr_eq(&before, &after) => return None,
            Self::UpdateNode { before, after } => Self::UpdateNode { before: after, after: before },
            Self::AddField(field) => Self::RemoveField(field),
            Self::RemoveField(field) => Self::AddField(field),
            Self::Rename { from, to } => Self::Rename { from: to, to: from },
            Self::AddEdge { edge, position } => Self::RemoveEdge { edge, position },
            Self::KeepEdge(_) => return None,
            Self::AddFile(path) => Self::RemoveFile(path),
            Self::RemoveFile(path) => Self::AddFile(path),
            Self::RemoveEdge { edge, position } => Self::AddEdge { edge, position },
            Self::EditPolicy(PolicyEdit { before: Some(before), after: Some(after), .. })
                if before.text == after.text =>
            {
                return None;
            }
            Self::EditPolicy(PolicyEdit { before, after, position, splice }) => {
                Self::EditPolicy(PolicyEdit {
                    before: after,
                    after: before,
                    position,
                    splice: splice.inverse(),
                })
            }
            Self::SetProperty { before, after, .. }
                if before.as_ref().map(Member::value) == after.as_ref().map(Member::value) =>
            {
                return None;
            }
            Self::SetProperty { key, before, after, position } => {
                Self::SetProperty { key, before: after, after: before, position }
            }
        })
    }
}
