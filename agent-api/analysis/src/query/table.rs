//! The one table of queries. Its doc comments are the reference that users read.

use axiom_schema::graph::{EdgeKind, Expr, Location, NodeKind};
use axiom_schema::shape::Parsed;
use axiom_schema::{FieldId, Id};
use axiom_syntax::compact::Expanded;
use axiom_syntax::graph::PolicyKey;
use axiom_syntax::whole::whole;
use schemars::JsonSchema;
use serde::Deserialize;

/// A question about a graph, valid or not. An unknown id gets an empty list, `null` or `false`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub enum Query {
    /// A first look, in under 8 KB: counts of nodes, policies and findings, the entities, and the
    /// external surface.
    ///
    /// `omitted` counts what did not fit.
    GetOverview {},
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
    },
    /// All that a subscription, event, trigger or action may set off, through `invoke` and effect
    /// outcomes too.
    ///
    /// The answer is `{actions, states, effects, queries, storages,
    /// analysisComplete}`, with lists of `{id, path}`. `states` are those written.
    GetReach {
        /// The node to start from.
        id: Id,
    },
    /// Who may reach each server action, server state and store, and what they can then write or
    /// learn.
    ///
    /// The answer is `{actions, states, storages, nextCursor?}`. Each way in is
    /// `{source, path, rules}`.
    GetAccessMatrix {
        /// Keeps only the row of this action, state or store.
        id: Option<Id>,
        /// The most rows on a page; 50 if left out.
        #[serde(default, deserialize_with = "whole", skip_serializing_if = "Option::is_none")]
        limit: Option<u32>,
        /// The `nextCursor` of the page before.
        cursor: Option<Id>,
    },
    /// The node with this id, or one part of it; `null` if there is none.
    GetNode {
        /// The node's id.
        id: Id,
        /// A JSON pointer from the node, such as `/guards/0/condition`.
        pointer: Option<String>,
    },
    /// A field and the entity that declares it, as `{entityId, field}`, or `null`.
    GetField {
        /// The field's id.
        id: FieldId,
    },
    /// Every mention of a node, field or parameter apart from its declaration, as
    /// `[{nodeId, pointer, role}]`.
    ///
    /// The pointer leads from the node; in the header and the stored edges, `nodeId` is `null` and
    /// it leads from the document. Keys of arguments, seeds and record literals count. Free text
    /// does not.
    FindReferences {
        /// Any id, declared or not.
        id: Id,
    },
    /// The declarations in the policies, in the order of their file, each as
    /// `{key, target, pointer, value, defaults}`.
    ///
    /// `defaults` gives the numbers that `value` leaves out.
    GetPolicies {
        /// Keeps only those under this key.
        key: Option<PolicyKey>,
        /// Keeps only those that mention this id.
        id: Option<Id>,
    },
    /// The edges that leave a node, then those that enter it.
    GetEdges {
        /// The node's id.
        id: Id,
        /// The kinds of edge that count; all if left out.
        kinds: Option<Vec<Parsed<EdgeKind>>>,
    },
    /// The nodes that a node has an edge to.
    GetDependencies {
        /// The node's id.
        id: Id,
        /// The kinds of edge that count; all if left out.
        kinds: Option<Vec<Parsed<EdgeKind>>>,
    },
    /// The nodes that have an edge to a node.
    GetDependents {
        /// The node's id.
        id: Id,
        /// The kinds of edge that count; all if left out.
        kinds: Option<Vec<Parsed<EdgeKind>>>,
    },
    /// The nodes that read a state, are bound to it or derive from it.
    GetReaders {
        /// The state's id.
        state_id: Id,
    },
    /// The actions whose own operations write a state. Inputs are left out.
    GetWriters {
        /// The state's id.
        state_id: Id,
    },
    /// The nodes that read a field of any record, themselves or through named expressions and
    /// `invoke`.
    GetFieldReaders {
        /// The field's id.
        field_id: FieldId,
    },
    /// The actions and inputs that may change a field: by name, with a whole record, or through
    /// `invoke`.
    GetFieldWriters {
        /// The field's id.
        field_id: FieldId,
    },
    /// The states whose type is an entity, or a collection or an optional of it.
    GetStatesForEntity {
        /// The entity's id.
        entity_id: Id,
    },
    /// The constraints that check each record of an entity.
    GetConstraintsForEntity {
        /// The entity's id.
        entity_id: Id,
    },
    /// The transition constraints on how an entity's records may change.
    GetTransitionConstraintsForEntity {
        /// The entity's id.
        entity_id: Id,
    },
    /// The actions that build, change or remove an entity's records, nested ones too, themselves or
    /// through `invoke`.
    GetActionsForEntity {
        /// The entity's id.
        entity_id: Id,
    },
    /// The inputs that edit, and the field displays that show, a field of an entity.
    GetUiNodesForEntity {
        /// The entity's id.
        entity_id: Id,
    },
    /// The views in which a field of an entity is edited or displayed.
    GetViewsForEntity {
        /// The entity's id.
        entity_id: Id,
    },
    /// The forms in which a field of an entity is edited.
    GetFormsForEntity {
        /// The entity's id.
        entity_id: Id,
    },
    /// The actions that are marked destructive or remove a member, in a `for-each` or through
    /// `invoke` too.
    FindDestructiveActions {},
    /// The neighbourhood of a node, along edges in both directions, as `{nodes, edges}`.
    GetSubgraph {
        /// The node to start from.
        root: Id,
        /// How many edges away to go; 1 if left out.
        #[serde(default, deserialize_with = "whole", skip_serializing_if = "Option::is_none")]
        depth: Option<u32>,
        /// The kinds of edge to follow; all if left out.
        edge_kinds: Option<Vec<Parsed<EdgeKind>>>,
    },
    /// The target of every `ref` in an expression and in the named expressions that it uses,
    /// repeats kept.
    ReferencedBy {
        /// Any expression; it need not be in the graph.
        expression: Expanded<Expr>,
    },
    /// All named expressions.
    ListExpressionDefinitions {},
    /// The named expression with this id, or `null`.
    GetExpressionDefinition {
        /// The named expression's id.
        id: Id,
    },
    /// The nodes that use a named expression directly.
    GetExpressionConsumers {
        /// The named expression's id.
        id: Id,
    },
    /// The states that a named expression reads, itself or through others.
    GetExpressionDependencies {
        /// The named expression's id.
        id: Id,
    },
    /// What a write to a location touches: its other writers, derived states, rules and views.
    ///
    /// `analysisComplete` is false while any native operation declares no effects; `analysisGaps`
    /// names those.
    GetMutationImpact {
        /// The place that would be written.
        location: Expanded<Location>,
    },
    /// The rules that a write to a location could break, as `{constraints, transitionConstraints}`.
    GetRulesProtecting {
        /// The place that would be written.
        location: Expanded<Location>,
    },
    /// Which side owns a state: `client` or `server`; `null` if it is not a state.
    GetAuthority {
        /// The state's id.
        state_id: Id,
    },
    /// Which side runs an action: `client` or `server`; `null` if it is not an action.
    GetActionAuthority {
        /// The action's id.
        action_id: Id,
    },
    /// The actions that run on the server, because they write its state or reach an integration or
    /// a store.
    GetServerActions {},
    /// The stored states that the client owns.
    GetClientWritableStates {},
    /// The stored states that the server owns.
    GetServerWritableStates {},
    /// The states that are never sent to a client.
    GetServerOnlyStates {},
    /// The states that belong to the interface alone.
    GetEphemeralStates {},
    /// Each server action with the stored server states that it writes, through `invoke` too, as
    /// `{action, stateIds}`.
    GetActionsAffectingServerState {},
    /// An action's `authorization` expression, or `null`.
    GetAuthorizationForAction {
        /// The action's id.
        action_id: Id,
    },
    /// The server actions that have no `authorization`, and so admit every known caller. A server
    /// opens them to anonymous callers only if the graph has no principal entity.
    GetUnauthorizedServerActions {},
    /// A state's `persistence` as it is declared, or `null`.
    GetPersistenceForState {
        /// The state's id.
        state_id: Id,
    },
    /// Whether a client may start an action.
    IsClientInvocable {
        /// The action's id.
        action_id: Id,
    },
    /// Whether a trigger may start an action and a client may not.
    IsSystemOnly {
        /// The action's id.
        action_id: Id,
    },
    /// The actions that a trigger may start and a client may not.
    GetSystemOnlyActions {},
    /// The triggers whose action refuses to be started by the system.
    GetTriggersTargetingClientOnlyActions {},
    /// All integrations.
    ListIntegrations {},
    /// All subscriptions.
    ListSubscriptions {},
    /// All stores of binary objects.
    ListStorages {},
    /// The operations of one integration, or of all.
    ListIntegrationOperations {
        /// The integration's id; all integrations if left out or empty.
        integration_id: Option<Id>,
    },
    /// The integration operation with this id, or `null`.
    GetIntegrationOperation {
        /// The operation's id.
        id: Id,
    },
    /// The actions that use an operation of an integration, themselves or through `invoke`.
    GetActionsUsingIntegration {
        /// The integration's id.
        integration_id: Id,
    },
    /// The integration effects that an action may cause, itself or through `invoke`.
    GetEffectsForAction {
        /// The action's id.
        action_id: Id,
    },
    /// All that the application declares of the outside world, as
    /// `{integrations, operations, storages}`.
    GetExternalDependencies {},
    /// The triggers that run an action.
    GetTriggersForAction {
        /// The action's id.
        action_id: Id,
    },
    /// The triggers that fire on an interval or after a delay.
    GetTimedTriggers {},
    /// The actions that an event's triggers run.
    GetActionsTriggeredByEvent {
        /// The event's id.
        event_id: Id,
    },
    /// The events that fire some trigger.
    GetTriggeredEvents {},
    /// Another name for `getTriggeredEvents`: the events that fire some trigger.
    GetWebhookEvents {},
    /// The subscriptions to an integration.
    GetSubscriptionsForIntegration {
        /// The integration's id.
        integration_id: Id,
    },
    /// The event that a subscription raises, or `null`.
    GetEventForSubscription {
        /// The subscription's id.
        subscription_id: Id,
    },
    /// The actions that one delivery may run: through triggers, `invoke`, and the outcome events of
    /// their effects.
    GetActionsReachableFromSubscription {
        /// The subscription's id.
        subscription_id: Id,
    },
    /// Where outside data comes in, as `{subscriptions, events, integrations, storages}`.
    GetExternalEventSources {},
    /// The actions that look up, commit or delete an object of a store, themselves or through
    /// `invoke`.
    GetActionsUsingStorage {
        /// The store's id.
        storage_id: Id,
    },
    /// The stores with neither `readAuthorization` nor `uploadAuthorization`, which nobody can use.
    GetStoragesWithoutAccessRules {},
    /// The declared theme, completed from the default one.
    GetTheme {},
    /// A UI node's `presentation` as it is written, or `null`.
    GetPresentation {
        /// The UI node's id.
        node_id: Id,
    },
    /// A UI node's whole look, with the origin of each part, or `null`.
    ResolvePresentation {
        /// The UI node's id.
        node_id: Id,
    },
    /// The whole look of every UI node, by id.
    ResolveAllPresentation {},
    /// What a UI node is for, declared or inferred, or `null`.
    GetUxRole {
        /// The UI node's id.
        node_id: Id,
    },
    /// What differs in a UI node's look on each class of device.
    GetResponsiveBehavior {
        /// The UI node's id.
        node_id: Id,
    },
    /// The UI nodes with this resolved `uxRole`.
    FindNodesByUxRole {
        /// A purpose, such as `primary-action`.
        ux_role: String,
    },
    /// The UI nodes with this resolved `role`.
    FindNodesByRole {
        /// A role, such as `destructive`; not an alias.
        role: String,
    },
    /// The UI nodes with this resolved `density`.
    FindNodesByDensity {
        /// `compact`, `comfortable` or `spacious`.
        density: String,
    },
    /// The views that show a node with this resolved `role`.
    GetViewsUsingRole {
        /// A role, such as `destructive`; not an alias.
        role: String,
    },
    /// The actions of the buttons in a view that are presented as destructive.
    GetDestructiveActions {
        /// The id of a view, or of any other UI node.
        view_id: Id,
    },
    /// The actions of a view's primary buttons, then those that its forms submit.
    GetPrimaryActions {
        /// The id of a view, or of any other UI node.
        view_id: Id,
    },
    /// The forms with neither a submit action nor a primary button that is ordinarily shown.
    GetFormsWithoutPrimaryAction {},
    /// The UI nodes with `rendererOverrides`.
    GetOpaquePresentationNodes {},
    /// The diagnostic nodes that show why an action failed.
    GetDiagnosticPresentations {
        /// The action's id.
        action_id: Id,
    },
    /// The actions that a user can run and that can refuse, with no diagnostic node to say why.
    GetActionsWithoutDiagnosticPresentation {},
    /// Validation's errors and warnings about presentation.
    GetPresentationWarnings {
        /// Keeps only the findings about this node and its descendants.
        view_id: Option<Id>,
    },
    /// A form's sections, inputs and actions.
    GetFormStructure {
        /// The form's id. Any other is refused.
        form_id: Id,
    },
}
