//! The client IR. Whatever it holds is sent to every browser.

use std::sync::Arc;

use axiom_schema::graph::{
    Authority, Def, Exposure, Expr, Kind, Location, Node, Theme, Type, Widget,
};
use axiom_schema::ir::ClientIr;
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::StoredNode;
use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use serde_json::Value;

use super::document::document;
use super::node::{CompiledNode, Form, by_id, fields_by_id};
use super::routes;
use crate::database::Database;
use crate::db::Reader;
use crate::edges::{Edge, Edges, TooManyEdges};
use crate::index::Index;
use crate::presentation::{Resolved, Resolver};
use crate::types::{Inference, Precision};

document! {
    /// Serializes to what [`ClientIr`] decodes, and keeps the nodes' unknown keys.
    #[derive(Default)]
    struct ClientDocument for ClientIr {
        id: String,
        name: String,
        version: String,
        #[serde(serialize_with = "by_id")]
        nodes: Vec<CompiledNode>,
        #[serde(serialize_with = "fields_by_id")]
        fields: Vec<CompiledNode>,
        entities: Vec<CompiledNode>,
        states: Vec<CompiledNode>,
        #[serde(serialize_with = "by_id")]
        actions: Vec<CompiledNode>,
        #[serde(serialize_with = "by_id")]
        ui_nodes: Vec<CompiledNode>,
        constraints: Vec<CompiledNode>,
        transition_constraints: Vec<CompiledNode>,
        #[serde(serialize_with = "by_id")]
        expression_defs: Vec<CompiledNode>,
        routes: Vec<CompiledNode>,
        edges: Vec<Edge>,
        location_types: IndexMap<Id, Type>,
        location_roots: IndexMap<Id, Id>,
        location_required: IndexMap<Id, bool>,
        repeat_identity_fields: IndexMap<Id, FieldId>,
        authority: IndexMap<Id, Authority>,
        remote_action_ids: Vec<Id>,
        theme: Value,
        presentation: IndexMap<Id, Arc<Resolved>>,
        triggers: Vec<CompiledNode>,
    }
}

impl ClientDocument {
    pub(super) fn of(database: &Database) -> Result<Self, TooManyEdges> {
        let (index, inputs, read) = (database.index(), database.inputs(), &database.reader());
        let header = index.graph().header();
        let mut document = Self {
            id: header.id.clone(),
            name: header.name.clone(),
            version: header.version.clone(),
            edges: Edges::new(database).all()?,
            theme: Theme::completed(header.theme.as_ref()),
            ..Self::default()
        };
        let mut resolver = Resolver::new(inputs, read);
        let mut routes = Vec::new();
        for (_, node) in index.graph().nodes() {
            let Some(form) = form(index, node) else { continue };
            let (id, compiled) = (node.key(), CompiledNode::new(inputs, node, form));
            document.nodes.push(compiled.clone());
            match &node.def {
                Def::Entity(_) => document.entities.push(compiled),
                Def::State(state) => {
                    let side =
                        if state.is_server() { Authority::Server } else { Authority::Client };
                    document.authority.insert(id, side);
                    document.states.push(compiled);
                }
                Def::Action(_) => {
                    if form == Form::Stub {
                        document.remote_action_ids.push(id);
                    }
                    document.actions.push(compiled);
                }
                Def::Constraint(_) => document.constraints.push(compiled),
                Def::TransitionConstraint(_) => document.transition_constraints.push(compiled),
                Def::Route(route) => {
                    routes.push((route, CompiledNode::new(inputs, node, Form::Route)))
                }
                Def::Expression(_) => document.expression_defs.push(compiled),
                Def::Trigger(_) => document.triggers.push(compiled),
                Def::Ui(_) => {
                    if let Some(look) = resolver.resolve(id) {
                        document.presentation.insert(id, look);
                    }
                    if let Some(location) = node.facts().binding {
                        document.describe_binding(read, id, location);
                    }
                    if let Some(field) = repeat_identity(index, read, node) {
                        document.repeat_identity_fields.insert(id, field);
                    }
                    document.ui_nodes.push(compiled);
                }
                // These have no form in a client.
                Def::Integration
                | Def::IntegrationOperation(_)
                | Def::Event(_)
                | Def::Subscription(_)
                | Def::Storage(_)
                | Def::Query(_)
                | Def::Relationship(_)
                | Def::ReadPolicy(_)
                | Def::AuthorizationPolicy(_)
                | Def::Migration(_)
                | Def::Workflow(_)
                | Def::Unknown(_) => {}
            }
        }

        document.fields.clone_from(&document.entities);
        routes::sort(&mut routes);
        document.routes = routes.into_iter().map(|(_, compiled)| compiled).collect();
        let kept: FxHashSet<_> = document.nodes.iter().map(|node| node.source.key()).collect();
        document.edges.retain(|edge| kept.contains(&edge.from) && kept.contains(&edge.to));
        Ok(document)
    }

    /// Adds what a renderer must know about the location that an input edits.
    fn describe_binding(&mut self, read: &Reader, input: Id, location: &Location) {
        let value_type = Inference::new(read).of_location(location);
        let is_required = match location {
            Location::Field { field_id, .. } => {
                read.field(*field_id).is_some_and(|field| field.required)
            }
            _ => value_type.as_ref().is_some_and(|value_type| !value_type.is_optional()),
        };
        self.location_required.insert(input, is_required);
        if let Some(value_type) = value_type {
            self.location_types.insert(input, value_type);
        }
        if let Some(root) = location.root() {
            self.location_roots.insert(input, *root);
        }
    }
}

/// How much of the node a client gets; `None` if nothing.
fn form(index: &Index, node: &StoredNode) -> Option<Form> {
    let is_server_action = |id| index.flow(id).is_server_action;
    match node.facts().exposure {
        Exposure::Nothing => None,
        Exposure::Whole => Some(Form::Whole),
        Exposure::WholeUnlessSecret => {
            let is_secret = node.started_actions().into_iter().any(is_server_action)
                || mentions_hidden_state(index, node);
            (!is_secret).then_some(Form::Whole)
        }
        // The client is sent the value, so it can do without a derivation that would name hidden
        // state.
        Exposure::WithoutValue => {
            Some(Form::WithoutValue { keeps_derivation: !mentions_hidden_state(index, node) })
        }
        Exposure::StubIfOnServer if is_server_action(node.key()) => Some(Form::Stub),
        Exposure::StubIfOnServer => {
            let names_policy = node.as_action().is_some_and(|it| it.authorization_policy.is_some());
            Some(if names_policy { Form::WithoutAuthorizationPolicy } else { Form::Whole })
        }
    }
}

fn mentions_hidden_state(index: &Index, node: &Node) -> bool {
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

fn repeat_identity(index: &Index, read: &Reader, node: &StoredNode) -> Option<FieldId> {
    let Widget::Repeat { source, .. } = node.as_widget()? else { return None };
    let entity =
        Inference::new(read).of(source, &[], Precision::Compatible)?.item()?.bare().entity()?;
    index.node(entity)?.as_entity()?.identity_field_id
}
