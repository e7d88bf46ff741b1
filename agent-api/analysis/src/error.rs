//! Why a question about a graph has no answer.

use axiom_schema::Finding;

use crate::edges::TooManyEdges;

/// Why a query or a compiler gave nothing.
#[derive(Debug)]
pub enum QueryError {
    /// The question does not fit the graph.
    Query(String),
    TooManyEdges(TooManyEdges),
    /// With the graph's errors, in document order.
    Invalid(Vec<Finding>),
}

impl From<TooManyEdges> for QueryError {
    fn from(error: TooManyEdges) -> Self {
        Self::TooManyEdges(error)
    }
}
