//! Every place where one id is written. References, renames and the editor all go by this.

use std::fmt;
use std::sync::Arc;

use axiom_schema::json::pointer_step;
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, FileId, Finding, Id, Mention, Role};
use axiom_syntax::graph::{DeclarationId, Graph, Listed, StoredEdge, StoredNode, a_kind};
use serde::Serialize;

use crate::index::{Index, List};

/// A mention of an id, other than its declaration.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Reference {
    /// Null in the header, the stored edges and the policies.
    pub node_id: Option<Id>,
    /// The file that it lies in, by its path from the document's folder.
    pub file: FileId,
    /// From the node, or without one from the root of the file.
    pub pointer: String,
    pub role: Role,
}

impl Reference {
    pub fn in_node(graph: &Graph, id: Id, mention: &Mention) -> Self {
        Self { node_id: Some(id), ..Self::below(graph.file_of(id), "", mention) }
    }

    /// A part of a node where no id is written.
    pub fn at(graph: &Graph, id: Id, pointer: &str) -> Self {
        let (file, pointer) = (graph.file_of(id), pointer.to_owned());
        Self { node_id: Some(id), file, pointer, role: Role::Node }
    }

    pub fn in_policy(graph: &Graph, listed: &Listed, mention: &Mention) -> Self {
        Self::below(graph.frame().policies_file, &listed.pointer(), mention)
    }

    fn below(file: FileId, prefix: &str, mention: &Mention) -> Self {
        Self {
            node_id: None,
            file,
            pointer: format!("{prefix}{}", mention.path),
            role: mention.role,
        }
    }

    /// The place of a finding. If no id is written there, the role is `node`.
    pub fn of_finding(index: &Index, finding: &Finding) -> Self {
        let Finding { node_id, file, pointer, .. } = finding;
        let mut reference =
            Self { node_id: None, file: *file, pointer: pointer.clone(), role: Role::Node };
        let inside = |id: Id| pointer.strip_prefix(&format!("/nodes{}", pointer_step(id.as_str())));
        if let Some((node, pointer)) = node_id.and_then(|id| index.node(id).zip(inside(id))) {
            (reference.node_id, reference.pointer) = (*node_id, pointer.to_owned());
            node.for_each_mention(|mention| {
                if mention.path.to_string() == pointer {
                    reference.role = mention.role;
                }
            });
        }
        reference
    }

    pub fn in_header(graph: &Graph, is_wanted: impl Fn(&Mention) -> bool) -> Vec<Self> {
        let mut found = Vec::new();
        graph.header().for_each_mention(|mention| {
            if is_wanted(&mention) {
                found.push(Self::below(graph.frame().document_file, "", &mention));
            }
        });
        found
    }

    pub fn in_edges<'a>(
        graph: &Graph,
        edges: impl IntoIterator<Item = &'a Arc<StoredEdge>>,
        is_wanted: impl Fn(&Mention) -> bool,
    ) -> Vec<Self> {
        let mut found = Vec::new();
        for edge in edges {
            let prefix = format!("/edges{}", pointer_step(edge.key().as_str()));
            edge.for_each_mention(|mention| {
                if is_wanted(&mention) {
                    found.push(Self::below(graph.frame().document_file, &prefix, &mention));
                }
            });
        }
        found
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (self.node_id, self.pointer.as_str()) {
            (Some(id), "") => write!(formatter, "`{id}`"),
            (Some(id), pointer) => write!(formatter, "`{id}` at {}", self.file.place(pointer)),
            (None, pointer) => formatter.write_str(&self.file.place(pointer)),
        }
    }
}

/// The first declaration whose rule has a scope with this id.
fn binding_policy(index: &Index, id: Id) -> Option<DeclarationId> {
    index.declarations_mentioning(id).find_map(|(policy, listed)| {
        let mut binds = false;
        listed
            .declaration
            .policy
            .for_each_mention(|mention| binds |= mention.id == id && mention.role == Role::Binder);
        binds.then_some(policy)
    })
}

/// An id in one graph.
#[derive(Clone, Copy)]
pub struct Name {
    pub id: Id,
    pub is_declared: bool,
    is_field: bool,
}

impl Name {
    pub fn new(index: &Index, id: Id) -> Self {
        let is_declared = index.node(id).is_some()
            || index.list(List::Declaring(id)).len() > 0
            || binding_policy(index, id).is_some();
        Self {
            id,
            is_declared,
            is_field: index.list(List::EntitiesDeclaring(FieldId(id))).len() > 0,
        }
    }

    /// The key of a record can only mean a field, even if something else has that id.
    pub fn is_meant(self, mention: &Mention) -> bool {
        mention.id == self.id
            && (mention.role != Role::RecordKey || self.is_field || !self.is_declared)
    }

    /// The nodes that may declare or mention it, in document order.
    pub fn holders(self, index: &Index) -> Vec<Arc<StoredNode>> {
        let listed = [List::Declaring(self.id), List::Mentioning(self.id)]
            .into_iter()
            .flat_map(|list| index.list(list));
        let mut nodes: Vec<_> =
            listed.chain([self.id]).filter_map(|id| index.node(id)).cloned().collect();
        nodes.sort_by_key(|node| index.order(node.key()));
        nodes.dedup_by_key(|node| node.key());
        nodes
    }

    pub fn references(self, index: &Index) -> Vec<Reference> {
        let is_reference =
            |mention: &Mention| self.is_meant(mention) && !mention.role.is_declaration();
        let graph = index.graph();
        let mut found = Reference::in_header(graph, is_reference);
        for node in self.holders(index) {
            node.for_each_mention(|mention| {
                if is_reference(&mention) {
                    found.push(Reference::in_node(graph, node.key(), &mention));
                }
            });
        }
        let edges = index.stored_edges_mentioning(self.id);
        found.extend(Reference::in_edges(graph, edges, is_reference));
        for (_, listed) in index.declarations_mentioning(self.id) {
            listed.declaration.policy.for_each_mention(|mention| {
                if is_reference(&mention) {
                    found.push(Reference::in_policy(graph, listed, &mention));
                }
            });
        }
        found
    }

    /// What declares it, as in "a field of `entity_order`".
    pub fn description(self, index: &Index) -> Option<String> {
        if let Some(node) = index.node(self.id) {
            return Some(a_kind(node.kind()));
        }
        let Some(owner) = index.nodes_on(List::Declaring(self.id)).next() else {
            return binding_policy(index, self.id).map(|policy| format!("a scope of {policy}"));
        };
        let is_parameter = owner.parameters().iter().any(|parameter| parameter.id == self.id);
        let workflow = owner.as_workflow();
        let sort = if self.is_field {
            "field"
        } else if is_parameter {
            "parameter"
        } else if workflow.is_some_and(|it| it.step(self.id).is_some()) {
            "step"
        } else if workflow.is_some_and(|it| it.bindings.iter().any(|it| it.id == self.id)) {
            "binding"
        } else {
            "scope"
        };
        Some(format!("a {sort} of `{}`", owner.key()))
    }
}
