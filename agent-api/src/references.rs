//! Every place where one id is written. References, renames and the editor all go by this.

use std::sync::Arc;

use axiom_schema::json::pointer_step;
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Id, Mention, Role, reserved};
use serde::Serialize;

use crate::db::{Index, List};
use crate::graph::{StoredNode, a_kind};
use crate::rule::{Presenter, Wanted};
use crate::transaction::Objection;

/// A mention of an id, other than its declaration.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Reference {
    /// None in the header and the stored edges.
    pub node_id: Option<Id>,
    /// From the node, or without one from the document.
    pub pointer: String,
    pub role: Role,
}

pub(crate) fn is_declaration(role: Role) -> bool {
    matches!(role, Role::Declaration | Role::Binder)
}

/// An id in one graph.
#[derive(Clone, Copy)]
pub(crate) struct Name {
    pub id: Id,
    pub is_declared: bool,
    is_field: bool,
}

impl Name {
    pub fn new(index: &Index, id: Id) -> Self {
        let is_declared = index.node(id).is_some() || index.list(List::Declaring(id)).len() > 0;
        Self { id, is_declared, is_field: index.list(List::EntitiesDeclaring(FieldId(id))).len() > 0 }
    }

    /// The key of a record can only mean a field, even if something else has that id.
    pub fn is_meant(self, mention: &Mention) -> bool {
        mention.id == self.id && (mention.role != Role::RecordKey || self.is_field || !self.is_declared)
    }

    /// The nodes that may declare or mention it, in document order.
    pub fn holders(self, index: &Index) -> Vec<Arc<StoredNode>> {
        let listed =
            [List::Declaring(self.id), List::Mentioning(self.id)].into_iter().flat_map(|list| index.list(list));
        let mut nodes: Vec<_> = listed.chain([self.id]).filter_map(|id| index.node(id)).cloned().collect();
        nodes.sort_by_key(|node| index.order(node.key()));
        nodes.dedup_by_key(|node| node.key());
        nodes
    }

    pub fn references(self, index: &Index) -> Vec<Reference> {
        let (mut found, frame) = (Vec::new(), index.graph().frame());
        self.add_references(&*frame.header, None, "", &mut found);
        for node in self.holders(index) {
            self.add_references(&**node, Some(node.key()), "", &mut found);
        }
        for edge in index.stored_edges_mentioning(self.id) {
            self.add_references(&***edge, None, &format!("/edges{}", pointer_step(edge.key().as_str())), &mut found);
        }
        found
    }

    fn add_references(self, part: &impl Shape, node_id: Option<Id>, prefix: &str, found: &mut Vec<Reference>) {
        part.for_each_mention(|mention| {
            if self.is_meant(&mention) && !is_declaration(mention.role) {
                found.push(Reference { node_id, pointer: format!("{prefix}{}", mention.path), role: mention.role });
            }
        });
    }

    /// What declares it, as in "a field of `entity_order`".
    pub fn description(self, index: &Index) -> Option<String> {
        if let Some(node) = index.node(self.id) {
            return Some(a_kind(node.kind()));
        }
        let owner = index.nodes_on(List::Declaring(self.id)).next()?;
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

    pub fn check_renamable(self, index: &Index) -> Result<(), Objection> {
        let id = self.id;
        check_unreserved(id.as_str())?;
        if !self.is_declared {
            let nearest = |wanted| Presenter::new(index).nearest(id, wanted);
            let suggestion = nearest(Wanted::Node).or_else(|| nearest(Wanted::Field));
            return Err(Objection { reason: format!("no node, field or parameter has the id `{id}`"), suggestion });
        }
        let is_ambiguous = |node: &&Arc<StoredNode>| {
            node.has_repeated_key() || index.graph().frame().repeated_ids.contains(&node.key())
        };
        match self.holders(index).iter().find(is_ambiguous) {
            Some(node) => Err(format!("`{}` is written twice, or has a key twice; mend that first", node.key()).into()),
            None => Ok(()),
        }
    }

    /// An id that is only mentioned is taken too: renaming to it would join two things that could not be parted again.
    pub fn check_free(self, index: &Index) -> Result<(), Objection> {
        let id = self.id;
        check_unreserved(id.as_str())?;
        if let Some(description) = self.description(index) {
            return Err(format!("the id `{id}` is taken by {description}").into());
        }
        match self.references(index).first() {
            Some(Reference { node_id: Some(node), pointer, .. }) => {
                Err(format!("the id `{id}` is taken: `{node}` mentions it at {pointer}").into())
            }
            Some(Reference { pointer, .. }) => Err(format!("the id `{id}` is taken: {pointer} mentions it").into()),
            None => Ok(()),
        }
    }
}

pub(crate) fn check_unreserved(id: &str) -> Result<(), Objection> {
    match id {
        "" => Err("an id cannot be empty".to_owned().into()),
        id if reserved::contains(id) => Err(format!("`{id}` is reserved: the runtime goes by its spelling").into()),
        _ => Ok(()),
    }
}
