//! The client IR: the part of a graph that a user interface runs.

use std::sync::Arc;

use super::{
    ActionNode, ConstraintNode, EntityNode, ExpressionNode, IndexedField, StateNode,
    TransitionConstraintNode, TriggerNode,
};
use crate::graph::presentation::ResolvedPresentation;
use crate::graph::{Authority, Edge, Node, Parameter, Theme, Type, Ui, records, tagged};
use crate::shape::{Entries, Opaque};
use crate::{FieldId, Id};

tagged! {
    /// A piece of a route's path between two slashes.
    #[shape(unknown = Malformed)]
    pub enum Segment {
        /// It matches exactly this text.
        Static { value: String },
        /// It matches any text.
        Parameter {
            /// The name after the colon.
            value: String,
            /// The first of the route's parameters with that name.
            #[shape(names = Parameter)]
            parameter_id: Option<Id>,
        },
    }
}

records! {
    /// A route with its path taken apart.
    pub struct CompiledRoute {
        #[shape(names = Route)]
        pub id: Id,
        pub path: String,
        #[shape(names = View)]
        pub view_id: Id,
        pub segments: Vec<Segment>,
        pub parameters: Arc<[Parameter]>,
        /// How many of the segments are parameters.
        #[schemars(with = "u32")]
        pub specificity: f64,
    }

    /// A UI node of the graph, copied whole.
    pub struct UiNode {
        #[shape(names = Declaration)]
        pub id: Id,
        pub name: Option<String>,
        pub metadata: Option<Opaque>,
        #[serde(flatten)]
        pub ui: Ui,
    }

    /// The client half of an application. Every browser may see all of it.
    #[schemars(title = "Axiom client IR")]
    pub struct ClientIr {
        pub id: String,
        pub name: String,
        pub version: String,
        /// Every node that a client gets, by id. The members below hold the same nodes by kind.
        pub nodes: Entries<Node>,
        /// Every field, by id.
        pub fields: Entries<IndexedField>,
        pub entities: Vec<EntityNode>,
        /// Those that are not `serverOnly`. A state of the server has no `initialValue` here.
        pub states: Vec<StateNode>,
        /// By id. A client action has its guards spelled as `preconditions` and `failureModes`. A
        /// server action is a stub, without rules or operations.
        pub actions: Entries<ActionNode>,
        pub ui_nodes: Entries<UiNode>,
        /// Those that name no `serverOnly` state.
        pub constraints: Vec<ConstraintNode>,
        /// Those that name no `serverOnly` state.
        pub transition_constraints: Vec<TransitionConstraintNode>,
        /// The named expressions that name no `serverOnly` state, by id.
        pub expression_defs: Entries<ExpressionNode>,
        /// In the order in which a client tries them.
        pub routes: Vec<CompiledRoute>,
        /// The edges with both ends in `nodes`.
        pub edges: Vec<Edge>,
        /// The type of what each input edits, where it is known.
        #[shape(names = Node)]
        pub location_types: Entries<Type>,
        /// The state that each input writes to.
        #[shape(names = Node)]
        pub location_roots: Entries<Id>,
        /// Whether each input must have a value.
        #[shape(names = Node)]
        pub location_required: Entries<bool>,
        /// The field that tells the members of each repeat apart, where they have one.
        #[shape(names = Node)]
        pub repeat_identity_fields: Entries<FieldId>,
        /// The side that owns each state.
        #[shape(names = State)]
        pub authority: Entries<Authority>,
        /// The actions that run on the server.
        #[shape(names = Action)]
        pub remote_action_ids: Vec<Id>,
        /// The declared theme, completed from the default one.
        pub theme: Theme,
        /// The whole look of each UI node.
        #[shape(names = Node)]
        pub presentation: Entries<ResolvedPresentation>,
        /// The triggers of client actions, in the order in which they fire.
        pub triggers: Vec<TriggerNode>,
    }
}
