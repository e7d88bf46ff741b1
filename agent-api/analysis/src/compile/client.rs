//! The client IR. Whatever it holds is sent to every browser.

use std::sync::Arc;

use axiom_schema::graph::{Authority, Def, Expr, Location, NodeKind, Theme, Type, Widget};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::StoredNode;
use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::part::{Copied, Form, Part};
use super::routes;
use crate::database::Database;
use crate::db::Reader;
use crate::edges::{Edges, TooManyEdges};
use crate::index::Index;
use crate::presentation::Resolver;
use crate::types::{Inference, Precision};

pub(super) fn members(database: &Database) -> Result<Vec<(&'static str, Part)>, TooManyEdges> {
    let (index, read) = (database.index(), &database.reader());
    let copy = |(_, node): (_, &Arc<StoredNode>)| {
        Some(Copied { form: form(index, node)?, node: node.clone() })
    };
    let nodes: Vec<_> = index.graph().nodes().filter_map(copy).collect();
    let of_kind = |kind| nodes.iter().filter(move |copy| copy.node.kind() == kind);
    let all = |kind| of_kind(kind).cloned().collect();
    let ui_nodes: Vec<_> =
        nodes.iter().filter(|copy| copy.node.as_ui().is_some()).cloned().collect();

    let kept: FxHashSet<_> = nodes.iter().map(|copy| copy.node.key()).collect();
    let mut edges = Edges::new(database).all()?;
    edges.retain(|edge| kept.contains(&edge.from) && kept.contains(&edge.to));
    let mut resolver = Resolver::new(database.inputs(), read);
    let looks = ui_nodes.iter().filter_map(|copy| resolver.resolve(copy.node.key())).collect();
    let inputs = Inputs::of(read, &ui_nodes);
    let repeats: IndexMap<_, _> = ui_nodes
        .iter()
        .filter_map(|copy| Some((copy.node.key(), repeat_identity(index, read, &copy.node)?)))
        .collect();
    let side = |node: &StoredNode| match node.as_state().and_then(|state| state.authority) {
        Some(Authority::Server) => "server",
        _ => "client",
    };
    let sides: IndexMap<_, _> =
        of_kind(NodeKind::State).map(|copy| (copy.node.key(), side(&copy.node))).collect();
    let stubs: Vec<_> =
        nodes.iter().filter(|copy| copy.form == Form::Stub).map(|copy| copy.node.key()).collect();

    let mut members = Vec::from(super::identity(index));
    members.extend([
        ("nodes", Part::Map(nodes.clone())),
        ("fields", Part::Fields(all(NodeKind::Entity))),
        ("entities", Part::List(all(NodeKind::Entity))),
        ("states", Part::List(all(NodeKind::State))),
        ("actions", Part::Map(all(NodeKind::Action))),
        ("uiNodes", Part::Map(ui_nodes)),
        ("constraints", Part::List(all(NodeKind::Constraint))),
        ("transitionConstraints", Part::List(all(NodeKind::TransitionConstraint))),
        ("expressionDefs", Part::Map(all(NodeKind::Expression))),
        ("routes", Part::of(routes::compile(index))),
        ("edges", Part::Edges(edges)),
        ("locationTypes", Part::of(inputs.types)),
        ("locationRoots", Part::of(inputs.roots)),
        ("locationRequired", Part::of(inputs.required)),
        ("repeatIdentityFields", Part::of(repeats)),
        ("authority", Part::of(sides)),
        ("remoteActionIds", Part::of(stubs)),
        ("theme", Part::Value(Theme::completed(index.graph().header().theme.as_ref()))),
        ("presentation", Part::Looks(looks)),
        ("triggers", Part::List(all(NodeKind::Trigger))),
    ]);
    Ok(members)
}

/// How much of the node a client gets; `None` if nothing.
fn form(index: &Index, node: &StoredNode) -> Option<Form> {
    let is_shown = match &node.def {
        Def::State(state) if state.is_server() && !state.server_only => {
            // The client is sent the value, so it can do without a derivation that would name
            // hidden state.
            let withheld: &[_] = if mentions_hidden_state(index, node) {
                &["initialValue", "derivation"]
            } else {
                &["initialValue"]
            };
            return Some(Form::Without(withheld));
        }
        Def::State(state) => !state.server_only,
        Def::Action(_) if index.flow(node.key()).is_server_action => return Some(Form::Stub),
        Def::Constraint(_) | Def::TransitionConstraint(_) | Def::Expression(_) => {
            !mentions_hidden_state(index, node)
        }
        Def::Trigger(trigger) => {
            trigger.event_id().is_none()
                && !index.flow(trigger.action_id).is_server_action
                && !mentions_hidden_state(index, node)
        }
        Def::Integration
        | Def::IntegrationOperation(_)
        | Def::Event(_)
        | Def::Subscription(_)
        | Def::Storage(_) => false,
        Def::Entity(_) | Def::Action(_) | Def::Route(_) | Def::Ui(_) | Def::Unknown(_) => true,
    };
    is_shown.then_some(Form::Whole)
}

fn mentions_hidden_state(index: &Index, node: &StoredNode) -> bool {
    let is_hidden =
        |id| index.node(id).and_then(|node| node.as_state()).is_some_and(|state| state.server_only);
    let mut is_found = false;
    for root in node.expressions() {
        root.for_each(&mut |expr| match expr {
            Expr::Ref { target_id } => is_found |= is_hidden(*target_id),
            Expr::ExpressionRef { expression_id, .. } => {
                is_found |= index.flow(*expression_id).names_hidden_state
            }
            _ => {}
        });
    }
    is_found
}

/// What a renderer must know about the location of each input.
#[derive(Default)]
struct Inputs {
    types: IndexMap<Id, Type>,
    roots: IndexMap<Id, Id>,
    required: IndexMap<Id, bool>,
}

impl Inputs {
    fn of(read: &Reader, ui_nodes: &[Copied]) -> Self {
        let mut inputs = Self::default();
        for Copied { node, .. } in ui_nodes {
            let Some(Widget::Input(input)) = node.as_widget() else { continue };
            let Some(location) = input.location() else { continue };
            let value_type = Inference::new(read).of_location(location);
            let is_required = match location {
                Location::Field { field_id, .. } => {
                    read.field(*field_id).is_some_and(|field| field.required)
                }
                _ => value_type.as_ref().is_some_and(|value_type| !value_type.is_optional()),
            };
            inputs.types.extend(value_type.map(|value_type| (node.key(), value_type)));
            inputs.roots.extend(location.root().map(|root| (node.key(), *root)));
            inputs.required.insert(node.key(), is_required);
        }
        inputs
    }
}

fn repeat_identity(index: &Index, read: &Reader, node: &StoredNode) -> Option<FieldId> {
    let Widget::Repeat { source, .. } = node.as_widget()? else { return None };
    let entity =
        Inference::new(read).of(source, &[], Precision::Compatible)?.item()?.bare().entity()?;
    index.node(entity)?.as_entity()?.identity_field_id
}
