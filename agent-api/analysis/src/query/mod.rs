//! Questions about a graph. One that names an id costs what its answer holds, not what the graph
//! does.

mod access;
mod actions;
mod fields;
mod impact;
mod overview;
mod policies;
mod presentation;
mod reach;
mod reply;
mod search;
mod structure;
mod table;
#[cfg(test)]
mod tests;
mod ways;

use std::sync::Arc;

use axiom_schema::graph::InvocationSource::{Client, System};
use axiom_schema::graph::presentation::{Theme, UxRole};
use axiom_schema::graph::{EdgeKind, NodeKind, State, When};
use axiom_schema::shape::Parsed;
use axiom_schema::{FieldId, Id, with_stack};
use axiom_syntax::graph::StoredNode;
use serde_json::{Value, json};

use crate::database::Database;
use crate::db::Reader;
use crate::edges::{Edges, READ};
use crate::error::QueryError;
use crate::index::{Index, List};
use crate::references::Name;
use crate::verdict::Verdict;
use crate::walk::Ids;
use reply::Reply;

pub use reply::{Answer, Detail};
pub use table::Query;

/// Answers from the graph that the database is switched to.
pub fn answer(
    database: &mut Database,
    query: &Query,
    detail: Detail,
) -> Result<Answer, QueryError> {
    let needs_checking =
        matches!(query, Query::GetOverview {} | Query::GetPresentationWarnings { .. });
    let verdict = if needs_checking { database.verdict() } else { Verdict::default() };
    let reply = with_stack(|| {
        let read = &database.reader();
        Inquiry { edges: Edges::new(database), index: database.index(), read, verdict }.reply(query)
    })?;
    Ok(Answer { reply, detail })
}

/// The nodes that read a state or a field, and those that write it, in document order.
pub fn readers_and_writers(database: &Database, id: Id) -> [Vec<Id>; 2] {
    let (read, edges, index) = (&database.reader(), Edges::new(database), database.index());
    let inquiry = Inquiry { edges, index, read, verdict: Verdict::default() };
    let found = match inquiry.state(id) {
        Some(_) => {
            [READ, &[EdgeKind::Writes]].map(|kinds| inquiry.edges.sources(id, kinds).collect())
        }
        None => [inquiry.field_readers(FieldId(id)), inquiry.field_writers(FieldId(id))],
    };
    found.map(|ids| inquiry.edges.in_order(ids))
}

/// What one query works with.
struct Inquiry<'db> {
    edges: Edges<'db>,
    index: &'db Index,
    read: &'db Reader<'db>,
    verdict: Verdict,
}

impl<'db> Inquiry<'db> {
    fn reply(&self, query: &Query) -> Result<Reply, QueryError> {
        use NodeKind as Kind;
        let Self { edges, index, .. } = self;
        Ok(match *query {
            Query::GetOverview {} => Reply::Value(self.overview()),
            Query::FindNodes { ref text, ref kind, limit, cursor } => {
                self.find_nodes(text.as_deref(), kind.as_deref().copied(), limit, cursor)?
            }
            Query::GetReach { id } => Reply::Value(self.reach(id)?),
            Query::GetAccessMatrix { id, limit, cursor } => {
                Reply::Value(self.access_matrix(id, limit, cursor)?)
            }
            Query::GetNode { id, ref pointer } => {
                self.part(id, pointer.as_deref().unwrap_or_default())?
            }
            Query::GetField { id } => Reply::value(self.field(id)),
            Query::FindReferences { id } => {
                Reply::Value(json!(Name::new(index, id).references(index)))
            }
            Query::GetPolicies { key, id } => Reply::Value(self.policies(key, id)),
            Query::GetEdges { id, ref kinds } => {
                Reply::Edges(edges.around(id, plain(kinds).as_deref()))
            }
            Query::GetDependencies { id, ref kinds } => {
                self.nodes(edges.outgoing(id, plain(kinds).as_deref()).iter().map(|edge| edge.to))
            }
            Query::GetDependents { id, ref kinds } => {
                self.nodes(edges.incoming(id, plain(kinds).as_deref()).iter().map(|edge| edge.from))
            }
            Query::GetReaders { state_id } => self.nodes(edges.sources(state_id, READ)),
            Query::GetWriters { state_id } => {
                self.only(Kind::Action, edges.sources(state_id, &[EdgeKind::Writes]))
            }
            Query::GetFieldReaders { field_id } => self.sorted(self.field_readers(field_id)),
            Query::GetFieldWriters { field_id } => self.sorted(self.field_writers(field_id)),
            Query::GetStatesForEntity { entity_id } => self.sorted(self.states_for(entity_id)),
            Query::GetConstraintsForEntity { entity_id } => {
                self.only(Kind::Constraint, index.list(List::RulesOn(entity_id)))
            }
            Query::GetTransitionConstraintsForEntity { entity_id } => {
                self.only(Kind::TransitionConstraint, index.list(List::RulesOn(entity_id)))
            }
            Query::GetActionsForEntity { entity_id } => self.sorted(self.actions_for(entity_id)),
            Query::GetUiNodesForEntity { entity_id } => self.nodes(self.ui_nodes_for(entity_id)),
            Query::GetViewsForEntity { entity_id } => {
                self.nodes(edges.enclosing_views(self.ui_nodes_for(entity_id)))
            }
            Query::GetFormsForEntity { entity_id } => self.only(
                Kind::Form,
                edges.with_ancestors(self.of_kind(Kind::Input, self.ui_nodes_for(entity_id))),
            ),
            Query::FindDestructiveActions {} => self.sorted(self.destructive_actions()),
            Query::GetSubgraph { root, depth, ref edge_kinds } => {
                self.subgraph(root, depth.unwrap_or(1), plain(edge_kinds).as_deref())?
            }
            Query::ReferencedBy { ref expression } => Reply::ids(self.referenced_by(expression)),
            Query::ListExpressionDefinitions {} => self.all(Kind::Expression),
            Query::GetExpressionDefinition { id } => {
                Reply::node(self.node_of(Kind::Expression, id))
            }
            Query::GetExpressionConsumers { id } => self.nodes(
                edges.sources(id, &[EdgeKind::References]).filter(|consumer| *consumer != id),
            ),
            Query::GetExpressionDependencies { id } => self.only(
                Kind::State,
                self.of_kind(Kind::Expression, [id]).flat_map(|id| edges.targets(id, READ)),
            ),
            Query::GetMutationImpact { ref location } => self.mutation_impact(location),
            Query::GetRulesProtecting { ref location } => self.rules_protecting(location),

            Query::GetAuthority { state_id } => side(self.state(state_id).map(State::is_server)),
            Query::GetActionAuthority { action_id } => {
                side(self.action(action_id).map(|_| index.flow(action_id).is_server_action))
            }
            Query::GetServerActions {} => self.nodes(self.server_actions()),
            Query::GetClientWritableStates {} => {
                self.states(|state| state.derivation.is_none() && !state.is_server())
            }
            Query::GetServerWritableStates {} => {
                self.states(|state| state.derivation.is_none() && state.is_server())
            }
            Query::GetServerOnlyStates {} => self.states(|state| state.server_only),
            Query::GetEphemeralStates {} => self.states(|state| state.ephemeral),
            Query::GetActionsAffectingServerState {} => self.actions_affecting_server_state()?,
            Query::GetAuthorizationForAction { action_id } => {
                self.property(action_id, "authorization")
            }
            Query::GetUnauthorizedServerActions {} => self.nodes(
                self.server_actions()
                    .filter(|id| self.action(*id).is_some_and(|def| def.authorization.is_none())),
            ),
            Query::GetPersistenceForState { state_id } => self.property(state_id, "persistence"),
            Query::IsClientInvocable { action_id } => {
                Reply::value(self.action(action_id).is_some_and(|action| action.allows(Client)))
            }
            Query::IsSystemOnly { action_id } => Reply::value(self.is_system_only(action_id)),
            Query::GetSystemOnlyActions {} => {
                self.matching(Kind::Action, |node| self.is_system_only(node.key()))
            }
            Query::GetTriggersTargetingClientOnlyActions {} => {
                self.matching(Kind::Trigger, |node| {
                    let action =
                        node.as_trigger().and_then(|trigger| self.action(trigger.action_id));
                    action.is_some_and(|action| !action.allows(System))
                })
            }

            Query::ListIntegrations {} => self.all(Kind::Integration),
            Query::ListSubscriptions {} => self.all(Kind::Subscription),
            Query::ListStorages {} => self.all(Kind::Storage),
            Query::ListIntegrationOperations { integration_id } => {
                self.nodes(self.operations_of(integration_id))
            }
            Query::GetIntegrationOperation { id } => {
                Reply::node(self.node_of(Kind::IntegrationOperation, id))
            }
            Query::GetActionsUsingIntegration { integration_id } => {
                self.sorted(self.actions_using_integration(integration_id))
            }
            Query::GetEffectsForAction { action_id } => self.nodes(self.effects_of(action_id)),
            Query::GetExternalDependencies {} => Reply::Record(vec![
                ("integrations", self.all(Kind::Integration)),
                ("operations", self.all(Kind::IntegrationOperation)),
                ("storages", self.all(Kind::Storage)),
            ]),
            Query::GetTriggersForAction { action_id } => {
                self.nodes(self.mentioning(action_id, |node| {
                    node.as_trigger().is_some_and(|def| def.action_id == action_id)
                }))
            }
            Query::GetTimedTriggers {} => self.matching(Kind::Trigger, |node| {
                node.as_trigger().is_some_and(|def| {
                    matches!(def.when, When::Interval { .. } | When::Delay { .. })
                })
            }),
            Query::GetActionsTriggeredByEvent { event_id } => {
                self.nodes(self.triggered_by(event_id))
            }
            Query::GetTriggeredEvents {} | Query::GetWebhookEvents {} => self
                .matching(Kind::Event, |event| index.list(List::TriggersOn(event.key())).len() > 0),
            Query::GetSubscriptionsForIntegration { integration_id: id } => {
                self.nodes(self.mentioning(id, |node| {
                    node.as_subscription().is_some_and(|def| def.integration_id == id)
                }))
            }
            Query::GetEventForSubscription { subscription_id } => {
                Reply::node(self.event_of(subscription_id))
            }
            Query::GetActionsReachableFromSubscription { subscription_id } => {
                self.nodes(self.reachable_from(subscription_id))
            }
            Query::GetExternalEventSources {} => self.external_event_sources(),
            Query::GetActionsUsingStorage { storage_id } => {
                self.sorted(self.actions_using_storage(storage_id))
            }
            Query::GetStoragesWithoutAccessRules {} => self.matching(Kind::Storage, |node| {
                node.as_storage().is_some_and(|def| {
                    def.read_authorization.is_none() && def.upload_authorization.is_none()
                })
            }),

            Query::GetTheme {} => {
                Reply::Value(Theme::completed(index.graph().header().theme.as_ref()))
            }
            Query::GetPresentation { node_id } => self.declared_presentation(node_id),
            Query::ResolvePresentation { node_id } => self.resolved(node_id),
            Query::ResolveAllPresentation {} => self.all_resolved(),
            Query::GetUxRole { node_id } => self.ux_role(node_id),
            Query::GetResponsiveBehavior { node_id } => self.responsive_behavior(node_id),
            Query::FindNodesByUxRole { ref ux_role } => {
                self.nodes(self.styled(ux_role, |style| style.ux_role))
            }
            Query::FindNodesByRole { ref role } => {
                self.nodes(self.styled(role, |style| style.role))
            }
            Query::FindNodesByDensity { ref density } => {
                self.nodes(self.styled(density, |style| style.density.clone()))
            }
            Query::GetViewsUsingRole { ref role } => {
                self.nodes(edges.enclosing_views(self.styled(role, |style| style.role)))
            }
            Query::GetDestructiveActions { view_id } => {
                self.actions_serving(view_id, UxRole::DestructiveAction)
            }
            Query::GetPrimaryActions { view_id } => {
                self.actions_serving(view_id, UxRole::PrimaryAction)
            }
            Query::GetFormsWithoutPrimaryAction {} => self.forms_without_primary_action(),
            Query::GetOpaquePresentationNodes {} => self.opaque_nodes(),
            Query::GetDiagnosticPresentations { action_id } => {
                self.nodes(self.diagnostics_for(action_id))
            }
            Query::GetActionsWithoutDiagnosticPresentation {} => self.actions_without_diagnostic(),
            Query::GetPresentationWarnings { view_id } => self.presentation_warnings(view_id),
            Query::GetFormStructure { form_id } => self.form_structure(form_id)?,
        })
    }

    fn state(&self, id: Id) -> Option<&'db State> {
        self.index.node(id)?.as_state()
    }

    fn node_of(&self, kind: NodeKind, id: Id) -> Option<&'db Arc<StoredNode>> {
        self.index.node(id).filter(|node| node.kind() == kind)
    }

    fn of_kind(
        &self,
        kind: NodeKind,
        ids: impl IntoIterator<Item = Id>,
    ) -> impl Iterator<Item = Id> {
        ids.into_iter().filter(move |id| self.edges.kind(*id) == Some(kind))
    }

    /// The nodes that mention `id` and pass the test, in document order.
    fn mentioning(&self, id: Id, test: impl Fn(&StoredNode) -> bool) -> impl Iterator<Item = Id> {
        self.index
            .nodes_on(List::Mentioning(id))
            .filter(move |node| test(node))
            .map(|node| node.key())
    }

    /// Each node once, in the order given.
    fn nodes(&self, ids: impl IntoIterator<Item = Id>) -> Reply {
        Reply::nodes(Ids::from_iter(ids).into_iter().filter_map(|id| self.index.node(id)))
    }

    /// Each node once, in document order.
    fn sorted(&self, ids: impl IntoIterator<Item = Id>) -> Reply {
        self.nodes(self.edges.in_order(ids))
    }

    fn only(&self, kind: NodeKind, ids: impl IntoIterator<Item = Id>) -> Reply {
        self.nodes(self.of_kind(kind, ids))
    }

    fn all(&self, kind: NodeKind) -> Reply {
        Reply::nodes(self.index.nodes_of(kind))
    }

    fn matching(&self, kind: NodeKind, test: impl Fn(&StoredNode) -> bool) -> Reply {
        Reply::nodes(self.index.nodes_of(kind).filter(|node| test(node)))
    }

    fn states(&self, test: impl Fn(&State) -> bool) -> Reply {
        self.matching(NodeKind::State, |node| node.as_state().is_some_and(&test))
    }

    /// One key of a node, as it is written.
    fn property(&self, id: Id, key: &str) -> Reply {
        Reply::value(
            self.index.node(id).and_then(|node| node.to_value().get_mut(key).map(Value::take)),
        )
    }
}

fn plain(kinds: &Option<Vec<Parsed<EdgeKind>>>) -> Option<Vec<EdgeKind>> {
    kinds.as_ref().map(|kinds| kinds.iter().map(|kind| **kind).collect())
}

fn side(is_server: Option<bool>) -> Reply {
    Reply::value(is_server.map(|is_server| if is_server { "server" } else { "client" }))
}
