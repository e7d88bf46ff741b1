//! One run of a workflow, as it is stored.

use axiom_schema::Id;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Record, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "WorkflowStatus")]
pub enum Status {
    Running,
    Waiting,
    Completed,
    Failed,
    Cancelled,
}

impl Status {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Running | Self::Waiting)
    }

    pub fn as_str(self) -> &'static str {
        ["running", "waiting", "completed", "failed", "cancelled"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "WorkflowTransition")]
pub enum Transition {
    Started,
    BranchChosen,
    StepActivated,
    TimerFired,
    EventMatched,
    TimeoutFired,
    StepSucceeded,
    RetryScheduled,
    StepFailed,
    Completed,
    Failed,
    Cancelled,
}

/// Times are milliseconds since 1970.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HistoryEntry {
    pub kind: Transition,
    pub step: Id,
    pub at: i64,
    /// 0 unless the entry is about an attempt of an action.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub attempt: u32,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub detail: Value,
}

/// Its JSON is stored, so its keys must not change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    pub workflow_id: Id,
    pub status: Status,
    pub step: Id,
    /// The inputs, and the bindings that are assigned, by id. Those that are null are left out.
    #[serde(default, skip_serializing_if = "Record::is_empty")]
    pub values: Record,
    /// The starter, as they were at the start.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub principal: Value,
    /// How many attempts of the step's action have begun.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub attempt: u32,
    /// When its wait is over, unless it waits for an event alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<i64>,
    pub created_at: i64,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub failure: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub output: Value,
    /// The newest entries, of which there is at least one.
    pub history: Vec<HistoryEntry>,
    /// How many entries came before those.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub earlier_entries: u32,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

impl Instance {
    /// How many transitions it has made since its start.
    pub fn revision(&self) -> u32 {
        (self.earlier_entries + self.history.len() as u32).saturating_sub(1)
    }

    pub fn updated_at(&self) -> i64 {
        self.history.last().map_or(self.created_at, |entry| entry.at)
    }

    /// Prevents all further steps. An instance that has ended stays as it is.
    pub fn cancel(&mut self, now: i64) {
        if !self.status.has_ended() {
            self.note(Transition::Cancelled, now, Value::Null);
            self.end(Status::Cancelled);
        }
    }

    pub(super) fn note(&mut self, kind: Transition, at: i64, detail: Value) -> &mut HistoryEntry {
        self.history.push_mut(HistoryEntry { kind, step: self.step, at, attempt: 0, detail })
    }

    pub(super) fn note_attempt(&mut self, kind: Transition, at: i64, detail: Value) {
        let attempt = self.attempt;
        self.note(kind, at, detail).attempt = attempt;
    }

    pub(super) fn end(&mut self, status: Status) {
        (self.status, self.until) = (status, None);
    }

    /// Whether an attempt has begun, and its end is not recorded.
    pub(super) fn is_attempting(&self) -> bool {
        self.status == Status::Running && self.attempt > 0
    }
}
