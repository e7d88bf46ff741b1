//! Every place where one id is written. References, renames and the editor all go by this.

use std::fmt;
use std::sync::Arc;

use axiom_schema::graph::Header;
use axiom_schema::json::pointer_step;
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Finding, Id, Mention, Role, reserved};
use serde::Serialize;

use crate::db::{Index, List};
use crate::graph::{Listed, PolicyId, StoredEdge, StoredNode, a_kind};
use crate::rule::{Presenter, Wanted};
use crate::syntax::{Tree, escaped};
use crate::transaction::OperationError;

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
    pub(crate) fn new(node_id: Id, mention: &Mention) -> Self {
        Self { node_id: Some(node_id), pointer: mention.path.to_string(), role: mention.role }
    }

    pub(crate) fn in_policy(listed: &Listed, mention: &Mention) -> Self {
        Self {
            node_id: None,
            pointer: format!("{}{}", listed.pointer(), mention.path),
            role: mention.role,
        }
    }

    /// The place of a finding. If no id is written there, the role is `node`.
    pub(crate) fn of_finding(index: &Index, finding: &Finding) -> Self {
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

    pub(crate) fn in_header(header: &Header, is_wanted: impl Fn(&Mention) -> bool) -> Vec<Self> {
        let mut found = Vec::new();
        Self::collect(header, None, "", is_wanted, &mut found);
        found
    }

    pub(crate) fn in_edges<'a>(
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

pub(crate) fn is_declaration(role: Role) -> bool {
    matches!(role, Role::Declaration | Role::Binder)
}

/// The first declaration whose rule has a scope with this id.
fn binding_policy(index: &Index, id: Id) -> Option<PolicyId> {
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
pub(crate) struct Name {
    pub id: Id,
    pub is_declared: bool,
    is_field: bool,
}

impl Name {
    pub(crate) fn new(index: &Index, id: Id) -> Self {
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
    pub(crate) fn is_meant(self, mention: &Mention) -> bool {
        mention.id == self.id
            && (mention.role != Role::RecordKey || self.is_field || !self.is_declared)
    }

    /// `text` with `to` for each mention of this name, if it has any. `mentions` walks the typed
    /// view of `text`.
    pub(crate) fn respelled(
        self,
        text: &str,
        to: Id,
        mentions: impl FnOnce(&mut dyn FnMut(Mention)),
    ) -> Option<String> {
        let tree = Tree::parse(text);
        let mut spans = Vec::new();
        mentions(&mut |mention| {
            let step = self.is_meant(&mention).then(|| tree.follow(&tree.root, mention.path));
            spans.extend(step.flatten().map(|step| step.part(mention.is_key).inside()));
        });
        spans.sort_by_key(|span| span.start);
        let (mut value, mut copied, to) = (String::new(), 0, escaped(to.as_str()));
        for span in &spans {
            value.extend([&text[copied..span.start], &to]);
            copied = span.end;
        }
        (!spans.is_empty()).then(|| value + &text[copied..])
    }

    /// The nodes that may declare or mention it, in document order.
    pub(crate) fn holders(self, index: &Index) -> Vec<Arc<StoredNode>> {
        let listed = [List::Declaring(self.id), List::Mentioning(self.id)]
            .into_iter()
            .flat_map(|list| index.list(list));
        let mut nodes: Vec<_> =
            listed.chain([self.id]).filter_map(|id| index.node(id)).cloned().collect();
        nodes.sort_by_key(|node| index.order(node.key()));
        nodes.dedup_by_key(|node| node.key());
        nodes
    }

    pub(crate) fn references(self, index: &Index) -> Vec<Reference> {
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
    pub(crate) fn description(self, index: &Index) -> Option<String> {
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

    pub(crate) fn check_renamable(self, index: &Index) -> Result<(), OperationError> {
        let id = self.id;
        check_unreserved(id.as_str())?;
        if !self.is_declared {
            let nearest = |wanted| Presenter::new(index).nearest(id, wanted);
            let suggestion = nearest(Wanted::Node).or_else(|| nearest(Wanted::Field));
            return Err(OperationError::suggesting(
                format!("no node, field or parameter has the id `{id}`"),
                suggestion,
            ));
        }
        // Mentions in policies that cannot be read would be left behind.
        index.graph().policies_page()?;
        let is_ambiguous = |node: &&Arc<StoredNode>| {
            node.has_repeated_key() || index.graph().frame().repeated_ids.contains(&node.key())
        };
        match self.holders(index).iter().find(is_ambiguous) {
            Some(node) => Err(format!(
                "`{}` is written twice, or has a key twice; mend that first",
                node.key()
            )
            .into()),
            None => Ok(()),
        }
    }

    /// An id that is only mentioned is taken too: renaming to it would join two things that could
    /// not be parted again.
    pub(crate) fn check_free(self, index: &Index) -> Result<(), OperationError> {
        let id = self.id;
        check_unreserved(id.as_str())?;
        if let Some(description) = self.description(index) {
            return Err(format!("the id `{id}` is taken by {description}").into());
        }
        match self.references(index).first() {
            Some(Reference { node_id: Some(node), pointer, .. }) => {
                Err(format!("the id `{id}` is taken: `{node}` mentions it at {pointer}").into())
            }
            Some(Reference { pointer, .. }) => {
                Err(format!("the id `{id}` is taken: {pointer} mentions it").into())
            }
            None => Ok(()),
        }
    }
}

pub(crate) fn check_unreserved(id: &str) -> Result<(), OperationError> {
    match id {
        "" => Err("an id cannot be empty".to_owned().into()),
        id if reserved::contains(id) => {
            Err(format!("`{id}` is reserved: the runtime goes by its spelling").into())
        }
        _ => Ok(()),
    }
}
