//! The differences between two graphs, each at its leaf.

use std::sync::Arc;

use axiom_schema::shape::{Path, ShapeErrorKind};
use axiom_schema::{FileId, Id, with_stack};
use axiom_syntax::equality::is_same;
use axiom_syntax::graph::{DeclarationChange, Graph, Listed, NodeChange, Placed};
use axiom_syntax::{compact, exact};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::align::{Aligner, displaced, is_same_kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "DifferenceKind")]
pub enum ChangeKind {
    Added,
    Removed,
    Changed,
}

/// One value that differs.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Difference")]
#[non_exhaustive]
pub struct Change {
    /// Null in the header, the stored edges and the policies.
    pub node_id: Option<Id>,
    pub kind: ChangeKind,
    /// The file that holds the value, by its path from the document's folder.
    pub file: FileId,
    /// From the node, or without one from the root of the file. Both lead into the old graph if the
    /// value was removed, and otherwise into the new.
    pub pointer: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

impl Change {
    /// A value of a change on one line, for people: JSON, with compact text for expressions,
    /// locations and types.
    pub fn show(value: &Value) -> String {
        with_stack(|| compact::readable(value))
    }
}

pub(super) fn all(old: &Graph, new: &Graph, nodes: &[NodeChange]) -> Vec<Change> {
    let files = [old, new].map(|graph| graph.frame().document_file);
    let mut walk = Walk { node_id: None, files, aligner: Aligner::default(), changes: Vec::new() };
    if !Arc::ptr_eq(old.frame(), new.frame()) {
        let [before, after] = [old, new].map(|graph| {
            let mut frame = graph.frame().to_exact_value();
            // Which file holds a node is layout. What an edit of `include` does shows in the nodes.
            frame.as_object_mut().map(|members| members.shift_remove("include"));
            frame
        });
        walk.value(&Path::Root, &Path::Root, Some(&before), Some(&after));
    }
    for &NodeChange { id, before, after } in nodes {
        walk.node_id = Some(id);
        walk.files = [old, new].map(|graph| graph.file_of(id));
        if before.is_some() && after.is_some() {
            walk.aligner = Aligner::for_node(new, id);
        }
        let [before, after] = [before, after]
            .map(|placed| placed.map(|Placed { node, .. }| node.member().to_exact_value()));
        walk.value(&Path::Root, &Path::Root, before.as_ref(), after.as_ref());
    }
    if !old.shares_policies_with(new) {
        (walk.node_id, walk.aligner) = (None, Aligner::default());
        walk.files = [old, new].map(|graph| graph.frame().policies_file);
        walk.policies(old, new);
    }
    walk.changes
}

struct Walk {
    node_id: Option<Id>,
    /// In the old graph and in the new.
    files: [FileId; 2],
    aligner: Aligner,
    changes: Vec<Change>,
}

impl Walk {
    /// The order of declarations means nothing, so each is compared with the one that has its key
    /// and target.
    fn policies(&mut self, old: &Graph, new: &Graph) {
        let whole = || [String::new(), String::new()];
        let is_broken = |graph: &Graph| {
            graph.policy_file().is_some_and(|file| {
                file.unreadable.is_some()
                    || file.shape_errors.iter().any(|it| it.kind != ShapeErrorKind::MisspeltKey)
            })
        };
        if is_broken(old) || is_broken(new) {
            return self
                .below(whole(), [old, new].map(|graph| graph.policies_text().map(Value::from)));
        }
        let others =
            [old, new].map(|graph| graph.policy_file().map(|file| file.other_members.clone()));
        self.below(whole(), others.map(|members| Some(members.unwrap_or_default().into())));
        for DeclarationChange { before, after, .. } in old.policy_changes_to(new) {
            let pointers =
                [before, after].map(|listed| listed.map(Listed::pointer).unwrap_or_default());
            self.below(
                pointers,
                [before, after].map(|listed| Some(exact::parse(&listed?.declaration.text))),
            );
        }
    }

    /// Compares two values, each of which stands at a pointer of its own.
    fn below(&mut self, [old_at, new_at]: [String; 2], [before, after]: [Option<Value>; 2]) {
        let earlier = self.changes.len();
        if before != after {
            self.value(&Path::Root, &Path::Root, before.as_ref(), after.as_ref());
        }
        for change in &mut self.changes[earlier..] {
            change
                .pointer
                .insert_str(0, if change.kind == ChangeKind::Removed { &old_at } else { &new_at });
        }
    }

    fn value(
        &mut self,
        old_at: &Path,
        new_at: &Path,
        before: Option<&Value>,
        after: Option<&Value>,
    ) {
        let (kind, at) = match before.zip(after) {
            Some((one @ Value::Object(old), other @ Value::Object(new)))
                if is_same_kind(one, other) =>
            {
                for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                    self.value(&old_at.key(key), &new_at.key(key), old.get(key), new.get(key));
                }
                return;
            }
            Some((old, new)) if is_same(old, new) => return,
            Some((Value::Array(old), Value::Array(new))) => {
                return self.items(old_at, new_at, old, new);
            }
            Some(_) => (ChangeKind::Changed, new_at),
            None if after.is_some() => (ChangeKind::Added, new_at),
            None => (ChangeKind::Removed, old_at),
        };
        let (before, after) = (before.map(exact::reported), after.map(exact::reported));
        self.changes.push(Change {
            node_id: self.node_id,
            file: self.files[usize::from(kind != ChangeKind::Removed)],
            kind,
            pointer: at.to_string(),
            before,
            after,
        });
    }

    /// A moved item is removed in one place and added in another.
    fn items(&mut self, old_at: &Path, new_at: &Path, old: &[Value], new: &[Value]) {
        let origins = self.aligner.origins(old, new);
        let mut stays = vec![false; old.len()];
        let found: Vec<_> = origins.iter().flatten().copied().collect();
        for from in &found {
            stays[*from] = true;
        }
        let in_order: Vec<_> = (0..old.len()).filter(|from| stays[*from]).collect();
        for from in displaced(&in_order, &found) {
            stays[from] = false;
        }

        for from in (0..old.len()).filter(|from| !stays[*from]) {
            self.value(&old_at.index(from), new_at, Some(&old[from]), None);
        }
        for (to, origin) in origins.into_iter().enumerate() {
            let from = origin.filter(|from| stays[*from]);
            self.value(
                &old_at.index(from.unwrap_or(to)),
                &new_at.index(to),
                from.map(|at| &old[at]),
                Some(&new[to]),
            );
        }
    }
}
