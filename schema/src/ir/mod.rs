//! What a graph compiles to. The Server IR, which an authority runs, is declared here, with the
//! nodes that the client IR shares.

mod client;
mod contract;

pub use crate::graph::whole::{EntityNode, RelationshipNode};
pub use client::{ClientIr, CompiledRoute, Segment, UiNode};
pub use contract::Contract;

use crate::Id;
use crate::graph::whole::whole_nodes;
use crate::graph::{
    Action, AuthorizationPolicy, Constraint, Event, ExpressionDef, Field, IntegrationOperation,
    Migration, NodeKind, Query, ReadPolicy, State, Storage, Subscription, TransitionConstraint,
    Trigger, Workflow, records,
};
use crate::shape::{Entries, Opaque};

whole_nodes! {
    StateNode(State): "state",
    ActionNode(Action): "action",
    ConstraintNode(Constraint): "constraint",
    TransitionConstraintNode(TransitionConstraint): "transition-constraint",
    ExpressionNode(ExpressionDef): "expression",
    IntegrationOperationNode(IntegrationOperation): "integration-operation",
    EventNode(Event): "event",
    TriggerNode(Trigger): "trigger",
    SubscriptionNode(Subscription): "subscription",
    StorageNode(Storage): "storage",
    QueryNode(Query): "query",
    ReadPolicyNode(ReadPolicy): "read-policy",
    AuthorizationPolicyNode(AuthorizationPolicy): "authorization-policy",
    MigrationNode(Migration): "migration",
    WorkflowNode(Workflow): "workflow",
}

records! {
    /// An outside system.
    pub struct IntegrationNode {
        #[shape(names = Declaration)]
        pub id: Id,
        pub name: Option<String>,
    }

    /// A field, and the entity that declares it.
    pub struct IndexedField {
        #[shape(names = Entity)]
        pub entity_id: Id,
        pub field: Field,
    }

    /// The server half of an application. It holds no user interface, and is never sent to a
    /// client.
    #[schemars(title = "Axiom Server IR")]
    pub struct ServerIr {
        /// What a runtime must know to run this document.
        #[schemars(regex(pattern = r"^axiom\.server\.(v[1-9]|x1)$"))]
        pub contract: String,
        #[serde(default)]
        pub id: String,
        #[serde(default)]
        pub name: String,
        #[serde(default)]
        pub version: String,
        /// 1 if left out.
        pub schema_version: Option<f64>,
        /// The SHA-256 of all that decides the shape of stored data.
        pub schema_fingerprint: Option<String>,
        #[serde(default)]
        pub migrations: Vec<MigrationNode>,
        #[serde(default)]
        pub entities: Vec<EntityNode>,
        /// Every field, by id.
        #[serde(default)]
        pub fields: Entries<IndexedField>,
        /// The server's states, and all that its actions and rules read.
        #[serde(default)]
        #[shape(always)]
        pub states: Vec<StateNode>,
        /// The server actions by id, their guards spelled as `preconditions` and `failureModes`.
        #[serde(default)]
        #[shape(always)]
        pub actions: Entries<ActionNode>,
        #[serde(default)]
        pub constraints: Vec<ConstraintNode>,
        #[serde(default)]
        pub transition_constraints: Vec<TransitionConstraintNode>,
        /// The entity that describes a caller.
        #[shape(names = Entity)]
        pub principal_entity_id: Option<Id>,
        /// The states that clients may see.
        #[serde(default)]
        #[shape(names = State)]
        pub observable_state_ids: Vec<Id>,
        #[serde(default)]
        pub integrations: Vec<IntegrationNode>,
        #[serde(default)]
        pub integration_operations: Entries<IntegrationOperationNode>,
        #[serde(default)]
        pub events: Vec<EventNode>,
        /// In the order in which they fire.
        #[serde(default)]
        pub triggers: Vec<TriggerNode>,
        #[serde(default)]
        pub subscriptions: Vec<SubscriptionNode>,
        #[serde(default)]
        pub storages: Vec<StorageNode>,
        #[serde(default)]
        pub queries: Vec<QueryNode>,
        #[serde(default)]
        pub relationships: Vec<RelationshipNode>,
        #[serde(default)]
        pub read_policies: Vec<ReadPolicyNode>,
        #[serde(default)]
        pub authorization_policies: Vec<AuthorizationPolicyNode>,
        #[serde(default)]
        pub workflows: Vec<WorkflowNode>,
        /// The named expressions that the rest uses.
        pub expression_defs: Option<Entries<ExpressionNode>>,
    }
}

impl ServerIr {
    /// Whether a store must be at its schema version.
    pub fn declares_schema(&self) -> bool {
        self.schema_fingerprint.is_some() || self.is_past_first_schema()
    }

    fn is_past_first_schema(&self) -> bool {
        !self.migrations.is_empty() || self.schema_version.is_some_and(|version| version > 1.0)
    }

    /// The read policy that governs an entity's table.
    pub fn read_policy_of(&self, entity_id: Id) -> Option<&ReadPolicyNode> {
        self.read_policies.iter().find(|policy| policy.entity_id == entity_id)
    }
}
