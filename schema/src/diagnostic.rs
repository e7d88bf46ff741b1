//! What a running application says when it refuses something.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{FieldId, Id, Severity};

/// Why an action, an event or a start was refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Diagnostic {
    pub code: Cow<'static, str>,
    pub message: String,
    pub severity: Severity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field_id: Option<FieldId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub constraint_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transaction_id: Option<String>,
    /// Facts for programs; the keys depend on the code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Map<String, Value>>,
}

impl Diagnostic {
    pub fn error(code: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        let (node_id, field_id, action_id, constraint_id, state_id, transaction_id, details) =
            Default::default();
        let (code, message, severity) = (code.into(), message.into(), Severity::Error);
        Self {
            code,
            message,
            severity,
            node_id,
            field_id,
            action_id,
            constraint_id,
            state_id,
            transaction_id,
            details,
        }
    }

    /// Adds one key to `details`.
    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.details
            .get_or_insert_default()
            .insert(key.into(), serde_json::to_value(value).unwrap_or_default());
        self
    }
}
