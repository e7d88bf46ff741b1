use std::collections::BTreeSet;
use std::fmt;

use axiom_analysis::edges::TooManyEdges;
use axiom_analysis::error::QueryError;
use axiom_analysis::references::Reference;
use axiom_schema::{Finding, Id};
use axiom_syntax::graph::{DeclarationId, PolicyKey};
use serde_json::{Map, Value, json};

use super::TransactionId;

/// How many references an error lists.
const LISTED_REFERENCES: usize = 100;

/// Why a request was not carried out. Nothing has changed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum WorkspaceError {
    #[error(
        "there is no open transaction `{0}`: it was committed or rolled back, or the graph was \
         opened anew"
    )]
    UnknownTransaction(TransactionId),
    #[error("there is no change `{0}` in the history; graph/history lists those that are kept")]
    UnknownChange(String),
    #[error("operation {index} was refused: {reason}{}", did_you_mean(*suggestion))]
    #[non_exhaustive]
    Operation {
        index: usize,
        reason: String,
        suggestion: Option<&'static str>,
        references: Vec<Reference>,
    },
    #[error("the migration cannot be written: {0}")]
    Migration(String),
    #[error(
        "the step `{0}` of this change's migration cannot be undone in a store that has run it. If \
         none has, revert with `migrate: false`, which takes the migration away. Otherwise \
         `migrate: true` keeps it and adds another, which brings no lost value back"
    )]
    IrreversibleStep(Id),
    #[error("{0} changed in the meantime; start again from the current graph")]
    Conflict(Conflict),
    #[error("nothing was committed, because the graph could not be saved: {0}")]
    SaveFailed(String),
    #[error("there is no revision {revision}; those from {oldest} to {newest} are kept")]
    #[non_exhaustive]
    UnknownRevision { revision: u64, oldest: u64, newest: u64 },
    #[error("{0}")]
    Query(String),
    #[error("{0} transactions are open, which is the limit; commit or roll back some")]
    TooManyTransactions(usize),
    #[error("{}", TooManyEdges(*.0))]
    TooManyEdges(usize),
    /// It holds the errors, in document order.
    #[error("the graph is invalid{}", first_of(.0))]
    Invalid(Vec<Finding>),
}

impl WorkspaceError {
    /// What a program matches on.
    pub fn code(&self) -> &'static str {
        match self {
            Self::UnknownTransaction(_) => "UNKNOWN_TRANSACTION",
            Self::UnknownChange(_) => "UNKNOWN_CHANGE",
            Self::Operation { .. } => "OPERATION_REFUSED",
            Self::Migration(_) | Self::IrreversibleStep(_) => "MIGRATION_REFUSED",
            Self::Conflict(_) => "TRANSACTION_CONFLICT",
            Self::SaveFailed(_) => "SAVE_FAILED",
            Self::UnknownRevision { .. } => "UNKNOWN_REVISION",
            Self::Query(_) => "QUERY_REFUSED",
            Self::TooManyTransactions(_) | Self::TooManyEdges(_) => "LIMIT_EXCEEDED",
            Self::Invalid(_) => "GRAPH_INVALID",
        }
    }

    /// Facts for programs; the keys depend on the code.
    pub fn data(&self) -> Map<String, Value> {
        let facts = match self {
            Self::Operation { index, suggestion, references, .. } => {
                let mut facts = vec![("index", json!(index)), ("suggestion", json!(suggestion))];
                if !references.is_empty() {
                    let listed = &references[..references.len().min(LISTED_REFERENCES)];
                    facts.extend([
                        ("references", json!(listed)),
                        ("referenceCount", json!(references.len())),
                    ]);
                }
                facts
            }
            Self::Conflict(Conflict { node_ids, edge_ids, keys, policies }) => {
                let mut facts = vec![
                    ("nodeIds", json!(node_ids)),
                    ("edgeIds", json!(edge_ids)),
                    ("keys", json!(keys)),
                ];
                let named = policies.iter().map(
                    |(key, target)| json!({"key": key, "target": key.target_key().map(|_| target)}),
                );
                if !policies.is_empty() {
                    facts.push(("policies", named.collect()));
                }
                facts
            }
            Self::TooManyTransactions(limit) | Self::TooManyEdges(limit) => {
                vec![("limit", json!(limit))]
            }
            Self::UnknownRevision { oldest, newest, .. } => {
                vec![("oldest", json!(oldest)), ("newest", json!(newest))]
            }
            Self::Invalid(errors) => vec![("errors", json!(errors))],
            _ => Vec::new(),
        };
        facts
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }
}

impl From<QueryError> for WorkspaceError {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::Query(cause) => Self::Query(cause),
            QueryError::TooManyEdges(TooManyEdges(limit)) => Self::TooManyEdges(limit),
            QueryError::Invalid(errors) => Self::Invalid(errors),
        }
    }
}

fn did_you_mean(suggestion: Option<&str>) -> String {
    suggestion.map(|word| format!("; did you mean `{word}`?")).unwrap_or_default()
}

fn first_of(errors: &[Finding]) -> String {
    let Some((first @ Finding { code, message, .. }, rest)) = errors.split_first() else {
        return String::new();
    };
    let more = if rest.is_empty() { String::new() } else { format!(" (and {} more)", rest.len()) };
    format!(": {code} at {}: {message}{more}", first.place())
}

/// What both a change and someone else have changed.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Conflict {
    pub node_ids: BTreeSet<Id>,
    pub edge_ids: BTreeSet<Id>,
    /// Top-level keys of the document.
    pub keys: BTreeSet<Id>,
    /// Declarations, each by its key and its target.
    pub policies: BTreeSet<(PolicyKey, Id)>,
}

impl fmt::Display for Conflict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        const NAMED: usize = 5;
        let groups =
            [("node", &self.node_ids), ("edge", &self.edge_ids), ("the document's", &self.keys)];
        let all = groups
            .into_iter()
            .flat_map(|(noun, ids)| ids.iter().map(move |id| format!("{noun} `{id}`")));
        let mut all = all.chain(
            self.policies.iter().map(|(key, target)| DeclarationId::new(*key, *target).to_string()),
        );
        formatter.write_str(&all.by_ref().take(NAMED).collect::<Vec<_>>().join(", "))?;
        match all.count() {
            0 => Ok(()),
            more => write!(formatter, " and {more} more"),
        }
    }
}

/// Why one operation cannot be carried out.
pub struct OperationError {
    pub reason: String,
    pub suggestion: Option<&'static str>,
    /// The places that stand in the way.
    pub references: Vec<Reference>,
}

impl OperationError {
    pub(crate) fn suggesting(reason: String, suggestion: Option<&'static str>) -> Self {
        Self { reason, suggestion, references: Vec::new() }
    }

    /// The message names the first few places, for those who see no data.
    pub fn about(cause: &str, references: Vec<Reference>) -> Self {
        const NAMED: usize = 3;
        let named: Vec<_> = references.iter().take(NAMED).map(Reference::to_string).collect();
        let more = if references.len() > NAMED {
            format!(" and {} more", references.len() - NAMED)
        } else {
            String::new()
        };
        Self {
            reason: format!("{cause}; first change {}{more}", named.join(", ")),
            suggestion: None,
            references,
        }
    }

    pub(super) fn refusing(self, index: usize) -> WorkspaceError {
        let Self { reason, suggestion, references } = self;
        WorkspaceError::Operation { index, reason, suggestion, references }
    }
}

impl fmt::Display for OperationError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", self.reason, did_you_mean(self.suggestion))
    }
}

impl From<String> for OperationError {
    fn from(reason: String) -> Self {
        Self::suggesting(reason, None)
    }
}

impl From<axiom_schema::json::SyntaxError> for OperationError {
    fn from(error: axiom_schema::json::SyntaxError) -> Self {
        error.message.into()
    }
}
