//! What scenarios and methods say about tables. They name one by its entity, since the state of a
//! hidden table has no id that an author wrote.

use std::num::NonZeroUsize;

use axiom_runtime::testbed::{self, Testbed};
use axiom_runtime::{Program, Value};
use axiom_schema::reserved::HIDDEN_TABLE_PREFIX;
use axiom_schema::{Id, protocol};
use indexmap::IndexMap;
use serde::Deserializer;

/// The rows that tables start with, by entity id.
pub(crate) type Dataset = IndexMap<String, Vec<Value>>;

/// The value of the state with this id, or the rows of the entity with this id.
pub(crate) fn state_or_rows(testbed: &mut Testbed, id: &str) -> Result<Value, testbed::Error> {
    match Id::existing(id).and_then(|id| testbed.program().table_of(id)) {
        Some(table) => testbed.get_state(table.as_str()),
        None => testbed.get_state(id),
    }
}

/// Whether [`state_or_rows`] knows this id.
pub(crate) fn has_state(program: &Program, id: &str) -> bool {
    Id::existing(id).is_some_and(|id| program.table_of(id).is_some() || program.state(id).is_some())
}

/// The id of a state, or of its entity if it is a hidden table.
pub(crate) fn name_of(state_id: &str) -> &str {
    state_id.strip_prefix(HIDDEN_TABLE_PREFIX).unwrap_or(state_id)
}

/// Reads a `pageLimit`, which may be spelled with a point.
pub(crate) fn page_limit<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<NonZeroUsize>, D::Error> {
    let refusal = || serde::de::Error::custom("pageLimit must be an integer above 0");
    let limit = protocol::page_size(deserializer).map_err(|_| refusal())?;
    limit.map(|limit| NonZeroUsize::new(limit as usize).ok_or_else(refusal)).transpose()
}
