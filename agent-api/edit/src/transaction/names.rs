//! Which ids can be renamed, and which are free to be taken.

use std::sync::Arc;

use axiom_analysis::index::{Index, List};
use axiom_analysis::presenter::Presenter;
use axiom_analysis::references::{Name, Reference};
use axiom_analysis::rule::Wanted;
use axiom_analysis::walk::closure;
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Id, reserved};
use axiom_syntax::graph::StoredNode;

use super::error::OperationError;

/// The names that migrations and workflows give to their expressions.
const LOCALS: [&str; 3] =
    [reserved::MIGRATION_OLD, reserved::WORKFLOW_PRINCIPAL, reserved::WORKFLOW_EVENT];

pub fn check_renamable(name: Name, index: &Index) -> Result<(), OperationError> {
    let id = name.id;
    check_unreserved(id.as_str())?;
    if !name.is_declared && query_totalling(index, id).is_none() {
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

/// Refuses to respell a field or an enum's value in `changed` nodes that a migration evaluates. It
/// would then look for the new spelling in rows that still have the old one.
pub(super) fn check_unused_by_migrations(
    index: &Index,
    changed: impl Iterator<Item = Id>,
) -> Result<(), OperationError> {
    let is_definition = |id: &Id| index.node(*id).is_some_and(|it| it.as_expression().is_some());
    let users = |id| index.list(List::Mentioning(id));
    let mut places = Vec::new();
    for definition in closure(changed.filter(is_definition), |id| users(id).filter(is_definition)) {
        for user in index.nodes_on(List::Mentioning(definition)) {
            user.for_each_mention(|mention| {
                if user.as_migration().is_some() && mention.id == definition {
                    places.push(Reference::in_node(index.graph(), user.key(), &mention));
                }
            });
        }
    }
    let cause = "this would alter a named expression that a migration runs on older rows, so it \
                 has to be written out there";
    if places.is_empty() { Ok(()) } else { Err(OperationError::about(cause, places)) }
}

/// The first query with an aggregate whose `as` is this id, which need not be declared otherwise.
pub fn query_totalling(index: &Index, id: Id) -> Option<Id> {
    let has_total = |node: &&Arc<StoredNode>| {
        let mut aggregates = node.as_query().into_iter().flat_map(|query| &query.aggregate);
        aggregates.any(|aggregate| aggregate.r#as == Some(FieldId(id)))
    };
    index.nodes_on(List::Mentioning(id)).find(has_total).map(|node| node.key())
}

/// `wanted`, or that with the first number that makes it free and none of `avoided`.
pub fn unused_id(index: &Index, wanted: &str, avoided: &[Id]) -> Id {
    let (mut id, mut number) = (Id::new(wanted), 1);
    while avoided.contains(&id) || check_free(Name::new(index, id), index).is_err() {
        number += 1;
        id = Id::new(&format!("{wanted}_{number}"));
    }
    id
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
        id if reserved::contains(id) || LOCALS.contains(&id) => {
            Err(format!("`{id}` is reserved: the runtime goes by its spelling").into())
        }
        _ => Ok(()),
    }
}
