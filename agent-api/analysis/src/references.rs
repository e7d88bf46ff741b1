//! Every place where one id is written. References, renames and the editor all go by this.

use std::fmt;
use std::sync::Arc;

use axiom_schema::graph::Header;
use axiom_schema::json::pointer_step;
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Finding, Id, Mention, Role};
use axiom_syntax::graph::{DeclarationId, Listed, StoredEdge, StoredNode, a_kind};
use serde::Serialize;

use crate::db::{Index, List};

/// A mention of an id, other than its declaration.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Reference {
    /// None in the header, the stored edges and the policies.
    pub node_id: Option<Id>,
    /// From the node, or without one from the document. In the policies it starts with `policies#`.
    pub pointer: String,
    pub role: Role,
}

impl Reference {
    pub fn new(node_id: Id, mention: &Mention) -> Self {
        Self { node_id: Some(node_id), pointer: mention.path.to_string(), role: mention.role }
    }

    pub fn in_policy(listed: &Listed, mention: &Mention) -> Self {
        Self {
            node_id: None,
            pointer: format!("{}{}", listed.pointer(), mention.path),
            role: mention.role,
        }
    }

    /// The place of a finding. If no id is written there, the role is `node`.
    pub fn of_finding(index: &Index, finding: &Finding) -> Self {
        let inside =
            |id: Id| finding.pointer.strip_prefix(&format!("/nodes{}", pointer_step(id.as_str())));
        let Some((node, pointer)) = finding.node_id.and_then(|id| index.node(id).zip(inside(id)))
        else {
            return Self { node_id: None, pointer: finding.pointer.clone(), role: Role::Node };
        };
        let mut found = Vec::new();
        Self::collect(
            &***node,
            Some(node.key()),
            "",
            |mention| mention.path.to_string() == pointer,
            &mut found,
        );
        found.pop().unwrap_or_else(|| Self {
            node_id: Some(node.key()),
            pointer: pointer.to_owned(),
            role: Role::Node,
        })
    }

    pub fn in_header(header: &Header, is_wanted: impl Fn(&Mention) -> bool) -> Vec<Self> {
        let mut found = Vec::new();
        Self::collect(header, None, "", is_wanted, &mut found);
        found
    }

    pub fn in_edges<'a>(
        edges: impl IntoIterator<Item = &'a Arc<StoredEdge>>,
        is_wanted: impl Fn(&Mention) -> bool,
    ) -> Vec<Self> {
        let mut found = Vec::new();
        for edge in edges {
            let prefix = format!("/edges{}", pointer_step(edge.key().as_str()));
            Self::collect(&***edge, None, &prefix, &is_wanted, &mut found);
        }
        found
    }

    fn collect(
        part: &impl Shape,
        node_id: Option<Id>,
        prefix: &str,
        is_wanted: impl Fn(&Mention) -> bool,
        found: &mut Vec<Self>,
    ) {
        part.for_each_mention(|mention| {
            if is_wanted(&mention) {
                found.push(Self {
                    node_id,
                    pointer: format!("{prefix}{}", mention.path),
                    role: mention.role,
                });
            }
        });
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (self.node_id, self.pointer.as_str()) {
            (Some(id), "") => write!(formatter, "`{id}`"),
            (Some(id), pointer) => write!(formatter, "`{id}` at {pointer}"),
            (None, pointer) => formatter.write_str(pointer),
        }
    }
}

pub fn is_declaration(role: Role) -> bool {
    matches!(role, Role::Declaration | Role::Binder)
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
            |mention: &Mention| self.is_meant(mention) && !is_declaration(mention.role);
        let frame = index.graph().frame();
        let mut found = Reference::in_header(&frame.header, is_reference);
        for node in self.holders(index) {
            Reference::collect(&**node, Some(node.key()), "", is_reference, &mut found);
        }
        found.extend(Reference::in_edges(index.stored_edges_mentioning(self.id), is_reference));
        for (_, listed) in index.declarations_mentioning(self.id) {
            listed.declaration.policy.for_each_mention(|mention| {
                found
                    .extend(is_reference(&mention).then(|| Reference::in_policy(listed, &mention)));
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
        let sort = if self.is_field {
            "field"
        } else if is_parameter {
            "parameter"
        } else {
            "scope"
        };
        Some(format!("a {sort} of `{}`", owner.key()))
    }
}
