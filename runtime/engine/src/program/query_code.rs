//! Queries and their indexes as the engine runs them.
//!
//! The locals of a query's clauses are the row, the parameters, and then one for each join. The one
//! local of a read policy is the row.

use std::sync::Arc;

use axiom_schema::graph::{AggregateFunction, LiveCapability};
use axiom_schema::{Diagnostic, FieldId};
use smol_str::SmolStr;

use super::{Arguments, Code, Rules};
use crate::narrowing::Narrowing;

pub(crate) struct QueryCode {
    pub rules: Rules,
    pub identity_field_id: Option<FieldId>,
    pub live_capability: LiveCapability,
    /// Why nobody can run it. This is told even to a caller who is denied.
    pub refusal: Option<Diagnostic>,
    /// Why a run of it cannot be carried out, if it is not refused outright.
    pub select: Result<Select, Diagnostic>,
    /// A digest of its order and its read policy, which give a cursor its meaning.
    pub cursor_digest: u64,
}

/// All that it takes to find the rows of a query, and to make its answer of them.
pub(crate) struct Select {
    /// A position among the tables that queries read.
    pub table: usize,
    pub read_policy: Option<Condition>,
    pub filter: Option<Condition>,
    /// Its sort keys and then the identity. It is empty for an aggregate, which reads in table
    /// order.
    pub order: Arc<[OrderKey]>,
    /// Positions among the program's indexes.
    pub indexes: Vec<usize>,
    pub joins: Vec<Join>,
    pub projection: Option<Arguments>,
    pub group_by: Vec<Code>,
    pub aggregates: Vec<AggregateCode>,
}

pub(crate) struct Condition {
    pub code: Code,
    pub narrowing: Narrowing<Code>,
}

#[derive(PartialEq)]
pub(crate) struct OrderKey {
    pub code: Code,
    pub is_descending: bool,
    pub has_nulls_first: bool,
}

/// A use of a relationship.
pub(crate) struct Join {
    /// The local that it binds.
    pub slot: usize,
    pub from: SmolStr,
    /// An index of the target's table by the field `to`, in table order.
    pub index: usize,
    pub read_policy: Option<Code>,
    /// The most rows that it gives. `None` for a `to-one`.
    pub limit: Option<usize>,
    /// Whether it takes part in choosing, ordering or adding up the rows.
    pub is_searched: bool,
    pub is_projected: bool,
}

pub(crate) struct AggregateCode {
    pub function: AggregateFunction,
    pub key: Option<Code>,
    pub name: SmolStr,
}

/// Groups the rows of a table by the values of some fields, and orders each group.
#[derive(PartialEq)]
pub(crate) struct IndexCode {
    pub table: usize,
    pub keys: Vec<FieldId>,
    /// Whether one of the keys is the identity or is unique.
    pub finds_one_row: bool,
    /// Rows that tie stand in table order.
    pub order: Arc<[OrderKey]>,
}

impl Select {
    pub(crate) fn is_aggregate(&self) -> bool {
        !self.aggregates.is_empty()
    }

    pub(crate) fn searches_joins(&self) -> bool {
        self.joins.iter().any(|join| join.is_searched)
    }
}

impl OrderKey {
    /// The field, if the key is just one of the row.
    pub(crate) fn field(&self) -> Option<&str> {
        match &self.code {
            Code::Field(source, field) if matches!(**source, Code::Local(0)) => Some(field),
            _ => None,
        }
    }
}
