//! A query, and its answer.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::{MAX_INTEGER, Protocol, QueryResultKind, whole_number};
use crate::Diagnostic;

/// Reads one page of a query, or its totals.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", bound = "V: Deserialize<'de> + Default")]
#[schemars(bound = "V: JsonSchema", rename = "QueryRequest")]
pub struct QueryRequest<V> {
    pub query_id: String,
    /// By parameter id.
    #[serde(default)]
    #[schemars(with = "Option<BTreeMap<String, V>>", !default)]
    pub arguments: V,
    /// The `nextCursor` of the page before, from the same caller with the same arguments.
    pub cursor: Option<String>,
    /// The query's `defaultPageSize` if left out.
    #[serde(default, deserialize_with = "page_size")]
    #[schemars(range(max = MAX_INTEGER), skip_serializing_if = "Option::is_none")]
    pub page_size: Option<u64>,
    /// How many rows to skip, if the query pages by offset.
    #[serde(default, deserialize_with = "offset")]
    #[schemars(range(max = MAX_INTEGER), skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    pub credential: Option<String>,
}

/// Reads a `pageSize`. A size past any limit is still a size, so that its refusal can name the
/// limit.
pub fn page_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    whole_number(deserializer, f64::MAX, "pageSize must be an integer that is not negative")
}

/// Reads an `offset`, which may be spelled with a point.
pub fn offset<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    whole_number(deserializer, MAX_INTEGER as f64, "offset must be an integer from 0 to 2^53 - 1")
}

/// The answer to a query. A refusal has neither `page` nor `aggregate`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct QueryResult<V> {
    kind: QueryResultKind,
    protocol: Protocol,
    pub ok: bool,
    pub diagnostics: Vec<Diagnostic>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<QueryPage<V>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aggregate: Option<QueryAggregate<V>>,
    /// The revision that was read.
    pub revision: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueryPage<V> {
    pub items: Vec<V>,
    /// Asks for the next page. It is null on the last one, and if the query pages by offset.
    pub next_cursor: Option<String>,
    pub has_more: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct QueryAggregate<V> {
    pub rows: Vec<QueryGroup<V>>,
}

/// The totals of one group, or of all rows.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct QueryGroup<V> {
    /// The list of the group's keys, if the query has `groupBy`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<V>,
    /// By each aggregate's `as`.
    pub values: V,
}

impl<V> QueryResult<V> {
    pub fn refusal(diagnostics: Vec<Diagnostic>, revision: u64) -> Self {
        let (kind, protocol) = (QueryResultKind::Only, Protocol::Only);
        Self { kind, protocol, ok: false, diagnostics, page: None, aggregate: None, revision }
    }

    pub fn of_page(page: QueryPage<V>, revision: u64) -> Self {
        Self { ok: true, page: Some(page), ..Self::refusal(Vec::new(), revision) }
    }

    pub fn of_groups(rows: Vec<QueryGroup<V>>, revision: u64) -> Self {
        let aggregate = Some(QueryAggregate { rows });
        Self { ok: true, aggregate, ..Self::refusal(Vec::new(), revision) }
    }
}
