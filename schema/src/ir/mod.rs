//! What a graph compiles to. The Server IR, which an authority runs, is declared here, with the
//! nodes that the client IR shares.

mod client;

pub use client::{ClientIr, CompiledRoute, Segment, UiNode};

use crate::Id;
use crate::graph::{
    Action, Constraint, Entity, Event, Expr, ExpressionDef, Field, IntegrationOperation,
    InvocationSource, NodeKind, OperationMode, State, Storage, Subscription, TransitionConstraint,
    Trigger, records,
};
use crate::shape::{Entries, Opaque};

/// How much a runtime must know to run a document. A document declares the lowest that covers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contract {
    V1,
    V2,
    V3,
    V4,
    V5,
}

impl Contract {
    pub const ALL: &[Self] = &[Self::V1, Self::V2, Self::V3, Self::V4, Self::V5];

    pub fn label(self) -> &'static str {
        [
            "axiom.server.v1",
            "axiom.server.v2",
            "axiom.server.v3",
            "axiom.server.v4",
            "axiom.server.v5",
        ][self as usize]
    }
}

macro_rules! nodes {
    ($($name:ident($def:ident): $kind:literal,)*) => {$(
        records! {
            /// A node of the graph, copied whole.
            pub struct $name {
                #[shape(names = Declaration)]
                pub id: Id,
                #[schemars(with = "String", extend("const" = $kind))]
                pub kind: Option<NodeKind>,
                pub name: Option<String>,
                pub metadata: Option<Opaque>,
                #[serde(flatten)]
                pub def: $def,
            }
        }

        impl std::ops::Deref for $name {
            type Target = $def;

            fn deref(&self) -> &$def {
                &self.def
            }
        }
    )*};
}

nodes! {
    EntityNode(Entity): "entity",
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
        #[schemars(regex(pattern = r"^axiom\.server\.v[1-5]$"))]
        pub contract: String,
        #[serde(default)]
        pub id: String,
        #[serde(default)]
        pub name: String,
        #[serde(default)]
        pub version: String,
        #[serde(default)]
        pub entities: Vec<EntityNode>,
        /// Every field, by id.
        #[serde(default)]
        pub fields: Entries<IndexedField>,
        /// The server's states, and all that its actions and rules read.
        pub states: Vec<StateNode>,
        /// The server actions by id, their guards spelled as `preconditions` and `failureModes`.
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
        /// The named expressions that the rest uses.
        pub expression_defs: Option<Entries<ExpressionNode>>,
    }
}

impl ServerIr {
    /// The label that a compiler gives this document.
    pub fn contract_to_declare(&self) -> Contract {
        let actions = || self.actions.values();
        let is_restricted = |action: &ActionNode| {
            !(action.allows(InvocationSource::Client) && action.allows(InvocationSource::System))
        };
        let by_sources = if actions().any(is_restricted) { Contract::V4 } else { Contract::V1 };
        self.contract_needed(actions().flat_map(|action| action.expressions())).max(by_sources)
    }

    /// The lowest label that a runtime accepts. It can be lower than ours: Axiom 0.9 overlooks
    /// selectors, and counts a source that is listed twice as two.
    pub fn lowest_contract(&self) -> Contract {
        self.contract_needed(self.actions.values().flat_map(|action| {
            let rules = action
                .conditions()
                .chain(&action.postconditions)
                .chain(action.authorization.as_deref());
            let selector_count = |op: &crate::graph::Op| {
                op.target().map_or(0, |target| target.expressions().count())
            };
            rules.chain(
                action
                    .all_operations()
                    .flat_map(move |op| op.expressions().skip(selector_count(op))),
            )
        }))
    }

    fn contract_needed<'a>(&'a self, of_actions: impl Iterator<Item = &'a Expr>) -> Contract {
        let operations = || self.actions.values().flat_map(|action| &action.operations);
        let invocations = || self.actions.values().filter_map(|action| action.invocation.as_ref());
        if !self.subscriptions.is_empty()
            || !self.storages.is_empty()
            || operations().any(|op| op.storage_id().is_some())
        {
            return Contract::V5;
        }
        if invocations().any(|invocation| {
            invocation.allowed_sources.as_ref().is_some_and(|sources| sources.len() < 2)
        }) || self
            .integration_operations
            .values()
            .any(|operation| operation.mode == OperationMode::Effect)
        {
            return Contract::V4;
        }
        if !(self.integrations.is_empty()
            && self.integration_operations.is_empty()
            && self.events.is_empty()
            && self.triggers.is_empty())
        {
            return Contract::V3;
        }
        let mut needs_v2 = self.expression_defs.is_some() || invocations().next().is_some();
        let derivations = self.states.iter().filter_map(|state| state.derivation.as_ref());
        let rules = self
            .constraints
            .iter()
            .map(|rule| &rule.expression)
            .chain(self.transition_constraints.iter().map(|rule| &rule.expression));
        for root in of_actions.chain(derivations).chain(rules) {
            root.for_each(&mut |expr| {
                needs_v2 |= matches!(expr, Expr::Group { .. } | Expr::ExpressionRef { .. })
            });
        }
        if needs_v2 { Contract::V2 } else { Contract::V1 }
    }
}
