//! What validation says about a graph.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{FieldId, FileId, Id};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// One thing that is wrong with a graph, or probably is.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finding {
    /// The rule that was broken. `axiom explain CODE` describes it.
    pub code: &'static str,
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
    /// What would mend it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field_id: Option<FieldId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edge_id: Option<Id>,
    /// The dotted path within a seed value, a presentation or the theme.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Facts for programs; the keys depend on the code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
    /// The file that it lies in, by its path from the document's folder.
    pub file: FileId,
    /// A JSON pointer to the place in that file.
    pub pointer: String,
}

impl Finding {
    /// It lies in a document without a name, until `file` is set.
    pub fn new(code: &'static str, severity: Severity, message: String, pointer: String) -> Self {
        let (help, node_id, field_id, edge_id, path, details) = Default::default();
        let file = FileId::unnamed_document();
        Self {
            code,
            severity,
            message,
            help,
            node_id,
            field_id,
            edge_id,
            path,
            details,
            file,
            pointer,
        }
    }

    /// Where it lies, for a message.
    pub fn place(&self) -> String {
        self.file.place(&self.pointer)
    }
}

/// Every finding about a graph.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Report {
    /// Whether `errors` is empty. Lints never change it.
    pub valid: bool,
    pub errors: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// Mistakes that Axiom 0.9 accepts.
    pub lints: Vec<Finding>,
}

/// How the findings about a graph differ from those about the committed one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeltaReport {
    pub valid: bool,
    pub error_count: usize,
    pub warning_count: usize,
    pub lint_count: usize,
    pub introduced: Vec<Finding>,
    pub resolved: Vec<Finding>,
}
