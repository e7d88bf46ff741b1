use super::{Arguments, Call, Expr, Location, keywords, records, tagged};
use crate::Id;

keywords! {
    /// Where `insert` puts the value; `end` if left out.
    InsertPosition { Start, End }
}

tagged! {
    /// What a native operation admits to doing.
    #[shape(unknown = Validated)]
    pub enum DeclaredEffect {
        /// It reads this state.
        ReadsState {
            #[shape(names = State)]
            state_id: Id,
        },
        /// It writes this state.
        WritesState {
            #[shape(names = State)]
            state_id: Id,
        },
        /// It touches something outside the graph.
        External { description: Option<String> },
    }
}

records! {
    /// The events that tell how work done after the commit went.
    pub struct OutcomeEvents {
        /// Raised once the work has succeeded.
        #[shape(names = Event)]
        pub succeeded_event_id: Option<Id>,
        /// Raised once the last attempt has failed.
        #[shape(names = Event)]
        pub failed_event_id: Option<Id>,
    }

    /// A change to a stored object, carried out after the commit.
    pub struct BlobEffect {
        #[shape(names = Storage)]
        pub storage_id: Id,
        pub blob_key: Expr,
        #[serde(flatten)]
        pub outcome: OutcomeEvents,
    }
}

impl OutcomeEvents {
    pub fn ids(&self) -> impl Iterator<Item = &Id> {
        self.succeeded_event_id.iter().chain(&self.failed_event_id)
    }
}

tagged! {
    /// One step of an action.
    #[shape(unknown = Validated)]
    #[schemars(rename = "ActionOperation")]
    pub enum Op {
        /// Replaces the value at a location.
        Set { target: Location, value: Expr },
        /// Adds a member to a collection.
        Insert { target: Location, value: Expr, position: Option<InsertPosition> },
        /// Takes a member out of a collection. The target is a `collection-item` or a
        /// `provider-record`.
        Remove { target: Location },
        /// Runs `set`, `insert`, `remove` and `start-workflow` operations once for each member.
        ForEach {
            collection: Expr,
            /// The name of the current member inside `operations`.
            #[shape(names = Binder)]
            scope_id: Id,
            #[serde(default)]
            #[shape(always)]
            operations: Vec<Op>,
        },
        /// Runs another action in the same transaction.
        Invoke {
            #[shape(names = Action)]
            action_id: Id,
            #[serde(default)]
            #[shape(names = Parameter)]
            arguments: Arguments,
        },
        /// Goes to a route, or to `path` if that is given.
        Navigate {
            #[shape(names = Route)]
            route_id: Option<Id>,
            path: Option<String>,
            #[serde(default)]
            #[shape(names = Parameter)]
            parameters: Arguments,
        },
        /// Calls code that the host supplies.
        Native {
            implementation_id: String,
            #[serde(default)]
            inputs: Arguments,
            result_target: Option<Location>,
            /// Without these, no impact analysis is complete.
            #[serde(default)]
            declared_effects: Vec<DeclaredEffect>,
        },
        /// Asks an integration before the transaction opens.
        IntegrationQuery {
            #[shape(names = IntegrationOperation)]
            operation_id: Id,
            #[serde(default)]
            #[shape(names = Parameter)]
            arguments: Arguments,
            /// The name of the answer in later operations.
            #[shape(names = Binder)]
            bind_as: Id,
            timeout_ms: Option<f64>,
        },
        /// Has an integration do something after the commit.
        IntegrationEffect {
            #[shape(names = IntegrationOperation)]
            operation_id: Id,
            #[serde(default)]
            #[shape(names = Parameter)]
            arguments: Arguments,
            /// Lets the provider recognize a repeated attempt.
            idempotency_key: Option<Expr>,
            #[serde(flatten)]
            outcome: OutcomeEvents,
        },
        /// Looks up a committed object before the transaction opens.
        BlobMetadata {
            #[shape(names = Storage)]
            storage_id: Id,
            blob_key: Expr,
            /// The name of the object's record in later operations.
            #[shape(names = Binder)]
            bind_as: Id,
        },
        /// Makes a staged object permanent.
        BlobCommit(BlobEffect),
        /// Deletes an object.
        BlobDelete(BlobEffect),
        /// Runs a query as the caller, on the tables as they were before the action.
        Query {
            #[shape(names = Query)]
            query_id: Id,
            #[serde(default)]
            #[shape(names = Parameter)]
            arguments: Arguments,
            /// The name, in later operations and in `result`, of the list of its first
            /// `maxPageSize` items, or of its aggregate rows.
            #[shape(names = Binder)]
            bind_as: Id,
        },
        /// Starts an instance of a workflow in this action's commit, as its caller. No
        /// `startPolicy` is asked.
        StartWorkflow {
            #[shape(names = Workflow)]
            workflow_id: Id,
            #[serde(default)]
            #[shape(names = Parameter)]
            arguments: Arguments,
        },
    }
}

impl Op {
    pub fn is_mutation(&self) -> bool {
        matches!(self, Self::Set { .. } | Self::Insert { .. } | Self::Remove { .. })
    }

    /// Whether it reaches an integration or a store.
    pub fn is_external(&self) -> bool {
        matches!(self, Self::IntegrationQuery { .. } | Self::IntegrationEffect { .. })
            || self.storage_id().is_some()
    }

    /// Whether it is native and declares no effects, so that it may do anything.
    pub fn is_opaque(&self) -> bool {
        matches!(self, Self::Native { declared_effects, .. } if declared_effects.is_empty())
    }

    /// The action, query, workflow, integration operation or route that it passes arguments to.
    pub fn call(&self) -> Option<Call<'_>> {
        match self {
            Self::Invoke { action_id: callee, arguments }
            | Self::Query { query_id: callee, arguments, .. }
            | Self::StartWorkflow { workflow_id: callee, arguments }
            | Self::IntegrationQuery { operation_id: callee, arguments, .. }
            | Self::IntegrationEffect { operation_id: callee, arguments, .. }
            | Self::Navigate { route_id: Some(callee), parameters: arguments, .. } => {
                Some(Call::with(callee, arguments))
            }
            Self::Navigate { route_id: None, .. }
            | Self::Set { .. }
            | Self::Insert { .. }
            | Self::Remove { .. }
            | Self::ForEach { .. }
            | Self::Native { .. }
            | Self::BlobMetadata { .. }
            | Self::BlobCommit(_)
            | Self::BlobDelete(_)
            | Self::Unknown(_) => None,
        }
    }

    /// The workflow that it starts.
    pub fn workflow_id(&self) -> Option<&Id> {
        if let Self::StartWorkflow { workflow_id, .. } = self { Some(workflow_id) } else { None }
    }

    pub fn storage_id(&self) -> Option<&Id> {
        match self {
            Self::BlobMetadata { storage_id, .. } => Some(storage_id),
            Self::BlobCommit(effect) | Self::BlobDelete(effect) => Some(&effect.storage_id),
            _ => None,
        }
    }

    pub fn outcome_events(&self) -> Option<&OutcomeEvents> {
        match self {
            Self::IntegrationEffect { outcome, .. } => Some(outcome),
            Self::BlobCommit(effect) | Self::BlobDelete(effect) => Some(&effect.outcome),
            _ => None,
        }
    }

    /// The location that it writes.
    pub fn target(&self) -> Option<&Location> {
        match self {
            Self::Set { target, .. } | Self::Insert { target, .. } | Self::Remove { target } => {
                Some(target)
            }
            Self::Native { result_target, .. } => result_target.as_ref(),
            _ => None,
        }
    }

    /// What it writes itself: its target's [root](Location::root), which may be an entity, and then
    /// the states that it declares.
    pub fn written_states(&self) -> impl Iterator<Item = &Id> {
        let effects = if let Self::Native { declared_effects, .. } = self {
            &declared_effects[..]
        } else {
            &[]
        };
        let declared = effects.iter().filter_map(|effect| {
            if let DeclaredEffect::WritesState { state_id } = effect {
                Some(state_id)
            } else {
                None
            }
        });
        self.target().and_then(Location::root).into_iter().chain(declared)
    }

    /// Its own expressions, its target's first. Those of nested operations are theirs.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let (named, single) = match self {
            Self::Set { value, .. } | Self::Insert { value, .. } => (None, Some(value)),
            Self::ForEach { collection, .. } => (None, Some(collection)),
            Self::Invoke { arguments, .. }
            | Self::Query { arguments, .. }
            | Self::StartWorkflow { arguments, .. }
            | Self::Navigate { parameters: arguments, .. }
            | Self::Native { inputs: arguments, .. }
            | Self::IntegrationQuery { arguments, .. } => (Some(arguments), None),
            Self::IntegrationEffect { arguments, idempotency_key, .. } => {
                (Some(arguments), idempotency_key.as_ref())
            }
            Self::BlobMetadata { blob_key, .. } => (None, Some(blob_key)),
            Self::BlobCommit(effect) | Self::BlobDelete(effect) => (None, Some(&effect.blob_key)),
            Self::Remove { .. } | Self::Unknown(_) => (None, None),
        };
        let selectors = self.target().into_iter().flat_map(Location::expressions);
        selectors.chain(named.into_iter().flat_map(Arguments::values)).chain(single)
    }
}
