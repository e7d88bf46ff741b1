//! What one node may know of another without depending on its body.

mod outline;

use axiom_schema::graph::{
    Def, Expr, InvocationSource, Node, NodeKind, Op, OperationMode, Parameter, Persistence, Query,
    Relationship, Type,
};
use axiom_schema::{FieldId, Id};

pub(crate) use outline::{Outline, heading_level_of, severity_role};

/// An edit that leaves a node's signature equal rechecks none of the nodes that read only that.
#[derive(PartialEq)]
pub(crate) enum Signature<'a> {
    Entity {
        identity: Option<FieldId>,
    },
    State(StateSignature<'a>),
    Action(ActionSignature<'a>),
    Route {
        parameters: &'a [Parameter],
        view_id: Id,
    },
    Expression {
        parameters: &'a [Parameter],
        value_type: Option<&'a Type>,
    },
    IntegrationOperation {
        mode: OperationMode,
        parameters: &'a [Parameter],
        result_type: &'a Type,
    },
    Event {
        payload_type: &'a Type,
    },
    Storage {
        blob_entity_id: Id,
    },
    Query {
        parameters: &'a [Parameter],
        /// `None` if it gives totals.
        item_entity_id: Option<Id>,
    },
    Relationship(&'a Relationship),
    ReadPolicy {
        entity_id: Id,
        /// Its predicate is the literal `true`.
        shows_all: bool,
    },
    Workflow {
        inputs: &'a [Parameter],
    },
    Ui(Outline),
    /// Other nodes may know only its kind, and that it declares no parameters.
    Other,
}

#[derive(PartialEq)]
pub(crate) struct StateSignature<'a> {
    pub value_type: &'a Type,
    pub is_derived: bool,
    pub is_draft: bool,
    pub is_canonical: bool,
    pub is_server: bool,
    pub is_server_only: bool,
    /// The entity whose table it says it is.
    pub table_entity: Option<Id>,
    pub persistence: Option<&'a Persistence>,
}

impl StateSignature<'_> {
    /// The entity, if it is a stored collection of one. `unique` holds among such rows.
    pub(crate) fn stored_rows_entity(&self) -> Option<Id> {
        self.value_type.item().filter(|_| !self.is_derived && !self.is_draft)?.bare().entity()
    }
}

#[derive(PartialEq)]
pub(crate) struct ActionSignature<'a> {
    pub parameters: &'a [Parameter],
    pub allows_client: bool,
    pub allows_system: bool,
    /// Declared so, or with a top-level `remove`: the narrow sense that presentation uses.
    pub is_destructive: bool,
    pub has_query_operation: bool,
}

impl<'a> Signature<'a> {
    pub(crate) fn of(node: &'a Node) -> (NodeKind, Self) {
        let signature = match &node.def {
            Def::Entity(entity) => Self::Entity { identity: entity.identity_field_id },
            Def::State(state) => Self::State(StateSignature {
                value_type: &state.value_type,
                is_derived: state.derivation.is_some(),
                is_draft: state.draft,
                is_canonical: state.is_canonical(),
                is_server: state.is_server(),
                is_server_only: state.server_only,
                table_entity: state.table_entity(),
                persistence: state.persistence.as_ref(),
            }),
            Def::Action(action) => Self::Action(ActionSignature {
                parameters: &action.parameters,
                allows_client: action.allows(InvocationSource::Client),
                allows_system: action.allows(InvocationSource::System),
                is_destructive: action.destructive
                    || action.operations.iter().any(|op| matches!(op, Op::Remove { .. })),
                has_query_operation: action
                    .operations
                    .iter()
                    .any(|op| matches!(op, Op::Query { .. })),
            }),
            Def::Route(route) => {
                Self::Route { parameters: &route.parameters, view_id: route.view_id }
            }
            Def::Expression(def) => Self::Expression {
                parameters: &def.parameters,
                value_type: def.value_type.as_ref(),
            },
            Def::IntegrationOperation(operation) => Self::IntegrationOperation {
                mode: operation.mode,
                parameters: &operation.parameters,
                result_type: &operation.result_type,
            },
            Def::Event(event) => Self::Event { payload_type: &event.payload_type },
            Def::Storage(storage) => Self::Storage { blob_entity_id: storage.blob_entity_id },
            Def::Query(query) => Self::Query {
                parameters: &query.parameters,
                item_entity_id: (!query.is_aggregate()).then(|| result_entity(query)),
            },
            Def::Relationship(relationship) => Self::Relationship(relationship),
            Def::ReadPolicy(policy) => Self::ReadPolicy {
                entity_id: policy.entity_id,
                shows_all: matches!(&policy.predicate, Expr::Literal { value } if **value == true),
            },
            Def::Ui(ui) => Self::Ui(Outline::of(ui)),
            Def::Constraint(_)
            | Def::TransitionConstraint(_)
            | Def::Integration
            | Def::Trigger(_)
            | Def::Subscription(_)
            | Def::AuthorizationPolicy(_)
            | Def::Migration(_)
            | Def::Unknown(_) => Self::Other,
            Def::Workflow(workflow) => Self::Workflow { inputs: &workflow.inputs },
        };
        (node.kind(), signature)
    }

    pub(crate) fn parameters(&self) -> &'a [Parameter] {
        match self {
            Self::Action(ActionSignature { parameters, .. })
            | Self::Route { parameters, .. }
            | Self::Expression { parameters, .. }
            | Self::IntegrationOperation { parameters, .. }
            | Self::Workflow { inputs: parameters }
            | Self::Query { parameters, .. } => parameters,
            Self::Entity { .. }
            | Self::State(_)
            | Self::Event { .. }
            | Self::Storage { .. }
            | Self::Relationship(_)
            | Self::ReadPolicy { .. }
            | Self::Ui(_)
            | Self::Other => &[],
        }
    }
}

/// The entity of the records that a query gives, unless it gives totals.
pub(crate) fn result_entity(query: &Query) -> Id {
    query.projection.as_ref().map_or(query.source, |projection| projection.entity_id)
}

/// What a check may ask of another node. Each is less than the whole node, so that fewer edits
/// change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Aspect {
    /// All but its name and metadata.
    Body,
    Signature,
    Children,
}

impl Aspect {
    pub(crate) const ALL: [Self; 3] = [Self::Body, Self::Signature, Self::Children];

    /// Whether two versions of a node agree in this aspect. `None` is an absent node.
    pub(crate) fn is_same(self, one: Option<&Node>, other: Option<&Node>) -> bool {
        let (Some(one), Some(other)) = (one, other) else {
            return one.is_none() && other.is_none();
        };
        match self {
            Self::Body => one.def == other.def,
            Self::Signature => Signature::of(one) == Signature::of(other),
            Self::Children => {
                one.as_ui().map(|ui| ui.child_lists()) == other.as_ui().map(|ui| ui.child_lists())
            }
        }
    }
}
