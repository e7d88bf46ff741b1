//! The one table of queries. A row gives a query's parameters, the type of its result, and how that
//! is found. Its doc comments are the reference that users read.

use axiom_schema::evolution::SchemaDiff;
use axiom_schema::graph::presentation::{Adaptation, UxRole};
use axiom_schema::graph::{
    Authority, EdgeKind, Entry, Expr, InvocationSource, Kind, Location, NodeKind, Presentation,
    Theme,
};
use axiom_schema::shape::Parsed;
use axiom_schema::{FieldId, Finding, Id};
use axiom_syntax::compact::Expanded;
use axiom_syntax::graph::PolicyKey;
use axiom_syntax::whole::whole;
use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::QueryContext;
use super::access::AccessMatrix;
use super::actions::{ActionWrites, ExternalDependencies, ExternalEventSources};
use super::authorization::{AuthorizationAnalysis, DecisionExplanation};
use super::evolution::{MigrationImpact, Previous, SchemaInspection};
use super::impact::{MutationImpact, ProtectingRules};
use super::live::LiveAnalysis;
use super::overview::Overview;
use super::parts::{AsWritten, FoundNode, Look, NodePart, Nodes};
use super::policies::FoundDeclaration;
use super::presentation::FormStructure;
use super::reach::ReachReport;
use super::search::NodePage;
use super::structure::{FoundField, Subgraph};
use super::tables::QueryExplanation;
use super::workflows::{WorkflowAnalysis, WorkflowExplanation};
use crate::compile::server_contract;
use crate::edges::{Edge, READ};
use crate::error::QueryError;
use crate::index::List;
use crate::references::{Name, Reference};
use crate::signature::result_entity;

/// Each row is `Name { parameters } -> Result = expression;`. The expression sees the parameters,
/// and the [`QueryContext`] under the name that the table starts with.
macro_rules! queries {
    (|$cx:ident| $(
        $(#[$about:meta])*
        $name:ident { $($(#[$parameter_about:meta])* $parameter:ident: $type:ty,)* }
            -> $result:ty = $answer:expr;
    )*) => {
        /// A question about a graph, valid or not. An unknown id gets an empty list, `null` or
        /// `false`.
        #[derive(Clone, Debug, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
        pub enum Query {
            $($(#[$about])* $name { $($(#[$parameter_about])* $parameter: $type,)* },)*
        }

        /// The result of any query.
        #[derive(Clone, Debug, Serialize)]
        #[serde(untagged)]
        pub(super) enum AnyResult {
            $($name(Box<$result>),)*
        }

        impl Query {
            pub(super) fn result(self, $cx: &QueryContext) -> Result<AnyResult, QueryError> {
                match self {
                    $(Self::$name { $($parameter),* } => Ok(AnyResult::$name(Box::new($answer))),)*
                }
            }

            /// The schema of the result of the query with this name, such as `getNode`. What it
            /// refers to is added to the generator's definitions.
            ///
            /// It describes answers about a well-formed graph. Of another, the parts that are given
            /// as they are written can be any JSON.
            pub fn result_schema(name: &str, generator: &mut SchemaGenerator) -> Option<Schema> {
                $(if is_name_of(stringify!($name), name) {
                    return Some(generator.subschema_for::<$result>());
                })*
                None
            }
        }
    };
}

/// Whether `name` is the variant's name as serde spells it, with a small first letter.
fn is_name_of(variant: &str, name: &str) -> bool {
    let (first, rest) = variant.split_at(1);
    name.strip_suffix(rest) == Some(&first.to_ascii_lowercase())
}

fn plain(kinds: Option<Vec<Parsed<EdgeKind>>>) -> Option<Vec<EdgeKind>> {
    kinds.map(|kinds| kinds.iter().map(|kind| **kind).collect())
}

fn side(is_server: bool) -> Authority {
    if is_server { Authority::Server } else { Authority::Client }
}

queries! {
    |cx|

    /// A first look, in under 8 KB: counts of nodes, policies and findings, the entities, and the
    /// external surface.
    ///
    /// `omitted` counts what did not fit.
    GetOverview {} -> Overview = cx.overview();

    /// The nodes whose id or name, or that of one of their fields, holds a text, as
    /// `{nodes, total, nextCursor?}`.
    ///
    /// `fieldIds` lists the fields on this page that match.
    FindNodes {
        /// Case is ignored. Every node matches if left out.
        text: Option<String>,
        /// Keeps only the nodes of this kind.
        kind: Option<Parsed<NodeKind>>,
        /// The most nodes on a page; 50 if left out.
        #[serde(default, deserialize_with = "whole", skip_serializing_if = "Option::is_none")]
        limit: Option<u32>,
        /// The `nextCursor` of the page before.
        cursor: Option<Id>,
    } -> NodePage = cx.find_nodes(text.as_deref(), kind.as_deref().copied(), limit, cursor)?;

    /// All that a subscription, event, trigger, action or workflow may set off, through `invoke`,
    /// workflows and effect outcomes too.
    ///
    /// The answer is `{actions, states, effects, queries, storages,
    /// analysisComplete}`, with lists of `{id, path}`. `states` are those written. `hiddenTables`,
    /// `tableQueries` and `workflows` are there if they have members.
    GetReach {
        /// The node to start from.
        id: Id,
    } -> Option<ReachReport> = cx.reach(id)?;

    /// Who may reach each server action, server state, store, query and workflow, and which rows
    /// of each table they can read and write.
    ///
    /// The answer is `{actions, states, storages, tables?, queries?, workflows?,
    /// authorizationPolicies?, nextCursor?}`. Each way in is `{source, path, rules}`.
    GetAccessMatrix {
        /// Keeps only the row with this id. An entity stands for its table.
        id: Option<Id>,
        /// The most rows on a page; 50 if left out.
        #[serde(default, deserialize_with = "whole", skip_serializing_if = "Option::is_none")]
        limit: Option<u32>,
        /// The `nextCursor` of the page before.
        cursor: Option<Id>,
    } -> AccessMatrix = cx.access_matrix(id, limit, cursor)?;

    /// The node with this id, or one part of it; `null` if there is none.
    GetNode {
        /// The node's id.
        id: Id,
        /// A JSON pointer from the node, such as `/guards/0/condition`.
        pointer: Option<String>,
    } -> Option<NodePart> = cx.part(id, pointer.unwrap_or_default())?;

    /// A field and the entity that declares it, as `{entityId, field}`, or `null`.
    GetField {
        /// The field's id.
        id: FieldId,
    } -> Option<FoundField> = cx.field(id);

    /// Every mention of a node, field or parameter apart from its declaration, as
    /// `[{nodeId, pointer, role}]`.
    ///
    /// The pointer leads from the node; in the header and the stored edges, `nodeId` is `null` and
    /// it leads from the document. Keys of arguments, seeds and record literals count. Free text
    /// does not.
    FindReferences {
        /// Any id, declared or not.
        id: Id,
    } -> Vec<Reference> = Name::new(cx.index, id).references(cx.index);

    /// The declarations in the policies, in the order of their file, each as
    /// `{key, target, pointer, value, defaults}`.
    ///
    /// `defaults` gives the numbers that `value` leaves out.
    GetPolicies {
        /// Keeps only those under this key.
        key: Option<PolicyKey>,
        /// Keeps only those that mention this id.
        id: Option<Id>,
    } -> Vec<FoundDeclaration> = cx.policies(key, id);

    /// The edges that leave a node, then those that enter it.
    GetEdges {
        /// The node's id.
        id: Id,
        /// The kinds of edge that count; all if left out.
        kinds: Option<Vec<Parsed<EdgeKind>>>,
    } -> Vec<Edge> = cx.edges.around(id, plain(kinds).as_deref());

    /// The nodes that a node has an edge to.
    GetDependencies {
        /// The node's id.
        id: Id,
        /// The kinds of edge that count; all if left out.
        kinds: Option<Vec<Parsed<EdgeKind>>>,
    } -> Nodes = cx.dependencies(id, plain(kinds).as_deref());

    /// The nodes that have an edge to a node.
    GetDependents {
        /// The node's id.
        id: Id,
        /// The kinds of edge that count; all if left out.
        kinds: Option<Vec<Parsed<EdgeKind>>>,
    } -> Nodes = cx.dependents(id, plain(kinds).as_deref());

    /// The nodes that read a state, are bound to it or derive from it.
    GetReaders {
        /// The state's id.
        state_id: Id,
    } -> Nodes = cx.nodes(cx.edges.sources(state_id, READ));

    /// The actions whose own operations write a state. Inputs are left out.
    GetWriters {
        /// The state's id.
        state_id: Id,
    } -> Nodes = cx.only(NodeKind::Action, cx.edges.sources(state_id, &[EdgeKind::Writes]));

    /// The nodes that read a field of any record, themselves or through named expressions,
    /// queries and `invoke`.
    GetFieldReaders {
        /// The field's id.
        field_id: FieldId,
    } -> Nodes = cx.sorted(cx.field_readers(field_id));

    /// The actions, workflows and inputs that may change a field: by name, with a whole record,
    /// through `invoke` or through a workflow.
    GetFieldWriters {
        /// The field's id.
        field_id: FieldId,
    } -> Nodes = cx.sorted(cx.field_writers(field_id));

    /// The states whose type is an entity, or a collection or an optional of it.
    GetStatesForEntity {
        /// The entity's id.
        entity_id: Id,
    } -> Nodes = cx.sorted(cx.states_for(entity_id));

    /// The constraints that check each record of an entity.
    GetConstraintsForEntity {
        /// The entity's id.
        entity_id: Id,
    } -> Nodes = cx.only(NodeKind::Constraint, cx.index.list(List::RulesOn(entity_id)));

    /// The transition constraints on how an entity's records may change.
    GetTransitionConstraintsForEntity {
        /// The entity's id.
        entity_id: Id,
    } -> Nodes = cx.only(NodeKind::TransitionConstraint, cx.index.list(List::RulesOn(entity_id)));

    /// The actions that build, change or remove an entity's records, nested ones too: themselves,
    /// through `invoke` or through a workflow.
    GetActionsForEntity {
        /// The entity's id.
        entity_id: Id,
    } -> Nodes = cx.sorted(cx.actions_for(entity_id));

    /// The inputs that edit, and the field displays that show, a field of an entity.
    GetUiNodesForEntity {
        /// The entity's id.
        entity_id: Id,
    } -> Nodes = cx.nodes(cx.ui_nodes_for(entity_id));

    /// The views in which a field of an entity is edited or displayed.
    GetViewsForEntity {
        /// The entity's id.
        entity_id: Id,
    } -> Nodes = cx.nodes(cx.edges.enclosing_views(cx.ui_nodes_for(entity_id)));

    /// The forms in which a field of an entity is edited.
    GetFormsForEntity {
        /// The entity's id.
        entity_id: Id,
    } -> Nodes = cx.forms_for(entity_id);

    /// The actions that are marked destructive or remove a member, in a `for-each` or through
    /// `invoke` or a workflow too.
    FindDestructiveActions {} -> Nodes = cx.sorted(cx.destructive_actions());

    /// The neighbourhood of a node, along edges in both directions, as `{nodes, edges}`.
    GetSubgraph {
        /// The node to start from.
        root: Id,
        /// How many edges away to go; 1 if left out.
        #[serde(default, deserialize_with = "whole", skip_serializing_if = "Option::is_none")]
        depth: Option<u32>,
        /// The kinds of edge to follow; all if left out.
        edge_kinds: Option<Vec<Parsed<EdgeKind>>>,
    } -> Subgraph = cx.subgraph(root, depth.unwrap_or(1), plain(edge_kinds).as_deref())?;

    /// The target of every `ref` in an expression and in the named expressions that it uses,
    /// repeats kept.
    ReferencedBy {
        /// Any expression; it need not be in the graph.
        expression: Expanded<Expr>,
    } -> Vec<Id> = cx.referenced_by(&expression);

    /// All named expressions.
    ListExpressionDefinitions {} -> Nodes = cx.all(NodeKind::Expression);

    /// The named expression with this id, or `null`.
    GetExpressionDefinition {
        /// The named expression's id.
        id: Id,
    } -> Option<FoundNode> = cx.node_of(NodeKind::Expression, id);

    /// The nodes that use a named expression directly.
    GetExpressionConsumers {
        /// The named expression's id.
        id: Id,
    } -> Nodes = cx.expression_consumers(id);

    /// The states that a named expression reads, itself or through others.
    GetExpressionDependencies {
        /// The named expression's id.
        id: Id,
    } -> Nodes = cx.expression_dependencies(id);

    /// What a write to a location touches: its other writers, derived states, rules, views and
    /// queries.
    ///
    /// `analysisComplete` is false while any native operation declares no effects; `analysisGaps`
    /// names those.
    GetMutationImpact {
        /// The place that would be written.
        location: Expanded<Location>,
    } -> Option<MutationImpact> = cx.mutation_impact(&location);

    /// The rules that a write to a location could break, as `{constraints, transitionConstraints,
    /// readPolicies?, uniqueFieldIds?}`.
    GetRulesProtecting {
        /// The place that would be written.
        location: Expanded<Location>,
    } -> Option<ProtectingRules> = cx.rules_protecting(&location);

    /// Which side owns a state: `client` or `server`; `null` if it is not a state.
    GetAuthority {
        /// The state's id.
        state_id: Id,
    } -> Option<Authority> = cx.state(state_id).map(|state| side(state.is_server()));

    /// Which side runs an action: `client` or `server`; `null` if it is not an action.
    GetActionAuthority {
        /// The action's id.
        action_id: Id,
    } -> Option<Authority> =
        cx.action(action_id).map(|_| side(cx.index.flow(action_id).is_server_action));

    /// The actions that run on the server, because they write its state or a table, run a query,
    /// start a workflow, or reach an integration or a store.
    GetServerActions {} -> Nodes = cx.nodes(cx.server_actions());

    /// The stored states that the client owns.
    GetClientWritableStates {} -> Nodes =
        cx.states(|state| state.derivation.is_none() && !state.is_server());

    /// The stored states that the server owns.
    GetServerWritableStates {} -> Nodes =
        cx.states(|state| state.derivation.is_none() && state.is_server());

    /// The states that are never sent to a client.
    GetServerOnlyStates {} -> Nodes = cx.states(|state| state.server_only);

    /// The states that belong to the interface alone.
    GetEphemeralStates {} -> Nodes = cx.states(|state| state.ephemeral);

    /// Each server action with the stored server states that it writes, through `invoke` too, as
    /// `{action, stateIds}`.
    GetActionsAffectingServerState {} -> Vec<ActionWrites> = cx.actions_affecting_server_state()?;

    /// An action's `authorization` expression, or `null`.
    GetAuthorizationForAction {
        /// The action's id.
        action_id: Id,
    } -> Option<AsWritten> = cx.property(action_id, "authorization");

    /// The server actions that have neither `authorization` nor an authorization policy, and so
    /// admit every known caller. A server opens them to anonymous callers only if the graph has no
    /// principal entity.
    GetUnauthorizedServerActions {} -> Nodes = cx.unauthorized_server_actions();

    /// A state's `persistence` as it is declared, or `null`.
    GetPersistenceForState {
        /// The state's id.
        state_id: Id,
    } -> Option<AsWritten> = cx.property(state_id, "persistence");

    /// Whether a client may start an action.
    IsClientInvocable {
        /// The action's id.
        action_id: Id,
    } -> bool = cx.action(action_id).is_some_and(|action| action.allows(InvocationSource::Client));

    /// Whether a trigger may start an action and a client may not.
    IsSystemOnly {
        /// The action's id.
        action_id: Id,
    } -> bool = cx.is_system_only(action_id);

    /// The actions that a trigger may start and a client may not.
    GetSystemOnlyActions {} -> Nodes =
        cx.matching(NodeKind::Action, |node| cx.is_system_only(node.key()));

    /// The triggers whose action refuses to be started by the system.
    GetTriggersTargetingClientOnlyActions {} -> Nodes = cx.triggers_of_client_only_actions();

    /// All queries.
    ListQueries {} -> Nodes = cx.all(NodeKind::Query);

    /// All relationships.
    ListRelationships {} -> Nodes = cx.all(NodeKind::Relationship);

    /// All read policies.
    ListReadPolicies {} -> Nodes = cx.all(NodeKind::ReadPolicy);

    /// The query with this id, or `null`.
    GetQuery {
        /// The query's id.
        id: Id,
    } -> Option<FoundNode> = cx.node_of(NodeKind::Query, id);

    /// The relationship with this id, or `null`.
    GetRelationship {
        /// The relationship's id.
        id: Id,
    } -> Option<FoundNode> = cx.node_of(NodeKind::Relationship, id);

    /// The relationships that have an entity at either end.
    GetRelationshipsForEntity {
        /// The entity's id.
        id: Id,
    } -> Nodes = cx.relationships_for(id);

    /// An entity's read policy, or `null`.
    GetReadPolicyForEntity {
        /// The entity's id.
        id: Id,
    } -> Option<FoundNode> = cx.nodes(cx.read.read_policy_of(id)).pop();

    /// The read policy that a query names, or else that of its source, or `null`.
    GetReadPolicyForQuery {
        /// The query's id.
        id: Id,
    } -> Option<FoundNode> =
        cx.nodes(cx.query(id).and_then(|query| cx.read.read_policy_for(query))).pop();

    /// A query's parameters, as they are declared.
    GetQueryParameters {
        /// The query's id.
        id: Id,
    } -> Vec<AsWritten> = cx.query_parameters(id);

    /// Whether a query gives totals in place of rows.
    IsAggregateQuery {
        /// The query's id.
        id: Id,
    } -> bool = cx.query(id).is_some_and(|query| query.is_aggregate());

    /// The id of the entity that a query projects its rows to, or else of its source, or `null`.
    GetQueryResultEntity {
        /// The query's id.
        id: Id,
    } -> Option<Id> = cx.query(id).map(result_entity);

    /// A query's source, then the entities that it joins.
    GetQueryEntities {
        /// The query's id.
        id: Id,
    } -> Nodes = cx.only(NodeKind::Entity, cx.query_entities(id));

    /// The relationships that a query uses, in order.
    GetQueryRelationships {
        /// The query's id.
        id: Id,
    } -> Nodes = cx.query_relationships(id);

    /// The ids of the fields that a query's clauses mention.
    GetQueryFields {
        /// The query's id.
        id: Id,
    } -> Vec<FieldId> = cx.query_fields(id);

    /// The actions whose own operations write an entity that a query reads, or a state of one.
    GetActionsInvalidatingQuery {
        /// The query's id.
        id: Id,
    } -> Nodes = cx.nodes(cx.actions_invalidating(id));

    /// The queries that read an entity which an action's own operations write.
    GetQueriesInvalidatedByAction {
        /// The action's id.
        id: Id,
    } -> Nodes = cx.sorted(cx.queries_invalidated_by(id));

    /// A query with its defaults filled in, its rules, and the indexes that serve it; or `null`.
    ///
    /// `plan.scan` says why it may read the whole table, if it may, and what to change.
    ExplainQuery {
        /// The query's id.
        id: Id,
    } -> Option<QueryExplanation> = cx.explain_query(id);

    /// Whether a query can be kept live, and what wakes it. An id that is no query's is refused.
    AnalyzeLiveQuery {
        /// The query's id.
        id: Id,
    } -> LiveAnalysis = cx.analyze_live_query(id)?;

    /// The authorization policies, what protects each action, query and workflow, and which have no
    /// rule.
    AnalyzeAuthorization {} -> AuthorizationAnalysis = cx.analyze_authorization();

    /// Whether the rules of an action, a query or a workflow's start let a caller in, and why; or
    /// `null`.
    ///
    /// No state has a value here, so an `authorization` that reads one gives `legacy-error`.
    ExplainAuthorizationDecision {
        /// The action's id.
        action_id: Option<Id>,
        /// The query's id, if no action is named.
        query_id: Option<Id>,
        /// The id of a workflow to start, if neither is named.
        workflow_id: Option<Id>,
        /// The caller's record, keyed by field id; anonymous if left out.
        principal: Option<Map<String, Value>>,
        /// The value of `axiom_resource`; `null` if left out.
        resource: Option<Map<String, Value>>,
    } -> Option<DecisionExplanation> = {
        let named = [action_id, query_id, workflow_id];
        cx.explain_decision(named, &principal.into(), &resource.into())
    };

    /// A workflow's reachable steps, its actions and events, and how it can wait and end. An id
    /// that is no workflow's is refused.
    AnalyzeWorkflow {
        /// The workflow's id.
        workflow_id: Id,
    } -> WorkflowAnalysis = cx.analyze_workflow(workflow_id)?;

    /// All that `analyzeWorkflow` gives, with who may start it and what protects each action.
    ExplainWorkflow {
        /// The workflow's id.
        workflow_id: Id,
    } -> WorkflowExplanation = cx.explain_workflow(workflow_id)?;

    /// The schema of the stored data: its version, its fingerprint, its parts and its migrations.
    InspectSchema {} -> SchemaInspection = cx.inspect_schema()?;

    /// How the schema differs from an older graph's, and what each difference means for stored
    /// data. A rename shows as a removal and an addition.
    DiffSchema {
        /// The older graph: `{path}`, `{document}`, `{revision}` or a document itself. With a
        /// `transactionId`, the committed graph if left out.
        #[serde(default)]
        previous: Previous,
    } -> SchemaDiff = cx.diff_schema(&previous)?;

    /// All that `diffSchema` gives, whether the migrations cover it, and the nodes concerned.
    MigrationImpact {
        /// The older graph: `{path}`, `{document}`, `{revision}` or a document itself. With a
        /// `transactionId`, the committed graph if left out.
        #[serde(default)]
        previous: Previous,
    } -> MigrationImpact = cx.migration_impact(&previous)?;

    /// The label of the graph's Server IR, such as `axiom.server.v6`.
    RequiredServerContract {} -> &'static str = server_contract(cx.index).label();

    /// All integrations.
    ListIntegrations {} -> Nodes = cx.all(NodeKind::Integration);

    /// All subscriptions.
    ListSubscriptions {} -> Nodes = cx.all(NodeKind::Subscription);

    /// All stores of binary objects.
    ListStorages {} -> Nodes = cx.all(NodeKind::Storage);

    /// The operations of one integration, or of all.
    ListIntegrationOperations {
        /// The integration's id; all integrations if left out or empty.
        integration_id: Option<Id>,
    } -> Nodes = cx.nodes(cx.operations_of(integration_id));

    /// The integration operation with this id, or `null`.
    GetIntegrationOperation {
        /// The operation's id.
        id: Id,
    } -> Option<FoundNode> = cx.node_of(NodeKind::IntegrationOperation, id);

    /// The actions that use an operation of an integration: themselves, through `invoke` or through
    /// a workflow.
    GetActionsUsingIntegration {
        /// The integration's id.
        integration_id: Id,
    } -> Nodes = cx.sorted(cx.actions_using_integration(integration_id));

    /// The integration effects that an action may cause: itself, through `invoke` or through a
    /// workflow.
    GetEffectsForAction {
        /// The action's id.
        action_id: Id,
    } -> Nodes = cx.nodes(cx.effects_of(action_id));

    /// All that the application declares of the outside world, as
    /// `{integrations, operations, storages}`.
    GetExternalDependencies {} -> ExternalDependencies = cx.external_dependencies();

    /// The triggers that run an action.
    GetTriggersForAction {
        /// The action's id.
        action_id: Id,
    } -> Nodes = cx.triggers_for(action_id);

    /// The triggers that fire on an interval, after a delay or on a schedule.
    GetTimedTriggers {} -> Nodes =
        cx.matching(NodeKind::Trigger, |node| node.facts().entry == Some(Entry::Timer));

    /// The actions that an event's triggers run, and those that follow a workflow's wait for it.
    GetActionsTriggeredByEvent {
        /// The event's id.
        event_id: Id,
    } -> Nodes = cx.nodes(cx.triggered_by(event_id));

    /// The events that a trigger or a workflow waits for.
    GetTriggeredEvents {} -> Nodes = cx.triggered_events();

    /// Another name for `getTriggeredEvents`: the events that a trigger or a workflow waits for.
    GetWebhookEvents {} -> Nodes = cx.triggered_events();

    /// The subscriptions to an integration.
    GetSubscriptionsForIntegration {
        /// The integration's id.
        integration_id: Id,
    } -> Nodes = cx.subscriptions_to(integration_id);

    /// The event that a subscription raises, or `null`.
    GetEventForSubscription {
        /// The subscription's id.
        subscription_id: Id,
    } -> Option<FoundNode> = cx.event_of(subscription_id);

    /// The actions that one delivery may run: through triggers, `invoke`, workflows, and the
    /// outcome events of their effects.
    GetActionsReachableFromSubscription {
        /// The subscription's id.
        subscription_id: Id,
    } -> Nodes = cx.nodes(cx.reachable_from(subscription_id));

    /// Where outside data comes in, as
    /// `{subscriptions, events, integrations, storages, workflows?}`.
    GetExternalEventSources {} -> ExternalEventSources = cx.external_event_sources();

    /// The actions that look up, commit or delete an object of a store: themselves, through
    /// `invoke` or through a workflow.
    GetActionsUsingStorage {
        /// The store's id.
        storage_id: Id,
    } -> Nodes = cx.sorted(cx.actions_using_storage(storage_id));

    /// The stores with neither `readAuthorization` nor `uploadAuthorization`, which nobody can use.
    GetStoragesWithoutAccessRules {} -> Nodes = cx.storages_without_access_rules();

    /// The declared theme, completed from the default one.
    GetTheme {} -> AsWritten<Theme> =
        Theme::completed(cx.index.graph().header().theme.as_ref()).into();

    /// A UI node's `presentation` as it is written, or `null`.
    GetPresentation {
        /// The UI node's id.
        node_id: Id,
    } -> Option<AsWritten<Presentation>> = cx.declared_presentation(node_id);

    /// A UI node's whole look, with the origin of each part, or `null`.
    ResolvePresentation {
        /// The UI node's id.
        node_id: Id,
    } -> Option<Look> = cx.resolved(node_id);

    /// The whole look of every UI node, by id.
    ResolveAllPresentation {} -> IndexMap<Id, Look> = cx.all_resolved();

    /// What a UI node is for, declared or inferred, or `null`.
    GetUxRole {
        /// The UI node's id.
        node_id: Id,
    } -> Option<AsWritten<String>> = cx.ux_role(node_id);

    /// What differs in a UI node's look on each class of device.
    GetResponsiveBehavior {
        /// The UI node's id.
        node_id: Id,
    } -> IndexMap<Box<str>, Adaptation> = cx.responsive_behavior(node_id);

    /// The UI nodes with this resolved `uxRole`.
    FindNodesByUxRole {
        /// A purpose, such as `primary-action`.
        ux_role: String,
    } -> Nodes = cx.nodes(cx.styled(&ux_role, |style| style.ux_role));

    /// The UI nodes with this resolved `role`.
    FindNodesByRole {
        /// A role, such as `destructive`; not an alias.
        role: String,
    } -> Nodes = cx.nodes(cx.styled(&role, |style| style.role));

    /// The UI nodes with this resolved `density`.
    FindNodesByDensity {
        /// `compact`, `comfortable` or `spacious`.
        density: String,
    } -> Nodes = cx.nodes(cx.styled(&density, |style| style.density));

    /// The views that show a node with this resolved `role`.
    GetViewsUsingRole {
        /// A role, such as `destructive`; not an alias.
        role: String,
    } -> Nodes = cx.nodes(cx.edges.enclosing_views(cx.styled(&role, |style| style.role)));

    /// The actions of the buttons in a view that are presented as destructive.
    GetDestructiveActions {
        /// The id of a view, or of any other UI node.
        view_id: Id,
    } -> Nodes = cx.actions_serving(view_id, UxRole::DestructiveAction);

    /// The actions of a view's primary buttons, then those that its forms submit.
    GetPrimaryActions {
        /// The id of a view, or of any other UI node.
        view_id: Id,
    } -> Nodes = cx.actions_serving(view_id, UxRole::PrimaryAction);

    /// The forms with neither a submit action nor a primary button that is ordinarily shown.
    GetFormsWithoutPrimaryAction {} -> Nodes = cx.forms_without_primary_action();

    /// The UI nodes with `rendererOverrides`.
    GetOpaquePresentationNodes {} -> Nodes = cx.opaque_nodes();

    /// The diagnostic nodes that show why an action failed.
    GetDiagnosticPresentations {
        /// The action's id.
        action_id: Id,
    } -> Nodes = cx.nodes(cx.diagnostics_for(action_id));

    /// The actions that a user can run and that can refuse, with no diagnostic node to say why.
    GetActionsWithoutDiagnosticPresentation {} -> Nodes = cx.actions_without_diagnostic();

    /// Validation's errors and warnings about presentation.
    GetPresentationWarnings {
        /// Keeps only the findings about this node and its descendants.
        view_id: Option<Id>,
    } -> Vec<Finding> = cx.presentation_warnings(view_id);

    /// A form's sections, inputs and actions.
    GetFormStructure {
        /// The form's id. Any other is refused.
        form_id: Id,
    } -> FormStructure = cx.form_structure(form_id)?;
}

impl Query {
    /// The older graph, if this query compares with one.
    pub fn previous_mut(&mut self) -> Option<&mut Previous> {
        match self {
            Self::DiffSchema { previous } | Self::MigrationImpact { previous } => Some(previous),
            _ => None,
        }
    }
}
