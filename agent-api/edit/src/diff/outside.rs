//! The risks to what outside systems send or hold: payloads, feeds and stored files. None of them
//! is deployed with the graph.

use axiom_analysis::walk::{Ids, closure};
use axiom_schema::Id;
use axiom_schema::graph::{Backpressure, Change, Def, Node, Op, Storage, Subscription, Type};
use axiom_syntax::graph::Graph;

use super::RiskCode::*;
use super::risks::{RiskFinder, storing_place};
use super::types::Use;
use crate::transform::removed_fields;

/// How many identities a subscription remembers unless it says otherwise.
const USUAL_WINDOW: f64 = 512.0;

impl RiskFinder<'_> {
    /// Any event counts, since a deployment can give any of them a webhook.
    pub(super) fn payload(&mut self, noun: &str, old: &Type, new: &Type) {
        if let Some(reason) = self.types.clash(old, new, Use::Received) {
            self.report(
                DeliveryWeakened,
                format!("{noun} that was accepted may be refused: {reason}"),
            );
        }
    }

    pub(super) fn subscription(&mut self, old_id: Id, old: &Subscription, new: &Subscription) {
        let key = |subscription: &Subscription| subscription.delivery.as_ref()?.deduplicate_by;
        let window = |subscription: &Subscription| {
            subscription
                .delivery
                .as_ref()
                .and_then(|delivery| delivery.deduplication_window)
                .unwrap_or(USUAL_WINDOW)
        };
        match (key(old), key(new)) {
            (Some(field), None) => {
                self.report(
                    DeliveryWeakened,
                    format!("it no longer deduplicates by `{field}`, so a repeat runs twice"),
                );
            }
            (Some(before), Some(after)) if self.types.migrated.new_id(before.0) != after.0 => {
                let message = format!(
                    "it remembers values of `{before}`, so by `{after}` a repeat runs twice"
                );
                self.report(DeliveryWeakened, message);
            }
            (Some(_), Some(_)) if window(new) < window(old) => {
                let message = format!(
                    "it remembers only {} deliveries, so a later repeat runs twice",
                    window(new)
                );
                self.report(DeliveryWeakened, message);
            }
            _ => {}
        }
        let lossy = |subscription: &Subscription| {
            let policy = subscription.delivery.as_ref()?.backpressure;
            policy.filter(|policy| {
                matches!(policy, Backpressure::DropOldest | Backpressure::DropNewest)
            })
        };
        if let (None, Some(policy)) = (lossy(old), lossy(new)) {
            self.report(
                DeliveryWeakened,
                format!("with `{policy}`, a full queue loses deliveries"),
            );
        }
        // A new id is reported by itself, and loses the session anyway.
        if old_id == self.id
            && let Some(key) = self.change_of_feed(old, new)
        {
            let message = format!(
                "its `{key}` differs, so what waits in its old session at a broker may not be \
                 delivered"
            );
            self.report(DeliveryWeakened, message);
        }
        if self.successors.of(old.event_id) != new.event_id
            && let Some(before) = payload_type(self.types.old, old.event_id)
            && let Some(after) = payload_type(self.types.new, new.event_id)
        {
            self.payload("a delivery", before, after);
        }
    }

    /// The key that makes it ask for another feed, if one does.
    fn change_of_feed(&self, old: &Subscription, new: &Subscription) -> Option<&'static str> {
        let [old_source, new_source] =
            [old, new].map(|it| it.source.as_deref().unwrap_or(self.id.as_str()));
        let is_argument_kept = |(id, value): &(Id, _)| new.arguments.get(*id) == Some(value);
        if self.successors.of(old.integration_id) != new.integration_id {
            Some("integrationId")
        } else if old_source != new_source {
            Some("source")
        } else if old.arguments.iter().len() != new.arguments.iter().len()
            || !old.arguments.iter().all(is_argument_kept)
        {
            Some("arguments")
        } else {
            None
        }
    }

    /// The server and the broker both know a subscription by its id.
    pub(super) fn subscription_gone(&mut self) {
        let message = match self.successors.of(self.id) {
            same if same == self.id => {
                "it is gone, so what waits in its session at a broker is not delivered".to_owned()
            }
            new if self.types.migrated.new_id(self.id) == new => {
                format!("as `{new}` it does not get what waits in its old session at a broker")
            }
            new => {
                format!(
                    "as `{new}` it forgets which deliveries it has seen, and what waits in its \
                     session at a broker"
                )
            }
        };
        self.report(DeliveryWeakened, message);
    }

    /// The application's id is a part of the name of each session at a broker.
    pub(super) fn application_renamed(&mut self) {
        let (old, new) = (self.types.old, self.types.new);
        for (_, node) in old.nodes().filter(|(_, node)| node.as_subscription().is_some()) {
            if new.node(node.key()).is_some_and(|node| node.as_subscription().is_some()) {
                self.id = node.key();
                let message = "the application's id differs, so what waits in its old session at \
                     a broker is not delivered";
                self.report(DeliveryWeakened, message);
            }
        }
    }

    /// Files are kept, and references to them honoured, under the storage's id.
    pub(super) fn storage_gone(&mut self, old: &Storage) {
        let migrated = self.types.migrated;
        let is_storage = |id| self.types.new.node(id).is_some_and(|it| it.as_storage().is_some());
        if is_storage(migrated.new_id(self.id))
            || !may_have_references(self.types.old, self.id, old)
        {
            return;
        }
        let (cause, remedy) = match self.successors.of(self.id) {
            same if same == self.id => {
                if migrated.changes().any(|change| self.deletes_references(change, old)) {
                    return;
                }
                let remedy = "Also remove the fields and states that hold its references.";
                ("it is gone".to_owned(), remedy)
            }
            new => (format!("it is now `{new}`"), "Rename it with `renameId`."),
        };
        self.report_unfit(
            format!("stored references name this storage, and {cause}"),
            remedy.into(),
        );
    }

    /// Whether the step deletes values that may be references to the storage, or their bare keys.
    fn deletes_references(&self, change: &Change, storage: &Storage) -> bool {
        let graph = self.types.old;
        let may_hold = |value_type: &Type| match value_type.core().entity() {
            Some(entity) => embedded(graph, vec![entity]).contains(&storage.blob_entity_id),
            None => *value_type.core() == Type::STRING,
        };
        match *change {
            Change::RemoveState { state_id } => {
                let state = graph.node(state_id).and_then(|node| node.as_state());
                state.is_some_and(|state| may_hold(&state.value_type))
            }
            Change::RemoveEntity { entity_id, .. } => may_hold(&Type::Entity { entity_id }),
            _ => {
                let entity = change.entity_id().and_then(|id| graph.node(id)?.as_entity());
                let mut fields = removed_fields(change).iter().filter_map(|id| entity?.field(*id));
                fields.any(|field| may_hold(&field.value_type))
            }
        }
    }
}

fn payload_type(graph: &Graph, event_id: Id) -> Option<&Type> {
    Some(&graph.node(event_id)?.as_event()?.payload_type)
}

/// A stored state may hold whole references. It may also hold bare keys, of which the sign is an
/// action that commits.
fn may_have_references(graph: &Graph, id: Id, storage: &Storage) -> bool {
    let mut stored_entities = Vec::new();
    for (_, node) in graph.nodes() {
        match &node.def {
            Def::State(state) if storing_place(graph, node.key(), state).is_some() => {
                stored_entities.extend(state.value_type.core().entity());
            }
            Def::Action(action)
                if action
                    .all_operations()
                    .any(|op| matches!(op, Op::BlobCommit(commit) if commit.storage_id == id)) =>
            {
                return true;
            }
            Def::Entity(_)
            | Def::State(_)
            | Def::Action(_)
            | Def::Constraint(_)
            | Def::TransitionConstraint(_)
            | Def::Route(_)
            | Def::Expression(_)
            | Def::Integration
            | Def::IntegrationOperation(_)
            | Def::Event(_)
            | Def::Trigger(_)
            | Def::Subscription(_)
            | Def::Storage(_)
            | Def::Query(_)
            | Def::Relationship(_)
            | Def::ReadPolicy(_)
            | Def::AuthorizationPolicy(_)
            | Def::Migration(_)
            | Def::Workflow(_)
            | Def::Ui(_)
            | Def::Unknown(_) => {}
        }
    }
    embedded(graph, stored_entities).contains(&storage.blob_entity_id)
}

/// These entities, and all whose records they hold at any depth.
fn embedded(graph: &Graph, entities: Vec<Id>) -> Ids {
    let nested = |id: Id| -> Vec<Id> {
        let fields = graph
            .node(id)
            .and_then(|node| Node::as_entity(node))
            .map_or(&[][..], |entity| &entity.fields);
        fields.iter().filter_map(|field| field.value_type.core().entity()).collect()
    };
    closure(entities, nested)
}
