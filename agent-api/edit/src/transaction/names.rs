//! Which ids can be renamed, and which are free to be taken.

use std::sync::Arc;

use axiom_analysis::index::Index;
use axiom_analysis::presenter::Presenter;
use axiom_analysis::references::{Name, Reference};
use axiom_analysis::rule::Wanted;
use axiom_schema::reserved;
use axiom_syntax::graph::StoredNode;

use super::error::OperationError;

pub fn check_renamable(name: Name, index: &Index) -> Result<(), OperationError> {
    let id = name.id;
    check_unreserved(id.as_str())?;
    if !name.is_declared {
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
        node.has_repeated_key() || index.graph().frame().is_repeated(node.key())
    };
    match name.holders(index).iter().find(is_ambiguous) {
        Some(node) => {
            Err(format!("`{}` is written twice, or has a key twice; mend that first", node.key())
                .into())
        }
        None => Ok(()),
    }
}

/// An id that is only mentioned is taken too: renaming to it would join two things that could
/// not be parted again.
pub fn check_free(name: Name, index: &Index) -> Result<(), OperationError> {
    let id = name.id;
    check_unreserved(id.as_str())?;
    if let Some(description) = name.description(index) {
        return Err(format!("the id `{id}` is taken by {description}").into());
    }
    match name.references(index).first() {
        Some(Reference { node_id: Some(node), pointer, .. }) => {
            Err(format!("the id `{id}` is taken: `{node}` mentions it at {pointer}").into())
        }
        Some(place) => Err(format!("the id `{id}` is taken: {place} mentions it").into()),
        None => Ok(()),
    }
}

pub fn check_unreserved(id: &str) -> Result<(), OperationError> {
    match id {
        "" => Err("an id cannot be empty".to_owned().into()),
        id if reserved::contains(id) => {
            Err(format!("`{id}` is reserved: the runtime goes by its spelling").into())
        }
        _ => Ok(()),
    }
}
