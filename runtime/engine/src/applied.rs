//! What an action that succeeded gives back.

use axiom_schema::Id;
use rustc_hash::FxHashSet;
use smol_str::SmolStr;

use crate::store::OldRows;
use crate::{Record, StateWrite, StorageOperation, Value};

/// How much a caller is told of the observable states.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    #[default]
    Nothing,
    /// The whole value of each one that changed.
    States,
    /// As `States`, but no collection is compared or derived. The caller follows stored collections
    /// through [`Applied::writes`].
    Rows,
}

/// An action that succeeded. The state already shows what it did.
#[derive(Debug, PartialEq)]
pub struct Applied {
    pub transaction_id: SmolStr,
    /// In the order in which the states were first written. A state that was written with the value
    /// it already had is listed without rows.
    pub writes: Vec<StateWrite>,
    pub intents: Vec<Intent>,
    /// The workflow instances that it starts.
    pub starts: Vec<WorkflowStart>,
    /// The observable states that differ, if the caller asked.
    pub changes: Vec<(Id, Value)>,
    /// The observable derived states that have no value after it, if the caller asked.
    pub failed: Vec<Id>,
    /// For [`Detail::Rows`]: the observable states that may differ but are not in `changes`. They
    /// are derived collections, and records that hold long lists.
    pub stale: Vec<Id>,
    /// The actions that ran within it.
    pub invoked: FxHashSet<Id>,
    /// The value of its `result`, if it declares one.
    pub value: Option<Value>,
    pub undo: Undo,
}

impl Applied {
    /// Whether it wrote a state, asked for an effect or started a workflow.
    pub fn has_work_to_commit(&self) -> bool {
        !self.writes.is_empty() || !self.intents.is_empty() || !self.starts.is_empty()
    }
}

/// What [`State::undo`](crate::State::undo) needs to take one action back.
#[derive(Debug, PartialEq)]
pub struct Undo {
    pub(crate) old_rows: OldRows,
    /// The states that no earlier action had written.
    pub(crate) first_persisted: Vec<usize>,
}

/// Some states at one moment.
#[derive(Debug, PartialEq)]
pub struct Shown {
    pub values: Vec<(Id, Value)>,
    /// The derived states that have no value.
    pub failed: Vec<Id>,
}

/// An effect: work to be done outside, once the action is committed.
#[derive(Debug, PartialEq)]
pub struct Intent {
    pub id: SmolStr,
    /// The action that holds the operation, which may be a nested one.
    pub action_id: Id,
    /// The integration operation, or the storage.
    pub operation_id: Id,
    pub arguments: Record,
    pub idempotency_key: Option<SmolStr>,
    pub storage: Option<StorageIntent>,
    pub succeeded_event_id: Option<Id>,
    pub failed_event_id: Option<Id>,
}

/// What an effect on a blob is to do.
#[derive(Clone, Debug, PartialEq)]
pub struct StorageIntent {
    pub storage_id: Id,
    pub operation: StorageOperation,
    pub key: SmolStr,
}

/// A start whose inputs have been checked.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkflowStart {
    pub workflow_id: Id,
    /// By input id. Those that are null are left out.
    pub inputs: Record,
}
