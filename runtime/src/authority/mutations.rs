//! The log of the newest actions that this instance has committed.

use std::collections::VecDeque;

use axiom_schema::Id;
use schemars::JsonSchema;
use serde::Serialize;
use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::Value;

const LENGTH: usize = 1000;

/// An action that committed. It holds no value of the application but the caller's identity.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MutationRecord {
    #[schemars(with = "String")]
    pub transaction_id: SmolStr,
    pub action_id: Id,
    /// Absent if a caller invoked the action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub principal: Option<Value>,
    pub revision: u64,
    #[schemars(with = "Vec<Id>")]
    pub(super) state_ids: SmallVec<[Id; 2]>,
}

#[derive(Default)]
pub(super) struct MutationLog(VecDeque<MutationRecord>);

impl MutationLog {
    pub(super) fn push(&mut self, record: MutationRecord) {
        if self.0.len() == LENGTH {
            self.0.pop_front();
        }
        self.0.push_back(record);
    }

    /// Oldest first.
    pub(super) fn records(&self) -> Vec<MutationRecord> {
        self.0.iter().cloned().collect()
    }
}
