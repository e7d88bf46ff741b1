//! The declarations beside the graph.

use axiom_schema::{FileId, Id};
use axiom_syntax::graph::PolicyKey;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::QueryContext;
use super::parts::AsWritten;

/// One declaration of the policies file.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct FoundDeclaration {
    key: PolicyKey,
    /// Its `operationId` or `path`; `null` for `serverTelemetry`.
    target: Option<Id>,
    file: FileId,
    /// A JSON pointer to it in that file.
    pointer: String,
    /// The declaration as it is written. `axiom schema policies` describes it.
    value: AsWritten,
    /// The numbers that `value` leaves out.
    defaults: IndexMap<&'static str, u64>,
}

impl QueryContext<'_> {
    pub(super) fn policies(
        &self,
        key: Option<PolicyKey>,
        mentioned: Option<Id>,
    ) -> Vec<FoundDeclaration> {
        let declarations: Vec<_> = match mentioned {
            Some(id) => self.index.declarations_mentioning(id).collect(),
            None => self.index.graph().declarations().collect(),
        };
        let mut found = Vec::new();
        for (id, listed) in declarations {
            if key.is_some_and(|key| key != id.key) {
                continue;
            }
            let settings = listed.declaration.policy.settings();
            let left_out = settings.iter().filter(|setting| setting.written.is_none());
            found.push(FoundDeclaration {
                key: id.key,
                target: id.key.target_key().map(|_| id.target),
                file: self.index.graph().frame().policies_file,
                pointer: listed.pointer(),
                value: listed.declaration.to_value().into(),
                defaults: left_out.map(|setting| (setting.key, setting.bound.default)).collect(),
            });
        }
        found
    }
}
