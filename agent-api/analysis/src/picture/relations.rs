//! Which nodes a view shows, and the arrows between them.

use axiom_schema::Id;
use axiom_schema::graph::{Action, Def, EdgeKind, InvocationSource, NodeKind, Op, Type};
use axiom_syntax::graph::StoredNode;
use indexmap::{IndexMap, IndexSet};

use super::{View, name_or_id};
use crate::edges::Edges;
use crate::index::List;

/// What an arrow starts or ends at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum End {
    Node(Id),
    AnyClient,
    /// A client that has to pass a rule.
    AuthorizedClient,
    /// The buttons, forms and inputs, for what they do without the server.
    Interface,
}

impl End {
    pub(super) fn id(self) -> Option<Id> {
        if let Self::Node(id) = self { Some(id) } else { None }
    }
}

/// All that leads from one end to another.
pub(super) struct Relation<'db> {
    pub from: End,
    pub to: End,
    pub words: IndexSet<&'db str>,
    pub is_deferred: bool,
}

/// The relations at one node, as they are found.
struct Found<'db> {
    at: End,
    relations: IndexMap<(End, End), Relation<'db>>,
}

impl<'db> Found<'db> {
    fn add(&mut self, from: End, to: Id, word: Option<&'db str>, is_deferred: bool) {
        let to = End::Node(to);
        if from == self.at || to == self.at {
            let new = || Relation { from, to, words: IndexSet::new(), is_deferred };
            let relation = self.relations.entry((from, to)).or_insert_with(new);
            relation.words.extend(word);
            relation.is_deferred |= is_deferred;
        }
    }

    fn plain(&mut self, from: End, to: impl IntoIterator<Item = Id>) {
        to.into_iter().for_each(|to| self.add(from, to, None, false));
    }
}

pub(super) struct Relations<'db> {
    pub edges: Edges<'db>,
    pub view: View,
}

impl<'db> Relations<'db> {
    pub(super) fn shows(&self, node: &StoredNode) -> bool {
        match (self.view, &node.def) {
            (_, Def::State(_) | Def::Storage(_)) | (View::Data, Def::Entity(_)) => true,
            (View::Data, _) => {
                carried_type(node).is_some_and(|carried| !entities_in(carried).is_empty())
            }
            (
                View::Flow,
                Def::Action(_)
                | Def::Event(_)
                | Def::Subscription(_)
                | Def::IntegrationOperation(_),
            ) => true,
            // A trigger on an event is drawn as the arrow from the event to the action.
            (View::Flow, Def::Trigger(trigger)) => trigger.event_id().is_none(),
            (View::Flow, _) => false,
        }
    }

    pub(super) fn is_shown(&self, end: End) -> bool {
        end.id().is_none_or(|id| self.edges.index.node(id).is_some_and(|node| self.shows(node)))
    }

    /// The relations from and to a node. Only the node itself, and those that name or derive from
    /// it, can give one.
    pub(super) fn around(&self, id: Id) -> Vec<Relation<'db>> {
        let index = self.edges.index;
        let is_state = self.view == View::Flow && self.edges.kind(id) == Some(NodeKind::State);
        let derived = is_state
            .then(|| self.edges.sources(id, &[EdgeKind::DerivesFrom]))
            .into_iter()
            .flatten();
        let mut found = Found { at: End::Node(id), relations: IndexMap::new() };
        let givers = [id].into_iter().chain(index.list(List::Mentioning(id))).chain(derived);
        for node in givers.filter_map(|id| index.node(id)) {
            match self.view {
                View::Flow => self.add_flow(node, &mut found),
                View::Data => add_data(node, &mut found),
            }
        }
        let relations = found.relations.into_values();
        relations
            .filter(|relation| self.is_shown(relation.from) && self.is_shown(relation.to))
            .collect()
    }

    fn add_flow(&self, node: &'db StoredNode, found: &mut Found<'db>) {
        let (id, this) = (node.key(), End::Node(node.key()));
        let is_on_server = |action| self.edges.index.flow(action).is_server_action;
        match &node.def {
            Def::Subscription(subscription) => found.plain(this, [subscription.event_id]),
            Def::Trigger(trigger) => {
                let condition = trigger.enabled_when.as_ref().map(|_| "if enabled");
                found.add(
                    trigger.event_id().map_or(this, End::Node),
                    trigger.action_id,
                    condition,
                    false,
                );
            }
            Def::Action(action) => {
                if is_on_server(id) && action.allows(InvocationSource::Client) {
                    found.plain(
                        if action.authorization.is_some() {
                            End::AuthorizedClient
                        } else {
                            End::AnyClient
                        },
                        [id],
                    );
                }
                add_operations(id, action, found);
            }
            Def::State(_) => {
                self.edges
                    .targets(id, &[EdgeKind::DerivesFrom])
                    .for_each(|source| found.plain(End::Node(source), [id]));
            }
            Def::Storage(storage) if storage.upload_authorization.is_some() => {
                found.add(End::AuthorizedClient, id, Some("uploads"), false);
            }
            Def::Ui(_) => {
                let targets = self.edges.targets(id, &[EdgeKind::Invokes, EdgeKind::Writes]);
                found.plain(End::Interface, targets.filter(|target| !is_on_server(*target)));
            }
            _ => {}
        }
    }
}

fn add_operations(id: Id, action: &Action, found: &mut Found) {
    let this = End::Node(id);
    for op in action.all_operations() {
        found.plain(this, op.written_states().copied());
        match op {
            Op::Invoke { action_id, .. } => found.plain(this, [*action_id]),
            Op::IntegrationQuery { operation_id, .. } => {
                found.plain(End::Node(*operation_id), [id])
            }
            Op::IntegrationEffect { operation_id, .. } => {
                found.add(this, *operation_id, None, true)
            }
            Op::BlobMetadata { storage_id, .. } => {
                found.add(this, *storage_id, Some("reads"), false)
            }
            Op::BlobCommit(effect) => found.add(this, effect.storage_id, Some("commits"), true),
            Op::BlobDelete(effect) => found.add(this, effect.storage_id, Some("deletes"), true),
            _ => {}
        }
        // From the action rather than the effect, which other actions may use with other outcomes.
        let Some(outcome) = op.outcome_events() else { continue };
        for (event, word) in
            [(outcome.succeeded_event_id, "success"), (outcome.failed_event_id, "failure")]
        {
            event.into_iter().for_each(|event| found.add(this, event, Some(word), true));
        }
    }
}

fn add_data<'db>(node: &'db StoredNode, found: &mut Found<'db>) {
    let this = End::Node(node.key());
    found.plain(this, carried_type(node).map(entities_in).unwrap_or_default());
    found.plain(this, node.as_storage().map(|storage| storage.blob_entity_id));
    for field in node.as_entity().into_iter().flat_map(|entity| &entity.fields) {
        for entity in entities_in(&field.value_type) {
            found.add(this, entity, Some(name_or_id(&field.name, field.id.0)), false);
        }
    }
}

/// The type of a state's value, an event's payload or an operation's result.
pub(super) fn carried_type(node: &StoredNode) -> Option<&Type> {
    match &node.def {
        Def::State(state) => Some(&state.value_type),
        Def::Event(event) => Some(&event.payload_type),
        Def::IntegrationOperation(operation) => Some(&operation.result_type),
        _ => None,
    }
}

fn entities_in(value_type: &Type) -> Vec<Id> {
    match value_type.core() {
        Type::Group { key_type, item_type } => {
            [entities_in(key_type), entities_in(item_type)].concat()
        }
        core => core.entity().into_iter().collect(),
    }
}
