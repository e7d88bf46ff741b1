//! Which nodes a view shows, and the arrows between them.

use axiom_schema::Id;
use axiom_schema::graph::{Action, Def, EdgeKind, Entry, Kind, NodeKind, Op, Type, Workflow};
use axiom_syntax::graph::StoredNode;
use indexmap::{IndexMap, IndexSet};

use super::{View, name_or_id};
use crate::db::Reader;
use crate::edges::Edges;
use crate::index::List;
use crate::steps::{actions_of, events_of};
use crate::tables::authorization_policy_of;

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
        for to in to {
            self.add(from, to, None, false);
        }
    }
}

pub(super) struct Relations<'db> {
    pub edges: Edges<'db>,
    pub read: Reader<'db>,
    pub view: View,
}

impl<'db> Relations<'db> {
    pub(super) fn shows(&self, node: &StoredNode) -> bool {
        let carries_records = || carried_type(node).is_some_and(|it| !entities_in(it).is_empty());
        let is_flow = self.view == View::Flow;
        match &node.def {
            Def::State(_) | Def::Storage(_) | Def::Query(_) | Def::ReadPolicy(_) => true,
            Def::Entity(_) => !is_flow || self.read.has_hidden_table(node.key()),
            Def::Event(_) | Def::IntegrationOperation(_) => is_flow || carries_records(),
            Def::Action(_)
            | Def::Workflow(_)
            | Def::Subscription(_)
            | Def::AuthorizationPolicy(_) => is_flow,
            // A relationship is drawn as the arrow between its entities.
            Def::Relationship(_) => false,
            // A trigger on an event is drawn as the arrow from the event to the action.
            Def::Trigger(trigger) => is_flow && trigger.event_id().is_none(),
            Def::Constraint(_)
            | Def::TransitionConstraint(_)
            | Def::Route(_)
            | Def::Expression(_)
            | Def::Integration
            | Def::Ui(_)
            | Def::Migration(_)
            | Def::Unknown(_) => false,
        }
    }

    /// The card that stands for an entity's rows.
    pub(super) fn card_of_rows(&self, entity: Id) -> Id {
        if self.view == View::Flow { self.read.rows_of(entity) } else { entity }
    }

    pub(super) fn is_shown(&self, end: End) -> bool {
        end.id().is_none_or(|id| self.edges.index.node(id).is_some_and(|node| self.shows(node)))
    }

    /// The relations from and to a node. Only the node itself, those that name or derive from it,
    /// and those that use its rows can give one.
    pub(super) fn around(&self, id: Id) -> Vec<Relation<'db>> {
        let index = self.edges.index;
        let is_state = self.view == View::Flow && self.edges.kind(id) == Some(NodeKind::State);
        let derived = is_state
            .then(|| self.edges.sources(id, &[EdgeKind::DerivesFrom]))
            .into_iter()
            .flatten();
        let mut found = Found { at: End::Node(id), relations: IndexMap::new() };
        let mut givers = vec![id];
        givers.extend(index.list(List::Mentioning(id)).chain(derived));
        if let Some(entity) = self.read.entity_of_table(id).filter(|_| self.view == View::Flow) {
            givers.extend(index.list(List::Mentioning(entity)));
            givers.extend(self.edges.queries_reading(entity));
        }
        for node in givers.into_iter().filter_map(|id| index.node(id)) {
            match self.view {
                View::Flow => self.add_flow(node, &mut found),
                View::Data => add_data(node, &mut found),
                View::Steps => {}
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
        if node.as_ui().is_some() {
            let targets = self.edges.targets(id, &[EdgeKind::Invokes, EdgeKind::Writes]);
            return found.plain(End::Interface, targets.filter(|target| !is_on_server(*target)));
        }

        if let Some(workflow) = node.as_workflow() {
            return add_workflow(id, workflow, found);
        }

        let facts = node.facts();
        found.plain(this, facts.raises);
        for action in node.started_actions() {
            let condition = facts.admission.map(|_| "if enabled");
            found.add(facts.listens_to.map_or(this, End::Node), action, condition, false);
        }
        let is_served = is_on_server(id) || node.as_query().is_some();
        // An authorization policy stands for the callers that it lets in.
        if let Some(policy) = authorization_policy_of(node).filter(|_| is_served) {
            found.add(End::Node(policy), id, Some("admits"), false);
        } else if facts.entry == Some(Entry::Client) && is_served {
            let caller =
                if facts.admission.is_some() { End::AuthorizedClient } else { End::AnyClient };
            found.plain(caller, [id]);
        }
        if let Some(action) = node.as_action() {
            add_operations(&self.read, id, action, found);
        }
        if let Some(query) = node.as_query() {
            for entity in self.read.entities_of(query) {
                let word = (entity != query.source).then_some("joined");
                found.add(End::Node(self.read.rows_of(entity)), id, word, false);
            }
        }
        if let Some(policy) = node.as_read_policy() {
            found.add(this, self.read.rows_of(policy.entity_id), Some("governs"), false);
        }
        if node.as_state().is_some() {
            for source in self.edges.targets(id, &[EdgeKind::DerivesFrom]) {
                found.plain(End::Node(source), [id]);
            }
        }
        if node.as_storage().is_some_and(|storage| storage.upload_authorization.is_some()) {
            found.add(End::AuthorizedClient, id, Some("uploads"), false);
        }
    }
}

fn add_workflow(id: Id, workflow: &Workflow, found: &mut Found) {
    for (policy, word) in
        [(workflow.start_policy, "may start"), (workflow.instance_access_policy, "may inspect")]
    {
        if let Some(policy) = policy {
            found.add(End::Node(policy), id, Some(word), false);
        }
    }
    for event in events_of(workflow) {
        found.add(End::Node(event), id, Some("resumes"), false);
    }
    for action in actions_of(workflow) {
        found.add(End::Node(id), action, None, true);
    }
}

fn add_operations(read: &Reader, id: Id, action: &Action, found: &mut Found) {
    let this = End::Node(id);
    for op in action.all_operations() {
        found.plain(this, read.written_by(op));
        match op {
            Op::Invoke { action_id, .. } => found.plain(this, [*action_id]),
            Op::IntegrationQuery { operation_id: asked, .. }
            | Op::Query { query_id: asked, .. } => found.plain(End::Node(*asked), [id]),
            Op::IntegrationEffect { operation_id, .. } => {
                found.add(this, *operation_id, None, true)
            }
            Op::StartWorkflow { workflow_id, .. } => {
                found.add(this, *workflow_id, Some("starts"), false)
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
            if let Some(event) = event {
                found.add(this, event, Some(word), true);
            }
        }
    }
}

fn add_data<'db>(node: &'db StoredNode, found: &mut Found<'db>) {
    let this = End::Node(node.key());
    found.plain(this, carried_type(node).map(entities_in).unwrap_or_default());
    found.plain(this, node.as_storage().map(|storage| storage.blob_entity_id));
    if let Some(query) = node.as_query() {
        found.add(this, query.source, Some("reads"), false);
        if let Some(projection) = &query.projection {
            found.add(this, projection.entity_id, Some("gives"), false);
        }
    }
    if let Some(policy) = node.as_read_policy() {
        found.add(this, policy.entity_id, Some("governs"), false);
    }
    if let Some(link) = node.as_relationship() {
        for word in [name_or_id(&node.name, node.key()), link.cardinality.as_str()] {
            found.add(End::Node(link.from.entity_id), link.to.entity_id, Some(word), false);
        }
    }
    for field in node.as_entity().into_iter().flat_map(|entity| &entity.fields) {
        for entity in entities_in(&field.value_type) {
            found.add(this, entity, Some(name_or_id(&field.name, field.id.0)), false);
        }
    }
}

/// The type of a state's value, an event's payload or an operation's result. A named expression has
/// no card, so its type is of no interest here.
pub(super) fn carried_type(node: &StoredNode) -> Option<&Type> {
    node.facts().value_type.filter(|_| node.as_expression().is_none())
}

fn entities_in(value_type: &Type) -> Vec<Id> {
    match value_type.core() {
        Type::Group { key_type, item_type } => {
            [entities_in(key_type), entities_in(item_type)].concat()
        }
        core => core.entity().into_iter().collect(),
    }
}
